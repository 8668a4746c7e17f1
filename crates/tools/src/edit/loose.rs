//! Finds text that differs from what a model sent only in whitespace.

mod window;

use std::ops::Range;

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The characters that count, with their offsets. Whitespace counts only where it parts two words, as one space.
fn significant(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut end_of_word = None;
    text.char_indices().filter(|(_, letter)| !letter.is_whitespace()).flat_map(move |(at, letter)| {
        let previous = std::mem::replace(&mut end_of_word, is_word(letter).then_some(at + letter.len_utf8()));
        let gap = previous.filter(|&end| end < at && is_word(letter)).map(|end| (end, ' '));
        gap.into_iter().chain([(at, letter)])
    })
}

pub fn squeeze(text: &str) -> String {
    significant(text).map(|(_, letter)| letter).collect()
}

/// The matches, each from its first to its last character that is not whitespace.
pub fn find(text: &str, old: &str) -> Vec<Range<usize>> {
    let needle = squeeze(old);
    if needle.is_empty() {
        return Vec::new();
    }
    let window = window::around(text, old.split(|letter| !is_word(letter)), needle.chars().count());
    let (offset, part) = (window.start, &text[window]);
    // Walks the text again beside its squeezed form, which costs less memory than a table of offsets.
    let cursor = || {
        let (mut letters, mut passed) = (significant(part), 0);
        move |target: usize| {
            letters.find(|(_, letter)| {
                passed += letter.len_utf8();
                passed > target
            })
        }
    };
    let (mut first, mut last) = (cursor(), cursor());
    let squeezed = squeeze(part);
    let spans = super::occurrences(&squeezed, &needle).filter_map(|start| {
        let ((start, _), (end, letter)) = (first(start)?, last(start + needle.len() - 1)?);
        Some(offset + start..offset + end + letter.len_utf8())
    });
    let margins = [&old[..old.len() - old.trim_start().len()], &old[old.trim_end().len()..]];
    let breaks = margins.map(|margin| margin.contains('\n'));
    spans.filter(|span| has_edges(text, span, breaks)).collect()
}

/// Whether the span splits no word, and starts and ends a line if it should.
fn has_edges(text: &str, span: &Range<usize>, [starts_line, ends_line]: [bool; 2]) -> bool {
    let (before, inner, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
    let joined = |left: &str, right: &str| left.ends_with(is_word) && right.starts_with(is_word);
    let in_line = |letter: char| letter != '\n' && letter.is_whitespace();
    let is_edge = |next: Option<char>| next.is_none_or(|letter| letter == '\n');
    !joined(before, inner)
        && !joined(inner, after)
        && (!starts_line || is_edge(before.trim_end_matches(in_line).chars().next_back()))
        && (!ends_line || is_edge(after.trim_start_matches(in_line).chars().next()))
}
