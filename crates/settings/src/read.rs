//! Reads a TOML file, with errors that name the line and the way out.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::Error;

pub const MAX_BYTES: u64 = 1 << 20;

/// `None` if there is no such file.
pub fn toml<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    let Some(text) = text(path)? else { return Ok(None) };
    toml::from_str(&text).map(Some).map_err(|error| explain(path, &text, &error))
}

/// `None` if there is no such file.
pub fn text(path: &Path) -> Result<Option<String>, Error> {
    let Some(bytes) = bytes(path).map_err(|cause| Error::Read { path: path.into(), cause })? else { return Ok(None) };
    Ok(Some(capstan_text::decode(&path.to_string_lossy(), &bytes, None)?.text.to_string()))
}

fn bytes(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match capstan_text::read_file(&spelt(path), MAX_BYTES) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        read => read.map(Some),
    }
}

/// `path`, or else the file beside it whose name differs only in letter case, as it may when it comes from a Mac.
pub fn spelt(path: &Path) -> PathBuf {
    let namesake = || {
        let (name, beside) = (path.file_name()?, path.parent()?.read_dir().ok()?.flatten());
        // Not a link: whoever guards these files against a merge follows only the link under the usual name.
        let fitting = beside.filter(|entry| entry.file_name().eq_ignore_ascii_case(name) && !entry.path().is_symlink());
        fitting.map(|entry| entry.path()).min()
    };
    path.symlink_metadata().err().and_then(|_| namesake()).unwrap_or_else(|| path.into())
}

fn explain(path: &Path, text: &str, error: &toml::de::Error) -> Error {
    let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
    let line = text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
    let message = error.message().replace("unknown field", "unknown key").replace("unknown variant", "unknown value");
    let (problem, hint) = match (message.split_once("\n hint: "), message.split_once(", expected ")) {
        (Some((problem, hint)), _) => (problem, hint.to_owned()),
        (_, Some((problem, valid))) if problem.starts_with("unknown ") => (problem, suggest(problem, valid)),
        (_, Some((problem, expected)))
            if problem.starts_with("invalid type") || problem.starts_with("invalid value") =>
        {
            (problem, format!("write {}", describe(expected)))
        }
        _ if message.starts_with("missing field") => (message.as_str(), "add that key to the table".into()),
        _ if message.contains("recursion") => ("it is nested too deeply", "write it with fewer levels".into()),
        _ if line.starts_with("```") => ("this is a Markdown fence", "remove the lines that start with ```".into()),
        _ if message.contains("escape") || message.contains("unicode") => {
            (message.as_str(), "put text that holds a backslash in 'single quotes'".into())
        }
        _ if line.contains(|c: char| c.is_whitespace() && !" \t".contains(c)) => {
            (message.as_str(), "retype the spaces and the line break: one of them is of an unusual kind".into())
        }
        _ => (message.as_str(), "correct that line; the format is TOML, so text needs straight quotes".into()),
    };
    let key = before.rsplit('\n').next().and_then(|line| line.split_once('='));
    let problem = key.map_or_else(|| problem.to_owned(), |(key, _)| format!("{}: {problem}", key.trim()));
    Error::Invalid { path: path.into(), line: 1 + before.matches('\n').count(), problem, hint }
}

/// Serde puts the unknown name and the valid ones in backticks.
fn suggest(problem: &str, valid: &str) -> String {
    let names: Vec<_> = valid.split('`').skip(1).step_by(2).collect();
    let nearest = nearest(problem.split('`').nth(1).unwrap_or_default(), &names);
    format!("the nearest is `{nearest}`; valid here: {}", names.join(", "))
}

pub fn nearest<'a>(unknown: &str, names: &[&'a str]) -> &'a str {
    let unknown = unknown.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&unknown, name);
    names.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}

fn describe(expected: &str) -> &str {
    match expected {
        "u16" => "a port number",
        "u8" | "u32" | "u64" | "usize" => "a whole number, without quotes",
        "f64" => "a number, without quotes",
        "a boolean" => "true or false, without quotes",
        "a sequence" => "a list in brackets, as in [\"one\", \"two\"]",
        _ if expected == "a map" || expected.starts_with("struct ") => "a table",
        _ => expected,
    }
}
