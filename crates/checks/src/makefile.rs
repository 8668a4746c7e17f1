//! Reads the rules and variables of a Makefile, without evaluating anything.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Makefile {
    /// As written, each once: a copy for each of its targets would grow with the square of a line's length.
    rules: Vec<Rule>,
    /// The places of each target's rules.
    targets: BTreeMap<String, Vec<usize>>,
    pub variables: BTreeMap<String, Vec<String>>,
}

#[derive(Default)]
pub struct Rule<Text = String> {
    pub prerequisites: Vec<Text>,
    pub recipe: Vec<Text>,
}

impl Makefile {
    pub fn parse(text: &str) -> Makefile {
        let mut makefile = Makefile::default();
        let words = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        for line in text.replace("\\\n", " ").lines().filter(|line| !line.trim_start().starts_with('#')) {
            if let Some(step) = line.strip_prefix('\t') {
                makefile.add_step(step);
                continue;
            }
            let line = line.split('#').next().unwrap_or(line);
            let Some((left, right)) = line.find([':', '=']).map(|at| line.split_at(at)) else { continue };
            let right = right.trim_start_matches(':');
            if let Some(value) = right.strip_prefix('=') {
                let name = left.trim_end_matches(['+', '?', '!']).split_whitespace().last().unwrap_or_default();
                makefile.variables.entry(name.to_owned()).or_default().extend(words(value));
            } else {
                let (prerequisites, step) = right.split_once(';').unwrap_or((right, ""));
                for target in words(left) {
                    makefile.targets.entry(target).or_default().push(makefile.rules.len());
                }
                makefile.rules.push(Rule { prerequisites: words(prerequisites), recipe: Vec::new() });
                makefile.add_step(step);
            }
        }
        makefile
    }

    fn add_step(&mut self, step: &str) {
        let step = step.trim().trim_start_matches('@');
        if let Some(rule) = self.rules.last_mut().filter(|_| !step.is_empty()) {
            rule.recipe.push(step.to_owned());
        }
    }

    fn rules_of(&self, target: &str) -> impl Iterator<Item = (usize, &Rule)> + use<'_> {
        self.targets.get(target).into_iter().flatten().map(|&place| (place, &self.rules[place]))
    }

    pub fn does_something(&self, target: &str) -> bool {
        self.rules_of(target).any(|(_, rule)| !rule.recipe.is_empty() || !rule.prerequisites.is_empty())
    }

    /// The rules for `goals`, and those of their prerequisites that run things rather than build the product. A rule
    /// for several targets counts for the first that is reached.
    pub fn rules_behind<'a>(&'a self, goals: impl IntoIterator<Item = &'a str>) -> Vec<(&'a str, Rule<&'a str>)> {
        let phony: BTreeMap<_, _> = self.rules_of(".PHONY").collect();
        let phony: BTreeSet<&str> = phony.values().flat_map(|rule| &rule.prerequisites).map(String::as_str).collect();
        let runs_things = |target: &&str| {
            let is_action = phony.contains(target) && !crate::paths::among(target, "all build");
            is_action || (!target.contains('.') && (target.contains("test") || target.contains("check")))
        };
        let (mut seen, mut used) = (BTreeSet::new(), BTreeSet::new());
        let (mut waiting, mut found) = (Vec::from_iter(goals), Vec::new());
        while let Some(target) = waiting.pop() {
            if self.targets.contains_key(target) && seen.insert(target) {
                let mut whole = Rule::<&str>::default();
                for (_, rule) in self.rules_of(target).filter(|(place, _)| used.insert(*place)) {
                    whole.prerequisites.extend(rule.prerequisites.iter().map(String::as_str));
                    whole.recipe.extend(rule.recipe.iter().map(String::as_str));
                }
                waiting.extend(whole.prerequisites.iter().copied().filter(runs_things));
                found.push((target, whole));
            }
        }
        found
    }
}
