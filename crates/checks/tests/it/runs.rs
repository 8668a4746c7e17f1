//! Detects, runs and reads for real, with Cargo and unittest.

use std::process::Command;

use capstan_checks::{Project, Report, Status, read_result};
use tempfile::TempDir;

use crate::{Files, change, folder, write};

/// Runs the one check that a change to `path` selects.
pub fn run(folder: &TempDir, project: &Project, path: &str) -> Report {
    let checks = project.checks_for(&[change(path, "a", "b")]);
    assert_eq!(checks.len(), 1, "{checks:?}");
    let inherited = ["PATH", "HOME", "RUSTUP_HOME", "CARGO_HOME", "JAVA_HOME"];
    let output = Command::new("bash")
        .args(["-c", &format!("exec 2>&1; {}", checks[0].command)])
        .current_dir(folder.path())
        .env_clear()
        .env("LANG", "C.UTF-8")
        .envs(inherited.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
        .output()
        .unwrap();
    read_result(&checks[0], output.status.code(), &String::from_utf8(output.stdout).unwrap(), 1000)
}

#[track_caller]
pub fn status_of(files: Files<'_>, path: &str, wanted: Status) {
    let folder = folder(files);
    let report = run(&folder, &Project::detect(folder.path(), &[]), path);
    assert_eq!(report.status, wanted, "{report:#?}");
}

/// `path` holds `a - b` where the tests want a sum. They fail by name, then with a syntax error, and then pass.
#[track_caller]
pub fn repair(files: Files<'_>, path: &str, failure: &str) {
    let source = files.iter().find(|(name, _)| *name == path).unwrap().1;
    let folder = folder(files);
    let project = Project::detect(folder.path(), &[]);
    let wrong = run(&folder, &project, path);
    assert!(wrong.status == Status::Failed && wrong.failures == [failure], "{wrong:#?}");
    write(&folder, &[(path, &source.replace("a - b", "a +* ) b"))]);
    let broken = run(&folder, &project, path);
    assert!(broken.status == Status::Failed && broken.failures != wrong.failures, "{broken:#?}");
    write(&folder, &[(path, &source.replace("a - b", "a + b"))]);
    let right = run(&folder, &project, path);
    assert!(right.status == Status::Passed && right.tests_run == Some(1), "{right:#?}");
}

pub const ADD: &str = "def add(a, b):\n    return a - b\n";
pub const CASE: &str = "import unittest\nfrom calc import add\nclass A(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(add(1, 2), 3)\n";

#[test]
fn unittest_tests_this_tree_in_each_layout() {
    for (source, test) in [
        ("calc.py", "test_calc.py"),
        ("src/calc/__init__.py", "tests/test_calc.py"),
        ("my api/calc.py", "my api/tests/test_calc.py"),
    ] {
        let folder = folder(&[(source, ADD), (test, CASE)]);
        let project = Project::detect(folder.path(), &[]);
        let report = run(&folder, &project, source);
        assert!(report.failures.len() == 1 && report.failures[0].starts_with("test_add (test_calc.A"), "{report:#?}");
        write(&folder, &[(source, &ADD.replace('-', "+"))]);
        assert_eq!(run(&folder, &project, source).status, Status::Passed);
    }
}

#[test]
fn unittest_cases_run_where_pytest_is_wanted_but_missing() {
    let folder =
        folder(&[("calc.py", &ADD.replace('-', "+")), ("test_calc.py", CASE), ("requirements.txt", "pytest\n")]);
    let made =
        Command::new("python3").args(["-m", "venv", "--without-pip", ".venv"]).current_dir(folder.path()).status();
    assert!(made.unwrap().success());
    assert_eq!(run(&folder, &Project::detect(folder.path(), &[]), "calc.py").status, Status::Passed);
    write(&folder, &[("test_more.py", "def test_a(): pass")]);
    assert_eq!(run(&folder, &Project::detect(folder.path(), &[]), "calc.py").status, Status::CannotStart);
}

#[test]
fn cargo_fails_passes_and_lacks_a_dependency() {
    let manifest = "[package]\nname = 'calc'\nedition = '2021'\n";
    let source = "pub fn add(a: i32, b: i32) -> i32 { a - b }\n#[test] fn adds() { assert_eq!(add(1, 2), 3); }";
    repair(&[("Cargo.toml", manifest), ("src/lib.rs", source)], "src/lib.rs", "adds (--lib)");
    let needy = format!("{manifest}[dependencies]\nnot-in-any-cache = '1'\n");
    status_of(&[("Cargo.toml", &needy), ("src/lib.rs", source)], "src/lib.rs", Status::CannotStart);
}
