//! What a task's journal says of the tree that is to be pushed.

use capstan_broker::{Kind, Result};
use capstan_core::{Event, Outcome, Rewrite};

use crate::Home;

const LONGEST_SUBJECT: usize = 72;

#[derive(Default)]
pub(super) struct Story {
    pub parent: Option<String>,
    pub request: String,
    /// The latest instruction.
    pub instruction: String,
    /// The model's last words on this tree.
    pub answer: String,
    /// How the checks, or else a person, vouched for exactly this tree.
    pub vouched: Option<String>,
}

impl Story {
    pub fn read(home: &Home, task: &str, tree: &str) -> Result<Self> {
        let (mut story, mut words) = (Self::default(), String::new());
        let store = home.store().map_err(|failure| Kind::Failed.of(failure.message()))?;
        let read = capstan_runtime::replay(&store, task, |_, _, event| match event {
            Event::Started { setup, .. } => story.parent = setup.parent.as_ref().map(|it| it.task.clone()),
            Event::Said { text, .. } if story.request.is_empty() => story.request = text.clone(),
            Event::Said { text, .. } => story.instruction = text.clone(),
            Event::Replied { text, calls, .. } if calls.is_empty() => words = text.clone(),
            Event::Rewriting { rewrite: Rewrite::Kept { answer } } => words = answer.clone(),
            Event::Ended { end } if end.tree.0 == tree && story.vouched.is_none() => {
                story.answer = words.clone();
                story.vouched = match end.outcome {
                    Outcome::Verified => Some(format!("Verified: {}", end.detail)),
                    Outcome::Accepted => Some("Accepted by a person; the checks could not vouch for it.".into()),
                    _ => None,
                };
            }
            _ => {}
        });
        read.map(|()| story).map_err(|error| Kind::Failed.of(error))
    }
}

/// The first line alone: the rest of a request is often a pasted log, and was not written to be published.
pub(super) fn subject(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default().replace(char::is_control, " ");
    let cut = if line.chars().count() > LONGEST_SUBJECT { "…" } else { "" };
    line.chars().take(LONGEST_SUBJECT).chain(cut.chars()).collect()
}
