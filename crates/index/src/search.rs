//! Finds lines by regular expression, by name or by the words of a description.

use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use capstan_text::DenyList;
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use ignore::WalkState;
use serde::{Deserialize, Serialize};

use crate::request::Request;
use crate::walk::Scope;
use crate::{Error, kinds, rank, window};

const LONGEST_LINE: usize = 256 << 20;
const MEANING_FILES: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Regex,
    /// A name as a whole word, likely definitions first.
    Symbol,
    /// The best line of each of the files that retrieval ranks highest.
    Meaning,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Search<'a> {
    pub query: &'a str,
    pub mode: Mode,
    pub glob: Option<&'a str>,
    /// Keep only the first matches, and count the rest.
    pub limit: Option<usize>,
    pub time_limit: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Match {
    pub path: String,
    pub line: usize,
    /// The whole line, without its ending. Bytes that are not UTF-8 show as U+FFFD.
    pub text: String,
    /// Where in `text` the match starts, in bytes.
    #[serde(skip)]
    pub column: usize,
}

#[derive(Debug)]
pub struct Found {
    pub matches: Vec<Match>,
    /// Matching lines, kept or not.
    pub total: usize,
    /// False if a limit of time or size left files unread.
    pub complete: bool,
}

pub fn search(root: &Path, deny: &DenyList, search: &Search) -> Result<Found, Error> {
    if search.query.is_empty() {
        return Err(Error::EmptyQuery);
    }
    let scope = Scope::new(root, deny, "", search.glob)?;
    let mut matcher = RegexMatcherBuilder::new();
    matcher.multi_line(true).crlf(true);
    Ok(match search.mode {
        Mode::Regex => by_line(&scope, search, &matcher.build(search.query)?),
        Mode::Symbol => by_line(&scope, search, &matcher.fixed_strings(true).word(true).build(search.query.trim())?),
        Mode::Meaning => by_meaning(&scope, search),
    })
}

/// The first `limit` matches in the final order, whatever order the threads find them in.
struct Kept {
    /// Each with whether it is a mere use, which sorts after a definition.
    heap: BinaryHeap<(bool, Match)>,
    total: usize,
    limit: usize,
    complete: bool,
}

impl Kept {
    fn new(search: &Search) -> Self {
        Self { heap: BinaryHeap::new(), total: 0, limit: search.limit.unwrap_or(usize::MAX), complete: true }
    }

    fn keep(&mut self, found: (bool, Match)) {
        self.heap.push(found);
        if self.heap.len() > self.limit {
            self.heap.pop();
        }
    }

    fn absorb(&mut self, other: Kept) {
        self.total += other.total;
        self.complete &= other.complete;
        other.heap.into_iter().for_each(|found| self.keep(found));
    }
}

fn by_line(scope: &Scope, search: &Search, matcher: &RegexMatcher) -> Found {
    let deadline = search.time_limit.map(|limit| Instant::now() + limit);
    let all = Mutex::new(Kept::new(search));
    let mut builder = SearcherBuilder::new();
    builder.line_terminator(LineTerminator::crlf()).binary_detection(BinaryDetection::quit(0));
    builder.heap_limit(Some(LONGEST_LINE));
    scope.walker(|_| true).build_parallel().run(|| {
        let (mut searcher, matcher, all) = (builder.build(), matcher.clone(), &all);
        Box::new(move |entry| {
            let mut kept = Kept::new(search);
            if let Ok(entry) = entry
                && entry.file_type().is_some_and(|kind| kind.is_file())
                && let Ok(file) = File::open(entry.path())
            {
                let path = scope.relative(&entry).to_string_lossy();
                let read = in_file(&mut searcher, &matcher, search.mode, &path, Timed { file, deadline }, &mut kept);
                kept.complete = read.is_ok();
            }
            let late = is_past(deadline);
            kept.complete &= !late;
            all.lock().unwrap_or_else(PoisonError::into_inner).absorb(kept);
            if late { WalkState::Quit } else { WalkState::Continue }
        })
    });
    let Kept { heap, total, complete, .. } = all.into_inner().unwrap_or_else(PoisonError::into_inner);
    Found { matches: heap.into_sorted_vec().into_iter().map(|(_, found)| found).collect(), total, complete }
}

fn in_file(
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    mode: Mode,
    path: &str,
    file: Timed,
    kept: &mut Kept,
) -> io::Result<()> {
    let sink = sinks::Lossy(|line, text| {
        kept.total += 1;
        if mode == Mode::Symbol || kept.total <= kept.limit {
            let text = text.trim_end_matches(['\r', '\n']);
            let span = matcher.find(text.as_bytes()).ok().flatten().map_or(0..0, |span| span.start()..span.end());
            let (column, end) = (text.floor_char_boundary(span.start), text.ceil_char_boundary(span.end));
            let is_use = mode == Mode::Symbol && !kinds::defines(text, column, end);
            kept.keep((is_use, Match { path: path.into(), line: line as usize, text: text.into(), column }));
        }
        Ok(true)
    });
    searcher.search_reader(matcher, file, sink)
}

/// Keeps one huge file from outlasting the deadline.
struct Timed {
    file: File,
    deadline: Option<Instant>,
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if is_past(self.deadline) { Err(io::ErrorKind::TimedOut.into()) } else { self.file.read(buffer) }
    }
}

fn is_past(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

fn by_meaning(scope: &Scope, search: &Search) -> Found {
    let request = Request::new(search.query);
    let listing = rank::candidates(scope, &request);
    let ranking = rank::rank(&scope.root, &listing, &request);
    let total = ranking.files.partition_point(|file| file.score > 0.0);
    let best_line = |path: &str, text: &str| {
        let lines: Vec<&str> = text.lines().collect();
        let at = window::best_line(&lines, &request, &ranking.weights, usize::MAX)?;
        Some(Match { path: path.into(), line: at + 1, text: lines[at].into(), column: 0 })
    };
    let mut buffer = Vec::new();
    let files = ranking.files[..total].iter().take(search.limit.unwrap_or(usize::MAX).min(MEANING_FILES));
    let lines =
        files.filter_map(|it| rank::with_text(&scope.root, it.path, &mut buffer, |text, _| best_line(it.path, text))?);
    Found { matches: lines.collect(), total, complete: ranking.complete }
}
