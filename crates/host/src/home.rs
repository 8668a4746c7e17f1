//! Who runs Capstan and where: their state folder, and the repositories that they open.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use capstan_runtime::Purse;
use capstan_settings::{Folders, Settings};
use capstan_store::Store;
use capstan_text::DenyList;
use capstan_workspace::Checkout;

use crate::{Failure, Repository, Result};

/// Who runs Capstan, and where their state is.
#[derive(Clone)]
pub struct Home {
    pub folders: Folders,
    /// Whom the journal names.
    pub user: String,
    /// Has the last word on each repository's settings.
    pub tailor: Option<Tailor>,
    pub purse: Option<Arc<dyn Purse>>,
    pub unsaved: Option<capstan_runtime::Unsaved>,
    pub tenant: Option<Tenant>,
}

/// One of many users of a shared state folder. Whoever sets it keeps that user's "always" rules, not the folder.
#[derive(Clone)]
pub struct Tenant {
    /// For MCP sign-ins and tool lists.
    pub folder: PathBuf,
    /// What their commands must not see.
    pub hidden: Vec<PathBuf>,
    /// Also for their tasks that began with it.
    pub forbids_auto: bool,
}

pub type Tailor = Arc<dyn Fn(&mut Settings) + Send + Sync>;

impl Home {
    pub fn find() -> Result<Self> {
        // From the account, not the environment, because the audit names it.
        let user = whoami::username().unwrap_or_else(|_| "unknown".into());
        Ok(Self { folders: Folders::from_environment()?, user, tailor: None, purse: None, unsaved: None, tenant: None })
    }

    pub fn path(&self) -> &Path {
        &self.folders.home
    }

    pub fn store(&self) -> Result<Store> {
        Ok(Store::open(self.path())?)
    }

    pub fn repository(&self, root: &Path) -> Result<Repository> {
        let mut settings = capstan_settings::load(&self.folders, root)?;
        self.tailor.iter().for_each(|tailor| tailor(&mut settings));
        let mut deny = DenyList::new(&settings.deny_paths).map_err(Failure::usage)?;
        // Serving one folder of a repository does not lift the repository's restrictions.
        if let Ok(Checkout { root: top, .. }) = Checkout::find(root)
            && let Some(folder) = root.strip_prefix(&top).ok().filter(|_| top != root)
        {
            let whole = self.repository(&top)?;
            deny = deny.inside(whole.deny, folder);
            settings.rules.deny.extend(whole.settings.rules.deny);
            settings.rules.ask.extend(whole.settings.rules.ask);
        }
        Ok(Repository { home: self.clone(), root: root.to_owned(), settings, deny })
    }
}

pub fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().map_err(|error| {
        Failure::usage(format!("cannot use the current folder: {error}\n hint: change to your project"))
    })
}

pub fn current_checkout() -> Result<Checkout> {
    Checkout::find(&current_folder()?).map_err(Failure::usage)
}
