//! The parts of a reply that its provider wants back: reasoning, signatures and its own ids.
//!
//! Text and arguments are not kept here. They come from the message, which the task may have redacted.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Call;

pub(crate) type Fields = Map<String, Value>;

/// One part of a reply, in the order written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Block {
    /// Goes back as it came.
    Opaque(Value),
    /// The place of the text, and the provider's fields on it.
    Text(Fields),
    /// The place of the next call, with the provider's id and fields.
    Call(String, Fields),
}

#[derive(Serialize, Deserialize)]
struct Replay {
    /// Only a conversation with the same origin may use the blocks.
    origin: String,
    blocks: Vec<Block>,
}

/// A part of an assistant message, ready for a wire format.
pub(crate) enum Part<'a> {
    Opaque(&'a Value),
    Text(&'a str, Option<&'a Fields>),
    Call { call: &'a Call, id: &'a str, fields: Option<&'a Fields> },
}

/// `None` when the text and calls say it all.
pub(crate) fn pack(origin: impl FnOnce() -> String, blocks: Vec<Block>) -> Option<String> {
    let plain = |block: &Block| matches!(block, Block::Text(fields) | Block::Call(_, fields) if fields.is_empty());
    if blocks.iter().all(plain) {
        return None;
    }
    serde_json::to_string(&Replay { origin: origin(), blocks }).ok()
}

pub(crate) fn unpack(replay: Option<&str>, origin: impl FnOnce() -> String) -> Vec<Block> {
    let replay = replay.and_then(|replay| serde_json::from_str::<Replay>(replay).ok());
    replay.filter(|replay| replay.origin == origin()).map_or(Vec::new(), |replay| replay.blocks)
}

/// Fills the places in `blocks` by position. What has no place comes last.
pub(crate) fn weave<'a>(text: &'a str, calls: &'a [Call], blocks: &'a [Block]) -> Vec<Part<'a>> {
    let mut text = Some(text).filter(|text| !text.trim().is_empty());
    let has_place = blocks.iter().any(|block| matches!(block, Block::Text(_)));
    let (mut calls, mut parts) = (calls.iter(), Vec::new());
    for block in blocks {
        match block {
            Block::Opaque(value) => parts.push(Part::Opaque(value)),
            Block::Text(fields) => parts.extend(text.take().map(|text| Part::Text(text, Some(fields)))),
            Block::Call(id, fields) => {
                parts.extend(text.take_if(|_| !has_place).map(|text| Part::Text(text, None)));
                let id = |call: &'a Call| if id.is_empty() { &call.id } else { id };
                parts.extend(calls.next().map(|call| Part::Call { call, id: id(call), fields: Some(fields) }));
            }
        }
    }
    parts.extend(text.map(|text| Part::Text(text, None)));
    parts.extend(calls.map(|call| Part::Call { call, id: &call.id, fields: None }));
    parts
}
