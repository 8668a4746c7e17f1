//! One whole task in each provider's format, against a server that rejects what the provider would.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::project::Project;
use crate::running::Running;
use crate::script::{assert_has, listing};

/// The format that `providers.py` plays, the model, the path of its base URL, and the path that requests must go to.
type Row = (&'static str, &'static str, &'static str, &'static str);

const ROWS: [Row; 9] = [
    ("anthropic", "anthropic/claude-sonnet-4-6", "", "/v1/messages"),
    ("gemini", "gemini/gemini-3-pro", "", "/v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse"),
    ("responses", "openai/gpt-5", "", "/v1/responses"),
    ("responses", "azure/gpt-5", "", "/openai/v1/responses"),
    (
        "azure",
        "azure/gpt-5",
        "/openai/deployments/d?api-version=1",
        "/openai/deployments/d/chat/completions?api-version=1",
    ),
    ("deepseek", "deepseek/deepseek-reasoner", "", "/v1/chat/completions"),
    ("mistral", "compatible/devstral", "", "/v1/chat/completions"),
    ("ollama", "ollama/qwen3", "", "/api/chat"),
    ("text", "compatible/local", "", "/v1/chat/completions"),
];

struct Provider {
    child: Child,
    lines: Receiver<String>,
    flags: Vec<String>,
    path: &'static str,
}

impl Provider {
    fn start((format, model, base, path): Row, part: &str) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/providers.py");
        let mut child = Command::new("python3").args([script, format, part]).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let url = format!("http://127.0.0.1:{}{base}", lines.recv().unwrap());
        let mode = if format == "text" { "text" } else { "native" };
        let flags = ["--json", "--model", model, "--base-url", &url, "--tool-calls", mode, "--context-window", "10000"];
        Self { child, lines, flags: flags.map(String::from).into(), path }
    }

    /// Follows the requests up to the one that gets no answer.
    fn wait_for_stall(&self) {
        loop {
            let line = self.lines.recv_timeout(Duration::from_secs(120)).unwrap();
            let request: Value = serde_json::from_str(&line).unwrap();
            // The server's output limit is one that Capstan has to learn.
            if request["rejected"].as_str().is_some_and(|why| why.contains("must be at most")) {
                continue;
            }
            assert_eq!(request["path"], self.path, "{:?}: {line}", self.flags);
            assert_has(&line, &["fix the failing test"]);
            if request["stalls"] == true {
                return;
            }
        }
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn whole_task(first: Row, second: Row) {
    let (project, provider) = (Project::calculator(), Provider::start(first, "--whole"));
    project.write("big.txt", listing(300));
    project.settings("[model]\nkey_command = \"echo test-key\"\n");
    let mut run = Running::start(project.command(&["run", "fix the failing test", "--auto"]).args(&provider.flags));
    let task = run.task();
    provider.wait_for_stall();
    run.signal(Signal::KILL);

    let resumed = Running::start(&mut project.command(&["resume", &task, "--json"]));
    provider.wait_for_stall();
    assert!(!resumed.signal(Signal::KILL).of_type("compacted").is_empty(), "{first:?}");

    let other = Provider::start(second, "--ending");
    let mut last = project.command(&["resume", &task]);
    Running::start(last.args(&other.flags).env("AZURE_OPENAI_API_KEY", "test-key")).finish().ends("verified");
}

#[test]
fn every_format_takes_a_task_through_a_failed_check_a_kill_a_compaction_and_a_change_of_model() {
    std::thread::scope(|scope| {
        for (first, second) in ROWS.into_iter().zip(ROWS.into_iter().cycle().skip(1)) {
            scope.spawn(move || whole_task(first, second));
        }
    });
}
