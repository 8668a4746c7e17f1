//! Replies recorded from the real providers.

use capstan_model::Failure;
use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};

use super::shared;
use crate::support::{Talk, endpoint};

pub struct Recording {
    pub model: &'static str,
    pub bytes: Vec<u8>,
    listed: Value,
}

impl Recording {
    pub fn all() -> Vec<Recording> {
        let read = |name: &str| std::fs::read(shared("data/streams").join(name)).unwrap();
        let recording = |listed: Value| {
            let model = match listed["wire"].as_str().unwrap() {
                "chat" => "compatible/m",
                "responses" => "openai/m",
                "anthropic" => "anthropic/m",
                "gemini" => "gemini/m",
                other => panic!("unknown wire {other}"),
            };
            Recording { model, bytes: read(listed["file"].as_str().unwrap()), listed }
        };
        serde_json::from_slice::<Vec<Value>>(&read("index.json")).unwrap().into_iter().map(recording).collect()
    }

    /// Whether it ends in an error or in the middle of a call. Then no call of it may be returned.
    pub fn is_broken(&self) -> bool {
        let cut = self.listed["calls"].as_array().unwrap().iter().any(|call| call["arguments"].is_string());
        cut || self.listed["file"].as_str().unwrap().contains("error")
    }
}

#[tokio::test]
async fn every_recording_gives_its_text_and_calls_under_any_chunking() {
    let recordings = Recording::all();
    assert!(recordings.len() >= 26);
    for recording in recordings {
        for (seed, largest) in [1, 3, 16, 100, 1_000, 100_000].into_iter().enumerate() {
            let mut random = fastrand::Rng::with_seed(seed as u64);
            let sizes: Vec<_> = (0..101).map(|_| random.usize(1..=largest)).collect();
            let server = ScriptedModel::start(vec![Turn::raw(recording.bytes.clone()).chunks(sizes)]);
            let mut talk = Talk::new(&endpoint(recording.model, &server)).await;
            let (outcome, name) = (talk.ask().await, &recording.listed["file"]);
            let text = recording.listed["text"].as_str().unwrap_or_default();
            assert_eq!(talk.text, text, "{name}");
            if recording.is_broken() {
                assert!(matches!(outcome, Err(Failure::Refused { .. })), "{name}: {outcome:?}");
                let cut = !recording.listed["calls"][0].is_null();
                assert!(!cut || talk.retries[0].0.contains("output limit"), "{name}");
                continue;
            }
            let reply = outcome.unwrap();
            let calls = reply
                .calls
                .iter()
                .map(|call| json!({"name": call.name, "arguments": call.arguments.parse::<Value>().unwrap()}));
            assert_eq!((reply.text.as_str(), &calls.collect::<Value>()), (text, &recording.listed["calls"]), "{name}");
            assert!(talk.retries.is_empty() && reply.usage.input > 0 && reply.usage.output > 0, "{name}");
        }
    }
}

#[tokio::test]
async fn every_recorded_signature_goes_back_byte_for_byte() {
    let mut checked = 0;
    for recording in Recording::all().into_iter().filter(|recording| !recording.is_broken()) {
        let text = String::from_utf8(recording.bytes.clone()).unwrap();
        // The last event repeats the whole reply with its reasoning encrypted anew.
        let text: String = text.lines().filter(|line| !line.contains("response.completed")).collect();
        let keys =
            ["\"signature\":\"", "\"thoughtSignature\": \"", "\"thoughtSignature\":\"", "\"encrypted_content\":\""];
        let signature = keys.iter().find_map(|key| Some(text.rsplit_once(key)?.1.split_once('"')?.0));
        let Some(signature) = signature.filter(|signature| !signature.is_empty()) else { continue };
        let server = ScriptedModel::start(vec![Turn::raw(recording.bytes.clone())]);
        let mut talk = Talk::new(&endpoint(recording.model, &server)).await;
        talk.step().await;
        talk.step().await;
        assert!(server.requests()[1].to_string().contains(signature), "{}", recording.listed["file"]);
        checked += 1;
    }
    assert!(checked >= 5, "{checked}");
}
