//! Chooses a tree's checks, runs them, and reads their output.

mod apart;

use std::time::{Duration, Instant};

use capstan_checks::{self as checks, Project};
use capstan_core::{
    Call, CallResult, Check, CheckKind, Failure, Finding, Input, Inspection, Report, Stage, State, Status, prompt,
};
use capstan_mcp::meta::{Facts, Terms};
use capstan_mcp::{Client, Reply};
use capstan_text::count_redaction_marks;
use capstan_workspace::By;

use super::calling::send;
use super::{Sight, World};
use crate::Error;
use crate::files::named;

/// A check's output is read by us, not by the model, so it comes uncut.
const WHOLE_OUTPUT: usize = 1 << 28;

impl World {
    pub(super) async fn inspect(
        &mut self,
        sight: Sight<'_>,
        last_step: bool,
        mut always: bool,
    ) -> Result<Vec<Input>, Error> {
        let (state, mut cost) = (sight.state, Vec::new());
        let last_step = last_step && !state.setup.is_delegated();
        // The core knows a claim of passing tests only in plain English or Chinese.
        if last_step && !always && state.tree.is_start() && !state.terms.policy.read_only {
            let verdict;
            (verdict, cost) =
                self.ask_cheap(sight, Stage::Verify, prompt::CLASSIFY_CLAIM, || state.answer.clone(), 256).await;
            always = verdict.is_some_and(|verdict| verdict.trim().to_lowercase().starts_with("yes"));
        }
        if self.files.is_none() {
            let (checks, syntax_errors, concerns) = Default::default();
            let unchanged = Input::Inspected(Inspection { tree: state.tree.clone(), checks, syntax_errors, concerns });
            return Ok([cost, if always { self.open(state).await? } else { vec![unchanged] }].concat());
        }
        if last_step {
            cost.extend(self.at_task_end(state).await?);
            if matches!(cost.last(), Some(Input::Blocked { .. })) {
                return Ok(cost);
            }
        }
        let captured = self.capture_meanwhile()?;
        if last_step {
            cost.extend(self.tell_of_unheld(state)?);
        }
        let tree = if let Input::Captured { tree, .. } = &captured { tree.clone() } else { state.tree.clone() };
        let files = self.workspace()?;
        let changes = files.workspace.changes(&named(&tree))?;
        let changes: Vec<_> = (changes.iter())
            .map(|change| checks::Change {
                path: &change.path,
                before: change.before.as_deref(),
                after: change.after.as_deref(),
            })
            .collect();
        let mut inspection = Inspection {
            checks: Vec::new(),
            syntax_errors: checks::syntax_errors(&changes),
            concerns: Vec::new(),
            tree,
        };
        let present = changes.iter().filter(|change| last_step && change.after.is_some());
        let (goes_back, asked) =
            self.editor_errors(state, &present.map(|change| change.path).collect::<Vec<_>>()).await;
        let inputs = [cost, vec![captured], asked].concat();
        if goes_back {
            return Ok(inputs);
        }
        if last_step && (always || !inspection.tree.is_start()) {
            let project: Project = serde_json::from_str(state.project.as_deref().unwrap_or_default())?;
            inspection.checks = project.checks_for(&changes).into_iter().map(ours).collect();
            inspection.concerns = project.concerns(&changes);
        }
        Ok([inputs, vec![Input::Inspected(inspection)]].concat())
    }

    pub(super) async fn check(
        &mut self,
        state: &State,
        call: &Call,
        check: &Check,
        on_start: bool,
    ) -> Result<Vec<Input>, Error> {
        let shorter = if state.is_trying_a_rewrite() { self.trials.time_limit() } else { Duration::MAX };
        let seconds = self.around.check_timeout.min(shorter).as_secs();
        let command = checks::with_honest_status(&check.command);
        let arguments = serde_json::json!({"command": command, "timeout_seconds": seconds});
        let call = Call { arguments: arguments.to_string(), ..call.clone() };
        let finished = |result| Input::Finished { call: call.id, result };
        if on_start {
            let result = self.check_start(state, &call, check).await;
            return Ok(vec![finished(result.unwrap_or_else(|error| cannot_start(error.to_string())))]);
        }
        let unheld = self.unheld()?;
        self.workspace()?.workspace.freshen()?;
        if check.kind == CheckKind::Step {
            self.before_command(&check.command)?;
        }
        let started = Instant::now();
        let mut result = run(&self.tools.client, state, &call, check).await;
        self.trials.checked(started.elapsed(), result.failure == Some(Failure::Timeout), state.is_trying_a_rewrite());
        if let Some(Finding::Check(report)) = &mut result.finding {
            report.rewritten = self.workspace()?.workspace.overwritten()?;
            report.rewritten.retain(|path| checks::decides_results(path));
        }
        let doubt = if apart::passed(&result) { self.doubt(state, &call, check, &unheld).await? } else { None };
        // The model's own command is the task's doing, whatever it is called.
        let by = if check.kind == CheckKind::Step { By::Task } else { By::Check };
        let tree = self.workspace()?.capture(by)?;
        Ok(doubt.into_iter().chain([Input::Captured { tree, call: Some(call.id) }, finished(result)]).collect())
    }
}

async fn run(client: &Client, state: &State, call: &Call, check: &Check) -> CallResult {
    if count_redaction_marks(&check.command) > 0 {
        return cannot_start(prompt::HOLDS_A_MARK.into());
    }
    let Reply { text, facts, .. } =
        send(client, call, &Terms { max_tokens: Some(WHOLE_OUTPUT), ..Terms::default() }).await;
    let Some(Facts::Exit { code }) = facts else { return cannot_start(text) };
    let read = checks::read_result(&theirs(check), code, &text, (state.result_tokens() / 2).min(2_000));
    let (status, failure) = match read.status {
        checks::Status::Passed => (Status::Passed, None),
        checks::Status::Failed => (Status::Failed, None),
        checks::Status::NoTests => (Status::NoTests, None),
        checks::Status::CannotStart => (Status::CannotStart, Some(Failure::Unavailable)),
        checks::Status::TimedOut => (Status::TimedOut, Some(Failure::Timeout)),
    };
    let report =
        Report { status, tests_run: read.tests_run, failures: read.failures, named: read.named, rewritten: Vec::new() };
    CallResult { failure, finding: Some(Finding::Check(report)), ..CallResult::ok(read.excerpt) }
}

fn cannot_start(text: String) -> CallResult {
    CallResult {
        finding: Some(Finding::Check(Report::of(Status::CannotStart))),
        ..CallResult::failed(Failure::Unavailable, text)
    }
}

fn ours(checks::Check { command, kind, runner }: checks::Check) -> Check {
    let kind = match kind {
        checks::Kind::Given => CheckKind::Given,
        checks::Kind::Tests => CheckKind::Tests,
        checks::Kind::Lint => CheckKind::Lint,
    };
    Check { command, kind, runner }
}

fn theirs(check: &Check) -> checks::Check {
    let kind = match check.kind {
        CheckKind::Given | CheckKind::Step => checks::Kind::Given,
        CheckKind::Tests => checks::Kind::Tests,
        CheckKind::Lint => checks::Kind::Lint,
    };
    checks::Check { command: check.command.clone(), kind, runner: check.runner.clone() }
}
