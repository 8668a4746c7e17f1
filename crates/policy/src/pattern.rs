//! Matches the patterns of rules against paths and against the parts of a command.

use std::path::Path;
use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobMatcher};

use crate::shell::{Part, Role, Shape, Word};

/// A pattern as in `.gitignore`, compiled on first use.
#[derive(Debug)]
pub struct PathPattern([(Glob, OnceLock<GlobMatcher>); 2]);

impl PathPattern {
    pub fn new(pattern: &str) -> Result<Self, globset::Error> {
        let pattern = pattern.strip_suffix('/').unwrap_or(pattern);
        let anchored = pattern.strip_prefix("./").or(pattern.strip_prefix('/')).unwrap_or(pattern);
        let glob = if pattern.contains('/') { anchored.to_owned() } else { format!("**/{pattern}") };
        let build = |any_case| {
            let glob = GlobBuilder::new(&glob)
                .literal_separator(true)
                .backslash_escape(false)
                .case_insensitive(any_case)
                .build();
            glob.map(|glob| (glob, OnceLock::new()))
        };
        Ok(Self([build(false)?, build(true)?]))
    }

    /// Whether the path, or a folder above it, matches.
    pub fn matches(&self, path: &str, any_case: bool) -> bool {
        let (glob, matcher) = &self.0[usize::from(any_case)];
        let matcher = matcher.get_or_init(|| glob.compile_matcher());
        Path::new(path.trim_start_matches("./")).ancestors().any(|path| matcher.is_match(path))
    }
}

/// How surely an ask or deny rule applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

/// The words of one simple command. A `*` alone stands for any words, and inside a word for any characters.
#[derive(Debug)]
pub struct Words(Vec<Word>);

impl Words {
    pub fn new(mut pattern: &str) -> Option<Self> {
        let mut words = Vec::new();
        while !pattern.is_empty() {
            let (word, rest) = Word::read(pattern, &[])?;
            words.push(word);
            pattern = rest.trim_start_matches([' ', '\t']);
        }
        Some(Self(words))
    }

    pub fn is_anything(&self) -> bool {
        self.0.iter().all(is_any)
    }

    pub fn has_wildcard(&self) -> bool {
        self.0.iter().any(|word| !word.stars.is_empty())
    }

    /// Whether the part matches, whatever its expansions turn out to be.
    pub fn covers(&self, part: &Part) -> bool {
        let fits = |pattern: &Word, word: &Word| match word.shape {
            Shape::Literal => word_matches(pattern, &word.text) && (pattern.stars.is_empty() || !climbs(word)),
            _ => false,
        };
        let matches = |words: Vec<&Word>| wildcard(&self.0, &words, is_any, |pattern, word| fits(pattern, word));
        // `PATH=. cargo test` is not `cargo test`, and `*` does not stand for the variable in `* test`.
        let names_variables = self.0.first().is_some_and(|first| first.text.contains('=')) || self.is_anything();
        (part.has_harmless_variables() && matches(part.words.iter().collect()))
            || (names_variables && matches(part.variables.iter().chain(&part.words).collect()))
    }

    /// Whether the part matches however its program is spelt, or might.
    pub fn catches(&self, part: &Part) -> Match {
        let same = |pattern: &[Word], words: &[Word]| wildcard(pattern, words, is_any, |p, w| word_matches(p, &w.text));
        if same(&self.0, &[part.variables.as_slice(), &part.words].concat()) || same(&self.0, &part.words) {
            return Match::Yes;
        }
        let (Some((name, pattern)), Some((program, arguments))) = (self.0.split_first(), part.words.split_first())
        else {
            return Match::No;
        };
        let is_named = |text: &str| name.name().eq_ignore_ascii_case(text) || word_matches(name, text);
        let named = is_named(program.name());
        if named && (same(pattern, arguments) || same(pattern, part.main_arguments())) {
            Match::Yes
        } else if (named && (may_expand_to(pattern, part.main_arguments()) || is_scattered_in(pattern, part)))
            || (part.role == Role::Launcher && part.loose_words().skip(1).any(is_named) && has_all(pattern, part))
        {
            Match::Maybe
        } else {
            Match::No
        }
    }
}

fn is_any(word: &Word) -> bool {
    word.text == "*" && !word.stars.is_empty()
}

/// `build/*` does not cover `build/../src`.
fn climbs(word: &Word) -> bool {
    word.text.split('/').any(|name| name == "..")
}

fn may_expand_to(pattern: &[Word], words: &[Word]) -> bool {
    for (at, word) in words.iter().enumerate() {
        let Some(expected) = pattern.get(at) else { return words[at..].iter().all(|word| word.shape == Shape::Any) };
        if is_any(expected) {
            let wanted = || pattern[at..].iter().filter(|expected| !is_any(expected));
            return words[at..].iter().any(|word| wanted().any(|expected| word.may_become(expected.prefix())));
        } else if word.may_become(expected.prefix()) {
            return true;
        } else if !word_matches(expected, &word.text) {
            return false;
        }
    }
    false
}

/// `rm -rf *` is meant for `rm x -f -r` too.
fn is_scattered_in(pattern: &[Word], part: &Part) -> bool {
    pattern.last().is_some_and(is_any) && has_all(pattern, part)
}

fn has_all(pattern: &[Word], part: &Part) -> bool {
    let cluster = |word: &&Word| word.text.starts_with('-') && !word.text.starts_with("--");
    let has_letter = |letter| part.words.iter().filter(cluster).any(|word| word.text.contains(letter));
    pattern.iter().filter(|expected| !is_any(expected)).all(|expected| {
        (cluster(&expected) && expected.text.chars().all(has_letter))
            || part.words.iter().any(|word| word_matches(expected, &word.text))
            || (part.role == Role::Launcher && part.loose_words().any(|word| word_matches(expected, word)))
    })
}

fn word_matches(pattern: &Word, text: &str) -> bool {
    if pattern.stars.is_empty() {
        return pattern.text == text;
    }
    let bytes =
        pattern.text.bytes().enumerate().map(|(at, byte)| pattern.stars.binary_search(&at).is_err().then_some(byte));
    wildcard(&bytes.collect::<Vec<_>>(), text.as_bytes(), Option::is_none, |expected, byte| *expected == Some(*byte))
}

/// Matches the name of a tool or a model, where `*` stands for any characters.
pub fn name_matches(pattern: &str, name: &str) -> bool {
    wildcard(pattern.as_bytes(), name.as_bytes(), |byte| *byte == b'*', u8::eq)
}

/// Matches a sequence, going back only to the latest star.
fn wildcard<P, T>(pattern: &[P], items: &[T], is_star: impl Fn(&P) -> bool, fits: impl Fn(&P, &T) -> bool) -> bool {
    let (mut next, mut at, mut retry) = (0, 0, None);
    while let Some(item) = items.get(at) {
        match (pattern.get(next), retry) {
            (Some(expected), _) if is_star(expected) => (next, retry) = (next + 1, Some((next + 1, at))),
            (Some(expected), _) if fits(expected, item) => (next, at) = (next + 1, at + 1),
            (_, Some((after, from))) => (next, at, retry) = (after, from + 1, Some((after, from + 1))),
            (_, None) => return false,
        }
    }
    pattern[next..].iter().all(is_star)
}
