//! A conversation as the bytes of a request, so that each request extends the last and costs one copy.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use capstan_text::{digest, tokens};
use serde_json::Value;

use crate::replay::{self, Part};
use crate::wire::{Input, Wire};
use crate::written::{self, wording};
use crate::{Begun, Call, Message, ToolCalls, ToolDefinition, lower};

/// Providers charge about this much for a screenshot.
const IMAGE_TOKENS: usize = 1_600;
const TOKENS_PER_MESSAGE: usize = 4;

/// Made by [`Model::conversation`](crate::Model::conversation), and good only for that model.
#[derive(Clone)]
pub struct Conversation {
    wire: Arc<dyn Wire>,
    pub(crate) mode: ToolCalls,
    pub(crate) tools: Vec<ToolDefinition>,
    set_aside: Vec<(String, String)>,
    pub(crate) reply_schema: Option<Value>,
    /// The request up to the end of the last reply, with the list of messages left open.
    settled: Vec<u8>,
    /// Names the model and, where reasoning is bound to what came before it, all of `settled`.
    origin: String,
    /// What has been said since the last reply. Most formats want it in one message, so it settles together.
    inputs: Vec<Input>,
    encoded_inputs: OnceLock<Vec<u8>>,
    /// The provider's ids for the calls of the last reply, by ours.
    their_ids: BTreeMap<String, String>,
    /// An estimate of the whole prompt.
    pub(crate) tokens: usize,
    pub(crate) begun: Option<Begun>,
    /// A reply that cannot be used ends the request, as [`Failure::Spoiled`](crate::Failure::Spoiled).
    pub has_one_chance: bool,
}

impl Conversation {
    pub(crate) fn new(
        model: &str,
        wire: Arc<dyn Wire>,
        mode: ToolCalls,
        system: &str,
        tools: &[ToolDefinition],
    ) -> Self {
        let (tools, set_aside) = lower::tools(tools, mode, wire.as_ref());
        // Providers reject native calls in a request that offers no tools, so earlier ones are written out.
        let mode = if tools.is_empty() { ToolCalls::Text } else { mode };
        let (system, native, reply_schema) = match mode {
            _ if tools.is_empty() => (system.into(), &[][..], None),
            ToolCalls::Native => (system.into(), tools.as_slice(), None),
            ToolCalls::Text => (wording::text_system(system, &tools), &[][..], None),
            ToolCalls::Schema => (wording::schema_system(system, &tools), &[][..], Some(wording::reply_schema(&tools))),
        };
        let tokens = tokens::estimate(&system) + tokens::estimate(&serde_json::to_string(native).unwrap_or_default());
        let opening = wire.opening(&system, native).to_string();
        let settled = opening.strip_suffix("]}").unwrap_or(&opening).as_bytes().to_vec();
        // One name may stand for a model behind another host or format, which cannot read this one's reasoning.
        let url = wire.url();
        let format = url.path().rsplit('/').next().unwrap_or_default();
        let model = format!("{model} {} {format}", url.host_str().unwrap_or_default());
        let origin = if wire.binds_reasoning() { chained(&model, &settled) } else { model };
        let (inputs, encoded_inputs, their_ids) = Default::default();
        Conversation {
            wire,
            mode,
            tools,
            set_aside,
            reply_schema,
            settled,
            origin,
            inputs,
            encoded_inputs,
            their_ids,
            tokens,
            begun: None,
            has_one_chance: false,
        }
    }

    pub fn push(&mut self, message: &Message) {
        self.tokens += TOKENS_PER_MESSAGE;
        let input = match message {
            Message::Assistant { text, calls, replay } => return self.push_reply(text, calls, replay.as_deref()),
            Message::User { text, images } => {
                self.tokens += tokens::estimate(text) + images.len() * IMAGE_TOKENS;
                Input::User { text: text.clone(), images: images.clone() }
            }
            Message::Result { id, name, text, failed } => {
                self.tokens += tokens::estimate(text);
                let theirs = self.their_ids.get(id);
                let id = theirs.unwrap_or(id).clone();
                Input::Result { id, theirs: theirs.is_some(), name: name.clone(), text: text.clone(), failed: *failed }
            }
        };
        // Results must follow their calls directly, whatever was said while they ran.
        let is_result = |input: &Input| matches!(input, Input::Result { .. });
        let place = if is_result(&input) { self.inputs.partition_point(is_result) } else { self.inputs.len() };
        self.inputs.insert(place, input);
        self.encoded_inputs.take();
    }

    /// Starts the next reply for the model. Only one that [is small](crate::Model::is_small) takes that.
    pub fn begin_reply(&mut self, begun: Begun) {
        self.tokens += tokens::estimate(&begun.text);
        self.begun = Some(begun);
    }

    /// The tools that the model is not offered, each with the reason.
    pub fn set_aside(&self) -> &[(String, String)] {
        &self.set_aside
    }

    fn push_reply(&mut self, text: &str, calls: &[Call], replay: Option<&str>) {
        // A compaction may remove what was said between two replies. Gemini and many chat templates reject that.
        if self.inputs.is_empty() {
            self.push(&Message::User { text: wording::GO_ON.into(), images: Vec::new() });
        }
        self.tokens +=
            tokens::estimate(text) + calls.iter().map(|call| tokens::estimate(&call.arguments)).sum::<usize>();
        let blocks = replay::unpack(replay, || self.origin());
        let written = written::render(self.mode, text, calls);
        let mut parts = match &written {
            Some(text) => replay::weave(text, &[], &blocks),
            None => replay::weave(text, calls, &blocks),
        };
        if parts.iter().all(|part| matches!(part, Part::Opaque(_))) {
            parts = vec![Part::Text(wording::EMPTY_REPLY, None)];
        }
        let ids = parts.iter().filter_map(|part| match part {
            Part::Call { call, id, .. } if *id != call.id => Some((call.id.clone(), id.to_string())),
            _ => None,
        });
        self.their_ids = ids.collect();
        let inputs = self.encoded_inputs.take().unwrap_or_else(|| self.encode(&self.inputs));
        self.inputs.clear();
        let start = self.settled.len();
        extend_list(&mut self.settled, &inputs);
        extend_list(&mut self.settled, &items(&self.wire.assistant(&parts)));
        if self.wire.binds_reasoning() {
            self.origin = chained(&self.origin, &self.settled[start..]);
        }
    }

    /// What the next reply's reasoning belongs to.
    pub(crate) fn origin(&self) -> String {
        if self.wire.binds_reasoning() { chained(&self.origin, self.encoded_inputs()) } else { self.origin.clone() }
    }

    /// The whole request. A `note` ends the conversation for this request only.
    pub(crate) fn body(&self, note: Option<&str>, closing: &Value) -> Vec<u8> {
        let noted = note.map(|note| {
            let note = Input::User { text: note.into(), images: Vec::new() };
            self.encode(&[self.inputs.as_slice(), &[note]].concat())
        });
        let (inputs, closing) = (noted.as_deref().unwrap_or_else(|| self.encoded_inputs()), closing.to_string());
        let mut body = Vec::with_capacity(self.settled.len() + inputs.len() + closing.len() + 2);
        body.extend_from_slice(&self.settled);
        extend_list(&mut body, inputs);
        if let Some(begun) = &self.begun {
            extend_list(&mut body, &items(&self.wire.assistant(&[Part::Text(&begun.text, None)])));
        }
        body.extend_from_slice(b"],");
        body.extend_from_slice(&closing.as_bytes()[1..]);
        body
    }

    fn encoded_inputs(&self) -> &[u8] {
        self.encoded_inputs.get_or_init(|| self.encode(&self.inputs))
    }

    fn encode(&self, inputs: &[Input]) -> Vec<u8> {
        match self.mode {
            _ if inputs.is_empty() => Vec::new(),
            ToolCalls::Native => items(&self.wire.inputs(inputs)),
            mode => items(&self.wire.inputs(&[written::as_one_message(mode, inputs)])),
        }
    }
}

fn chained(before: &str, bytes: &[u8]) -> String {
    digest(format!("{before} {}", digest(bytes)).as_bytes())
}

/// The JSON of a list, without its brackets.
fn items(values: &[Value]) -> Vec<u8> {
    let mut json = serde_json::to_vec(values).unwrap_or_default();
    json.pop();
    json.drain(..json.len().min(1));
    json
}

fn extend_list(list: &mut Vec<u8>, items: &[u8]) {
    if !items.is_empty() && list.last() != Some(&b'[') {
        list.push(b',');
    }
    list.extend_from_slice(items);
}
