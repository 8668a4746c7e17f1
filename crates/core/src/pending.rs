//! What the driver should do next, as the state says.

use crate::state::{OpenCall, Phase, Progress};
use crate::{Call, Check, ChildJob, Effect, Evidence, Rewriting, Run, State, Tree, children, verify};

#[derive(Clone, Debug, PartialEq)]
pub enum Intent<'a> {
    /// Make the workspace. Only the first retrieval and the first request go ahead of it, and reads of a shared tree.
    Open,
    Retrieve {
        query: &'a str,
        max_tokens: usize,
        first: bool,
    },
    Compact,
    Ask {
        max_output: usize,
    },
    Prepare(&'a Call),
    /// Either consecutive reads, to run together, or one call with an effect.
    Perform(Vec<Job<'a>>),
    /// Consecutive calls that children carry out, side by side.
    Delegate(Vec<ChildJob<'a>>),
    Check {
        call: &'a Call,
        check: &'a Check,
        on_start: bool,
    },
    /// The call was interrupted. Look at what became of the workspace since `tree`.
    Examine {
        call: &'a Call,
        effect: &'a Effect,
        tree: &'a Tree,
    },
    /// Capture the tree and choose its checks. Those of an unchanged tree are wanted only if `always`.
    Inspect {
        last_step: bool,
        always: bool,
    },
    Restore(&'a Tree),
    /// Find the functions that may hold the fault.
    Locate(&'a Evidence),
    /// Have the model write one of them anew.
    Rewrite(&'a Rewriting),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Job<'a> {
    pub call: &'a Call,
    pub effect: &'a Effect,
}

/// `None` once the task has ended, and while a relay waits for its next call.
pub fn pending(state: &State) -> Option<Intent<'_>> {
    if let Some(restoring) = &state.restoring {
        return Some(Intent::Restore(&restoring.to));
    }
    if state.end.is_some() {
        return (state.room.asked_to_compact && state.calls.is_empty()).then_some(Intent::Compact);
    }
    let intent = intent(state);
    let needs_workspace = match &intent {
        // The checkout holds other code, so nothing may be read from it meanwhile.
        _ if state.terms.options.commit.is_some() && state.setup.parent.is_none() => intent.is_some(),
        _ if !state.terms.options.shares_tree => state.replied || !state.calls.is_empty(),
        None | Some(Intent::Retrieve { .. } | Intent::Compact | Intent::Ask { .. }) => false,
        Some(Intent::Perform(jobs)) => jobs.iter().any(|job| *job.effect != Effect::Read),
        Some(Intent::Inspect { always, .. }) => *always,
        Some(_) => true,
    };
    if needs_workspace && state.project.is_none() { Some(Intent::Open) } else { intent }
}

fn intent(state: &State) -> Option<Intent<'_>> {
    if let Some(first) = state.calls.front() {
        return for_calls(state, first);
    }
    Some(match &state.phase {
        _ if state.setup.relay => return None,
        Phase::Retrieve { query } => {
            // Later retrievals add to what the model already has, so they take less.
            let max_tokens = if state.replied { state.result_tokens() / 2 } else { state.result_tokens() };
            Intent::Retrieve { query, max_tokens, first: !state.replied }
        }
        Phase::Think if state.needs_compaction() => Intent::Compact,
        Phase::Think => Intent::Ask { max_output: state.reply_tokens()? },
        Phase::Locate(evidence) => Intent::Locate(evidence),
        Phase::Rewrite => Intent::Rewrite(state.attempt.rewriting.as_ref()?),
        Phase::Concluded | Phase::Verify => {
            Intent::Inspect { last_step: state.on_last_step(), always: verify::needs_checks_unchanged(state) }
        }
    })
}

fn for_calls<'a>(state: &'a State, first: &'a OpenCall) -> Option<Intent<'a>> {
    let call = &first.call;
    Some(match &first.progress {
        Progress::Started { effect, interrupted: true } => Intent::Examine { call, effect, tree: &first.tree },
        Progress::Started { effect: Effect::Delegate, .. } => Intent::Delegate(children::jobs(state)),
        Progress::Started { .. } if let Some((index, run)) = first.check => {
            let check = state.verification.as_ref()?.inspection.checks.get(index)?;
            Intent::Check { call, check, on_start: run == Run::Start }
        }
        Progress::Started { .. } => Intent::Perform(
            (state.calls.iter())
                .map_while(|open| match &open.progress {
                    Progress::Started { effect, .. } => Some(Job { call: &open.call, effect }),
                    _ => None,
                })
                .collect(),
        ),
        _ => Intent::Prepare(call),
    })
}
