//! The `search` server: words a search's matches for a model.

use std::sync::Arc;
use std::time::Duration;

use capstan_grep::{Found, Grep, Search};
use capstan_index::{Hit, Hits, Index};
use capstan_text::tokens;
use futures::future::BoxFuture;
use serde::Deserialize;

use crate::built_in::{Call, Outcome, Tools, blocking};
use crate::cut;

const MOST_MATCHES: usize = 100;
const TIME_LIMIT: Duration = Duration::from_secs(20);
const LINE_WIDTH: usize = 240;

pub struct Searcher {
    pub grep: Grep,
    pub index: Index,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Regex,
    Symbol,
    Meaning,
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
            let root = self.grep.root();
            let report = match mode.unwrap_or_default() {
                Mode::Regex => {
                    let search = Search { pattern: query, glob, time_limit: Some(TIME_LIMIT), ..Search::default() };
                    Report::of_regex(&*self.grep.find(&search, MOST_MATCHES)?, &search.pattern)
                }
                Mode::Symbol => Report::of_hits(self.index.symbols(root, &query, glob.as_deref())?, true),
                Mode::Meaning => Report::of_hits(self.index.meaning(root, &query, glob.as_deref())?, false),
            };
            Ok(report.describe(call.max_tokens).into())
        }))
    }
}

struct Report {
    lines: String,
    total: usize,
    /// Follows "N of M matches".
    spread: String,
    /// Why not every file was read.
    stopped: Option<String>,
    remark: Option<String>,
}

fn line(path: &str, number: usize, text: &str, column: usize, mark: &str) -> String {
    format!("{path}:{number}:{}{mark}\n", cut::clip(text, column, LINE_WIDTH))
}

impl Report {
    fn of_regex(found: &Found, pattern: &str) -> Self {
        let limits = || format!("a limit of time or line length was met after {}", cut::count(found.read, "file"));
        let may_be_crlf = found.total == 0 && pattern.ends_with('$') && !pattern.contains("\\r");
        Self {
            lines: found.matches.iter().map(|it| line(&it.path, it.line, &it.text, it.column, "")).collect(),
            total: found.total,
            spread: if found.files > 1 { format!(" in {} files", found.files) } else { String::new() },
            stopped: (!found.complete).then(limits),
            remark: may_be_crlf.then(|| "in a file with CRLF line ends, write \\r?$ for $".into()),
        }
    }

    fn of_hits(found: Hits, marked: bool) -> Self {
        let mark = |hit: &Hit| if marked && hit.definition { "  [definition]" } else { "" };
        Self {
            lines: found.hits.iter().map(|it| line(&it.path, it.line, &it.text, it.column, mark(it))).collect(),
            total: found.total,
            spread: String::new(),
            stopped: (!found.complete).then(|| "the time ran out".into()),
            remark: found.warning,
        }
    }

    fn describe(self, max_tokens: usize) -> String {
        let Self { lines, total, spread, stopped, remark } = self;
        let remark = remark.map(|remark| format!("\n[{remark}]")).unwrap_or_default();
        if stopped.is_none() && total == 0 {
            let advice = "Try a shorter query, or mode \"meaning\"";
            return format!("[no matches; ignored, hidden and binary files are not searched. {advice}]{remark}");
        }
        let all = [&lines, remark.trim_start()].concat();
        if stopped.is_none() && total == lines.lines().count() && cut::fits(&all, max_tokens) {
            return all;
        }
        let stopped = stopped.map(|why| format!(", and not every file was read: {why}")).unwrap_or_default();
        let note =
            |shown| format!("[{shown} of {total} matches{spread}{stopped}; narrow the query or the glob]{remark}");
        let shown = tokens::head(&lines, cut::room(max_tokens, &note(total)));
        cut::noted(shown, &note(shown.lines().count()))
    }
}
