//! Keeps results within their token limit.

use std::borrow::Cow;

use capstan_text::tokens;

const GAP: &str = "[... cut ...]";

pub fn fits(text: &str, max_tokens: usize) -> bool {
    // No byte costs more than a token, so most results need no counting.
    text.len() <= max_tokens || tokens::head(text, max_tokens).len() == text.len()
}

/// What is left of `max_tokens` beside `note` and the line break before it.
pub fn room(max_tokens: usize, note: &str) -> usize {
    max_tokens.saturating_sub(tokens::estimate(note) + 2)
}

/// `text`, then `note` on a line of its own.
pub fn noted(text: &str, note: &str) -> String {
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    [text, gap, note].concat()
}

/// The start of `text`, ending in `note` if that is not all of it.
pub fn end<'a>(text: &'a str, max_tokens: usize, note: &str) -> Cow<'a, str> {
    if fits(text, max_tokens) { text.into() } else { noted(tokens::head(text, room(max_tokens, note)), note).into() }
}

/// Both ends of `text` around `note`. The end gets more room: that is where a run sums up.
pub fn middle<'a>(text: &'a str, max_tokens: usize, note: &str) -> Cow<'a, str> {
    if fits(text, max_tokens) {
        return text.into();
    }
    let room = room(max_tokens, note).saturating_sub(2);
    let head = tokens::head(text, room / 3);
    let tail = tokens::tail(&text[head.len()..], room - tokens::estimate(head));
    format!("{}\n{tail}", noted(head, note)).into()
}

/// The last guard on every result. An error keeps both its cause and its hint.
pub fn enforce(text: String, max_tokens: usize) -> String {
    if fits(&text, max_tokens) {
        return text;
    }
    tokens::head(&middle(&text, max_tokens, GAP), max_tokens).to_owned()
}

/// About `width` bytes of `line` around `column`.
pub fn clip(line: &str, column: usize, width: usize) -> Cow<'_, str> {
    if line.len() <= width {
        return line.into();
    }
    let start = line.floor_char_boundary(column.saturating_sub(width / 3).min(line.len() - width));
    let end = line.floor_char_boundary(start + width);
    let dots = |cut| if cut { "..." } else { "" };
    [dots(start > 0), &line[start..end], dots(end < line.len())].concat().into()
}

/// Such as "1 line" and "2 lines".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
