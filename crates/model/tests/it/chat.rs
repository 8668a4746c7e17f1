//! Chat Completions with native calls.

use capstan_model::Usage;
use capstan_testkit::{ScriptedModel, Turn};
use serde_json::json;

use crate::support::{Talk, calls, deltas, endpoint, user};

#[tokio::test]
async fn each_request_extends_the_last_on_one_connection() {
    let both = Turn::calls([("read_file", json!({"path": "报价.txt"})), ("read_file", json!({"path": "b"}))]);
    let server = ScriptedModel::start(vec![both.saying("Looking.").usage(50, 20, 5), Turn::text("Done.")]);
    let mut talk = Talk::with(&server).await;
    let first = talk.step().await;
    assert_eq!(calls(&first), [("read_file", r#"{"path":"报价.txt"}"#), ("read_file", r#"{"path":"b"}"#)]);
    assert_eq!((talk.text.as_str(), &first.replay), ("Looking.", &None));
    assert_eq!(first.usage, Usage { input: 50, cached: 20, output: 5 });
    assert_eq!(talk.step().await.text, "Done.");
    talk.conversation.push(&user("More."));
    talk.step().await;

    for pair in server.received().windows(2) {
        let shared = pair[0].body.strip_suffix(br#"],"max_tokens":4000}"#).unwrap();
        assert!(pair[1].body.starts_with(shared));
    }
    let messages = &server.requests()[1]["messages"];
    assert_eq!(messages[2]["tool_calls"][1]["id"], "c00000002");
    assert_eq!(messages[4], json!({"role": "tool", "tool_call_id": "c00000002", "content": "done"}));
    assert_eq!(server.connections(), 1);
}

#[tokio::test]
async fn invalid_arguments_come_back_verbatim_and_are_replayed_as_an_object() {
    for written in [r#"{"path": "a" "b"}"#, "[1]", r#"{"path": "a"#] {
        let server = ScriptedModel::start(vec![Turn::raw_call("no such.tool", written)]);
        let mut talk = Talk::with(&server).await;
        assert_eq!(calls(&talk.step().await), [("no such.tool", written)]);
        talk.step().await;
        let expected = json!({"name": "invalid_tool_name", "arguments": json!({"invalid_json": written}).to_string()});
        assert_eq!(server.requests()[1]["messages"][2]["tool_calls"][0]["function"], expected);
    }
}

#[tokio::test]
async fn calls_are_told_apart_however_the_server_numbers_them() {
    let piece = |index: Option<u8>, id: &str, name: &str, arguments: &str| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]});
    let (zero, one) = (Some(0), Some(1));
    let streams = [
        vec![piece(None, "a", "f", "{}"), piece(None, "b", "f", "{\"x\""), piece(None, "", "", ":1}")],
        vec![piece(zero, "", "f", "{}"), piece(zero, "", "f", "{\"x\":1}")],
        vec![
            piece(zero, "a", "f", "{"),
            piece(one, "b", "f", "{\"x\""),
            piece(zero, "", "", "}"),
            piece(one, "", "", ":1}"),
        ],
        vec![
            piece(zero, "a", "f", ""),
            piece(one, "b", "f", "{\"x\""),
            piece(one, "b", "f", ":1}"),
            json!({"tool_calls": []}),
        ],
    ];
    for stream in streams {
        let server = ScriptedModel::start(vec![deltas(stream.clone())]);
        assert_eq!(calls(&Talk::with(&server).await.step().await), [("f", "{}"), ("f", "{\"x\":1}")], "{stream:?}");
    }
}

#[tokio::test]
async fn usage_is_estimated_where_the_server_reports_none() {
    let server = ScriptedModel::start(vec![Turn::text("one two three").without_usage()]);
    let usage = Talk::with(&server).await.step().await.usage;
    assert!((60..300).contains(&usage.input) && (3..8).contains(&usage.output), "{usage:?}");
}

#[tokio::test]
async fn a_server_that_does_not_stream_is_understood() {
    let whole = json!({"choices": [{"message": {"content": "Hello."}, "finish_reason": "stop"}]});
    let server = ScriptedModel::start(vec![Turn::json(200, &whole)]);
    assert_eq!(Talk::with(&server).await.step().await.text, "Hello.");
}

#[tokio::test]
async fn reasoning_goes_back_under_its_own_name_and_only_to_its_own_model() {
    for field in ["reasoning_content", "reasoning"] {
        let server = ScriptedModel::start(vec![deltas([json!({field: "Hm"}), json!({field: "m.", "content": "Hi"})])]);
        let (mut talk, mut other) =
            (Talk::with(&server).await, Talk::new(&endpoint("compatible/other", &server)).await);
        other.record(&talk.step().await);
        assert_eq!(talk.reasoning, "Hmm.");
        talk.step().await;
        other.step().await;
        assert_eq!(server.requests()[1]["messages"][2], json!({"role": "assistant", "content": "Hi", field: "Hmm."}));
        assert_eq!(server.requests()[2]["messages"][2], json!({"role": "assistant", "content": "Hi"}));
    }
}

#[tokio::test]
async fn deepseek_gets_reasoning_content_even_when_empty_and_mistral_never_a_user_after_a_result() {
    let server = ScriptedModel::start(vec![Turn::call("read_file", json!({}))]);
    for model in ["deepseek/deepseek-reasoner", "compatible/devstral-small"] {
        let mut talk = Talk::new(&endpoint(model, &server)).await;
        talk.step().await;
        talk.conversation.push(&user("Go on."));
        talk.conversation.push(&user("Be brief."));
        talk.step().await;
    }
    let requests = server.requests();
    assert_eq!(requests[1]["messages"][2]["reasoning_content"], "");
    assert_eq!(requests[3]["messages"][5]["content"], "Go on.\n\nBe brief.");
    let mistral = requests[3]["messages"].as_array().unwrap();
    assert!(mistral[2].get("reasoning_content").is_none());
    let roles: Vec<_> = mistral.iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool", "assistant", "user"]);
}
