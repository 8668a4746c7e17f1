//! A task's state: the little that the next decision needs. The conversation is kept apart, in its own view.

mod apply;
mod attempt;
mod calls;
mod rewrites;
mod seen;

use std::collections::{BTreeMap, VecDeque};

use self::attempt::Attempt;
pub(crate) use self::seen::Seen;
use crate::room::Room;
use crate::verify::Verification;
use crate::{
    Access, Call, CallId, CallResult, Effect, End, Event, Evidence, Outcome, Question, Ran, Reason, Run, Setup, Stage,
    Step, Terms, Tree, Usage, Ward,
};

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub setup: Setup,
    pub terms: Terms,
    /// `None` while the task runs, and after a crash.
    pub end: Option<End>,
    pub tree: Tree,
    /// Empty while the request is its own single step.
    pub plan: Vec<Step>,
    pub step: usize,
    /// The model's last reply that made no call.
    pub answer: String,
    /// What could not be learned on the way to it.
    pub missed: Vec<String>,
    pub usage: Usage,
    /// `None` until the workspace exists.
    pub project: Option<String>,
    pub merged: Option<Tree>,
    pub discarded: bool,

    pub(crate) phase: Phase,
    pub(crate) replied: bool,
    pub(crate) cancelling: bool,
    /// What is being cancelled is only the checks.
    pub(crate) skipping: bool,
    /// The cost when the budget was last renewed.
    pub(crate) budget_from: u64,
    /// The work in hand has a plan, so plan mode holds nothing back.
    pub(crate) planned: bool,
    /// What a call has run into that only a person can deal with, until the task has paused for it.
    pub(crate) obstacle: Option<Obstacle>,
    /// The calls that changed ignored files, which a merge leaves behind.
    pub(crate) unheld: Vec<String>,
    /// Since the person last spoke, the model has said that the tests pass.
    pub(crate) claimed_a_pass: bool,
    pub(crate) restoring: Option<Restoring>,
    /// Each tool's access, and the digest of its definition.
    pub(crate) tools: BTreeMap<String, (Access, String)>,
    pub(crate) calls: VecDeque<OpenCall>,
    pub(crate) next_call: u64,
    pub(crate) seen: Seen,
    pub(crate) room: Room,
    pub(crate) attempt: Attempt,
    pub(crate) verification: Option<Verification>,
    /// What each check's command gives and prints on the start tree.
    pub(crate) baseline: BTreeMap<String, Ran>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Phase {
    Retrieve {
        query: String,
    },
    /// The model's turn, once the open calls have their results.
    Think,
    /// The model has ended the step.
    Concluded,
    Verify,
    /// Rewrites are due, and the functions to rewrite are not known yet.
    Locate(Box<Evidence>),
    /// The next rewrite is asked for, or its edit is open.
    Rewrite,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Obstacle {
    /// The outside write that this names may or may not have happened.
    UnknownWrite(String),
    /// No command can run, for this cause.
    NoSandbox(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Restoring {
    pub to: Tree,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    /// To the snapshot that a person named.
    Undo(usize),
    RollBack,
    /// Rewrites are to start without the step's own changes.
    Afresh,
    /// A rewrite is taken back.
    Trial,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OpenCall {
    pub call: Call,
    /// Which check this is, if the verify stage made the call.
    pub check: Option<(usize, Run)>,
    /// Set if a child task carries it out.
    pub ward: Option<Ward>,
    pub progress: Progress,
    /// The tree on which it started, or would.
    pub tree: Tree,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Progress {
    New,
    Asked(Question),
    Approved {
        digest: String,
    },
    Started {
        effect: Effect,
        interrupted: bool,
    },
    /// Its result is known and only remains to be recorded.
    Answered(CallResult),
}

impl State {
    /// The state after a journal's first event, which must be [`Event::Started`].
    pub fn begin(event: &Event) -> Option<Self> {
        let Event::Started { setup, terms, .. } = event else { return None };
        Some(Self {
            setup: setup.clone(),
            terms: terms.clone(),
            end: None,
            tree: Tree::start(),
            plan: Vec::new(),
            step: 0,
            answer: String::new(),
            missed: Vec::new(),
            usage: Usage::default(),
            project: None,
            merged: None,
            discarded: false,
            phase: Phase::Think,
            replied: false,
            cancelling: false,
            skipping: false,
            budget_from: 0,
            planned: false,
            obstacle: None,
            unheld: Vec::new(),
            claimed_a_pass: false,
            restoring: None,
            tools: BTreeMap::new(),
            calls: VecDeque::new(),
            next_call: 1,
            seen: Seen::default(),
            room: Room::default(),
            attempt: Attempt::from(&Tree::start()),
            verification: None,
            baseline: BTreeMap::new(),
        })
    }

    pub fn stage(&self) -> Stage {
        match &self.phase {
            _ if self.reason().is_some() => Stage::Review,
            _ if !self.replied => Stage::Plan,
            _ if self.restoring.is_some() || self.attempt.rewriting.is_some() => Stage::Reflect,
            Phase::Locate(_) | Phase::Rewrite => Stage::Reflect,
            Phase::Retrieve { .. } => Stage::Retrieve,
            Phase::Think if self.attempt.rounds > 0 => Stage::Reflect,
            Phase::Think => Stage::Execute,
            Phase::Concluded | Phase::Verify => Stage::Verify,
        }
    }

    /// What counts against the budget.
    pub fn spent(&self) -> u64 {
        self.usage.cost().saturating_sub(self.budget_from)
    }

    /// Whether the checks have the floor, so that a person can skip them.
    pub fn is_checking(&self) -> bool {
        self.end.is_none() && matches!(self.phase, Phase::Concluded | Phase::Verify)
    }

    /// Whether changes wait until a person has approved a plan.
    pub fn awaits_plan(&self) -> bool {
        self.terms.options.plan && !self.planned && !self.terms.policy.read_only
    }

    pub fn reason(&self) -> Option<Reason> {
        self.end.as_ref()?.reason
    }

    /// Whether the work is finished but for a person's verdict on it.
    pub fn awaits_verdict(&self) -> bool {
        match self.reason() {
            Some(Reason::Environment) => self.phase == Phase::Verify,
            reason => matches!(reason, Some(Reason::Review | Reason::Preexisting)),
        }
    }

    /// What a call of this task waits to hear.
    pub fn question(&self) -> Option<(CallId, &Question)> {
        self.calls.iter().find_map(|open| match &open.progress {
            Progress::Asked(question) => Some((open.call.id, question)),
            _ => None,
        })
    }

    /// The calls that have no result yet.
    pub fn open_calls(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().map(|open| &open.call)
    }

    /// The call that has started and may be changing the workspace, with the tree that it started on.
    pub fn started_call(&self) -> Option<(CallId, &Effect, &Tree)> {
        let open = self.calls.front()?;
        match &open.progress {
            Progress::Started { effect, .. } if *effect != Effect::Read => Some((open.call.id, effect, &open.tree)),
            _ => None,
        }
    }

    /// The model's answer, with what could not be learned whether or not the model said so.
    pub fn full_answer(&self) -> String {
        let notices = self.missed.iter().map(|notice| format!("\n\nNotice: {notice}"));
        (self.answer.clone() + &notices.collect::<String>()).trim_start().to_owned()
    }

    /// The most that one result or one retrieval may hold.
    pub fn result_tokens(&self) -> usize {
        (self.window() / 4).min(8_000)
    }

    pub fn window(&self) -> usize {
        self.terms.window.min(self.room.learned_window.unwrap_or(usize::MAX))
    }

    pub(crate) fn open(&self, id: CallId) -> Option<&OpenCall> {
        self.calls.iter().find(|open| open.call.id == id)
    }

    pub(crate) fn access(&self, tool: &str) -> Option<Access> {
        self.tools.get(tool).map(|(access, _)| *access)
    }

    pub(crate) fn on_last_step(&self) -> bool {
        self.step + 1 >= self.plan.len()
    }

    pub(crate) fn ended(&self, outcome: Outcome, detail: impl Into<String>) -> Event {
        Event::Ended { end: End { outcome, reason: None, detail: detail.into(), tree: self.tree.clone() } }
    }

    pub(crate) fn paused(&self, reason: Reason, detail: impl Into<String>) -> Event {
        let (outcome, tree) = (Outcome::Paused, self.tree.clone());
        Event::Ended { end: End { outcome, reason: Some(reason), detail: detail.into(), tree } }
    }
}
