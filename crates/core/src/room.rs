//! How much of the model's window and of the budget the next request needs.

use capstan_text::tokens;

use crate::{Event, Note, State, Usage};

/// What a message costs beyond its text.
pub(crate) const FRAMING: usize = 12;
pub(crate) const IMAGE: usize = 1_600;
/// A request is not worth making with less room for the reply.
pub const LEAST_REPLY: u64 = 256;
/// A longer reply on a short turn has run away.
const SHORT_REPLY: u64 = 500;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Room {
    /// The size of the next request.
    pub context: usize,
    /// The part of it that is the system prompt and the tools.
    pub frame: usize,
    /// The last request's usage, while its cache can be expected to be warm.
    last: Usage,
    pub learned_window: Option<usize>,
    /// Refusals as too long since the last reply.
    pub overflows: usize,
    pub must_compact: bool,
    pub asked_to_compact: bool,
    pub just_compacted: bool,
    pub warned_at_budget: Option<u64>,
}

impl Room {
    pub fn add(&mut self, text: &str) {
        self.context += tokens::estimate(text) + FRAMING;
    }

    pub fn apply(&mut self, event: &Event, budget: u64) {
        if let Some(text) = event.prompt_text() {
            self.add(text);
        }
        match event {
            Event::Framed { system, tools } => {
                let definitions =
                    tools.iter().map(|tool| format!("{} {} {}", tool.name, tool.description, tool.schema));
                let frame = tokens::estimate(system) + definitions.map(|text| tokens::estimate(&text)).sum::<usize>();
                self.context = self.context.saturating_sub(self.frame) + frame;
                self.frame = frame;
            }
            Event::Said { images, .. } => self.context += IMAGE * images.len(),
            Event::Replied { text, calls, spent, .. } => {
                let (reported, estimated) = (spent.usage, self.context as u64);
                // A server's own count is better than ours, unless it plainly counts something else.
                if (estimated * 2 / 5..=estimated * 3 / 2).contains(&reported.input) {
                    self.context = reported.input as usize;
                }
                self.add(text);
                calls.iter().for_each(|call| self.add(&call.arguments));
                (self.last, self.overflows, self.just_compacted) = (reported, 0, false);
            }
            Event::Noted { note: Note::Budget, .. } => self.warned_at_budget = Some(budget),
            Event::Resumed { .. } | Event::Configured { .. } => {
                (self.last.cached, self.overflows, self.just_compacted) = (0, 0, false);
            }
            // Checks can take longer than a provider keeps its cache.
            Event::CheckQueued { .. } => self.last.cached = 0,
            Event::Overflowed { window } => {
                self.learned_window = Some(*window);
                self.overflows += 1;
                self.must_compact = true;
            }
            Event::Renewed => self.warned_at_budget = None,
            Event::Compacting { .. } => self.asked_to_compact = true,
            Event::Compacted { compaction } => {
                self.asked_to_compact = false;
                self.context = self.frame + compaction.tokens;
                (self.last, self.must_compact, self.just_compacted) = (Usage::default(), false, true);
            }
            _ => {}
        }
    }
}

impl State {
    /// The size past which a request leaves too little room for its reply.
    pub(crate) fn context_limit(&self) -> usize {
        self.window() - (self.window() / 5).min(32_000)
    }

    pub(crate) fn needs_compaction(&self) -> bool {
        let room = &self.room;
        room.must_compact || room.asked_to_compact || (room.context > self.context_limit() && !room.just_compacted)
    }

    /// What the budget leaves for a reply to a request that costs `input`, if that is enough for one.
    pub fn budget_left_after(&self, input: u64) -> Option<u64> {
        let left = self.terms.budget.checked_sub(self.spent().saturating_add(input))?;
        (left >= LEAST_REPLY).then_some(left)
    }

    /// What the next request is expected to cost, without its reply.
    pub fn request_cost(&self) -> u64 {
        let Room { context, last, .. } = self.room;
        Usage { input: last.input.max(context as u64), cached: last.cached, output: 0 }.cost()
    }

    /// The cap on the next reply, or `None` if the next request would pass the budget.
    pub(crate) fn reply_tokens(&self) -> Option<usize> {
        let left = self.budget_left_after(self.request_cost())?;
        let most = if self.is_on_a_short_turn() { left.min(SHORT_REPLY) } else { left };
        Some(most.min(self.window().saturating_sub(self.room.context) as u64).max(LEAST_REPLY) as usize)
    }
}
