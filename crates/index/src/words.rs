//! Splits text into the words that ranking compares, without allocating.

use std::ops::Range;

/// Longer runs are hashes or data.
const LONGEST: usize = 64;

/// Scripts written without spaces, or nearly: Chinese, Japanese and Korean.
pub fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{2ffff}')
}

fn is_word(letter: char) -> bool {
    letter == '_' || !is_unspaced(letter) && letter.is_alphanumeric()
}

/// Visits every identifier, every part of one, and every pair of unspaced letters. A part has its identifier's range.
pub fn each<'a>(text: &'a str, mut visit: impl FnMut(&'a str, Range<usize>)) {
    let (mut word, mut unspaced) = (None, None);
    for (at, letter) in text.char_indices().chain([(text.len(), ' ')]) {
        if is_word(letter) {
            word.get_or_insert(at);
        } else if let Some(start) = word.take().filter(|start| (2..=LONGEST).contains(&(at - start))) {
            visit(&text[start..at], start..at);
            parts(&text[start..at], |part| visit(part, start..at));
        }
        let previous = std::mem::replace(&mut unspaced, is_unspaced(letter).then_some(at));
        if let Some(start) = previous.filter(|_| unspaced.is_some()) {
            let pair = start..at + letter.len_utf8();
            visit(&text[pair.clone()], pair);
        }
    }
}

/// Visits the parts of `snake_case`, `camelCase` and `HTTPServer`, and nothing for a plain word.
fn parts<'a>(word: &'a str, mut visit: impl FnMut(&'a str)) {
    let bytes = word.as_bytes();
    let mut start = 0;
    for (at, &byte) in bytes.iter().enumerate() {
        let hump = byte.is_ascii_uppercase()
            && at > start
            && (!bytes[at - 1].is_ascii_uppercase() || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase));
        if byte == b'_' || hump {
            if at > start + 1 {
                visit(&word[start..at]);
            }
            start = at + usize::from(!hump);
        }
    }
    if start > 0 && word.len() > start + 1 {
        visit(&word[start..]);
    }
}

pub fn is_compound(word: &str) -> bool {
    let mut compound = false;
    parts(word, |_| compound = true);
    compound
}

/// Calls `with` on the form in which `parseConfigs` and `parse_config`, or `parsing` and `parsed`, are equal.
pub fn normal<T>(word: &str, with: impl FnOnce(&[u8]) -> T) -> T {
    let (mut buffer, mut length) = ([0; LONGEST], 0);
    for (slot, byte) in buffer.iter_mut().zip(word.bytes().filter(|&byte| byte != b'_')) {
        *slot = byte.to_ascii_lowercase();
        length += 1;
    }
    let mut stem = &buffer[..length];
    for ending in ["s", "ing", "ed", "e", "i", "y"] {
        if let Some(rest) =
            stem.strip_suffix(ending.as_bytes()).filter(|rest| rest.len() >= 3 && !stem.ends_with(b"ss"))
        {
            stem = rest;
        }
    }
    with(stem)
}
