//! Shows a reply while it arrives, without its markup, and watches it for loops.

use super::text::{LABELS, TAGS};
use super::{THINK, THINK_END};
use crate::message::Listener;
use crate::repetition::Watch;
use crate::wire::Draft;
use crate::{Progress, ToolCalls};

/// The same call this many times running is a loop.
const MOST_EQUAL_CALLS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Start,
    Thinking,
    /// Between a `<think>` block and what follows it.
    Thought,
    Words,
    /// A call may have begun, so nothing more is shown until the reply is whole.
    Held,
}

pub(crate) struct Live {
    mode: ToolCalls,
    marks: Vec<&'static str>,
    /// Whether a loop inside a `schema` reply stops it. Only the first does, since a file may really look like that.
    wary: bool,
    stage: Stage,
    /// How much of the text and of the reasoning has been dealt with.
    text_at: usize,
    reasoning_at: usize,
    shown: String,
    text_watch: Watch,
    reasoning_watch: Watch,
}

impl Live {
    pub fn new(mode: ToolCalls, has_tools: bool, wary: bool) -> Live {
        let labels = LABELS.into_iter().filter(|_| mode == ToolCalls::Text);
        let marks = TAGS.into_iter().chain(labels).filter(|_| has_tools).collect();
        let (text_at, reasoning_at, shown, text_watch, reasoning_watch) = Default::default();
        Live { mode, marks, wary, stage: Stage::Start, text_at, reasoning_at, shown, text_watch, reasoning_watch }
    }

    pub fn show(&mut self, draft: &Draft, listener: &mut Listener<'_>) {
        if self.reasoning_at < draft.reasoning.len() {
            listener(Progress::Reasoning(&draft.reasoning[self.reasoning_at..]));
            self.reasoning_at = draft.reasoning.len();
        }
        loop {
            let stage = self.stage;
            self.text_at += self.advance(&draft.text[self.text_at..], listener);
            if self.stage == stage {
                return;
            }
        }
    }

    /// Shows what was held back of the final `text`.
    pub fn finish(&self, text: &str, listener: &mut Listener<'_>) {
        if let Some(rest) = text.strip_prefix(&self.shown).filter(|rest| !rest.is_empty()) {
            listener(Progress::Text(rest));
        }
    }

    /// Deals with what it can of `fresh` in the present stage, and returns how many bytes that was.
    fn advance(&mut self, fresh: &str, listener: &mut Listener<'_>) -> usize {
        let (trimmed, mut reason) = (fresh.trim_start(), |text: &str| {
            if !text.is_empty() {
                listener(Progress::Reasoning(text));
            }
        });
        let (used, next) = match self.stage {
            Stage::Start if trimmed.starts_with(THINK) => (fresh.len() - trimmed.len() + THINK.len(), Stage::Thinking),
            Stage::Start if THINK.starts_with(trimmed) => (0, Stage::Start),
            Stage::Start => (0, Stage::Words),
            Stage::Thinking => {
                let (clear, found) = before_mark(fresh, &[THINK_END]);
                reason(&fresh[..clear]);
                if found { (clear + THINK_END.len(), Stage::Thought) } else { (clear, Stage::Thinking) }
            }
            Stage::Thought => {
                (fresh.len() - trimmed.len(), if trimmed.is_empty() { Stage::Thought } else { Stage::Words })
            }
            Stage::Words if self.mode == ToolCalls::Schema => {
                reason(fresh);
                (fresh.len(), Stage::Words)
            }
            Stage::Words => {
                let (clear, found) = before_mark(fresh, &self.marks);
                if clear > 0 {
                    listener(Progress::Text(&fresh[..clear]));
                    self.shown.push_str(&fresh[..clear]);
                }
                (clear, if found { Stage::Held } else { Stage::Words })
            }
            Stage::Held => (0, Stage::Held),
        };
        self.stage = next;
        used
    }

    /// Whether the model is going round in circles. Arguments may repeat freely: the output limit bounds them.
    pub fn is_looping(&mut self, draft: &Draft) -> bool {
        let in_text = self.text_watch.looping(&draft.text).is_some_and(|block| match self.stage {
            Stage::Words if self.mode == ToolCalls::Schema => self.wary,
            Stage::Held => self.marks.iter().any(|mark| block.contains(mark)),
            _ => true,
        });
        // The last call is still arriving.
        let whole = draft.calls.split_last().and_then(|(_, whole)| whole.last_chunk::<MOST_EQUAL_CALLS>());
        let in_calls = whole
            .is_some_and(|calls| calls.iter().all(|c| c.name == calls[0].name && c.arguments == calls[0].arguments));
        in_text || in_calls || self.reasoning_watch.looping(&draft.reasoning).is_some()
    }
}

/// How much of `text` is surely before any mark, and whether a whole mark follows it.
fn before_mark(text: &str, marks: &[&str]) -> (usize, bool) {
    let mut places = text.char_indices().map(|(at, _)| at);
    let place =
        places.find(|&at| marks.iter().any(|mark| text[at..].starts_with(mark) || mark.starts_with(&text[at..])));
    place.map_or((text.len(), false), |at| (at, marks.iter().any(|mark| text[at..].starts_with(mark))))
}
