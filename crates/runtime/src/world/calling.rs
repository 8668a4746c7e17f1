//! The gate's two trips to a tool: one to learn what a call would do, one to do it.

use std::collections::BTreeSet;

use capstan_core::{Call, CallId, CallResult, Effect, Failure, FileChange, Finding, Input, Job, Preview, Span, State};
use capstan_mcp::meta::{self, Facts, Terms};
use capstan_mcp::{Client, Reply};
use capstan_text::count_redaction_marks;
use capstan_workspace::By;
use futures::{StreamExt, stream};

use super::{Sight, World};
use crate::Error;

const READS_AT_ONCE: usize = 16;

pub(super) const HOLDS_A_MARK: &str = "The command holds a redaction mark in place of a secret, so it did not run. \
Do without the secret, or ask the user to grant it to the sandbox as a variable.";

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
    let reply = client.call(&call.name, call.parsed().unwrap_or_default(), terms).await;
    reply.unwrap_or_else(|error| Reply { text: error.to_string(), is_error: true, facts: Some(Facts::Lost) })
}

fn result(Reply { text, is_error, facts }: Reply) -> CallResult {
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
        _ => None,
    };
    CallResult { failure, finding, ..CallResult::ok(text) }
}

impl World {
    pub(super) async fn prepare(&mut self, state: &State, call: &Call) -> Result<Vec<Input>, Error> {
        let captured = self.capture_meanwhile()?;
        let terms = Terms { max_tokens: Some(state.result_tokens()), preview: true, expect: None };
        let preview = match send(&self.tools.client, call, &terms).await {
            Reply { is_error: false, facts: Some(Facts::Change { change, diff }), .. } => {
                let meta::FileChange { path, before, after, whole } = change;
                let undoable = self.workspace()?.workspace.holds(&path);
                Preview::Change { change: FileChange { path, before, after, whole }, diff, undoable }
            }
            // A command could write the mark into a file, in place of the secret.
            Reply { facts: Some(Facts::Command { command, .. }), .. } if count_redaction_marks(&command) > 0 => {
                Preview::Fails(CallResult::failed(Failure::Denied, HOLDS_A_MARK))
            }
            Reply { is_error: false, facts: Some(Facts::Command { command, network, background }), .. } => {
                Preview::Command { test: capstan_checks::is_test_command(&command), command, network, background }
            }
            reply => Preview::Fails(result(Reply { is_error: true, ..reply })),
        };
        Ok(vec![captured, Input::Prepared { call: call.id, preview }])
    }

    pub(super) async fn perform(&mut self, sight: Sight<'_>, jobs: &[Job<'_>]) -> Result<Vec<Input>, Error> {
        let client = &self.tools.client;
        let sends: Vec<_> = (jobs.iter())
            .map(|job| async move { send(client, job.call, &terms(sight.state, job.effect)).await })
            .collect();
        let replies: Vec<Reply> = stream::iter(sends).buffered(READS_AT_ONCE).collect().await;
        let paths = replies.iter().filter_map(|reply| match &reply.facts {
            Some(Facts::Read { path, .. } | Facts::Change { change: meta::FileChange { path, .. }, .. }) => {
                Some(path.as_str())
            }
            _ => None,
        });
        let mut inputs: Vec<Input> = self.reach(sight, paths).into_iter().map(Input::Record).collect();
        for (Job { call, effect }, reply) in jobs.iter().zip(replies) {
            if **effect == Effect::Read {
                if matches!(reply.facts, Some(Facts::Exit { .. })) {
                    inputs.push(self.capture_meanwhile()?);
                    self.background
                        .ended
                        .insert(call.parsed().ok().and_then(|arguments| arguments.get("id")?.as_u64()));
                }
            } else {
                if matches!(effect, Effect::Command { background: true, .. }) && !reply.is_error {
                    self.background.started.push(call.id);
                }
                let files = self.workspace()?;
                let tree = files.capture(By::Task)?;
                if reply.facts == Some(Facts::Lost) && matches!(effect, Effect::Command { .. }) {
                    inputs.push(files.examine(sight.state, call.id, effect, &sight.state.tree, tree)?);
                    continue;
                }
                inputs.push(Input::Captured { tree, call: Some(call.id) });
            }
            let mut result = result(reply);
            // The model does not see lines from which a secret is taken.
            if matches!(result.finding, Some(Finding::Read(_))) && sight.redactor.redact(&result.text) != result.text {
                result.finding = None;
            }
            inputs.push(Input::Finished { call: call.id, result });
        }
        Ok(inputs)
    }
}

fn terms(state: &State, effect: &Effect) -> Terms {
    let expect = match effect.clone() {
        Effect::Change(FileChange { path, before, after, whole }) => {
            Some(meta::FileChange { path, before, after, whole })
        }
        _ => None,
    };
    Terms { max_tokens: Some(state.result_tokens()), preview: false, expect }
}
