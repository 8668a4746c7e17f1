//! Ranks the functions that may be why a test fails.

use foldhash::HashSet;

use crate::functions::{Function, functions};
use crate::kinds::Kind;
use crate::outline;
use crate::words::is_word;

const MOST: usize = 3;
/// A longer function is more than a small model can write.
const LONGEST_BODY: usize = 80;

// What each kind of evidence is worth.
const NAMED: u32 = 8;
const IN_TRACE: u32 = 6;
const IN_A_NAME: u32 = 4;
const CHANGED: u32 = 3;
const USED: u32 = 2;
const HELPS: u32 = 4;

/// A file to look in.
pub struct Source<'a> {
    pub path: &'a str,
    /// At the task's start; empty if there was no such file.
    pub before: &'a str,
    pub now: &'a str,
    /// The line that the failure points at, from 1.
    pub line: Option<usize>,
}

pub struct Suspect {
    pub path: String,
    pub function: Function,
    pub is_new: bool,
    pub is_changed: bool,
    /// The evidence points at it.
    pub is_named: bool,
    text: String,
    score: u32,
}

fn names(text: &str) -> HashSet<&str> {
    text.split(|letter| !is_word(letter)).collect()
}

fn called_by<'a>(callers: impl Iterator<Item = &'a Suspect>) -> HashSet<String> {
    let others = |it: &'a Suspect| names(&it.text).into_iter().filter(|name| *name != it.function.name);
    callers.flat_map(others).map(String::from).collect()
}

/// The likeliest first. `evidence` is the request and the failure, and `sources` go from the likeliest file down.
pub fn suspects(sources: &[Source<'_>], evidence: &str, wanted: impl Fn(&Suspect) -> bool) -> Vec<Suspect> {
    let of_kind = |kind| sources.iter().filter(move |source| Kind::of(source.path) == kind);
    let mut all: Vec<Suspect> = of_kind(Kind::Source).flat_map(in_file).collect();
    let (named, spelling) = (names(evidence), evidence.to_lowercase().replace('_', ""));
    for Suspect { function: Function { name, .. }, score, is_named, .. } in &mut all {
        // As `add` is in `test_add` and `TestAdd`.
        let in_a_name = name.len() > 2 && spelling.contains(&name.to_lowercase().replace('_', ""));
        *is_named |= in_a_name || named.contains(name.as_str());
        *score += if named.contains(name.as_str()) { NAMED } else { IN_A_NAME * u32::from(in_a_name) };
    }
    // Of two that are named, the caller is more often what is tested, and the other what it is measured by.
    let helpers = called_by(all.iter().filter(|it| it.is_named));
    for it in all.iter_mut().filter(|it| it.is_named && helpers.contains(&it.function.name)) {
        it.score = it.score.saturating_sub(HELPS);
    }
    let best = all.iter().map(|it| it.score).max().unwrap_or_default();
    let called = called_by(all.iter().filter(|it| it.score == best && best > 0));
    let tested: HashSet<&str> = of_kind(Kind::Test).flat_map(|test| names(test.now)).collect();
    let is_tested = |it: &Suspect| tested.contains(it.function.name.as_str());
    all.iter_mut().filter(|it| is_tested(it) || called.contains(&it.function.name)).for_each(|it| it.score += USED);
    all.retain(|it| it.score > 0 && it.function.body.len() <= LONGEST_BODY && wanted(it));
    all.sort_by_key(|it| std::cmp::Reverse(it.score));
    // A test that checks `decode` against `encode` passes when both are wrong. So only one that tests call is suspect.
    let mut has_one = false;
    all.retain(|it| !is_tested(it) || !std::mem::replace(&mut has_one, true));
    all.truncate(MOST);
    all
}

/// Also those that the task has removed or garbled, which a roll-back brings back.
fn in_file(source: &Source<'_>) -> Vec<Suspect> {
    let with_text = |text: &str| {
        let lines: Vec<&str> = outline::lines(text).collect();
        let own = |function: Function| (lines[function.lines.clone()].concat(), function);
        functions(source.path, text).into_iter().map(own).collect::<Vec<_>>()
    };
    let now = with_text(source.now);
    let before = if source.before == source.now { now.clone() } else { with_text(source.before) };
    let is_among = |all: &[(String, Function)], it: &Function| all.iter().any(|(_, other)| other.name == it.name);
    // Rust keeps its tests beside the code.
    let tests = outline::lines(source.now).position(|line| line.trim() == "#[cfg(test)]").unwrap_or(usize::MAX);
    let lost = before.iter().filter(|(_, function)| !is_among(&now, function));
    let suspect = |(text, function): &(String, Function)| {
        let is_changed = source.before != source.now
            && !(now.iter().any(|it| it.0 == *text) && before.iter().any(|it| it.0 == *text));
        let in_trace = source.line.is_some_and(|line| function.lines.contains(&line.saturating_sub(1)));
        Suspect {
            path: source.path.into(),
            function: function.clone(),
            is_new: source.before != source.now && !is_among(&before, function),
            is_changed,
            is_named: in_trace,
            text: text.clone(),
            score: CHANGED * u32::from(is_changed) + IN_TRACE * u32::from(in_trace),
        }
    };
    now.iter().chain(lost).filter(|(_, function)| function.lines.start < tests).map(suspect).collect()
}
