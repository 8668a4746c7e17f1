//! What Capstan prints. Text from models, tools and files passes through [`printable`] on its way to a person.

pub mod ask;
mod json;
mod live;
pub mod result;
pub mod status;

use std::fmt::Display;
use std::io::{self, Write};

use capstan_host::Failure;
use capstan_runtime::{Journal, Observer};
pub use capstan_text::{counted, printable};
pub use capstan_tui::shown::coloured;
use console::style;
use serde::Serialize;

/// A closed pipe is no reason to stop a task, so write errors are dropped.
pub fn say(line: impl Display) {
    let _ = io::stdout().write_all(format!("{line}\n").as_bytes());
}

pub fn complain(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Returns the exit status.
pub fn report(failure: &Failure) -> i32 {
    complain(format_args!("{} {}", style("error:").for_stderr().red().bold(), printable(failure.message())));
    failure.status()
}

pub fn say_json(value: &impl Serialize) {
    say(serde_json::to_string(value).unwrap_or_default());
}

pub fn observer(json: bool, journal: &Journal) -> Box<dyn Observer> {
    let task = journal.id();
    if json { Box::new(json::Lines::new(task)) } else { Box::new(live::Live::new(task, journal.state())) }
}

/// Rows as columns, each as wide as its widest cell.
pub fn table(rows: &[Vec<String>]) {
    let width = |column: usize| rows.iter().map(|row| console::measure_text_width(&row[column])).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let mut out = io::BufWriter::new(io::stdout().lock());
    for row in rows {
        let cells =
            row.iter().zip(&widths).map(|(cell, width)| console::pad_str(cell, *width, console::Alignment::Left, None));
        let _ = writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end());
    }
}

pub fn timestamp(microseconds: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_microsecond(microseconds).unwrap_or_default()
}

pub fn local_time(microseconds: i64) -> String {
    timestamp(microseconds).to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
