//! What holds in every wire format, and what each provider wants back.

use capstan_model::{Endpoint, Failure, Message, Usage};
use capstan_testkit::{ScriptedModel, Turn};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::streams::{CALLS, MODELS, events, framed, turn};
use crate::support::{Talk, calls, endpoint, tools, user};

/// The request that follows one exchange.
async fn second_request(model: &str) -> Value {
    let server = ScriptedModel::start(vec![turn(model)]);
    let mut talk = Talk::new(&endpoint(model, &server)).await;
    talk.step().await;
    talk.step().await;
    server.requests().remove(1)
}

#[tokio::test]
async fn every_format_streams_reasoning_parallel_calls_and_usage_and_extends_its_last_request() {
    for model in MODELS {
        let server = ScriptedModel::start(vec![turn(model).chunks([7, 1, 40])]);
        let mut talk = Talk::new(&endpoint(model, &server)).await;
        let reply = talk.step().await;
        assert_eq!(calls(&reply), CALLS, "{model}");
        assert_eq!([&reply.text, &talk.text, &talk.reasoning], ["Reading.", "Reading.", "Hmm."], "{model}");
        assert_eq!(reply.usage, Usage { input: 90, cached: 60, output: 9 }, "{model}");
        talk.conversation.push(&user("Also this."));
        talk.step().await;
        talk.step().await;
        for pair in server.received().windows(2) {
            let end = pair[0].body.iter().rposition(|byte| *byte == b']').unwrap();
            assert!(pair[1].body.starts_with(&pair[0].body[..end]), "{model}");
        }
    }
}

#[tokio::test]
async fn a_stream_that_ends_after_any_event_but_the_last_is_asked_for_again() {
    let cases = MODELS.into_iter().flat_map(|model| (0..events(model).len()).map(move |kept| (model, kept)));
    let check = async |(model, kept): (&str, usize)| {
        let server = ScriptedModel::start(vec![framed(model, &events(model)[..kept]), turn(model)]);
        let reply = Talk::new(&endpoint(model, &server)).await.step().await;
        assert_eq!((calls(&reply), server.count()), (CALLS.to_vec(), 2), "{model} after {kept}");
    };
    join_all(cases.map(check)).await;
}

#[tokio::test]
async fn each_provider_gets_its_path_and_its_key_header() {
    let cases = [
        ("openai/m", "/v1/responses", "authorization"),
        ("azure/m", "/openai/v1/responses", "api-key"),
        ("anthropic/m", "/v1/messages", "x-api-key"),
        ("gemini/m", "/v1beta/models/m:streamGenerateContent?alt=sse", "x-goog-api-key"),
        ("deepseek/m", "/v1/chat/completions", "authorization"),
        ("qwen/m", "/compatible-mode/v1/chat/completions", "authorization"),
        ("openrouter/a/m", "/api/v1/chat/completions", "authorization"),
        ("ollama/m", "/api/chat", "authorization"),
        ("Compatible/m", "/v1/chat/completions", "authorization"),
    ];
    for (model, path, header) in cases {
        let server = ScriptedModel::start(vec![turn(model)]);
        let base_url = Some(server.url().replace("/v1", "/"));
        Talk::new(&Endpoint { base_url, ..endpoint(model, &server) }).await.step().await;
        let request = &server.received()[0];
        assert_eq!(request.path, path);
        assert_eq!(request.headers[header].trim_start_matches("Bearer "), "test-key");
        assert_eq!(request.headers.values().filter(|value| value.contains("test-key")).count(), 1);
    }
}

#[tokio::test]
async fn anthropic_gets_its_thinking_back_with_all_results_in_one_message() {
    let request = second_request("anthropic/claude-x").await;
    let call = |id, path| json!({"type": "tool_use", "id": id, "name": "read_file", "input": {"path": path}});
    let result = |id| json!({"type": "tool_result", "tool_use_id": id, "content": "done", "is_error": false});
    let thinking = json!({"type": "thinking", "thinking": "Hmm.", "signature": "U0lH"});
    let said = json!([thinking, {"type": "text", "text": "Reading."}, call("their_a", "a"), call("their_b", "b")]);
    assert_eq!(request["messages"][1]["content"], said);
    assert_eq!(request["messages"][2]["content"], json!([result("their_a"), result("their_b")]));
    assert_eq!(request.to_string().matches("cache_control").count(), 2);
}

#[tokio::test]
async fn anthropic_thinking_survives_a_resume_but_not_a_changed_history() {
    let server = ScriptedModel::start(vec![turn("anthropic/m")]);
    let mut talk = Talk::new(&endpoint("anthropic/m", &server)).await;
    let replies = [talk.step().await, talk.step().await];
    for (system, first, kept) in
        [("You fix bugs.", "Fix it.", 2), ("You fix bugs.", "A summary.", 0), ("New.", "Fix it.", 0)]
    {
        talk.conversation = talk.model.conversation(system, &tools());
        talk.conversation.push(&user(first));
        replies.iter().for_each(|reply| talk.record(reply));
        talk.ask().await.unwrap();
        assert_eq!(server.requests().pop().unwrap().to_string().matches("U0lH").count(), kept, "{system} {first}");
    }
}

#[tokio::test]
async fn openai_gets_its_encrypted_reasoning_back_and_tools_are_not_strict() {
    let request = second_request("openai/gpt-5").await;
    assert_eq!([&request["store"], &request["tools"][0]["strict"]], [false, false]);
    assert_eq!(request["include"], json!(["reasoning.encrypted_content"]));
    let input = &request["input"];
    assert_eq!(input[1], json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "U0lH"}));
    assert_eq!([&input[2]["phase"], &input[4]["id"]], ["commentary", "fc_1"]);
    assert_eq!([&input[4]["call_id"], &input[6]["call_id"]], ["their_b", "their_b"]);
}

#[tokio::test]
async fn gemini_gets_its_signature_back_and_a_stand_in_for_another_model_s_call() {
    let request = second_request("gemini/gemini-3-pro").await;
    let call = |path| json!({"name": "read_file", "args": {"path": path}});
    let said = json!([{"text": "Reading."}, {"functionCall": call("a"), "thoughtSignature": "U0lH"}, {"functionCall": call("b")}]);
    let result = json!({"functionResponse": {"name": "read_file", "response": {"output": "done"}}});
    assert_eq!([&request["contents"][1]["parts"], &request["contents"][2]["parts"]], [&said, &json!([result, result])]);

    let server = ScriptedModel::start(vec![turn("anthropic/m"), turn("gemini/m")]);
    let mut gemini = Talk::new(&endpoint("gemini/m", &server)).await;
    gemini.record(&Talk::new(&endpoint("anthropic/m", &server)).await.step().await);
    gemini.step().await;
    assert_eq!(server.requests()[1]["contents"][1]["parts"][1]["thoughtSignature"], "skip_thought_signature_validator");
}

#[tokio::test]
async fn openrouter_gets_its_signed_reasoning_back_in_one_piece() {
    let messages = &second_request("openrouter/anthropic/claude-x").await["messages"];
    let details = json!([{"type": "reasoning.text", "index": 0, "text": "Hmm.", "signature": "U0lH"}]);
    assert_eq!(messages[2]["reasoning_details"], details);
    assert_eq!([&messages[2]["tool_calls"][0]["id"], &messages[3]["tool_call_id"]], ["their_a", "their_a"]);
}

#[tokio::test]
async fn text_and_arguments_are_replayed_from_the_message_so_that_redaction_holds() {
    for model in MODELS {
        let server = ScriptedModel::start(vec![turn(model)]);
        let mut talk = Talk::new(&endpoint(model, &server)).await;
        let mut reply = talk.ask().await.unwrap();
        assert!(!reply.replay.as_ref().unwrap().contains("Reading."), "{model}");
        reply.text = "Hidden.".into();
        reply.calls[0].arguments = r#"{"path":"hidden"}"#.into();
        talk.record(&reply);
        talk.step().await;
        let sent = server.requests()[1].to_string();
        assert!(sent.contains("Hidden.") && sent.contains("hidden") && !sent.contains("Reading."), "{sent}");
    }
}

#[tokio::test]
async fn results_follow_their_calls_even_if_the_user_spoke_first() {
    let server = ScriptedModel::start(vec![turn("compatible/m")]);
    let mut talk = Talk::with(&server).await;
    talk.step().await;
    talk.conversation.push(&user("Wait."));
    talk.conversation.push(&Message::Result { id: "late".into(), name: "f".into(), text: String::new(), failed: true });
    talk.step().await;
    let messages = &server.requests()[1]["messages"];
    assert_eq!([&messages[5]["tool_call_id"], &messages[6]["content"]], ["late", "Wait."]);
}

#[tokio::test]
async fn each_provider_s_bad_endings_are_retried_or_refused() {
    let stop = |reason| json!({"type": "message_delta", "delta": {"stop_reason": reason}});
    let finish = |reason| json!({"candidates": [{"finishReason": reason}]});
    let incomplete = json!({"type": "response.incomplete", "response": {"status": "incomplete"}});
    let cases = [
        ("anthropic/m", stop("max_tokens"), "again"),
        ("anthropic/m", stop("schema_enforcement_failed"), "again"),
        ("anthropic/m", json!({"type": "error", "error": {"type": "overloaded_error"}}), "again"),
        ("anthropic/m", stop("refusal"), "refused"),
        ("anthropic/m", stop("model_context_window_exceeded"), "too long"),
        ("gemini/m", finish("MAX_TOKENS"), "again"),
        ("gemini/m", finish("MALFORMED_FUNCTION_CALL"), "again"),
        ("gemini/m", finish("SAFETY"), "refused"),
        ("openai/m", incomplete, "again"),
        ("openai/m", json!({"type": "error", "code": "context_length_exceeded"}), "too long"),
        ("ollama/m", json!({"done": true, "done_reason": "length"}), "again"),
        ("ollama/m", json!({"error": "the runner stopped"}), "again"),
    ];
    let check = async |(model, ending, expected): (&str, Value, &str)| {
        let mut stream = events(model);
        *stream.last_mut().unwrap() = ending.clone();
        let server = ScriptedModel::start(vec![framed(model, &stream), turn(model)]);
        let outcome = match Talk::new(&endpoint(model, &server)).await.ask().await {
            Ok(_) if server.count() == 2 => "again",
            Err(Failure::Refused { .. }) => "refused",
            Err(Failure::TooLong { .. }) => "too long",
            _ => "other",
        };
        assert_eq!(outcome, expected, "{ending}");
    };
    join_all(cases.map(check)).await;
}

#[tokio::test]
async fn two_replies_never_follow_each_other() {
    let server = ScriptedModel::start(vec![Turn::text("Done.")]);
    let mut talk = Talk::with(&server).await;
    talk.step().await;
    talk.conversation.push(&Message::Assistant { text: "More.".into(), calls: Vec::new(), replay: None });
    talk.conversation.push(&user("Thanks."));
    talk.step().await;
    let request = server.requests().pop().unwrap();
    let roles: Vec<_> = request["messages"].as_array().unwrap().iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "user", "assistant", "user"]);
}
