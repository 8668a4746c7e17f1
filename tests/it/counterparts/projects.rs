//! Repairs a planted bug in real projects, with their own suites. Needs pip, cargo, npm and their registries.

use std::path::PathBuf;
use std::process::Command;

use capstan_testkit::ScriptedModel;

use crate::project::{Project, Ran, done, edit};
use crate::record::{BACKENDS, on_backend, succeeds};
use crate::script::{assert_has, text};

struct Case {
    /// Fills the current folder with the project, installed and built.
    install: &'static str,
    path: &'static str,
    /// A piece of that file as published, with the bug, and after a wrong fix.
    right: &'static str,
    bug: &'static str,
    wrong: &'static str,
    /// What the suite's output says of the bug.
    symptom: &'static str,
}

fn repair(case: &Case) {
    let mut project = Project::committed(&[]);
    let mut install = Command::new("bash");
    install.args(["-ec", case.install]).env_remove("CARGO_TARGET_DIR").current_dir(&project.root);
    Ran::from(install.output().unwrap()).exits(0);
    let published = project.read(case.path);
    assert_eq!(published.matches(case.right).count(), 1);
    project.write(case.path, published.replace(case.right, case.bug));
    project.git(&["add", "."]);
    project.git(&["commit", "-qm", "Plant a bug"]);

    let run = |project: &Project, model: &ScriptedModel| {
        let mut task = project.task(model, &[]);
        for (name, default) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            task.env(name, std::env::var_os(name).map_or(std::env::home_dir().unwrap().join(default), PathBuf::from));
        }
        Ran::from(task.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap())
    };
    let mut task = String::new();
    for backend in BACKENDS {
        project = on_backend(project, backend);
        let attempts = [(case.bug, case.wrong), (case.wrong, case.right)];
        let turns = attempts.into_iter().flat_map(|(old, new)| [edit(case.path, old, new), done()]);
        let model = ScriptedModel::start(turns.collect());
        task = run(&project, &model).ends("verified").task();
        assert_has(&text(&model.requests()[2]), &["failed:", case.symptom, "Already failing at the start"]);
    }
    succeeds(&project, &["merge", &task]);
    assert_eq!(project.read(case.path), published);

    // The checkout is now sound, so only a suite that runs the task's copy can fail.
    for backend in BACKENDS {
        project = on_backend(project, backend);
        run(&project, &ScriptedModel::start(vec![edit(case.path, case.right, case.wrong), done()])).ends("failed");
    }
    assert_eq!(project.git(&["status", "--short"]), format!(" M {}\n", case.path));
}

#[test]
fn a_python_package_with_an_editable_install() {
    // The system's Python, because one in the real home folder is out of a task's sight when `HOME` is another.
    repair(&Case {
        install: "PATH=/usr/local/bin:/usr/bin:/bin python3 -m venv .venv
            printf '%s\\n' .venv __pycache__ '*.egg-info' > .gitignore
            .venv/bin/pip download -q -d .. --no-deps --no-binary inflection inflection==0.5.1
            tar xzf ../inflection-0.5.1.tar.gz --strip-components 1 --no-same-owner
            .venv/bin/pip install -q pytest==8.3.5 -e .",
        path: "inflection/__init__.py",
        right: "word.replace('_', '-')",
        bug: "word.replace('_', '+')",
        wrong: "word.replace('_', '=')",
        symptom: "test_dasherize",
    });
}

#[test]
fn a_crate_with_a_warm_target_folder() {
    repair(&Case {
        install: "(cargo new -q --vcs none ../fetch; cd ../fetch; cargo add -q semver@=1.0.23; cargo vendor -q)
            cp -R ../fetch/vendor/semver/. .; echo /target > .gitignore; cargo test -q --no-run",
        path: "src/eval.rs",
        right: "Op::Less => matches_less(cmp, ver)",
        bug: "Op::Less => !matches_less(cmp, ver)",
        wrong: "Op::Less => matches_tilde(cmp, ver)",
        symptom: "test_less_than",
    });
}

#[test]
fn an_npm_package_with_its_modules() {
    repair(&Case {
        install: "tar xzf ../$(cd ..; npm pack -s deep-is@0.1.4) --strip-components 1 --no-same-owner
            echo node_modules > .gitignore; npm install -s --ignore-scripts",
        path: "index.js",
        right: "return isNumberNaN(expected);",
        bug: "return !isNumberNaN(expected);",
        wrong: "return actual === expected;",
        symptom: "NaN",
    });
}
