//! `search`: what `search_code` does, with no model.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use capstan_grep::{Lines, Search};
use capstan_host::{Failure, Home, Result, current_checkout, current_folder};
use capstan_index::Hits;
use serde::Serialize;

use crate::args::SearchMode;
use crate::output::{complain, printable};

/// Output up to this size is sorted by path. More than that is printed as it is found.
const MOST_SORTED: usize = 8 << 20;
const CHUNK: usize = 256 << 10;

pub fn search(home: &Home, pattern: String, mode: SearchMode, glob: Option<String>, json: bool) -> Result<i32> {
    let repository = home.repository(&current_checkout()?.root)?;
    let (root, here) = (&repository.root, current_folder()?);
    let folder = here.strip_prefix(root).unwrap_or(Path::new(""));
    if repository.deny.denies(folder, true) {
        return Err(Failure::usage(format!("{} is on the deny list\n hint: search another folder", here.display())));
    }
    let folder = folder.to_string_lossy().into_owned();
    let rooted = glob.as_deref().map(|glob| from_root(glob, &folder, &here));
    let printer =
        Printer { folder: folder.clone(), json, terminal: io::stdout().is_terminal(), held: Mutex::default() };
    let complete = match mode {
        SearchMode::Regex => {
            let search = Search { pattern, folder, glob, time_limit: None };
            let found = repository.grep(root).each(&search, &|path, lines| printer.file(path, lines));
            found.map_err(Failure::usage)?.complete
        }
        SearchMode::Symbol => printer.hits(repository.index().symbols(root, &pattern, rooted.as_deref()))?,
        SearchMode::Meaning => printer.hits(repository.index().meaning(root, &pattern, rooted.as_deref()))?,
    };
    match printer.finish() {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(0),
        Err(error) => Err(Failure::new(format!("cannot print the matches: {error}\n hint: check the free space"))),
        Ok(()) if complete => Ok(0),
        Ok(()) if mode == SearchMode::Regex => Err(Failure::new(
            "a file could not be read to its end, or has a line over 256 MiB\n hint: leave it out with --glob '!NAME'",
        )),
        Ok(()) => Err(Failure::new("not every file was read in time\n hint: run `capstan index` first")),
    }
}

/// The glob as seen from the checkout, if it starts with a folder that is `here`.
fn from_root(glob: &str, folder: &str, here: &Path) -> String {
    let (sign, rest) = glob.split_at(usize::from(glob.starts_with('!')));
    if folder.is_empty() || !rest.split_once('/').is_some_and(|(first, _)| here.join(first).is_dir()) {
        return glob.into();
    }
    let escaped = folder.chars().flat_map(|it| r"\*?[]{}!#".contains(it).then_some('\\').into_iter().chain([it]));
    format!("{sign}{}/{}", escaped.collect::<String>(), rest.trim_start_matches("./"))
}

#[derive(Serialize)]
struct Line<'a> {
    path: &'a str,
    line: usize,
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    definition: Option<bool>,
}

#[derive(Default)]
struct Held {
    /// Each file's path and output.
    files: Vec<(String, Vec<u8>)>,
    bytes: usize,
    streaming: bool,
    failure: Option<io::Error>,
}

struct Printer {
    /// The current folder, from the checkout.
    folder: String,
    json: bool,
    terminal: bool,
    held: Mutex<Held>,
}

impl Printer {
    fn file(&self, path: &str, lines: &Lines) -> ControlFlow<()> {
        let (path, mut out) = (self.seen_from_here(path), Vec::new());
        if !self.json && !self.terminal {
            return self.hold(path.to_string(), lines.plain(&path));
        }
        for (line, text) in lines.iter() {
            let text = str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::from);
            self.format(&Line { path: &path, line, text: &text, definition: None }, &mut out);
        }
        self.hold(path.into(), out)
    }

    /// Says whether every file was read.
    fn hits(&self, found: std::result::Result<Hits, capstan_index::Error>) -> Result<bool> {
        let (Hits { hits, total, complete, warning }, mut out) = (found.map_err(Failure::usage)?, Vec::new());
        for hit in &hits {
            let path = &self.seen_from_here(&hit.path);
            self.format(&Line { path, line: hit.line, text: &hit.text, definition: Some(hit.definition) }, &mut out);
        }
        let _ = self.hold(String::new(), out);
        let capped = (total > hits.len()).then(|| format!("The best {} of {total}; --glob narrows them.", hits.len()));
        let none = (total == 0 && complete).then(|| "Nothing found. Try other words, or --mode regex.".into());
        warning.into_iter().chain(capped).chain(none).for_each(|note| complain(printable(&note)));
        Ok(complete)
    }

    fn seen_from_here<'a>(&self, path: &'a str) -> Cow<'a, str> {
        let below = |(ups, folder)| Some((ups, Path::new(path).strip_prefix(folder).ok()?.to_str()?));
        match Path::new(&self.folder).ancestors().enumerate().find_map(below).unwrap_or((0, path)) {
            (0, rest) => rest.into(),
            (ups, rest) => ("../".repeat(ups) + rest).into(),
        }
    }

    fn format(&self, line: &Line, out: &mut Vec<u8>) {
        if self.json {
            let _ = serde_json::to_writer(&mut *out, line);
        } else {
            out.extend(printable(&format!("{}:{}:{}", line.path, line.line, line.text)).as_bytes());
        }
        out.push(b'\n');
    }

    fn hold(&self, path: String, out: Vec<u8>) -> ControlFlow<()> {
        let mut held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        held.bytes += out.len();
        held.files.push((path, out));
        if held.bytes > if held.streaming { CHUNK } else { MOST_SORTED } {
            held.flush();
        }
        if held.failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn finish(self) -> io::Result<()> {
        let mut held = self.held.into_inner().unwrap_or_else(PoisonError::into_inner);
        held.flush();
        held.failure.map_or(Ok(()), Err)
    }
}

impl Held {
    fn flush(&mut self) {
        self.files.sort_unstable();
        let mut out = io::BufWriter::with_capacity(CHUNK, io::stdout().lock());
        let written = self.files.drain(..).try_for_each(|(_, bytes)| out.write_all(&bytes)).and_then(|()| out.flush());
        self.failure = self.failure.take().or(written.err());
        (self.bytes, self.streaming) = (0, true);
    }
}
