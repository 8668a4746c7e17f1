//! Chooses between pytest and unittest for one Python package, and builds their commands.

use std::collections::BTreeSet;

use super::{Tree, absolute};
use crate::commands::quote;
use crate::paths;

pub struct Setting<'a> {
    pub folder: &'a str,
    pub venv: Option<&'a str>,
    /// Folders to import from, besides `folder`.
    pub path: Vec<String>,
    /// Packages inside this one, which run their own tests.
    pub nested: Vec<&'a str>,
    pub manifests: &'a str,
}

#[derive(Default)]
pub struct Plan {
    /// False for scripts with bare asserts: importing them can fail, but counts no test.
    pub has_tests: bool,
    pub commands: Vec<(&'static str, String)>,
}

#[derive(PartialEq)]
enum Style {
    Pytest,
    Unittest,
    Script,
    NoTest,
}

fn style(source: &str) -> Style {
    let starts = |starts: &[&str]| source.lines().any(|line| starts.iter().any(|start| line.starts_with(start)));
    let is_plain_class =
        |line: &str| line.starts_with("class Test") && (!line.contains('(') || line.contains("(object)"));
    let has_methods = source.contains(" def test");
    if starts(&["import pytest", "from pytest", "def test_", "async def test_"])
        || (has_methods && !source.contains("TestCase") && source.lines().any(is_plain_class))
    {
        Style::Pytest
    } else if has_methods || source.contains("def load_tests") {
        Style::Unittest
    } else if source.contains("assert ") {
        Style::Script
    } else {
        Style::NoTest
    }
}

pub fn plan(tree: &Tree<'_>, setting: &Setting<'_>, files: &[&str]) -> Plan {
    let (conftests, files): (Vec<&str>, Vec<&str>) = files.iter().partition(|path| path.ends_with("conftest.py"));
    let pytest = || Plan { has_tests: true, commands: vec![("pytest", setting.pytest(&files))] };
    if files.is_empty() {
        return Plan::default();
    } else if !conftests.is_empty() {
        return pytest();
    }
    let (mut cases, mut scripts) = (Vec::new(), Vec::new());
    for &path in &files {
        match style(&tree.read("", path)) {
            Style::Pytest => return pytest(),
            Style::Unittest => cases.push(path),
            Style::Script if paths::is_test_source(path) => scripts.push(path),
            Style::Script | Style::NoTest => {}
        }
    }
    let has_tests = !cases.is_empty();
    let mut commands = setting.unittest(tree, if has_tests { &cases } else { &scripts });
    if has_tests && (setting.manifests.contains("pytest") || tree.has(setting.folder, "pytest.ini")) {
        let (python, pytest, unittest) = (setting.python(), setting.pytest(&files), commands.join(" && "));
        let either = format!("if {python} -B -c 'import pytest' 2>/dev/null; then {pytest}; else {unittest}; fi");
        return Plan { has_tests, commands: vec![("pytest", either)] };
    }
    Plan { has_tests, commands: commands.drain(..).map(|command| ("unittest", command)).collect() }
}

impl Setting<'_> {
    fn python(&self) -> String {
        match self.venv {
            Some(venv) if self.folder.is_empty() => format!("{venv}/bin/python"),
            Some(venv) => absolute(self.folder, &format!("{venv}/bin/python")),
            None if place_on_path("python3").is_none() && place_on_path("python").is_some() => "python".into(),
            None => "python3".into(),
        }
    }

    fn import_path(&self, more: &[&str]) -> String {
        let folders = self.path.iter().map(String::as_str).chain(more.iter().copied());
        let folders: Vec<_> = folders.map(|folder| absolute(self.folder, folder)).collect();
        if folders.is_empty() {
            return String::new();
        }
        format!("PYTHONPATH={}${{PYTHONPATH:+:$PYTHONPATH}} ", folders.join(":"))
    }

    fn pytest(&self, files: &[&str]) -> String {
        // A pytest of its own ahead of the interpreter, as pipx installs it, cannot be imported by that interpreter.
        let stands_apart = self.venv.is_none()
            && place_on_path("pytest").is_some_and(|own| place_on_path("python3").is_none_or(|python| own < python));
        let mut command = match stands_apart {
            true => format!("{}PYTHONDONTWRITEBYTECODE=1 pytest", self.import_path(&[self.folder])),
            false => format!("{}{} -B -m pytest", self.import_path(&[]), self.python()),
        };
        command += " -rfE --tb=short --continue-on-collection-errors";
        if self.manifests.contains("-qq") {
            command += " --verbosity=0";
        }
        for nested in &self.nested {
            command += &format!(" --ignore={}", quote(nested));
        }
        let is_collected = |path: &&str| paths::name(path).starts_with("test_") || path.ends_with("_test.py");
        if !files.iter().any(is_collected) && !self.manifests.contains("python_files") {
            command += " -o 'python_files=test*.py *_tests.py'";
        }
        command
    }

    /// One command for each folder that discovery must start in: it does not enter folders without `__init__.py`.
    fn unittest(&self, tree: &Tree<'_>, files: &[&str]) -> Vec<String> {
        let python = self.python();
        if !files.is_empty() && tree.read(self.folder, "manage.py").contains("django") {
            return vec![format!("{}{python} -B manage.py test --noinput", self.import_path(&[]))];
        }
        let start = |path: &&'_ str| {
            let mut above = paths::upwards(paths::parent(path));
            let top = above.find(|up| *up == self.folder || !tree.has(up, "__init__.py")).unwrap_or(self.folder);
            (top.to_owned(), paths::name(path).starts_with("test"))
        };
        let command = |(top, has_usual_name): (String, bool)| {
            // The code under test lies beside a `tests` folder, wherever that is.
            let tests = paths::upwards(&top).filter(|up| paths::among(paths::name(up), paths::TEST_FOLDERS)).last();
            let beside = tests.map(paths::parent).filter(|beside| beside.len() > self.folder.len());
            let mut command = format!("{}{python} -B -m unittest discover", self.import_path(beside.as_slice()));
            if let Some(start) = paths::within(self.folder, &top).filter(|start| !start.is_empty()) {
                command += &format!(" -s {}", quote(start));
            }
            if has_usual_name { command } else { command + " -p '*_test*.py'" }
        };
        files.iter().map(start).collect::<BTreeSet<_>>().into_iter().map(command).collect()
    }
}

fn place_on_path(program: &str) -> Option<usize> {
    std::env::split_paths(&std::env::var_os("PATH")?).position(|folder| folder.join(program).is_file())
}
