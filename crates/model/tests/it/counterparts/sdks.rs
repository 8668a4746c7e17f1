//! Our requests, against the types in the providers' own SDKs.

use std::io::{Seek, Write};
use std::process::{Command, Output};

use capstan_model::{Endpoint, Image, Message, ToolCalls};
use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};

use super::recordings::Recording;
use crate::streams::turn;
use crate::support::{Talk, endpoint};

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/// The request after a reply, its results, an image, and a reply that another model made with bad arguments.
async fn request(model: &str, mode: ToolCalls, turn: Turn) -> Value {
    let server = ScriptedModel::start(vec![turn]);
    let mut talk = Talk::new(&Endpoint { tool_calls: Some(mode), ..endpoint(model, &server) }).await;
    let mut reply = talk.step().await;
    let images = vec![Image { media_type: "image/png".into(), base64: PIXEL.into() }];
    talk.conversation.push(&Message::User { text: "It looks like this.".into(), images });
    reply.replay = None;
    reply.calls.iter_mut().for_each(|call| call.arguments.push('}'));
    talk.record(&reply);
    talk.step().await;
    let body = server.requests().remove(1);
    assert!(body.to_string().contains(PIXEL));
    json!([model.split_once('/').unwrap().0, body])
}

fn check(requests: &[Value]) -> Output {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(json!(requests).to_string().as_bytes()).unwrap();
    input.rewind().unwrap();
    let python = std::env::var_os("CAPSTAN_SDK_PYTHON").unwrap_or("python3".into());
    Command::new(python).args(["-c", include_str!("check_requests.py")]).stdin(input).output().unwrap()
}

#[tokio::test]
async fn requests_match_the_providers_published_types() {
    let mut requests = Vec::new();
    for mode in [ToolCalls::Native, ToolCalls::Text, ToolCalls::Schema] {
        // Reasoning fields in Chat Completions are other providers' additions, which OpenAI's types do not have.
        requests.push(request("compatible/m", mode, Turn::call("read_file", json!({"path": "a"}))).await);
        for model in ["openai/gpt-5", "gemini/gemini-3-pro", "ollama/m", "anthropic/m"] {
            if (model, mode) != ("anthropic/m", ToolCalls::Schema) {
                requests.push(request(model, mode, turn(model)).await);
            }
        }
    }
    for recording in Recording::all().into_iter().filter(|r| !r.is_broken() && r.model != "compatible/m") {
        requests.push(request(recording.model, ToolCalls::Native, Turn::raw(recording.bytes)).await);
    }
    let output = check(&requests);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(output.stdout, format!("{}\n", requests.len()).as_bytes());

    // The checker must see a wrong field deep inside a request.
    requests[1][1]["input"][0]["content"][0]["txet"] = "x".into();
    assert!(String::from_utf8_lossy(&check(&requests[1..2]).stderr).contains("txet"));
}
