//! A reply while it is still arriving.

use crate::replay::{Block, Fields};
use crate::{Call, Usage};

#[derive(Default)]
pub(crate) struct Draft {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<Call>,
    pub blocks: Vec<Block>,
    pub usage: Option<Usage>,
    pub finish: Option<Finish>,
    /// The last event of the protocol has come.
    pub ended: bool,
    /// The server is one that shortens a long prompt without a word.
    pub may_cut_prompt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finish {
    Complete,
    /// The output limit stopped the model.
    Capped,
}

impl Draft {
    /// Starts a call, and returns its place in `calls`.
    pub fn open_call(&mut self, id: &str, name: &str, fields: Fields) -> usize {
        self.blocks.push(Block::Call(id.into(), fields));
        self.calls.push(Call { id: id.into(), name: name.into(), arguments: String::new() });
        self.calls.len() - 1
    }

    /// Takes the server's counts, unless they are blank.
    pub fn report(&mut self, usage: Usage) {
        if usage.input > 0 {
            self.usage = Some(Usage { cached: usage.cached.min(usage.input), ..usage });
        }
    }

    /// Everything that the model has written.
    pub fn output(&self) -> impl Iterator<Item = &str> {
        let calls = self.calls.iter().flat_map(|call| [&call.name, &call.arguments]);
        [&self.text, &self.reasoning].into_iter().chain(calls).map(String::as_str)
    }

    pub fn size(&self) -> usize {
        self.output().map(str::len).sum()
    }

    pub fn produced(&self) -> bool {
        self.size() > 0
    }
}
