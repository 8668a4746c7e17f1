//! Turns what happened, or what a person wants, into events.

use serde::{Deserialize, Serialize};

use crate::state::{Cause, OpenCall, Phase, Progress};
use crate::{
    Attachment, Call, CallId, CallResult, Check, CheckKind, Effect, Event, Failure, Inspection, Note, Outcome, PLAN,
    Preview, Question, Reason, Rewrite, Spent, State, Step, Suspect, Tree, advance, gate, own_tools, prompt, reflect,
    rewrite,
};

/// What a provider's "too long" cannot shrink the window below.
const LEAST_WINDOW: usize = 4_096;

/// What a person can tell a task, also through its inbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    Resume,
    Say {
        text: String,
        images: Vec<Attachment>,
    },
    /// `call` is the one that the person was shown, so that a late answer never covers another.
    Approve {
        call: Option<CallId>,
        always: bool,
    },
    Deny {
        call: Option<CallId>,
        why: Option<String>,
    },
    /// Approves the plan that the task waits on, with these steps instead of its own.
    Replan {
        call: Option<CallId>,
        steps: Vec<Step>,
    },
    SkipChecks,
    Compact,
    Cancel,
}

/// The workspace as it is now.
#[derive(Clone, Debug, PartialEq)]
pub struct Capture {
    pub tree: Tree,
    /// The paths that differ from the tree that the intent named.
    pub changed: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "an input is handled at once and never stored")]
pub enum Input {
    /// `running` is false when this process has just taken the task up.
    Command {
        user: String,
        command: Command,
        running: bool,
    },
    /// A fact that needs no decision.
    Record(Event),
    /// Each call is a tool's name and its arguments.
    Replied {
        text: String,
        calls: Vec<(String, String)>,
        replay: Option<String>,
        spent: Spent,
    },
    TooLong {
        window: Option<usize>,
    },
    /// The one reply of a short turn could not be used.
    Spoiled {
        spent: Spent,
    },
    RelayEnded,
    /// Something beyond the task needs a person: a child, or a budget that it shares.
    Held {
        reason: Reason,
        detail: String,
    },
    /// A hook will not let the task end.
    Blocked {
        why: String,
    },
    /// The task cannot go on, for a cause outside it.
    Broke {
        account: String,
    },
    /// The workspace holds `tree`, by the doing of `call` or of someone else.
    Captured {
        tree: Tree,
        call: Option<CallId>,
    },
    Prepared {
        call: CallId,
        preview: Preview,
    },
    Finished {
        call: CallId,
        result: CallResult,
    },
    /// `file` is the digest of the file that the call was to change.
    Examined {
        call: CallId,
        file: Option<String>,
        capture: Capture,
    },
    Inspected(Inspection),
    /// The likeliest first.
    Located(Vec<Suspect>),
    Rewrote {
        suspect: Suspect,
        old_text: String,
        new_text: String,
    },
    Restored(Result<Capture, String>),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("this task was discarded\n hint: start a new one with `capstan run`")]
    Discarded,
    #[error(
        "this task is not waiting for an answer\n hint: `capstan show` tells where it stands; `capstan resume` goes on"
    )]
    NotWaiting,
    #[error(
        "this task waits for a larger budget, not an answer\n hint: go on with `capstan resume TASK --budget TOKENS`"
    )]
    NeedsBudget,
    #[error("this task has already ended as {0}\n hint: `capstan discard` throws its work away")]
    Over(Outcome),
    #[error("a plan has 1 to 50 steps\n hint: edit it again, or deny it")]
    BadPlan,
    #[error("no check is running\n hint: interrupt the task to stop anything else")]
    NotChecking,
    #[error("call {0} is not open")]
    NoSuchCall(CallId),
}

/// Decides what follows from `input`, applies it to `state`, and returns it. A refusal changes nothing.
pub fn handle(state: &mut State, input: Input) -> Result<Vec<Event>, Refusal> {
    let mut events = facts(state, input)?;
    events.iter().for_each(|event| state.apply(event));
    while let Some(event) = advance::next(state).filter(|_| !state.discarded) {
        state.apply(&event);
        events.push(event);
    }
    Ok(events)
}

fn facts(state: &State, input: Input) -> Result<Vec<Event>, Refusal> {
    let open = |call| state.open(call).ok_or(Refusal::NoSuchCall(call));
    Ok(match input {
        Input::Command { user, command, running } => obey(state, user, command, running)?,
        Input::Record(event) => vec![event],
        Input::Replied { text, calls, replay, spent } => {
            let calls = calls.into_iter().zip(state.next_call..);
            let calls = calls.map(|((name, arguments), id)| Call { id: CallId(id), name, arguments }).collect();
            vec![Event::Replied { text, calls, replay, spent }]
        }
        Input::TooLong { window } => {
            let window = window.unwrap_or(state.room.context.max(2 * LEAST_WINDOW)).max(LEAST_WINDOW);
            vec![Event::Overflowed { window }]
        }
        Input::Spoiled { spent } => vec![Event::Spent { spent }, advance::idling()],
        Input::RelayEnded if state.tree.is_start() => vec![state.ended(Outcome::Answered, "nothing changed.")],
        Input::RelayEnded => vec![state.paused(Reason::Review, "An MCP client changed files. No check has run.")],
        Input::Held { reason, detail } => vec![state.paused(reason, detail)],
        Input::Blocked { why } => vec![reflect::on_block(state, &why)],
        Input::Broke { account } => vec![state.ended(Outcome::Failed, account)],
        Input::Captured { tree, call } => snapshot(state, tree, call).into_iter().collect(),
        Input::Prepared { call, preview } => vec![gate::judge_prepared(state, open(call)?, preview)],
        Input::Finished { call, result } => open(call).map(|_| vec![Event::CallFinished { call, result }])?,
        Input::Examined { call, file, capture } => settle(state, open(call)?, file, capture),
        Input::Inspected(inspection) => inspect(state, inspection),
        Input::Located(suspects) => match &state.phase {
            Phase::Locate(evidence) => vec![rewrite::begin(state, evidence, suspects)],
            _ => Vec::new(),
        },
        Input::Rewrote { .. } if state.phase != Phase::Rewrite => Vec::new(),
        Input::Rewrote { suspect, old_text, new_text } => vec![rewrite::propose(state, suspect, &old_text, &new_text)],
        Input::Restored(Err(why)) => vec![Event::NotRestored { why }],
        Input::Restored(Ok(Capture { tree, changed })) => {
            let text = match state.restoring.as_ref().map(|restoring| restoring.cause) {
                Some(Cause::Undo(number)) => prompt::undone(number, &changed),
                Some(Cause::Afresh) => prompt::STARTED_AFRESH.into(),
                Some(Cause::Trial) => String::new(),
                Some(Cause::RollBack) | None => prompt::ROLLED_BACK.into(),
            };
            vec![Event::Restored { tree, text }]
        }
    })
}

fn snapshot(state: &State, tree: Tree, call: Option<CallId>) -> Option<Event> {
    (tree != state.tree).then_some(Event::Snapshot { tree, call })
}

/// Effects happen at most once: a file's digest shows whether its write happened, but nothing can for a command.
fn settle(state: &State, open: &OpenCall, file: Option<String>, capture: Capture) -> Vec<Event> {
    let call = open.call.id;
    let finished = |result| gate::finish(open, result);
    let last = match &open.progress {
        Progress::Started { effect: Effect::Change(change), .. } if file == change.after => {
            finished(CallResult::ok(prompt::settled(&change.path)))
        }
        Progress::Started { effect: Effect::Change(change), .. } if file == change.before => Event::Unstarted { call },
        _ => finished(CallResult::failed(Failure::UnknownOutcome, prompt::unknown_outcome(&capture.changed))),
    };
    snapshot(state, capture.tree, Some(call)).into_iter().chain([last]).collect()
}

fn inspect(state: &State, mut inspection: Inspection) -> Vec<Event> {
    let snapshot = snapshot(state, inspection.tree.clone(), None);
    // Without a limit, a check that rewrites the task's files on every run would be run for ever.
    if state.phase == Phase::Verify && state.attempt.unsettled >= 2 {
        let pause = state.paused(Reason::Review, "The changed files keep changing while the checks run.");
        return vec![pause];
    }
    if !state.on_last_step() {
        let own = state.plan.get(state.step).and_then(|step| step.check.clone());
        inspection.checks =
            own.map(|command| Check { command, kind: CheckKind::Step, runner: None }).into_iter().collect();
    }
    snapshot.into_iter().chain([Event::Inspected { inspection }]).collect()
}

fn obey(state: &State, user: String, command: Command, running: bool) -> Result<Vec<Event>, Refusal> {
    if state.discarded {
        return Err(Refusal::Discarded);
    }
    let said = |text| Event::Said { user: user.clone(), text, images: Vec::new() };
    let declined = |call, why| Event::Declined { call, user: user.clone(), why };
    let end = state.end.as_ref();
    let question = state.question().filter(|_| end.is_some());
    let awaits_verdict = state.awaits_verdict();
    let awaits_a_nod = !awaits_verdict && state.reason().is_some_and(|reason| reason != Reason::Budget);
    let more = match (command, question) {
        (Command::Cancel, _) => {
            return match end.map(|end| end.outcome) {
                None | Some(Outcome::Paused) => Ok(vec![Event::Cancelling { user }]),
                Some(Outcome::Cancelled) => Ok(Vec::new()),
                Some(outcome) => Err(Refusal::Over(outcome)),
            };
        }
        (Command::SkipChecks, _) if state.is_checking() => return Ok(vec![Event::Skipping { user }]),
        (Command::SkipChecks, _) => return Err(Refusal::NotChecking),
        (Command::Compact, _) if end.is_some() => return Ok(vec![Event::Compacting { user }]),
        (Command::Compact, _) => vec![Event::Compacting { user: user.clone() }],
        (Command::Replan { call: shown, steps }, Some((call, Question::Approval { tool, digest, .. })))
            if tool == PLAN && shown.is_none_or(|shown| shown == call) =>
        {
            let proposal = &state.open(call).ok_or(Refusal::NoSuchCall(call))?.call;
            let steps = own_tools::edited(proposal, steps).ok_or(Refusal::BadPlan)?;
            let noted = Event::Noted { note: Note::Plan, text: prompt::replanned(&steps) };
            let approved = Event::Approved { call, user: user.clone(), digest: digest.clone(), rules: Vec::new() };
            vec![approved, own_tools::planned(state, proposal, steps), noted]
        }
        (Command::Replan { .. }, _) => return Err(Refusal::NotWaiting),
        (Command::Resume, _) => match end {
            Some(end) if end.outcome.is_success() => return Ok(Vec::new()),
            Some(end) if end.outcome == Outcome::Failed && state.phase == Phase::Verify && state.calls.is_empty() => {
                vec![Event::Noted { note: Note::GoOn, text: prompt::go_on(&end.detail) }]
            }
            _ => Vec::new(),
        },
        (Command::Say { text, images }, question) => {
            let waiting = question.filter(|(_, question)| matches!(question, Question::Approval { .. }));
            let superseded = waiting.map(|(call, _)| declined(call, Some(prompt::SUPERSEDED.into())));
            let renewed = (state.terms.options.conversation && state.spent() > 0).then_some(Event::Renewed);
            let unproven = (state.is_trying_a_rewrite() && state.is_checking()).then(|| Rewrite::TakenBack.into());
            let said = Event::Said { user: user.clone(), text, images };
            [superseded, unproven, renewed, Some(said)].into_iter().flatten().collect()
        }
        (Command::Approve { call: shown, .. } | Command::Deny { call: shown, .. }, question)
            if shown.is_some() && shown != question.map(|(call, _)| call) =>
        {
            return Err(Refusal::NotWaiting);
        }
        (Command::Approve { always, .. }, Some((call, Question::Approval { digest, always: rules, .. }))) => {
            let rules = if always { rules.clone() } else { Vec::new() };
            vec![Event::Approved { call, user: user.clone(), digest: digest.clone(), rules }]
        }
        (Command::Deny { why, .. }, Some((call, Question::Approval { .. }))) => vec![declined(call, why)],
        (Command::Approve { .. }, Some(_)) => vec![said("Yes.".into())],
        (Command::Deny { why, .. }, Some(_)) => vec![said(format!("No. {}", why.unwrap_or_default()))],
        // A review covers only the tree that was shown, so after an edit the checks run again.
        (Command::Approve { .. }, None) if awaits_verdict && end.is_some_and(|end| end.tree == state.tree) => {
            return Ok(vec![state.ended(Outcome::Accepted, format!("{user} approved the work."))]);
        }
        (Command::Approve { .. }, None) if awaits_verdict || awaits_a_nod => Vec::new(),
        (Command::Deny { why, .. }, None) if awaits_a_nod => vec![said(prompt::halted(why.as_deref()))],
        (Command::Deny { why, .. }, None) if awaits_verdict => {
            vec![said(prompt::rejected(why.as_deref()))]
        }
        _ if state.reason() == Some(Reason::Budget) => return Err(Refusal::NeedsBudget),
        (Command::Approve { .. } | Command::Deny { .. }, None) => return Err(Refusal::NotWaiting),
    };
    let resumed = (!running || end.is_some()).then(|| Event::Resumed { user: user.clone() });
    Ok(resumed.into_iter().chain(more).collect())
}
