//! Takes secrets out of an event before the journal, the model or a screen gets it.

use std::borrow::Cow;

use capstan_core::Event;
use capstan_text::Redactor;
use serde_json::Value;

/// The event as it may be kept, and its JSON. Going through JSON covers every text of every event, also future ones.
pub(crate) fn redacted(redactor: &Redactor, event: Event) -> Result<(Event, Vec<u8>), serde_json::Error> {
    let mut value = serde_json::to_value(&event)?;
    let changed = walk(redactor, "", &mut value);
    let json = serde_json::to_vec(&value)?;
    Ok((if changed { serde_json::from_value(value)? } else { event }, json))
}

fn walk(redactor: &Redactor, key: &str, value: &mut Value) -> bool {
    match value {
        Value::String(_) if key == "base64" => false,
        Value::String(text) => {
            let Cow::Owned(clean) = redactor.redact(text) else { return false };
            // A provider rejects reasoning that has been altered, but does without it.
            *value = if key == "replay" { Value::Null } else { Value::String(clean) };
            true
        }
        Value::Array(items) => items.iter_mut().fold(false, |changed, item| walk(redactor, key, item) | changed),
        Value::Object(fields) => {
            fields.iter_mut().fold(false, |changed, (key, item)| walk(redactor, key, item) | changed)
        }
        _ => false,
    }
}
