//! Answers what a server sends by itself: progress, changed lists and questions.

mod form;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rmcp::model::{
    ClientCapabilities, ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationCapability,
    Implementation, ProgressNotificationParam, ProtocolVersion,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use tokio::sync::RwLock;
use tokio::time::Instant;

use crate::context::{Shared, locked};

pub(crate) struct Handler {
    server: String,
    shared: Arc<Shared>,
    /// The server said that one of its lists changed.
    pub stale: AtomicBool,
    /// When it last reported progress or got an answer.
    pub active: Mutex<Instant>,
    /// Read-locked while it waits for a person.
    pub asking: RwLock<()>,
}

impl Handler {
    pub fn new(server: &str, shared: Arc<Shared>) -> Arc<Self> {
        let active = Mutex::new(Instant::now());
        Arc::new(Self { server: server.into(), shared, stale: false.into(), active, asking: RwLock::new(()) })
    }

    async fn answer(&self, request: ElicitRequestParams) -> Option<ElicitResult> {
        let asker = locked(&self.shared.asker).clone()?;
        let _turn = self.shared.dialogue.lock().await;
        let accepted = ElicitResult::new(ElicitationAction::Accept);
        match request {
            ElicitRequestParams::FormElicitationParams { message, requested_schema, .. } => {
                let schema = serde_json::to_value(requested_schema).ok()?;
                Some(accepted.with_content(form::fill(&*asker, &self.server, &message, &schema).await?))
            }
            ElicitRequestParams::UrlElicitationParams { message, url, .. } => {
                let message = format!("{message}\nOpen {url} yourself if you trust it. Go on?");
                form::agree(&*asker, &self.server, &message).await.map(|()| accepted)
            }
            _ => None,
        }
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        let elicitation = ElicitationCapability::new().with_form(Default::default()).with_url(Default::default());
        capabilities.elicitation = Some(elicitation);
        ClientConfig::new(capabilities, Implementation::new("capstan", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let _asking = self.asking.read().await;
        let answer = context.ct.run_until_cancelled(self.answer(request)).await.flatten();
        *locked(&self.active) = Instant::now();
        Ok(answer.unwrap_or_else(|| ElicitResult::new(ElicitationAction::Decline)))
    }

    async fn on_progress(&self, report: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        *locked(&self.active) = Instant::now();
        let Some(listener) = locked(&self.shared.listener).clone() else { return };
        let total = report.total.map(|total| format!("/{total}")).unwrap_or_default();
        let message: String = report.message.unwrap_or_default().chars().take(200).collect();
        listener(format!("{}: {}{total} {message}", self.server, report.progress).trim_end());
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.stale.store(true, Ordering::Relaxed);
    }

    async fn on_resource_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.stale.store(true, Ordering::Relaxed);
    }
}
