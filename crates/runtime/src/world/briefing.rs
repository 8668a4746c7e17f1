//! What the model is told without asking: the frame, standing instructions and retrieved code.

use capstan_core::prompt::{self, Background};
use capstan_core::{Access, Event, Input, Span, Tool, own_tools};
use capstan_guidance::{Instructions, instructions_in};
use capstan_index::{Retrieval, Snippet};

use super::{Sight, World};
use crate::Error;

/// What the headings around the snippets and the map of the repository may take.
const WRAPPING_TOKENS: usize = 400;

impl World {
    /// The system prompt and the tools, unless the journal has them already.
    pub fn frame(&mut self, sight: Sight<'_>, again: bool) -> Vec<Event> {
        let tools: Vec<Tool> = self.tools.client.tools().map(definition).chain(own_tools()).collect();
        if !again && tools == sight.conversation.tools {
            return Vec::new();
        }
        let (setup, options) = (&sight.state.setup, &sight.state.terms.options);
        let (instructions, mut events) = match self.instructions(sight, "") {
            Ok(found) => (found.map(|found| prompt::instructions(&found.path, &found.text)), Vec::new()),
            Err(warning) => (None, vec![warning]),
        };
        let system = prompt::system(&Background {
            read_only: options.read_only,
            checks: &setup.checks,
            folder: &setup.folder,
            instructions: instructions.as_slice(),
            skills: &self.around.skills,
            context: options.context.as_deref(),
        });
        events.push(Event::Framed { system, tools });
        events.extend(self.reach(sight, &format!("{}/", setup.folder)));
        events
    }

    /// The instructions of the folders above `path` that the task comes to for the first time.
    pub(super) fn reach(&mut self, sight: Sight<'_>, path: &str) -> Vec<Event> {
        let mut events = Vec::new();
        for folder in path.match_indices('/').map(|(at, _)| &path[..at]) {
            if folder.is_empty() || !self.reached.insert(folder.into()) {
                continue;
            }
            match self.instructions(sight, folder) {
                Ok(Some(Instructions { path, text })) if !sight.conversation.has_instructions(&path) => {
                    events.push(Event::Instructed { text: prompt::instructions(&path, &text), path });
                }
                Ok(_) => {}
                Err(warning) => events.push(warning),
            }
        }
        events
    }

    /// They are read from the checkout, so that a task in a worktree cannot write its own.
    #[allow(clippy::result_large_err)]
    fn instructions(&self, sight: Sight<'_>, folder: &str) -> Result<Option<Instructions>, Event> {
        let max_tokens = sight.state.window() / if folder.is_empty() { 4 } else { 8 };
        instructions_in(&self.place.checkout, folder, &self.around.deny, max_tokens)
            .map_err(|error| Event::Warned { text: format!("The model does not get these instructions: {error}") })
    }

    pub(super) fn retrieve(
        &mut self,
        sight: Sight<'_>,
        query: &str,
        max_tokens: usize,
        first: bool,
    ) -> Result<Vec<Input>, Error> {
        let root = if self.files.is_some() { &sight.state.setup.workspace } else { &self.place.checkout };
        let shown = |snippet: &Snippet| sight.state.has_shown(&span(snippet));
        let room = max_tokens.saturating_sub(WRAPPING_TOKENS);
        let Retrieval { snippets, map } = match capstan_index::retrieve(root, &self.around.deny, query, room, &shown) {
            Ok(retrieval) => retrieval,
            Err(error) => {
                let warning = Event::Warned { text: format!("No code was retrieved: {error}") };
                return Ok([warning, Event::Retrieved { text: String::new(), spans: Vec::new() }]
                    .map(Input::Record)
                    .into());
            }
        };
        let spans: Vec<Span> = snippets.iter().map(span).collect();
        let texts = snippets.iter().map(|snippet| snippet.text.as_str());
        let text = prompt::retrieved(if first { &map } else { "" }, spans.iter().zip(texts));
        let mut events: Vec<Event> = spans.iter().flat_map(|span| self.reach(sight, &span.path)).collect();
        // The model has not seen lines from which a secret is taken.
        let intact = snippets.iter().filter(|snippet| sight.redactor.redact(&snippet.text) == snippet.text);
        events.push(Event::Retrieved { text, spans: intact.map(span).collect() });
        Ok(events.into_iter().map(Input::Record).collect())
    }
}

fn span(snippet: &Snippet) -> Span {
    let (path, digest) = (snippet.path.clone(), snippet.digest.clone());
    Span { path, digest, first: snippet.start_line, last: snippet.end_line, total: snippet.total_lines }
}

fn definition(tool: &capstan_mcp::Tool) -> Tool {
    let access = match (tool.read_only, tool.idempotent) {
        (true, true) => Access::Read,
        (true, false) => Access::Poll,
        (false, _) => Access::Change,
    };
    Tool { name: tool.name.clone(), description: tool.description.clone(), schema: tool.schema.clone(), access }
}
