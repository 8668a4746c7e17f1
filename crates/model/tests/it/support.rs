//! What the tests share.

use std::time::Duration;

use capstan_model::{
    Call, Conversation, Endpoint, Failure, Message, Model, Progress, Reply, ToolCalls, ToolDefinition,
};
use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};

/// The key comes from a command, so that no variable of the machine is ever sent.
pub fn endpoint(model: &str, server: &ScriptedModel) -> Endpoint {
    // Queues are shared by address, and ports are used again.
    static SERIAL: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    let serial = SERIAL.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    Endpoint {
        model: model.into(),
        base_url: Some(server.url().replace("/v1", &format!("/{serial}/v1"))),
        key_command: Some("echo test-key".into()),
        tool_calls: Some(ToolCalls::Native),
        context_window: Some(100_000),
        patience_seconds: Some(20),
        ..Endpoint::default()
    }
}

pub fn tool(name: &str, schema: Value) -> ToolDefinition {
    ToolDefinition { name: name.into(), description: format!("Does {name}. Returns text."), schema }
}

pub fn tools() -> Vec<ToolDefinition> {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let read = json!({"type": "object", "properties": {"path": text, "start_line": number}, "required": ["path"]});
    let write =
        json!({"type": "object", "properties": {"path": text, "content": text}, "required": ["path", "content"]});
    vec![tool("read_file", read), tool("write_file", write)]
}

pub fn user(text: &str) -> Message {
    Message::User { text: text.into(), images: Vec::new() }
}

pub fn sse(events: &[Value]) -> Turn {
    Turn::raw(events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
}

/// A Chat Completions stream of these deltas.
pub fn deltas(deltas: impl IntoIterator<Item = Value>) -> Turn {
    let events = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    sse(&events.chain([json!({"choices": [{"delta": {}, "finish_reason": "stop"}]})]).collect::<Vec<_>>())
}

/// A Chat Completions stream of `text`, `size` characters at a time.
pub fn typed(text: &str, size: usize) -> Turn {
    deltas(text.chars().collect::<Vec<_>>().chunks(size).map(|piece| json!({"content": String::from_iter(piece)})))
}

pub fn calls(reply: &Reply) -> Vec<(&str, &str)> {
    reply.calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect()
}

/// A conversation with a model, and the progress that it has reported.
pub struct Talk {
    pub model: Model,
    pub conversation: Conversation,
    pub text: String,
    pub reasoning: String,
    /// The reason, the wait, and the text that had been shown.
    pub retries: Vec<(String, Duration, String)>,
    ids: usize,
}

impl Talk {
    pub async fn new(endpoint: &Endpoint) -> Talk {
        Talk::with_tools(endpoint, &tools()).await
    }

    pub async fn with(server: &ScriptedModel) -> Talk {
        Talk::new(&endpoint("compatible/scripted", server)).await
    }

    pub async fn with_tools(endpoint: &Endpoint, tools: &[ToolDefinition]) -> Talk {
        let model = Model::connect(endpoint).await.unwrap();
        let mut conversation = model.conversation("You fix bugs.", tools);
        conversation.push(&user("Fix it."));
        Talk { model, conversation, text: String::new(), reasoning: String::new(), retries: Vec::new(), ids: 0 }
    }

    pub async fn ask(&mut self) -> Result<Reply, Failure> {
        self.text.clear();
        let mut listen = |progress: Progress<'_>| match progress {
            Progress::Text(text) => self.text.push_str(text),
            Progress::Reasoning(text) => self.reasoning.push_str(text),
            Progress::Retry { why, wait } => self.retries.push((why.into(), wait, std::mem::take(&mut self.text))),
        };
        self.model.ask(&self.conversation, 4_000, &mut listen).await
    }

    /// Asks, then adds the reply and a result for each call, under ids of our own.
    pub async fn step(&mut self) -> Reply {
        let reply = self.ask().await.unwrap();
        self.record(&reply);
        reply
    }

    pub fn record(&mut self, reply: &Reply) {
        let renamed = |call: &Call| {
            self.ids += 1;
            Call { id: format!("c{:08}", self.ids), ..call.clone() }
        };
        let calls: Vec<_> = reply.calls.iter().map(renamed).collect();
        self.conversation.push(&Message::Assistant {
            text: reply.text.clone(),
            calls: calls.clone(),
            replay: reply.replay.clone(),
        });
        for Call { id, name, .. } in calls {
            self.conversation.push(&Message::Result { id, name, text: "done".into(), failed: false });
        }
    }
}
