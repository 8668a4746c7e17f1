//! One live connection to a server, from the handshake until either side ends it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{ErrorCode, ProtocolVersion, SubscriptionFilter};
use rmcp::service::{ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::{RoleClient, ServiceError};
use tokio::time::{Instant, sleep_until, timeout};

use crate::address::{Endpoint, Program};
use crate::context::locked;
use crate::fault::Fault;
use crate::handler::Handler;
use crate::local::newest_first;
use crate::server::Server;
use crate::transport::process::Process;
use crate::transport::stdio::LastWords;
use crate::transport::{http, stdio};

/// Progress keeps a call alive for this long at most.
const LONGEST_CALL: Duration = Duration::from_secs(1_800);
const SECOND_HANDSHAKE: Duration = Duration::from_secs(5);

pub(crate) struct Link {
    pub service: RunningService<RoleClient, Arc<Handler>>,
    pub listed: Mutex<Instant>,
    name: String,
    child: Option<Child>,
}

struct Child {
    process: Process,
    last_words: LastWords,
}

impl Link {
    /// Some older servers exit or fall silent when asked for the newest protocol, so they get a second start.
    pub async fn to_program(server: &Server, program: &Program, known_as_older: bool) -> Result<Self, Fault> {
        let (limit, older) = (server.startup_timeout(), ClientLifecycleMode::Initialize);
        let (first, second) = if known_as_older { (older, newest_first()) } else { (newest_first(), older) };
        match Self::start(server, program, first, limit).await {
            Err(fault @ (Fault::Unreached(..) | Fault::TimedOut(_))) => {
                Self::start(server, program, second, limit.min(SECOND_HANDSHAKE)).await.map_err(|_| fault)
            }
            // The SDK gives up on the newest protocol after ten seconds, which a slow start can outlast.
            Err(Fault::Rejected(_)) => {
                let newest = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
                Self::start(server, program, newest, limit).await
            }
            outcome => outcome,
        }
    }

    async fn start(
        server: &Server,
        program: &Program,
        mode: ClientLifecycleMode,
        limit: Duration,
    ) -> Result<Self, Fault> {
        let (process, pipes) = Process::start(program).map_err(Fault::Barred)?;
        let child = Child { process, last_words: LastWords::of(pipes.errors) };
        let handler = Handler::new(&server.name, server.shared.clone());
        match timeout(limit, handler.serve_with_lifecycle((stdio::messages(pipes.output), pipes.input), mode)).await {
            Ok(Ok(service)) => Ok(Self::new(server, service, Some(child)).await),
            Ok(Err(ClientInitializeError::JsonRpcError(error)))
                if error.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION =>
            {
                Err(Fault::Rejected(error.message.into()))
            }
            Ok(Err(error)) => Err(match refusal(&server.name, error) {
                Fault::Unreached(..) => Fault::Unreached(child.account().await, None),
                fault => Fault::Unreached(fault.to_string(), None),
            }),
            Err(_) => Err(Fault::TimedOut(limit)),
        }
    }

    pub async fn to_endpoint(server: &Server, endpoint: &Endpoint) -> Result<Self, Fault> {
        let connect = async |mode| {
            let transport = http::transport(server, endpoint).map_err(Fault::Barred)?;
            let handshake = Handler::new(&server.name, server.shared.clone()).serve_with_lifecycle(transport, mode);
            let service = timeout(server.startup_timeout(), handshake).await;
            let service = service.map_err(|_| Fault::TimedOut(server.startup_timeout()))?;
            service.map_err(|error| refusal(&server.name, error))
        };
        let service = match connect(newest_first()).await {
            Err(Fault::Unreached(..) | Fault::Rejected(_)) => connect(ClientLifecycleMode::Initialize).await?,
            outcome => outcome?,
        };
        Ok(Self::new(server, service, None).await)
    }

    async fn new(server: &Server, service: RunningService<RoleClient, Arc<Handler>>, child: Option<Child>) -> Self {
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let link = Self { service, listed: Mutex::new(Instant::now()), name: server.name.clone(), child };
        link.subscribe();
        link
    }

    /// Since 2026-07-28 a server tells of changed lists only those who ask.
    fn subscribe(&self) {
        let Some(info) = self.service.peer_info().filter(|info| !info.protocol_version.has_initialize()) else {
            return;
        };
        let mut filter = SubscriptionFilter::new();
        filter.tools_list_changed = info.capabilities.tools.as_ref().and_then(|tools| tools.list_changed);
        filter.resources_list_changed = info.capabilities.resources.as_ref().and_then(|all| all.list_changed);
        if filter.tools_list_changed == Some(true) || filter.resources_list_changed == Some(true) {
            let (peer, handler) = (self.service.peer().clone(), self.service.service().clone());
            tokio::spawn(async move {
                let Ok(mut subscription) = peer.listen(filter).await else { return };
                while let Ok(Some(_)) = subscription.next().await {
                    handler.stale.store(true, Ordering::Relaxed);
                }
            });
        }
    }

    pub fn protocol(&self) -> ProtocolVersion {
        self.service.peer_info().map(|info| info.protocol_version.clone()).unwrap_or_default()
    }

    pub fn is_open(&self) -> bool {
        !self.service.is_closed() && !self.service.is_transport_closed()
    }

    /// Waits for `request` until the server has been silent for `limit`. Dropping a request cancels it.
    pub async fn within<T>(
        &self,
        limit: Duration,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, Fault> {
        let outcome = tokio::select! {
            outcome = request => outcome,
            () = self.silence(limit) => return Err(Fault::TimedOut(limit)),
        };
        match (outcome.map_err(|error| Fault::of_service(&self.name, error)), &self.child) {
            (Err(Fault::Broken(_)), Some(child)) => {
                self.service.cancellation_token().cancel();
                Err(Fault::Broken(child.account().await))
            }
            (Err(fault @ Fault::Unreached(..)), Some(_)) => {
                self.service.cancellation_token().cancel();
                Err(fault)
            }
            (outcome, _) => outcome,
        }
    }

    /// The time that a person takes to answer the server does not count.
    async fn silence(&self, limit: Duration) {
        let (handler, began) = (self.service.service(), Instant::now());
        let mut deadline = began + limit;
        while deadline > Instant::now() {
            sleep_until(deadline).await;
            drop(handler.asking.write().await);
            deadline = (*locked(&handler.active)).min(began + LONGEST_CALL) + limit;
        }
    }

    pub async fn close(&self) {
        self.service.cancellation_token().cancel();
        match &self.child {
            Some(child) => drop(child.process.stop().await),
            // The connection's own task tells an older server that its session is over.
            None if self.protocol().has_initialize() => tokio::time::sleep(Duration::from_millis(50)).await,
            None => {}
        }
    }
}

impl Child {
    async fn account(&self) -> String {
        let ended = self.process.stop().await;
        let ended = ended.map_or_else(|| "it closed its output".into(), |status| format!("it ended ({status})"));
        let last_words = self.last_words.line();
        if last_words.is_empty() { ended } else { format!("{ended}, saying: {last_words}") }
    }
}

fn refusal(server: &str, error: ClientInitializeError) -> Fault {
    match error {
        _ if error.is_authorization_required() || error.auth_challenge().is_some() => Fault::signed_out(server),
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => refusal(server, *fallback),
        ClientInitializeError::TransportError { error, .. } => match Fault::of_transport(&*error.error) {
            Fault::Broken(why) => Fault::Unreached(why, None),
            fault => fault,
        },
        ClientInitializeError::ConnectionClosed(_) => Fault::Unreached("the connection closed".into(), None),
        error => Fault::Rejected(error.to_string().chars().take(300).collect()),
    }
}
