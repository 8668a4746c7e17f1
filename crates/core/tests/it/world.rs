//! Files, tools and checks in memory. They outlive the simulated process, as a disk does.
//!
//! A file that ends in `.py` is under test, and fails while its text starts with "bad".

use std::collections::BTreeMap;

use capstan_core::{
    Access, Call, CallId, CallResult, Capture, Check, CheckKind, Effect, Failure, FileChange, Finding, Inspection,
    Preview, Report, Span, Status, Tier, Tool, Tree, own_tools,
};
use capstan_text::digest;
use serde_json::json;

pub type Files = BTreeMap<String, String>;

#[derive(Clone, Debug, Default)]
pub struct World {
    start: Files,
    pub files: Files,
    /// Each effect that must not happen twice, with the call that had it.
    pub effects: Vec<(CallId, String)>,
    /// The first run of the tests fails, whatever the files hold.
    pub flaky: bool,
    first_run: Option<CallId>,
    pub runner_missing: bool,
}

pub fn tools() -> Vec<Tool> {
    let tool =
        |(name, access): (&str, _)| Tool { name: name.into(), description: name.into(), schema: json!({}), access };
    let changes = ["edit_file", "write_file", "run_command"].map(|name| (name, Access::Change));
    changes.into_iter().chain([("read_file", Access::Read)]).map(tool).chain(own_tools()).collect()
}

fn argument(call: &Call, name: &str) -> String {
    call.parsed().unwrap().get(name).and_then(|value| value.as_str()).unwrap_or_default().into()
}

fn new_text(call: &Call) -> String {
    argument(call, "text") + &argument(call, "new_text")
}

fn found(text: String, finding: Finding) -> CallResult {
    CallResult { finding: Some(finding), ..CallResult::ok(text) }
}

impl World {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let files: Files = files.iter().map(|&(path, text)| (path.into(), text.into())).collect();
        Self { start: files.clone(), files, ..Self::default() }
    }

    /// A tree's name is its content, so restoring one needs no store.
    pub fn tree(&self) -> Tree {
        if self.files == self.start { Tree::start() } else { Tree(json!(self.files).to_string()) }
    }

    pub fn files_of(&self, tree: &Tree) -> Files {
        if tree.is_start() { self.start.clone() } else { serde_json::from_str(&tree.0).unwrap() }
    }

    pub fn capture(&self, since: &Tree) -> Capture {
        let before = self.files_of(since);
        let added = self.files.keys().filter(|path| !before.contains_key(*path));
        let changed = before.keys().filter(|path| before.get(*path) != self.files.get(*path)).chain(added);
        Capture { tree: self.tree(), changed: changed.cloned().collect() }
    }

    pub fn digest(&self, path: &str) -> Option<String> {
        self.files.get(path).map(|text| digest(text.as_bytes()))
    }

    pub fn preview(&self, call: &Call) -> Preview {
        let (path, text) = (argument(call, "path"), new_text(call));
        match call.name.as_str() {
            "edit_file" | "write_file" => {
                let (before, after) = (self.digest(&path), Some(digest(text.as_bytes())));
                let change = FileChange { path, before, after, whole: call.name == "write_file" };
                Preview::Change { change, diff: text, undoable: true }
            }
            "run_command" => {
                let command = argument(call, "command");
                Preview::Command { test: command == "tests", command, network: false, background: false }
            }
            "site__deploy" => Preview::Outside { tier: Tier::Confirmed, retryable: false, definition: "1".into() },
            _ => Preview::Fails(CallResult::failed(Failure::InvalidArguments, "No such tool.")),
        }
    }

    pub fn perform(&mut self, call: &Call, effect: &Effect) -> CallResult {
        let path = argument(call, "path");
        if *effect != Effect::Read {
            self.effects.push((call.id, format!("{} {}", call.name, call.arguments)));
        }
        match effect {
            Effect::Read => match self.digest(&path) {
                Some(digest) => {
                    found(self.files[&path].clone(), Finding::Read(Span { path, digest, first: 1, last: 1, total: 1 }))
                }
                None => CallResult::failed(Failure::ToolError, "No such file."),
            },
            Effect::Change(_) => {
                self.files.insert(path, new_text(call));
                CallResult::ok("Written.")
            }
            Effect::Command { test: true, .. } => {
                found("Tested.".into(), Finding::Exit(broken(&self.files, "").len() as i32))
            }
            Effect::Command { .. } => {
                self.files.entry(argument(call, "command").replace("append ", "")).or_default().push('+');
                found("Appended.".into(), Finding::Exit(0))
            }
            _ => CallResult::ok("Deployed."),
        }
    }

    pub fn inspect(&self, last_step: bool, always: bool) -> Inspection {
        let changed = self.capture(&Tree::start()).changed;
        let tested = last_step && (always || changed.iter().any(|path| path.ends_with(".py")));
        let check = tested.then(|| Check { command: "tests".into(), kind: CheckKind::Tests, runner: None });
        let weakened = changed.iter().filter(|path| last_step && path.starts_with("test_"));
        let concerns = weakened.map(|path| format!("{path} was weakened.")).collect();
        Inspection { tree: self.tree(), checks: check.into_iter().collect(), syntax_errors: Vec::new(), concerns }
    }

    /// `tests` tests every file, and `tests PATH` one.
    pub fn check(&mut self, call: CallId, check: &Check, on_start: bool) -> CallResult {
        if self.runner_missing {
            return found("No runner.".into(), Finding::Check(Report::of(Status::CannotStart)));
        }
        let only = check.command.trim_start_matches("tests").trim();
        let mut failures = broken(if on_start { &self.start } else { &self.files }, only);
        if self.flaky && *self.first_run.get_or_insert(call) == call {
            failures.push("timing".into());
        }
        let status = if failures.is_empty() { Status::Passed } else { Status::Failed };
        let text = failures.iter().map(|name| format!("broken: {name}\n")).collect();
        found(text, Finding::Check(Report { tests_run: Some(2), failures, named: true, ..Report::of(status) }))
    }
}

pub fn broken(files: &Files, prefix: &str) -> Vec<String> {
    let fails = |(path, text): &(&String, &String)| {
        path.starts_with(prefix) && path.ends_with(".py") && text.starts_with("bad")
    };
    files.iter().filter(fails).map(|(path, _)| path.clone()).collect()
}
