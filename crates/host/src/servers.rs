//! Gives a task its MCP servers: the built-in ones, the sandbox behind `shell`, and those of the settings.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use capstan_company::Company;
use capstan_core::Options;
use capstan_grep::{CacheFolder, Grep};
use capstan_guidance::Skills;
use capstan_index::Index;
use capstan_mcp::{Client, Error, Relocated, Setup};
use capstan_policy::{Act, Policy, Verdict};
use capstan_runtime::{Lender, Servers, Tools};
use capstan_sandbox::{Backend, Config, Limits, Sandbox};
use capstan_settings::{Credential, Placement, Settings};
use capstan_tools::Server;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};

use crate::Repository;
use crate::{Failure, Result};

/// The sandbox that the settings ask for, over the checkout itself.
pub fn sandbox_config(repository: &Repository, scratch: &Path) -> Result<Config> {
    let program = std::env::current_exe()
        .map_err(|error| Failure::new(format!("cannot find Capstan's own program: {error}\n hint: mount /proc")))?;
    let Repository { home, root, settings, deny } = repository;
    let wanted = settings.sandbox.clone();
    let key = capstan_store::chosen().map(|postgres| postgres.key_file(home.path()));
    let others = home.tenant.iter().flat_map(|tenant| &tenant.hidden).chain(&key);
    let hidden = [&home.folders.home, &home.folders.config].into_iter().chain(others).cloned();
    Ok(Config {
        hidden: hidden.chain(settings.token_files()).collect(),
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

impl Repository {
    pub fn company(&self) -> Company {
        Company::new(&self.settings, &self.root, self.home.path(), self.deny.clone())
    }
}

const NAMES: [&str; 5] = ["files", "search", "shell", "git", "skills"];

pub struct BuiltIn {
    sandbox: Config,
    skills: Skills,
    grams: CacheFolder,
    index: Index,
    company: Company,
    /// With the servers of `--mcp-config`.
    pub settings: Settings,
    pub setup: Setup,
    /// The rules alone, for calls that no task makes.
    pub policy: Policy,
    /// Also attach the tools that are off and have no broker, so that they can be listed.
    pub for_listing: bool,
    repository: Arc<Repository>,
    options: Options,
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
        let mut settings = repository.settings.clone();
        options.mcp_configs.iter().try_for_each(|path| settings.add_servers(path))?;
        let policy = Policy { rules: settings.rules.clone(), auto: false, read_only: false, sandboxed: true };
        let rules = policy.clone();
        let setup = Setup {
            checkout: repository.root.clone(),
            workspace: repository.root.clone(),
            home: repository.home.tenant.as_ref().map_or(repository.home.path(), |tenant| &tenant.folder).to_owned(),
            deny: repository.deny.clone(),
            enabled: options.enabled.clone(),
            refresh: false,
            unruled: Arc::new(move |tool| matches!(rules.judge(tool, &Act::Read { path: None }), Verdict::Allow(_))),
        };
        let (index, own) = (repository.index(), Arc::new(repository.clone()));
        let pushing = own.clone();
        let company = repository.company().following(move |task| crate::push::last_push(&pushing, task));
        Ok(Self {
            for_listing: false,
            repository: own,
            options: options.clone(),
            grams,
            index,
            company,
            sandbox,
            skills,
            settings,
            setup,
            policy,
        })
    }

    pub fn sandbox(&self, workspace: &Path, scratch: &Path) -> Arc<Sandbox> {
        let (workspace, scratch) = (workspace.to_owned(), scratch.to_owned());
        Arc::new(Sandbox::new(Config { workspace, scratch, ..self.sandbox.clone() }))
    }

    pub fn server(&self, name: &str, workspace: &Path, sandbox: &Arc<Sandbox>) -> Option<Server> {
        let (workspace, deny) = (workspace.to_owned(), self.sandbox.deny.clone());
        match name {
            "files" => Some(capstan_tools::files_mounted_at(workspace, self.sandbox.checkout.clone(), deny)),
            "search" => Some(capstan_tools::search(Grep::new(workspace, deny, self.grams.clone()), self.index.clone())),
            "shell" => Some(capstan_tools::shell(sandbox.clone())),
            "git" => Some(capstan_tools::git(workspace, self.sandbox.checkout.clone(), deny)),
            "skills" => Some(capstan_tools::skills(self.skills.clone())),
            _ => None,
        }
    }

    async fn attach_company(&self, client: &mut Client, workspace: &Path) -> std::result::Result<(), Error> {
        for name in Company::SERVERS {
            if let Some(server) = self.company.server(name, workspace) {
                let services = self.company.services.clone();
                let secrets = Box::new(move || services.secrets());
                client.attach_holding(name, server, self.company.credential(name), secrets).await?;
            }
        }
        Ok(())
    }

    async fn attach_review(
        &self,
        client: &mut Client,
        setup: &Setup,
        lender: Lender,
    ) -> std::result::Result<(), Error> {
        let in_place = setup.workspace == setup.checkout;
        let server = crate::review::tools::server(self.repository.clone(), self.options.clone(), in_place, lender);
        let reads_forge = self.company.services.iter().any(|service| service.kind().is_forge());
        let credential = if reads_forge { Credential::Read } else { Credential::None };
        client.attach_holding("review", server, credential, Box::new(Vec::new)).await
    }

    /// Moves the built-in servers that the settings place elsewhere, and returns `shell` if it is one of them.
    fn relocate(
        &self,
        client: &mut Client,
        setup: &Setup,
        scratch: &Path,
    ) -> std::result::Result<Option<Relocated>, Error> {
        let mut shell = None;
        for (server, placement @ Placement { process, url, .. }) in &self.settings.builtin {
            let name = server.name();
            // Such a server has its own root, which no worktree of ours can be.
            if url.is_some() && matches!(name, "files" | "shell") && setup.workspace != setup.checkout {
                let cause =
                    "at a url it cannot work in a task's worktree\n hint: pass --in-place, or set process = true";
                return Err(Error::Connect { server: name.into(), cause: cause.into() });
            }
            if url.is_some() || *process == Some(true) {
                let moved = client.relocate(name, placement, self.host_command(name, setup, scratch), setup);
                shell = moved.filter(|_| name == "shell").or(shell);
            }
        }
        Ok(shell)
    }

    /// The deny list is handed over, because a task in place could shorten the one in `capstan.toml`.
    fn host_command(&self, name: &str, setup: &Setup, scratch: &Path) -> (PathBuf, Vec<String>) {
        let folders = [&setup.checkout, &setup.workspace, scratch].map(|folder| folder.to_string_lossy().into_owned());
        let mut words: Vec<String> = ["mcp", "host", name].map(String::from).into_iter().chain(folders).collect();
        words.extend(self.settings.deny_paths.iter().map(|pattern| format!("--deny={pattern}")));
        words.extend(self.sandbox.read_only.then(|| "--read-only".into()));
        words.extend(matches!(self.sandbox.backend, Backend::None).then(|| "--no-sandbox".into()));
        (self.sandbox.program.clone(), words)
    }
}

impl Servers for BuiltIn {
    fn connect(
        &self,
        workspace: &Path,
        scratch: &Path,
        outside: bool,
    ) -> BoxFuture<'_, std::result::Result<Tools, Error>> {
        let (setup, scratch) = (Setup { workspace: workspace.to_owned(), ..self.setup.clone() }, scratch.to_owned());
        async move {
            let sandbox = self.sandbox(&setup.workspace, &scratch);
            let (mut client, mut shell, lender) = (Client::default(), None, Lender::default());
            for name in NAMES {
                if let Some(server) = self.server(name, &setup.workspace, &sandbox) {
                    client.attach(name, server).await?;
                }
            }
            if self.skills.is_empty() {
                client.defer("skills");
            }
            if outside {
                self.attach_review(&mut client, &setup, lender.clone()).await?;
                self.attach_company(&mut client, &setup.workspace).await?;
                crate::push::tools::attach(&mut client, &self.repository, &setup, self.for_listing).await?;
                shell = self.relocate(&mut client, &setup, &scratch)?;
                client.start(&self.settings, setup);
            }
            let stop = move || {
                let (sandbox, shell) = (sandbox.clone(), shell.clone());
                async move { drop(tokio::join!(sandbox.close(), join_all(shell.iter().map(Relocated::stop)))) }.boxed()
            };
            Ok(Tools { client, lender, stop: Box::new(stop) })
        }
        .boxed()
    }
}
