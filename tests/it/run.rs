//! A request in, a verified change out.

use std::io::Write;
use std::process::Stdio;

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::json;

use crate::project::{BUGGY, Project, Ran, TEST, done, edit, fix};
use crate::script::{assert_has, bash, heard, listing, read, results, text, tokens, write};

#[test]
fn a_fix_is_verified_and_reaches_the_checkout_only_by_merge() {
    let project = Project::calculator();
    let ran = project.run(&ScriptedModel::start(vec![fix(), done()]), &[]).ends("verified");
    assert_eq!(ran.lines()[0], json!({"type": "started", "task": ran.task()}));
    assert_eq!(ran.result()["changed"], json!(["calc.py"]));
    assert_eq!(project.capstan(&["show", &ran.task(), "--json"]).result(), ran.result());
    assert_eq!(project.read("calc.py"), BUGGY);

    assert_eq!(project.capstan(&["merge", &ran.task()]).status, Some(0));
    assert_eq!(project.git(&["status", "--short"]), " M calc.py\n");
}

#[test]
fn the_result_holds_the_answer_the_workspace_and_the_usage() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![fix().usage(1_000, 0, 30), Turn::text("Now adds.").usage(1_100, 900, 5)]);
    let result = project.run(&model, &[]).ends("verified").result();
    assert_eq!((&result["type"], &result["answer"]), (&json!("result"), &json!("Now adds.")));
    assert_eq!(result["usage"], json!({"input": 2_100, "cached": 900, "output": 35}));
    let workspace = std::path::Path::new(result["workspace"].as_str().unwrap());
    assert!(workspace.is_absolute() && workspace != project.root);
    assert_has(&std::fs::read_to_string(workspace.join("calc.py")).unwrap(), &["a + b"]);
    assert_eq!(model.count(), 2, "a task with no plan costs no request for one");
}

#[test]
fn an_answer_ends_by_saying_that_nothing_changed() {
    let model = ScriptedModel::start(vec![read("calc.py"), Turn::text("It subtracts.")]);
    let ran = Project::calculator().request(&model, &["what does add do?"]).exits(0);
    assert_has(&ran.out, &["It subtracts."]);
    assert_eq!(ran.out.lines().last(), Some("answered: nothing changed."));
}

#[test]
fn a_plan_goes_step_by_step_and_a_step_repairs_its_own_check() {
    let steps = json!({"steps": [{"goal": "Write the notes", "check": "grep -q ready notes.txt"}, "Mend add"]});
    let turns = [write("notes.txt", "draft\n"), done(), edit("notes.txt", "draft", "ready"), done(), fix(), done()];
    let model = ScriptedModel::start([Turn::call("plan", steps)].into_iter().chain(turns).collect());
    let ran = Project::calculator().run(&model, &["--auto"]).ends("verified");
    assert_eq!(ran.result()["changed"], json!(["calc.py", "notes.txt"]));
    let requests: Vec<String> = model.requests().iter().map(text).collect();
    assert_has(&requests[3], &["`grep -q ready notes.txt` failed"]);
    assert!(!requests[4].contains("Do step 2 of 2"));
    assert_has(&requests[5], &["Do step 2 of 2"]);
}

#[test]
fn a_command_waits_for_a_person_and_runs_only_on_a_yes() {
    for (verb, more, changed, told) in [
        ("approve", &[][..], json!(["calc.py", "made.txt"]), "exit code 0"),
        ("deny", &["--why", "not today"], json!(["calc.py"]), "not today"),
    ] {
        let (project, model) =
            (Project::calculator(), ScriptedModel::start(vec![bash("touch made.txt"), fix(), done()]));
        let paused = project.run(&model, &[]).ends("approval");
        assert_eq!(paused.result()["changed"], json!([]));
        project.then("resume", &paused, &[]).ends("approval");
        assert_eq!(project.then(verb, &paused, more).ends("verified").result()["changed"], changed);
        assert_has(&results(&model)[0], &[told]);
        assert_has(&project.then(verb, &paused, &[]).exits(2).err, &["not waiting", "hint:"]);
    }
}

#[test]
fn a_question_pauses_until_it_is_answered() {
    let ask = Turn::call("ask_user", json!({"question": "Plus or times?"}));
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![ask, fix(), done()]));
    let paused = project.run(&model, &["--auto"]).ends("question");
    assert_has(&paused.detail(), &["Plus or times?"]);
    project.then("resume", &paused, &[]).ends("question");
    project.then("resume", &paused, &["Plus, of course"]).ends("verified");
    assert_has(&text(&model.requests()[1]), &["Plus, of course"]);
}

#[test]
fn a_finished_task_takes_a_new_instruction() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![fix(), done(), edit("calc.py", "a + b", "b + a"), done()]);
    let ran = project.run(&model, &[]).ends("verified");
    project.then("resume", &ran, &[]).ends("verified");
    assert_eq!(model.count(), 2);
    let again = project.then("resume", &ran, &["swap the operands"]).ends("verified");
    assert_eq!(again.of_type("check").len(), 1);
    assert_has(&heard(&model), &["fix the failing test", "swap the operands"]);
}

#[test]
fn a_cancelled_task_can_be_resumed() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![bash("touch x"), fix(), done()]));
    let ran = project.run(&model, &[]).ends("approval");
    project.then("cancel", &ran, &[]).exits(0);
    assert_eq!(project.then("show", &ran, &[]).result()["outcome"], "cancelled");
    assert_eq!(project.then("resume", &ran, &[]).ends("verified").result()["changed"], json!(["calc.py"]));
}

#[test]
fn a_repeated_call_goes_to_reflect_and_then_to_a_person() {
    let turns = vec![read("calc.py"); 5].into_iter().chain([fix(), done()]).collect();
    let (project, model) = (Project::calculator(), ScriptedModel::start(turns));
    let paused = project.run(&model, &[]).ends("loop");
    let warned: Vec<bool> = model.requests().iter().map(|request| text(request).contains("same call")).collect();
    assert_eq!(warned, [false, false, false, true, true]);
    project.then("resume", &paused, &["edit it"]).ends("verified");
}

#[test]
fn polling_or_reading_a_changed_tree_is_no_loop() {
    let start = Turn::call("run_command", json!({"command": "sleep 60", "background": true}));
    let polls = vec![Turn::call("read_background", json!({"id": 1})); 8];
    let rereads = (0..6).flat_map(|round| [write("notes.txt", &round.to_string()), read("calc.py")]);
    let model = ScriptedModel::start([start].into_iter().chain(polls).chain(rereads).chain([fix(), done()]).collect());
    let ran = Project::calculator().run(&model, &["--auto"]).ends("verified");
    assert!(ran.of_type("note").is_empty(), "{ran:#?}");
    assert_has(&results(&model)[8], &["still running"]);
}

#[test]
fn bad_calls_go_back_to_the_model_with_their_cause() {
    let (turns, told): (Vec<_>, Vec<_>) = [
        (Turn::call("grep", json!({})), "tool named \"grep\""),
        (Turn::raw_call("read_file", "{\"path\": calc.py}"), "not a valid JSON"),
        (Turn::call("edit_file", json!({"path": "calc.py"})), "old_text"),
        (Turn::call("plan", json!({"steps": []})), "1 to 50 steps"),
        (read("../outside.txt"), "outside"),
        (edit("calc.py", "return a - c", "x"), "return a - b"),
    ]
    .into_iter()
    .unzip();
    let model = ScriptedModel::start(turns.into_iter().chain([fix(), done()]).collect());
    Project::calculator().run(&model, &[]).ends("verified");
    results(&model).iter().zip(told).for_each(|(result, told)| assert_has(result, &[told]));
}

#[test]
fn the_first_request_holds_the_code_that_the_request_names() {
    let project = Project::calculator();
    for number in 0..6 {
        project.write(format!("parts/part_{number}.py"), listing(400));
        project.write(format!("billing/invoice_{number}.py"), format!("# invoice {number}\n{}", listing(400)));
    }
    project.write("billing/rounding.py", "def round_invoice_total(total):\n    return int(total)\n");
    let model = ScriptedModel::start(vec![done()]);
    project.request(&model, &["round_invoice_total drops the cents of an invoice"]).exits(0);
    let first = heard(&model);
    let retrieved = &first[first.find("<file ").unwrap()..];
    assert!(retrieved.starts_with("<file path=\"billing/rounding.py\""), "{retrieved}");
    assert_has(retrieved, &["return int(total)"]);
    assert!((3..=5).contains(&retrieved.matches("<file ").count()) && tokens(retrieved) <= 8_000, "{retrieved}");
}

#[test]
fn no_result_passes_8000_tokens_or_a_quarter_of_the_window() {
    let project = Project::committed(&[("big.txt", &listing(3_000))]);
    for (window, most) in [("200000", 8_000), ("12000", 3_000)] {
        let search = Turn::call("search_code", json!({"query": "compute"}));
        let model = ScriptedModel::start(vec![read("big.txt"), bash("cat big.txt"), search, done()]);
        let ran = project.run(&model, &["--auto", "--context-window", window]).ends("answered");
        let results = ran.of_type("call_result");
        assert_eq!(results.len(), 3);
        for (result, way_on) in results.iter().zip(["start_line", "whole output", "glob"]) {
            let text = result["text"].as_str().unwrap();
            assert!((most / 8..=most).contains(&tokens(text)), "{} tokens of {most}", tokens(text));
            assert_has(text, &[way_on]);
        }
    }
}

#[test]
fn a_task_started_in_a_subfolder_covers_the_repository_and_checks_where_it_was_typed() {
    let project = Project::committed(&[("lib/calc.py", BUGGY), ("lib/test_calc.py", TEST)]);
    for options in [&[][..], &["--check", "python3 -m unittest test_calc"]] {
        let model = ScriptedModel::start(vec![edit("lib/calc.py", "a - b", "a + b"), done()]);
        let output = project.task(&model, options).current_dir(project.root.join("lib")).output().unwrap();
        assert_eq!(Ran::from(output).ends("verified").result()["changed"], json!(["lib/calc.py"]));
        assert_has(&heard(&model), &["in the folder lib"]);
    }
}

#[test]
fn the_request_may_come_on_standard_input_and_the_model_from_variables() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![done()]));
    let mut command = project.command(&["run", "-", "--json"]);
    command.env("CAPSTAN_MODEL", "compatible/scripted").env("CAPSTAN_BASE_URL", model.url());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all("\u{feff}解释 add\n$(and) \"more\"\n".as_bytes()).unwrap();
    Ran::from(child.wait_with_output().unwrap()).ends("answered");
    assert_has(&heard(&model), &["\n解释 add\n$(and) \"more\""]);
}

#[test]
fn wrong_usage_exits_2_with_a_hint_and_starts_no_task() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![done()]));
    let long = listing(1_000);
    for (ran, cause) in [
        (project.capstan(&["run", "fix it"]), "--model ollama/"),
        (project.capstan(&["run", "fix it", "--model", "nowhere/x"]), "compatible"),
        (project.capstan(&["run", "fix it", "--model", "compatible/x"]), "--base-url"),
        (project.request(&model, &[" "]), "empty"),
        (project.request(&model, &["-"]), "empty"),
        (project.request(&model, &["fix it", "--check", ""]), "empty"),
        (project.request(&model, &["fix it", "--context-window", "100"]), "window"),
        (project.request(&model, &[&long, "--context-window", "8000"]), "put the long part in a file"),
        (project.request(&model, &["fix it", "--image", "calc.py"]), "not a PNG"),
        (project.request(&model, &["fix it", "--image", "absent.png"]), "absent.png"),
    ] {
        assert_eq!(ran.out, "");
        assert_has(&ran.exits(2).err, &["error:", cause, "hint:"]);
    }
    for verb in ["resume", "approve", "deny", "show", "diff", "merge", "undo", "cancel", "discard"] {
        assert_has(&project.capstan(&[verb, "zzzzz"]).exits(2).err, &["zzzzz", "hint:"]);
    }
    assert_eq!((project.capstan(&["list", "--json"]).out.as_str(), model.count()), ("", 0));
}

#[test]
fn with_no_sandbox_the_first_command_pauses_the_task_with_the_cause() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![bash("touch made"), done()]));
    project.settings("[sandbox]\nbackend = \"seatbelt\"\n");
    let paused = project.run(&model, &["--auto", "--in-place"]).ends("environment");
    assert_has(&paused.detail(), &["No command can run", "hint:"]);
    assert_eq!((model.count(), project.root.join("made").exists()), (1, false));
}

#[test]
fn a_person_sees_each_note_call_and_reply_in_order() {
    let project = Project::calculator();
    let (wrong, right) = (edit("calc.py", "a - b", "a * b"), edit("calc.py", "a * b", "a + b"));
    let model = ScriptedModel::start(vec![wrong, Turn::text("It multiplies."), right, done()]);
    let ran = project.request(&model, &["fix the failing test in calc.py"]);
    assert_eq!(ran.status, Some(0), "{}{}", ran.out, ran.err);
    let shown = ["· Retrieved ", "✓ edit_file calc.py", "It multiplies.", "✗ check:", "· Trying again.", "✓ check:"];
    let mut lines = ran.out.lines();
    for start in shown {
        assert!(lines.any(|line| line.trim().starts_with(start)), "{start:?} is not next in:\n{}", ran.out);
    }
}
