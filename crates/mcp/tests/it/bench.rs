//! A scratch home, and clients made there from settings as a user writes them.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use capstan_mcp::meta::Terms;
use capstan_mcp::{Client, Reply, Setup};
use capstan_settings::{Folders, Settings};
use capstan_text::DenyList;
use serde_json::{Value, json};
use tempfile::TempDir;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/server.py");

pub struct Bench {
    folder: TempDir,
    pub setup: Setup,
}

pub struct Listening {
    pub base: String,
    child: Child,
}

impl Bench {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let setup = Setup {
            checkout: folder.path().into(),
            workspace: folder.path().join("workspace"),
            home: folder.path().join("home"),
            deny: DenyList::new(&[]).unwrap(),
            enabled: Vec::new(),
            refresh: false,
            unruled: Arc::new(|tool| tool != "ruled__echo"),
        };
        fs::create_dir(&setup.home).unwrap();
        Self { folder, setup }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn touch(&self, name: &str) {
        fs::write(self.path(name), "").unwrap();
    }

    /// The table of a server with these traits, to which more keys can be added.
    pub fn server(&self, name: &str, traits: &str) -> String {
        let args: Vec<&str> = [SERVER, "."].into_iter().chain(traits.split_whitespace()).collect();
        format!("[mcp_servers.{}]\ncommand = 'python3'\nargs = {}\n", json!(name), json!(args))
    }

    pub fn listen(&self, traits: &str) -> Listening {
        let mut command = Command::new("python3");
        command.arg(SERVER).arg(self.folder.path()).arg("http").args(traits.split_whitespace());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Listening { base: format!("http://127.0.0.1:{port}"), child }
    }

    pub fn settings(&self, toml: &str) -> Settings {
        let home = self.setup.home.clone();
        fs::write(home.join("capstan.toml"), toml).unwrap();
        let folders = Folders { config: home.clone(), home, user_home: None };
        capstan_settings::load_under(&folders, self.folder.path(), None).unwrap()
    }

    pub fn starting(&self, toml: &str) -> Client {
        let mut client = Client::default();
        client.start(&self.settings(toml), self.setup.clone());
        client
    }

    pub async fn client(&self, toml: &str) -> Client {
        let client = self.starting(toml);
        client.statuses().await;
        client
    }

    /// What follows `start` in each line of the servers' log that has it.
    pub fn logged(&self, start: &str) -> Vec<String> {
        let log = fs::read_to_string(self.path("log")).unwrap_or_default();
        log.lines().filter_map(|line| Some(line.strip_prefix(start)?.trim().to_owned())).collect()
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

pub async fn call(client: &Client, name: &str, arguments: Value) -> Reply {
    client.call(name, arguments.as_object().unwrap().clone(), &Terms::default()).await.unwrap()
}

pub fn names(tools: &[capstan_mcp::Tool]) -> Vec<&str> {
    tools.iter().map(|tool| tool.name.as_str()).collect()
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..1_000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("never came about: {what}");
}

/// A process that has ended and waits to be collected does not count.
pub fn runs(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
