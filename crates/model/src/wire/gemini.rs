//! Google's `streamGenerateContent` format.

use reqwest::Url;
use serde_json::{Value, json};

use super::{
    Decoder, Draft, Finish, Input, Sampling, Wire, arguments_object, call_name, count, list, or_placeholder, pick,
    string, with_fields,
};
use crate::fault::{FILTERED, Fault, Flaw};
use crate::lower::Dialect;
use crate::provider::Target;
use crate::replay::{Block, Part};
use crate::{Image, ToolDefinition, Usage};

const SIGNATURE: &str = "thoughtSignature";
/// Google's stand-in for the signature of a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) struct Gemini(pub Target);

impl Gemini {
    fn model(&self) -> &str {
        self.0.model.trim_start_matches("models/")
    }
}

impl Wire for Gemini {
    fn url(&self) -> Url {
        self.0.url(&format!("models/{}:streamGenerateContent?alt=sse", self.model()))
    }

    fn opening(&self, system: &str, tools: &[ToolDefinition]) -> Value {
        let mut body = json!({});
        if !system.is_empty() {
            body["systemInstruction"] = json!({"parts": [{"text": system}]});
        }
        if !tools.is_empty() {
            let tool = |t: &ToolDefinition| json!({"name": t.name, "description": t.description, "parametersJsonSchema": t.schema});
            body["tools"] = json!([{"functionDeclarations": tools.iter().map(tool).collect::<Value>()}]);
        }
        body["contents"] = json!([]);
        body
    }

    fn inputs(&self, inputs: &[Input]) -> Vec<Value> {
        let image = |image: &Image| json!({"inlineData": {"mimeType": image.media_type, "data": image.base64}});
        let (mut results, mut words) = (Vec::new(), Vec::new());
        for input in inputs {
            match input {
                Input::User { text, images } => {
                    words.extend(images.iter().map(image));
                    words.push(json!({"text": or_placeholder(text)}));
                }
                Input::Result { id, theirs, name, text, failed } => {
                    let key = if *failed { "error" } else { "output" };
                    let response = json!({"name": call_name(name), "response": {key: text}});
                    results.push(json!({"functionResponse": with_id(response, theirs.then_some(id))}));
                }
            }
        }
        // The turn after calls must hold one response for each, and nothing else.
        [results, words]
            .into_iter()
            .filter(|parts| !parts.is_empty())
            .map(|parts| json!({"role": "user", "parts": parts}))
            .collect()
    }

    fn assistant(&self, parts: &[Part<'_>]) -> Vec<Value> {
        let part = |part: &Part<'_>| match part {
            Part::Opaque(part) => (*part).clone(),
            Part::Text(text, fields) => with_fields(json!({"text": text}), *fields),
            Part::Call { call, id, fields } => {
                let function = json!({"name": call_name(&call.name), "args": arguments_object(call)});
                with_fields(json!({"functionCall": with_id(function, (*id != call.id).then_some(id))}), *fields)
            }
        };
        let mut parts: Vec<Value> = parts.iter().map(part).collect();
        if let Some(first) = parts.iter_mut().find(|part| part.get("functionCall").is_some())
            && first.get(SIGNATURE).is_none()
        {
            first[SIGNATURE] = NO_SIGNATURE.into();
        }
        vec![json!({"role": "model", "parts": parts})]
    }

    fn closing(&self, sampling: &Sampling<'_>) -> Value {
        let mut config = json!({"maxOutputTokens": sampling.max_output});
        // Thoughts keep the stream from going silent. Models that have none reject the request for them.
        if !["gemini-1", "gemini-2.0", "gemma"].iter().any(|old| self.model().starts_with(old)) {
            config["thinkingConfig"] = json!({"includeThoughts": true});
        }
        if let Some(schema) = sampling.reply_schema {
            config["responseMimeType"] = "application/json".into();
            config["responseJsonSchema"] = schema.clone();
        }
        json!({"generationConfig": config})
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(Stream)
    }

    fn dialect(&self) -> Dialect {
        Dialect { most_tools: Some(512), ..Dialect::default() }
    }
}

/// Calls are matched by order. An id goes back only if Gemini gave one.
fn with_id(mut object: Value, id: Option<impl AsRef<str>>) -> Value {
    if let Some(id) = id {
        object["id"] = id.as_ref().into();
    }
    object
}

struct Stream;

impl Decoder for Stream {
    fn event(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Fault> {
        if !event["error"].is_null() {
            return Err(Fault::of_event(event));
        }
        let usage = |key: &str| count(&event["usageMetadata"][key]);
        let output = usage("candidatesTokenCount") + usage("thoughtsTokenCount");
        draft.report(Usage { input: usage("promptTokenCount"), cached: usage("cachedContentTokenCount"), output });
        if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
            return Err(Fault::new(FILTERED, format!("the provider blocked the request ({reason:?})")));
        }
        let candidate = &event["candidates"][0];
        for part in list(&candidate["content"]["parts"]) {
            take(part, draft);
        }
        draft.finish = finish(string(&candidate["finishReason"]))?.or(draft.finish);
        Ok(())
    }
}

fn take(part: &Value, draft: &mut Draft) {
    let signature = pick(part, &[SIGNATURE]);
    if let Some(call) = part.get("functionCall") {
        let place = draft.open_call(string(&call["id"]), string(&call["name"]), signature);
        draft.calls[place].arguments = call.get("args").map(Value::to_string).unwrap_or_default();
    } else if part["thought"] == true {
        draft.reasoning.push_str(string(&part["text"]));
        draft.blocks.extend((!signature.is_empty()).then(|| Block::Opaque(part.clone())));
    } else {
        draft.text.push_str(string(&part["text"]));
        // The text comes in many parts, and its signature on any of them.
        match draft.blocks.iter_mut().find(|block| matches!(block, Block::Text(_))) {
            Some(Block::Text(fields)) => fields.extend(signature),
            _ => draft.blocks.push(Block::Text(signature)),
        }
    }
}

fn finish(reason: &str) -> Result<Option<Finish>, Fault> {
    let why = || format!("the provider stopped the reply ({reason:?})");
    match reason {
        "" | "FINISH_REASON_UNSPECIFIED" => Ok(None),
        "STOP" => Ok(Some(Finish::Complete)),
        "MAX_TOKENS" | "CONTINUATION" => Ok(Some(Finish::Capped)),
        "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL" | "TOO_MANY_TOOL_CALLS" | "OTHER" => {
            Err(Fault::spoiled(Flaw::Malformed, why()))
        }
        _ => Err(Fault::new(FILTERED, why())),
    }
}
