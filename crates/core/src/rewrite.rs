//! Rewrites: a small model that cannot mend a function by reasoning about it can often write it anew.
//!
//! Each rewrite is asked for outside the conversation, goes through the gate as an edit, and stays only if the checks
//! then pass, or fewer tests fail. Otherwise it is taken back, so no rewrite builds on another's mistake.

use serde::{Deserialize, Serialize};

use crate::verify::Checked;
use crate::{Call, CallId, Check, Event, Input, Ran, Report, State, Status, Tree, prompt};

/// Replies of the model, whether or not they gave something new to try.
const MOST_SAMPLES: usize = 120;
const WASTED_CALLS_TO_CHECK: usize = 2;
const EDITS_TO_CHECK: usize = 3;

/// A function that may hold the fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suspect {
    pub path: String,
    pub name: String,
    /// Its place among the file's functions of that name, from 0.
    pub place: usize,
    /// The task has added it.
    pub is_new: bool,
}

/// What is known of the fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub failure: Ran,
    /// The failure on the start tree, if the step has done no good and may be taken back.
    pub at_start: Option<Ran>,
    /// Passing the checks is what the user asked for. Otherwise a suspect must be one that the task has changed.
    pub anywhere: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "move", rename_all = "snake_case")]
pub enum Rewrite {
    Due {
        evidence: Evidence,
    },
    /// Every rewrite starts from `base`, whose checks give `failure`.
    Begun {
        suspects: Vec<Suspect>,
        base: Tree,
        failure: Ran,
    },
    /// The model's reply gave nothing new to try.
    Barren,
    Proposed {
        suspect: Suspect,
        call: Call,
    },
    TakenBack,
    /// `answer` replaces the model's own, which speaks of other changes.
    Kept {
        answer: String,
    },
    Over,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rewriting {
    /// The likeliest first.
    pub suspects: Vec<Suspect>,
    pub failure: Ran,
    pub samples: usize,
    pub(crate) base: Tree,
    /// The step's own changes were taken back.
    pub(crate) afresh: bool,
    /// The function whose rewrite is on trial.
    pub(crate) trial: Option<Suspect>,
}

impl From<Rewrite> for Event {
    fn from(rewrite: Rewrite) -> Self {
        Self::Rewriting { rewrite }
    }
}

impl From<Rewrite> for Input {
    fn from(rewrite: Rewrite) -> Self {
        Self::Record(rewrite.into())
    }
}

impl State {
    /// Whether the workspace holds a rewrite that has yet to pass.
    pub fn is_trying_a_rewrite(&self) -> bool {
        self.attempt.rewriting.as_ref().is_some_and(|rewriting| rewriting.trial.is_some())
    }

    /// Whether the model's turn is to be cut short if it goes badly, because rewrites can take over.
    pub fn is_on_a_short_turn(&self) -> bool {
        self.may_rewrite() && self.attempt.wants_a_pass
    }

    fn may_rewrite(&self) -> bool {
        let may_change = !self.terms.policy.read_only && !self.awaits_plan() && !self.setup.is_delegated();
        self.terms.small_model && may_change && !self.attempt.has_rewritten
    }
}

/// Whether the model's turn should end although it has not said so. A small one seldom recovers by itself.
pub(crate) fn is_floundering(state: &State) -> bool {
    let attempt = &state.attempt;
    let is_lost = attempt.wasted_calls >= WASTED_CALLS_TO_CHECK || attempt.edits >= EDITS_TO_CHECK;
    state.is_on_a_short_turn() && is_lost
}

/// Whether a test that failed `before` has been mended, and none broken or lost.
fn is_better(now: &Report, before: &Report) -> bool {
    let has_fewer =
        now.failures.len() < before.failures.len() && now.failures.iter().all(|it| before.failures.contains(it));
    now.status == Status::Failed && now.named && before.named && has_fewer && now.tests_run >= before.tests_run
}

/// Whether this result lets the rewrite on trial stay: the failing check must improve, and no other be worse.
pub(crate) fn is_good(state: &State, checked: &Checked<'_>) -> bool {
    let Some(Rewriting { failure, .. }) = &state.attempt.rewriting else { return false };
    let Checked { check, report, at_start, .. } = checked;
    match report.status {
        Status::Passed => true,
        _ if check.command == failure.command => is_better(report, &failure.report),
        Status::Failed => at_start.is_some() && report.failures.iter().all(|it| checked.was_there(it)),
        status => status == Status::NoTests,
    }
}

/// Rewrites come when a step's tests first fail, and again after each one that is kept.
pub(crate) fn due(state: &State, results: &[Checked<'_>]) -> Option<Event> {
    if !(state.may_rewrite() && state.on_last_step()) {
        return None;
    }
    let is_steady = |it: &&Checked<'_>| it.has_failed() && it.again.is_none_or(|again| again.status != Status::Passed);
    let test = results.iter().filter(is_steady).find(|it| it.is_test())?;
    let attempt = &state.attempt;
    let is_no_better = |it: &Checked<'_>| {
        it.has_failed()
            && it.at_start.is_some_and(|start| start.status == Status::Failed && !is_better(it.report, start))
    };
    let may_roll_back = attempt.wants_a_pass && attempt.from.is_start() && !attempt.is_edited_by_hand;
    let at_start =
        state.baseline.get(&test.check.command).filter(|_| may_roll_back && results.iter().all(is_no_better));
    let evidence = Evidence {
        failure: Ran { command: test.check.command.clone(), report: test.report.clone(), excerpt: test.excerpt.into() },
        at_start: at_start.cloned(),
        anywhere: attempt.wants_a_pass || !state.setup.checks.is_empty(),
    };
    Some(Rewrite::Due { evidence }.into())
}

pub(crate) fn begin(state: &State, evidence: &Evidence, suspects: Vec<Suspect>) -> Event {
    let Some(first) = suspects.first() else { return Rewrite::Over.into() };
    // Taking the step back would take a new function with it.
    let (base, failure) = match evidence.at_start.clone().filter(|_| !first.is_new) {
        Some(failure) => (Tree::start(), failure),
        None => (state.tree.clone(), evidence.failure.clone()),
    };
    let suspects = suspects.into_iter().filter(|suspect| !(suspect.is_new && base.is_start())).collect();
    Rewrite::Begun { suspects, base, failure }.into()
}

pub(crate) fn propose(state: &State, suspect: Suspect, old_text: &str, new_text: &str) -> Event {
    let arguments = serde_json::json!({"path": suspect.path, "old_text": old_text, "new_text": new_text}).to_string();
    let call = Call { id: CallId(state.next_call), name: "edit_file".into(), arguments };
    Rewrite::Proposed { suspect, call }.into()
}

/// Between two trials.
pub(crate) fn next(state: &State) -> Option<Event> {
    let goes_on = state.attempt.rewriting.as_ref().is_some_and(|rewriting| rewriting.samples < MOST_SAMPLES);
    (!goes_on).then(|| Rewrite::Over.into())
}

/// The rewrite on trial has been good in each of `checks`, twice.
pub(crate) fn verdict(state: &State, checks: &[Check]) -> Option<Event> {
    let Rewriting { trial, samples, afresh, failure, .. } = state.attempt.rewriting.as_ref()?;
    // Checks are chosen by the files that changed, so those of a wrong suspect can leave the failing one out.
    if !checks.iter().any(|check| check.command == failure.command) {
        return Some(Rewrite::TakenBack.into());
    }
    let answer = prompt::rewritten(trial.as_ref()?, *samples, *afresh, &state.answer);
    Some(Rewrite::Kept { answer }.into())
}
