//! The record of calls: its fields, filters, contexts, report and integrity.

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};

use crate::project::{Project, done, edit, fix};
use crate::record::{audit, column, refused, succeeds, unattended, with_json};
use crate::script::bash;

/// A task with a call of each kind of end that needs no crash.
fn eventful() -> (Project, ScriptedModel, String) {
    let project = Project::calculator();
    project.settings("[permissions]\ndeny = [\"run_command(rm *)\"]");
    let model = ScriptedModel::start(vec![
        Turn::call("read_file", json!({"path": "calc.py"})).saying("Looking."),
        bash("rm calc.py"),
        Turn::raw_call("read_file", "{"),
        edit("calc.py", "absent", "x"),
        Turn::call("run_command", json!({"command": "sleep 600", "timeout_seconds": 1})),
        fix(),
        bash("rm calc.py"),
        done(),
    ]);
    let task = project.run(&model, &unattended(&[])).ends("verified").task();
    (project, model, task)
}

#[test]
fn every_call_is_recorded_and_can_be_filtered_and_summed_up() {
    let (project, _, task) = eventful();
    assert_eq!(column(&project, "failure"), "null denied invalid_arguments tool_error timeout null denied null");
    assert_eq!(column(&project, "ok"), "true false false false false true false true");
    assert_eq!(column(&project, "decision"), "automatic denied not_run not_run auto logged denied check");
    let calls = audit(&project, &[&task]);
    let (slow, user) = (&calls[4], calls[4]["user"].as_str().unwrap());
    assert_eq!([&slow["task"], &slow["tool"], &slow["arguments"]["command"]], [&task, "run_command", "sleep 600"]);
    assert!(slow["duration_ms"].as_f64().unwrap() >= 1000.0 && slow["result"].as_str().unwrap().contains("timed out"));

    let time = slow["time"].as_str().unwrap();
    for (filter, count) in [
        (["--user", user], 8),
        (["--user", "someone else"], 0),
        (["--tool", "edit_file"], 2),
        (["--failure", "any"], 5),
        (["--failure", "denied"], 2),
        (["--since", time], 4),
        (["--until", time], 5),
        (["--since", "1h"], 8),
        (["--until", "2020-01-31"], 0),
    ] {
        assert_eq!(audit(&project, &filter).len(), count, "{filter:?}");
    }
    refused(project.capstan(&["audit", "--since", "lately"]), 2, "not a time");

    let report = with_json(&project, &["audit", "report"]).result();
    assert_eq!(report["failures"], json!({"invalid_arguments": 1, "denied": 2, "timeout": 1, "tool_error": 1}));
    assert_eq!(report["repeated_denials"], json!([{"call": "run_command rm calc.py", "count": 2}]));
    let commands = report["tools"].as_array().unwrap().iter().find(|tool| tool["tool"] == "run_command").unwrap();
    assert_eq!((&commands["calls"], commands["failures"]["denied"].as_u64()), (&json!(4), Some(2)));
    assert!(commands["p99_ms"].as_f64() >= slow["duration_ms"].as_f64());
}

#[test]
fn a_calls_context_is_what_the_model_had_been_sent() {
    let (project, model, _) = eventful();
    // The wire joins neighbouring messages of one role, so both sides are compared as runs of words.
    let words = |messages: &[Value], text: &str| {
        let mut runs: Vec<(Value, Vec<String>)> = Vec::new();
        for message in messages {
            runs.extend(
                runs.last().is_none_or(|run| run.0 != message["role"]).then(|| (message["role"].clone(), vec![])),
            );
            runs.last_mut()
                .unwrap()
                .1
                .extend(message[text].as_str().unwrap_or("").split_whitespace().map(String::from));
        }
        runs
    };
    for (call, request) in audit(&project, &[]).iter().zip(model.requests()).take(7) {
        let shown = with_json(&project, &["audit", "context", call["context"].as_str().unwrap()]).lines();
        assert_eq!(words(&shown, "text"), words(request["messages"].as_array().unwrap(), "content"));
        let tools = shown[0]["more"]["tools"].as_array().unwrap().iter().map(|tool| &tool["description"]);
        assert!(tools.eq(request["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]["description"])));
    }
}

#[test]
fn verify_finds_an_edited_removed_or_reordered_record_a_cut_tail_and_an_older_copy() {
    let project = Project::calculator();
    let run = || project.run(&ScriptedModel::start(vec![fix(), done()]), &unattended(&[])).ends("verified");
    let sql = |from: &str, to: &str, script: &str| {
        let program = "import sqlite3, sys; _, a, b, sql = sys.argv; b = sqlite3.connect(b); sqlite3.connect(a).backup(b); b.executescript(sql)";
        let mut python = project.program("python3");
        assert!(
            python.current_dir(project.state()).args(["-c", program, from, to, script]).status().unwrap().success()
        );
    };
    run();
    sql("journal.db", "older.db", "");
    run();
    sql("journal.db", "intact.db", "");
    let head = with_json(&project, &["audit", "verify"]).result()["head"].as_str().unwrap().to_owned();
    for (script, cause) in [
        ("UPDATE events SET body = replace(body, 'logged', 'approved')", "edited"),
        ("UPDATE events SET time = time + 1 WHERE position = 3", "record 3"),
        ("DELETE FROM events WHERE position = 3", "record 3 has been removed"),
        (
            "UPDATE events SET position = position - 7 WHERE position IN (3, 4); UPDATE events SET position = -position WHERE position < 0",
            "moved",
        ),
        ("DELETE FROM events WHERE position = (SELECT max(position) FROM events)", "cut off"),
        ("DELETE FROM tasks WHERE number = 1", "removed"),
    ] {
        sql("intact.db", "journal.db", script);
        refused(project.capstan(&["audit", "verify"]), 1, cause);
    }
    sql("older.db", "journal.db", "");
    refused(project.capstan(&["audit", "verify", "--head", &head]), 1, "cut off");
    sql("intact.db", "journal.db", "");
    run();
    succeeds(&project, &["audit", "verify", "--head", &head]);
}
