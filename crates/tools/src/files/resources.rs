//! The workspace as MCP resources: its file tree, a file's text and its git history.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use rmcp::model::{Resource, ResourceTemplate};

use super::Files;
use super::read::{List, Read};
use crate::cut;
use crate::failure::Failure;
use crate::server::{Outcome, blocking};

const TREE: &str = "workspace://tree";
const HISTORY: &str = "workspace://history";
const FILE: &str = "workspace://file/";
const COMMITS: usize = 100;
const GIT_TIME: Duration = Duration::from_secs(10);

pub fn all() -> (Vec<Resource>, Vec<ResourceTemplate>) {
    let resource = |uri, name, about| Resource::new(uri, name).with_description(about).with_mime_type("text/plain");
    let file = ResourceTemplate::new(format!("{FILE}{{+path}}"), "file").with_mime_type("text/plain");
    (
        vec![
            resource(TREE, "tree", "The workspace's files, a path on each line, less ignored and denied ones"),
            resource(HISTORY, "history", "The latest git commits: hash, date, author and subject"),
        ],
        vec![file.with_description("A file's text, by its path in the workspace, e.g. src/app.py")],
    )
}

pub fn read(files: Arc<Files>, uri: &str, max_tokens: usize) -> Option<BoxFuture<'static, Outcome>> {
    Some(match uri {
        TREE => Box::pin(blocking(move || files.list(List::default(), max_tokens))),
        HISTORY => Box::pin(async move { history(&files.root, max_tokens).await }),
        _ => {
            let path = percent_encoding::percent_decode_str(uri.strip_prefix(FILE)?).decode_utf8().ok()?.into_owned();
            Box::pin(files.read(Read { path, ..Read::default() }, max_tokens))
        }
    })
}

async fn history(root: &Path, max_tokens: usize) -> Outcome {
    // This runs outside the sandbox, and the repository's settings can name programs: none may start.
    let mut git = tokio::process::Command::new("git");
    git.env_clear().envs(["PATH", "HOME"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "").env("GIT_OPTIONAL_LOCKS", "0");
    git.args(["--no-pager", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "log"]);
    git.args(["--no-show-signature", "--no-ext-diff", "--no-textconv", "--no-patch", "--no-notes", "--no-color"]);
    git.args(["--no-follow", "--encoding=UTF-8", "--format=%h %as %an: %s", &format!("-{}", COMMITS + 1), "--", "."]);
    git.current_dir(root).stdin(Stdio::null()).kill_on_drop(true);

    let failed = |why: &dyn std::fmt::Display| {
        Failure::new(format!("cannot read the git history: {why}"), "it needs git, and a repository with a commit")
    };
    let output = tokio::time::timeout(GIT_TIME, git.output()).await.map_err(|e| failed(&e))?.map_err(|e| failed(&e))?;
    if !output.status.success() {
        return Err(failed(&String::from_utf8_lossy(&output.stderr).trim()));
    }
    let log = String::from_utf8_lossy(&output.stdout);
    let note = "[older commits: run git log]";
    let mut lines = log.split_inclusive('\n');
    let latest: String = lines.by_ref().take(COMMITS).collect();
    let text = if lines.next().is_some() { latest + note } else { latest };
    Ok(cut::end(&text, max_tokens, note).into_owned().into())
}
