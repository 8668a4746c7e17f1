//! The verify stage: which check runs next, and what the results add up to. The model's word counts for nothing.

use serde::{Deserialize, Serialize};

use crate::{Call, CallId, Event, Outcome, Reason, Rewrite, State, Tree, prompt, reflect, rewrite};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub command: String,
    pub kind: CheckKind,
    /// Tells the driver how to read the output.
    pub runner: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    Given,
    Tests,
    Lint,
    /// Named by the model for a step of its plan.
    Step,
}

/// How one tree is to be verified.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    pub tree: Tree,
    pub checks: Vec<Check>,
    pub syntax_errors: Vec<String>,
    /// Reasons that even a pass cannot vouch for the change.
    pub concerns: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Run {
    First,
    /// On the same tree, to find flaky failures.
    Again,
    /// On the start tree, to find failures that were there already.
    Start,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    NoTests,
    CannotStart,
    TimedOut,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub status: Status,
    pub tests_run: Option<u64>,
    pub failures: Vec<String>,
    /// The failures are names of tests, not one fingerprint of the output.
    pub named: bool,
    /// Source files that changed while it ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewritten: Vec<String>,
}

impl Report {
    pub fn of(status: Status) -> Self {
        Self { status, tests_run: None, failures: Vec::new(), named: false, rewritten: Vec::new() }
    }
}

/// One run of a check, with the useful lines of its output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ran {
    pub command: String,
    pub report: Report,
    pub excerpt: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Verification {
    pub inspection: Inspection,
    runs: Vec<Runs>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Runs {
    first: Option<Ran>,
    again: Option<Report>,
}

/// A check and all that is known of it.
pub(crate) struct Checked<'a> {
    pub check: &'a Check,
    pub report: &'a Report,
    pub excerpt: &'a str,
    pub again: Option<&'a Report>,
    pub at_start: Option<&'a Report>,
}

impl Verification {
    pub fn new(inspection: &Inspection) -> Self {
        Self { inspection: inspection.clone(), runs: vec![Runs::default(); inspection.checks.len()] }
    }
}

impl State {
    pub(crate) fn checked(&mut self, index: usize, run: Run, report: &Report, excerpt: &str) {
        let Some(Verification { inspection, runs }) = &mut self.verification else { return };
        let (Some(check), Some(runs)) = (inspection.checks.get(index), runs.get_mut(index)) else { return };
        let ran = || Ran { command: check.command.clone(), report: report.clone(), excerpt: excerpt.into() };
        match run {
            Run::First => runs.first = Some(ran()),
            Run::Again => runs.again = Some(report.clone()),
            Run::Start => {}
        }
        // What the task has once got to pass is no old failure if it breaks again.
        let has_passed = report.status == Status::Passed && self.attempt.rewriting.is_none();
        if run == Run::Start || (run == Run::First && (inspection.tree.is_start() || has_passed)) {
            self.baseline.insert(check.command.clone(), ran());
        }
    }
}

/// Whether the checks must run although the task changed nothing.
pub(crate) fn needs_checks_unchanged(state: &State) -> bool {
    let doubted =
        state.attempt.rounds > 0 || state.claimed_a_pass || (state.terms.small_model && state.attempt.wants_a_pass);
    !state.setup.checks.is_empty() || (doubted && !state.terms.policy.read_only && !state.setup.is_delegated())
}

pub(crate) fn next(state: &State) -> Option<Event> {
    let Verification { inspection, runs } = state.verification.as_ref()?;
    // A verdict names a tree: after any change the driver inspects again.
    if inspection.tree != state.tree {
        return None;
    }
    let mut results = Vec::new();
    for (index, (check, runs)) in inspection.checks.iter().zip(runs).enumerate() {
        let queue = |run| {
            let arguments = serde_json::json!({ "command": check.command }).to_string();
            let call = Call { id: CallId(state.next_call), name: "run_command".into(), arguments };
            Some(Event::CheckQueued { call, index, run })
        };
        let Some(Ran { report, excerpt, .. }) = &runs.first else { return queue(Run::First) };
        let at_start = state.baseline.get(&check.command).map(|start| &start.report);
        let checked = Checked { check, report, excerpt, again: runs.again.as_ref(), at_start };
        if state.is_trying_a_rewrite() {
            // Among many tries, one would pass a flaky test by luck. So each must pass twice.
            match &runs.again {
                _ if !rewrite::is_good(state, &checked) => return Some(Rewrite::TakenBack.into()),
                None => return queue(Run::Again),
                Some(again) if (again.status, &again.failures) == (report.status, &report.failures) => continue,
                Some(_) => return Some(Rewrite::TakenBack.into()),
            }
        }
        if report.status == Status::Failed && check.kind != CheckKind::Step {
            if checked.again.is_none() && !checked.all_old() {
                return queue(Run::Again);
            }
            if checked.at_start.is_none() && !checked.all_old() {
                return queue(Run::Start);
            }
        }
        results.push(checked);
    }
    if state.is_trying_a_rewrite() {
        return rewrite::verdict(state, &inspection.checks);
    }
    Some(verdict(state, inspection, &results))
}

fn verdict(state: &State, inspection: &Inspection, results: &[Checked<'_>]) -> Event {
    let failed: Vec<_> = results.iter().filter(|checked| checked.has_failed()).collect();
    if let Some(event) = rewrite::due(state, results) {
        return event;
    }
    // A project's own tests know its language better than our grammars do.
    let tested = results.iter().any(|checked| checked.is_test() && checked.report.status == Status::Passed);
    let syntax_errors = if tested { &[][..] } else { &inspection.syntax_errors };
    if (!failed.is_empty() || !syntax_errors.is_empty())
        && let Some(event) = reflect::on_failure(state, &failed, syntax_errors, &inspection.concerns)
    {
        return event;
    }
    if state.attempt.rolled_back && state.tree == state.attempt.from {
        return state.ended(Outcome::Failed, "The step broke the checks and was rolled back, and nothing replaced it.");
    }
    if !state.on_last_step() {
        let index = state.step + 1;
        let passed = syntax_errors.is_empty() && results.iter().all(|checked| checked.report.status == Status::Passed);
        return Event::StepStarted { index, text: prompt::next_step(&state.plan, index, passed) };
    }
    if let Some(stuck) = results.iter().find(|checked| checked.report.status == Status::CannotStart) {
        let detail = format!("The check `{}` cannot start:\n{}", stuck.check.command, stuck.excerpt.trim_end());
        return state.paused(Reason::Environment, [&inspection.concerns[..], &[detail]].concat().join("\n"));
    }
    if state.tree.is_start() && state.setup.checks.is_empty() {
        return if state.attempt.own_test_failed && !state.terms.policy.read_only {
            state.ended(Outcome::Failed, "The model's own last test run failed, and nothing changed.")
        } else {
            state.ended(Outcome::Answered, "nothing changed.")
        };
    }
    if state.setup.is_delegated() {
        return state.paused(Reason::Review, "Its parent verifies this work.");
    }
    let mut doubts = inspection.concerns.clone();
    let empty = results.iter().filter(|checked| checked.report.status == Status::NoTests);
    doubts.extend(empty.map(|checked| {
        format!("`{}` reported no test run. If exit 0 is enough, name it with --check.", checked.check.command)
    }));
    doubts.extend(results.iter().filter(|checked| !checked.report.rewritten.is_empty()).map(|checked| {
        let (command, files) = (&checked.check.command, prompt::some_of(&checked.report.rewritten));
        format!("{files} changed while `{command}` ran, so it did not test exactly this tree.")
    }));
    if !state.unheld.is_empty() {
        doubts
            .push(format!("The checks may depend on changes that no diff holds: {}.", prompt::some_of(&state.unheld)));
    }
    if doubts.is_empty() && !tested {
        doubts.push("No test covers the change.".into());
    }
    if !doubts.is_empty() {
        return state.paused(Reason::Review, doubts.join("\n"));
    }
    let passed: Vec<_> = results.iter().map(Checked::passed).collect();
    state.ended(Outcome::Verified, format!("{} passed.", passed.join(", ")))
}

impl Checked<'_> {
    fn passed(&self) -> String {
        match self.report.tests_run {
            Some(1) => format!("`{}` (1 test)", self.check.command),
            Some(count @ 2..) => format!("`{}` ({count} tests)", self.check.command),
            _ => format!("`{}`", self.check.command),
        }
    }

    pub fn is_test(&self) -> bool {
        matches!(self.check.kind, CheckKind::Given | CheckKind::Tests)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.report.status, Status::Failed | Status::TimedOut)
    }

    pub fn is_flaky(&self, failure: &String) -> bool {
        self.again.is_some_and(|again| match again.status {
            Status::Passed => true,
            Status::Failed => self.report.named && again.named && !again.failures.contains(failure),
            _ => false,
        })
    }

    pub fn was_there(&self, failure: &String) -> bool {
        self.at_start.is_some_and(|start| start.failures.contains(failure))
    }

    /// Whether every failure is flaky or was there at the start.
    pub fn all_old(&self) -> bool {
        self.report.status == Status::Failed
            && self.report.failures.iter().all(|failure| self.is_flaky(failure) || self.was_there(failure))
    }

    /// How many failures are known to be the task's doing.
    pub fn broken(&self) -> usize {
        let comparable = |start: &Report| start.status == Status::Passed || (start.named && self.report.named);
        let new = self.report.failures.iter().filter(|failure| !self.is_flaky(failure) && !self.was_there(failure));
        if self.at_start.is_some_and(comparable) { new.count() } else { 0 }
    }
}
