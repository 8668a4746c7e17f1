//! Reads the rules and variables of a Makefile, without evaluating anything.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Makefile {
    pub rules: BTreeMap<String, Rule>,
    pub variables: BTreeMap<String, Vec<String>>,
}

#[derive(Default)]
pub struct Rule {
    pub prerequisites: Vec<String>,
    pub recipe: Vec<String>,
}

impl Makefile {
    pub fn parse(text: &str) -> Makefile {
        let (mut makefile, mut targets) = (Makefile::default(), Vec::<String>::new());
        let words = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        for line in text.replace("\\\n", " ").lines().filter(|line| !line.trim_start().starts_with('#')) {
            if let Some(step) = line.strip_prefix('\t') {
                makefile.add(&targets, &[], step);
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
                targets = words(left);
                makefile.add(&targets, &words(prerequisites), step);
            }
        }
        makefile
    }

    fn add(&mut self, targets: &[String], prerequisites: &[String], step: &str) {
        let step = step.trim().trim_start_matches('@');
        for target in targets {
            let rule = self.rules.entry(target.clone()).or_default();
            rule.prerequisites.extend_from_slice(prerequisites);
            rule.recipe.extend((!step.is_empty()).then(|| step.to_owned()));
        }
    }

    /// The rules for `goals`, and those of their prerequisites that run things rather than build the product.
    pub fn rules_behind<'a>(&'a self, goals: impl IntoIterator<Item = &'a str>) -> Vec<(&'a str, &'a Rule)> {
        let phony = self.rules.get(".PHONY").map_or(&[][..], |rule| &rule.prerequisites);
        let runs_things = |target: &&String| {
            let is_action = phony.contains(target) && !crate::paths::among(target, "all build");
            is_action || (!target.contains('.') && (target.contains("test") || target.contains("check")))
        };
        let (mut seen, mut waiting, mut found) = (BTreeSet::new(), Vec::from_iter(goals), Vec::new());
        while let Some(target) = waiting.pop() {
            if let Some(rule) = self.rules.get(target).filter(|_| seen.insert(target)) {
                waiting.extend(rule.prerequisites.iter().filter(runs_things).map(String::as_str));
                found.push((target, rule));
            }
        }
        found
    }
}
