//! Ollama's own chat format. Unlike its `/v1`, this can set the window and forbid cutting the prompt.

use reqwest::Url;
use serde_json::{Value, json};

use super::chat::{function, system_messages};
use super::{
    Decoder, Draft, Finish, Input, Sampling, Wire, arguments_object, call_name, count, list, string, with_fields,
};
use crate::fault::Fault;
use crate::lower::Dialect;
use crate::provider::Target;
use crate::replay::{Block, Fields, Part};
use crate::{ToolDefinition, Usage};

pub(super) struct Ollama {
    pub target: Target,
    pub window: usize,
}

impl Wire for Ollama {
    fn url(&self) -> Url {
        self.target.root_url("api/chat")
    }

    fn opening(&self, system: &str, tools: &[ToolDefinition]) -> Value {
        let mut body = json!({"model": self.target.model, "stream": true, "truncate": false, "shift": false});
        if !tools.is_empty() {
            body["tools"] = tools.iter().map(function).collect();
        }
        body["messages"] = system_messages(system);
        body
    }

    fn inputs(&self, inputs: &[Input]) -> Vec<Value> {
        let message = |input: &Input| match input {
            Input::User { text, images } if images.is_empty() => json!({"role": "user", "content": text}),
            Input::User { text, images } => {
                json!({"role": "user", "content": text, "images": images.iter().map(|i| &i.base64).collect::<Vec<_>>()})
            }
            Input::Result { name, text, .. } => json!({"role": "tool", "tool_name": call_name(name), "content": text}),
        };
        inputs.iter().map(message).collect()
    }

    fn assistant(&self, parts: &[Part<'_>]) -> Vec<Value> {
        let (mut message, mut calls) = (json!({"role": "assistant", "content": ""}), Vec::new());
        for part in parts {
            match part {
                Part::Opaque(fields) => message = with_fields(message, fields.as_object()),
                Part::Text(text, _) => message["content"] = (*text).into(),
                Part::Call { call, .. } => {
                    calls.push(
                        json!({"function": {"name": call_name(&call.name), "arguments": arguments_object(call)}}),
                    );
                }
            }
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        vec![message]
    }

    fn closing(&self, sampling: &Sampling<'_>) -> Value {
        let mut fields = json!({"options": {"num_ctx": self.window, "num_predict": sampling.max_output}});
        if let Some(schema) = sampling.reply_schema {
            fields["format"] = schema.clone();
        }
        if let Some(temperature) = sampling.temperature {
            fields["options"]["temperature"] = temperature.into();
        }
        fields
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(Stream)
    }

    fn dialect(&self) -> Dialect {
        Dialect { grammar: true, ..Dialect::default() }
    }

    /// Older versions ignore `truncate`.
    fn cuts_long_prompts(&self) -> bool {
        true
    }
}

struct Stream;

impl Decoder for Stream {
    fn event(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Fault> {
        if !event["error"].is_null() {
            return Err(Fault::of_event(event));
        }
        let message = &event["message"];
        draft.text.push_str(string(&message["content"]));
        draft.reasoning.push_str(string(&message["thinking"]));
        for call in list(&message["tool_calls"]) {
            let place = draft.open_call(string(&call["id"]), string(&call["function"]["name"]), Fields::new());
            let arguments = call["function"].get("arguments").filter(|arguments| !arguments.is_null());
            draft.calls[place].arguments = arguments.map(Value::to_string).unwrap_or_default();
        }
        if event["done"] == true {
            let (input, cached) = (count(&event["prompt_eval_count"]), count(&event["prompt_eval_cached_count"]));
            draft.report(Usage { input, cached, output: count(&event["eval_count"]) });
            draft.finish = Some(if event["done_reason"] == "length" { Finish::Capped } else { Finish::Complete });
            draft.ended = true;
        }
        Ok(())
    }

    fn end(&mut self, draft: &mut Draft) {
        if !draft.reasoning.is_empty() {
            draft.blocks.insert(0, Block::Opaque(json!({"thinking": draft.reasoning})));
        }
    }
}
