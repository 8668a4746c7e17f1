//! Reads a request for the words and paths that point at code.

use foldhash::HashMap;

use crate::{kinds, words};

/// A set of terms is the bits of a `u128`.
const MOST_TERMS: usize = 128;
const LONGEST_REQUEST: usize = 64 << 10;
const MOST_PATHS: usize = 64;

const FILLER: &str = "a about after all also an and any are as at be because been but by can code could do does file files \
                      fix for from has have how if in into is it its make me my need no not of on or our please should so \
                      some than that the their them then there these they this to us want was we were what when where \
                      which while who why will with would you your";

pub struct Request {
    terms: HashMap<Box<[u8]>, usize>,
    /// Whether any term starts with this byte: most words of a file are turned away by it.
    starts: [bool; 256],
    /// By term. A whole identifier says more than a plain word.
    pub weights: Vec<f32>,
    /// What looks like a path, in lower case, with the line number after it.
    pub paths: Vec<(String, Option<usize>)>,
    pub about_failing_tests: bool,
}

impl Request {
    pub fn new(text: &str) -> Self {
        let text = &text[..text.floor_char_boundary(LONGEST_REQUEST)];
        let mut found = Vec::new();
        words::each(text, |word, _| found.push((word, words::is_compound(word))));
        found.sort_by_key(|&(_, compound)| !compound);

        let (mut terms, mut starts, mut weights) = (HashMap::default(), [false; 256], Vec::new());
        for (word, compound) in found {
            let term = words::normal(word, |term| Box::<[u8]>::from(term));
            if weights.len() == MOST_TERMS || terms.contains_key(&term) || kinds::among(FILLER, &word.to_lowercase()) {
                continue;
            }
            let Some(&first) = term.first() else { continue };
            for byte in [first, first.to_ascii_uppercase(), b'_'] {
                starts[usize::from(byte)] = true;
            }
            terms.insert(term, weights.len());
            weights.push(if compound { 2.0 } else { 1.0 });
        }
        let lower = text.to_lowercase();
        let says = |list: &str| list.split(' ').any(|word| lower.contains(word));
        let about_failing_tests = says("test 测试") && says("fail broke pass fix green 失败 通过 修");
        Self { terms, starts, weights, paths: paths(text), about_failing_tests }
    }

    /// Visits each word of `text` that is a term, with the term's number and its identifier's start and end.
    pub fn each_hit(&self, text: &str, mut visit: impl FnMut(usize, usize, usize)) {
        words::each(text, |word, whole| {
            if self.starts[usize::from(word.as_bytes()[0])]
                && let Some(&term) = words::normal(word, |term| self.terms.get(term))
            {
                visit(term, whole.start, whole.end);
            }
        });
    }

    pub fn terms_in(&self, text: &str) -> u128 {
        let mut set = 0;
        self.each_hit(text, |term, _, _| set |= 1 << term);
        set
    }

    /// If the request names this file: how many parts of its path it gives, and the line.
    pub fn names(&self, path: &str) -> Option<(usize, Option<usize>)> {
        let named = self.paths.iter().filter(|(named, _)| ends_with_path(path, named) || ends_with_path(named, path));
        named.map(|(named, line)| (named.split('/').count().min(path.split('/').count()), *line)).max()
    }
}

fn ends_with_path(path: &str, end: &str) -> bool {
    let Some(at) = path.len().checked_sub(end.len()) else { return false };
    path.as_bytes()[at..].eq_ignore_ascii_case(end.as_bytes()) && (at == 0 || path.as_bytes()[at - 1] == b'/')
}

fn paths(text: &str) -> Vec<(String, Option<usize>)> {
    let in_path = |letter: char| letter.is_alphanumeric() || "._-/\\:@+".contains(letter);
    // Chinese has no space around a path, and a path may itself be Chinese or hold a space: try each reading.
    let spaced = text.split(|letter| !in_path(letter));
    let unspaced = text.split(|letter| !in_path(letter) || words::is_unspaced(letter));
    let quoted = text.split(['`', '"']).skip(1).step_by(2);
    let mut paths = Vec::new();
    for token in spaced.chain(unspaced).chain(quoted) {
        let mut parts = token.split(':');
        let path =
            parts.next().unwrap_or_default().trim_start_matches("./").trim_start_matches('@').trim_end_matches('.');
        if paths.len() < MOST_PATHS && (path.contains(['.', '/']) || path.ends_with("file") && path != "file") {
            let line = parts.next().and_then(|line| line.trim_end_matches('.').parse().ok());
            let named = (path.to_ascii_lowercase().replace('\\', "/"), line);
            if !paths.contains(&named) {
                paths.push(named);
            }
        }
    }
    paths
}

/// The numbers of the terms in a set.
pub fn members(mut set: u128) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let term = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(term)
    })
}
