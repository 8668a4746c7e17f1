//! Python packages, their interpreter, their import path and their linters.

use std::collections::{BTreeMap, HashMap};

use toml::{Table, Value};

use super::python_tests::{self, Setting};
use super::{Builder, Tree, absolute, is_sample, toml_at, toml_strings};
use crate::paths::{self, Family};
use crate::{Kind, select};

#[derive(Default)]
struct Found<'a> {
    /// Test files and `conftest.py` files.
    tests: Vec<&'a str>,
    pyproject: Table,
    /// The text of all its manifests.
    text: String,
}

pub fn detect(tree: &Tree<'_>, builder: &mut Builder) {
    let found = find(tree);
    let first = builder.project.packages.len();
    let folders: Vec<_> = found.keys().copied().collect();
    let by_name: HashMap<_, _> = found.iter().map(|(folder, found)| name(folder, found)).zip(first..).collect();
    for (&folder, own) in &found {
        let package = builder.package(folder, Family::Python, false);
        let words = own.text.split(|letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter));
        let listed = words.filter_map(|word| by_name.get(&normalised(word)).copied());
        // A member of a workspace is listed by the root without being imported by it.
        let is_nested = |other: &usize| paths::within(folder, folders[other - first]).is_some();
        let nested: Vec<_> = by_name.iter().filter(|(_, other)| **other != package && is_nested(other)).collect();
        let sources: String =
            own.tests.iter().take(if nested.is_empty() { 0 } else { 200 }).map(|path| tree.read("", path)).collect();
        let imported = nested.iter().filter(|(name, _)| sources.contains(name.as_str())).map(|(_, other)| **other);
        builder.needs(package, listed.chain(imported).collect::<Vec<_>>());
    }
    for ((&folder, own), package) in found.iter().zip(first..) {
        let needed = select::reach([package].into_iter(), |index| &builder.project.packages[index].needs);
        let others = needed.iter().filter(|&&other| other != package).map(|other| folders[other - first]);
        let mut path: Vec<_> = source_roots(tree, folder, &own.pyproject);
        for other in others {
            path.extend(source_roots(tree, other, &found[other].pyproject));
            path.push(other.to_owned());
        }
        let venv = venv(tree, folder);
        let nested = folders.iter().filter_map(|other| paths::within(folder, other)).filter(|rest| !rest.is_empty());
        let setting = Setting { folder, venv: venv.as_deref(), path, nested: nested.collect(), manifests: &own.text };
        let plan = python_tests::plan(tree, &setting, &own.tests);
        builder.project.packages[package].has_tests = plan.has_tests;
        for (runner, command) in plan.commands {
            builder.run(package, Kind::Tests, runner, &command);
        }
        for (linter, arguments) in linters(tree, folder, &own.text) {
            let program = venv.as_ref().filter(|venv| tree.has(venv, &format!("bin/{linter}")));
            let program = program.map_or(linter.to_owned(), |venv| absolute(folder, &format!("{venv}/bin/{linter}")));
            builder.run(package, Kind::Lint, linter, &format!("{program} {arguments}"));
        }
    }
}

fn find<'a>(tree: &'a Tree<'_>) -> BTreeMap<&'a str, Found<'a>> {
    const MANIFESTS: &str = "pyproject.toml setup.py setup.cfg tox.ini pytest.ini manage.py requirements.txt";
    // `setup.py` and `manage.py` are also common names for modules inside a package.
    let is_project = |folder: &&str| folder.is_empty() || (!is_sample(folder) && !tree.has(folder, "__init__.py"));
    let folders = tree.folders_with(MANIFESTS).into_iter().filter(is_project);
    let mut found: BTreeMap<_, _> = folders.map(|folder| (folder, Found::default())).collect();
    let is_test = |path: &&str| path.ends_with(".py") && (paths::has_test_name(path) || path.ends_with("conftest.py"));
    for path in
        tree.under("").filter(is_test).filter(|path| !paths::has_folder(path, "example examples docs templates"))
    {
        let owner = paths::upwards(paths::parent(path)).find(|up| found.contains_key(up)).unwrap_or("");
        found.entry(owner).or_default().tests.push(path);
    }
    if !linters(tree, "", "").is_empty() {
        found.entry("").or_default();
    }
    for (folder, found) in &mut found {
        found.text = tree.read(folder, "pyproject.toml");
        found.pyproject = found.text.parse().unwrap_or_default();
        for name in ["setup.py", "setup.cfg", "tox.ini", "pytest.ini", "requirements.txt", "requirements-dev.txt"] {
            found.text = format!("{}\n{}", found.text, tree.read(folder, name));
        }
    }
    found
}

fn name(folder: &str, found: &Found<'_>) -> String {
    let declared =
        ["project.name", "tool.poetry.name"].iter().find_map(|keys| toml_at(&found.pyproject, keys)?.as_str());
    let assigned = || {
        let value = found.text.split("name").skip(1).find_map(|rest| rest.trim_start().strip_prefix('='))?;
        value.split(['"', '\'', ' ', '\n', ',']).find(|word| !word.is_empty())
    };
    // "/" is no word, so nothing depends on a root without a name.
    normalised(declared.or_else(assigned).unwrap_or(if folder.is_empty() { "/" } else { paths::name(folder) }))
}

fn normalised(name: &str) -> String {
    name.to_lowercase().replace(['-', '.'], "_")
}

/// Folders that go first on the import path, so that tests import this tree and not an installed copy.
fn source_roots(tree: &Tree<'_>, folder: &str, pyproject: &Table) -> Vec<String> {
    let mapped =
        toml_at(pyproject, "tool.setuptools.package-dir").and_then(|table| table.get("")).and_then(Value::as_str);
    let usual = Some("src").filter(|src| tree.has(folder, src) && !tree.has(folder, "src/__init__.py"));
    let declared = toml_strings(pyproject, "tool.setuptools.packages.find.where").chain(mapped);
    let mut roots: Vec<_> = declared.chain(usual).map(|root| paths::join(folder, root)).collect();
    roots.dedup();
    roots
}

fn venv(tree: &Tree<'_>, folder: &str) -> Option<String> {
    let mut candidates = paths::upwards(folder).flat_map(|up| [".venv", "venv"].map(|name| paths::join(up, name)));
    candidates.find(|venv| tree.has(venv, "bin/python"))
}

fn linters(tree: &Tree<'_>, folder: &str, manifests: &str) -> Vec<(&'static str, &'static str)> {
    let known = [
        ("ruff", "check --no-cache --no-fix .", "ruff.toml .ruff.toml", "[tool.ruff"),
        ("flake8", "--extend-exclude=.venv,venv", ".flake8", "[flake8]"),
        ("mypy", "--cache-dir=/dev/null .", "mypy.ini .mypy.ini", "mypy]"),
    ];
    let configured = known.into_iter().filter(|(_, _, files, section)| {
        manifests.contains(section) || files.split(' ').any(|file| tree.has(folder, file))
    });
    configured.map(|(linter, arguments, ..)| (linter, arguments)).collect()
}
