//! Anthropic's Messages format.

use std::collections::BTreeMap;

use reqwest::Url;
use serde_json::{Value, json};

use super::{
    Decoder, Draft, Finish, Input, Sampling, Wire, append, arguments_object, call_name, count, or_placeholder, string,
};
use crate::fault::{FILTERED, Fault, Flaw, Kind};
use crate::lower::Dialect;
use crate::provider::Target;
use crate::replay::{Block, Fields, Part};
use crate::{Image, ToolDefinition, Usage};

pub(super) struct Anthropic(pub Target);

impl Wire for Anthropic {
    fn url(&self) -> Url {
        // Gateways publish their address the way that Anthropic's SDKs take it, without the version.
        self.0.root_url("v1/messages")
    }

    fn opening(&self, system: &str, tools: &[ToolDefinition]) -> Value {
        // The marker at the top moves with the last message, so no byte sent earlier has to change. The one on the
        // system text keeps it and the tools cached across compactions and tasks.
        let marker = json!({"type": "ephemeral"});
        let mut body = json!({"model": self.0.model, "stream": true, "cache_control": marker});
        if !tools.is_empty() {
            let tool =
                |t: &ToolDefinition| json!({"name": t.name, "description": t.description, "input_schema": t.schema});
            body["tools"] = tools.iter().map(tool).collect();
        }
        if !system.trim().is_empty() {
            body["system"] = json!([{"type": "text", "text": system, "cache_control": marker}]);
        }
        body["messages"] = json!([]);
        body
    }

    fn inputs(&self, inputs: &[Input]) -> Vec<Value> {
        let image = |i: &Image| json!({"type": "image", "source": {"type": "base64", "media_type": i.media_type, "data": i.base64}});
        let mut content = Vec::new();
        for input in inputs {
            match input {
                Input::User { text, images } => {
                    content.extend(images.iter().map(image));
                    content.push(json!({"type": "text", "text": or_placeholder(text)}));
                }
                Input::Result { id, text, failed, .. } => content.push(
                    json!({"type": "tool_result", "tool_use_id": id, "content": or_placeholder(text), "is_error": failed}),
                ),
            }
        }
        vec![json!({"role": "user", "content": content})]
    }

    fn assistant(&self, parts: &[Part<'_>]) -> Vec<Value> {
        let block = |part: &Part<'_>| match part {
            Part::Opaque(block) => (*block).clone(),
            Part::Text(text, _) => json!({"type": "text", "text": text}),
            Part::Call { call, id, .. } => {
                json!({"type": "tool_use", "id": id, "name": call_name(&call.name), "input": arguments_object(call)})
            }
        };
        vec![json!({"role": "assistant", "content": parts.iter().map(block).collect::<Value>()})]
    }

    fn closing(&self, sampling: &Sampling<'_>) -> Value {
        json!({"max_tokens": sampling.max_output})
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(Stream::default())
    }

    fn dialect(&self) -> Dialect {
        Dialect { plain_names: true, ..Dialect::default() }
    }

    fn binds_reasoning(&self) -> bool {
        true
    }
}

#[derive(Default)]
struct Stream {
    /// Places in the draft's blocks and calls, by the server's index.
    thoughts: BTreeMap<u64, usize>,
    calls: BTreeMap<u64, usize>,
    /// Uncached input, cache writes, cache reads and output. Later events repeat only some of them.
    counts: [u64; 4],
}

impl Decoder for Stream {
    fn event(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Fault> {
        let index = count(&event["index"]);
        match string(&event["type"]) {
            "message_start" => self.usage(&event["message"]["usage"], draft),
            "content_block_start" => self.start(index, &event["content_block"], draft),
            "content_block_delta" => self.delta(index, &event["delta"], draft),
            "message_delta" => {
                self.usage(&event["usage"], draft);
                draft.finish = finish(string(&event["delta"]["stop_reason"]))?.or(draft.finish);
            }
            "message_stop" => draft.ended = true,
            "error" => return Err(Fault::of_event(event)),
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, draft: &mut Draft) {
        // Thinking without a signature is rejected on the way back.
        let unsigned = |block: &Value| block["type"] == "thinking" && string(&block["signature"]).is_empty();
        draft.blocks.retain(|block| !matches!(block, Block::Opaque(block) if unsigned(block)));
    }
}

impl Stream {
    fn start(&mut self, index: u64, block: &Value, draft: &mut Draft) {
        match string(&block["type"]) {
            "text" => {
                draft.blocks.push(Block::Text(Fields::new()));
                draft.text.push_str(string(&block["text"]));
            }
            "tool_use" => {
                let place = draft.open_call(string(&block["id"]), string(&block["name"]), Fields::new());
                self.calls.insert(index, place);
                if block["input"].as_object().is_some_and(|input| !input.is_empty()) {
                    draft.calls[place].arguments = block["input"].to_string();
                }
            }
            "thinking" | "redacted_thinking" => {
                self.thoughts.insert(index, draft.blocks.len());
                draft.blocks.push(Block::Opaque(block.clone()));
            }
            _ => {}
        }
    }

    fn delta(&self, index: u64, delta: &Value, draft: &mut Draft) {
        draft.text.push_str(string(&delta["text"]));
        draft.reasoning.push_str(string(&delta["thinking"]));
        if let Some(&place) = self.calls.get(&index) {
            draft.calls[place].arguments.push_str(string(&delta["partial_json"]));
        }
        if let Some(Block::Opaque(block)) = self.thoughts.get(&index).map(|&place| &mut draft.blocks[place]) {
            for key in ["thinking", "signature"].into_iter().filter(|key| delta[key].is_string()) {
                append(block, key, string(&delta[key]));
            }
        }
    }

    fn usage(&mut self, usage: &Value, draft: &mut Draft) {
        let keys = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
        for (known, key) in self.counts.iter_mut().zip(keys).filter(|(_, key)| usage[key].is_u64()) {
            *known = count(&usage[key]);
        }
        let [fresh, written, cached, output] = self.counts;
        draft.report(Usage { input: fresh + written + cached, cached, output });
    }
}

fn finish(reason: &str) -> Result<Option<Finish>, Fault> {
    match reason {
        "" => Ok(None),
        "max_tokens" => Ok(Some(Finish::Capped)),
        "model_context_window_exceeded" => {
            Err(Fault::new(Kind::TooLong(None), "the reply ran into the end of the window"))
        }
        "refusal" => Err(Fault::new(FILTERED, "the model declined to answer")),
        "schema_enforcement_failed" => Err(Fault::spoiled(Flaw::Malformed, "the reply does not follow its schema")),
        _ => Ok(Some(Finish::Complete)),
    }
}
