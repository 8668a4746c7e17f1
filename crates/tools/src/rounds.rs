//! Drives one call to its result, passing on its progress and its questions.
//!
//! On the older protocol dates a question is a request to the client. From 2026-07-28 it is the call's answer, and the
//! client calls again. Meanwhile the call waits here under a random handle, so what goes on is what was asked about.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, InputRequest, InputRequiredResult, InputResponses,
    ProgressNotificationParam, ServerRequest,
};
use rmcp::service::PeerRequestOptions;
use serde_json::Value;

use crate::caller::{Question, Signal, Signals};
use crate::clients;
use crate::server::{Answer, Context};

/// How long a question waits for its answer.
const PATIENCE: Duration = Duration::from_secs(600);

type Response = Result<CallToolResponse, ErrorData>;

struct Running {
    tool: String,
    work: Answer<CallToolResult>,
    signals: Signals,
}

type Table = HashMap<String, (Running, Question)>;

/// The calls that wait for an answer.
#[derive(Default)]
pub struct Rounds(Mutex<Table>);

impl Rounds {
    pub async fn begin(
        self: &Arc<Self>,
        tool: String,
        work: Answer<CallToolResult>,
        signals: Signals,
        context: &Context,
    ) -> Response {
        self.drive(Running { tool, work, signals }, context).await
    }

    /// Takes a call that carries the handle of an earlier round. A handle works once.
    pub async fn go_on(self: &Arc<Self>, request: CallToolRequestParams, context: &Context) -> Response {
        let waiting = request.request_state.and_then(|handle| self.lock().remove(&handle));
        let (running, question) = waiting.filter(|(running, _)| running.tool == request.name).ok_or_else(|| {
            let text = "this requestState is unknown, used or too old\n hint: make the call again without it";
            ErrorData::invalid_params(text, None)
        })?;
        let responses = request.input_responses.unwrap_or_default();
        if !question.requests.keys().all(|key| responses.get(key).is_some_and(Value::is_object)) {
            return Ok(self.park(running, question));
        }
        let _ = question.answer.send(responses);
        self.drive(running, context).await
    }

    async fn drive(self: &Arc<Self>, mut running: Running, context: &Context) -> Response {
        let (mut asking, mut reported) = (FuturesUnordered::new(), 0);
        loop {
            tokio::select! {
                biased;
                Some(signal) = running.signals.next() => match signal {
                    Signal::Progress(message) => report(context, &mut reported, message).await,
                    Signal::Ask(question) if clients::is_stateless(context) => return Ok(self.park(running, question)),
                    Signal::Ask(question) => asking.push(Box::pin(ask(context, question))),
                },
                result = &mut running.work => return result.map(Into::into),
                Some(_) = asking.next() => {}
                () = context.ct.cancelled() => return Err(ErrorData::internal_error("the call was cancelled", None)),
            }
        }
    }

    fn park(self: &Arc<Self>, running: Running, question: Question) -> CallToolResponse {
        let handle = uuid::Uuid::new_v4().to_string();
        let result = InputRequiredResult::new(Some(question.requests.clone()), Some(handle.clone()));
        self.lock().insert(handle.clone(), (running, question));
        let rounds = Arc::downgrade(self);
        tokio::spawn(async move {
            tokio::time::sleep(PATIENCE).await;
            rounds.upgrade()?.lock().remove(&handle).map(drop)
        });
        result.into()
    }

    fn lock(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn report(context: &Context, reported: &mut u32, message: String) {
    let Some(token) = context.meta.get_progress_token() else { return };
    *reported += 1;
    let progress = ProgressNotificationParam::new(token, f64::from(*reported)).with_message(message);
    let _ = context.peer.notify_progress(progress).await;
}

/// Leaves the question unanswered if anything goes wrong.
async fn ask(context: &Context, Question { requests, answer }: Question) -> Option<()> {
    let mut responses = InputResponses::new();
    for (key, request) in requests {
        let request = match request {
            InputRequest::Elicitation(request) => ServerRequest::ElicitRequest(request),
            InputRequest::CreateMessage(request) => ServerRequest::CreateMessageRequest(request),
            _ => return None,
        };
        let sent = context.peer.send_request_with_option(request, PeerRequestOptions::with_timeout(PATIENCE)).await;
        responses.insert(key, serde_json::to_value(sent.ok()?.await_response().await.ok()?).ok()?);
    }
    answer.send(responses).ok()
}
