//! What runs unasked, what waits for a person, and what an answer covers.

use std::fs;

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::json;

use crate::project::{BUGGY, Project, Ran, done, edit, fix};
use crate::record::{BACKENDS, audit, column, file, on_backend, refused, succeeds, unattended, with_json, workspace};
use crate::script::{bash, results};

fn delete(path: &str) -> Turn {
    Turn::call("delete_file", json!({"path": path}))
}

#[test]
fn reads_are_automatic_edits_are_logged_and_deletes_wait() {
    let project = Project::calculator();
    let read = Turn::call("read_file", json!({"path": "calc.py"}));
    let model = ScriptedModel::start(vec![read, fix(), bash("git status --short | wc -l"), delete("calc.py")]);
    let ran = project.run(&model, &[]).ends("approval");
    assert_eq!(column(&project, "decision"), "automatic logged read_only asked");
    assert!(ran.result()["question"]["subject"].as_str().unwrap().contains("-    return a + b"), "{ran:?}");
    assert!(workspace(&ran).join("calc.py").exists());
}

#[test]
fn auto_still_asks_for_what_no_sandbox_or_snapshot_contains() {
    let network = Turn::call("run_command", json!({"command": "true", "network": true}));
    for turn in [bash("ls && git push"), network, delete("notes.log"), edit("notes.log", "mine", "x")] {
        let project = Project::committed(&[(".gitignore", "*.log"), ("notes.log", "mine")]);
        project.run(&ScriptedModel::start(vec![turn, done()]), &["--auto", "--in-place"]).ends("approval");
        assert_eq!(project.read("notes.log"), "mine");
    }
}

#[test]
fn an_approval_outlives_the_process_and_covers_one_call_once() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![bash("echo x >> log"), bash("echo x >> log"), done()]);
    let task = project.run(&model, &["--check", "true"]).ends("approval").task();
    let waiting = with_json(&project, &["resume", &task]).ends("approval");
    assert_eq!((file(&waiting, "log").as_str(), model.count()), ("", 1));
    assert_eq!(file(&with_json(&project, &["approve", &task]).ends("approval"), "log"), "x\n");
    assert_eq!(file(&with_json(&project, &["approve", &task]).ends("verified"), "log"), "x\nx\n");
    refused(project.capstan(&["approve", &task]), 2, "not waiting");
    let first = &audit(&project, &[])[0];
    assert_eq!((&first["decision"], &first["decided_by"]), (&json!("approved"), &first["user"]));
}

#[test]
fn an_approval_does_not_cover_a_file_that_has_changed_since_it_was_shown() {
    let project = Project::calculator();
    let task = project.run(&ScriptedModel::start(vec![delete("calc.py")]), &["--in-place"]).ends("approval").task();
    project.write("calc.py", "an hour of work\n");
    let model = ScriptedModel::start(vec![done()]);
    with_json(&project, &["approve", &task, "--base-url", &model.url()]).ends("approval");
    assert_eq!(project.read("calc.py"), "an hour of work\n");
}

#[test]
fn always_shows_its_rule_and_stops_asking_in_that_repository_alone() {
    let project = Project::calculator();
    let script = || ScriptedModel::start(vec![bash("touch  'a b'"), bash("cd . && touch \"a b\""), done()]);
    let model = script();
    let asked = project.run(&model, &["--check", "true"]).ends("approval");
    assert_eq!(asked.result()["question"]["always"], json!(["run_command(touch *)"]));
    with_json(&project, &["approve", &asked.task(), "--always"]).ends("verified");
    project.run(&script(), &["--check", "true"]).ends("verified");
    assert_eq!(column(&project, "decision"), "approved rule check rule rule check");
    assert_eq!(project.git(&["status", "--short"]), "");

    let (other, model) = (Project::calculator(), script());
    Ran::from(other.task(&model, &[]).env("CAPSTAN_HOME", project.state()).output().unwrap()).ends("approval");
}

#[test]
fn a_denial_reaches_the_model_with_its_reason_and_so_does_a_new_instruction() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![delete("calc.py"), bash("rm calc.py"), done()]);
    let task = project.run(&model, &[]).ends("approval").task();
    with_json(&project, &["deny", &task, "--why", "billing imports it"]).ends("approval");
    let ran = with_json(&project, &["resume", &task, "leave it alone"]).ends("answered");
    assert!(results(&model)[0].contains("billing imports it"));
    assert!(model.requests()[2].to_string().contains("leave it alone"));
    assert_eq!((column(&project, "failure").as_str(), file(&ran, "calc.py").as_str()), ("denied denied", BUGGY));
}

#[test]
fn an_allowed_command_carries_no_other_with_it() {
    let project = Project::calculator();
    project.settings("[permissions]\nallow = [\"run_command(touch *)\"]");
    let riders = ["touch a && rm calc.py", "touch a > calc.py", "touch $(rm calc.py)", "touch a\nrm calc.py"];
    let model = ScriptedModel::start(riders.into_iter().chain(["touch b"]).map(bash).chain([done()]).collect());
    let mut ran = project.run(&model, &["--check", "true"]);
    for _ in riders {
        ran = with_json(&project, &["deny", &ran.ends("approval").task()]);
    }
    assert_eq!(ran.ends("verified").result()["changed"], json!(["b"]));
}

#[test]
fn the_system_policy_beats_settings_and_flags() {
    let project = Project::calculator();
    project.settings("[permissions]\nallow = [\"run_command(*)\", \"delete_file\"]");
    let (policy, model) =
        (project.home.join("policy.toml"), ScriptedModel::start(vec![bash("rm calc.py"), delete("calc.py")]));
    let run = |options| Ran::from(project.task(&model, options).env("CAPSTAN_POLICY", &policy).output().unwrap());
    refused(run(&[]), 2, "policy.toml");
    let rules = "[permissions]\ndeny = [\"run_command(rm *)\"]\nask = [\"delete_file\"]";
    fs::write(&policy, format!("forbid_auto = true\nforbid_no_sandbox = true\n{rules}")).unwrap();
    refused(run(&["--auto"]), 2, "--auto");
    refused(run(&["--no-sandbox"]), 2, "--no-sandbox");
    let task = run(&[]).ends("approval").task();
    assert_eq!(column(&project, "decision"), "denied asked");
    let mut always = project.command(&["approve", &task, "--always"]);
    refused(always.env("CAPSTAN_POLICY", &policy).output().unwrap().into(), 2, "no rule");
}

#[test]
fn a_deny_rule_added_while_a_call_waits_beats_its_approval() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![bash("rm calc.py"), done()]);
    let task = project.run(&model, &[]).ends("approval").task();
    project.settings("[permissions]\ndeny = [\"run_command(rm *)\"]");
    assert_eq!(file(&with_json(&project, &["approve", &task]).ends("answered"), "calc.py"), BUGGY);
}

#[test]
fn a_read_only_task_writes_nothing_even_through_a_program() {
    for backend in BACKENDS {
        let project = on_backend(Project::calculator(), backend);
        let program = bash("python3 -c \"print('ran'); open('calc.py', 'w')\"");
        let model = ScriptedModel::start(vec![fix(), delete("calc.py"), bash("rm calc.py"), program, done()]);
        project.run(&model, &["--read-only", "--auto", "--in-place"]).ends("answered");
        assert_eq!(column(&project, "failure"), "denied denied denied tool_error");
        assert!(results(&model)[3].contains("ran\n"), "{backend}: {:?}", results(&model));
        assert_eq!(project.git(&["status", "--short", "--ignored"]), "");
    }
}

#[test]
fn without_a_sandbox_every_command_and_check_is_confirmed_and_audited() {
    let project = Project::calculator();
    project.settings("[permissions]\nallow = [\"run_command(*)\"]");
    let model = ScriptedModel::start(vec![bash("ls"), done()]);
    let task = project.run(&model, &unattended(&["--no-sandbox"])).ends("approval").task();
    with_json(&project, &["approve", &task]).ends("approval");
    with_json(&project, &["approve", &task]).ends("verified");
    assert_eq!(column(&project, "decision") + " " + &column(&project, "sandboxed"), "approved approved false false");
}

#[test]
fn a_repositorys_settings_loosen_nothing_until_they_are_trusted_as_they_are() {
    let allow = "[permissions]\nallow = [\"run_command(touch *)\"]\n";
    let project = Project::committed(&[("capstan.toml", allow)]);
    let run = || project.run(&ScriptedModel::start(vec![bash("touch a"), done()]), &["--check", "true"]);
    assert!(run().ends("approval").out.contains("capstan trust"));
    assert!(succeeds(&project, &["trust"]).out.contains("touch *"));
    run().ends("verified");
    project.write("capstan.toml", format!("auto = true\n{allow}"));
    run().ends("approval");
    succeeds(&project, &["trust"]);
    succeeds(&project, &["trust", "--revoke"]);
    run().ends("approval");
}

#[test]
fn a_task_cannot_lift_the_rules_that_bind_it_by_editing_the_settings() {
    let project =
        Project::committed(&[("capstan.toml", "[permissions]\ndeny = [\"run_command(rm *)\"]\n"), ("a", "a")]);
    let ask = Turn::call("ask_user", json!({"question": "Go on?"}));
    let model = ScriptedModel::start(vec![edit("capstan.toml", "rm *", "mv *"), ask, bash("rm a"), done()]);
    let ran = project.run(&model, &unattended(&["--in-place"]));
    if ran.result()["reason"] == "question" {
        with_json(&project, &["resume", &ran.task(), "yes"]);
    }
    assert!(project.root.join("a").exists(), "{}", column(&project, "decision"));
}

#[test]
fn half_a_command_never_runs() {
    let project = Project::calculator();
    let half = Turn::raw_call("run_command", r#"{"command": "touch a"#);
    let model = ScriptedModel::start(vec![bash("touch a b c d e f g h").cut(), half, done()]);
    assert_eq!(project.run(&model, &["--auto"]).ends("answered").result()["changed"], json!([]));
    assert_eq!(column(&project, "failure"), "invalid_arguments");
}
