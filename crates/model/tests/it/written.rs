//! Calls written in text, and replies under a schema.

use capstan_model::{Endpoint, Reply, ToolCalls};
use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};

use crate::support::{Talk, calls, endpoint, typed, user};

async fn talk(mode: ToolCalls, server: &ScriptedModel) -> Talk {
    Talk::new(&Endpoint { tool_calls: Some(mode), ..endpoint("compatible/m", server) }).await
}

/// The reply to `written`, which must not depend on how it is split, and must show no markup on the way.
async fn read(mode: ToolCalls, written: &str) -> Reply {
    let sizes = [1, 2, 3, 7, 1_000];
    let server = ScriptedModel::start(sizes.map(|size| typed(written, size)).into());
    let (mut talk, mut replies) = (talk(mode, &server).await, Vec::new());
    for _ in sizes {
        let reply = talk.ask().await.unwrap();
        assert_eq!(talk.text.trim(), reply.text.trim(), "{written}");
        replies.push(reply);
    }
    replies.dedup_by(|a, b| (&a.text, &a.calls) == (&b.text, &b.calls));
    assert_eq!((replies.len(), talk.retries.len()), (1, 0), "{written}");
    replies.remove(0)
}

#[tokio::test]
async fn every_written_form_is_read_however_it_is_split() {
    let read_a = ("read_file", r#"{"path":"a"}"#);
    let json = r#"<tool_call>{"name":"read_file","arguments":{"path":"a"}}</tool_call>"#;
    let cases = [
        (format!("我看看。\n{json}\n{json}"), "我看看。", vec![read_a, read_a]),
        (format!("<think>\nMaybe {json}\n</think>\n\nYes.{json}"), "Yes.", vec![read_a]),
        (format!("{json}\n<tool_response>x</tool_response>\n{json}"), "", vec![read_a]),
        (r#"<tool_call>{"name":"read_file","arguments":"{\"path\":\"a\"}"}"#.into(), "", vec![read_a]),
        (
            r#"<tool_call>{"name":"write_file","arguments":{"content":"</tool_call></think>"}}</tool_call>"#.into(),
            "",
            vec![("write_file", r#"{"content":"</tool_call></think>"}"#)],
        ),
        (r#"<tool_call>{"name":"f","arguments":{"a":'b'}}</tool_call>"#.into(), "", vec![("f", r#"{"a":'b'}"#)]),
        (
            "<tool_call>\n<function=read_file>\n<parameter=path>\n5\n</parameter>\n<parameter=start_line>\n5\n</parameter>\n\
             </function>\n</tool_call>"
                .into(),
            "",
            vec![("read_file", r#"{"path":"5","start_line":5}"#)],
        ),
        (
            "<function=write_file>\n<parameter=content>\n  a < b && \"</parameter>\"\n\n</parameter>\n</function>".into(),
            "",
            vec![("write_file", r#"{"content":"  a < b && \"</parameter>\"\n"}"#)],
        ),
        (
            "Thought: look.\nAction: read_file\nAction Input: {\"path\":\"a\"}\nObservation: x\nAction: f\nAction Input: {}".into(),
            "look.",
            vec![read_a],
        ),
        ("Action: read_file\r\nAction Input:\r\n```json\r\n{\"path\":\"a\"}\r\n```".into(), "", vec![read_a]),
        ("<function=read_file>\r\n<parameter=path>\r\na\r\n</parameter>\r\n</function>".into(), "", vec![read_a]),
        (r#"<tool_call>{"type":"function","name":"read_file","path":"a"}</tool_call>"#.into(), "", vec![read_a]),
        (r#"<tool_call>{"name":"read_file"}</tool_call>"#.into(), "", vec![("read_file", "{}")]),
        ("Action: read_file\nAction Input: a.py\n".into(), "", vec![("read_file", "a.py")]),
        ("Thought: done.\nFinal Answer: It works.".into(), "It works.", vec![]),
        ("Qwen writes `<tool_call>` first.\nAction: none, a < b".into(), "Qwen writes `<tool_call>` first.\nAction: none, a < b", vec![]),
    ];
    for (written, text, expected) in cases {
        let reply = read(ToolCalls::Text, &written).await;
        assert_eq!((reply.text.as_str(), calls(&reply)), (text, expected), "{written}");
    }
}

#[tokio::test]
async fn native_mode_takes_calls_that_the_server_left_in_the_text_but_not_quoted_ones() {
    let call = r#"<tool_call>{"name":"read_file","arguments":{}}</tool_call>"#;
    assert_eq!(calls(&read(ToolCalls::Native, call).await), [("read_file", "{}")]);
    let prose = [
        format!("Like this:\n```\n{call}\n```\n"),
        "Action: read_file\nAction Input: {}".into(),
        "The parser now accepts <function=NAME> tags.".into(),
        "The template ends with\n</think>\nand a blank line.".into(),
    ];
    for prose in prose {
        let reply = read(ToolCalls::Native, &prose).await;
        assert_eq!((reply.text, reply.calls), (prose, vec![]));
    }
}

#[tokio::test]
async fn an_unfinished_written_call_is_asked_for_again() {
    let cases = [
        (ToolCalls::Text, "<tool_call>\n{\"name\": \"run\", \"arguments\": {\"command\": \"rm -r bu"),
        (ToolCalls::Text, "<function=run>\n<parameter=command>\nrm -r bu"),
        (ToolCalls::Schema, "{\"thought\": \"x\", \"action\": {\"tool\": \"run\", \"arguments\": {\"command\": \"rm"),
    ];
    for (mode, written) in cases {
        let server = ScriptedModel::start(vec![Turn::text(written), Turn::text("Done.")]);
        let reply = talk(mode, &server).await.step().await;
        assert_eq!((reply.text.as_str(), reply.calls.len()), ("Done.", 0));
    }
}

#[tokio::test]
async fn a_call_that_is_text_in_a_broken_call_is_not_made() {
    let inner = "<tool_call><function=run><parameter=command>make clean</parameter></function></tool_call>";
    for written in [
        format!(r#"<tool_call>{{"name":"write_file","arguments":{{"content":"</tool_call>{inner}"#),
        format!("Action: write_file\nAction Input: {{\"content\": \"Write:\n```\n{inner}\n```\"}}"),
    ] {
        let reply = read(ToolCalls::Text, &written).await;
        assert_eq!(reply.calls.iter().map(|call| &call.name).collect::<Vec<_>>(), ["write_file"], "{written}");
    }
}

#[tokio::test]
async fn a_reply_holds_at_most_1000_written_calls() {
    let written = |count| Turn::text(String::from_iter((0..count).map(|n| format!("<function=f{n}></function>\n"))));
    let server = ScriptedModel::start(vec![written(1_001), written(1_000)]);
    assert_eq!(talk(ToolCalls::Text, &server).await.ask().await.unwrap().calls.len(), 1_000);
    assert_eq!(server.requests().len(), 2);
}

fn under_schema(thought: &str, tool: &str, arguments: &str) -> String {
    format!(r#"{{"thought": "{thought}", "action": {{"tool": "{tool}", "arguments": {arguments}}}}}"#)
}

#[tokio::test]
async fn a_schema_reply_is_a_call_or_an_answer() {
    let reply = read(ToolCalls::Schema, &under_schema("Look.", "read_file", r#"{"path": "a"}"#)).await;
    assert_eq!((reply.text.as_str(), calls(&reply)), ("Look.", vec![("read_file", r#"{"path":"a"}"#)]));
    let reply = read(ToolCalls::Schema, &under_schema("Enough.", "finish", r#"{"answer": "Fixed."}"#)).await;
    assert_eq!((reply.text.as_str(), reply.calls.len()), ("Fixed.", 0));
}

#[tokio::test]
async fn a_repetitive_file_under_a_schema_is_stopped_once_and_then_passes() {
    let arguments = json!({"content": "0,0,0\n".repeat(900), "path": "a"}).to_string();
    let server = ScriptedModel::start(vec![typed(&under_schema("Write.", "write_file", &arguments), 20)]);
    assert_eq!(talk(ToolCalls::Schema, &server).await.step().await.calls[0].arguments, arguments);
    assert_eq!(server.requests().iter().map(|request| &request["temperature"]).collect::<Vec<_>>(), [0.0, 0.7]);
}

#[tokio::test]
async fn written_modes_describe_tools_in_the_system_text_and_alternate_roles() {
    let text = "<tool_call>\n{\"name\": \"read_file\", \"arguments\": {\"path\": \"a\"}}\n</tool_call>".to_owned();
    let schema = under_schema("Look, then fix.", "read_file", r#"{"path": "a", "start_line": 2}"#);
    let cases = [
        (
            ToolCalls::Text,
            text,
            r#"{"name":"read_file","description":"Does read_file. Returns text.""#,
            "<tool_response>\ndone\n</tool_response>",
        ),
        (ToolCalls::Schema, schema, "- read_file(path, start_line?): Does read_file.\n", "Result of read_file:\ndone"),
    ];
    for (mode, written, listed, result) in cases {
        let server = ScriptedModel::start(vec![Turn::text(&written)]);
        let mut talk = talk(mode, &server).await;
        talk.step().await;
        talk.conversation.push(&user("Go on."));
        talk.step().await;
        let request = &server.requests()[1];
        let messages = request["messages"].as_array().unwrap();
        assert!(request.get("tools").is_none() && messages[0]["content"].as_str().unwrap().contains(listed));
        let expected = [
            json!({"role": "assistant", "content": written}),
            json!({"role": "user", "content": format!("{result}\n\nGo on.")}),
        ];
        assert_eq!(messages[2..], expected);
        assert_eq!(request.get("response_format").is_some(), mode == ToolCalls::Schema);
    }
}

#[tokio::test]
async fn the_reply_schema_puts_a_bounded_thought_before_one_of_the_tools() {
    let server = ScriptedModel::start(vec![Turn::text("Hi")]);
    talk(ToolCalls::Schema, &server).await.step().await;
    let schema = &server.requests()[0]["response_format"]["json_schema"]["schema"];
    assert_eq!(
        [&schema["required"], &schema["properties"]["thought"]["maxLength"]],
        [&json!(["thought", "action"]), &json!(300)]
    );
    let actions = schema["properties"]["action"]["anyOf"].as_array().unwrap();
    let names: Vec<&Value> = actions.iter().map(|action| &action["properties"]["tool"]["const"]).collect();
    assert_eq!(names, ["read_file", "write_file", "finish"]);
}

#[tokio::test]
async fn without_tools_every_mode_asks_a_plain_question() {
    let answer = r#"{"ranking": [2, 1]} <tool_call>{"name": "f"}</tool_call>"#;
    for mode in [ToolCalls::Native, ToolCalls::Text, ToolCalls::Schema] {
        let server = ScriptedModel::start(vec![Turn::text(answer)]);
        let mut talk =
            Talk::with_tools(&Endpoint { tool_calls: Some(mode), ..endpoint("compatible/m", &server) }, &[]).await;
        assert_eq!(talk.step().await.text, answer);
        let request = &server.requests()[0];
        assert!(request.get("tools").is_none() && request.get("response_format").is_none());
        assert_eq!(request["messages"][0]["content"], "You fix bugs.");
    }
}
