//! `bench/swebench.py`: tasks in SWE-bench's format in, its predictions file out.

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};

use crate::project::{Project, Ran, done, fix};
use crate::script::{assert_has, bash, heard};

#[test]
fn each_task_gets_one_patch_and_the_model_sees_nothing_after_its_commit() {
    let project = Project::calculator();
    let commit = project.git(&["rev-parse", "HEAD"]).trim().to_owned();
    project.git(&["commit", "-qm", "The real fix", "--allow-empty"]);
    let task = |id, commit| json!({"instance_id": id, "repo": "my 项目", "base_commit": commit, "problem_statement": "add subtracts", "hints_text": "HINT"});
    project
        .write("tasks.jsonl", format!("\u{feff}{}\r\n{}\r\n", task("calc-1", commit), task("calc-2", "0".repeat(40))));
    let online = Turn::call("run_command", json!({"command": "true", "network": true}));
    let model = ScriptedModel::start(vec![bash("git log --all --oneline"), online, fix(), done()]);
    for _ in 0..2 {
        let mut runner = project.program(concat!(env!("CARGO_MANIFEST_DIR"), "/bench/swebench.py"));
        runner.env("CAPSTAN_BIN", env!("CARGO_BIN_EXE_capstan")).args(["tasks.jsonl", "out.jsonl", "--remote"]);
        runner.arg(project.root.with_file_name("{repo}"));
        runner.args(["--", "--model", "compatible/scripted", "--base-url", &model.url()]);
        assert_has(&Ran::from(runner.output().unwrap()).exits(1).err, &["calc-2 has no prediction"]);
    }
    let prediction: Value = serde_json::from_str(&project.read("out.jsonl")).unwrap();
    assert_eq!((&prediction["instance_id"], &prediction["capstan"]["outcome"]), (&json!("calc-1"), &json!("verified")));
    project.write("fix.patch", prediction["model_patch"].as_str().unwrap());
    project.git(&["apply", "fix.patch"]);
    assert_has(&project.read("calc.py"), &["a + b"]);
    let heard = heard(&model);
    assert!(heard.contains("Start") && !heard.contains("The real fix") && !heard.contains("HINT"), "{heard}");
}

/// Runs the one task of a calculator, which the runner finds by a relative path.
fn predict(project: &Project, model: &ScriptedModel, options: &[&str]) -> Ran {
    let commit = project.git(&["rev-parse", "HEAD"]).trim().to_owned();
    let task = json!({"instance_id": "calc", "repo": ".", "base_commit": commit, "problem_statement": "add subtracts"});
    project.write("tasks.jsonl", task.to_string());
    let mut runner = project.program(concat!(env!("CARGO_MANIFEST_DIR"), "/bench/swebench.py"));
    runner.env("CAPSTAN_BIN", env!("CARGO_BIN_EXE_capstan")).args(["tasks.jsonl", "out.jsonl", "--remote", "{repo}"]);
    runner.args(["--", "--model", "compatible/scripted", "--base-url", &model.url()]).args(options);
    runner.output().unwrap().into()
}

#[test]
fn a_task_that_the_provider_cuts_short_runs_again() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![bash("true"), Turn::status(402, None), fix(), done()]);
    assert_has(&predict(&project, &model, &[]).exits(1).err, &["calc has no prediction", "add credit"]);
    assert_eq!(project.read("out.jsonl"), "");
    predict(&project, &model, &[]).exits(0);
    assert_has(&project.read("out.jsonl"), &["a + b"]);
}

#[test]
fn attempts_that_the_provider_cuts_short_give_no_prediction() {
    let model = ScriptedModel::with(|_, request| match request.to_string().contains("MARK") {
        true => Turn::status(402, None),
        false => bash("echo MARK"),
    });
    assert_has(&predict(&Project::calculator(), &model, &["--attempts", "2"]).exits(1).err, &["add credit"]);
}

#[test]
fn attempts_that_all_fail_still_give_a_patch() {
    let project = Project::calculator();
    let model = ScriptedModel::with(|_, request| match request.to_string().contains("sed -i") {
        true => done(),
        false => bash("sed -i 's/a - b/a * b/' calc.py"),
    });
    predict(&project, &model, &["--attempts", "2"]).exits(0);
    assert_has(&project.read("out.jsonl"), &["a * b"]);
}

#[test]
fn a_faulty_task_is_named_by_its_line_in_any_unicode_encoding() {
    let project = Project::plain(&[]);
    let task = |text: Value| json!({"instance_id": "a", "repo": "b", "base_commit": "0".repeat(40), "problem_statement": text});
    for (second, cause) in [
        (task(Value::Null).to_string(), "line 2 of tasks.jsonl: it has no text under `problem_statement`"),
        ("// A comment".into(), "line 2 of tasks.jsonl"),
        (task("Other".into()).to_string(), "two different tasks have the id 'a'"),
    ] {
        let text = format!("\u{feff}{}\r\n{second}\r\n", task("报价".into()));
        project.write("tasks.jsonl", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        let mut runner = project.program(concat!(env!("CARGO_MANIFEST_DIR"), "/bench/swebench.py"));
        runner.args(["tasks.jsonl", "out.jsonl", "--remote", "nowhere"]);
        crate::record::refused(runner.output().unwrap().into(), 1, cause);
    }
}
