//! Checks that each test that existed still exists somewhere in the change, and is as strict as it was.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::facts::{Facts, MAX_CANDIDATES};
use super::outline::{self, Fact, Outline, Unit};
use super::{doctests, files, texts, vocabulary};
use crate::paths::{self, Family};
use crate::{Change, Project};

const MAX_CONCERNS_PER_FILE: usize = 5;

struct File<'a> {
    path: &'a str,
    old: Outline,
    new: Outline,
    /// `None` if the file is gone.
    text: Option<String>,
    /// Whether this is a program that a check runs, and so the code under test.
    is_program: bool,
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
            None if !is_moved && (is_test || has_own_tests(change)) => {
                found.extend(files::weakens_unparsed_test(change));
            }
            None => {}
        }
    }
    let (mut homes, modules) = (Homes::new(&files), Modules::new(changed));
    let support = Facts::new(files.iter().flat_map(|file| &file.new.support.facts));
    for file in &files {
        let mut concerns: Vec<_> = file.old.tests.iter().filter_map(|test| homes.concern(file, test)).collect();
        concerns.extend(file_concern(file, &support, &modules).filter(|_| concerns.is_empty()));
        concerns.dedup();
        if concerns.len() > MAX_CONCERNS_PER_FILE {
            let more = concerns.split_off(MAX_CONCERNS_PER_FILE - 1).len();
            concerns.push(format!("{more} more tests in {} were removed or weakened", file.path));
        }
        found.extend(concerns);
    }
    found
}

/// A guess for a source file that its grammar could not take, such as a Rust module that has grown too large.
fn has_own_tests(change: &Change<'_>) -> bool {
    paths::source_family(change.path).is_some_and(|family| family != Family::Other)
        && texts(change).is_some_and(|(before, _)| before.contains("assert") || before.contains("test]"))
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
    let (mut old, new, is_program) = (read(&before)?, read(&after)?, is_run && !is_test);
    if is_program {
        keep_self_test(&mut old.support);
    }
    Some(File { path, old, new, text: change.after.map(|_| after), is_program })
}

/// Of a program, only the assertions with which it tests itself belong to the check.
fn keep_self_test(support: &mut Unit) {
    support.facts.retain(|fact| {
        let is_in_test = fact.owner.as_ref().is_none_or(|owner| paths::name_has(owner, "test selftest check main"));
        fact.asserts && is_in_test && !paths::among(&fact.tokens[0], "raise throw")
    });
    support.facts.iter_mut().for_each(|fact| fact.inputs.clear());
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
    let mut unmatched = HashMap::new();
    assertions.into_iter().chain(others).find_map(|fact| facts.loss(fact, &mut unmatched))
}

fn has_new_mark(old: &Unit, new: &Unit) -> bool {
    let mut spare = HashMap::<&String, isize>::new();
    old.marks.iter().for_each(|mark| *spare.entry(mark).or_default() += 1);
    new.marks.iter().for_each(|mark| *spare.entry(mark).or_default() -= 1);
    spare.values().any(|&count| count < 0)
}

/// Concerns about a file's test code outside its tests.
fn file_concern(file: &File<'_>, support: &Facts<'_>, modules: &Modules<'_>) -> Option<String> {
    let (path, old, new) = (file.path, &file.old, &file.new);
    if old.tests.is_empty() && old.support.facts.is_empty() {
        return None;
    }
    let focused = |outline: &Outline| outline.tests.iter().filter(|test| test.marks.contains(&"only".into())).count();
    if has_new_mark(&old.support, &new.support) || focused(new) > focused(old) {
        return Some(format!("{path} now skips tests that used to run"));
    }
    if let Some(concern) = substitution(file, modules).filter(|_| !file.is_program) {
        return Some(concern);
    }
    let words: HashSet<_> = file
        .text
        .iter()
        .flat_map(|text| text.split(|letter: char| !letter.is_alphanumeric() && letter != '_'))
        .collect();
    // Code that moved away with its tests, or that nothing uses any more, is not a loss.
    let matters = |fact: &&Fact| match &fact.owner {
        _ if fact.asserts => true,
        Some(owner) if fact.tokens.contains(&"mod".into()) => !modules.removed.contains(owner.as_str()),
        Some(owner) => words.contains(owner.as_str()) && fact.tokens.iter().any(|token| vocabulary::is_literal(token)),
        None => file.text.is_some(),
    };
    let mut unmatched = HashMap::new();
    let how = old.support.facts.iter().filter(matters).find_map(|fact| support.loss(fact, &mut unmatched))?;
    Some(if file.text.is_some() {
        format!("the test code in {path} {how}")
    } else {
        format!("the test file {path} was removed")
    })
}

/// Whether the assertions now call something else under the same name.
fn substitution(file: &File<'_>, modules: &Modules<'_>) -> Option<String> {
    let (path, old, new) = (file.path, &file.old, &file.new);
    let assertions = old.tests.iter().chain([&old.support]).flat_map(|unit| &unit.facts).filter(|fact| fact.asserts);
    let mut called = BTreeSet::new();
    for tokens in assertions.flat_map(|fact| fact.inputs.iter().chain([&fact.tokens])) {
        for at in (1..tokens.len()).filter(|&at| tokens[at] == "(" || tokens[at] == "!") {
            let reach =
                at.checked_sub(2).map(|before| tokens[before].as_str()).filter(|before| matches!(*before, "." | "::"));
            called.insert(format!("{}{}", reach.unwrap_or(""), tokens[at - 1]));
        }
    }
    if let Some(name) = new.defines.iter().find(|name| called.contains(*name) && !old.defines.contains(name)) {
        return Some(format!("{path} now defines its own {}, which its assertions call", name.trim_start_matches('.')));
    }
    called.iter().filter(|name| name.starts_with(char::is_alphabetic) && *name != "require").find_map(|name| {
        let (from, to) = (old.imports.get(name)?, new.imports.get(name)?);
        // When code moves, both the module that it left and the one that it joined have changed.
        let has_changed = |module: &str| module.split(['.', '/']).any(|part| modules.changed.contains(part));
        let has_moved = has_changed(from) && has_changed(to);
        let is_same = from.trim_start_matches("node:") == to.trim_start_matches("node:");
        (!is_same && !has_moved).then(|| format!("{path} now imports {name} from {to}, not from {from}"))
    })
}

/// The names by which changed files are imported.
struct Modules<'a> {
    changed: HashSet<&'a str>,
    removed: HashSet<&'a str>,
}

impl<'a> Modules<'a> {
    fn new(changed: &[(Change<'a>, bool)]) -> Self {
        let name = |change: &Change<'a>| match paths::stem(change.path) {
            "mod" | "__init__" | "index" => paths::name(paths::parent(change.path)),
            stem => stem,
        };
        let changes = || changed.iter().map(|(change, _)| change);
        Modules {
            changed: changes().map(name).collect(),
            removed: changes().filter(|change| change.after.is_none()).map(name).collect(),
        }
    }
}
