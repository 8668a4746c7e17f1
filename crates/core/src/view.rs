//! The conversation, as a view of the journal. It only grows at its end, until a compaction.

use std::collections::BTreeMap;

use crate::{Attachment, Call, Event, Tool};

/// One turn of the conversation. A reply and its results are one message, so nothing can part them.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    /// A person's own words or standing instructions, which no compaction touches.
    Pinned {
        text: String,
        images: Vec<Attachment>,
    },
    /// A stage's instruction.
    Note(String),
    Retrieved(String),
    Exchange {
        text: String,
        replay: Option<String>,
        calls: Vec<(Call, Answer)>,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    pub text: String,
    pub failed: bool,
    pub images: Vec<Attachment>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conversation {
    pub system: String,
    pub tools: Vec<Tool>,
    pub(crate) messages: Vec<Message>,
    /// The last exchange's calls that still lack a result.
    awaited: usize,
    /// Where that exchange is.
    exchange: usize,
    /// The size of each folder's instructions, by their path.
    instructed: BTreeMap<String, usize>,
    /// What the compactions so far have removed, in short.
    pub(crate) summary: String,
    revision: u64,
    request: String,
}

impl Conversation {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Framed { system, tools } => {
                (self.system, self.tools) = (system.clone(), tools.clone());
                self.rewritten();
            }
            Event::Said { text, images, .. } => {
                self.request.clone_from(text);
                self.messages.push(Message::Pinned { text: text.clone(), images: images.clone() });
            }
            Event::Instructed { path, text } => {
                self.instructed.insert(path.clone(), capstan_text::tokens::estimate(text));
                self.messages.push(Message::Pinned { text: text.clone(), images: Vec::new() });
            }
            Event::Retrieved { .. } => {
                self.messages.extend(event.prompt_text().map(|text| Message::Retrieved(text.into())))
            }
            Event::Replied { text, calls, replay, .. } => {
                (self.awaited, self.exchange) = (calls.len(), self.messages.len());
                let calls = calls.iter().map(|call| (call.clone(), Answer::default())).collect();
                self.messages.push(Message::Exchange { text: text.clone(), replay: replay.clone(), calls });
            }
            Event::CallFinished { call, result } if self.awaited > 0 => {
                if let Some(Message::Exchange { calls, .. }) = self.messages.get_mut(self.exchange)
                    && let Some((_, answer)) = calls.iter_mut().find(|(other, _)| other.id == *call)
                {
                    let (text, images) = (result.text.clone(), result.images.clone());
                    *answer = Answer { text, failed: result.failure.is_some(), images };
                    self.awaited -= 1;
                }
            }
            Event::Compacted { compaction } => {
                self.messages = compaction.cut.apply(&self.messages);
                self.messages.push(Message::Note(compaction.restatement.clone()));
                self.summary = compaction.summary.clone();
                self.rewritten();
            }
            _ => self.messages.extend(event.prompt_text().map(|text| Message::Note(text.into()))),
        }
    }

    /// Providers bind reasoning to all that came before it, so it cannot outlive a change there.
    fn rewritten(&mut self) {
        self.revision += 1;
        for message in &mut self.messages {
            if let Message::Exchange { replay, .. } = message {
                *replay = None;
            }
        }
    }

    /// The messages that are complete, and will stay as they are while [`Self::revision`] does.
    pub fn messages(&self) -> &[Message] {
        if self.awaited > 0 { &self.messages[..self.exchange] } else { &self.messages }
    }

    /// What a person said last.
    pub fn latest_request(&self) -> &str {
        &self.request
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn has_instructions(&self, path: &str) -> bool {
        self.instructed.contains_key(path)
    }

    pub fn instruction_tokens(&self) -> usize {
        self.instructed.values().sum()
    }
}
