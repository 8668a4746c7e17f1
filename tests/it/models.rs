//! A task over servers that are slow, busy, down or small.

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};

use crate::project::{Project, Ran, done, fix};
use crate::script::{assert_has, bash, heard, listing, messages};

fn table(role: &str, model: &ScriptedModel) -> String {
    format!("[{role}]\nname = \"compatible/{role}\"\nbase_url = \"{}\"\n", model.url())
}

fn spenders(ran: &Ran) -> Vec<Value> {
    ran.result()["spending"].as_array().unwrap().iter().map(|row| json!([row["model"], row["stage"]])).collect()
}

#[test]
fn a_request_waits_as_long_as_retry_after_says() {
    let times = Arc::new(Mutex::new(Vec::new()));
    let clock = times.clone();
    let model = ScriptedModel::with(move |number, _| {
        clock.lock().unwrap().push(Instant::now());
        if number == 0 { Turn::status(429, Some(1)) } else { done() }
    });
    assert_eq!(Project::calculator().run(&model, &[]).ends("answered").of_type("retry").len(), 1);
    let times = times.lock().unwrap();
    assert!(times[1] - times[0] >= Duration::from_secs(1));
}

#[test]
fn a_silent_cut_or_babbling_stream_is_asked_for_again_and_none_of_it_runs() {
    let (project, never) = (Project::calculator(), Duration::from_secs(600));
    project.settings("[model]\nfirst_byte_seconds = 2\nsilence_seconds = 2\n");
    let babble = Turn::text("I will now look at the file and then fix the bug in it.\n".repeat(2_000));
    for spoiled in [bash("touch x").delay(never), bash("touch x").stall(never), bash("touch x").cut(), babble] {
        let ran = project.run(&ScriptedModel::start(vec![spoiled, done()]), &["--auto"]).ends("answered");
        assert!(!ran.of_type("retry").is_empty() && ran.of_type("call_result").is_empty(), "{ran:#?}");
        assert_eq!(ran.result()["answer"], "Done.");
    }
}

#[test]
fn a_model_out_of_reach_fails_plainly_and_another_can_take_over() {
    let (project, down) = (Project::calculator(), ScriptedModel::start(vec![fix(), Turn::status(503, None)]));
    project.settings("[model]\npatience_seconds = 1\n");
    let failed = project.run(&down, &[]).ends("failed");
    assert_has(&failed.detail(), &["compatible/scripted", "503", "hint:"]);

    let other = ScriptedModel::start(vec![done()]);
    let ran = project.then("resume", &failed, &["--model", "compatible/other", "--base-url", &other.url()]);
    assert_eq!(ran.ends("verified").result()["changed"], json!(["calc.py"]));
    assert_eq!(other.requests()[0]["model"], "other");
    assert_eq!(messages(&other.requests()[0]), messages(&down.requests()[1]));
}

#[test]
fn the_fallback_model_takes_over_and_the_user_is_told() {
    let project = Project::calculator();
    let [main, fallback] = [vec![fix(), Turn::status(503, None)], vec![done()]].map(ScriptedModel::start);
    project.settings(&format!("[model]\npatience_seconds = 1\n{}", table("fallback_model", &fallback)));
    let ran = project.run(&main, &[]).ends("verified");
    assert_has(ran.of_type("warning")[0]["text"].as_str().unwrap(), &["compatible/fallback_model", "503"]);
    assert_eq!(
        spenders(&ran),
        [json!(["compatible/fallback_model", "execute"]), json!(["compatible/scripted", "plan"])]
    );
}

#[test]
fn the_cheap_model_summarises_on_the_same_budget_and_its_failure_is_not_the_tasks() {
    for (turn, works) in [(Turn::text("The file lists values.").usage(7, 0, 0), true), (Turn::status(403, None), false)]
    {
        let (project, cheap) = (Project::committed(&[("big.txt", &listing(200))]), ScriptedModel::start(vec![turn]));
        project.settings(&table("cheap_model", &cheap));
        let part = |step: usize| Turn::call("read_file", json!({"path": "big.txt", "end_line": step + 1}));
        let talk = (0..30).map(|step| part(step).saying(listing(20)));
        let main = ScriptedModel::start(talk.chain([done()]).map(|turn| turn.usage(100, 0, 0)).collect());
        let ran = project.run(&main, &["--context-window", "8000"]).ends("answered");
        assert_has(&cheap.requests()[0].to_string(), &["read_file big.txt"]);
        assert_eq!(heard(&main).contains("The file lists values."), works);
        assert_eq!(spenders(&ran).contains(&json!(["compatible/cheap_model", "compact"])), works);
        assert_eq!(ran.of_type("warning").is_empty(), works);
        assert_eq!(ran.result()["usage"]["input"], 3_100 + if works { 7 * cheap.count() } else { 0 });
    }
}

#[test]
fn a_remembered_flag_beats_a_variable() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![bash("touch x"), done()]));
    let task = project.run(&model, &[]).ends("approval").task();
    let denied = project.command(&["deny", &task, "--json"]).env("CAPSTAN_MODEL", "compatible/usual").output();
    Ran::from(denied.unwrap()).ends("answered");
    assert_eq!(model.requests()[1]["model"], "scripted");
}

#[test]
fn a_model_without_native_calls_does_a_whole_task() {
    let arguments = json!({"path": "calc.py", "old_text": "a - b", "new_text": "a + b"});
    let act = |tool, arguments: &Value| json!({"thought": "So.", "action": {"tool": tool, "arguments": arguments}});
    let finish = act("finish", &json!({"answer": "Done."})).to_string();
    let tagged = format!("<tool_call>{}</tool_call>", json!({"name": "edit_file", "arguments": arguments}));
    for (mode, replies) in
        [("schema", [act("edit_file", &arguments).to_string(), finish]), ("text", [tagged, "Done.".into()])]
    {
        let model = ScriptedModel::start(replies.map(|reply| Turn::text(reply).chunks([7])).into());
        let ran = Project::calculator().run(&model, &["--tool-calls", mode]).ends("verified");
        assert_eq!(ran.result()["answer"], "Done.");
        let request = &model.requests()[1];
        assert!(request["tools"].is_null() && messages(request).iter().all(|message| message["role"] != "tool"));
        assert_eq!(request["response_format"].is_object(), mode == "schema");
    }
}

#[test]
fn fifty_tasks_finish_against_a_server_that_allows_five_requests_at_a_time() {
    let model = ScriptedModel::builder().concurrency(5).with(|_, request| {
        let fixed = messages(request).iter().any(|message| message["role"] == "tool");
        if fixed { done() } else { fix() }.delay(Duration::from_millis(400))
    });
    let project = Project::calculator();
    let start = |_| {
        let mut task = project.task(&model, &["--check", "grep -q 'a + b' calc.py"]);
        task.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let children: Vec<_> = (0..50).map(start).collect();
    let runs: Vec<Ran> = children.into_iter().map(|child| child.wait_with_output().unwrap().into()).collect();
    runs.into_iter().for_each(|ran| drop(ran.ends("verified")));
    assert!(model.rejected() > 0);
    assert_eq!((model.count(), project.capstan(&["list", "--json"]).lines().len()), (100, 50));
}

#[test]
fn the_cheap_model_notices_a_claim_of_passing_tests_in_any_language() {
    for (verdict, end) in [("Yes.", "failed"), ("No.", "answered")] {
        let (project, cheap) = (Project::calculator(), ScriptedModel::start(vec![Turn::text(verdict)]));
        project.settings(&table("cheap_model", &cheap));
        project.run(&ScriptedModel::start(vec![Turn::text("Alle Tests sind erfolgreich.")]), &[]).ends(end);
        assert_has(&heard(&cheap), &["Alle Tests"]);
    }
}

#[test]
fn the_cheap_model_puts_its_choice_of_code_first() {
    let project = Project::committed(&[]);
    (0..9).for_each(|n| project.write(format!("part{n}.py"), format!("def failing_test_{n}():\n    return 'fix'\n")));
    let (main, cheap) = (ScriptedModel::start(vec![done()]), ScriptedModel::start(vec![Turn::text("8")]));
    project.settings(&table("cheap_model", &cheap));
    project.run(&main, &[]).ends("answered");
    let first_after = |text: String, mark: &str| text.split_once(mark).unwrap().1[.."part0.py".len()].to_owned();
    let eighth = first_after(cheap.requests()[0].to_string(), "[8] ");
    assert_eq!(first_after(main.requests()[0].to_string(), "<file path=\\\""), eighth);
}
