//! What a server and a worker share: the repositories, the policy, and the terms on which a user's task runs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use capstan_host::{Failure, Flags, Home, Tenant};
use capstan_settings::{Price, Settings, Wish};
use capstan_store::Store;
use capstan_workspace::Checkout;
use tokio::sync::Semaphore;

use crate::Policy;
use crate::live::Hub;
use crate::metrics::Metrics;
use crate::problem::{Problem, Result, log};
use crate::purse::{Ledger, UserPurse};
use crate::tasks::{Record, TASKS, summary};
use crate::traces::Traces;
use crate::users::{RULES, User};

/// Threads for each of the two kinds of blocking work.
const THREADS: usize = 16;

pub struct Service {
    pub(crate) base: Home,
    pub(crate) store: Store,
    pub(crate) policy: Policy,
    pub(crate) repos: BTreeMap<String, Repo>,
    pub(crate) hub: Hub,
    pub(crate) ledger: Ledger,
    pub(crate) metrics: Metrics,
    pub(crate) traces: Traces,
    quick: Arc<Semaphore>,
    slow: Arc<Semaphore>,
}

pub(crate) struct Repo {
    /// Where tasks start: the checkout or a folder in it.
    pub folder: PathBuf,
    pub root: PathBuf,
    pub prices: BTreeMap<String, Price>,
}

impl Service {
    /// Call it inside the runtime that will serve.
    pub fn open(home: &Home, policy: Policy) -> capstan_host::Result<Arc<Self>> {
        if policy.flags.no_sandbox {
            let hint = "leave --no-sandbox out; `capstan doctor` shows how to get a sandbox";
            return Err(Failure::usage(format!(
                "without a sandbox, users could read each other's work\n hint: {hint}"
            )));
        }
        raise_file_limit();
        let mut repos = BTreeMap::new();
        for (name, path) in &policy.repos {
            if repos.insert(name.clone(), Repo::open(home, name, path)?).is_some() {
                return Err(Failure::usage(format!("two repositories are named {name}\n hint: rename one")));
            }
        }
        if let Some(name) = policy.restricted.iter().find(|name| !repos.contains_key(*name)) {
            return Err(Failure::usage(format!(
                "--restrict names {name}, and no --repo does\n hint: correct the name"
            )));
        }
        let store = home.store()?;
        check_apart(home, &repos, &policy.restricted)?;
        crate::names::note_served(&store, repos.keys())?;
        let service = Arc::new(Self {
            base: home.clone(),
            store,
            policy,
            repos,
            hub: Hub::default(),
            ledger: Ledger::default(),
            metrics: Metrics::new(),
            traces: Traces::from_environment()?,
            quick: Semaphore::new(THREADS).into(),
            slow: Semaphore::new(THREADS).into(),
        });
        tokio::spawn(tidy(Arc::downgrade(&service)));
        let indexer = service.clone();
        tokio::task::spawn_blocking(move || indexer.build_indexes());
        Ok(service)
    }

    /// Otherwise each of the first tasks would read the whole repository for itself.
    fn build_indexes(&self) {
        for mut repository in self.repos.values().filter_map(|repo| self.base.repository(&repo.root).ok()) {
            // Embedding costs money, so it waits for `capstan index` or a search.
            repository.settings.embedding_model = None;
            repository.index().build(&repository.root, &|_| {}).map(drop).unwrap_or_else(log);
        }
    }

    /// Writes out the spending and the traces that are still in memory.
    pub async fn close(self: &Arc<Self>) {
        let flushed = self.slowly(|service, store| {
            service.traces.close();
            service.ledger.flush(store)
        });
        flushed.await.unwrap_or_else(log);
    }

    /// Runs a few store calls off the threads that answer requests.
    pub(crate) async fn with<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>, &Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(&self.quick, work).await
    }

    /// The same for work that can take seconds. It has threads of its own, so it never holds up a login.
    pub(crate) async fn slowly<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>, &Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(&self.slow, work).await
    }

    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        threads: &Arc<Semaphore>,
        work: impl FnOnce(&Arc<Self>, &Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (service, turn) = (self.clone(), threads.clone().acquire_owned().await);
        // The thread keeps its turn even if the client has gone.
        tokio::task::spawn_blocking(move || (work(&service, &service.store), turn).0).await?
    }

    /// Everything that is the owner's own in a task: budgets, "always" rules, MCP sign-ins and tool lists.
    pub(crate) fn home(self: &Arc<Self>, store: &Store, owner: &str, repo: &str) -> Result<Home> {
        let unserved = || Problem::conflict(format!("this server does not serve {repo}"), "ask an admin to add it");
        let root = &self.repos.get(repo).ok_or_else(unserved)?.root;
        let rules = RULES.get(store, &rules_key(owner, repo))?.unwrap_or_default();
        let tailor = move |settings: &mut Settings| {
            settings.rules.allow.extend(rules.iter().cloned());
            // It is only the default of a request, which the task then remembers.
            settings.auto = false;
        };
        let others = self.repos.values().map(|other| other.root.clone()).filter(|other| !root.starts_with(other));
        Ok(Home {
            user: owner.into(),
            tailor: Some(Arc::new(tailor)),
            purse: Some(Arc::new(UserPurse::new(self.clone(), owner.into()))),
            tenant: Some(Tenant {
                hidden: others.collect(),
                forbids_auto: self.policy.require_approver,
                ..tenant(&self.base, owner)
            }),
            ..self.base.clone()
        })
    }

    /// The flags for a task that exists. It remembers what its request chose.
    pub(crate) fn flags(&self) -> Flags {
        Flags { auto: false, plan: None, budget: None, ..self.policy.flags.clone() }
    }

    pub(crate) fn allows_auto(&self, settings: &Settings) -> bool {
        !self.policy.require_approver && settings.permit(Wish { auto: true, ..Wish::default() }).is_ok()
    }

    /// A repository that the user may not use looks like one that does not exist.
    pub(crate) fn repo(&self, user: &User, name: &str) -> Result<&Repo> {
        let repo = self.repos.get(name).filter(|_| user.may_use(&self.policy, name));
        repo.ok_or_else(|| Problem::absent(format!("there is no repository {name:?}"), "GET /api/v1/repos lists yours"))
    }

    /// A task that the user may not see looks like one that does not exist.
    pub(crate) fn task(&self, store: &Store, user: &User, task: &str) -> Result<Record> {
        match TASKS.get(store, task)? {
            Some(record) if user.sees(&self.policy, &record) && summary(store, task)?.is_some() => Ok(record),
            _ => Err(no_task()),
        }
    }
}

/// A task reads the whole of its checkout, ignored files included, so nothing private may lie in one.
fn check_apart(home: &Home, repos: &BTreeMap<String, Repo>, restricted: &[String]) -> capstan_host::Result<()> {
    let state = home.path().canonicalize().unwrap_or_else(|_| home.path().into());
    for (name, Repo { root, .. }) in repos {
        if state.starts_with(root) {
            return Err(Failure::usage(format!(
                "the state folder {} lies in the checkout of {name}, where users could read each other's work\n hint: \
                 move it out, and set CAPSTAN_HOME",
                state.display()
            )));
        }
        let is_inside = |other: &&String| *other != name && repos[*other].root.starts_with(root);
        if let Some(other) = restricted.iter().find(is_inside) {
            return Err(Failure::usage(format!(
                "{other} is restricted, but the users of {name} could read it in their checkout\n hint: serve it from a \
                 repository of its own"
            )));
        }
    }
    Ok(())
}

/// A user's own part of the state folder.
pub fn tenant(home: &Home, user: &str) -> Tenant {
    let folder = home.path().join("users").join(capstan_text::digest(user.as_bytes()));
    Tenant { folder, hidden: Vec::new(), forbids_auto: false }
}

pub(crate) fn no_task() -> Problem {
    Problem::absent("there is no such task", "GET /api/v1/tasks lists yours")
}

pub(crate) fn rules_key(owner: &str, repo: &str) -> String {
    format!("{}/{repo}", owner.to_lowercase())
}

impl Repo {
    fn open(home: &Home, name: &str, path: &std::path::Path) -> capstan_host::Result<Self> {
        let folder = path.canonicalize().map_err(|error| {
            Failure::usage(format!("cannot serve {} as {name}: {error}\n hint: give a checkout's path", path.display()))
        })?;
        let checkout = Checkout::find(&folder).map_err(Failure::usage)?;
        checkout.require_commit().map_err(Failure::usage)?;
        let prices = home.repository(&checkout.root)?.settings.prices;
        Ok(Self { folder, root: checkout.root, prices })
    }
}

async fn tidy(service: std::sync::Weak<Service>) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let Some(service) = service.upgrade() else { return };
        service.hub.sweep();
        service.slowly(|service, store| service.ledger.flush(store)).await.unwrap_or_else(log);
    }
}

/// Each task at work and each event stream holds a few files, and the usual soft limit is 1,024.
fn raise_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    // macOS refuses the hard limit that it reports. Commands inherit ours, and some close every possible file.
    for wanted in [65_536, 10_240].map(|wanted| maximum.map_or(wanted, |maximum| maximum.min(wanted))) {
        let limit = Rlimit { current: Some(wanted), maximum };
        if current.is_none_or(|current| current >= wanted) || setrlimit(Resource::Nofile, limit).is_ok() {
            return;
        }
    }
}
