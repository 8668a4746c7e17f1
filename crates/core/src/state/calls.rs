//! Records how each open call moves on, and what its result means for the step.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::{Obstacle, OpenCall, Phase, Progress, State};
use crate::room::IMAGE;
use crate::{Access, Call, CallId, CallResult, Command, DELEGATE, Effect, Failure, Finding, Run, Tier, Ward};

const RECENT_CALLS: usize = 256;

impl State {
    pub(super) fn queue(&mut self, call: &Call, check: Option<(usize, Run)>) {
        self.next_call = call.id.0 + 1;
        let ward = (call.name == DELEGATE && self.access(DELEGATE).is_some()).then(Ward::default);
        self.calls.push_back(OpenCall {
            call: call.clone(),
            check,
            ward,
            progress: Progress::New,
            tree: self.tree.clone(),
        });
    }

    pub(super) fn ward(&mut self, id: CallId, change: impl FnOnce(&mut Ward)) {
        if let Some(ward) = self.calls.iter_mut().find(|open| open.call.id == id).and_then(|open| open.ward.as_mut()) {
            change(ward);
        }
    }

    /// The child's call whose question this call has passed up.
    pub(super) fn asking(&self, id: CallId) -> Option<CallId> {
        self.open(id)?.ward.as_ref()?.asking
    }

    pub(super) fn pass_on(&mut self, id: CallId, user: &str, answer: Command) {
        self.ward(id, |ward| ward.answer = Some((user.into(), answer)));
        self.progress(id, Progress::New);
    }

    pub(super) fn progress(&mut self, id: CallId, progress: Progress) {
        if let Some(open) = self.calls.iter_mut().find(|open| open.call.id == id) {
            open.progress = progress;
            open.tree = self.tree.clone();
        }
    }

    pub(super) fn finished(&mut self, id: CallId, result: &CallResult) {
        let at = self.calls.iter().position(|open| open.call.id == id);
        let Some(open) = at.and_then(|at| self.calls.remove(at)) else { return };
        if let Some((index, run)) = open.check {
            if let Some(Finding::Check(report)) = &result.finding {
                self.checked(index, run, report, &result.text);
            }
            return;
        }
        // The conversation knows nothing of a rewrite. One that is refused ends them, since the next would be too.
        if self.phase == Phase::Rewrite {
            (self.phase, self.verification) = (Phase::Concluded, None);
            self.attempt.rewriting.take_if(|_| result.failure.is_some());
            return;
        }
        self.room.add(&result.text);
        self.room.context += IMAGE * result.images.len();
        if let Some(Finding::Read(span)) = &result.finding {
            self.seen.read(span);
        }
        let mut answer = "";
        match &open.progress {
            Progress::Started { effect: Effect::Change(change), .. } if result.failure.is_none() => {
                self.seen.changed(change);
                self.attempt.edits += 1;
            }
            Progress::Started { effect: Effect::Command { .. }, .. }
                if result.failure == Some(Failure::Unavailable) =>
            {
                self.obstacle = Some(Obstacle::NoSandbox(result.text.clone()));
            }
            Progress::Started { effect: Effect::Command { network, background, test }, .. } => {
                if *test && !background {
                    self.attempt.own_test_failed = result.finding != Some(Finding::Exit(0));
                }
                // What it installed is in no tree, yet may change what the same commands do.
                if *network && result.finding == Some(Finding::Exit(0)) {
                    let own = fingerprint(&open, "");
                    self.attempt.recent.retain(|other| *other == own);
                }
            }
            Progress::Started { effect: Effect::Outside { tier, .. }, .. } => {
                if *tier != Tier::Automatic && result.failure == Some(Failure::UnknownOutcome) {
                    self.obstacle = Some(Obstacle::UnknownWrite(open.call.headline()));
                }
                // The tree says nothing of another system, so only the same answer again makes a loop.
                answer = &result.text;
            }
            _ => {}
        }
        // A repair may lie outside the tree: a build, an install, a server.
        if matches!(&open.progress, Progress::Started { effect, .. } if *effect != Effect::Read) {
            self.verification = None;
        }
        let is_repeat = self.count(&open, answer, result.finding == Some(Finding::Polled));
        self.attempt.wasted_calls += usize::from(is_repeat || result.failure.is_some() || open.call.is_idle_edit());
    }

    /// Returns whether the same call has been made on the same tree before.
    fn count(&mut self, open: &OpenCall, answer: &str, polled: bool) -> bool {
        self.attempt.calls += 1;
        self.attempt.idle_edits = if open.call.is_idle_edit() { self.attempt.idle_edits + 1 } else { 0 };
        if polled || self.access(&open.call.name) == Some(Access::Poll) {
            return false;
        }
        let (own, attempt) = (fingerprint(open, answer), &mut self.attempt);
        if attempt.recent.len() == RECENT_CALLS {
            attempt.recent.pop_front();
        }
        attempt.recent.push_back(own);
        let times = attempt.recent.iter().filter(|other| **other == own).count();
        attempt.repeats = attempt.repeats.max(times);
        times > 1
    }
}

fn fingerprint(open: &OpenCall, answer: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((
        &open.call.name,
        open.call.canonical(),
        &open.tree,
        answer,
    ))
}
