//! A bare MCP client on either protocol date, and the server that it talks to.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub const DATES: [&str; 2] = ["2025-11-25", "2026-07-28"];

pub struct Client {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    meta: Value,
    id: u64,
    /// What the person says, in order.
    pub answers: VecDeque<Value>,
    pub questions: Vec<String>,
    pub progress: Vec<String>,
}

pub fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

/// The `_meta` of a request on 2026-07-28.
pub fn stateless(capabilities: &Value) -> Value {
    json!({"io.modelcontextprotocol/protocolVersion": DATES[1], "io.modelcontextprotocol/clientCapabilities": capabilities})
}

pub fn text_of(result: &Value) -> Result<String, String> {
    let text = result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{result}")).to_owned();
    if result["isError"] == true { Err(text) } else { Ok(text) }
}

impl Client {
    pub fn start(mut server: Command, date: &str, can_ask: bool) -> Self {
        let mut child = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let capabilities = if can_ask { json!({"elicitation": {}}) } else { json!({}) };
        let meta = if date == DATES[0] { json!({}) } else { stateless(&capabilities) };
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let (answers, questions, progress) = Default::default();
        let mut client = Self { child, lines, meta, id: 0, answers, questions, progress };
        if date == DATES[0] {
            let about = json!({"name": "test", "version": "1"});
            client
                .ask("initialize", json!({"protocolVersion": date, "capabilities": capabilities, "clientInfo": about}));
            client.send(json!({"method": "notifications/initialized"}));
        }
        client
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    pub fn begin(&mut self, method: &str, mut params: Value) {
        self.id += 1;
        params["_meta"] = self.meta.clone();
        params["_meta"]["progressToken"] = self.id.into();
        self.send(json!({"id": self.id, "method": method, "params": params}));
    }

    pub fn cancel(&mut self) {
        self.send(json!({"method": "notifications/cancelled", "params": {"requestId": self.id}}));
    }

    fn answer(&mut self, request: &Value) -> Value {
        self.questions.push(request["params"]["message"].as_str().unwrap().into());
        self.answers.pop_front().unwrap_or_else(|| panic!("nobody expected {request}"))
    }

    /// One round: its result, or its error.
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        loop {
            let message: Value = serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap();
            match message["method"].as_str() {
                Some("notifications/progress") => self.progress.push(message["params"]["message"].to_string()),
                Some("elicitation/create") => {
                    let result = self.answer(&message);
                    self.send(json!({"id": message["id"], "result": result}));
                }
                None if message["id"] == self.id => return message.get("error").unwrap_or(&message["result"]).clone(),
                _ => {}
            }
        }
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let mut params = json!({"name": name, "arguments": arguments});
        loop {
            let result = self.ask("tools/call", params.clone());
            let Some(requests) = result["inputRequests"].as_object() else { return text_of(&result) };
            params["inputResponses"] = requests.iter().map(|(key, it)| (key.clone(), self.answer(it))).collect();
            params["requestState"] = result["requestState"].clone();
        }
    }

    /// A call whose result is a task's.
    pub fn task(&mut self, name: &str, arguments: Value) -> Value {
        let (Ok(text) | Err(text)) = self.call(name, arguments);
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("{text}"))
    }

    pub fn end(mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}

/// A server on HTTP, which ends with this value.
pub struct Listening {
    child: Child,
    pub url: String,
}

impl Listening {
    pub fn start(mut server: Command) -> Self {
        let mut child = server.args(["--listen", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, url: line.strip_prefix("Serving at ").unwrap().into() }
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ =
            rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), rustix::process::Signal::TERM);
        let _ = self.child.wait();
    }
}
