//! A scratch repository and home, and the binary run there with a cleared environment.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const BUGGY: &str = "def add(a, b):\n    return a - b\n";
pub const TEST: &str = "import unittest\nfrom calc import add\n\n\nclass Add(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n";

pub struct Project {
    pub folder: TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
}

/// One finished run of the binary.
#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Project {
    /// A folder with these files and no git.
    pub fn plain(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path().canonicalize().unwrap();
        let project = Self { root: base.join("my 项目"), home: base.join("home"), folder };
        [&project.root, &project.home].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    pub fn committed(files: &[(&str, &str)]) -> Self {
        let project = Self::plain(files);
        fs::write(project.home.join(".gitconfig"), "[user]\nname = Tester\nemail = tester@example.invalid\n").unwrap();
        for arguments in [&["init", "-qb", "main"][..], &["add", "."], &["commit", "-qm", "Start", "--allow-empty"]] {
            project.git(arguments);
        }
        project
    }

    /// One bug and the test that fails on it.
    pub fn calculator() -> Self {
        Self::committed(&[("calc.py", BUGGY), ("test_calc.py", TEST)])
    }

    pub fn state(&self) -> PathBuf {
        self.home.join("state")
    }

    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// The user's own settings.
    pub fn settings(&self, toml: &str) {
        fs::create_dir_all(self.state()).unwrap();
        fs::write(self.state().join("capstan.toml"), toml).unwrap();
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin").env("HOME", &self.home);
        command.env("CAPSTAN_HOME", self.state()).current_dir(&self.root).stdin(Stdio::null());
        command
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let ran = Ran::from(self.program("git").args(arguments).output().unwrap());
        assert_eq!(ran.status, Some(0), "{ran:?}");
        ran.out
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_capstan"));
        command.args(arguments);
        command
    }

    pub fn capstan(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// `capstan run --json` against `model`, not yet started.
    pub fn task(&self, model: &ScriptedModel, options: &[&str]) -> Command {
        let mut command = self.command(&["run", "fix the failing test", "--json", "--model", "compatible/scripted"]);
        command.arg("--base-url").arg(model.url()).args(options);
        command
    }

    pub fn run(&self, model: &ScriptedModel, options: &[&str]) -> Ran {
        self.task(model, options).output().unwrap().into()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }
}

impl Ran {
    pub fn lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{self:?}"))).collect()
    }

    pub fn result(&self) -> Value {
        self.lines().pop().unwrap_or_else(|| panic!("{self:?}"))
    }

    pub fn task(&self) -> String {
        self.result()["task"].as_str().unwrap().into()
    }

    /// `end` is an outcome, or the reason of a pause. Checks the exit status too.
    #[track_caller]
    pub fn ends(self, end: &str) -> Self {
        let (outcome, reason, status) = match end {
            "verified" | "accepted" | "answered" => (end, None, 0),
            "failed" => (end, None, 1),
            "cancelled" => (end, None, 130),
            reason => ("paused", Some(reason), 3),
        };
        let result = self.result();
        assert_eq!(
            (&result["outcome"], &result["reason"], self.status),
            (&json!(outcome), &json!(reason), Some(status)),
            "{self:#?}"
        );
        self
    }
}

pub fn edit(path: &str, old: &str, new: &str) -> Turn {
    Turn::call("edit_file", json!({"path": path, "old_text": old, "new_text": new}))
}

pub fn fix() -> Turn {
    edit("calc.py", "a - b", "a + b")
}

pub fn done() -> Turn {
    Turn::text("Done.")
}
