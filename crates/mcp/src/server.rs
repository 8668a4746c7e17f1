//! One server over a task's life: started, listed, watched, and started again when it dies.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use capstan_settings::ServerSettings;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use crate::Setup;
use crate::address::Address;
use crate::context::{Shared, locked};
use crate::fault::Fault;
use crate::link::Link;
use crate::listing::{Entry, Listing};

const DEFAULT_TIMEOUT_MS: u64 = 15_000;
/// However short the limit for calls, an interpreter needs time to start.
const SHORTEST_STARTUP: Duration = Duration::from_secs(5);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(1_000_000);
const DEFAULT_CONCURRENCY: u16 = 8;
const DEFAULT_REFRESH_SECONDS: u64 = 300;
/// The circuit breaker: after so many failures in a row, calls fail at once for a while.
const FAILURES_TO_REST: u32 = 3;
const REST: Duration = Duration::from_secs(30);

pub(crate) struct Server {
    pub name: String,
    pub prefix: String,
    pub settings: ServerSettings,
    pub address: Result<Address, String>,
    /// A digest of its address as written, so with no secret from the environment.
    pub identity: String,
    /// It is one of the built-in servers, running elsewhere.
    pub own: bool,
    pub setup: Arc<Setup>,
    pub shared: Arc<Shared>,
    pub permits: Semaphore,
    pub began: Instant,
    state: Mutex<State>,
}

type Started = Result<Arc<Link>, Fault>;

#[derive(Default)]
pub(crate) struct State {
    start: Option<(futures::future::Shared<BoxFuture<'static, Started>>, AbortHandle)>,
    pub listing: Option<Arc<Listing>>,
    pub entries: Arc<[Entry]>,
    /// Why its last start failed.
    pub dead: Option<String>,
    /// The resources that its results pointed to, latest last.
    pub pointed_to: VecDeque<String>,
    failures: u32,
    resting: Option<(Instant, String)>,
}

/// A server before it has a place in a client.
pub(crate) struct Draft {
    pub name: String,
    pub prefix: String,
    pub settings: ServerSettings,
    pub address: Result<Address, String>,
    pub written: serde_json::Value,
    pub own: bool,
}

impl Server {
    pub fn new(draft: Draft, setup: Arc<Setup>, shared: Arc<Shared>) -> Arc<Self> {
        let Draft { name, prefix, settings, address, written, own } = draft;
        let identity = capstan_text::digest(written.to_string().as_bytes());
        let (permits, began, state) = (Semaphore::new(0), Instant::now(), Mutex::default());
        let server = Self { name, prefix, settings, address, identity, own, setup, shared, permits, began, state };
        server.permits.add_permits(server.concurrency());
        match &server.address {
            Ok(Address::Custom(custom)) => server.adopt(Listing { tools: vec![custom.tool()], ..Listing::default() }),
            Ok(_) if own || server.setup.refresh => {}
            Ok(_) => Listing::cached(&server.cache()).into_iter().for_each(|listing| server.adopt(listing)),
            Err(why) => server.died(why),
        }
        Arc::new(server)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    pub fn entry(&self, name: &str) -> Option<Entry> {
        self.state().entries.iter().find(|entry| entry.tool.name == name).cloned()
    }

    pub fn concurrency(&self) -> usize {
        self.settings.concurrency.unwrap_or(DEFAULT_CONCURRENCY).into()
    }

    pub fn timeout(&self) -> Duration {
        let written = self.settings.tool_timeout_sec.map(Duration::from_secs_f64);
        written
            .unwrap_or(Duration::from_millis(self.settings.timeout.unwrap_or(DEFAULT_TIMEOUT_MS)))
            .min(LONGEST_TIMEOUT)
    }

    pub fn startup_timeout(&self) -> Duration {
        let written = self.settings.startup_timeout_sec.map(Duration::from_secs_f64);
        let written = written.or(self.settings.startup_timeout_ms.map(Duration::from_millis));
        written.unwrap_or(self.timeout().clamp(SHORTEST_STARTUP, Duration::from_secs(60))).min(LONGEST_TIMEOUT)
    }

    fn cache(&self) -> PathBuf {
        // The same settings can mean another program in another folder.
        let key = format!("{}{:?}{}", self.identity, self.settings.resources, self.setup.checkout.display());
        self.setup.home.join("mcp/lists").join(capstan_text::digest(key.as_bytes()))
    }

    /// Starts it in the background, unless it runs or is starting. Callers share one start, and cannot cancel it.
    pub fn link(self: &Arc<Self>) -> impl Future<Output = Started> + use<> {
        let mut state = self.state();
        let usable = |started: &Started| started.as_ref().is_ok_and(|link| link.is_open());
        let current = state.start.as_ref().map(|(start, _)| start.clone());
        if let Some(start) = current.filter(|start| start.clone().now_or_never().as_ref().is_none_or(usable)) {
            return start;
        }
        let task = tokio::spawn(self.clone().start());
        let abort = task.abort_handle();
        let start = task.map(|ended| ended.unwrap_or(Err(Fault::Barred("it was stopped".into())))).boxed().shared();
        state.start = Some((start.clone(), abort));
        start
    }

    async fn start(self: Arc<Self>) -> Started {
        let fault = match self.connect().await {
            Ok(link) => return Ok(Arc::new(link)),
            Err(fault) => fault,
        };
        let why = self.shared.redact(&fault.to_string());
        self.died(&why);
        Err(match fault {
            Fault::Unreached(_, wait) => Fault::Unreached(why, wait),
            // Each further try would hold the task up as long.
            Fault::TimedOut(_) if !self.own => {
                self.state().resting = Some((Instant::now() + REST, why.clone()));
                Fault::Barred(why)
            }
            _ => Fault::Barred(why),
        })
    }

    async fn connect(&self) -> Result<Link, Fault> {
        let listing = self.state().listing.clone();
        let older = listing.is_some_and(|listing| listing.protocol.as_ref().is_some_and(|it| it.has_initialize()));
        let link = match self.address.as_ref().map_err(|why| Fault::Barred(why.clone()))? {
            Address::Program(program) => Link::to_program(self, program, older).await?,
            Address::Http(endpoint) => Link::to_endpoint(self, endpoint).await?,
            Address::Custom(_) => return Err(Fault::Barred("a custom tool has no server".into())),
        };
        if !self.own {
            self.list(&link, self.startup_timeout()).await?;
            self.report_unknown_names();
        }
        self.state().dead = None;
        Ok(link)
    }

    async fn list(&self, link: &Link, limit: Duration) -> Result<(), Fault> {
        link.service.service().stale.store(false, Ordering::Relaxed);
        *locked(&link.listed) = Instant::now();
        let listing = link.within(limit, Listing::of(link, self.settings.resources != Some(false))).await?;
        if self.state().listing.as_deref() != Some(&listing) {
            listing.cache(&self.cache());
            self.adopt(listing);
        }
        Ok(())
    }

    /// A misspelt name would silently leave on the tool that the user meant to restrict.
    fn report_unknown_names(&self) {
        let entries = self.state().entries.clone();
        for name in self.settings.tools.keys().chain(&self.settings.disabled_tools) {
            if !entries.iter().any(|entry| entry.remote == *name || entry.tool.name == *name) {
                let server = &self.name;
                self.shared.notify(format!(
                    "The settings of {server} name a tool {name:?} that it does not have; see `capstan tools`."
                ));
            }
        }
    }

    fn adopt(&self, listing: Listing) {
        let entries = listing.entries(self).into();
        let mut state = self.state();
        (state.listing, state.entries) = (Some(Arc::new(listing)), entries);
    }

    fn died(&self, why: &str) {
        if self.state().listing.is_none() {
            let entries = crate::absent::with_fallbacks(self).into();
            self.state().entries = entries;
        }
        if self.state().dead.replace(why.into()).is_none() && !self.own {
            let kind = if self.is_custom() { "custom tool" } else { "MCP server" };
            self.shared.notify(format!("The {kind} {} is left out: {why}.", self.name));
        }
    }

    pub fn is_custom(&self) -> bool {
        self.prefix == crate::custom::PREFIX
    }

    /// Waits for a start that is under way, and lists again if the server said so or the list is old.
    pub async fn settle(self: &Arc<Self>) {
        let start = self.state().start.as_ref().map(|(start, _)| start.clone());
        let Some(start) = start else { return };
        let Some(link) = start.await.ok().filter(|link| link.is_open()) else { return };
        let age = locked(&link.listed).elapsed().as_secs();
        let old = age >= self.settings.refresh_seconds.unwrap_or(DEFAULT_REFRESH_SECONDS);
        if old || link.service.service().stale.load(Ordering::Relaxed) {
            // On its own task, so that a caller's impatience does not lose the change.
            let server = self.clone();
            let _ = tokio::spawn(async move { server.list(&link, server.timeout()).await }).await;
        }
    }

    /// Like [`Self::settle`], but a dead server gets another start if the breaker allows.
    pub async fn revive(self: &Arc<Self>) -> Result<(), Fault> {
        let was_dead = self.state().dead.is_some();
        self.settle().await;
        if was_dead && self.address.is_ok() {
            self.admit()?;
            let started = self.link().await.map(drop);
            self.record(started.as_ref().err());
        }
        self.state().dead.clone().map_or(Ok(()), |why| Err(Fault::Barred(why)))
    }

    pub fn admit(&self) -> Result<(), Fault> {
        match &self.state().resting {
            Some((until, why)) if *until > Instant::now() => {
                let seconds = until.duration_since(Instant::now()).as_secs() + 1;
                Err(Fault::Barred(format!("{why}; it is not tried again for {seconds} s")))
            }
            _ => Ok(()),
        }
    }

    /// A task cannot do without a built-in server, so only the others are given a rest.
    pub fn record(&self, fault: Option<&Fault>) {
        let mut state = self.state();
        match fault {
            None | Some(Fault::Rejected(_)) => (state.failures, state.resting) = (0, None),
            Some(_) if self.own => {}
            Some(fault) => {
                state.failures += 1;
                if state.failures >= FAILURES_TO_REST {
                    state.resting = Some((Instant::now() + REST, self.shared.redact(&fault.to_string())));
                    // One that hangs gets a fresh start afterwards.
                    state.start = None;
                }
            }
        }
    }

    /// The link, if it had come that far. A later call starts the server again.
    pub fn abandon(&self) -> Option<Arc<Link>> {
        let (start, abort) = self.state().start.take()?;
        abort.abort();
        start.now_or_never()?.ok()
    }

    pub async fn close(&self) {
        if let Some(link) = self.abandon() {
            link.close().await;
        }
    }
}
