//! Records each event in the state. There is no policy here, so opening an old journal decides nothing again.

use super::{Attempt, Cause, Phase, Progress, Restoring, State};
use crate::verify::Verification;
use crate::{Access, CallResult, Choice, Command, Event, Failure, Note, Outcome, Question, Tool, Ward, claim, prompt};

/// Reading again what a compaction removed is no loop, but the last few calls still show one.
const CALLS_KEPT_BY_COMPACTION: usize = 8;
const MOST_NOTICES: usize = 20;
const LONGEST_QUERY: usize = 16_384;

impl State {
    pub fn apply(&mut self, event: &Event) {
        if let Some(spent) = event.spent() {
            self.usage += spent.usage;
        }
        self.room.apply(event, self.terms.budget);
        match event {
            Event::Configured { terms } => {
                if (&terms.model, terms.window) != (&self.terms.model, self.terms.window) {
                    self.room.learned_window = None;
                }
                self.planned &= self.terms.options.plan;
                self.terms = terms.clone();
            }
            Event::Framed { tools, .. } => self.tools = tools.iter().map(definition).collect(),
            Event::Opened { project } => self.project = Some(project.clone()),
            Event::Resumed { .. } => self.resumed(),
            Event::Said { user, text, images } => {
                let wards = self.calls.iter_mut().filter_map(|open| open.ward.as_mut()).filter(|ward| ward.admitted);
                wards.for_each(|ward| ward.said.push((user.clone(), text.clone(), images.clone())));
                self.said(text);
            }
            Event::Retrieved { spans, .. } => {
                spans.iter().for_each(|span| self.seen.read(span));
                self.phase = Phase::Think;
            }
            Event::Replied { text, calls, .. } => {
                self.replied = true;
                self.claimed_a_pass |= claim::says_tests_pass(text);
                self.seen.replied();
                calls.iter().for_each(|call| self.queue(&call.resolved(), None));
                if calls.is_empty() {
                    self.answer = text.clone();
                    self.phase = Phase::Concluded;
                }
            }
            Event::AttemptsQueued { calls } => {
                for (call, number) in calls.iter().zip(1..) {
                    self.queue(call, None);
                    let ward = Ward { attempt: Some(number), ..Ward::default() };
                    self.calls.back_mut().into_iter().for_each(|open| open.ward = Some(ward.clone()));
                }
            }
            Event::Charged { call, spent } => self.ward(*call, |ward| ward.charged += spent.usage),
            Event::Relayed { call, asking } => {
                self.ward(*call, |ward| (ward.asking, ward.answer) = (Some(*asking), None));
            }
            Event::Approved { call, user, rules, .. } if let Some(asking) = self.asking(*call) => {
                self.terms.policy.rules.allow.extend(rules.iter().cloned());
                self.pass_on(*call, user, Command::Approve { call: Some(asking), always: false });
            }
            Event::Declined { call, user, why } if let Some(asking) = self.asking(*call) => {
                self.pass_on(*call, user, Command::Deny { call: Some(asking), why: why.clone() });
            }
            Event::Missed { text } => {
                if !self.missed.contains(text) && self.missed.len() < MOST_NOTICES {
                    self.missed.push(text.clone());
                }
            }
            Event::Unheld { what } => {
                if !self.unheld.contains(what) && self.unheld.len() < MOST_NOTICES {
                    self.unheld.push(what.clone());
                }
            }
            Event::Noted { note, .. } => self.noted(*note),
            Event::Planned { call, from, steps } => {
                self.plan.truncate(*from);
                self.plan.extend(steps.iter().cloned());
                (self.step, self.planned) = (*from, true);
                self.progress(*call, Progress::Answered(CallResult::ok(prompt::planned(&self.plan, self.step))));
                self.retrieve_for_step();
            }
            Event::StepStarted { index, .. } => {
                (self.step, self.cancelling, self.skipping) = (*index, false, false);
                let Attempt { own_test_failed, wants_a_pass, .. } = self.attempt;
                self.attempt = Attempt { own_test_failed, wants_a_pass, ..Attempt::from(&self.tree) };
                self.verification = None;
                self.retrieve_for_step();
            }
            Event::Asked { call, question } => self.progress(*call, Progress::Asked(question.clone())),
            Event::Approved { call, digest, rules, .. } => {
                self.terms.policy.rules.allow.extend(rules.iter().cloned());
                self.progress(*call, Progress::Approved { digest: digest.clone() });
            }
            Event::Declined { call, why, .. } => {
                let result = CallResult::failed(Failure::Denied, prompt::declined(why.as_deref()));
                self.progress(*call, Progress::Answered(result));
            }
            Event::CallStarted { call, effect, .. } => {
                self.ward(*call, |ward| ward.admitted = true);
                self.progress(*call, Progress::Started { effect: effect.clone(), interrupted: false });
            }
            Event::Unstarted { call } => self.progress(*call, Progress::New),
            Event::CallFinished { call, result } => self.finished(*call, result),
            Event::Snapshot { tree, call } => {
                self.tree = tree.clone();
                if call.is_none() {
                    self.edited_by_hand();
                }
            }
            Event::Inspected { inspection } => {
                if self.verification.as_ref().is_none_or(|known| known.inspection != *inspection) {
                    self.verification = Some(Verification::new(inspection));
                }
                self.attempt.unsettled = if self.phase == Phase::Verify { self.attempt.unsettled + 1 } else { 0 };
                self.phase = Phase::Verify;
            }
            Event::CheckQueued { call, index, run } => self.queue(call, Some((*index, *run))),
            Event::Reflected { choice, text, broken } => {
                self.attempt.rounds += 1;
                self.attempt.account = text.clone();
                self.attempt.failed = Some((self.tree.clone(), *broken));
                if *choice == Choice::RollBack {
                    self.restoring = Some(Restoring { to: self.attempt.from.clone(), cause: Cause::RollBack });
                }
                self.retrieve(text);
            }
            Event::Rewriting { rewrite } => self.rewrote(rewrite),
            Event::Undoing { number, tree, .. } => {
                self.stop_rewriting();
                self.restoring = Some(Restoring { to: tree.clone(), cause: Cause::Undo(*number) });
            }
            Event::Restored { tree, .. } => {
                self.tree = tree.clone();
                match self.restoring.take().map(|restoring| restoring.cause) {
                    _ if let Some(rewriting) = &mut self.attempt.rewriting => rewriting.base = tree.clone(),
                    Some(Cause::RollBack) => self.attempt.rolled_back = true,
                    // A person has spoken meanwhile, and their step starts here.
                    Some(Cause::Afresh | Cause::Trial) => self.attempt.from = tree.clone(),
                    _ => self.attempt = Attempt::from(tree),
                }
            }
            Event::NotRestored { .. } => {
                self.restoring = None;
                self.stop_rewriting();
            }
            Event::Compacted { compaction } => {
                self.seen.compacted(compaction.cut.keeps_latest_output());
                self.attempt.recent.drain(..self.attempt.recent.len().saturating_sub(CALLS_KEPT_BY_COMPACTION));
            }
            Event::Renewed => self.budget_from = self.usage.cost(),
            Event::Cancelling { .. } | Event::Skipping { .. } => {
                self.resumed();
                (self.cancelling, self.skipping) = (true, matches!(event, Event::Skipping { .. }));
            }
            Event::Ended { end } => {
                if end.outcome.is_success() {
                    self.step = self.plan.len();
                }
                self.obstacle.take_if(|_| end.outcome == Outcome::Paused);
                self.planned &= !end.outcome.is_success() && end.reason != Some(crate::Reason::Review);
                (self.cancelling, self.skipping) = (false, false);
                self.end = Some(end.clone());
            }
            Event::Merged { tree, .. } => self.merged = Some(tree.clone()),
            Event::Discarded { .. } => self.discarded = true,
            Event::Started { .. }
            | Event::Instructed { .. }
            | Event::Spent { .. }
            | Event::Compacting { .. }
            | Event::Consulted { .. }
            | Event::Warned { .. }
            | Event::Pushed { .. }
            | Event::Overflowed { .. } => {}
        }
    }

    fn resumed(&mut self) {
        for open in &mut self.calls {
            match &mut open.progress {
                Progress::Started { effect, interrupted } if !effect.is_repeatable() => *interrupted = true,
                // The terms, the tool or the file may have changed since, so it is judged anew.
                Progress::Started { .. } | Progress::Asked(Question::Approval { .. }) => open.progress = Progress::New,
                _ => {}
            }
        }
        let Some(end) = self.end.take() else { return };
        if end.outcome.is_success() {
            self.missed.clear();
        }
        if end.outcome == Outcome::Failed {
            (self.attempt.rounds, self.attempt.failed, self.attempt.rolled_back) = (0, None, false);
            self.attempt.has_rewritten = false;
        }
        if end.reason == Some(crate::Reason::Loop) {
            self.attempt.recent.clear();
            (self.attempt.repeats, self.attempt.told_of_repeats) = (0, false);
        }
        // A person may have mended the environment, so only a pass still stands.
        if self.phase == Phase::Verify && self.calls.is_empty() {
            self.phase = Phase::Concluded;
            if end.outcome != Outcome::Verified {
                self.verification = None;
                self.baseline.clear();
            }
        }
    }

    fn said(&mut self, text: &str) {
        for open in &mut self.calls {
            if matches!(open.progress, Progress::Asked(Question::Open { .. })) {
                open.progress = Progress::Answered(CallResult::ok(prompt::ANSWER_FOLLOWS));
            }
        }
        self.attempt = Attempt { wants_a_pass: claim::asks_for_a_pass(text), ..Attempt::from(&self.tree) };
        self.claimed_a_pass = false;
        self.retrieve(text);
    }

    fn noted(&mut self, note: Note) {
        match note {
            Note::Repeating => (self.attempt.repeats, self.attempt.told_of_repeats) = (0, true),
            Note::TakeStock => self.attempt.calls_at_stock = self.attempt.calls,
            Note::GoOn => (self.phase, self.attempt.rewriting) = (Phase::Think, None),
            Note::Plan => self.attempt.told_to_plan = true,
            Note::Idling => {
                let Attempt { idle_edits, wasted_calls, edits, repeats, .. } = &mut self.attempt;
                (self.phase, *idle_edits, *wasted_calls, *edits, *repeats) = (Phase::Concluded, 0, 0, 0, 0);
            }
            Note::Budget => {}
        }
    }

    fn retrieve(&mut self, query: &str) {
        self.attempt.rewriting = None;
        self.phase = Phase::Retrieve { query: query[..query.floor_char_boundary(LONGEST_QUERY)].to_owned() };
    }

    fn retrieve_for_step(&mut self) {
        let goal = self.plan.get(self.step).map(|step| step.goal.clone()).unwrap_or_default();
        self.retrieve(&goal);
    }
}

fn definition(tool: &Tool) -> (String, (Access, String)) {
    let text = format!("{}\n{}", tool.description, tool.schema);
    (tool.name.clone(), (tool.access, capstan_text::digest(text.as_bytes())))
}
