//! What a front end shows of a task, as a view of the journal: the same whether it is live or replayed.

use serde::Serialize;

use crate::{
    Call, CallId, Choice, Decision, Event, Failure, Finding, Note, Outcome, Question, Reason, Report, Rewrite, Run,
    Stage, State, Step, Usage,
};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    Said {
        user: String,
        text: String,
        images: usize,
    },
    /// The whole of what streamed. It may be empty.
    Reply {
        text: String,
    },
    Stage {
        stage: Stage,
    },
    /// The steps before `current` are done.
    Plan {
        steps: Vec<Step>,
        current: usize,
    },
    Call {
        id: CallId,
        tool: String,
        headline: String,
        arguments: String,
        /// The verify stage made it, not the model.
        check: bool,
        edit: Option<Edit>,
    },
    CallStarted {
        id: CallId,
        decision: Decision,
    },
    CallFinished {
        id: CallId,
        ok: bool,
        failure: Option<Failure>,
        text: String,
        report: Option<Report>,
    },
    /// The same question comes again if the task is resumed without an answer.
    Asked {
        id: CallId,
        question: Question,
    },
    Answered {
        id: CallId,
        user: String,
        approved: bool,
    },
    Note {
        text: String,
    },
    Warning {
        text: String,
    },
    Ended {
        outcome: Outcome,
        reason: Option<Reason>,
        detail: String,
    },
    Merged {
        user: String,
        commit: Option<String>,
    },
    Discarded {
        user: String,
    },
}

/// A change as the model asked for it. Without `old_text` it writes the whole file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Edit {
    pub path: String,
    pub old_text: Option<String>,
    pub new_text: String,
}

/// The figures of a status line.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    pub stage: Stage,
    pub model: String,
    pub usage: Usage,
    /// What counts against `budget`.
    pub spent: u64,
    pub budget: u64,
    /// The size of the next request.
    pub context: usize,
    pub window: usize,
    pub plan: bool,
    pub auto: bool,
    pub read_only: bool,
    pub sandboxed: bool,
}

impl Status {
    pub fn of(state: &State) -> Self {
        Self {
            stage: state.stage(),
            model: state.terms.model.clone(),
            usage: state.usage,
            spent: state.spent(),
            budget: state.terms.budget,
            context: state.room.context,
            window: state.window(),
            plan: state.terms.options.plan,
            auto: state.terms.policy.auto,
            read_only: state.terms.policy.read_only,
            sandboxed: state.terms.policy.sandboxed,
        }
    }
}

/// Folds one task's events into entries.
#[derive(Default)]
pub struct Transcript {
    state: Option<State>,
    stage: Option<Stage>,
}

impl Transcript {
    /// Goes on from a journal that has been read up to `state`.
    pub fn after(state: &State) -> Self {
        Self { state: Some(state.clone()), stage: Some(state.stage()) }
    }

    /// As of the last event that was applied.
    pub fn state(&self) -> Option<&State> {
        self.state.as_ref()
    }

    pub fn apply(&mut self, event: &Event) -> Vec<Entry> {
        let Some(state) = &mut self.state else {
            self.state = State::begin(event);
            return Vec::new();
        };
        let step = state.step;
        state.apply(event);
        let mut entries = entries(event);
        if matches!(event, Event::Planned { .. }) || (state.step != step && !state.plan.is_empty()) {
            entries.insert(0, Entry::Plan { steps: state.plan.clone(), current: state.step });
        }
        let stage = state.stage();
        if self.stage.replace(stage) != Some(stage) {
            entries.insert(entries.len() - usize::from(matches!(event, Event::Ended { .. })), Entry::Stage { stage });
        }
        entries
    }
}

/// The entries that need no state: all but the plan and the stage.
pub fn entries(event: &Event) -> Vec<Entry> {
    let note = |text: &str| Entry::Note { text: text.into() };
    let warning = |text: &str| Entry::Warning { text: text.into() };
    vec![match event {
        Event::Said { user, text, images } => {
            Entry::Said { user: user.clone(), text: text.clone(), images: images.len() }
        }
        Event::Replied { text, calls, .. } => {
            let calls = calls.iter().map(|made| call(made, None));
            return [Entry::Reply { text: text.clone() }].into_iter().chain(calls).collect();
        }
        Event::AttemptsQueued { calls } => return calls.iter().map(|made| call(made, None)).collect(),
        Event::CheckQueued { call: made, run, .. } => call(made, Some(*run)),
        Event::CallStarted { call, decision, .. } => Entry::CallStarted { id: *call, decision: *decision },
        Event::CallFinished { call, result } => Entry::CallFinished {
            id: *call,
            ok: result.is_ok(),
            failure: result.failure,
            text: result.text.clone(),
            report: if let Some(Finding::Check(report)) = &result.finding { Some(report.clone()) } else { None },
        },
        Event::Asked { call, question } => Entry::Asked { id: *call, question: question.clone() },
        Event::Approved { call, user, .. } | Event::Declined { call, user, .. } => {
            Entry::Answered { id: *call, user: user.clone(), approved: matches!(event, Event::Approved { .. }) }
        }
        Event::Retrieved { spans, .. } if !spans.is_empty() => {
            let paths: Vec<&str> = spans.iter().map(|span| span.path.as_str()).collect();
            note(&format!("Retrieved {}", paths.join(", ")))
        }
        Event::Reflected { choice: Choice::Retry, .. } => note("Trying again."),
        Event::Reflected { choice: Choice::RollBack, .. } => note("Rolling the step back."),
        Event::Rewriting { rewrite: Rewrite::Begun { suspects, .. } } => {
            let names: Vec<_> = suspects.iter().map(|it| format!("{} in {}", it.name, it.path)).collect();
            note(&format!("Writing anew until the checks pass: {}", names.join(", ")))
        }
        Event::Rewriting { rewrite: Rewrite::Proposed { call: made, .. } } => call(made, None),
        Event::Rewriting { rewrite: Rewrite::TakenBack } => note("Taking that back."),
        Event::Rewriting { rewrite: Rewrite::Kept { answer } } => Entry::Reply { text: answer.clone() },
        Event::Restored { text, .. } if !text.is_empty() => note(text),
        Event::Compacted { .. } => note("Compacted the history."),
        Event::Noted { note: Note::Repeating, .. } => warning("The model is repeating itself, and has been told."),
        Event::Noted { note: Note::Budget, .. } => warning("80% of the budget is spent."),
        Event::Warned { text } | Event::Missed { text } | Event::NotRestored { why: text } => warning(text),
        Event::Ended { end } => Entry::Ended { outcome: end.outcome, reason: end.reason, detail: end.detail.clone() },
        Event::Merged { user, commit, .. } => Entry::Merged { user: user.clone(), commit: commit.clone() },
        Event::Pushed { user, remote, branch, commit, pull_request, .. } => {
            let opened = pull_request.as_ref().map(|url| format!(": {url}")).unwrap_or_default();
            note(&format!("{user} pushed {commit:.12} to {branch} on {remote}{opened}"))
        }
        Event::Discarded { user } => Entry::Discarded { user: user.clone() },
        _ => return Vec::new(),
    }]
}

fn call(made: &Call, run: Option<Run>) -> Entry {
    let resolved = made.resolved();
    let headline = run.map_or_else(|| resolved.headline(), |run| resolved.check_headline(run));
    let edit = edit(&resolved);
    let Call { id, name: tool, arguments } = resolved;
    Entry::Call { id, tool, headline, arguments, check: run.is_some(), edit }
}

fn edit(call: &Call) -> Option<Edit> {
    let new = match call.name.as_str() {
        "edit_file" => "new_text",
        "write_file" => "content",
        _ => return None,
    };
    let arguments = call.parsed().ok()?;
    let text = |key| Some(arguments.get(key)?.as_str()?.to_owned());
    Some(Edit { path: text("path")?, old_text: text("old_text"), new_text: text(new)? })
}
