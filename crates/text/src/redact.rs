//! Replaces secrets in text with marks such as `[REDACTED:github-token]`.
//!
//! A mark never takes the place of a line break, of a string's closing quote or of half an escape, so line numbers
//! hold and JSON stays JSON. This runs on every result and at start-up, so it compiles nothing.

mod looks;
mod shapes;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;

const MARK: &str = "[REDACTED:";

/// Where a secret is, and its kind.
type Found = (Range<usize>, &'static str);

#[derive(Clone)]
pub struct Redactor {
    known: Arc<[String]>,
}

impl Redactor {
    /// Redacts the `known` values and the built-in shapes. A short or plain value, like `dummy`, is left alone.
    pub fn new(known: impl IntoIterator<Item = String>) -> Self {
        Self { known: Arc::new([]) }.with(known)
    }

    /// Redacts these values too.
    pub fn with(&self, known: impl IntoIterator<Item = String>) -> Self {
        let mut values = self.known.to_vec();
        for value in known {
            for line in value.lines().map(str::trim).filter(|line| looks::worth_hiding(line)) {
                values.extend([line.replace('\\', r"\\").replace('"', "\\\"").replace('\t', r"\t"), line.to_owned()]);
            }
        }
        values.sort();
        values.dedup();
        Self { known: values.into() }
    }

    /// Like [`Self::new`], with the values of the environment's secret-looking variables too.
    pub fn from_environment(more: impl IntoIterator<Item = String>) -> Self {
        let variables = std::env::vars_os();
        let variables = variables.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self::new(Self::secrets_among(variables).into_iter().chain(more))
    }

    /// The values of the variables whose names suggest a secret.
    pub fn secrets_among(named: impl IntoIterator<Item = (String, String)>) -> Vec<String> {
        named.into_iter().filter(|(name, _)| looks::like_secret_variable(name)).map(|(_, value)| value).collect()
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        // A mark can lay bare the start of a secret that was joined to the one before.
        while let Some(redacted) = self.redact_once(&text) {
            text = Cow::Owned(redacted);
        }
        text
    }

    fn redact_once(&self, text: &str) -> Option<String> {
        let mut found = shapes::find(text);
        for value in self.known.iter() {
            found.extend(memmem::find_iter(text.as_bytes(), value).map(|at| (at..at + value.len(), "secret")));
        }
        if found.is_empty() {
            return None;
        }
        found.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
        let marks: Vec<_> = marks(text).collect();
        let (mut redacted, mut done) = (String::new(), 0);
        for (span, kind) in found {
            let span = keep_syntax(text, span);
            let next_mark = marks.get(marks.partition_point(|mark| mark.end <= span.start));
            if span.is_empty() || next_mark.is_some_and(|mark| mark.start < span.end) {
                continue;
            }
            if span.start >= done {
                redacted.extend([&text[done..span.start], MARK, kind, "]"]);
            }
            done = done.max(span.end);
        }
        (done > 0).then(|| redacted + &text[done..])
    }
}

pub fn count_redaction_marks(text: &str) -> usize {
    marks(text).count()
}

fn marks(text: &str) -> impl Iterator<Item = Range<usize>> {
    memmem::find_iter(text.as_bytes(), MARK).filter_map(|at| {
        let kind = at + MARK.len();
        let end = run_end(text, kind, |byte| byte.is_ascii_lowercase() || byte == b'-');
        (end > kind && text[end..].starts_with(']')).then_some(at..end + 1)
    })
}

/// Narrows a span so that it holds neither part of an escape nor a quote at its edge.
fn keep_syntax(text: &str, span: Range<usize>) -> Range<usize> {
    let bytes = text.as_bytes();
    let in_unicode_escape =
        (span.start.saturating_sub(4)..=span.start).find(|&at| bytes[at] == b'u' && is_escaped(text, at));
    let mut start = in_unicode_escape.map_or(span.start + usize::from(is_escaped(text, span.start)), |at| at + 5);
    let mut end = span.end;
    while start < end && bytes[start] == b'"' {
        start += 1;
    }
    while start < end && (bytes[end - 1] == b'"' || is_escaped(text, end)) {
        end -= 1;
    }
    text.ceil_char_boundary(start)..end
}

fn is_escaped(text: &str, at: usize) -> bool {
    text.as_bytes()[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

/// Where the bytes from `start` stop fitting.
fn run_end(text: &str, start: usize, fits: impl Fn(u8) -> bool) -> usize {
    start + text.as_bytes()[start..].iter().take_while(|&&byte| fits(byte)).count()
}
