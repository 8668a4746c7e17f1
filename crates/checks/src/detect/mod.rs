//! Finds the packages of a repository and their test commands. It runs before the first model request, so it compiles
//! no regex and reads as few files as it can.

mod cargo;
mod go;
mod jvm;
mod make;
mod node;
mod python;
mod python_tests;
mod tree;

use std::collections::HashMap;
use std::path::Path;

pub use cargo::has_rust_tests;
pub use node::{NOT_INSTALLED, package_json, scripts_run_by};

use crate::commands::{self, Script};
use crate::paths::{self, Family};
use crate::project::{Package, Project, Suite};
use crate::{Check, Kind};
use tree::Tree;

pub fn project(root: &Path) -> Project {
    let tree = Tree::walk(root);
    let mut builder = Builder::default();
    cargo::detect(&tree, &mut builder);
    python::detect(&tree, &mut builder);
    node::detect(&tree, &mut builder);
    go::detect(&tree, &mut builder);
    jvm::detect_maven(&tree, &mut builder);
    jvm::detect_gradle(&tree, &mut builder);
    make::detect(&tree, &mut builder);
    builder.project
}

/// The files that `command` starts, itself or through package scripts and Makefile recipes.
pub fn scripts_behind(root: &Path, folder: &str, command: &str) -> Vec<Script> {
    let tree = Tree::unwalked(root);
    let mut scripts = commands::scripts(folder, command);
    for (folder, words) in commands::located_commands(folder, command) {
        let goals = words[1..].iter().map(String::as_str);
        match words[0].as_str() {
            "npm" | "pnpm" | "yarn" | "bun" => {
                scripts.extend(node::started_files(&folder, &node::manifest(&tree, &folder), goals));
            }
            "make" => scripts.extend(make::started_files(&folder, &make::read(&tree, &folder), goals)),
            _ => {}
        }
    }
    scripts
}

#[derive(Default)]
struct Builder {
    project: Project,
    suites: HashMap<String, usize>,
}

impl Builder {
    fn package(&mut self, folder: &str, family: Family, has_tests: bool) -> usize {
        let package = Package { folder: folder.to_owned(), family, has_tests, needs: Vec::new(), runs: Vec::new() };
        self.project.packages.push(package);
        self.project.packages.len() - 1
    }

    fn needs(&mut self, package: usize, needed: impl IntoIterator<Item = usize>) {
        let needs = &mut self.project.packages[package].needs;
        needs.extend(needed.into_iter().filter(|&needed| needed != package));
        needs.sort_unstable();
        needs.dedup();
    }

    /// Gives `package` a command of its own, which runs in its folder.
    fn run(&mut self, package: usize, kind: Kind, runner: &str, command: &str) {
        let command = commands::in_folder(&self.project.packages[package].folder, command);
        self.join(package, Check { command, kind, runner: Some(runner.to_owned()) }, "", None);
    }

    /// Adds `package` to a command that runs in `root` and takes arguments to choose packages.
    fn share(&mut self, package: usize, shared: &Shared<'_>, arguments: Option<String>) {
        let command = commands::in_folder(shared.root, shared.command);
        let check = Check { command, kind: Kind::Tests, runner: Some(shared.runner.to_owned()) };
        self.join(package, check, shared.all, arguments);
    }

    fn join(&mut self, package: usize, check: Check, all: &str, arguments: Option<String>) {
        let suites = &mut self.project.suites;
        let suite = *self.suites.entry(check.command.clone()).or_insert_with(|| {
            suites.push(Suite { check, all: all.to_owned() });
            suites.len() - 1
        });
        self.project.packages[package].runs.push((suite, arguments));
    }
}

struct Shared<'a> {
    root: &'a str,
    runner: &'a str,
    command: &'a str,
    all: &'a str,
}

/// Whether a manifest here is a sample or test input, unless a workspace names it as a member.
fn is_sample(folder: &str) -> bool {
    const SAMPLES: &str = "test tests __tests__ example examples sample samples template templates docs doc";
    folder.split('/').any(|part| paths::among(part, SAMPLES))
}

/// The member patterns of a workspace. `!` leaves folders out.
struct Members {
    root: String,
    patterns: Vec<(bool, String)>,
}

impl Members {
    fn new<'a>(root: &str, patterns: impl IntoIterator<Item = &'a str>) -> Members {
        let read = |pattern: &str| (!pattern.starts_with('!'), paths::join("", pattern.trim_start_matches('!')));
        Members { root: root.to_owned(), patterns: patterns.into_iter().map(read).collect() }
    }

    fn contains(&self, folder: &str) -> bool {
        let Some(folder) = paths::within(&self.root, folder).filter(|rest| !rest.is_empty()) else { return false };
        let last = self.patterns.iter().rfind(|(_, pattern)| fast_glob::glob_match(pattern, folder));
        last.is_some_and(|(included, _)| *included)
    }
}

/// A path from the workspace root, as a shell word for a command that has changed into `folder`.
fn absolute(folder: &str, path: &str) -> String {
    let root = if folder.is_empty() { "\"$PWD\"" } else { "\"$OLDPWD\"" };
    if path.is_empty() { root.to_owned() } else { format!("{root}/{}", commands::quote(path)) }
}

fn toml_at<'a>(table: &'a toml::Table, keys: &str) -> Option<&'a toml::Value> {
    let mut keys = keys.split('.');
    keys.clone().skip(1).try_fold(table.get(keys.next()?)?, |value, key| value.get(key))
}

fn toml_strings<'a>(table: &'a toml::Table, keys: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    toml_at(table, keys).and_then(toml::Value::as_array).into_iter().flatten().filter_map(toml::Value::as_str)
}
