//! Commands, in a real sandbox.

use std::time::Duration;

use capstan_mcp::meta::{Facts, Terms};
use capstan_text::tokens;
use rmcp::model::{CallToolRequest, ClientRequest};
use rmcp::service::PeerRequestOptions;
use serde_json::json;

use crate::client::{Bench, PROGRAM, preview, request, within};

async fn eventually(mut done: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !done().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.unwrap();
}

#[tokio::test]
async fn a_failing_command_is_a_result_and_a_time_out_is_an_error() {
    let bench = Bench::shell(&PROGRAM).await;
    let failed = bench.call("run_command", json!({"command": "echo out; printf err >&2; exit 3"})).await;
    assert_eq!(failed.facts, Some(Facts::Exit { code: Some(3) }), "{failed:?}");
    assert_eq!(failed.ok(), "out\nerr\n[exit code 3]");
    let late = bench.call("run_command", json!({"command": "sleep 600", "timeout_seconds": 1})).await;
    assert!(late.failed && late.text.starts_with("[timed out after 1 s"), "{late:?}");
    assert_eq!(late.facts, Some(Facts::Exit { code: None }));
}

#[tokio::test]
async fn a_preview_needs_no_sandbox_and_a_run_without_one_is_unavailable() {
    let bench = Bench::shell("/no/such/program").await;
    let arguments = json!({"command": "touch f", "background": true});
    let facts = Facts::Command { command: "touch f".into(), network: false, background: true };
    assert_eq!(bench.call_on("run_command", arguments.clone(), &preview()).await.facts, Some(facts));
    assert_eq!(bench.call("run_command", arguments).await.refused("sandbox").facts, Some(Facts::Unavailable));
}

#[tokio::test]
async fn long_output_keeps_both_ends_and_names_the_saved_whole() {
    let bench = Bench::shell(&PROGRAM).await;
    let text = bench.call_on("run_command", json!({"command": "seq 20000"}), &within(300)).await.ok();
    assert!(text.starts_with("1\n2\n") && text.ends_with("\n20000\n[exit code 0]") && tokens::estimate(&text) <= 300);
    let saved = text.split_once("output is in ").unwrap().1.split_once(": ").unwrap().0;
    let middle = bench.call("run_command", json!({"command": format!("sed -n 9999p '{saved}'")})).await;
    assert_eq!(middle.ok(), "9999\n[exit code 0]");
    let whole = bench.call_on("run_command", json!({"command": "seq 20000"}), &within(usize::MAX)).await;
    assert_eq!(whole.ok().lines().count(), 20001);
}

#[tokio::test]
async fn a_background_command_is_read_and_stopped() {
    let bench = Bench::shell(&PROGRAM).await;
    let started = bench.call("run_command", json!({"command": "echo up; sleep 600", "background": true})).await;
    assert!(started.ok().contains("id 1"));
    eventually(async || bench.call("read_background", json!({"id": 1})).await.ok() == "up\n[still running]").await;
    assert!(bench.call("read_background", json!({"id": 1, "stop": true})).await.ok().starts_with("[exit code"));
    bench.call("read_background", json!({"id": 9})).await.refused("no background command 9");
}

#[tokio::test]
async fn cancelling_the_call_stops_the_command() {
    let bench = Bench::shell(&PROGRAM).await;
    let command = "echo $$ > pid; mv pid started; exec sleep 600";
    let call = request("run_command", json!({"command": command}), &Terms::default());
    let call = ClientRequest::CallToolRequest(CallToolRequest::new(call));
    let running = bench.client.send_cancellable_request(call, PeerRequestOptions::no_options()).await.unwrap();
    eventually(async || bench.root.join("started").exists()).await;
    running.cancel(None).await.unwrap();
    let probe = json!({"command": "kill -0 $(cat started)"});
    eventually(async || bench.call("run_command", probe.clone()).await.text.contains("No such process")).await;
}
