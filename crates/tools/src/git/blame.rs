//! `git_blame`: the commit behind each line of a file as it is now.

use std::collections::HashMap;
use std::fmt::Write;

use capstan_text::tokens;
use serde::Deserialize;

use crate::built_in::Outcome;
use crate::cut;
use crate::failure::Failure;
use crate::files::{Access, Files, count_lines};

/// More than a result has room for.
const MOST_LINES: usize = 4000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Blame {
    path: String,
    start_line: Option<usize>,
    end_line: Option<usize>,
}

pub async fn blame(files: &Files, Blame { path, start_line, end_line }: Blame, max_tokens: usize) -> Outcome {
    // Git would follow a symlink out of the workspace, so it is handed the bytes.
    let place = files.resolve(&path, Access::Read)?;
    let (path, bytes) = (&place.path, place.bytes()?.ok_or_else(|| files.missing(&place.path))?);
    if bytes.contains(&0) {
        return Err(Failure::new(format!("{path} is a binary file to git"), "git_log shows who changed it"));
    }
    let total = count_lines(&String::from_utf8_lossy(&bytes));
    let (first, end) = (start_line.unwrap_or(1).max(1), end_line.unwrap_or(total).min(total));
    if first > end {
        let cause = format!("no line is in that range: {path} has {}", cut::count(total, "line"));
        return Err(Failure::invalid(cause, "start_line and end_line are line numbers, from 1"));
    }
    let git = files.repository.git()?.without_filters().await?;
    let range = format!("-L{first},{}", end.min(first + MOST_LINES - 1));
    // The settings can name any file as the list of commits to skip, and git would quote it.
    let options = ["blame", "--porcelain", "--no-textconv", "--no-ignore-revs-file", "--contents", "-", &range, "--"];
    let output = git.feed(&[&options[..], &[path]].concat(), &bytes).await?;
    let text = describe(&String::from_utf8_lossy(&output.bytes), first);
    if end - first < MOST_LINES && !output.cut && cut::fits(&text, max_tokens) {
        return Ok(text.into());
    }
    let note = |next| format!("[cut; of {total} lines, go on with start_line {next}]");
    let shown = tokens::head(&text, cut::room(max_tokens, &note(total)));
    let lines = shown.lines().filter(|line| !line.starts_with('[')).count();
    Ok(cut::noted(shown, &note(first + lines)).into())
}

#[derive(Default)]
struct Commit<'a> {
    author: &'a str,
    time: i64,
    zone: &'a str,
    summary: &'a str,
}

impl Commit<'_> {
    fn heading(&self, hash: &str) -> String {
        if hash.bytes().all(|digit| digit == b'0') {
            return "[not committed]".into();
        }
        let zone: i64 = self.zone.parse().unwrap_or(0);
        let local = jiff::Timestamp::from_second(self.time.saturating_add(zone / 100 * 3600 + zone % 100 * 60));
        format!("[{hash:.7} {} {}: {}]", local.unwrap_or_default().strftime("%Y-%m-%d"), self.author, self.summary)
    }
}

/// Numbered lines, under a heading for each run from one commit. Earlier names of the file are left out.
fn describe(porcelain: &str, first: usize) -> String {
    let (mut commits, mut text) = (HashMap::<&str, Commit<'_>>::new(), String::new());
    let (mut hash, mut headed, mut number) = (None, "", first);
    for line in porcelain.lines() {
        let (key, value) = line.split_once(' ').unwrap_or((line, ""));
        let current = *hash.get_or_insert(key);
        let commit = commits.entry(current).or_default();
        match key {
            _ if let Some(content) = line.strip_prefix('\t') => {
                if std::mem::replace(&mut headed, current) != current {
                    let _ = writeln!(text, "{}", commit.heading(current));
                }
                let _ = writeln!(text, "{number}:{}", cut::clip(content, 0, 240));
                (hash, number) = (None, number + 1);
            }
            "author" => commit.author = value,
            "author-time" => commit.time = value.parse().unwrap_or(0),
            "author-tz" => commit.zone = value,
            "summary" => commit.summary = value,
            _ => {}
        }
    }
    text
}
