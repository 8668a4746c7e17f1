//! OpenAI's Responses format, used without state on the server.

use std::collections::BTreeMap;

use reqwest::Url;
use serde_json::{Value, json};

use super::{
    Decoder, Draft, Finish, Input, Sampling, Wire, arguments_text, call_name, count, data_url, list, or_placeholder,
    pick, string, with_fields,
};
use crate::fault::{FILTERED, Fault};
use crate::lower::Dialect;
use crate::provider::Target;
use crate::replay::{Block, Part};
use crate::{Image, ToolDefinition, Usage};

const SMALLEST_OUTPUT: usize = 16;

pub(super) struct Responses(pub Target);

impl Wire for Responses {
    fn url(&self) -> Url {
        self.0.url("responses")
    }

    fn opening(&self, system: &str, tools: &[ToolDefinition]) -> Value {
        let (model, cache_key) = (&self.0.model, capstan_text::digest(system.as_bytes()));
        let mut body = json!({"model": model, "stream": true, "store": false, "prompt_cache_key": cache_key});
        // Models that do not reason reject the request for it.
        if !(model.starts_with("gpt-3") || model.starts_with("gpt-4") || model.contains("-chat")) {
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
        if !tools.is_empty() {
            // Strict is the default, and would make every optional parameter required.
            let tool = |t: &ToolDefinition| json!({"type": "function", "name": t.name, "description": t.description, "parameters": t.schema, "strict": false});
            body["tools"] = tools.iter().map(tool).collect();
        }
        if !system.is_empty() {
            body["instructions"] = system.into();
        }
        body["input"] = json!([]);
        body
    }

    fn inputs(&self, inputs: &[Input]) -> Vec<Value> {
        let image = |image: &Image| json!({"type": "input_image", "image_url": data_url(image), "detail": "auto"});
        let item = |input: &Input| match input {
            Input::User { text, images } => {
                let text = json!({"type": "input_text", "text": or_placeholder(text)});
                let content: Value = [text].into_iter().chain(images.iter().map(image)).collect();
                json!({"type": "message", "role": "user", "content": content})
            }
            Input::Result { id, text, .. } => {
                json!({"type": "function_call_output", "call_id": id, "output": or_placeholder(text)})
            }
        };
        inputs.iter().map(item).collect()
    }

    fn assistant(&self, parts: &[Part<'_>]) -> Vec<Value> {
        let item = |part: &Part<'_>| match part {
            Part::Opaque(item) => (*item).clone(),
            Part::Text(text, fields) => {
                let mut message =
                    with_fields(json!({"type": "message", "role": "assistant", "content": text}), *fields);
                if message.get("id").is_some() {
                    message["status"] = "completed".into();
                    message["content"] = json!([{"type": "output_text", "text": text, "annotations": []}]);
                }
                message
            }
            Part::Call { call, id, fields } => {
                let (name, arguments) = (call_name(&call.name), arguments_text(call));
                with_fields(
                    json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
                    *fields,
                )
            }
        };
        // Reasoning is rejected without the item that followed it.
        let end = parts.iter().rposition(|part| !matches!(part, Part::Opaque(_))).map_or(0, |last| last + 1);
        parts[..end].iter().map(item).collect()
    }

    fn closing(&self, sampling: &Sampling<'_>) -> Value {
        let mut fields = json!({"max_output_tokens": sampling.max_output.max(SMALLEST_OUTPUT)});
        if let Some(schema) = sampling.reply_schema {
            fields["text"] =
                json!({"format": {"type": "json_schema", "name": "reply", "schema": schema, "strict": false}});
        }
        fields
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(Stream::default())
    }

    fn dialect(&self) -> Dialect {
        Dialect { most_tools: Some(128), ..Dialect::default() }
    }
}

#[derive(Default)]
struct Stream {
    /// The items of the reply, by the server's index.
    items: BTreeMap<u64, Value>,
    /// Places in the draft's calls, by the same index.
    calls: BTreeMap<u64, usize>,
    /// The length of the text when the last message ended.
    settled_text: usize,
}

impl Decoder for Stream {
    fn event(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Fault> {
        let (index, delta) = (count(&event["output_index"]), string(&event["delta"]));
        match string(&event["type"]).trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => draft.text.push_str(delta),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => draft.reasoning.push_str(delta),
            "output_item.added" if event["item"]["type"] == "function_call" => self.item(index, &event["item"], draft),
            "output_item.done" => self.item(index, &event["item"], draft),
            "function_call_arguments.delta" => {
                if let Some(&place) = self.calls.get(&index) {
                    draft.calls[place].arguments.push_str(delta);
                }
            }
            "completed" | "incomplete" | "failed" => return self.finish(&event["response"], draft),
            "error" => return Err(Fault::of_event(event)),
            _ if !event["error"].is_null() => return Err(Fault::of_event(event)),
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, draft: &mut Draft) {
        let replayable = |item: &Value| item["type"] == "reasoning" && !string(&item["encrypted_content"]).is_empty();
        // Item ids only tie a message or a call to the reasoning before it.
        let ids: &[&str] = if self.items.values().any(replayable) { &["id", "phase"] } else { &["phase"] };
        let block = |item: &Value| match string(&item["type"]) {
            "message" => Some(Block::Text(pick(item, ids))),
            "function_call" => Some(Block::Call(string(&item["call_id"]).into(), pick(item, ids))),
            _ => replayable(item)
                .then(|| Block::Opaque(pick(item, &["type", "id", "summary", "encrypted_content"]).into())),
        };
        draft.blocks = self.items.values().filter_map(block).collect();
    }
}

impl Stream {
    /// A whole item is the last word: some servers send no deltas for it.
    fn item(&mut self, index: u64, item: &Value, draft: &mut Draft) {
        if item["type"] == "function_call" {
            let open = || draft.open_call(string(&item["call_id"]), string(&item["name"]), Default::default());
            let place = *self.calls.entry(index).or_insert_with(open);
            if !string(&item["arguments"]).is_empty() {
                draft.calls[place].arguments = string(&item["arguments"]).into();
            }
        } else if item["type"] == "message" && !self.items.contains_key(&index) {
            if draft.text.len() == self.settled_text {
                draft.text.extend(
                    list(&item["content"]).iter().flat_map(|part| [string(&part["text"]), string(&part["refusal"])]),
                );
            }
            self.settled_text = draft.text.len();
        }
        self.items.insert(index, item.clone());
    }

    fn finish(&mut self, response: &Value, draft: &mut Draft) -> Result<(), Fault> {
        let usage = &response["usage"];
        let cached = count(&usage["input_tokens_details"]["cached_tokens"]);
        draft.report(Usage { input: count(&usage["input_tokens"]), cached, output: count(&usage["output_tokens"]) });
        if self.items.is_empty() {
            (0..).zip(list(&response["output"])).for_each(|(index, item)| self.item(index, item, draft));
        }
        draft.finish = Some(match (string(&response["status"]), string(&response["incomplete_details"]["reason"])) {
            ("failed", _) => return Err(Fault::of_event(response)),
            (_, "content_filter") => {
                return Err(Fault::new(FILTERED, "the provider's content filter stopped the reply"));
            }
            ("incomplete", _) => Finish::Capped,
            _ => Finish::Complete,
        });
        draft.ended = true;
        Ok(())
    }
}
