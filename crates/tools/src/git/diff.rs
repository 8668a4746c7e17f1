//! `git_diff`. It learns the changed paths first, and asks for the patch of only those that may be shown.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::Deserialize;

use super::program::Git;
use super::{inside, or_head, pathspec};
use crate::built_in::Outcome;
use crate::cut;
use crate::failure::Failure;
use crate::files::Files;

/// More than a result has room for, unless it is given no limit.
const MOST_FILES: usize = 1000;
const MOST_UNTRACKED: usize = 20;
/// Looking into a submodule would start a git that reads the submodule's settings.
const OPTIONS: [&str; 8] = [
    "-r",
    "--relative",
    "--no-renames",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--ignore-submodules=dirty",
    "--submodule=short",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Diff {
    path: Option<String>,
    from: Option<String>,
    to: Option<String>,
}

pub async fn diff(files: &Files, Diff { path, from, to }: Diff, max_tokens: usize) -> Outcome {
    let scope = pathspec("literal", &inside(files, path.as_deref())?);
    let git = files.repository.git()?.without_filters().await?;
    let from = git.commit(or_head(&from.unwrap_or_default())).await?;
    // Unlike `git diff`, these two never refresh the index.
    let (compare, untracked) = match to.filter(|to| !to.is_empty()) {
        Some(to) => (vec!["diff-tree".into(), from, git.commit(&to).await?], String::new()),
        None => (vec!["diff-index".into(), from], untracked(files, &git, &scope).await?),
    };
    let command = |format: &[&str], paths: Vec<OsString>| -> Vec<OsString> {
        let options = OPTIONS.iter().chain(format).map(Into::into);
        let (program, commits) = (compare[..1].iter().map(Into::into), compare[1..].iter().map(Into::into));
        program.chain(options).chain(commits).chain(["--".into()]).chain(paths).collect()
    };

    let listing = git.run(&command(&["--numstat", "-z"], vec![scope])).await?;
    if listing.cut {
        return Err(Failure::new("too many files differ", "give a path, or commits that are closer together"));
    }
    let changed = listing.records().filter_map(|record| record.splitn(3, |&byte| byte == b'\t').nth(2)).map(as_path);
    let (hidden, shown): (Vec<&Path>, Vec<&Path>) = changed.partition(|path| files.deny.denies(path, false));
    let wanted: HashSet<&Path> = shown.iter().take(MOST_FILES).copied().collect();
    let mut patch = String::new();
    if !wanted.is_empty() {
        // A file that became a folder names all that is in the folder.
        let beneath = hidden.iter().filter(|path| path.ancestors().any(|folder| wanted.contains(folder)));
        let paths = wanted.iter().map(|path| pathspec("literal", path));
        let paths = paths.chain(beneath.map(|path| pathspec("literal,exclude", path))).collect();
        let output = git.run(&command(&["--patch"], paths)).await?;
        patch = String::from_utf8_lossy(&output.bytes).into_owned();
    }

    let note = format!("[cut; {} changed: give a path for the rest]", cut::count(shown.len(), "file"));
    let patch = match shown.len() {
        _ if patch.is_empty() && shown.len() <= MOST_FILES => "[no changes]".into(),
        ..=MOST_FILES => patch,
        _ => cut::noted(&patch, &note),
    };
    let patch = cut::end(&patch, cut::room(max_tokens, &untracked), &note);
    Ok(if untracked.is_empty() { patch.into_owned() } else { cut::noted(&patch, &untracked) }.into())
}

/// A note on the files that git does not track yet, which a patch leaves out.
async fn untracked(files: &Files, git: &Git, scope: &OsStr) -> Result<String, Failure> {
    let options = ["ls-files", "--others", "--exclude-standard", "-z", "--"].map(OsStr::new);
    let listing = git.run(&[&options[..], &[scope]].concat()).await?;
    let is_shown = |path: &&Path| !files.deny.denies(path, path.as_os_str().as_bytes().ends_with(b"/"));
    let mut paths = listing.records().map(as_path).filter(is_shown);
    let named: Vec<_> = paths.by_ref().take(MOST_UNTRACKED).map(Path::to_string_lossy).collect();
    Ok(match paths.count() {
        _ if named.is_empty() => String::new(),
        0 => format!("[untracked: {}]", named.join(", ")),
        more => format!("[untracked: {} and {more} more]", named.join(", ")),
    })
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
