//! A running call's way back to its client: progress and questions, the same on every protocol date.

use futures::channel::{mpsc, oneshot};
use rmcp::model::{ClientCapabilities, InputRequests, InputResponses};

use crate::clients;
use crate::server::Context;

pub enum Signal {
    Progress(String),
    Ask(Question),
}

pub struct Question {
    pub requests: InputRequests,
    pub answer: oneshot::Sender<InputResponses>,
}

pub type Signals = mpsc::UnboundedReceiver<Signal>;

#[derive(Clone)]
pub struct Caller {
    pub capabilities: ClientCapabilities,
    remembered: bool,
    signals: mpsc::UnboundedSender<Signal>,
}

impl Caller {
    pub(crate) fn of(context: &Context) -> (Self, Signals) {
        let (signals, received) = mpsc::unbounded();
        let capabilities = context.client_capabilities().unwrap_or_default();
        (Self { capabilities, remembered: clients::is_remembered(context), signals }, received)
    }

    /// Reaches a client that asked for progress.
    pub fn progress(&self, message: impl Into<String>) {
        let _ = self.signals.unbounded_send(Signal::Progress(message.into()));
    }

    /// A response to each request, or `None` if the client fails, goes away or takes too long.
    pub async fn ask(&self, requests: InputRequests) -> Option<InputResponses> {
        let (answer, answered) = oneshot::channel();
        self.signals.unbounded_send(Signal::Ask(Question { requests, answer })).ok()?;
        answered.await.ok()
    }

    /// Why this client cannot leave a command running, if it cannot.
    pub fn cannot_come_back(&self) -> Option<&'static str> {
        (!self.remembered).then_some(
            "this client has no session, so nothing can run on after its call\n hint: give the client a name of its \
             own, as in http://HOST/mcp?client=NAME, or run the command in the foreground",
        )
    }
}
