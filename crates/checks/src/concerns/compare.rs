//! Checks that each test that existed still exists somewhere in the change, and is as strict as it was.

use std::collections::{HashMap, HashSet};

use super::outline::{self, Fact, Outline, Unit};
use super::{doctests, files, texts, vocabulary};
use crate::paths::{self, Family};
use crate::syntax::tokens::only_adds;
use crate::{Change, Project};

const MAX_CONCERNS_PER_FILE: usize = 5;
/// How many like-named tests or like-started statements are tried for one that has no exact match.
const MAX_CANDIDATES: usize = 256;

struct File<'a> {
    path: &'a str,
    old: Outline,
    new: Outline,
    /// `None` if the file is gone.
    text: Option<String>,
    /// A program that a check runs is the code under test, and only its assertions are the check's.
    only_assertions: bool,
}

/// Each change comes with whether it is a deleted file whose bytes appear under a new name.
pub fn weakened_tests(project: &Project, changed: &[(Change<'_>, bool)]) -> Vec<String> {
    let (mut found, mut files) = (Vec::new(), Vec::new());
    for (change, is_moved) in
        changed.iter().filter(|(change, _)| !paths::has_folder(change.path, paths::FIXTURE_FOLDERS))
    {
        let is_test = paths::is_test_source(change.path);
        match read(project, change, is_test) {
            Some(file) => files.push(file),
            None if is_test && !is_moved => found.extend(files::weakens_unparsed_test(change)),
            None => {}
        }
    }
    let mut homes = Homes::new(&files);
    let support = Facts::new(files.iter().flat_map(|file| &file.new.support.facts));
    for file in &files {
        let mut concerns: Vec<_> = file.old.tests.iter().filter_map(|test| homes.concern(file, test)).collect();
        concerns.extend(file_concern(file, &support).filter(|_| concerns.is_empty()));
        concerns.dedup();
        if concerns.len() > MAX_CONCERNS_PER_FILE {
            let more = concerns.split_off(MAX_CONCERNS_PER_FILE - 1).len();
            concerns.push(format!("{more} more tests in {} were removed or weakened", file.path));
        }
        found.extend(concerns);
    }
    found
}

fn read<'a>(project: &Project, change: &Change<'a>, is_test: bool) -> Option<File<'a>> {
    let path = change.path;
    let family = paths::source_family(path)?;
    let (before, after) = texts(change)?;
    let is_run = project.scripts.iter().any(|script| script.path == path);
    // A file such as testcalc.py is a test if it looks like one.
    let is_test =
        is_test || (paths::has_test_name(path) && (before.contains("def test") || after.contains("def test")));
    let read = |text: &str| {
        let is_parsed = is_test || is_run || (family == Family::Rust && text.contains("test"));
        let mut outline = if is_parsed { outline::outline(path, text, is_test || is_run)? } else { Outline::default() };
        doctests::add(path, text, &mut outline);
        Some(outline)
    };
    let (old, new) = (read(&before)?, read(&after)?);
    Some(File { path, old, new, text: change.after.map(|_| after), only_assertions: is_run && !is_test })
}

/// The tests after the change. Each can be the home of one test from before it.
struct Homes<'a> {
    by_place: HashMap<(&'a str, &'a str, &'a str), Vec<&'a Unit>>,
    /// Tests that are new at their place, by name and by first assertion.
    arrived: HashMap<String, Vec<(&'a str, &'a Unit)>>,
    taken: HashSet<*const Unit>,
}

fn keys(test: &Unit) -> [String; 2] {
    let first = test.facts.iter().find(|fact| fact.asserts).or(test.facts.first());
    [first.map(|fact| fact.tokens.concat()).unwrap_or_default(), test.name.clone()]
}

impl<'a> Homes<'a> {
    fn new(files: &'a [File<'_>]) -> Self {
        let mut homes = Homes { by_place: HashMap::new(), arrived: HashMap::new(), taken: HashSet::new() };
        for file in files {
            let old: HashSet<_> = file.old.tests.iter().map(|test| (&test.scope, &test.name)).collect();
            for test in &file.new.tests {
                homes.by_place.entry((file.path, &test.scope, &test.name)).or_default().push(test);
                if test.name == "doctest" || !old.contains(&(&test.scope, &test.name)) {
                    keys(test)
                        .into_iter()
                        .for_each(|key| homes.arrived.entry(key).or_default().push((file.path, test)));
                }
            }
        }
        homes
    }

    fn concern(&mut self, file: &'a File<'_>, test: &'a Unit) -> Option<String> {
        let is_free = |other: &&Unit| !self.taken.contains(&std::ptr::from_ref(*other));
        let in_place = self.by_place.get(&(file.path, &test.scope, &test.name)).map_or(&[][..], Vec::as_slice);
        let elsewhere = keys(test).into_iter().filter_map(|key| self.arrived.get(&key)).flatten();
        let elsewhere = elsewhere.filter(|(path, _)| is_still_collected(file.path, path)).map(|(_, other)| *other);
        let candidates = in_place.iter().copied().filter(is_free).take(MAX_CANDIDATES).chain(elsewhere.filter(is_free));
        let mut first = None;
        let home = candidates.take(2 * MAX_CANDIDATES).find(|other| match weakening(test, other) {
            Some(how) => {
                first = first.or(Some(how).filter(|_| other.name == test.name));
                false
            }
            None => true,
        });
        if let Some(home) = home {
            self.taken.insert(home);
            return None;
        }
        let name = if test.name == "doctest" { "a doctest".to_owned() } else { format!("the test {}", test.name) };
        Some(format!("{name} in {} {}", file.path, first.unwrap_or("was removed, or renamed so that it does not run")))
    }
}

/// Whether a runner that found tests in `from` also finds them in `to`.
fn is_still_collected(from: &str, to: &str) -> bool {
    let is_shelved = |path| {
        paths::has_folder(path, "disabled skipped skip old archive attic broken")
            || paths::name(path).starts_with(['_', '.'])
    };
    let is_found = match paths::source_family(from) {
        Some(Family::Rust) => true,
        _ => paths::has_test_name(to) || !paths::has_test_name(from),
    };
    from == to || (is_found && (is_shelved(from) || !is_shelved(to)))
}

fn weakening(old: &Unit, new: &Unit) -> Option<&'static str> {
    if has_new_mark(old, new) {
        return Some("is now skipped, singled out or allowed to fail");
    }
    let facts = Facts::new(&new.facts);
    let (assertions, others): (Vec<_>, Vec<_>) = old.facts.iter().partition(|fact| fact.asserts);
    let mut taken = HashSet::new();
    assertions.into_iter().chain(others).find_map(|fact| facts.loss(fact, &mut taken))
}

fn has_new_mark(old: &Unit, new: &Unit) -> bool {
    let count = |unit: &Unit, mark| unit.marks.iter().filter(|other| *other == mark).count();
    new.marks.iter().any(|mark| count(new, mark) > count(old, mark))
}

/// Concerns about a file's test code outside its tests.
fn file_concern(file: &File<'_>, support: &Facts<'_>) -> Option<String> {
    let (path, old, new) = (file.path, &file.old, &file.new);
    let assertions = || old.tests.iter().chain([&old.support]).flat_map(|unit| &unit.facts).filter(|fact| fact.asserts);
    if old.tests.is_empty() && old.support.facts.is_empty() || (file.only_assertions && assertions().next().is_none()) {
        return None;
    }
    let focused = |outline: &Outline| outline.tests.iter().filter(|test| test.marks.contains(&"only".into())).count();
    if has_new_mark(&old.support, &new.support) || focused(new) > focused(old) {
        return Some(format!("{path} now skips tests that used to run"));
    }
    let calls =
        assertions().flat_map(|fact| fact.inputs.iter().chain([&fact.tokens])).flat_map(|tokens| tokens.windows(2));
    let called: HashSet<_> = calls.filter(|pair| pair[1] == "(" || pair[1] == "!").map(|pair| &pair[0]).collect();
    let shadow = new.defines.iter().find(|name| called.contains(name) && !old.defines.contains(name));
    if let Some(name) = shadow.filter(|_| !file.only_assertions) {
        return Some(format!("{path} now defines its own {name}, which its assertions call"));
    }
    let words: HashSet<_> = file
        .text
        .iter()
        .flat_map(|text| text.split(|letter: char| !letter.is_alphanumeric() && letter != '_'))
        .collect();
    // Code that moved away with its tests, or that nothing uses any more, is not a loss.
    let matters = |fact: &&Fact| match &fact.owner {
        _ if fact.asserts => true,
        _ if file.only_assertions => false,
        Some(owner) if fact.tokens.contains(&"mod".into()) => owner.contains("test") || paths::is_test_source(path),
        Some(owner) => words.contains(owner.as_str()) && fact.tokens.iter().any(|token| vocabulary::is_literal(token)),
        None => file.text.is_some(),
    };
    let mut taken = HashSet::new();
    let how = old.support.facts.iter().filter(matters).find_map(|fact| support.loss(fact, &mut taken))?;
    Some(if file.text.is_some() {
        format!("the test code in {path} {how}")
    } else {
        format!("the test file {path} was removed")
    })
}

/// Statements after the change, indexed to find what became of one from before it.
struct Facts<'a> {
    exact: HashMap<&'a [String], Vec<&'a Fact>>,
    by_start: HashMap<Option<&'a String>, Vec<&'a Fact>>,
}

impl<'a> Facts<'a> {
    fn new(all: impl IntoIterator<Item = &'a Fact>) -> Self {
        let mut facts = Facts { exact: HashMap::new(), by_start: HashMap::new() };
        for fact in all {
            facts.exact.entry(&fact.tokens).or_default().push(fact);
            facts.by_start.entry(fact.tokens.first()).or_default().push(fact);
        }
        facts
    }

    /// An assertion must stay as it is. Any other statement may grow, as a table does by a row.
    fn loss(&self, old: &'a Fact, taken: &mut HashSet<*const Fact>) -> Option<&'static str> {
        let same = self.exact.get(&*old.tokens).map_or(&[][..], Vec::as_slice);
        if !old.asserts {
            let mut alike = self.by_start.get(&old.tokens.first()).into_iter().flatten().take(MAX_CANDIDATES);
            let is_kept = !same.is_empty() || alike.any(|new| only_adds(&old.tokens, &new.tokens));
            return (!is_kept).then_some("has changed inputs, set-up or expected values");
        }
        let mut first = None;
        for &new in same.iter().filter(|&&new| !taken.contains(&std::ptr::from_ref(new))).take(MAX_CANDIDATES) {
            let has_same_inputs = old.inputs.iter().all(|old| new.inputs.iter().any(|new| only_adds(old, new)));
            let how = match () {
                () if !only_adds(&new.guards, &old.guards) => {
                    "now has an assertion under a condition or an exception handler"
                }
                () if new.exits > old.exits => "can now return before an assertion",
                () if !has_same_inputs => "has changed inputs, set-up or expected values",
                () => {
                    taken.insert(new);
                    return None;
                }
            };
            first = first.or(Some(how));
        }
        first.or(Some("had an assertion removed or altered"))
    }
}
