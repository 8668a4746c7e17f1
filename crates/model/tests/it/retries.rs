//! What is asked for again, what is not, and the account of it.

use std::time::{Duration, SystemTime};

use capstan_model::{Endpoint, Failure, Usage};
use capstan_testkit::{ScriptedModel, Turn};
use futures::future::join_all;
use serde_json::json;

use crate::support::{Talk, calls, deltas, endpoint, sse, typed};

const LONG: Duration = Duration::from_secs(60);

#[tokio::test]
async fn a_reply_that_is_not_whole_is_asked_for_again_and_never_repaired() {
    let call = || Turn::call("run", json!({"command": "rm -r build/tmp"}));
    let half = json!({"choices": [{"delta": {"tool_calls": [{"function": {"name": "run", "arguments": "{}"}}]}}]});
    let finish = json!({"choices": [{"finish_reason": "tool_calls"}]});
    let cases = [
        (call().cut(), "cut off"),
        (call().cut_cleanly(), "cut off"),
        (Turn::text("All tests pass, except").cut_cleanly(), "cut off"),
        (Turn::raw(format!("data: {half}\n\ndata: [DONE]\n\n")), "cut off"),
        (Turn::raw(format!("data: {half}\n\ndata: {{\"cho\n\ndata: {finish}\n\n")), "inside an event"),
        (Turn::raw(""), "cut off"),
        (Turn::raw_call("run", "{\"command\": \"rm -r build").finish("length"), "output limit"),
        (Turn::text("<tool_call>\n{\"name\": \"run\"").finish("length"), "output limit"),
        (Turn::text("<think>Let me see").finish("length"), "output limit"),
        (sse(&[half, finish, json!({"error": {"message": "upstream died"}})]), "upstream died"),
        (call().stall(LONG), "silent for 2 s"),
        (Turn::raw(": ping\n\n".repeat(600)).chunks([8]).pace(LONG / 600), "no answer came"),
        (Turn::raw("data: {}\n\n".repeat(600)).chunks([10]).pace(LONG / 600), "only empty events"),
        (call().delay(LONG), "no answer came within 2 s"),
        (Turn::status(500, None), "HTTP 500"),
        (Turn::status(529, None), "HTTP 529"),
        (Turn::status(408, None), "HTTP 408"),
    ];
    let check = async |(bad, why): (Turn, &str)| {
        let server = ScriptedModel::start(vec![bad, call()]);
        let quick =
            Endpoint { first_byte_seconds: Some(2), silence_seconds: Some(2), ..endpoint("compatible/m", &server) };
        let mut talk = Talk::new(&quick).await;
        assert_eq!(calls(&talk.step().await), [("run", r#"{"command":"rm -r build/tmp"}"#)], "{why}");
        assert!(talk.retries[0].0.contains(why), "{why}: {:?}", talk.retries);
    };
    join_all(cases.map(check)).await;
}

#[tokio::test]
async fn words_cut_by_the_output_limit_are_kept() {
    let server = ScriptedModel::start(vec![Turn::text("A summary that").finish("length")]);
    assert_eq!(Talk::with(&server).await.step().await.text, "A summary that");
}

#[tokio::test]
async fn tries_that_cost_tokens_are_bounded_and_counted() {
    let server = ScriptedModel::start(vec![Turn::raw_call("run", "{").finish("length").usage(100, 40, 7)]);
    let failure = Talk::with(&server).await.ask().await.unwrap_err();
    assert!(
        matches!(failure, Failure::Refused { .. }) && failure.to_string().contains("max_output_tokens"),
        "{failure}"
    );
    assert_eq!(failure.usage(), Usage { input: 300, cached: 120, output: 21 });
    assert!(server.requests()[1]["messages"][2]["content"].as_str().unwrap().contains("smaller calls"));
}

#[tokio::test]
async fn a_reply_that_repeats_itself_is_stopped_and_asked_for_again() {
    let block: String = (0..60).map(|line| format!("    total += item_{line}.price\n")).collect();
    let same_call = |index| json!({"tool_calls": [{"index": index, "function": {"name": "f", "arguments": "{}"}}]});
    let loops = [
        typed(&"I will now fix the bug. ".repeat(500), 5),
        typed(&format!("Here:\n{}", block.repeat(9)), 7),
        deltas((0..900).map(|_| json!({"reasoning_content": "等等，再想想。"}))),
        deltas((0..50).map(same_call)),
        typed(&"<tool_call>\n{\"name\": \"f\"}\n</tool_call>\n".repeat(200), 9),
    ];
    for turn in loops {
        let server = ScriptedModel::start(vec![turn, Turn::text("Done.")]);
        let mut talk = Talk::with(&server).await;
        let reply = talk.step().await;
        assert_eq!((reply.text.as_str(), talk.text.as_str()), ("Done.", "Done."));
        assert!(talk.retries[0].0.contains("repeating") && talk.retries[0].2.len() < 8_000);
        assert!(reply.usage.output > 10, "the abandoned try is counted");
    }
}

#[tokio::test]
async fn repetitive_file_content_and_long_tables_pass() {
    let arguments = json!({"path": "zeros.csv", "content": "0,0,0,0\n".repeat(5_000)});
    let table: String = (0..2_000).map(|row| format!("| {row} | passed | 0 |\n")).collect();
    let written = format!("<tool_call>{}</tool_call>", json!({"name": "write_file", "arguments": arguments}));
    let server =
        ScriptedModel::start(vec![Turn::call("write_file", arguments.clone()), typed(&written, 50), typed(&table, 50)]);
    let mut talk = Talk::with(&server).await;
    for _ in 0..2 {
        assert_eq!(talk.step().await.calls[0].arguments, arguments.to_string());
    }
    assert_eq!(talk.step().await.text, table);
    assert!(talk.retries.is_empty());
}

#[tokio::test]
async fn the_wait_is_never_shorter_than_the_server_asks() {
    let (now, limited) = (SystemTime::now(), || Turn::status(429, None));
    let date = |ahead| httpdate::fmt_http_date(now + Duration::from_secs(ahead));
    let cases = [
        Turn::status(429, Some(1)),
        Turn::status(503, Some(1)),
        limited().header("retry-after-ms", "1000").header("retry-after", "9"),
        limited().header("retry-after", &date(1)).header("date", &date(0)),
        Turn::json(429, &json!([{"error": {"details": [{"retryDelay": "1s"}]}}])),
    ];
    let check = async |turn| {
        let server = ScriptedModel::start(vec![turn, Turn::text("Done.")]);
        let (mut talk, started) = (Talk::with(&server).await, std::time::Instant::now());
        talk.step().await;
        assert_eq!(talk.retries[0].1.as_secs(), 1);
        assert!(started.elapsed().as_secs() >= 1);
    };
    join_all(cases.map(check)).await;
}

#[tokio::test]
async fn a_server_that_stays_down_ends_in_a_plain_account() {
    let cases =
        [(Turn::status(502, None), "stayed out of reach"), (Turn::status(429, Some(7_200)), "a wait of 7200 s")];
    for (turn, words) in cases {
        let server = ScriptedModel::start(vec![turn]);
        let mut talk = Talk::new(&Endpoint { patience_seconds: Some(1), ..endpoint("compatible/m", &server) }).await;
        let failure = talk.ask().await.unwrap_err();
        assert!(matches!(failure, Failure::Unreachable { .. }));
        let account = failure.to_string();
        for part in ["compatible/m at http://127.0.0.1", words, "scripted fault", "\n hint: "] {
            assert!(account.contains(part), "{account}");
        }
    }
}

#[tokio::test]
async fn what_cannot_heal_fails_at_once_with_a_hint() {
    let error = |status, message: &str| Turn::json(status, &json!({"error": {"message": message}}));
    let cases = [
        (error(400, "unknown \u{1b}[2J field"), "unknown [2J field"),
        (error(401, "Incorrect key: test-key"), "Incorrect key: [REDACTED:key]"),
        (error(404, "no such model"), "--base-url"),
        (error(404, "model 'm' not found"), "ollama pull"),
        (error(402, "Payment required"), "add credit"),
        (Turn::json(429, &json!({"error": {"code": "insufficient_quota"}})), "add credit"),
        (error(500, "tools param requires --jinja flag"), "--tool-calls schema"),
        (Turn::text("I").finish("content_filter"), "content filter"),
        (Turn::raw("<html>").header("content-type", "text/html"), "web page"),
    ];
    for (turn, words) in cases {
        let server = ScriptedModel::start(vec![turn]);
        let failure = Talk::with(&server).await.ask().await.unwrap_err();
        assert!(matches!(failure, Failure::Refused { .. }) && failure.to_string().contains(words), "{failure}");
        assert_eq!(server.count(), 1);
    }
}

#[tokio::test]
async fn every_provider_s_too_long_is_recognised_with_its_window() {
    let cases = [
        (
            400,
            json!({"message": "This model's maximum context length is 65536 tokens. However, you requested 70000"}),
            Some(65_536),
        ),
        (
            400,
            json!({"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}),
            None,
        ),
        (400, json!({"message": "prompt is too long: 210000 tokens > 200000 maximum"}), Some(200_000)),
        (
            400,
            json!({"message": "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000"}),
            Some(200_000),
        ),
        (
            400,
            json!({"message": "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."}),
            Some(1_048_576),
        ),
        (400, json!({"message": "Range of input length should be [1, 129024]"}), Some(129_024)),
        (
            400,
            json!({"message": "This model's maximum prompt length is 131072 but the request contains 140000 tokens."}),
            Some(131_072),
        ),
        (
            400,
            json!({"message": "Prompt contains 40000 tokens, too large for model with 32768 maximum context length"}),
            Some(32_768),
        ),
        (400, json!({"type": "exceed_context_size_error", "n_prompt_tokens": 9000, "n_ctx": 8192}), Some(8_192)),
        (500, json!({"message": "Context size has been exceeded."}), None),
        (400, json!("the input length exceeds the context length"), None),
        (400, json!({"message": "Input is too long for requested model."}), None),
        (413, json!({"message": "Entity too big"}), None),
    ];
    for (status, error, expected) in cases {
        let body = json!({"error": error});
        let in_stream = (status != 413).then(|| sse(std::slice::from_ref(&body)));
        for turn in [Turn::json(status, &body)].into_iter().chain(in_stream) {
            let server = ScriptedModel::start(vec![turn]);
            let failure = Talk::with(&server).await.ask().await.unwrap_err();
            assert!(matches!(failure, Failure::TooLong { window, .. } if window == expected), "{error}: {failure:?}");
        }
    }
}

#[tokio::test]
async fn no_try_is_made_that_could_pass_the_allowance() {
    let capped = Turn::call("run", json!({})).finish("length").usage(3_000, 0, 500);
    for (allowance, limits) in [(6_000, &[1_000][..]), (7_100, &[1_000, 600])] {
        let server = ScriptedModel::start(vec![capped.clone()]);
        let talk = Talk::with(&server).await;
        let failure = talk.model.ask_within(&talk.conversation, 1_000, allowance, &mut |_| {}).await.unwrap_err();
        assert!(matches!(failure, Failure::OverBudget { .. }), "{failure}");
        assert_eq!(failure.usage().input, 3_000 * limits.len() as u64);
        assert_eq!(output_limits(&server), limits);
    }
}

fn output_limits(server: &ScriptedModel) -> Vec<u64> {
    server.requests().iter().map(|request| request["max_tokens"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn an_output_limit_that_the_server_refuses_is_lowered() {
    let cases: [(&str, &[u64]); 4] = [
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", &[12_000, 8_192, 8_192]),
        ("The maximum tokens you requested exceeds the model limit of 4096", &[12_000, 4_096, 4_096]),
        ("maxOutputTokens is out of range", &[12_000, 6_000, 6_000]),
        // What fits beside one prompt says nothing about the next.
        (
            "input length and `max_tokens` exceed context limit: 190000 + 12000 > 200000",
            &[12_000, 6_000, 12_000, 6_000],
        ),
    ];
    for (message, limits) in cases {
        let server = ScriptedModel::with(move |_, request| match request["max_tokens"].as_u64() {
            Some(..=8_192) => Turn::text("Done."),
            _ => Turn::json(400, &json!({"error": {"message": message}})),
        });
        let talk = Talk::with(&server).await;
        for _ in 0..2 {
            assert_eq!(talk.model.ask(&talk.conversation, 12_000, &mut |_| {}).await.unwrap().text, "Done.");
        }
        assert_eq!(output_limits(&server), limits, "{message}");
    }
}

#[tokio::test]
async fn a_template_that_rejects_the_order_of_turns_is_not_waited_for() {
    let error = json!({"error": {"message": "Conversation roles must alternate user/assistant/user/assistant/..."}});
    let server = ScriptedModel::start(vec![Turn::json(500, &error), Turn::text("Done.")]);
    let failure = Talk::with(&server).await.ask().await.unwrap_err();
    assert!(failure.to_string().contains("--tool-calls text"), "{failure}");
}
