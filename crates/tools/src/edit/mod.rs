//! Works out a file's bytes after an edit. No IO.
//!
//! Matching happens on text whose line endings are all LF. Its result is a list of the smallest splices, which are
//! carried back to the real line endings and then to the real bytes. What no splice covers is copied.

mod bytes;
mod endings;
mod indent;
mod loose;
mod nearest;

use std::ops::Range;
use std::time::Duration;

use capstan_text::Decoded;
use memchr::memmem;
use similar::{DiffTag, TextDiff};

pub use bytes::rewrite;
use endings::Unified;

use crate::failure::Failure;
use crate::files::LARGEST_FILE;

const DIFF_TIME: Duration = Duration::from_millis(500);
const LINES_NAMED: usize = 10;

pub struct Edited {
    pub bytes: Vec<u8>,
    pub summary: String,
}

struct Splice {
    range: Range<usize>,
    text: String,
}

pub fn replace(path: &str, bytes: &[u8], file: &Decoded, old: &str, new: &str, all: bool) -> Result<Edited, Failure> {
    let (given, unified) = (old, Unified::new(&file.text));
    let (text, old, new) = (&*unified.text, Unified::new(old).text, Unified::new(new).text);
    // A file whose lines end in a bare CR is matched as it is, so the given text takes that ending.
    let bare_cr = !text.contains('\n') && text.contains('\r');
    let [old, new] = [old, new].map(|given| if bare_cr { given.replace('\n', "\r").into() } else { given });
    if old.is_empty() {
        let hint =
            "to insert, give a nearby line as old_text and repeat it in new_text; to fill a file, use write_file";
        return Err(Failure::invalid("old_text is empty", hint));
    }
    if old == new {
        let hint = "put the changed text in new_text; line endings always stay as they are";
        return Err(Failure::invalid("old_text and new_text are the same", hint));
    }
    let starts = if all { memmem::find_iter(text.as_bytes(), &*old).collect() } else { exact(&unified, &old, given) };
    let (starts, splices, how) = match starts[..] {
        [] => {
            let (span, new) = loose_match(path, text, &old, &new)?;
            (vec![span.start], smallest(&text[span], &new), " (old_text differed in whitespace)")
        }
        [_, _, ..] if !all => {
            let hint = "add surrounding lines to old_text until it is unique, or pass all: true";
            return Err(Failure::new(
                format!("old_text is in {path} more than once, at {}", lines(text, &starts)),
                hint,
            ));
        }
        _ => (starts, smallest(&old, &new), ""),
    };
    if splices.is_empty() {
        return Err(Failure::new(format!("{path} already has new_text there"), "nothing needs changing; go on"));
    }
    let growth = starts.len().saturating_mul(new.len().saturating_sub(old.len()));
    if bytes.len().saturating_add(growth) as u64 > LARGEST_FILE {
        let cause = format!("the edit would take {path} over {} MiB", LARGEST_FILE >> 20);
        return Err(Failure::new(cause, "use an old_text that is in fewer places, or a shorter new_text"));
    }
    let placed = starts.iter().flat_map(|&start| splices.iter().map(move |splice| (start, splice)));
    let real = placed.map(|(start, it)| unified.restore(start + it.range.start..start + it.range.end, &it.text));
    let bytes = bytes::splice(path, bytes, file, real)?;
    Ok(Edited { bytes, summary: format!("Edited {path} at {}{how}", lines(text, &starts)) })
}

/// Where `old` starts. Of several places, one that alone has the very line endings `given` wins.
fn exact(file: &Unified, old: &str, given: &str) -> Vec<usize> {
    let starts: Vec<usize> = occurrences(&file.text, old).collect();
    let same = |&start: &usize| file.original(start..start + old.len()) == given;
    let same: Vec<usize> = starts.iter().copied().filter(same).take(2).collect();
    if same.len() == 1 { same } else { starts }
}

/// Where `needle` starts, also inside another match: one that overlaps another is not unique.
fn occurrences(text: &str, needle: &str) -> impl Iterator<Item = usize> {
    let (text, needle, finder) = (text.as_bytes(), needle.as_bytes(), memmem::Finder::new(needle));
    // Matches that overlap by half show the needle's period. In a run of them, comparing only the next period keeps
    // the cost linear.
    let mut period: Option<usize> = None;
    std::iter::successors(finder.find(text), move |&at| {
        if let Some(step) = period.filter(|step| text[at + needle.len()..].starts_with(&needle[needle.len() - step..]))
        {
            return Some(at + step);
        }
        let step = 1 + finder.find(&text[at + 1..])?;
        period = period.or((2 * step <= needle.len()).then_some(step));
        Some(at + step)
    })
}

/// The one span that differs from `old` only in whitespace, and `new` laid out as the file is.
fn loose_match(path: &str, text: &str, old: &str, new: &str) -> Result<(Range<usize>, String), Failure> {
    match &loose::find(text, old)[..] {
        [] => Err(nearest::refusal(path, text, old, new)),
        [span] => Ok(indent::fit(text, span.clone(), old, new)),
        spans => {
            let starts: Vec<usize> = spans.iter().map(|span| span.start).collect();
            let cause =
                format!("old_text is not in {path}, and differs only in whitespace from {}", lines(text, &starts));
            Err(Failure::new(cause, "copy the text exactly from read_file, with enough lines to be unique"))
        }
    }
}

/// The splices that turn `old` into `new`, leaving out the lines, and the ends of lines, that they share.
fn smallest(old: &str, new: &str) -> Vec<Splice> {
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
    let (mut at, mut splices) = (0, Vec::new());
    for op in diff.ops() {
        let before: String = op.old_range().filter_map(|line| diff.old_slice(line)).collect();
        if op.tag() != DiffTag::Equal {
            let after: String = op.new_range().filter_map(|line| diff.new_slice(line)).collect();
            let start = shared(before.chars(), after.chars());
            let end = shared(before[start..].chars().rev(), after[start..].chars().rev());
            let text = after[start..after.len() - end].into();
            splices.push(Splice { range: at + start..at + before.len() - end, text });
        }
        at += before.len();
    }
    splices
}

fn shared(left: impl Iterator<Item = char>, right: impl Iterator<Item = char>) -> usize {
    left.zip(right).take_while(|(left, right)| left == right).map(|(letter, _)| letter.len_utf8()).sum()
}

/// Such as "line 3" or "lines 3, 9 and 40 more".
fn lines(text: &str, starts: &[usize]) -> String {
    let (mut line, mut counted) = (1, 0);
    let numbers = starts.iter().take(LINES_NAMED).map(|&start| {
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[std::mem::replace(&mut counted, start)..start]).count();
        line.to_string()
    });
    let numbers = numbers.collect::<Vec<_>>().join(", ");
    match starts.len() {
        1 => format!("line {numbers}"),
        ..=LINES_NAMED => format!("lines {numbers}"),
        all => format!("lines {numbers} and {} more", all - LINES_NAMED),
    }
}
