//! Narrows a long text to the part where a match that differs only in whitespace can be.
//!
//! Such a match has each word of the given text as it is, and looking for bytes is far quicker than squeezing them.

use std::cmp::Reverse;
use std::ops::Range;

use memchr::memmem;

/// Each costs up to one pass over the text.
const WORDS_TRIED: usize = 8;

/// `reach` is the most characters, apart from whitespace, that a match has.
pub fn around<'a>(text: &str, words: impl Iterator<Item = &'a str>, reach: usize) -> Range<usize> {
    let mut words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    words.sort_unstable_by_key(|word| (Reverse(word.len()), *word));
    words.dedup();
    let narrowed = words.into_iter().take(WORDS_TRIED).try_fold(0..text.len(), |window, word| {
        let part = &text[window.clone()];
        let first = memmem::find(part.as_bytes(), word.as_bytes())?;
        let last = first + memmem::rfind(&part.as_bytes()[first..], word.as_bytes())?;
        let counts = |(_, letter): &(usize, char)| !letter.is_whitespace();
        let start = part[..first].char_indices().rev().filter(counts).nth(reach).map_or(0, |(at, _)| at);
        let end = part[last..].char_indices().filter(counts).nth(reach).map_or(part.len(), |(at, _)| last + at);
        Some(window.start + start..window.start + end)
    });
    narrowed.unwrap_or_default()
}
