//! The facts that a journal holds. Their JSON is a stored format: later versions must go on reading it.

use capstan_policy::Rule;
use serde::{Deserialize, Serialize};

use crate::{
    Attachment, Call, CallId, CallResult, Compaction, Decision, Effect, End, Inspection, Question, Rewrite, Run, Setup,
    Span, Spent, Step, Terms, Tool, Tree,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Started {
        user: String,
        setup: Setup,
        terms: Terms,
    },
    Configured {
        terms: Terms,
    },
    /// The fixed start of every request.
    Framed {
        system: String,
        tools: Vec<Tool>,
    },
    /// The workspace exists. `project` is what counts as a check, in a form that only the driver reads.
    Opened {
        project: String,
    },
    /// A process took the task up again. Whatever had started and has no result was interrupted.
    Resumed {
        user: String,
    },
    /// A person's own words: the request, or a later instruction.
    Said {
        user: String,
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Attachment>,
    },
    /// The standing instructions of a folder that the task has reached.
    Instructed {
        path: String,
        text: String,
    },
    Retrieved {
        text: String,
        spans: Vec<Span>,
    },
    Replied {
        text: String,
        calls: Vec<Call>,
        /// Reasoning that the provider wants back, in its own form.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replay: Option<String>,
        spent: Spent,
    },
    /// Tokens that bought no reply in the conversation.
    Spent {
        spent: Spent,
    },
    /// Tokens that the child behind `call` has spent.
    Charged {
        call: CallId,
        spent: Spent,
    },
    /// Tries at the whole request, side by side.
    AttemptsQueued {
        calls: Vec<Call>,
    },
    /// The next question of `call` is that of its child's call `asking`.
    Relayed {
        call: CallId,
        asking: CallId,
    },
    /// A stage has read from the user's editor. `result` holds the part of the answer that it used.
    Consulted {
        tool: String,
        arguments: String,
        decision: Decision,
        result: CallResult,
        micros: i64,
    },
    /// A stage's instruction to the model.
    Noted {
        note: Note,
        text: String,
    },
    /// Something that could not be learned, and why. The model is told, and the final answer carries it.
    Missed {
        text: String,
    },
    /// A call changed what the checks see but a merge will not carry.
    Unheld {
        what: String,
    },
    /// Something for people to know. The model does not see it.
    Warned {
        text: String,
    },
    /// `steps` replace the step at index `from` and all after it.
    Planned {
        call: CallId,
        from: usize,
        steps: Vec<Step>,
    },
    StepStarted {
        index: usize,
        text: String,
    },
    Asked {
        call: CallId,
        question: Question,
    },
    Approved {
        call: CallId,
        user: String,
        digest: String,
        rules: Vec<Rule>,
    },
    Declined {
        call: CallId,
        user: String,
        why: Option<String>,
    },
    CallStarted {
        call: CallId,
        decision: Decision,
        effect: Effect,
    },
    /// An interrupted write is known not to have happened, so it goes through the gate again.
    Unstarted {
        call: CallId,
    },
    CallFinished {
        call: CallId,
        result: CallResult,
    },
    /// The workspace changed: by `call`, or by someone else.
    Snapshot {
        tree: Tree,
        call: Option<CallId>,
    },
    /// The step is over, and this is how its tree will be verified.
    Inspected {
        inspection: Inspection,
    },
    CheckQueued {
        call: Call,
        index: usize,
        run: Run,
    },
    /// The checks failed. `text` tells the model, and `broken` counts what the step broke.
    Reflected {
        choice: Choice,
        text: String,
        broken: usize,
    },
    /// A move in a spell of rewrites. The conversation holds none but the one that is kept.
    Rewriting {
        rewrite: Rewrite,
    },
    /// A person asked to go back to snapshot `number`.
    Undoing {
        user: String,
        number: usize,
        tree: Tree,
    },
    /// An undo or a roll-back happened, and makes a snapshot of its own.
    Restored {
        tree: Tree,
        text: String,
    },
    NotRestored {
        why: String,
    },
    /// The provider found the request too long.
    Overflowed {
        window: usize,
    },
    Compacted {
        compaction: Compaction,
    },
    /// A person asked for a compaction.
    Compacting {
        user: String,
    },
    /// The budget counts from here.
    Renewed,
    /// A person does not want to wait for the checks.
    Skipping {
        user: String,
    },
    Cancelling {
        user: String,
    },
    Ended {
        #[serde(flatten)]
        end: End,
    },
    Merged {
        user: String,
        tree: Tree,
        commit: Option<String>,
    },
    /// A person published `tree` as `commit`.
    Pushed {
        user: String,
        tree: Tree,
        remote: String,
        branch: String,
        commit: String,
        pull_request: Option<String>,
    },
    Discarded {
        user: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Repeating,
    TakeStock,
    Budget,
    GoOn,
    Plan,
    /// The step ends although the model has not said so.
    Idling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    Retry,
    RollBack,
}

impl Event {
    pub fn spent(&self) -> Option<&Spent> {
        match self {
            Self::Replied { spent, .. } | Self::Spent { spent } | Self::Charged { spent, .. } => Some(spent),
            _ => None,
        }
    }

    /// The calls that this event opens, except a check's.
    pub fn calls(&self) -> &[Call] {
        match self {
            Self::Replied { calls, .. } | Self::AttemptsQueued { calls } => calls,
            Self::Rewriting { rewrite: Rewrite::Proposed { call, .. } } => std::slice::from_ref(call),
            _ => &[],
        }
    }

    /// The text that this event adds to the conversation in the user's role.
    pub(crate) fn prompt_text(&self) -> Option<&str> {
        match self {
            Self::Said { text, .. }
            | Self::Instructed { text, .. }
            | Self::Missed { text }
            | Self::Retrieved { text, .. }
            | Self::Noted { text, .. }
            | Self::StepStarted { text, .. }
            | Self::Reflected { text, .. }
            | Self::Rewriting { rewrite: Rewrite::Kept { answer: text } }
            | Self::Restored { text, .. } => Some(text.as_str()).filter(|text| !text.is_empty()),
            _ => None,
        }
    }
}
