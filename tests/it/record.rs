//! Places and backends to run a task in, and ways to ask what it did.

use std::path::PathBuf;

use serde_json::Value;

use crate::project::{Project, Ran};
use crate::script::{content, messages};

/// Those that need nothing but the kernel and `bwrap`.
pub const BACKENDS: &[&str] = if cfg!(target_os = "linux") { &["bubblewrap", "landlock"] } else { &["seatbelt"] };

/// The options for a worktree and for the checkout itself.
pub const PLACES: [&[&str]; 2] = [&[], &["--in-place"]];

pub fn on_backend(project: Project, backend: &str) -> Project {
    project.settings(&format!("[sandbox]\nbackend = \"{backend}\"\n"));
    project
}

/// Commands run unasked, and any change is verified.
pub fn unattended<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&["--auto", "--check", "true"], more].concat()
}

pub fn with_json(project: &Project, arguments: &[&str]) -> Ran {
    project.capstan(&[arguments, &["--json"]].concat())
}

#[track_caller]
pub fn succeeds(project: &Project, arguments: &[&str]) -> Ran {
    let ran = project.capstan(arguments);
    assert_eq!(ran.status, Some(0), "{arguments:?}: {ran:#?}");
    ran
}

/// The command fails with this status, and its error has `cause` and a hint.
#[track_caller]
pub fn refused(ran: Ran, status: i32, cause: &str) {
    assert!(ran.status == Some(status) && ran.err.contains(cause) && ran.err.contains("hint:"), "{ran:#?}");
}

#[track_caller]
pub fn audit(project: &Project, filter: &[&str]) -> Vec<Value> {
    succeeds(project, &[&["audit", "--json"], filter].concat()).lines()
}

/// One field of every call in the audit, joined by spaces.
#[track_caller]
pub fn column(project: &Project, field: &str) -> String {
    let cell = |call: &Value| call[field].as_str().map_or(call[field].to_string(), Into::into);
    audit(project, &[]).iter().map(cell).collect::<Vec<_>>().join(" ")
}

pub fn results_in(request: &Value) -> Vec<&str> {
    messages(request).iter().filter(|message| message["role"] == "tool").map(content).collect()
}

pub fn workspace(ran: &Ran) -> PathBuf {
    ran.result()["workspace"].as_str().unwrap().into()
}

/// A file of the task's workspace; empty if there is none.
pub fn file(ran: &Ran, path: &str) -> String {
    std::fs::read_to_string(workspace(ran).join(path)).unwrap_or_default()
}
