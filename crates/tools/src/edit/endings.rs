//! Hides the difference between CRLF and LF from matching, and puts it back afterwards.

use std::borrow::Cow;
use std::ops::Range;

use super::Splice;

pub struct Unified<'a> {
    source: &'a str,
    /// The source with LF for each CRLF.
    pub text: Cow<'a, str>,
    /// For each LF of `text`, its offset and how many CRs were dropped up to it. Empty if none was.
    breaks: Vec<(usize, usize)>,
}

impl<'a> Unified<'a> {
    pub fn new(source: &'a str) -> Self {
        if memchr::memmem::find(source.as_bytes(), b"\r\n").is_none() {
            return Self { source, text: source.into(), breaks: Vec::new() };
        }
        let mut dropped = 0;
        let breaks = memchr::memchr_iter(b'\n', source.as_bytes()).map(|at| {
            dropped += usize::from(source[..at].ends_with('\r'));
            (at - dropped, dropped)
        });
        Self { source, breaks: breaks.collect(), text: source.replace("\r\n", "\n").into() }
    }

    /// Whether the source has line endings, and all are CRLF.
    pub fn is_all_crlf(&self) -> bool {
        self.breaks.last().is_some_and(|&(_, dropped)| dropped == self.breaks.len())
    }

    /// The source's own text for a range of the unified text.
    pub fn original(&self, range: Range<usize>) -> &'a str {
        &self.source[self.offset(range.start)..self.offset(range.end)]
    }

    /// The splice of the source that puts `text` at `range`. Its line breaks copy those that it replaces, in order;
    /// any more copy the ending of the line that it touches.
    pub fn restore(&self, range: Range<usize>, text: &str) -> Splice {
        let (first, end) = (self.breaks_before(range.start), self.breaks_before(range.end));
        let after_a_line = range.is_empty() && self.text[..range.start].ends_with('\n');
        let last = if end > first || after_a_line { end.saturating_sub(1) } else { end };
        let mut restored = String::with_capacity(text.len());
        for (number, line) in text.split('\n').enumerate() {
            if number > 0 {
                restored.push_str(self.ending((first + number - 1).min(last)));
            }
            restored.push_str(line);
        }
        Splice { range: self.offset(range.start)..self.offset(range.end), text: restored }
    }

    fn breaks_before(&self, offset: usize) -> usize {
        self.breaks.partition_point(|&(at, _)| at < offset)
    }

    fn dropped_in(&self, breaks: usize) -> usize {
        self.breaks[..breaks].last().map_or(0, |&(_, dropped)| dropped)
    }

    fn offset(&self, unified: usize) -> usize {
        unified + self.dropped_in(self.breaks_before(unified))
    }

    /// The ending of a line. A last line without one borrows from the line before.
    fn ending(&self, line: usize) -> &'static str {
        let through = (line + 1).min(self.breaks.len());
        if self.dropped_in(through) > self.dropped_in(through.saturating_sub(1)) { "\r\n" } else { "\n" }
    }
}
