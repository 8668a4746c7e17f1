//! Calls that a model writes into its text, streamed to the real client by a scripted server.

use std::sync::{LazyLock, Mutex};

use capstan_model::{Call, Conversation, Endpoint, Message, Model, Progress, ToolCalls, ToolDefinition};
use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};

use crate::{Input, RUNTIME};

const MODES: [ToolCalls; 3] = [ToolCalls::Text, ToolCalls::Native, ToolCalls::Schema];
/// A longer reply may be stopped as a loop, at a point that depends on its chunks.
const LONGEST: usize = 2_000;

static STREAM: Mutex<String> = Mutex::new(String::new());
static SERVER: LazyLock<ScriptedModel> =
    LazyLock::new(|| ScriptedModel::builder().forget_bodies().with(|_, _| Turn::raw(STREAM.lock().unwrap().clone())));
static TALKS: LazyLock<[(Model, Conversation); 3]> = LazyLock::new(|| MODES.map(talk));

fn talk(mode: ToolCalls) -> (Model, Conversation) {
    let endpoint = Endpoint {
        model: "compatible/scripted".into(),
        base_url: Some(SERVER.url()),
        key_command: Some("echo test-key".into()),
        tool_calls: Some(mode),
        context_window: Some(100_000),
        ..Endpoint::default()
    };
    let model = RUNTIME.block_on(Model::connect(&endpoint)).unwrap();
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}, "line": {"type": "integer"}}});
    let tool = ToolDefinition { name: "write".into(), description: "Writes.".into(), schema };
    let mut conversation = model.conversation("Work.", &[tool]);
    conversation.push(&Message::User { text: "Go.".into(), images: Vec::new() });
    (model, conversation)
}

#[derive(Debug, Default, PartialEq)]
struct Heard {
    refused: bool,
    text: String,
    calls: Vec<Call>,
    shown: String,
    reasoning: String,
}

fn hear(mode: ToolCalls, pieces: &[&str], finish: &str) -> Heard {
    let deltas = pieces.iter().map(|piece| json!({"choices": [{"delta": {"content": piece}}]}));
    let end = json!({"choices": [{"delta": {}, "finish_reason": finish}], "usage": {"prompt_tokens": 9}});
    *STREAM.lock().unwrap() = deltas.chain([end]).map(|event| format!("data: {event}\n\n")).collect();
    let (model, conversation) = &TALKS[MODES.iter().position(|known| *known == mode).unwrap()];
    let mut heard = Heard::default();
    let mut listen = |progress: Progress<'_>| match progress {
        Progress::Text(text) => heard.shown.push_str(text),
        Progress::Reasoning(text) => heard.reasoning.push_str(text),
        Progress::Retry { why, .. } => panic!("no allowance was left to ask again: {why}"),
    };
    match RUNTIME.block_on(model.ask_within(conversation, 4_000, 0, &mut listen)) {
        Ok(reply) => Heard { text: reply.text, calls: reply.calls, ..heard },
        Err(_) => Heard { refused: true, ..heard },
    }
}

/// Any reply reads the same in any chunks, and one that the output limit cut holds no call.
pub fn replies(input: &Input<'_>) {
    let [text] = input.texts();
    if text.len() >= LONGEST {
        return;
    }
    let (mode, pieces) = (input.pick(&MODES), text.split('\u{1}').collect::<Vec<_>>());
    let whole = pieces.concat();
    if pieces.len() > 1 {
        assert_eq!(hear(mode, &pieces, "stop"), hear(mode, &[&whole], "stop"));
    } else if mode != ToolCalls::Schema || serde_json::from_str::<Value>(&whole).is_err() {
        let capped = hear(mode, &pieces, "length");
        assert!(capped.calls.is_empty() || mode == ToolCalls::Schema && whole.contains('}'), "{capped:?}");
    }
}

/// A call reads back as it was written, in every form. Cut short, it never becomes another call that could run.
pub fn calls(input: &Input<'_>) {
    let [kept, lost] = input.texts();
    let text = format!("{kept}{lost}");
    let arguments = json!({"text": text, "line": 5});
    let (form, ending) = (input.choice % 5, if input.choice % 5 == 2 { "\r\n" } else { "\n" });
    let written = match form {
        0 => format!("<tool_call>\n{}\n</tool_call>", json!({"name": "write", "arguments": arguments})),
        // This form has no escapes, so a value cannot hold what ends one.
        1 | 2 if text.split("</parameter>").skip(1).any(|rest| rest.trim_start().starts_with('<')) => return,
        1 | 2 => {
            let lines = ["<function=write>", "<parameter=text>", &text, "</parameter>", "<parameter=line>", "5"];
            [&lines[..], &["</parameter>", "</function>"]].concat().join(ending)
        }
        3 => format!("Action: write\nAction Input: {arguments}"),
        _ => json!({"thought": "", "action": {"tool": "write", "arguments": arguments}}).to_string(),
    };
    if written.len() >= LONGEST {
        return;
    }
    let runnable = |reply: &str| -> Vec<_> {
        let calls = hear(if form == 4 { ToolCalls::Schema } else { ToolCalls::Text }, &[reply], "stop").calls;
        let parsed =
            |call: Call| Some((call.name, serde_json::from_str(&call.arguments).ok().filter(Value::is_object)?));
        calls.into_iter().filter_map(parsed).collect()
    };
    let expected = [("write".to_owned(), arguments)];
    assert_eq!(runnable(&written), expected, "{written:?}");
    let cut = &written[..written.floor_char_boundary(written.len().saturating_sub(lost.len()))];
    // With nothing after it, this label is how a tool without parameters is called.
    if cut != written && !cut.trim_end().ends_with("write\nAction Input:") {
        let calls = runnable(cut);
        assert!(calls.is_empty() || calls == expected, "{cut:?} gave {calls:?}");
    }
}
