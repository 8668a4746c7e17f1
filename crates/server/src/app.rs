//! A running server: it listens, offers due tasks to its runner, and drains when told to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::serve::ListenerExt;
use capstan_core::Options;
use capstan_host::Failure;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use openidconnect::url::Url;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{Semaphore, watch};

use crate::admission::Admission;
use crate::http::{Oidc, Shares};
use crate::options::{Limits, Serve};
use crate::problem::{Result, log};
use crate::scheduler::Scheduler;
use crate::tasks::{DUE, Record};
use crate::webhook::Webhooks;
use crate::work::{BIRTH, Held};
use crate::{Job, Runner, Service};

/// How long a shutdown waits for answers that are on their way.
const LAST_ANSWERS: Duration = Duration::from_secs(3);

pub(crate) struct App {
    pub service: Arc<Service>,
    pub limits: Limits,
    pub public_url: Url,
    pub oidc: Option<Oidc>,
    pub webhooks: Webhooks,
    pub admission: Admission,
    pub rates: DefaultKeyedRateLimiter<String>,
    pub streams: Shares,
    pub reads: Shares,
    /// Merges take turns, because they write to a shared checkout.
    pub merging: tokio::sync::Mutex<()>,
    /// Opening a task takes a thread and starts its MCP servers, so only so many requests do it at once.
    pub opening: Semaphore,
    pub draining: AtomicBool,
    pub closing: watch::Sender<bool>,
    runner: Arc<dyn Runner>,
    local: Option<Arc<Scheduler>>,
}

/// Serves until SIGTERM or SIGINT. Without a `runner`, tasks run in this process. `listening` gets the address.
pub async fn serve(
    service: Arc<Service>,
    options: &Serve,
    runner: Option<Arc<dyn Runner>>,
    listening: impl FnOnce(&str),
) -> capstan_host::Result<()> {
    service.check_settings().await?;
    if options.webhooks.is_some() && runner.is_some() {
        let hint = "take webhooks on a server that runs its own tasks";
        return Err(Failure::usage(format!("a worker's clone would lack a webhook's commit\n hint: {hint}")));
    }
    let webhooks = Webhooks::load(&service, options.webhooks.as_deref()).await?;
    let cannot = |error| {
        Failure::usage(format!("cannot listen on {}: {error}\n hint: give --listen a free HOST:PORT", options.listen))
    };
    let listener = listen(&options.listen).await.map_err(cannot)?;
    let address = format!("http://{}", listener.local_addr().map_err(cannot)?);
    let mut signals =
        [signal(SignalKind::terminate()).map_err(cannot)?, signal(SignalKind::interrupt()).map_err(cannot)?];

    let app = Arc::new(App::new(service, options, runner, webhooks, &address)?);
    let mut closing = app.closing.subscribe();
    let closed = async move { drop(closing.wait_for(|closing| *closing).await) };
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let http =
        tokio::spawn(axum::serve(listener, crate::http::router(&app)).with_graceful_shutdown(closed).into_future());
    listening(&address);
    tokio::select! {
        () = app.offer_due_tasks() => {}
        () = crate::retention::keep(&app) => {}
        () = any_of(&mut signals) => {}
    }

    log("Draining. A second signal stops at once; unfinished tasks resume at the next start.");
    app.draining.store(true, Ordering::Relaxed);
    tokio::select! {
        () = app.runner.drain() => {}
        () = any_of(&mut signals) => {}
    }
    app.closing.send_replace(true);
    let _ = tokio::time::timeout(LAST_ANSWERS, http).await;
    app.service.close().await;
    Ok(())
}

async fn listen(address: &str) -> std::io::Result<TcpListener> {
    let address = tokio::net::lookup_host(address).await?.next().ok_or(std::io::ErrorKind::NotFound)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    // The default backlog drops connections when a few hundred clients come at once.
    socket.listen(4096)
}

async fn any_of([first, second]: &mut [Signal; 2]) {
    tokio::select! {
        _ = first.recv() => {}
        _ = second.recv() => {}
    }
}

impl Service {
    /// What would fail every task should stop a server or a worker instead.
    pub async fn check_settings(&self) -> capstan_host::Result<()> {
        let options = self.policy.flags.over(Options::default(), None)?;
        for (name, repo) in &self.repos {
            let repository = self.base.repository(&repo.root)?;
            repository.untrusted().iter().for_each(|warning| log(format_args!("{name}: {warning}")));
            let models = capstan_host::models::connect(&repository, &options).await?;
            repository.terms(&options, &models)?;
            capstan_host::servers::BuiltIn::new(&repository, &options, repository.skills())?;
        }
        Ok(())
    }
}

impl App {
    fn new(
        service: Arc<Service>,
        options: &Serve,
        runner: Option<Arc<dyn Runner>>,
        webhooks: Webhooks,
        address: &str,
    ) -> capstan_host::Result<Self> {
        let public_url = options.public_url.clone().map_or_else(|| address.parse(), Ok).map_err(Failure::usage)?;
        let scheduler = Scheduler::new(service.clone(), &options.limits);
        Ok(Self {
            oidc: Oidc::new(&options.oidc, &public_url)?,
            local: runner.is_none().then(|| scheduler.clone()),
            runner: runner.unwrap_or(scheduler),
            limits: options.limits.clone(),
            admission: Admission::default(),
            rates: RateLimiter::keyed(Quota::per_minute(options.limits.requests_per_minute)),
            streams: Shares::of(2_000),
            reads: Shares::of(4),
            merging: tokio::sync::Mutex::default(),
            opening: Semaphore::new(32),
            draining: AtomicBool::new(false),
            closing: watch::Sender::new(false),
            public_url,
            webhooks,
            service,
        })
    }

    /// Has a task driven that is marked due. `held` must have been opened as its owner.
    pub async fn hand_over(&self, record: &Record, mut held: Option<Held>) {
        let job = Job { task: record.task.clone(), user: record.user.clone() };
        if let Some((local, open)) = self.local.as_ref().and_then(|local| Some((local, held.take()?))) {
            let Some(waits) = local.start_now(&job, open) else { return };
            held = Some(waits);
        }
        if let Some(held) = held {
            held.task.release().await;
        }
        self.runner.drive(job).await.unwrap_or_else(|failure| log(failure.message()));
    }

    /// Finds the tasks that a restart, a dead process or a lost call has left.
    async fn offer_due_tasks(&self) {
        let pause = Duration::from_secs(if self.local.is_some() { 2 } else { 15 });
        loop {
            for job in self.unattended().await.inspect_err(|problem| log(problem)).unwrap_or_default() {
                if let Err(failure) = self.runner.remind(job).await {
                    log(failure.message());
                    break;
                }
            }
            tokio::time::sleep(pause).await;
        }
    }

    /// Oldest first.
    async fn unattended(&self) -> Result<Vec<Job>> {
        let local = self.local.clone();
        let found = self.service.slowly(move |service, store| {
            let mut due = DUE.scan(store, "", None, usize::MAX)?;
            service.metrics.pending.set(due.len().try_into().unwrap_or(i64::MAX));
            // The request that is making a task holds it before it is on disk, where `is_running` does not see that.
            let is_born = |task: &str, since: i64| capstan_runtime::now() - since > BIRTH || store.task(task).is_ok();
            let is_known = |task: &str| local.as_ref().is_some_and(|local| local.knows(task));
            due.retain(|(task, due)| !is_known(task) && is_born(task, due.since) && !store.is_running(task));
            due.sort_by_key(|(_, due)| due.since);
            Ok(due.into_iter().map(|(task, due)| Job { task, user: due.user }).collect())
        });
        found.await
    }
}
