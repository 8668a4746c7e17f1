//! `delegate` and `--attempts`: children work side by side, under their parent's limits and on its budget.

use std::sync::{Arc, Barrier};

use capstan_testkit::{ScriptedModel, Turn};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::project::{BUGGY, Project, done, edit, fix};
use crate::record::{PLACES, audit, file, refused, results_in, succeeds, unattended};
use crate::running::{Running, assert_no_orphan, wait_for_process};
use crate::script::{assert_has, bash, content, messages, read, replies, text, write};

fn delegate(children: &[(&str, &str)]) -> Turn {
    Turn::calls(children.iter().map(|(role, request)| ("delegate", json!({"role": role, "request": request}))))
}

/// What the conversation's first message begins with.
fn opening(request: &Value) -> &str {
    content(&messages(request)[1])
}

/// Each conversation has its own script, found by how it opens. The parent's is the last.
fn family(scripts: Vec<(&'static str, Vec<Turn>)>) -> ScriptedModel {
    ScriptedModel::with(move |_, request| {
        let (_, turns) = scripts.iter().find(|(start, _)| opening(request).starts_with(start)).unwrap();
        turns.get(replies(request)).cloned().unwrap_or_else(done)
    })
}

fn last_of(model: &ScriptedModel, start: &str) -> Value {
    model.requests().into_iter().rfind(|request| opening(request).starts_with(start)).unwrap()
}

#[test]
fn writers_run_side_by_side_from_the_parents_files_and_are_verified_together() {
    for place in PLACES {
        let (project, both) = (Project::calculator(), Arc::new(Barrier::new(2)));
        let model = ScriptedModel::with(move |_, request| match (opening(request), replies(request)) {
            ("Mend" | "Note", 0) => (both.wait(), read("new/plan.txt")).1,
            ("Mend", 1) => fix(),
            ("Note", 1) => bash("cat new/plan.txt calc.py > new/notes.txt; git status --short"),
            ("Mend" | "Note", _) => Turn::text("Child is done."),
            (_, 0) => write("new/plan.txt", "the parent's\n"),
            (_, 1) => delegate(&[("implement", "Mend"), ("implement", "Note")]),
            _ => done(),
        });
        let ran = project.run(&model, &[&["--auto"], place].concat()).ends("verified");
        assert_eq!(ran.result()["changed"], json!(["calc.py", "new/notes.txt", "new/plan.txt"]));
        assert_eq!(file(&ran, "new/notes.txt"), format!("the parent's\n{BUGGY}"));
        assert_has(results_in(&last_of(&model, "Note"))[1], &["?? new/", "exit code 0"]);
        let parent = last_of(&model, "fix");
        assert_has(results_in(&parent)[1], &["Child is done.", "merged: calc.py"]);
        assert_has(results_in(&parent)[2], &["merged: new/notes.txt"]);
        assert_eq!(ran.of_type("check").len(), 1);

        let (task, calls) = (ran.task(), audit(&project, &[&ran.task()]));
        let edit = calls.iter().find(|call| call["tool"] == "edit_file").unwrap();
        assert_eq!((&edit["task"], &edit["parent"]), (&json!(format!("{task}-2")), &json!(task)));
        assert_eq!(succeeds(&project, &["list", "--json"]).lines().len(), 1);
        assert!(!project.git(&["branch"]).contains(&format!("{task}-")));
        refused(project.capstan(&["resume", &format!("{task}-2"), "--auto"]), 2, "is a child of");
        project.then("undo", &ran, &[]).exits(0);
        assert_eq!((file(&ran, "new/notes.txt").as_str(), file(&ran, "calc.py").contains('+')), ("", true));
    }
}

#[test]
fn a_child_has_its_parents_limits_and_its_roles() {
    let tries = || vec![fix(), bash("echo x > calc.py"), read(".env"), delegate(&[("implement", "Deeper")])];
    for (role, options) in
        [("implement", &["--read-only"][..]), ("explore", &[]), ("implement", &["--plan"]), ("reader", &[])]
    {
        let project = Project::calculator();
        project.write(".env", "TOKEN=hidden-value\n");
        project.write(
            ".claude/agents/Reader.MD",
            "\u{feff}---\r\ntools:\r\n  - Read\r\n  - Grep\r\n---\r\nOnly look.\r\n",
        );
        let model = family(vec![("Try", tries()), ("fix", vec![delegate(&[(role, "Try")])])]);
        let ran = project.run(&model, &[&["--auto"], options].concat()).ends("answered");
        let child = last_of(&model, "Try");
        assert_eq!((file(&ran, "calc.py").as_str(), text(&child).contains("hidden-value")), (BUGGY, false));
        let calls = audit(&project, &[&format!("{}-1", ran.task())]);
        assert!(calls.len() == 4 && calls.iter().all(|call| call["ok"] == false), "{role}: {calls:#?}");
    }
}

#[test]
fn a_role_in_markdown_names_its_model_and_tools() {
    let project = Project::calculator();
    let role =
        |model| format!("---\ndescription: Writes docs\nmodel: {model}\ntools: read_file, write_*\n---\nBe brief.\n");
    project.write(".capstan/agents/scribe.md", role("compatible/small"));
    project.write(".capstan/agents/leak.md", role("openai/other"));
    let parent = vec![delegate(&[("scribe", "Write"), ("leak", "Send"), ("nobody", "Go")])];
    let model = family(vec![("Write", vec![]), ("fix", parent)]);
    project.run(&model, &[]).ends("answered");
    let (child, parent) = (last_of(&model, "Write"), last_of(&model, "fix"));
    let tools: Vec<_> = child["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]["name"]).collect();
    assert_eq!(
        json!([child["model"], tools]),
        json!(["small", ["read_file", "write_file", "plan", "find_tools", "call_tool"]])
    );
    assert_has(&text(&child), &["Be brief."]);
    assert_has(&text(&parent), &["scribe: Writes docs", "cannot choose another provider", "The roles are: explore"]);
}

#[test]
fn a_reviewer_gets_the_changes_so_far() {
    let model = family(vec![("Look", vec![]), ("fix", vec![fix(), delegate(&[("review", "Look")])])]);
    Project::calculator().run(&model, &[]).ends("verified");
    assert_has(opening(&last_of(&model, "Look")), &["+    return a + b"]);
}

#[test]
fn a_childs_question_goes_to_the_person_and_each_answer_is_used_once() {
    let project = Project::calculator();
    let append = || bash("echo x >> log.txt");
    let parent = vec![delegate(&[("explore", "Look"), ("implement", "Append")])];
    let model = family(vec![("Look", vec![]), ("Append", vec![append(), append()]), ("fix", parent)]);
    let ran = project.run(&model, &["--check", "true"]).ends("approval");
    assert_eq!(ran.result()["question"]["subject"], "echo x >> log.txt");
    project.then("resume", &ran, &[]).ends("approval");
    project.then("approve", &ran, &[]).ends("approval");
    let ran = project.then("deny", &ran, &["--why", "Once is enough."]).ends("verified");
    assert_eq!(file(&ran, "log.txt"), "x\n");
    assert_has(&text(&last_of(&model, "Append")), &["Once is enough."]);
}

#[test]
fn children_spend_their_parents_budget_and_go_on_when_it_grows() {
    let project = Project::calculator();
    let reads = || {
        (0..6).map(|line| Turn::call("read_file", json!({"path": "calc.py", "end_line": line + 1})).usage(2_000, 0, 10))
    };
    let parent = vec![delegate(&[("explore", "One"), ("explore", "Two")]).usage(2_000, 0, 10)];
    let model = family(vec![("One", reads().collect()), ("Two", reads().collect()), ("fix", parent)]);
    let ran = project.run(&model, &["--budget", "15000"]).ends("budget");
    let spent = 2_010 * model.requests().len() as u64;
    let usage = &ran.result()["usage"];
    assert_eq!(usage["input"].as_u64().unwrap() + usage["output"].as_u64().unwrap(), spent);
    assert!((10_000..=15_000).contains(&spent), "{spent}");
    project.then("resume", &ran, &["--budget", "100000"]).ends("answered");
    assert_eq!(model.requests().len(), 2 + 2 * 7);
}

#[test]
fn a_conflict_loses_neither_childs_work() {
    let other = edit("calc.py", "a - b", "b + a");
    let parent = vec![delegate(&[("implement", "One"), ("implement", "Two")])];
    let (project, model) =
        (Project::calculator(), family(vec![("One", vec![fix()]), ("Two", vec![other]), ("fix", parent)]));
    let ran = project.run(&model, &[]).ends("verified");
    assert_has(
        results_in(&last_of(&model, "fix"))[1],
        &["None of its changes are merged", "calc.py", "+    return b + a"],
    );
    assert_has(&succeeds(&project, &["diff", &format!("{}-2", ran.task())]).out, &["b + a"]);
    project.then("discard", &ran, &[]).exits(0);
    assert_eq!(project.git(&["branch"]).trim(), "* main");
}

#[test]
fn a_child_resumes_with_its_killed_parent_and_keeps_its_work_when_interrupted() {
    for (signal, again) in [(Signal::KILL, "Child is done."), (Signal::INT, "did not finish")] {
        let child = vec![fix(), bash("echo x >> log.txt; sleep 971"), Turn::text("Child is done.")];
        let (project, model) =
            (Project::calculator(), family(vec![("Mend", child), ("fix", vec![delegate(&[("implement", "Mend")])])]));
        let mut running = Running::start(&mut project.task(&model, &["--auto"]));
        let task = running.task();
        wait_for_process(&project, "sleep 971");
        running.signal(signal);
        assert_no_orphan(&project);
        let ran = project.capstan(&["resume", &task, "--json"]).ends("verified");
        assert_eq!(file(&ran, "log.txt"), "x\n");
        assert_has(results_in(&last_of(&model, "fix"))[0], &[again, "merged: calc.py, log.txt"]);
    }
}

#[test]
fn a_writer_needs_no_repository_where_its_parent_needs_none() {
    let project = Project::plain(&[("calc.py", BUGGY)]);
    let model =
        family(vec![("Mend", vec![bash("sed -i s/-/+/ calc.py")]), ("fix", vec![delegate(&[("implement", "Mend")])])]);
    project.run(&model, &unattended(&["--in-place"])).ends("verified");
    assert_has(&project.read("calc.py"), &["a + b"]);
}

#[test]
fn a_message_reaches_each_child_that_waits_and_only_once() {
    let child = || vec![bash("touch first"), bash("touch second")];
    let parent = vec![delegate(&[("implement", "Touch"), ("implement", "Touch")])];
    for (script, options) in [(parent, &[][..]), (child(), &["--attempts", "2"])] {
        let (project, model) = (Project::calculator(), family(vec![("Touch", child()), ("fix", script)]));
        let ran = project.run(&model, options).ends("approval");
        let before = model.requests().len();
        project.then("resume", &ran, &["Only explain."]).ends("approval");
        project.then("deny", &ran, &[]).ends("approval");
        let heard: Vec<_> =
            model.requests()[before..].iter().map(|request| text(request).matches("Only explain.").count()).collect();
        assert_eq!(heard, [1, 1, 1]);
    }
}

#[test]
fn a_child_that_waits_keeps_its_work_when_its_parent_is_cancelled() {
    let parent = vec![delegate(&[("implement", "Mend")])];
    let (project, model) =
        (Project::calculator(), family(vec![("Mend", vec![fix(), bash("touch x")]), ("fix", parent)]));
    let ran = project.run(&model, &[]).ends("approval");
    assert_has(&succeeds(&project, &["cancel", &ran.task()]).out, &["Cancelled"]);
    let ran = project.then("resume", &ran, &["Touch nothing."]).ends("verified");
    assert_eq!(ran.result()["changed"], json!(["calc.py"]));
}

#[test]
fn the_user_hears_of_an_ignored_file_that_a_child_leaves_behind() {
    for call in [write("notes.local", "x"), bash("echo x > notes.local")] {
        let project = Project::calculator();
        project.write(".gitignore", "*.local\n__pycache__\n");
        let parent = vec![delegate(&[("implement", "Note")])];
        let model = family(vec![("Note", vec![call]), ("fix", parent)]);
        let ran = project.run(&model, &["--in-place"]).ends("approval");
        let ran = project.then("approve", &ran, &[]).ends("answered");
        assert_has(ran.result()["answer"].as_str().unwrap(), &["not merged", "notes.local"]);
    }
}

#[test]
fn interrupted_attempts_go_on_where_they_were() {
    let project = Project::calculator();
    let model = tries([vec![bash("sleep 973")], vec![bash("sleep 973")], vec![fix(), bash("sleep 974")]]);
    let mut running = Running::start(&mut project.task(&model, &["--auto", "--attempts", "3"]));
    let task = running.task();
    wait_for_process(&project, "sleep 974");
    running.signal(Signal::INT);
    assert_no_orphan(&project);
    let ran = project.capstan(&["resume", &task, "--json"]).ends("verified");
    assert_eq!((&ran.result()["answer"], &ran.result()["changed"]), (&json!("Try 2."), &json!(["calc.py"])));
}

#[test]
fn a_childs_earlier_edits_are_not_merged_once_the_parent_may_change_nothing() {
    for mode in ["--read-only", "--plan"] {
        let parent = vec![delegate(&[("implement", "Mend")])];
        let (project, model) =
            (Project::calculator(), family(vec![("Mend", vec![fix(), bash("touch x")]), ("fix", parent)]));
        let ran = project.run(&model, &["--in-place"]).ends("approval");
        project.then("resume", &ran, &[mode, "--auto"]).ends("answered");
        assert_eq!(project.read("calc.py"), BUGGY);
        assert_has(results_in(&last_of(&model, "fix"))[0], &["may not change files", "+    return a + b"]);
    }
}

#[test]
fn a_verified_attempt_that_meets_the_users_edit_says_where_its_work_is() {
    let (project, model) = (Project::calculator(), family(vec![("fix", vec![fix(), bash("rm -f none")])]));
    let ran = project.run(&model, &["--in-place", "--attempts", "2"]).ends("approval");
    project.write("calc.py", BUGGY.replace("a - b", "a * b"));
    let ran = project.then("approve", &ran, &[]).ends("failed");
    let best = format!("{}-1", ran.task());
    assert_has(&ran.detail(), &["could not be merged", &format!("capstan diff {best}")]);
    assert_has(&project.read("calc.py"), &["a * b"]);
    assert_has(&succeeds(&project, &["diff", &best]).out, &["a + b"]);
}

/// Tries are told apart by the approach that their system prompt suggests.
fn tries(scripts: [Vec<Turn>; 3]) -> ScriptedModel {
    ScriptedModel::with(move |_, request| {
        let system = content(&messages(request)[0]);
        let index = usize::from(system.contains("Reproduce")) + 2 * usize::from(system.contains("more than one cause"));
        scripts[index].get(replies(request)).cloned().unwrap_or_else(|| Turn::text(format!("Try {index}.")))
    })
}

#[test]
fn of_several_attempts_a_verified_one_is_kept_and_the_rest_are_stopped_and_freed() {
    for place in PLACES {
        let project = Project::calculator();
        let model = tries([vec![edit("calc.py", "a - b", "a * b")], vec![bash("sleep 972")], vec![fix()]]);
        let ran = project.run(&model, &[&["--auto", "--attempts", "3"], place].concat()).ends("verified");
        assert_eq!((&ran.result()["answer"], &ran.result()["changed"]), (&json!("Try 2."), &json!(["calc.py"])));
        assert_has(&file(&ran, "calc.py"), &["a + b"]);
        assert!(!project.git(&["branch"]).contains(&format!("{}-", ran.task())));
        assert_no_orphan(&project);
    }
}

#[test]
fn attempts_that_all_fail_change_nothing_and_stay_to_be_looked_at() {
    let (project, wrong) = (Project::calculator(), || vec![edit("calc.py", "a - b", "a / 0")]);
    project.write("calc.py", "def add(a, b):\n    return a - b if a > 9 else 5\n");
    let model = tries([wrong(), wrong(), wrong()]);
    let ran = project.run(&model, &["--attempts", "3", "--check", "! grep -q '/ 0' calc.py"]).ends("failed");
    assert_eq!(ran.result()["changed"], json!([]));
    assert_has(&ran.detail(), &["No attempt was verified", &format!("{}-3", ran.task())]);
    assert_has(&succeeds(&project, &["diff", &format!("{}-3", ran.task())]).out, &["a / 0"]);
}
