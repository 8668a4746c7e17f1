//! Calls that a model writes into its text, freely (`text` mode) or under a JSON schema (`schema` mode).

mod live;
mod schema;
mod text;
pub(crate) mod wording;

use serde_json::json;

pub(crate) use self::live::Live;
pub(crate) use self::text::MOST_CALLS;
use crate::fault::Fault;
use crate::wire::{Input, arguments_object, arguments_text};
use crate::{Call, ToolCalls, ToolDefinition};

const THINK: &str = "<think>";
const THINK_END: &str = "</think>";

/// The words and the calls in a complete reply.
pub(crate) fn read(mode: ToolCalls, reply: &str, tools: &[ToolDefinition]) -> Result<(String, Vec<Call>), Fault> {
    match mode {
        _ if tools.is_empty() => Ok((reply.into(), Vec::new())),
        ToolCalls::Schema if schema::is_json(reply) => schema::read(reply),
        // A server may ignore the schema, or fail to turn its model's written calls into native ones.
        _ => text::read(reply, tools, mode != ToolCalls::Native),
    }
}

/// The reply without the `<think>` block that it starts with.
pub(crate) fn after_thinking(reply: &str) -> &str {
    let opened = reply.trim_start().starts_with(THINK);
    match reply.split_once(THINK_END) {
        Some((_, rest)) if opened => rest.trim_start(),

        None if opened => "",
        _ => reply,
    }
}

/// An earlier reply as one text, or `None` in native mode.
pub(crate) fn render(mode: ToolCalls, text: &str, calls: &[Call]) -> Option<String> {
    let lines: Vec<String> = match mode {
        ToolCalls::Native => return None,
        ToolCalls::Text => {
            let calls = calls.iter().map(|call| wording::text_call(&call.name, &arguments_text(call)));
            (!text.is_empty()).then(|| text.to_owned()).into_iter().chain(calls).collect()
        }
        ToolCalls::Schema if calls.is_empty() => {
            vec![wording::schema_reply(text, wording::FINISH, json!({wording::ANSWER: text}))]
        }
        ToolCalls::Schema => {
            calls.iter().map(|call| wording::schema_reply(text, &call.name, arguments_object(call))).collect()
        }
    };
    Some(lines.join("\n"))
}

/// Chat templates without tools know only users and assistants, and many insist that they take turns.
pub(crate) fn as_one_message(mode: ToolCalls, inputs: &[Input]) -> Input {
    let (mut texts, mut all_images) = (Vec::new(), Vec::new());
    for input in inputs {
        match input {
            Input::User { text, images } => {
                texts.push(text.clone());
                all_images.extend_from_slice(images);
            }
            Input::Result { name, text, failed, .. } => texts.push(wording::result(mode, name, text, *failed)),
        }
    }
    Input::User { text: texts.join("\n\n"), images: all_images }
}
