//! A reply in each provider's format: signed reasoning, the text "Reading.", then two calls to `read_file`.

use capstan_testkit::Turn;
use serde_json::{Value, json};

pub const CALLS: [(&str, &str); 2] = [("read_file", r#"{"path":"a"}"#), ("read_file", r#"{"path":"b"}"#)];
pub const MODELS: [&str; 5] =
    ["openrouter/anthropic/claude-x", "openai/gpt-5", "anthropic/claude-x", "gemini/gemini-3-pro", "ollama/qwen3"];

pub fn events(model: &str) -> Vec<Value> {
    match model.split_once('/').unwrap().0 {
        "openai" | "azure" => responses(),
        "anthropic" => anthropic(),
        "gemini" => gemini(),
        "ollama" => ollama(),
        _ => chat(),
    }
}

pub fn framed(model: &str, events: &[Value]) -> Turn {
    if model.starts_with("ollama/") {
        let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
        return Turn::raw(lines).header("content-type", "application/x-ndjson");
    }
    crate::support::sse(events)
}

pub fn turn(model: &str) -> Turn {
    framed(model, &events(model))
}

fn chat() -> Vec<Value> {
    let call = |index: usize, id| json!({"index": index, "id": id, "function": {"name": "read_file", "arguments": CALLS[index].1}});
    let deltas = [
        json!({"reasoning": "Hm", "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "Hm"}]}),
        json!({"reasoning": "m.", "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "m.", "signature": "U0lH"}]}),
        json!({"content": "Reading.", "tool_calls": [call(0, "their_a"), call(1, "their_b")]}),
    ];
    let usage = json!({"prompt_tokens": 90, "completion_tokens": 3, "total_tokens": 99, "prompt_tokens_details": {"cached_tokens": 60}});
    let finish = json!({"choices": [{"finish_reason": "tool_calls"}], "usage": usage});
    deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]})).chain([finish]).collect()
}

fn responses() -> Vec<Value> {
    let done =
        |index: u8, item: Value| json!({"type": "response.output_item.done", "output_index": index, "item": item});
    let call = |id: &str, at: usize| json!({"type": "function_call", "id": format!("fc_{at}"), "call_id": id, "name": "read_file", "arguments": CALLS[at].1});
    let usage = json!({"input_tokens": 90, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 9});
    vec![
        json!({"type": "response.reasoning_summary_text.delta", "delta": "Hmm."}),
        done(0, json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "U0lH"})),
        json!({"type": "response.output_text.delta", "output_index": 1, "delta": "Reading."}),
        done(1, json!({"type": "message", "id": "msg_1", "phase": "commentary", "content": [{"text": "Reading."}]})),
        done(2, call("their_a", 0)),
        done(3, call("their_b", 1)),
        json!({"type": "response.completed", "response": {"status": "completed", "usage": usage}}),
    ]
}

fn anthropic() -> Vec<Value> {
    let start =
        |index: u8, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index: u8, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let call = |id| json!({"type": "tool_use", "id": id, "name": "read_file", "input": {}});
    let usage = json!({"input_tokens": 10, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 60});
    vec![
        json!({"type": "message_start", "message": {"usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        delta(0, json!({"thinking": "Hmm."})),
        delta(0, json!({"signature": "U0lH"})),
        start(1, json!({"type": "text", "text": ""})),
        delta(1, json!({"text": "Reading."})),
        start(2, call("their_a")),
        delta(2, json!({"partial_json": CALLS[0].1})),
        start(3, call("their_b")),
        delta(3, json!({"partial_json": CALLS[1].1})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}}),
    ]
}

fn gemini() -> Vec<Value> {
    let call = |path| json!({"name": "read_file", "args": {"path": path}});
    let parts = [
        json!({"text": "Hmm.", "thought": true}),
        json!({"text": "Reading."}),
        json!({"functionCall": call("a"), "thoughtSignature": "U0lH"}),
        json!({"functionCall": call("b")}),
    ];
    let usage = json!({"promptTokenCount": 90, "cachedContentTokenCount": 60, "candidatesTokenCount": 4, "thoughtsTokenCount": 5});
    let finish = json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage});
    parts.into_iter().map(|part| json!({"candidates": [{"content": {"parts": [part]}}]})).chain([finish]).collect()
}

fn ollama() -> Vec<Value> {
    let call = |path| json!({"function": {"name": "read_file", "arguments": {"path": path}}});
    vec![
        json!({"message": {"thinking": "Hmm."}}),
        json!({"message": {"content": "Reading.", "tool_calls": [call("a"), call("b")]}}),
        json!({"done": true, "done_reason": "stop", "prompt_eval_count": 90, "prompt_eval_cached_count": 60, "eval_count": 9}),
    ]
}
