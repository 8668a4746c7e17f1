//! Prompts, as a person meets them on a terminal.

use std::io::{Read, Write};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::json;

use crate::project::{BUGGY, Project, done, fix};
use crate::record::{column, succeeds, with_json};
use crate::running::{assert_no_orphan, wait_for_process, wait_until};
use crate::script::{bash, results};

/// `capstan run --in-place` on a pseudo-terminal.
struct Terminal {
    child: Child,
    unread: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    fn start(project: &Project, model: &ScriptedModel, options: &[&str]) -> Self {
        let relay = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
        let mut python = project.program("python3");
        python.args(["-c", relay, env!("CARGO_BIN_EXE_capstan"), "run", "tidy up", "--in-place"]).args(options);
        python.args(["--model", "compatible/scripted", "--base-url", &model.url()]).env("TERM", "xterm");
        let mut child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut screen, unread) = (child.stdout.take().unwrap(), Arc::<Mutex<Vec<u8>>>::default());
        let shared = unread.clone();
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut bytes) {
                shared.lock().unwrap().extend(&bytes[..count]);
            }
        });
        Self { child, unread }
    }

    /// Waits for `prompt`, types `keys`, and returns what had been shown.
    #[track_caller]
    fn answer(&mut self, prompt: &str, keys: &str) -> String {
        let screen = || String::from_utf8_lossy(&self.unread.lock().unwrap()).into_owned();
        wait_until(screen, |screen| screen.contains(prompt));
        let shown = screen();
        self.unread.lock().unwrap().clear();
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
        shown
    }

    #[track_caller]
    fn exits(mut self, status: i32) {
        wait_until(|| self.child.try_wait().unwrap(), Option::is_some);
        assert_eq!(self.child.wait().unwrap().code(), Some(status), "{}", self.answer("", ""));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn only_task(project: &Project) -> String {
    with_json(project, &["list"]).task()
}

#[test]
fn a_prompt_shows_the_exact_call_and_takes_once_always_or_no() {
    let project = Project::calculator();
    let delete = Turn::call("delete_file", json!({"path": "calc.py"}));
    let turns = vec![bash("echo x >> log"), bash("touch a"), bash("touch  a"), delete, done()];
    let model = ScriptedModel::start(turns);
    let mut terminal = Terminal::start(&project, &model, &["--check", "true"]);
    assert!(terminal.answer("later:", "\n").contains("$ echo x >> log"));
    terminal.answer("later:", "y\n");
    assert!(terminal.answer("later:", "a\n").contains("run_command(touch *)"));
    assert!(terminal.answer("later:", "n\n").contains("-    return a - b"));
    terminal.answer("Why?", "still in use\n");
    terminal.exits(0);
    assert_eq!(column(&project, "decision"), "approved approved rule denied check");
    assert!(results(&model)[3].contains("still in use") && project.read("calc.py") == BUGGY);
}

#[test]
fn later_the_end_of_input_and_ctrl_c_run_nothing_and_no_command_hides_its_text() {
    for (keys, status) in [("l\n", 3), ("\x04", 3), ("\x03", 130)] {
        let project = Project::calculator();
        let model = ScriptedModel::start(vec![bash("rm calc.py #\r\x1b[2Kls")]);
        let mut terminal = Terminal::start(&project, &model, &[]);
        let shown = terminal.answer("later:", keys);
        assert!(
            shown.contains("$ rm calc.py #") && !shown.contains("#\r") && !shown.contains("\x1b[2Kls"),
            "{shown:?}"
        );
        terminal.exits(status);
        assert_eq!(project.read("calc.py"), BUGGY);
    }
}

#[test]
fn keys_typed_before_a_prompt_do_not_answer_it() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![bash("touch a"), bash("rm calc.py"), done()]);
    let mut terminal = Terminal::start(&project, &model, &["--check", "true"]);
    terminal.answer("later:", "y\ny\n");
    terminal.answer("later:", "l\n");
    terminal.exits(3);
    assert_eq!(project.read("calc.py"), BUGGY);
}

#[test]
fn a_prompt_can_be_answered_from_another_process() {
    let project = Project::calculator();
    let script = || ScriptedModel::start(vec![bash("touch a"), done()]);
    let model = script();
    let mut terminal = Terminal::start(&project, &model, &["--check", "true"]);
    terminal.answer("later:", "");
    succeeds(&project, &["approve", &only_task(&project), "--always"]);
    terminal.exits(0);
    project.run(&script(), &["--check", "true"]).ends("verified");
}

#[test]
fn work_that_no_test_covers_is_shown_for_review() {
    let project = Project::committed(&[("calc.py", BUGGY)]);
    let model = ScriptedModel::start(vec![fix(), done()]);
    let mut terminal = Terminal::start(&project, &model, &[]);
    assert!(terminal.answer("Accept this work?", "y\n").contains("+    return a + b"));
    terminal.exits(0);
    assert_eq!(with_json(&project, &["list"]).result()["outcome"], "accepted");
}

#[test]
fn ctrl_c_on_the_terminal_stops_the_command() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![bash("sleep 600; true"), done()]);
    let mut terminal = Terminal::start(&project, &model, &["--auto"]);
    wait_for_process(&project, "sleep 600");
    terminal.answer("", "\x03");
    terminal.exits(130);
    assert_no_orphan(&project);
    with_json(&project, &["resume", &only_task(&project)]).ends("answered");
}
