//! The providers' wire formats. Each turns messages into JSON and events into a draft, and knows nothing else.

mod anthropic;
mod chat;
mod chat_stream;
mod draft;
mod gemini;
mod ollama;
mod responses;

use std::borrow::Cow;

use reqwest::Url;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

pub(crate) use self::draft::{Draft, Finish};
use crate::fault::Fault;
use crate::lower::Dialect;
use crate::provider::{Provider, Target};
use crate::replay::{Fields, Part};
use crate::{Call, Image, ToolDefinition};

pub(crate) trait Wire: Send + Sync {
    fn url(&self) -> Url;
    /// The fields that are the same in every request of a conversation. The last is the list of messages.
    fn opening(&self, system: &str, tools: &[ToolDefinition]) -> Value;
    /// The messages for everything said between two replies.
    fn inputs(&self, inputs: &[Input]) -> Vec<Value>;
    fn assistant(&self, parts: &[Part<'_>]) -> Vec<Value>;
    /// The fields that may change from one try to the next.
    fn closing(&self, sampling: &Sampling<'_>) -> Value;
    fn decoder(&self) -> Box<dyn Decoder>;
    fn dialect(&self) -> Dialect;
    /// Whether reasoning is valid only after exactly the messages that it was written after.
    fn binds_reasoning(&self) -> bool {
        false
    }
    /// Whether the server may shorten a prompt that does not fit, rather than reject it.
    fn cuts_long_prompts(&self) -> bool {
        false
    }
}

/// What bounds one reply.
pub(crate) struct Sampling<'a> {
    pub max_output: usize,
    pub reply_schema: Option<&'a Value>,
    /// For replies under a schema, and begun ones. Hosted reasoning models take none.
    pub temperature: Option<f64>,
    /// The last message is the start of the reply.
    pub is_begun: bool,
}

pub(crate) trait Decoder: Send {
    fn event(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Fault>;
    /// Runs once, when the reply is complete.
    fn end(&mut self, _draft: &mut Draft) {}
}

/// Something that the model is told.
#[derive(Clone)]
pub(crate) enum Input {
    User {
        text: String,
        images: Vec<Image>,
    },
    /// `id` is the one that the call was sent with; `theirs` says that the provider chose it.
    Result {
        id: String,
        theirs: bool,
        name: String,
        text: String,
        failed: bool,
    },
}

pub(crate) fn for_target(target: Target, is_ollama: bool, window: usize) -> Box<dyn Wire> {
    match target.provider {
        provider if is_ollama || provider == Provider::Ollama => Box::new(ollama::Ollama { target, window }),
        // Azure's older addresses, one for each deployment, have no Responses.
        Provider::OpenAi | Provider::Azure if !target.base.path().contains("/deployments/") => {
            Box::new(responses::Responses(target))
        }
        Provider::Anthropic => Box::new(anthropic::Anthropic(target)),
        Provider::Gemini => Box::new(gemini::Gemini(target)),
        _ => Box::new(chat::Chat::new(&target)),
    }
}

/// Providers reject a conversation in which any arguments are not a JSON object, so others go back inside one.
pub(crate) fn arguments_text(call: &Call) -> Cow<'_, str> {
    let text = call.arguments.as_str();
    if text.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok() {
        return text.into();
    }
    arguments_object(call).to_string().into()
}

pub(crate) fn arguments_object(call: &Call) -> Value {
    match serde_json::from_str(&call.arguments) {
        Ok(object @ Value::Object(_)) => object,
        _ if call.arguments.trim().is_empty() => json!({}),
        _ => json!({"invalid_json": call.arguments}),
    }
}

/// A model may call a name that no tool could have, and the provider would reject it on the way back.
fn call_name(name: &str) -> Cow<'_, str> {
    if crate::lower::is_tool_name(name) { name.into() } else { "invalid_tool_name".into() }
}

/// Several providers reject empty content.
fn or_placeholder(text: &str) -> &str {
    if text.trim().is_empty() { "(empty)" } else { text }
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

fn with_fields(mut object: Value, fields: Option<&Fields>) -> Value {
    if let (Value::Object(object), Some(fields)) = (&mut object, fields) {
        object.extend(fields.clone());
    }
    object
}

/// Those of `keys` that `object` has a value for.
fn pick(object: &Value, keys: &[&str]) -> Fields {
    keys.iter().filter(|key| !object[key].is_null()).map(|key| (key.to_string(), object[key].clone())).collect()
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn count(value: &Value) -> u64 {
    // No real count comes near the bound, and sums of bounded counts cannot overflow.
    value.as_u64().unwrap_or(0).min(u64::from(u32::MAX))
}

/// Adds a streamed piece to a string field.
fn append(object: &mut Value, key: &str, piece: &str) {
    match object.as_object_mut().map(|object| object.entry(key).or_insert(Value::Null)) {
        Some(Value::String(text)) => text.push_str(piece),
        Some(other) => *other = piece.into(),
        None => {}
    }
}
