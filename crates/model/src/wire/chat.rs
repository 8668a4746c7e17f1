//! Requests in the Chat Completions format, with the differences between the servers that speak it.

use reqwest::Url;
use serde_json::{Value, json};

use super::chat_stream::ChatStream;
use super::{Decoder, Input, Sampling, Wire, arguments_text, call_name, data_url, or_placeholder, with_fields};
use crate::ToolDefinition;
use crate::lower::Dialect;
use crate::provider::{Provider, Target};
use crate::replay::Part;

pub(super) struct Chat {
    target: Target,
    /// Rejects fields that it does not know.
    mistral_api: bool,
    /// Its chat template allows no user message straight after a result.
    mistral_model: bool,
    /// It allows no two user messages in a row.
    alternates: bool,
    deepseek: bool,
    /// Its reasoning models reject `max_tokens`.
    openai: bool,
}

impl Chat {
    pub fn new(target: &Target) -> Chat {
        let at = |domain: &str| target.base.host_str().is_some_and(|host| host.ends_with(domain));
        let name = target.model.to_lowercase();
        Chat {
            alternates: at("mistral.ai") || ["stral", "gemma", "deepseek"].iter().any(|family| name.contains(family)),
            target: target.clone(),
            mistral_api: at("mistral.ai"),
            mistral_model: at("mistral.ai") || name.contains("stral"),
            deepseek: target.provider == Provider::DeepSeek || at("deepseek.com"),
            openai: target.provider == Provider::Azure || at("openai.com") || at("openai.azure.com"),
        }
    }
}

pub(super) fn function(tool: &ToolDefinition) -> Value {
    json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema}})
}

pub(super) fn system_messages(system: &str) -> Value {
    if system.is_empty() { json!([]) } else { json!([{"role": "system", "content": system}]) }
}

fn with_words_joined(inputs: &[Input]) -> Vec<Input> {
    let mut joined: Vec<Input> = Vec::new();
    for input in inputs {
        match (joined.last_mut(), input) {
            (Some(Input::User { text, images }), Input::User { text: more, images: others }) => {
                text.extend(["\n\n", more]);
                images.extend_from_slice(others);
            }
            _ => joined.push(input.clone()),
        }
    }
    joined
}

impl Wire for Chat {
    fn url(&self) -> Url {
        self.target.url("chat/completions")
    }

    fn opening(&self, system: &str, tools: &[ToolDefinition]) -> Value {
        let mut body = json!({"model": self.target.model, "stream": true});
        if !self.mistral_api {
            body["stream_options"] = json!({"include_usage": true});
        }
        if self.target.provider == Provider::OpenRouter && self.target.model.starts_with("anthropic/") {
            body["cache_control"] = json!({"type": "ephemeral"});
        }
        if !tools.is_empty() {
            body["tools"] = tools.iter().map(function).collect();
            if self.target.provider == Provider::Qwen {
                body["parallel_tool_calls"] = true.into();
            }
        }

        body["messages"] = system_messages(system);
        body
    }

    fn inputs(&self, inputs: &[Input]) -> Vec<Value> {
        let mut messages: Vec<Value> = Vec::new();
        let joined = self.alternates.then(|| with_words_joined(inputs));
        for input in joined.as_deref().unwrap_or(inputs) {
            match input {
                Input::Result { id, text, .. } => {
                    messages.push(json!({"role": "tool", "tool_call_id": id, "content": or_placeholder(text)}));
                }
                Input::User { text, images } => {
                    if self.mistral_model && messages.last().is_some_and(|last| last["role"] == "tool") {
                        messages.push(json!({"role": "assistant", "content": "I have the results."}));
                    }
                    let mut content = Value::from(or_placeholder(text));
                    if !images.is_empty() {
                        let images =
                            images.iter().map(|i| json!({"type": "image_url", "image_url": {"url": data_url(i)}}));
                        content = [json!({"type": "text", "text": content})].into_iter().chain(images).collect();
                    }
                    messages.push(json!({"role": "user", "content": content}));
                }
            }
        }
        messages
    }

    fn assistant(&self, parts: &[Part<'_>]) -> Vec<Value> {
        let (mut message, mut calls) = (json!({"role": "assistant", "content": ""}), Vec::new());
        if self.deepseek {
            message["reasoning_content"] = "".into();
        }
        for part in parts {
            match part {
                Part::Opaque(fields) => message = with_fields(message, fields.as_object()),
                Part::Text(text, _) => message["content"] = (*text).into(),
                Part::Call { call, id, fields } => {
                    let function = json!({"name": call_name(&call.name), "arguments": arguments_text(call)});
                    calls.push(with_fields(json!({"id": id, "type": "function", "function": function}), *fields));
                }
            }
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        vec![message]
    }

    fn closing(&self, sampling: &Sampling<'_>) -> Value {
        let cap = if self.openai { "max_completion_tokens" } else { "max_tokens" };
        let mut fields = json!({cap: sampling.max_output});
        if let Some(schema) = sampling.reply_schema {
            fields["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}});
        }
        if let Some(temperature) = sampling.temperature.filter(|_| !self.openai) {
            fields["temperature"] = temperature.into();
        }
        if sampling.is_begun {
            (fields["continue_final_message"], fields["add_generation_prompt"]) = (true.into(), false.into());
        }
        fields
    }

    fn dialect(&self) -> Dialect {
        let grammar = self.target.provider.is_self_hosted();
        let hosted = !grammar || self.openai;
        Dialect { grammar, plain_names: self.target.model.contains("claude"), most_tools: hosted.then_some(128) }
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(ChatStream::default())
    }
}
