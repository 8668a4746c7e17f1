//! `index`: builds the indexes of `search` and `retrieve` ahead.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use capstan_host::{Failure, Home, Repository, Result, current_checkout};
use capstan_index::Progress;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use serde_json::json;

use crate::args::SearchMode;
use crate::output::{complain, counted, say, say_json};

pub fn index(home: &Home, modes: &[SearchMode], json: bool) -> Result<i32> {
    let repository = home.repository(&current_checkout()?.root)?;
    let wants = |mode| modes.is_empty() || modes.contains(&mode);
    if wants(SearchMode::Regex) {
        index_grams(&repository, json)?;
    }
    if wants(SearchMode::Symbol) || wants(SearchMode::Meaning) {
        index_words(&repository, json)?;
    }
    Ok(0)
}

fn index_grams(repository: &Repository, json: bool) -> Result<()> {
    let meter = Meter::new("regex");
    let built = repository.grep(&repository.root).build(&|done, total| meter.show("files", done, total));
    meter.bar.finish_and_clear();
    let built = built.map_err(Failure::new)?;
    let seconds = meter.start.elapsed().as_secs_f64();
    if json {
        let (files, added, bytes) = (built.files, built.added, built.bytes);
        say_json(&json!({"index": "regex", "files": files, "added": added, "bytes": bytes, "seconds": seconds}));
    } else {
        let (files, size) = (counted(built.files, "file"), HumanBytes(built.bytes));
        say(format_args!("regex: {files} ({} new), {size}, in {seconds:.1} s", built.added));
    }
    Ok(())
}

fn index_words(repository: &Repository, json: bool) -> Result<()> {
    let meter = Meter::new("symbol and meaning");
    let files = repository.index().build(&repository.root, &|progress| match progress {
        Progress::Reading { done, total } => meter.show("files", done, total),
        Progress::Embedding { done, total } => meter.show("vectors", done, total),
    });
    meter.bar.finish_and_clear();
    let (files, seconds) = (files.map_err(Failure::new)?, meter.start.elapsed().as_secs_f64());
    if json {
        say_json(&json!({"index": "symbol and meaning", "files": files, "seconds": seconds}));
    } else {
        say(format_args!("symbol and meaning: {}, in {seconds:.1} s", counted(files, "file")));
    }
    Ok(())
}

/// Progress on standard error: a bar on a terminal, else a line each second.
struct Meter {
    name: &'static str,
    bar: ProgressBar,
    start: Instant,
    /// The second of the last line.
    told: Mutex<u64>,
}

impl Meter {
    fn new(name: &'static str) -> Self {
        let style = ProgressStyle::with_template("{prefix}: {wide_bar} {pos} of {len} {msg}");
        let bar = ProgressBar::no_length().with_prefix(name);
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self { name, bar, start: Instant::now(), told: Mutex::new(0) }
    }

    fn show(&self, unit: &'static str, done: usize, total: usize) {
        let (mut told, second) =
            (self.told.lock().unwrap_or_else(PoisonError::into_inner), self.start.elapsed().as_secs());
        if self.bar.length() != Some(total as u64) {
            self.bar.set_length(total as u64);
            self.bar.set_message(unit);
        }
        self.bar.set_position(done as u64);
        if std::mem::replace(&mut *told, second) < second && self.bar.is_hidden() {
            complain(format_args!("{}: {done} of {total} {unit}", self.name));
        }
    }
}
