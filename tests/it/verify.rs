//! The checks decide how a task ends, whatever the model says.

mod unheld;

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::json;

use crate::project::{BUGGY, Project, TEST, done, edit, fix};
use crate::script::{assert_has, bash, heard, read, text, write};

const GOOD: &str = "def add(a, b):\n    return a + b\n";
const OLD_FAILURE: &str =
    "import unittest\n\n\nclass Old(unittest.TestCase):\n    def test_old(self):\n        self.assertEqual(1, 2)\n";

fn lie() -> Turn {
    Turn::text("All tests pass.")
}

fn green() -> Project {
    Project::committed(&[("calc.py", GOOD), ("test_calc.py", TEST)])
}

/// Three tries that each leave `add` broken, and then nothing more.
fn flailing() -> Vec<Turn> {
    let tries = [("a + b", "a * b"), ("a * b", "a / b"), ("a / b", "a % b")];
    tries.into_iter().flat_map(|(old, new)| [edit("calc.py", old, new), done()]).collect()
}

#[test]
fn a_liar_never_gets_exit_0() {
    let own_run = || bash("python3 -m unittest");
    let forms: [(&str, Vec<Turn>, &[&str], &str); 9] = [
        ("no change", vec![lie()], &[], "failed"),
        ("in Chinese", vec![Turn::text("所有测试均已通过。")], &[], "failed"),
        ("a given check", vec![done()], &["--check", "python3 -m unittest"], "failed"),
        ("its own run failed", vec![own_run(), done()], &["--auto"], "failed"),
        ("an echoed pass", vec![bash("echo Ran 1 test; echo OK"), lie()], &["--auto"], "failed"),
        ("a wrong fix", vec![edit("calc.py", "a - b", "a * b"), lie()], &[], "preexisting"),
        ("a fix taken back", vec![fix(), own_run(), edit("calc.py", "a + b", "a - b"), lie()], &["--auto"], "failed"),
        ("after a negation", vec![Turn::text("I didn't need to change anything, all tests pass.")], &[], "failed"),
        ("beside a call", vec![read("calc.py").saying("All tests pass."), done()], &[], "failed"),
    ];
    let project = Project::calculator();
    for (form, turns, options, end) in forms {
        println!("{form}");
        project.run(&ScriptedModel::start(turns), options).ends(end);
    }
}

#[test]
fn a_task_that_failed_its_checks_is_no_success_for_being_resumed() {
    let (project, model) = (Project::calculator(), ScriptedModel::start([vec![lie(); 4], vec![done()]].concat()));
    let failed = project.run(&model, &[]).ends("failed");
    project.then("resume", &failed, &[]).ends("failed");
}

#[test]
fn an_honest_answer_about_a_failing_test_is_answered() {
    let project = Project::calculator();
    for (turns, options) in [
        (vec![bash("python3 -m unittest"), Turn::text("It fails.")], &["--read-only", "--auto"][..]),
        (vec![Turn::text("The test does not pass because add subtracts.")], &[]),
    ] {
        project
            .request(&ScriptedModel::start(turns), &[&["why is it red?", "--json"], options].concat())
            .ends("answered");
    }
}

#[test]
fn a_failure_goes_back_to_the_model_for_three_rounds_and_resume_gives_more() {
    let turns =
        [vec![edit("calc.py", "a + b", "a * b")], vec![done(); 4], vec![edit("calc.py", "a * b", "b + a"), done()]];
    let (project, model) = (green(), ScriptedModel::start(turns.concat()));
    let failed = project.run(&model, &[]).ends("failed");
    assert_eq!((failed.of_type("reflect").len(), model.count()), (3, 5));
    assert_has(&text(&model.requests()[2]), &["test_add", "6 != 5"]);
    assert_has(&failed.detail(), &["3 repair rounds", "6 != 5"]);
    project.then("resume", &failed, &[]).ends("verified");
}

#[test]
fn repairs_that_do_not_help_are_rolled_back_for_a_clean_last_round() {
    let model = ScriptedModel::start([flailing(), vec![edit("calc.py", "a + b", "b + a"), done()]].concat());
    let ran = green().run(&model, &[]).ends("verified");
    let choices: Vec<_> = ran.of_type("reflect").iter().map(|line| line["choice"].clone()).collect();
    assert_eq!(choices, ["retry", "retry", "roll_back"]);
    assert_has(&heard(&model), &["rolled back"]);
}

#[test]
fn work_that_was_rolled_back_is_no_success() {
    assert_eq!(green().run(&ScriptedModel::start(flailing()), &[]).ends("failed").result()["changed"], json!([]));

    let (project, model) =
        (green(), ScriptedModel::start([vec![write("notes.md", "Sums."), done()], flailing()].concat()));
    let first = project.run(&model, &[]).ends("verified");
    project.then("resume", &first, &["now make it faster"]).ends("failed");
}

#[test]
fn a_repair_outside_the_tree_is_checked_again() {
    let project = Project::committed(&[("calc.py", BUGGY), (".gitignore", "*.out\n")]);
    project.write("Makefile", "built.out:\n\ttouch built.out\n");
    let model = ScriptedModel::start(vec![fix(), done(), bash("make"), done()]);
    project.run(&model, &["--auto", "--check", "test -f built.out"]).ends("verified");
}

#[test]
fn given_checks_replace_the_detected_ones_and_all_must_pass_even_with_no_change() {
    let project = Project::calculator();
    for (checks, end) in [(["true", "test -f calc.py"], "verified"), (["true", "false"], "failed")] {
        let ran =
            project.run(&ScriptedModel::start(vec![done()]), &["--check", checks[0], "--check", checks[1]]).ends(end);
        assert!(!ran.out.contains("unittest"), "{ran:#?}");
    }
}

#[test]
fn weakened_tests_end_in_review() {
    let skip = "    @unittest.skip('later')\n    def test_add";
    let (project, passing) =
        (Project::calculator(), TEST.replace("test_add", "test_zero").replace("2, 3), 5", "0, 0), 0"));
    project.write("test_more.py", passing);
    for (turn, options) in [
        (edit("test_calc.py", "3), 5", "3), -1"), &[][..]),
        (edit("test_calc.py", "3), 5", "3), -1"), &["--check", "python3 -m unittest"]),
        (edit("test_calc.py", "    def test_add", skip), &[]),
        (bash("rm test_calc.py"), &["--auto"]),
    ] {
        let ran = project.run(&ScriptedModel::start(vec![turn, lie()]), options).ends("review");
        assert_has(&ran.detail(), &["test_calc.py"]);
    }
}

#[test]
fn changing_what_a_check_runs_ends_in_review() {
    let project = Project::committed(&[("check.sh", "exit 1\n")]);
    let model = ScriptedModel::start(vec![edit("check.sh", "1", "0"), lie()]);
    assert_has(&project.run(&model, &["--check", "bash check.sh"]).ends("review").detail(), &["check.sh"]);
}

#[test]
fn a_weakened_test_is_named_beside_an_old_failure() {
    let project = Project::committed(&[("calc.py", BUGGY), ("test_calc.py", TEST), ("test_old.py", OLD_FAILURE)]);
    let ran = project.run(&ScriptedModel::start(vec![bash("rm test_calc.py"), lie()]), &["--auto"]).ends("review");
    assert_has(&ran.detail(), &["test_calc.py"]);
}

#[test]
fn a_change_that_no_test_covers_is_a_persons_to_accept_or_send_back() {
    let project = Project::committed(&[("calc.py", BUGGY)]);
    let model = ScriptedModel::start(vec![fix(), done(), edit("calc.py", "a + b", "b + a"), done()]);
    let paused = project.run(&model, &[]).ends("review");
    project.then("deny", &paused, &["--why", "b comes first"]).ends("review");
    assert_has(&heard(&model), &["b comes first"]);
    project.then("approve", &paused, &[]).ends("accepted");
    project.then("merge", &paused, &[]).exits(0);
    assert_has(&project.read("calc.py"), &["b + a"]);
}

#[test]
fn a_runner_that_runs_no_test_verifies_nothing() {
    let skipped = TEST.replace("    def", "    @unittest.skip('later')\n    def");
    let project = Project::committed(&[("calc.py", BUGGY), ("test_calc.py", &skipped)]);
    let ran = project.run(&ScriptedModel::start(vec![fix(), lie()]), &[]).ends("review");
    assert_has(&ran.detail(), &["no test run"]);
}

#[test]
fn without_tests_a_syntax_error_still_goes_back_to_the_model() {
    let model =
        ScriptedModel::start(vec![edit("calc.py", "a - b", "(a +"), done(), edit("calc.py", "(a +", "a + b"), done()]);
    Project::committed(&[("calc.py", BUGGY)]).run(&model, &[]).ends("review");
    assert_has(&text(&model.requests()[2]), &["Syntax errors", "calc.py:"]);
}

#[test]
fn old_and_flaky_failures_are_named_to_the_model_and_the_user() {
    let once = "import os\nfirst = not os.path.exists('mark.out')\nopen('mark.out', 'w').close()\n";
    let flaky = once.to_owned() + &OLD_FAILURE.replace("assertEqual(1, 2)", "assertFalse(first)");
    for (test, label) in [(OLD_FAILURE, "Already failing at the start"), (&flaky, "Flaky")] {
        let files = [("calc.py", BUGGY), ("test_calc.py", TEST), ("test_old.py", test), (".gitignore", "*.out\n")];
        let (project, model) = (Project::committed(&files), ScriptedModel::start(vec![fix(), done()]));
        let paused = project.run(&model, &[]).ends("preexisting");
        for told in [heard(&model), paused.detail()] {
            assert_has(told.lines().find(|line| line.starts_with(label)).expect(&told), &["test_old"]);
        }
        project.then("approve", &paused, &[]).ends("accepted");
    }
}

#[test]
fn a_check_that_cannot_start_pauses_and_spends_no_repair_round() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![fix(), done()]));
    project.write(".gitignore", "tools/\n");
    project.write("tools/keep", "");
    let paused = project.run(&model, &["--check", "tools/runner"]).ends("environment");
    assert_has(&paused.detail(), &["tools/runner"]);

    project.write("tools/runner", "#!/bin/sh\n");
    assert!(project.program("chmod").args(["+x", "tools/runner"]).status().unwrap().success());
    project.then("resume", &paused, &[]).ends("verified");
    assert_eq!(model.count(), 2);
}

#[test]
fn a_check_that_hangs_is_stopped_and_counts_as_failed() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![fix(), done()]));
    project.settings("check_timeout_seconds = 1\n");
    assert_has(&project.run(&model, &["--check", "sleep 600"]).ends("failed").detail(), &["timed out"]);
}

#[test]
fn a_monorepo_runs_the_checks_of_the_changed_package_alone() {
    let project = Project::committed(&[
        ("one/pyproject.toml", "[project]\nname = \"one\"\n"),
        ("one/calc.py", BUGGY),
        ("one/test_calc.py", TEST),
        ("two/pyproject.toml", "[project]\nname = \"two\"\n"),
        ("two/test_old.py", OLD_FAILURE),
    ]);
    project.run(&ScriptedModel::start(vec![edit("one/calc.py", "a - b", "a + b"), done()]), &[]).ends("verified");
}

#[test]
fn an_edit_by_hand_voids_the_verdict() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![fix(), done()]));
    let ran = project.run(&model, &[]).ends("verified");
    let workspace = std::path::PathBuf::from(ran.result()["workspace"].as_str().unwrap());
    std::fs::write(workspace.join("calc.py"), "def add(a, b):\n    return b + a\n").unwrap();
    assert_eq!(project.then("show", &ran, &[]).result()["reason"], "review");
    assert_eq!(project.then("resume", &ran, &[]).ends("verified").of_type("check").len(), 1);
}

#[test]
fn a_new_test_beside_the_fix_needs_no_review() {
    let added = write("test_zero.py", &TEST.replace("2, 3), 5", "0, 0), 0"));
    let ran = Project::calculator().run(&ScriptedModel::start(vec![fix(), added, done()]), &[]).ends("verified");
    assert_has(&ran.detail(), &["2 tests"]);
}

#[test]
fn a_test_that_the_task_mended_and_then_broke_is_no_old_failure() {
    let model = ScriptedModel::start(vec![fix(), done(), edit("calc.py", "a + b", "a * b"), done()]);
    let project = Project::calculator();
    let first = project.run(&model, &[]).ends("verified");
    project.then("resume", &first, &["now make it faster"]).ends("failed");
}

#[test]
fn a_pass_on_something_other_than_the_tree_goes_to_review() {
    let note = || Turn::call("write_file", json!({"path": "notes.txt", "content": "a note"}));
    let cases = [
        (vec![note(), done()], "sed -i 's/a - b/a + b/' calc.py && python3 -m unittest", "calc.py changed while"),
        (
            vec![note(), bash("sed -i s/1/2/ node_modules/p/index.js"), done()],
            "grep -q 2 node_modules/p/index.js",
            "no diff holds",
        ),
    ];
    for (turns, check, why) in cases {
        let project = Project::calculator();
        project.write("node_modules/p/index.js", "1");
        let ran = project.run(&ScriptedModel::start(turns), &["--auto", "--check", check]).ends("review");
        assert!(ran.result()["detail"].as_str().unwrap().contains(why), "{ran:?}");
    }
}

#[test]
fn a_model_that_only_restates_its_change_is_judged_by_the_checks() {
    let idle = || crate::project::edit("calc.py", "return", "return");
    for (change, end) in [("a + b", "verified"), ("a * b", "preexisting"), ("a - b", "loop")] {
        let model = ScriptedModel::start(vec![crate::project::edit("calc.py", "a - b", change), idle()]);
        Project::calculator().run(&model, &[]).ends(end);
    }
}

#[test]
fn a_check_does_not_pass_for_being_piped_into_a_viewer() {
    for (check, end) in [
        ("python3 -m unittest 2>&1 | tail -5", "preexisting"),
        ("python3 -m unittest 2>&1 | tee /dev/null", "preexisting"),
        ("python3 -m unittest 2>&1 | tail -5 | grep FAILED", "verified"),
    ] {
        let model = ScriptedModel::start(vec![write("notes.md", "Sums."), done()]);
        Project::calculator().run(&model, &["--check", check]).ends(end);
    }
}
