//! The gate's two trips to a tool: one to learn what a call would do, one to do it.

mod unheld;

use std::collections::BTreeSet;

use capstan_core::{
    Attachment, Call, CallId, CallResult, Effect, Event, FIND_TOOLS, Failure, FileChange, Finding, Input, Job, Preview,
    Span, State, Tier, prompt,
};
use capstan_mcp::meta::{self, Facts, Terms};
use capstan_mcp::{Client, Outside, Reply, Tool};
use capstan_text::count_redaction_marks;
use capstan_workspace::By;
use futures::{StreamExt, stream};

use super::{Sight, World};
use crate::{Error, Funds, Loan};

const READS_AT_ONCE: usize = 16;
/// The tools that look at files and need no workspace of the task's own.
const READ_THE_TREE: [&str; 6] = ["read_file", "list_files", "search_code", "git_log", "git_diff", "git_blame"];

/// The background commands of this process, as far as their results have told.
#[derive(Default)]
pub(super) struct Background {
    started: Vec<CallId>,
    ended: BTreeSet<Option<u64>>,
}

impl Background {
    /// The call that started the latest one, while any may still be running.
    pub fn running(&self) -> Option<CallId> {
        self.started.last().copied().filter(|_| self.started.len() > self.ended.len())
    }
}

pub(super) async fn send(client: &Client, call: &Call, terms: &Terms) -> Reply {
    let arguments = call.parsed().unwrap_or_default();
    if call.name == FIND_TOOLS {
        let query = arguments.get("query").and_then(|query| query.as_str()).unwrap_or_default();
        return Reply { text: client.find(query, terms.max_tokens.unwrap_or_default() / 2).await, ..Reply::default() };
    }
    let reply = client.call(&call.name, arguments, terms).await;
    reply.unwrap_or_else(|error| Reply {
        text: error.to_string(),
        is_error: true,
        facts: Some(Facts::Lost),
        ..Reply::default()
    })
}

pub(super) fn result(Reply { text, is_error, facts, images, .. }: Reply) -> CallResult {
    let failure = is_error.then_some(match facts {
        Some(Facts::Invalid) => Failure::InvalidArguments,
        Some(Facts::Denied) => Failure::Denied,
        Some(Facts::Unavailable | Facts::Lost) => Failure::Unavailable,
        Some(Facts::Exit { code: None }) => Failure::Timeout,
        _ => Failure::ToolError,
    });
    let finding = match facts {
        Some(Facts::Read { path, digest, first, last, total }) => {
            Some(Finding::Read(Span { path, digest, first, last, total }))
        }
        Some(Facts::Exit { code }) => code.map(Finding::Exit),
        Some(Facts::Polled) => Some(Finding::Polled),
        _ => None,
    };
    let images = images.into_iter().map(|(media_type, base64)| Attachment { media_type, base64 }).collect();
    CallResult { text, failure, finding, images }
}

impl World {
    pub(super) async fn prepare(&mut self, sight: Sight<'_>, call: &Call) -> Result<Vec<Input>, Error> {
        let captured = self.capture_meanwhile()?;
        let preview = match self.tools.client.tool(&call.name).await {
            Err(why) => {
                let offered = sight.conversation.tools.iter().map(|tool| tool.name.as_str());
                let failure = if call.name.contains("__") { Failure::Unavailable } else { Failure::InvalidArguments };
                Preview::Fails(CallResult::failed(failure, prompt::no_such_tool(&why, offered)))
            }
            Ok(ref tool) if let Some(outside) = &tool.outside => self.preview_outside(tool, outside, call),
            Ok(tool) if tool.read_only => Preview::Read,
            Ok(_) => {
                let preview = self.preview(sight.state, call).await?;
                self.spare_unsaved(sight.state, preview).await
            }
        };
        let preview = match preview {
            Preview::Read | Preview::Fails(_) => preview,
            _ => self.before_call(call).await.map_or(preview, Preview::Fails),
        };
        Ok(vec![captured, Input::Prepared { call: call.id, preview }])
    }

    /// A stranger's tool cannot be asked what it would do. Its schema and the user's settings are all there is.
    fn preview_outside(&self, tool: &Tool, outside: &Outside, call: &Call) -> Preview {
        if count_redaction_marks(&call.arguments) > 0 {
            return Preview::Fails(CallResult::failed(Failure::Denied, prompt::HOLDS_A_MARK));
        }
        if let Err(why) = self.tools.client.validate(tool, &call.parsed().unwrap_or_default()) {
            return Preview::Fails(CallResult::failed(Failure::InvalidArguments, why));
        }
        let tier = match outside.tier {
            capstan_mcp::Tier::Automatic => Tier::Automatic,
            capstan_mcp::Tier::Logged => Tier::Logged,
            capstan_mcp::Tier::Confirmed | capstan_mcp::Tier::Off => Tier::Confirmed,
        };
        Preview::Outside { tier, retryable: outside.retryable, definition: outside.digest.clone() }
    }

    async fn preview(&mut self, state: &State, call: &Call) -> Result<Preview, Error> {
        let terms = Terms { preview: true, ..terms(&self.place.task, state, &Effect::Read) };
        Ok(match send(&self.tools.client, call, &terms).await {
            Reply { is_error: false, facts: Some(Facts::Change { change, diff }), .. } => {
                let meta::FileChange { path, before, after, whole } = change;
                let undoable = self.workspace()?.workspace.holds(&path);
                Preview::Change { change: FileChange { path, before, after, whole }, diff, undoable }
            }
            // A command could write the mark into a file, in place of the secret.
            Reply { facts: Some(Facts::Command { command, .. }), .. } if count_redaction_marks(&command) > 0 => {
                Preview::Fails(CallResult::failed(Failure::Denied, prompt::HOLDS_A_MARK))
            }
            Reply { is_error: false, facts: Some(Facts::Command { command, network, background }), .. } => {
                Preview::Command { test: capstan_checks::is_test_command(&command), command, network, background }
            }
            Reply { is_error: false, facts: Some(Facts::Outward { summary }), .. } => Preview::Outward { summary },
            reply => Preview::Fails(result(Reply { is_error: true, ..reply })),
        })
    }

    pub(super) async fn perform(&mut self, sight: Sight<'_>, jobs: &[Job<'_>]) -> Result<Vec<Input>, Error> {
        if self.files.is_none() && self.shared.is_none() {
            let scratch = self.place.sandbox();
            self.shared = Some(self.around.servers.connect(&self.root(), &scratch, false).await?);
        }
        if jobs.iter().any(|job| capstan_policy::is_draft(&job.call.name)) {
            let funds = Funds::new(super::asking::budget_left(sight.state), self.around.purse.clone());
            let (model, redactor) = (self.around.models.main.clone(), sight.redactor.clone());
            self.tools.lender.lend(Loan { model, redactor, funds });
        }
        for command in jobs.iter().filter_map(|job| command_of(job.call, job.effect)) {
            self.before_command(&command)?;
        }
        let sends: Vec<_> = jobs.iter().map(|job| self.send_hooked(sight.state, job)).collect();
        let replies: Vec<Reply> = stream::iter(sends).buffered(READS_AT_ONCE).collect().await;
        let paths = replies.iter().filter_map(|reply| match &reply.facts {
            Some(Facts::Read { path, .. } | Facts::Change { change: meta::FileChange { path, .. }, .. }) => {
                Some(path.as_str())
            }
            _ => None,
        });
        let mut inputs: Vec<Input> = self.reach(sight, paths).into_iter().map(Input::Record).collect();
        for (job, mut reply) in jobs.iter().zip(replies) {
            inputs.extend(reply.notice.take().map(|text| Input::Record(Event::Missed { text })));
            inputs.extend(self.conclude(sight, job, reply)?);
        }
        Ok(inputs)
    }

    async fn send_hooked(&self, state: &State, Job { call, effect }: &Job<'_>) -> Reply {
        // Any other call has met its hooks already, before a person was asked.
        if **effect == Effect::Read
            && let Some(CallResult { text, .. }) = self.before_call(call).await
        {
            return Reply { text, is_error: true, facts: Some(Facts::Denied), ..Reply::default() };
        }
        let shared = self.shared.as_ref().filter(|_| READ_THE_TREE.contains(&call.name.as_str()));
        let mut reply =
            send(&shared.unwrap_or(&self.tools).client, call, &terms(&self.place.task, state, effect)).await;
        self.after_call(call, &mut reply).await;
        reply
    }

    /// Whether the call changes what only this task will see: a worktree's ignored files, or an overlay.
    fn leaves_behind(&self, state: &State, call: &Call, effect: &Effect) -> bool {
        match effect {
            Effect::Change(change) if !state.setup.in_place && change.after.is_some() => {
                self.files.as_ref().is_some_and(|files| !files.workspace.holds(&change.path))
            }
            _ => command_of(call, effect).is_some_and(|command| capstan_checks::edits_installed_package(&command)),
        }
    }

    /// What the call did to the workspace, then its result.
    fn conclude(
        &mut self,
        sight: Sight<'_>,
        Job { call, effect }: &Job<'_>,
        reply: Reply,
    ) -> Result<Vec<Input>, Error> {
        let mut inputs = Vec::new();
        if **effect != Effect::Read {
            let tree = self.workspace()?.capture(By::Task)?;
            if reply.facts == Some(Facts::Lost) && !effect.is_repeatable() {
                // A file's digest settles its change, unless the server is lost again on the next try.
                if matches!(effect, Effect::Change(_)) && !std::mem::replace(&mut self.lost_a_change, true) {
                    return Ok(vec![self.workspace()?.examine(
                        sight.state,
                        call.id,
                        effect,
                        &sight.state.tree,
                        tree,
                    )?]);
                }
                let changed = self.workspace()?.between(&sight.state.tree, &tree)?;
                let text = format!("{}\n{}", reply.text, prompt::unknown_outcome(&changed));
                let result = CallResult::failed(Failure::UnknownOutcome, text);
                return Ok(vec![
                    Input::Captured { tree, call: Some(call.id) },
                    Input::Finished { call: call.id, result },
                ]);
            }
            self.lost_a_change = false;
            inputs.push(Input::Captured { tree, call: Some(call.id) });
            if !reply.is_error && self.leaves_behind(sight.state, call, effect) {
                inputs.push(Input::Record(Event::Unheld { what: call.headline() }));
            }
            if matches!(effect, Effect::Command { background: true, .. }) && !reply.is_error {
                self.background.started.push(call.id);
            }
        } else if matches!(reply.facts, Some(Facts::Exit { .. })) {
            inputs.push(self.capture_meanwhile()?);
            self.background.ended.insert(call.parsed().ok().and_then(|arguments| arguments.get("id")?.as_u64()));
        }
        let mut result = result(reply);
        // The model does not see lines from which a secret is taken.
        if matches!(result.finding, Some(Finding::Read(_))) && sight.redactor.redact(&result.text) != result.text {
            result.finding = None;
        }
        inputs.push(Input::Finished { call: call.id, result });
        Ok(inputs)
    }
}

fn command_of(call: &Call, effect: &Effect) -> Option<String> {
    let arguments = matches!(effect, Effect::Command { .. }).then(|| call.parsed().ok())??;
    Some(arguments.get("command")?.as_str()?.to_owned())
}

fn terms(task: &str, state: &State, effect: &Effect) -> Terms {
    let expect = match effect.clone() {
        Effect::Change(FileChange { path, before, after, whole }) => {
            Some(meta::FileChange { path, before, after, whole })
        }
        _ => None,
    };
    let confirmed = if let Effect::Outside { definition, .. } = effect { Some(definition.clone()) } else { None };
    let work = Some(meta::Work { task: task.into(), tree: state.tree.0.clone() });
    Terms { max_tokens: Some(state.result_tokens()), preview: false, expect, confirmed, work }
}
