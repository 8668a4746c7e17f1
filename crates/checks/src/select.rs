//! Maps changed files to the packages whose checks must run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::paths::{self, Family};
use crate::project::Project;
use crate::{Change, Check, Kind, detect};

pub struct Selection<'a> {
    project: &'a Project,
    changed: &'a [Change<'a>],
    by_folder: HashMap<&'a str, Vec<usize>>,
    dependants: Vec<Vec<usize>>,
    /// Packages with tests, at the start or brought by the change.
    tested: Vec<bool>,
    /// Packages that are tested, or that a tested one depends on.
    covered: BTreeSet<usize>,
}

impl<'a> Selection<'a> {
    pub fn new(project: &'a Project, changed: &'a [Change<'a>]) -> Self {
        let mut by_folder: HashMap<_, Vec<_>> = HashMap::new();
        let mut dependants = vec![Vec::new(); project.packages.len()];
        for (index, package) in project.packages.iter().enumerate() {
            by_folder.entry(package.folder.as_str()).or_default().push(index);
            package.needs.iter().for_each(|&needed| dependants[needed].push(index));
        }
        let tested = project.packages.iter().map(|package| package.has_tests).collect();
        let mut this = Selection { project, changed, by_folder, dependants, tested, covered: BTreeSet::new() };
        for change in changed.iter().filter(|change| holds_tests(change)) {
            let owner = paths::source_family(change.path).and_then(|family| this.owner(change.path, family));
            if let Some(owner) = owner.filter(|&owner| this.suites(owner, Kind::Tests).next().is_some()) {
                this.tested[owner] = true;
            }
        }
        this.covered = reach(this.all().filter(|&index| this.tested[index]), |index| &project.packages[index].needs);
        this
    }

    pub fn checks(&self) -> Vec<Check> {
        let chosen = self.chosen();
        let tests = self.commands(&chosen, Kind::Tests);
        if tests.is_empty() && !self.changed.is_empty() { self.commands(&chosen, Kind::Lint) } else { tests }
    }

    /// The changed source files that no test can reach.
    pub fn uncovered(&self) -> Vec<&'a str> {
        let with_new_tests: BTreeSet<_> =
            self.changed.iter().filter(|change| holds_tests(change)).map(|change| paths::parent(change.path)).collect();
        let is_uncovered = |path: &&str| {
            let Some(family) = code_family(path) else { return false };
            let folder = paths::parent(path);
            let unreached = family == Family::Go && self.project.unreached.iter().any(|other| other == folder);
            (unreached && !with_new_tests.contains(folder))
                || !self.source_owners(path, family).iter().any(|owner| self.covered.contains(owner))
        };
        self.changed.iter().map(|change| change.path).filter(is_uncovered).collect()
    }

    fn all(&self) -> std::ops::Range<usize> {
        0..self.project.packages.len()
    }

    fn chosen(&self) -> BTreeSet<usize> {
        let (docs, others): (Vec<_>, Vec<_>) =
            self.changed.iter().map(|change| change.path).partition(|path| paths::is_doc(path));
        let mut chosen = reach(others.iter().flat_map(|path| self.affected(path)), |index| &self.dependants[index]);
        // Docs can hold doctests, but they do not reach dependants.
        chosen.extend(docs.iter().flat_map(|path| self.nearest(path)).filter(|&index| self.tested[index]));
        if others.is_empty() && chosen.is_empty() {
            chosen.extend(self.all().filter(|&index| !self.is_fallback(index)));
        }
        for change in self.changed.iter().filter(|change| change.after.is_none()) {
            if paths::among(paths::name(change.path), "Cargo.toml package.json go.mod pom.xml") {
                let family = paths::settings_family(change.path);
                let gone = self.at(paths::parent(change.path)).find(|&index| Some(self.family(index)) == family);
                gone.map(|index| chosen.remove(&index));
            }
        }
        chosen
    }

    fn affected(&self, path: &str) -> Vec<usize> {
        if let Some(family) = code_family(path) {
            return self.source_owners(path, family);
        }
        let family = paths::settings_family(path).filter(|_| !paths::has_folder(path, paths::FIXTURE_FOLDERS));
        // Settings in `.cargo` or `gradle` govern the folder that holds them.
        let is_settings = |folder: &&str| paths::name(folder).starts_with('.') || paths::name(folder) == "gradle";
        let folder = paths::upwards(paths::parent(path)).find(|folder| !is_settings(folder)).unwrap_or("");
        let governed = self.all().filter(|&index| {
            paths::within(folder, &self.project.packages[index].folder).is_some()
                && family.map_or(!self.is_fallback(index), |family| family == self.family(index))
        });
        let mut found: Vec<_> = governed.collect();
        match family.and_then(|family| self.owner(path, family)) {
            Some(owner) => found.push(owner),
            None if found.is_empty() || family.is_none() => found.extend(self.nearest(path)),
            None => {}
        }
        // Any package may read data that belongs to none.
        if found.is_empty() { self.all().collect() } else { found }
    }

    fn family(&self, index: usize) -> Family {
        self.project.packages[index].family
    }

    fn at(&self, folder: &str) -> impl Iterator<Item = usize> + use<'_> {
        self.by_folder.get(folder).into_iter().flatten().copied()
    }

    /// Whether this is a Makefile beside a package that has tests of its own.
    fn is_fallback(&self, index: usize) -> bool {
        self.family(index) == Family::Other
            && self.at(&self.project.packages[index].folder).any(|other| other != index && self.tested[other])
    }

    fn owner(&self, path: &str, family: Family) -> Option<usize> {
        let mut around = paths::upwards(paths::parent(path)).flat_map(|folder| self.at(folder));
        around.find(|&index| self.family(index) == family)
    }

    /// A source file's own package, and the nearest Makefile if that package's tests cannot cover it.
    fn source_owners(&self, path: &str, family: Family) -> Vec<usize> {
        match self.owner(path, family) {
            Some(owner) if self.covered.contains(&owner) => vec![owner],
            owner => owner.into_iter().chain(self.owner(path, Family::Other)).collect(),
        }
    }

    fn nearest(&self, path: &str) -> Vec<usize> {
        let folder = paths::upwards(paths::parent(path)).find(|folder| self.by_folder.contains_key(folder));
        folder.into_iter().flat_map(|folder| self.at(folder)).filter(|&index| !self.is_fallback(index)).collect()
    }

    fn suites(&self, index: usize, kind: Kind) -> impl Iterator<Item = &'a (usize, Option<String>)> + use<'a> {
        let project = self.project;
        project.packages[index].runs.iter().filter(move |(suite, _)| project.suites[*suite].check.kind == kind)
    }

    fn commands(&self, chosen: &BTreeSet<usize>, kind: Kind) -> Vec<Check> {
        let mut members: BTreeMap<usize, Vec<(usize, Option<&str>)>> = BTreeMap::new();
        for index in self.all() {
            for (suite, arguments) in self.suites(index, kind) {
                members.entry(*suite).or_default().push((index, arguments.as_deref()));
            }
        }
        // A suite with no tests still compiles the code, but beside real tests it would only report that none ran.
        let any_tests = kind == Kind::Tests && chosen.iter().any(|&index| self.tested[index]);
        let command = |(suite, members): (usize, Vec<(usize, Option<&str>)>)| {
            let (picked, left): (Vec<_>, Vec<_>) = members.into_iter().partition(|(index, _)| chosen.contains(index));
            picked.iter().find(|(index, _)| !any_tests || self.tested[*index])?;
            let suite = &self.project.suites[suite];
            let some: Option<Vec<_>> = picked.iter().map(|(_, arguments)| *arguments).collect();
            let arguments = match some {
                Some(some) if left.iter().any(|(_, arguments)| arguments.is_some()) => some.join(" "),
                _ => suite.all.clone(),
            };
            let command = format!("{} {arguments}", suite.check.command).trim_end().to_owned();
            Some(Check { command, ..suite.check.clone() })
        };
        members.into_iter().filter_map(command).collect()
    }
}

/// The family of a file that is code, as opposed to data or settings written in a programming language.
fn code_family(path: &str) -> Option<Family> {
    let is_data = paths::has_folder(path, paths::FIXTURE_FOLDERS) || paths::settings_family(path).is_some();
    paths::source_family(path).filter(|_| !is_data)
}

fn holds_tests(change: &Change<'_>) -> bool {
    let Some(text) = change.after.and_then(crate::text) else { return false };
    match code_family(change.path) {
        Some(Family::Rust) => detect::has_rust_tests(&text),
        Some(Family::Go | Family::Jvm) => paths::is_test_source(change.path),
        _ => false,
    }
}

/// Everything that can be reached from `starts`, themselves included.
pub fn reach<'a>(starts: impl Iterator<Item = usize>, next: impl Fn(usize) -> &'a Vec<usize>) -> BTreeSet<usize> {
    let (mut reached, mut waiting) = (BTreeSet::new(), Vec::from_iter(starts));
    while let Some(index) = waiting.pop() {
        if reached.insert(index) {
            waiting.extend(next(index));
        }
    }
    reached
}
