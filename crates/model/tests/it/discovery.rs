//! Local servers need no flags, and never drop tools or cut a prompt unnoticed.

use capstan_model::{Endpoint, Failure, Model, ToolCalls};
use capstan_testkit::{Builder, ScriptedModel, Turn};
use serde_json::{Value, json};
use tokio::net::{TcpSocket, TcpStream};

use crate::streams::turn;
use crate::support::{Talk, endpoint, sse, user};

fn no_flags(model: &str, server: &ScriptedModel) -> Endpoint {
    Endpoint { base_url: Some(server.url()), tool_calls: None, context_window: None, ..endpoint(model, server) }
}

fn listing(models: Value) -> Builder {
    ScriptedModel::builder().page("/v1/models", json!({"data": models}))
}

fn llama_cpp(tools: bool) -> Builder {
    let props =
        json!({"default_generation_settings": {"n_ctx": 8192}, "chat_template_caps": {"supports_tools": tools}});
    listing(json!([{"id": "any"}])).page("/props", props)
}

fn ollama(capabilities: &[&str], most: usize, parameters: &str) -> Builder {
    let shown =
        json!({"capabilities": capabilities, "model_info": {"x.context_length": most}, "parameters": parameters});
    listing(json!([{"id": "m"}])).page("/api/version", json!({"version": "0.20.0"})).page("/api/show", shown)
}

#[tokio::test]
async fn the_window_and_tool_support_are_learned_from_the_server() {
    let studio = json!({"data": [{"id": "m", "max_context_length": 131_072, "loaded_context_length": 12_000}]});
    let vllm = json!([{"id": "other", "max_model_len": 1}, {"id": "m", "max_model_len": 40_960}]);
    let cases = [
        ("compatible/m", llama_cpp(false), 8_192, ToolCalls::Schema),
        ("compatible/m", llama_cpp(true), 8_192, ToolCalls::Native),
        ("compatible/m", listing(vllm), 40_960, ToolCalls::Native),
        ("compatible/m", listing(json!([])).page("/api/v0/models", studio), 12_000, ToolCalls::Native),
        ("compatible/m", ollama(&["completion"], 8_192, ""), 8_192, ToolCalls::Schema),
        ("ollama/m", ollama(&["tools"], 262_144, ""), 32_768, ToolCalls::Native),
        ("ollama/m", ollama(&["tools"], 262_144, "top_k 20\nnum_ctx    65536"), 65_536, ToolCalls::Native),
        ("compatible/m", ScriptedModel::builder(), 32_768, ToolCalls::Native),
        ("anthropic/claude-x", llama_cpp(false), 200_000, ToolCalls::Native),
    ];
    for (name, builder, window, mode) in cases {
        let server = builder.start(vec![Turn::text("")]);
        let model = Model::connect(&no_flags(name, &server)).await.unwrap();
        assert_eq!((model.window(), model.tool_calls(), server.count()), (window, mode, 0));
    }
}

#[tokio::test]
async fn flags_win_and_a_server_that_tells_nothing_costs_one_get() {
    let server = llama_cpp(false).start(vec![Turn::text("")]);
    let flagged =
        Endpoint { tool_calls: Some(ToolCalls::Text), context_window: Some(999), ..no_flags("compatible/m", &server) };
    let model = Model::connect(&flagged).await.unwrap();
    assert_eq!((model.window(), model.tool_calls(), server.received().len()), (999, ToolCalls::Text, 0));

    let server = ScriptedModel::start(vec![Turn::text("Done.")]);
    Talk::new(&no_flags("compatible/m", &server)).await.step().await;
    assert_eq!(server.received().iter().map(|request| &request.method).collect::<Vec<_>>(), ["GET", "POST"]);
}

#[tokio::test]
async fn ollama_is_told_the_window_and_never_sent_more() {
    let server = ollama(&["tools"], 8_192, "").start(vec![turn("ollama/m")]);
    let mut talk = Talk::new(&no_flags("compatible/m", &server)).await;
    talk.step().await;
    let request = &server.requests()[0];
    assert_eq!([&request["options"]["num_ctx"], &request["truncate"]], [&json!(8_192), &json!(false)]);
    talk.conversation.push(&user(&"word ".repeat(9_000)));
    assert!(matches!(talk.ask().await, Err(Failure::TooLong { window: Some(8_192), .. })));
    assert_eq!(server.count(), 1);
}

#[tokio::test]
async fn a_prompt_that_ollama_s_v1_cut_is_refused() {
    let choice = json!({"delta": {"content": "Done."}, "finish_reason": "stop"});
    let event = json!({"system_fingerprint": "fp_ollama", "choices": [choice], "usage": {"prompt_tokens": 4_096}});
    let server = ScriptedModel::start(vec![sse(&[event])]);
    let mut talk = Talk::with(&server).await;
    talk.conversation.push(&user(&"word ".repeat(4_000)));
    talk.step().await;
    talk.conversation.push(&user(&"word ".repeat(9_000)));
    assert!(talk.ask().await.unwrap_err().to_string().contains("ollama/NAME"));
}

#[tokio::test]
async fn a_server_that_starts_late_is_waited_for_and_cannot_drop_tools_unnoticed() {
    let server = llama_cpp(false).start(vec![Turn::text("I cannot edit files.")]);
    // Bound but not listening, the port refuses connections and stays ours.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let base_url = Some(format!("http://{}/v1", socket.local_addr().unwrap()));
    let mut talk = Talk::new(&Endpoint { base_url, ..no_flags("compatible/m", &server) }).await;
    let address = server.url().replace("http://", "").replace("/v1", "");
    tokio::spawn(async move {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        let listener = socket.listen(8).unwrap();
        loop {
            let (mut client, mut server) =
                (listener.accept().await.unwrap().0, TcpStream::connect(&address).await.unwrap());
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    });
    assert!(talk.ask().await.unwrap_err().to_string().contains("drops the tools"));
}
