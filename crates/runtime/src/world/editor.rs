//! What the user's editor adds: the open file to retrieve, its errors to verify, and a guard for unsaved text.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use capstan_core::{CallResult, Decision, Event, Failure, Input, Note, Preview, Stage, State, prompt};
use capstan_mcp::editor::{Inquiry, Spot, errors_in, open_file_in};
use capstan_mcp::meta::Terms;
use capstan_policy::{Act, Verdict};
use capstan_text::tokens;
use futures::future::{BoxFuture, join_all};
use tokio::time::Instant;

use super::{Sight, World};

const OPEN_FILE_PATIENCE: Duration = Duration::from_secs(1);
const ERRORS_PATIENCE: Duration = Duration::from_secs(5);
/// How long an editor that gave no answer is left alone.
const REST: Duration = Duration::from_secs(300);
const MOST_ROUNDS: usize = 2;
const MOST_FILES: usize = 20;
const MOST_ERRORS: usize = 30;
const ERROR_TOKENS: usize = 80;

/// Whether an editor holds text for the file at this absolute path that is not on disk.
pub type Unsaved = Arc<dyn Fn(PathBuf) -> BoxFuture<'static, bool> + Send + Sync>;

#[derive(Default)]
pub(super) struct Editor {
    open: Option<Spot>,
    /// Each error that the model has been shown, without its line, which edits move.
    shown: BTreeSet<(String, String)>,
    /// Since the last retrieval. Only a person, a plan's step or a repair round brings another, so rounds are finite.
    rounds: usize,
    resting_until: Option<Instant>,
}

impl World {
    /// The open file if it is news, and the record of asking.
    pub(super) async fn open_file(&mut self, sight: Sight<'_>) -> (Option<String>, Vec<Input>) {
        let state = sight.state;
        self.editor.rounds = 0;
        // What the user looks at says something about their message, not about a plan's step or a repair.
        let follows_a_message =
            state.setup.parent.is_none() && state.step >= state.plan.len() && state.stage() != Stage::Reflect;
        let inquiries = Vec::from_iter(self.tools.client.open_file_inquiry().filter(|_| follows_a_message));
        let deny = self.around.deny.clone();
        let read = |answer: &str, _: Option<&str>| {
            let spot = open_file_in(answer, &state.setup.checkout);
            Vec::from_iter(spot.filter(|spot| !deny.denies(Path::new(&spot.path), false)).map(|it| (it, String::new())))
        };
        let (mut found, inputs) = self.consult(state, inquiries, OPEN_FILE_PATIENCE, read).await;
        let news = found.pop().map(|(spot, _)| spot).filter(|spot| self.editor.open.as_ref() != Some(spot));
        self.editor.open = news.clone().or(self.editor.open.take());
        (news.map(|spot| spot.to_string()), inputs)
    }

    /// Whether the model is sent back to errors in the `changed` files, and the inputs that say so.
    pub(super) async fn editor_errors(&mut self, state: &State, changed: &[&str]) -> (bool, Vec<Input>) {
        // The editor sees the checkout, so what it says is not about a worktree's files.
        let is_due = self.editor.rounds < MOST_ROUNDS && !state.is_trying_a_rewrite();
        if !state.setup.in_place || state.terms.policy.read_only || !is_due {
            return (false, Vec::new());
        }
        let mut inquiries = self.tools.client.error_inquiries(changed);
        inquiries.truncate(MOST_FILES);
        let read = |answer: &str, about: Option<&str>| errors_in(answer, &state.setup.checkout, changed, about);
        let (mut errors, mut inputs) = self.consult(state, inquiries, ERRORS_PATIENCE, read).await;
        let key = |(spot, message): &(Spot, String)| (spot.path.clone(), message.clone());
        errors.retain(|error| !self.editor.shown.contains(&key(error)));
        if errors.is_empty() {
            return (false, inputs);
        }
        self.editor.rounds += 1;
        self.editor.shown.extend(errors.iter().map(key));
        let text = prompt::editor_errors(tokens::head(&listed(&errors), state.result_tokens()));
        inputs.push(Input::Record(Event::Noted { note: Note::GoOn, text }));
        (true, inputs)
    }

    /// Refuses a change to a file whose text the user has changed and not saved.
    pub(super) async fn spare_unsaved(&self, state: &State, preview: Preview) -> Preview {
        if let (Preview::Change { change, .. }, Some(unsaved)) = (&preview, &self.around.unsaved)
            && state.setup.in_place
            && unsaved(state.setup.checkout.join(&change.path)).await
        {
            return Preview::Fails(CallResult::failed(Failure::ToolError, prompt::unsaved(&change.path)));
        }
        preview
    }

    /// The journal gets what `read` keeps of each answer, since the rest may be about denied files.
    async fn consult(
        &mut self,
        state: &State,
        inquiries: Vec<Inquiry>,
        patience: Duration,
        read: impl Fn(&str, Option<&str>) -> Vec<(Spot, String)>,
    ) -> (Vec<(Spot, String)>, Vec<Input>) {
        if self.editor.resting_until.is_some_and(|until| Instant::now() < until) {
            return Default::default();
        }
        let calls: Vec<_> = inquiries.iter().map(|inquiry| self.inquire(state, inquiry, patience)).collect();
        let (results, mut found, mut events, mut trouble) = (join_all(calls).await, Vec::new(), Vec::new(), None);
        for (Inquiry { tool, arguments, about, .. }, (mut result, took)) in inquiries.into_iter().zip(results) {
            match result.failure {
                None => {
                    let read = read(&result.text, about.as_deref());
                    result = CallResult::ok(listed(&read));
                    found.extend(read);
                }
                Some(Failure::Denied | Failure::ToolError) => {}
                Some(_) => trouble = Some(tool.clone()),
            }
            let decision = if result.failure == Some(Failure::Denied) { Decision::Denied } else { Decision::Automatic };
            let (arguments, micros) = (serde_json::Value::Object(arguments).to_string(), took.as_micros() as i64);
            events.push(Event::Consulted { tool, arguments, decision, result, micros });
        }
        if let Some(tool) = trouble {
            self.editor.resting_until = Some(Instant::now() + REST);
            let text = format!("The editor gave no answer to {tool}, so it is not asked for five minutes.");
            events.push(Event::Warned { text });
        }
        (found, events.into_iter().map(Input::Record).collect())
    }

    /// Nobody is asked on behalf of such a call, so what would need approval does not run.
    async fn inquire(&self, state: &State, inquiry: &Inquiry, patience: Duration) -> (CallResult, Duration) {
        let (began, Inquiry { tool, arguments, about, is_barred }) = (Instant::now(), inquiry);
        let verdict = state.terms.policy.judge(tool, &Act::Read { path: about.as_deref() });
        if *is_barred || !matches!(verdict, Verdict::Allow(_)) {
            let why = "A rule or its tier denies it, or asks first.";
            return (CallResult::failed(Failure::Denied, why), Duration::ZERO);
        }
        let terms = Terms::default();
        let result = match tokio::time::timeout(patience, self.tools.client.call(tool, arguments.clone(), &terms)).await
        {
            Ok(Ok(reply)) => super::calling::result(reply),
            Ok(Err(error)) => CallResult::failed(Failure::Unavailable, error.to_string()),
            Err(_) => CallResult::failed(Failure::Timeout, format!("No answer in {patience:?}.")),
        };
        (result, began.elapsed())
    }
}

fn listed(found: &[(Spot, String)]) -> String {
    let line = |(spot, text): &(Spot, String)| format!("{spot} {}", tokens::head(text, ERROR_TOKENS)).trim().to_owned();
    let more = found.len().checked_sub(MOST_ERRORS).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    found.iter().take(MOST_ERRORS).map(line).chain(more).collect::<Vec<_>>().join("\n")
}
