//! A model that can be asked: its set-up, and the loop of tries behind one request.

mod output_limit;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use reqwest::{Method, RequestBuilder};

use crate::attempt::{Attempt, Deadlines};
use crate::discover::{Found, discover};
use crate::fault::{Fault, Kind};
use crate::http::Http;
use crate::message::Listener;
use crate::provider::{Provider, Target};
use crate::queue::Queue;
use crate::retry::Tries;
use crate::wire::{self, Sampling, Wire};
use crate::written::wording;
use crate::{Conversation, Endpoint, Failure, Progress, Reply, SetupError, ToolCalls, ToolDefinition};

#[derive(Clone)]
pub struct Model(Arc<Inner>);

struct Inner {
    name: String,
    target: Target,
    http: Http,
    wire: Arc<dyn Wire>,
    queue: Arc<Queue>,
    window: usize,
    /// Lowered when the server refuses it.
    max_output: AtomicUsize,
    tool_calls: ToolCalls,
    /// Native calls were assumed because the server could not be asked.
    assumed_tools: AtomicBool,
    deadlines: Deadlines,
    patience: Duration,
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Model").field(&self.0.name).finish()
    }
}

impl Model {
    /// Checks the settings, and asks a self-hosted server about whatever they leave open.
    pub async fn connect(endpoint: &Endpoint) -> Result<Model, SetupError> {
        endpoint.check_limits()?;
        let target = Target::new(endpoint)?;
        let name = format!("{}/{}", target.provider.name(), target.model);
        if endpoint.tool_calls == Some(ToolCalls::Schema) && target.provider == Provider::Anthropic {
            return Err(SetupError::NoSchemaMode { model: name });
        }
        let http = Http::new(&target, endpoint).await?;
        let open = endpoint.context_window.is_none() || endpoint.tool_calls.is_none();
        let found =
            if open && target.provider.is_self_hosted() { discover(&http, &target).await } else { Found::default() };
        let (usual_window, usual_output) = target.usual_limits();
        let window = endpoint.context_window.or(found.window).unwrap_or(usual_window);
        let suitable = if found.takes_tools == Some(false) { ToolCalls::Schema } else { ToolCalls::Native };
        let seconds = |given: Option<u64>, usual| Duration::from_secs(given.unwrap_or(usual).min(u64::from(u32::MAX)));
        // A model on a CPU may read a long prompt for minutes. Outside Chat Completions, servers go quiet while the
        // model reasons or writes a call.
        let first_byte = if target.provider.is_self_hosted() || target.is_loopback() { 600 } else { 180 };
        let silence = if target.provider == Provider::Compatible && !found.is_ollama { 120 } else { 300 };
        Ok(Model(Arc::new(Inner {
            wire: wire::for_target(target.clone(), found.is_ollama, window).into(),
            queue: Queue::shared(target.address(), endpoint),
            max_output: endpoint.max_output_tokens.unwrap_or(usual_output).into(),
            tool_calls: endpoint.tool_calls.unwrap_or(suitable),
            assumed_tools: AtomicBool::new(found.unanswered && endpoint.tool_calls.is_none()),
            deadlines: Deadlines {
                first_byte: seconds(endpoint.first_byte_seconds, first_byte),
                silence: seconds(endpoint.silence_seconds, silence),
            },
            patience: seconds(endpoint.patience_seconds, 300),
            name,
            target,
            http,
            window,
        })))
    }

    /// `PROVIDER/NAME`.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The size of the context window, in tokens.
    pub fn window(&self) -> usize {
        self.0.window
    }

    pub fn tool_calls(&self) -> ToolCalls {
        self.0.tool_calls
    }

    /// Whether it runs on the user's own server and needs a schema to make calls.
    pub fn is_small(&self) -> bool {
        self.0.tool_calls == ToolCalls::Schema && self.0.target.provider.is_self_hosted()
    }

    /// The credentials in use, for redaction. A key command may add to them later.
    pub fn secrets(&self) -> Vec<String> {
        self.0.http.secrets()
    }

    /// Starts a conversation. With no tools it is a plain question in every mode.
    pub fn conversation(&self, system: &str, tools: &[ToolDefinition]) -> Conversation {
        Conversation::new(&self.0.name, self.0.wire.clone(), self.0.tool_calls, system, tools)
    }

    /// The longest reply that it is asked for.
    pub fn max_output(&self) -> usize {
        self.0.max_output.load(Ordering::Relaxed)
    }

    /// Gets one whole reply of at most `max_output` tokens, trying again where that can help. Drop it to cancel.
    pub async fn ask(
        &self,
        conversation: &Conversation,
        max_output: usize,
        progress: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<Reply, Failure> {
        self.ask_within(conversation, max_output, u64::MAX, progress).await
    }

    /// Like [`Self::ask`], but makes no further try that could take the cost past `allowance` tokens, of which cached
    /// input counts a tenth.
    pub async fn ask_within(
        &self,
        conversation: &Conversation,
        max_output: usize,
        allowance: u64,
        progress: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<Reply, Failure> {
        let (model, mut tries) = (&*self.0, Tries::new(self.0.patience));
        let mut max_output = max_output.clamp(1, model.max_output.load(Ordering::Relaxed)).min(model.window);
        if model.wire.cuts_long_prompts() && conversation.tokens > model.window {
            let why = format!("about {} tokens do not fit in {}", conversation.tokens, model.window);
            return Err(model.failure(&tries, &Fault::new(Kind::TooLong(Some(model.window)), why)));
        }
        loop {
            let slot = model.queue.enter(conversation.tokens.saturating_add(max_output)).await;
            let key = model.http.key.current();
            let fault = match model.try_once(conversation, max_output, &mut tries, progress).await {
                Ok(reply) => {
                    slot.succeeded();
                    return Ok(Reply { usage: tries.usage, ..reply });
                }
                Err(fault) => fault,
            };
            if conversation.has_one_chance && matches!(fault.kind, Kind::Spoiled(_)) {
                return Err(Failure::Spoiled { why: fault.why, usage: tries.usage });
            }
            if fault.kind == Kind::Unauthorized && !std::mem::replace(&mut tries.refreshed_key, true) {
                let refreshed = model.http.key.refresh(key.as_deref()).await;
                if refreshed.map_err(|error| Failure::Refused { account: error.to_string(), usage: tries.usage })? {
                    continue;
                }
            }
            if let Some(lower) = model.lower_output_limit(&fault, max_output) {
                max_output = lower;
                continue;
            }
            if fault.kind == Kind::RateLimited {
                // While others get replies, the provider is busy rather than out of reach.
                tries.note_progress(model.queue.last_success());
            }
            let wait = tries.after(&fault).ok_or_else(|| model.failure(&tries, &fault))?;
            let over_budget = || Failure::OverBudget { why: fault.why.clone(), usage: tries.usage };
            max_output = max_output.min(tries.affordable(allowance, conversation.tokens).ok_or_else(over_budget)?);
            progress(Progress::Retry { why: &fault.why, wait });
            if fault.kind == Kind::RateLimited {
                slot.rate_limited(wait);
            } else {
                drop(slot);
                tokio::time::sleep(wait).await;
            }
        }
    }
}

impl Inner {
    async fn try_once(
        &self,
        conversation: &Conversation,
        max_output: usize,
        tries: &mut Tries,
        listener: &mut Listener<'_>,
    ) -> Result<Reply, Fault> {
        tries.start();
        let mut attempt = Attempt::new(conversation, self.wire.decoder(), tries.spoiled == 0);
        let outcome = attempt.run(self.request(conversation, max_output, tries), self.deadlines, listener).await;
        tries.count(attempt.usage(outcome.is_ok()));
        tries.produced = attempt.draft.produced();
        let reply = outcome.map_err(|fault| self.without_secrets(fault))?;
        self.check_tools_arrived(conversation, &reply).await?;
        Ok(reply)
    }

    /// A limit to try instead, if the request was refused for the one that was `sent`.
    fn lower_output_limit(&self, fault: &Fault, sent: usize) -> Option<usize> {
        match fault.kind {
            // A window smaller than we thought is for the task to learn.
            Kind::TooLong(window) if window.is_none_or(|window| window >= self.window) => {
                output_limit::halved(&fault.why, sent)
            }
            Kind::Refused(_) => output_limit::named(&fault.why, sent).inspect(|limit| {
                self.max_output.fetch_min(*limit, Ordering::Relaxed);
            }),
            _ => None,
        }
    }

    fn failure(&self, tries: &Tries, fault: &Fault) -> Failure {
        tries.failure(fault, &format!("{} at {}", self.name, self.target.address()), &self.http.key.hint())
    }

    fn request(&self, conversation: &Conversation, max_output: usize, tries: &Tries) -> RequestBuilder {
        let (reply_schema, begun) = (conversation.reply_schema.as_ref(), conversation.begun.as_ref());
        let temperature =
            begun.map(|begun| begun.temperature).or(reply_schema.map(|_| wording::temperature(tries.spoiled)));
        let closing = self.wire.closing(&Sampling { max_output, reply_schema, temperature, is_begun: begun.is_some() });
        // Reasoning written after a note would be bound to a message that the next request lacks.
        let note = tries.flaw.filter(|_| !self.wire.binds_reasoning()).map(wording::retry_note);
        self.http.request(Method::POST, self.wire.url()).body(conversation.body(note, &closing))
    }

    /// A server that was down at the start is asked once it is up, in case it has been dropping the tools.
    async fn check_tools_arrived(&self, conversation: &Conversation, reply: &Reply) -> Result<(), Fault> {
        if !self.assumed_tools.load(Ordering::Relaxed) || conversation.tools.is_empty() {
            return Ok(());
        }
        if reply.calls.is_empty() && discover(&self.http, &self.target).await.takes_tools == Some(false) {
            let hint = "resume now that the server is up, or pass --tool-calls schema";
            return Err(Fault::new(Kind::Refused(hint), "its chat template drops the tools"));
        }
        self.assumed_tools.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// Servers echo a rejected key. A very short one is a stand-in such as `x`, and would match ordinary words.
    fn without_secrets(&self, mut fault: Fault) -> Fault {
        for secret in self.http.secrets().iter().filter(|secret| secret.len() >= 6) {
            fault.why = fault.why.replace(secret, "[REDACTED:key]");
        }
        fault
    }
}
