//! A model with no memory: it finds its place in its script from the conversation, so a restart changes nothing.

use capstan_core::{Conversation, Message};
use serde_json::{Value, json};

pub const DID_NOT_HAPPEN: &str = "I looked: it did not happen.";

/// The calls of one reply. None ends the step.
pub type Turn = Vec<(String, String)>;

#[derive(Clone, Debug, Default)]
pub struct Model {
    /// After its end, every reply ends the step.
    pub script: Vec<Turn>,
    /// It leaves its script to mend a file that a check names.
    pub mends: bool,
    /// It refuses a longer conversation, in tokens.
    pub real_window: Option<usize>,
    /// It is small, and these are its rewrites of `a.py`, by sample. After them it has no more to offer.
    pub rewrites: Option<Vec<&'static str>>,
}

pub fn call(name: &str, arguments: Value) -> Turn {
    vec![(name.into(), arguments.to_string())]
}

pub fn read(path: &str) -> Turn {
    call("read_file", json!({"path": path}))
}

pub fn edit(path: &str, text: &str) -> Turn {
    call("edit_file", json!({"path": path, "text": text}))
}

pub fn run(command: &str) -> Turn {
    call("run_command", json!({"command": command}))
}

pub fn done() -> Turn {
    Vec::new()
}

fn words(message: &Message) -> &str {
    match message {
        Message::Pinned { text, .. } | Message::Note(text) | Message::Retrieved(text) => text,
        Message::Exchange { text, .. } => text,
    }
}

pub fn size(conversation: &Conversation) -> usize {
    let bytes = |message: &Message| match message {
        Message::Exchange { calls, .. } => {
            calls.iter().map(|(call, answer)| call.arguments.len() + answer.text.len()).sum()
        }
        _ => words(message).len(),
    };
    500 + conversation.messages().iter().map(bytes).sum::<usize>() / 4
}

impl Model {
    /// Each reply's text holds the number of turns played, which a compaction's summary keeps too.
    pub fn reply(&self, conversation: &Conversation) -> (String, Turn) {
        let messages = conversation.messages();
        let marks = messages.iter().flat_map(|message| words(message).split('#')).filter_map(|part| part.parse().ok());
        let played: usize = marks.max().unwrap_or(0);
        match self.react(messages) {
            Some(turn) => (format!("Aside #{played}#"), turn),
            None => (format!("Turn #{}#", played + 1), self.script.get(played).cloned().unwrap_or_default()),
        }
    }

    fn react(&self, messages: &[Message]) -> Option<Turn> {
        let latest = messages.iter().rposition(|message| matches!(message, Message::Exchange { .. }))?;
        let Message::Exchange { text, calls, .. } = &messages[latest] else { return None };
        let since: Vec<&str> = messages[latest + 1..].iter().flat_map(|message| words(message).lines()).collect();
        // Like a careful model, it repeats an interrupted call only on evidence that it had no effect.
        let lost = calls.iter().filter(|(call, answer)| {
            let local = call.name == "run_command" && answer.text.contains("since it started: none");
            answer.text.contains("outcome is unknown") && (local || since.contains(&DID_NOT_HAPPEN))
        });
        let again: Turn = lost.map(|(call, _)| (call.name.clone(), call.arguments.clone())).collect();
        if !again.is_empty() {
            return Some(again);
        }
        let mended = text.starts_with("Aside") && calls.iter().any(|(call, _)| call.name == "edit_file");
        let broken = since.iter().find_map(|line| line.strip_prefix("broken: ")).filter(|_| self.mends);
        broken.map(|path| edit(path, "good")).or(mended.then(done))
    }
}
