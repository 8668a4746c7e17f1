//! The `search` server: words a search's matches for a model.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use capstan_index::{Found, Mode, Search};
use capstan_text::{DenyList, tokens};
use futures::future::BoxFuture;
use serde::Deserialize;

use crate::cut;
use crate::server::{Call, Outcome, Tools, blocking};

const MOST_MATCHES: usize = 100;
const TIME_LIMIT: Duration = Duration::from_secs(20);
const LINE_WIDTH: usize = 240;

pub struct Searcher {
    pub root: PathBuf,
    pub deny: DenyList,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    query: String,
    mode: Option<Mode>,
    glob: Option<String>,
}

impl Tools for Searcher {
    fn call(self: Arc<Self>, mut call: Call) -> BoxFuture<'static, Outcome> {
        Box::pin(blocking(move || {
            let Arguments { query, mode, glob } = call.arguments()?;
            let (mode, glob) = (mode.unwrap_or_default(), glob.as_deref());
            let search = Search { query: &query, mode, glob, limit: Some(MOST_MATCHES), time_limit: Some(TIME_LIMIT) };
            Ok(describe(&capstan_index::search(&self.root, &self.deny, &search)?, call.max_tokens).into())
        }))
    }
}

fn describe(found: &Found, max_tokens: usize) -> String {
    let line =
        |it: &capstan_index::Match| format!("{}:{}:{}\n", it.path, it.line, cut::clip(&it.text, it.column, LINE_WIDTH));
    let lines: String = found.matches.iter().map(line).collect();
    if found.complete && found.total == 0 {
        return "[no matches; ignored, hidden and binary files are not searched. Try a shorter query, or mode \"meaning\"]"
            .into();
    }
    if found.complete && found.total == found.matches.len() && cut::fits(&lines, max_tokens) {
        return lines;
    }
    let stopped = if found.complete { "" } else { ", and not every file was read" };
    let note = |shown| format!("[{shown} of {} matches{stopped}; narrow the query or the glob]", found.total);
    let shown = tokens::head(&lines, cut::room(max_tokens, &note(found.total)));
    cut::noted(shown, &note(shown.lines().count()))
}
