//! Gives a task the built-in MCP servers and the sandbox behind `shell`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use capstan_core::Options;
use capstan_grep::Grep;
use capstan_guidance::Skills;
use capstan_index::Index;
use capstan_mcp::Client;
use capstan_runtime::{Servers, Tools};
use capstan_sandbox::{Backend, Config, Limits, Sandbox};
use futures::FutureExt;
use futures::future::BoxFuture;

use super::Repository;
use crate::failure::{Failure, Result};

/// The sandbox that the settings ask for, over the checkout itself.
pub fn sandbox_config(repository: &Repository, scratch: &Path) -> Result<Config> {
    let program = std::env::current_exe()
        .map_err(|error| Failure::new(format!("cannot find Capstan's own program: {error}\n hint: mount /proc")))?;
    let Repository { home, root, settings, deny } = repository;
    let wanted = settings.sandbox.clone();
    Ok(Config {
        hidden: vec![home.folders.home.clone(), home.folders.config.clone()],
        backend: wanted.backend.map_or(Ok(Backend::Auto), |name| name.parse()).map_err(Failure::usage)?,
        image: wanted.image,
        setup: wanted.setup,
        variables: wanted.variables,
        files: wanted.files,
        ports: wanted.ports,
        limits: Limits { cpus: wanted.cpus, memory_mb: wanted.memory_mb, processes: wanted.processes },
        ..Config::new(program, root.clone(), root.clone(), scratch.to_owned(), deny.clone())
    })
}

pub struct BuiltIn {
    sandbox: Config,
    skills: Skills,
    grams: PathBuf,
    index: Index,
}

impl BuiltIn {
    pub fn new(repository: &Repository, options: &Options, skills: Skills) -> Result<Self> {
        let mut sandbox = sandbox_config(repository, Path::new(""))?;
        sandbox.read_only = options.read_only;
        sandbox.files.extend(skills.outside_folders());
        if options.no_sandbox {
            sandbox.backend = Backend::None;
        }
        let grams = capstan_grep::cache_folder(repository.home.path(), &repository.root);
        Ok(Self { grams, index: repository.index(), sandbox, skills })
    }
}

impl Servers for BuiltIn {
    fn connect(
        &self,
        workspace: &Path,
        scratch: &Path,
        _outside: bool,
    ) -> BoxFuture<'_, std::result::Result<Tools, capstan_mcp::Error>> {
        let config = Config { workspace: workspace.to_owned(), scratch: scratch.to_owned(), ..self.sandbox.clone() };
        async move {
            let Config { workspace, checkout, deny, .. } = config.clone();
            let sandbox = Arc::new(Sandbox::new(config));
            let mut client = Client::default();
            client.attach("files", capstan_tools::files_mounted_at(workspace.clone(), checkout, deny.clone())).await?;
            let grep = Grep::new(workspace, deny, self.grams.clone());
            client.attach("search", capstan_tools::search(grep, self.index.clone())).await?;
            client.attach("shell", capstan_tools::shell(sandbox.clone())).await?;
            if !self.skills.is_empty() {
                client.attach("skills", capstan_tools::skills(self.skills.clone())).await?;
            }
            let stop = move || {
                let sandbox = sandbox.clone();
                async move { sandbox.close().await }.boxed()
            };
            Ok(Tools { client, stop: Box::new(stop) })
        }
        .boxed()
    }
}
