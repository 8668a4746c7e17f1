//! Reads a Chat Completions stream, in all the dialects that servers send.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Decoder, Draft, Finish, append, count, list, pick, string};
use crate::Usage;
use crate::fault::{FILTERED, Fault};
use crate::replay::{Block, Fields};

#[derive(Default)]
pub(super) struct ChatStream {
    /// The place in the draft of the latest call with each of the server's indexes.
    places: BTreeMap<u64, usize>,
    /// The server's fields on each call.
    fields: Vec<Fields>,
    /// Reasoning goes back under the name that it came by.
    reasoning_field: Option<&'static str>,
    /// OpenRouter's signed reasoning.
    details: Vec<Value>,
}

impl Decoder for ChatStream {
    fn event(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Fault> {
        draft.report(usage(&event["x_groq"]["usage"]));
        draft.report(usage(&event["usage"]));
        draft.may_cut_prompt |= event["system_fingerprint"] == "fp_ollama";
        let choice = &event["choices"][0];
        // A server that does not stream sends the whole message in one piece.
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        self.reasoning(delta, draft);
        content(&delta["content"], draft);
        draft.text.push_str(string(&delta["refusal"]));
        for call in list(&delta["tool_calls"]) {
            self.call(call, draft);
        }
        if let Some(failed) = [event, choice].into_iter().find(|o| !o["error"].is_null() || o["object"] == "error") {
            return Err(Fault::of_event(failed));
        }
        draft.finish = match string(&choice["finish_reason"]) {
            "" => draft.finish,
            "length" | "max_tokens" | "model_length" => Some(Finish::Capped),
            "content_filter" => return Err(Fault::new(FILTERED, "the provider's content filter stopped the reply")),
            reason @ ("error" | "abort" | "network_error" | "insufficient_system_resource") => {
                return Err(Fault::unavailable(format!("the server ended the reply early ({reason})")));
            }
            _ => draft.finish.or(Some(Finish::Complete)),
        };
        Ok(())
    }

    fn end(&mut self, draft: &mut Draft) {
        let mut kept = Fields::new();
        if !self.details.is_empty() {
            kept.insert("reasoning_details".into(), std::mem::take(&mut self.details).into());
        } else if let Some(field) = self.reasoning_field {
            kept.insert(field.into(), draft.reasoning.as_str().into());
        }
        // Some servers number calls from 0 in every reply, and others reject an id that comes twice. Theirs are
        // kept only where a signature may refer to them.
        let signed = kept.contains_key("reasoning_details") || self.fields.iter().any(|fields| !fields.is_empty());
        let distinct = draft.calls.iter().map(|call| &call.id).collect::<BTreeSet<_>>().len() == draft.calls.len();
        let id = |id: &String| if signed && distinct { id.clone() } else { String::new() };
        let calls =
            draft.calls.iter().zip(self.fields.drain(..)).map(|(call, fields)| Block::Call(id(&call.id), fields));
        draft.blocks = (!kept.is_empty()).then(|| Block::Opaque(kept.into())).into_iter().chain(calls).collect();
    }
}

impl ChatStream {
    fn reasoning(&mut self, delta: &Value, draft: &mut Draft) {
        if let Some(field) =
            ["reasoning_content", "reasoning"].into_iter().find(|field| !string(&delta[field]).is_empty())
        {
            self.reasoning_field = Some(field);
            draft.reasoning.push_str(string(&delta[field]));
        }
        for piece in list(&delta["reasoning_details"]).iter().filter(|piece| piece.is_object()) {
            let continues = |last: &&mut Value| {
                last["type"] == piece["type"]
                    && last["index"] == piece["index"]
                    && piece["type"] != "reasoning.encrypted"
            };
            let Some(last) = self.details.last_mut().filter(continues) else {
                self.details.push(piece.clone());
                continue;
            };
            for (key, value) in piece.as_object().into_iter().flatten() {
                match key.as_str() {
                    "text" | "summary" => append(last, key, string(value)),
                    _ if value.is_null() || value == "" => {}
                    _ => last[key] = value.clone(),
                }
            }
        }
    }

    fn call(&mut self, piece: &Value, draft: &mut Draft) {
        let (id, name, index) = (string(&piece["id"]), string(&piece["function"]["name"]), piece["index"].as_u64());
        let known = index.map_or(draft.calls.len().checked_sub(1), |index| self.places.get(&index).copied());
        // Servers leave out the index, or give every call the same one: then a new id or name starts a new call.
        let known = known.filter(|&place| {
            let call = &draft.calls[place];
            let closed =
                || call.arguments.ends_with('}') && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
            let fresh_id = !id.is_empty() && id != call.id;
            let has_arguments = || !piece["function"]["arguments"].as_str().is_none_or(str::is_empty);
            let another = fresh_id || name != call.name || (has_arguments() && closed());
            name.is_empty() || call.name.is_empty() || !another
        });
        let place = known.unwrap_or_else(|| {
            self.fields.push(Fields::new());
            draft.open_call(id, name, Fields::new())
        });
        self.places.extend(index.map(|index| (index, place)));
        self.fields[place].extend(pick(piece, &["extra_content"]));
        let call = &mut draft.calls[place];
        if call.name.is_empty() {
            call.name = name.into();
        }
        match &piece["function"]["arguments"] {
            Value::String(text) => call.arguments.push_str(text),
            Value::Null => {}
            object => call.arguments = object.to_string(),
        }
    }
}

fn content(content: &Value, draft: &mut Draft) {
    draft.text.push_str(string(content));
    for part in list(content) {
        draft.text.push_str(string(&part["text"]));
        draft.reasoning.extend(list(&part["thinking"]).iter().map(|thought| string(&thought["text"])));
    }
}

fn usage(usage: &Value) -> Usage {
    let input = count(&usage["prompt_tokens"]);
    let cached = count(&usage["prompt_tokens_details"]["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"]));
    // Some providers count reasoning in the total only.
    let output = count(&usage["completion_tokens"]).max(count(&usage["total_tokens"]).saturating_sub(input));
    Usage { input, cached, output }
}
