//! Layered settings and trust in a repository.

mod broker;
mod company;
mod custom;
mod denied;
mod editor;
mod error;
mod folders;
mod hooks;
mod layer;
mod mcp;
mod model;
mod pasted;
mod read;
mod state;
mod system;
mod trust;
mod values;
mod write;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use capstan_policy::Rules;

pub use broker::BrokerSettings;
pub use company::{DocsSettings, ServiceKind, ServiceSettings, services};
pub use custom::CustomTool;
pub use editor::{Editor, EditorSource, INSTALLED_SERVERS, is_installed_server};
pub use error::Error;
pub use folders::Folders;
pub use hooks::{Hook, Moment};
pub use layer::{Price, SandboxSettings};
pub use mcp::{BuiltIn, Credential, OAuthSettings, Placement, ServerSettings, Tier, ToolSettings, overlay_servers};
pub use model::ModelSettings;
pub use read::{spelt, toml as read_toml};
pub use state::remember_rules;
pub use system::Wish;
pub use trust::{trust, untrust};
pub use write::{Durability, replace_file};

use layer::Layer;
use system::SystemPolicy;

pub const FILE_NAME: &str = "capstan.toml";

/// The files of a repository that [`load`] reads.
pub fn files_in_repository() -> impl Iterator<Item = &'static str> {
    [FILE_NAME].into_iter().chain(pasted::IN_REPOSITORY)
}

/// A task's budget in tokens where nothing sets one.
pub const DEFAULT_BUDGET: u64 = 500_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub model: ModelSettings,
    pub fallback_model: Option<ModelSettings>,
    pub cheap_model: Option<ModelSettings>,
    pub embedding_model: Option<ModelSettings>,
    pub prices: BTreeMap<String, Price>,
    pub budget: Option<u64>,
    pub auto: bool,
    pub checks: Vec<String>,
    pub check_timeout_seconds: Option<u64>,
    pub rules: Rules,
    /// The user's, then the repository's, then the system's.
    pub hooks: Vec<Hook>,
    /// In the order for `DenyList::new`: the system's come last, so nothing takes them off the list.
    pub deny_paths: Vec<String>,
    pub sandbox: SandboxSettings,
    pub retention_days: Option<u32>,
    pub mcp_servers: BTreeMap<String, ServerSettings>,
    pub tools: BTreeMap<String, CustomTool>,
    pub builtin: BTreeMap<BuiltIn, Placement>,
    pub docs: DocsSettings,
    pub services: BTreeMap<String, ServiceSettings>,
    pub broker: BrokerSettings,
    /// Why a repository's file of MCP servers was left out. It may be meant for another program, so it stops nothing.
    pub problems: Vec<String>,
    /// The keys of the repository's files that were left out until [`trust`].
    pub untrusted: Vec<String>,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    policies: Vec<SystemPolicy>,
}

/// The repository's settings over the user's, under the system policy.
pub fn load(folders: &Folders, repository: &Path) -> Result<Settings, Error> {
    let named = folders::variable("CAPSTAN_POLICY");
    load_under(folders, repository, named.as_deref())
}

/// Like [`load`], with `policy` in the place of the file that `CAPSTAN_POLICY` names.
pub fn load_under(folders: &Folders, repository: &Path, policy: Option<&Path>) -> Result<Settings, Error> {
    let mut settings = Settings::of_user(folders)?;
    let state = state::State::new(folders, repository);
    let path = repository.join(FILE_NAME);
    let (layer, problems) = settings.read_repository(repository)?;
    settings.problems = problems.iter().map(Error::to_string).collect();
    if let Some(layer) = layer {
        let (free, waiting) = trust::split(&layer, settings.budget);
        let trusted = waiting.is_empty() || state.trusted()? == Some(waiting.digest());
        if !trusted {
            settings.untrusted = waiting.keys();
        }
        settings.overlay(if trusted { layer } else { free }, &path, folders)?;
    }
    settings.deny_token_files(repository);
    let remembered = settings.read::<state::Remembered>(&state.rules_file())?;
    settings.rules.allow.extend(remembered.unwrap_or_default().allow);
    settings.obey(Path::new(system::FILE))?;
    if let Some(path) = policy
        && !settings.obey(path)?
    {
        return Err(Error::NoPolicy(path.into()));
    }
    settings.anchor_deny_paths(folders, repository);
    Ok(settings)
}

impl Settings {
    /// Adds the servers of a file that the user named, which therefore needs no trust.
    pub fn add_servers(&mut self, path: &Path) -> Result<(), Error> {
        let servers = self.read_servers(path)?.ok_or_else(|| Error::NoServers(path.into()))?;
        mcp::overlay_servers(&mut self.mcp_servers, servers);
        Ok(())
    }

    /// A repository's files as one layer, and what is wrong with those that hold only MCP servers.
    fn read_repository(&mut self, repository: &Path) -> Result<(Option<Layer>, Vec<Error>), Error> {
        let (mut servers, mut problems) = (BTreeMap::new(), Vec::new());
        for name in pasted::IN_REPOSITORY {
            match self.read_servers(&repository.join(name)) {
                Ok(found) => mcp::overlay_servers(&mut servers, found.unwrap_or_default()),
                Err(problem) => problems.push(problem),
            }
        }
        servers.retain(|name, _| !is_installed_server(name));
        let mut layer = self.read::<Layer>(&repository.join(FILE_NAME))?;
        if !servers.is_empty() {
            let layer = layer.get_or_insert_default();
            let higher = std::mem::replace(&mut layer.mcp_servers, servers);
            mcp::overlay_servers(&mut layer.mcp_servers, higher);
        }
        Ok((layer, problems))
    }

    fn read_servers(&mut self, path: &Path) -> Result<Option<BTreeMap<String, ServerSettings>>, Error> {
        let servers = pasted::servers(path)?;
        self.files.extend(servers.is_some().then(|| path.to_owned()));
        Ok(servers)
    }

    /// The user's own files alone.
    pub fn of_user(folders: &Folders) -> Result<Self, Error> {
        let mut settings = Self::default();
        for folder in [&folders.home, &folders.config] {
            if let Some(servers) = settings.read_servers(&folder.join("mcp.json"))? {
                settings.mcp_servers = servers;
                break;
            }
        }
        for path in [&folders.home, &folders.config].map(|folder| folder.join(FILE_NAME)) {
            if let Some(layer) = settings.read(&path)? {
                settings.overlay(layer, &path, folders)?;
                break;
            }
        }
        Ok(settings)
    }

    fn read<T: serde::de::DeserializeOwned>(&mut self, path: &Path) -> Result<Option<T>, Error> {
        let value = read::toml(path)?;
        self.files.extend(value.is_some().then(|| path.to_owned()));
        Ok(value)
    }
}
