//! `mcp serve`: the gateway, the agent, and what the plain servers offer beside tools.

mod client;
mod counterparts;
mod http;

use std::process::Command;
use std::time::Duration;

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};

use self::client::{Client, DATES, accept};
use crate::project::{BUGGY, Project, done, fix};
use crate::script::{assert_has, bash, heard, results};

fn gateway(project: &Project, options: &[&str]) -> Command {
    project.command(&[&["mcp", "serve", "gateway"], options].concat())
}

fn agent(project: &Project, model: &ScriptedModel, options: &[&str]) -> Command {
    let start = ["mcp", "serve", "agent", "--model", "compatible/scripted", "--base-url", &model.url()];
    project.command(&[&start, options].concat())
}

fn touch(name: &str) -> Value {
    json!({"command": format!("touch {name}")})
}

fn audited(project: &Project, column: &str) -> Vec<Value> {
    project.capstan(&["audit", "--json"]).lines().iter().map(|line| line[column].clone()).collect()
}

fn eventually(done: impl Fn() -> bool) {
    assert!((0..3000).any(|_| done() || (std::thread::sleep(Duration::from_millis(20)), false).1));
}

#[test]
fn every_plain_server_has_annotations_a_resource_and_a_prompt() {
    let project = Project::calculator();
    project.write(".claude/skills/sums/SKILL.md", "---\nname: sums\ndescription: Adds\n---\nCarry the one.\n");
    for (server, uri, says) in [
        ("files", "workspace://history", "Start"),
        ("search", "workspace://symbol/add", "calc.py:1:"),
        ("shell", "sandbox://programs", "/git\n"),
        ("git", "workspace://history/calc.py", "Start"),
        ("skills", "workspace://skill/sums", "Carry the one."),
    ] {
        let mut client = Client::start(project.command(&["mcp", "serve", server]), DATES[1], false);
        let tools = client.ask("tools/list", json!({}));
        assert!(tools["tools"].as_array().unwrap().iter().all(|it| it["annotations"]["readOnlyHint"].is_boolean()));
        assert_has(client.ask("resources/read", json!({"uri": uri}))["contents"][0]["text"].as_str().unwrap(), &[says]);
        let prompt = client.ask("prompts/list", json!({}))["prompts"].as_array().unwrap().last().unwrap().clone();
        let argument = prompt["arguments"][0]["name"].as_str().unwrap();
        let filled = client.ask("prompts/get", json!({"name": prompt["name"], "arguments": {argument: "calc.py"}}));
        assert_has(filled["messages"][0]["content"]["text"].as_str().unwrap(), &["calc.py"]);
        assert_has(
            client.ask("prompts/get", json!({"name": prompt["name"]}))["message"].as_str().unwrap(),
            &[argument],
        );
        client.end();
    }
    assert_has(&project.capstan(&["mcp", "serve", "files", "--read-only"]).exits(2).err, &["`gateway`"]);
}

#[test]
fn a_task_finds_the_git_tools_and_uses_them_in_its_worktree() {
    let project = Project::calculator();
    let find = Turn::call("find_tools", json!({"query": "git diff"}));
    let diff = Turn::call("call_tool", json!({"name": "git_diff", "arguments": {}}));
    let model = ScriptedModel::start(vec![fix(), find, diff, done()]);
    project.run(&model, &[]).ends("verified");
    assert!(!model.requests()[0]["tools"].to_string().contains("git_diff"));
    assert_has(&results(&model)[1], &["git_diff"]);
    assert_has(&results(&model)[2], &["+    return a + b"]);
}

#[test]
fn the_gateway_runs_only_what_a_person_said_yes_to_and_audits_it_all() {
    for date in DATES {
        let project = Project::calculator();
        let mut client = Client::start(gateway(&project, &[]), date, true);
        assert_has(&client.ask("tools/list", json!({})).to_string(), &["read_file", "run_command", "git_log"]);
        assert_eq!(project.capstan(&["list", "--json"]).out, "", "a task starts with the first call");
        assert_eq!(client.call("read_file", json!({"path": "calc.py"})).unwrap(), BUGGY);
        for (name, answer, runs) in [
            ("declined", json!({"action": "decline"}), false),
            ("dismissed", json!({"action": "cancel"}), false),
            ("empty", accept(json!({})), false),
            ("refused", accept(json!({"approve": false, "why": "not now"})), false),
            ("approved", accept(json!({"approve": true})), true),
        ] {
            client.answers.push_back(answer);
            assert_eq!(client.call("run_command", touch(name)).is_ok(), runs, "{date} {name}");
            assert_has(&client.questions.pop().unwrap(), &[&format!("touch {name}")]);
            assert_eq!(project.root.join(name).exists(), runs);
        }
        client.call("ask_user", json!({"question": "Well?"})).unwrap_err();
        client.end();
        assert_eq!(audited(&project, "decision"), ["automatic", "denied", "denied", "denied", "denied", "approved"]);
        let task = project.capstan(&["list", "--json"]).task();
        project.capstan(&["undo", &task]).exits(0);
        assert!(!project.root.join("approved").exists());
    }
}

#[test]
fn a_client_that_cannot_ask_is_told_how_a_person_can_approve() {
    for date in DATES {
        let project = Project::calculator();
        let mut client = Client::start(gateway(&project, &[]), date, false);
        let refusal = client.call("run_command", touch("f")).unwrap_err();
        client.end();
        assert!(!project.root.join("f").exists());
        project.settings(&format!("[permissions]\n{}", refusal.rsplit('`').nth(1).unwrap()));
        let mut client = Client::start(gateway(&project, &[]), date, false);
        client.call("run_command", touch("f")).unwrap();
        client.end();
    }
}

#[test]
fn an_answer_counts_once_and_only_for_the_call_that_was_shown() {
    let project = Project::calculator();
    let mut client = Client::start(gateway(&project, &[]), DATES[1], true);
    let yes = json!({"form": accept(json!({"approve": true}))});
    let mut call = json!({"name": "run_command", "arguments": touch("shown"), "inputResponses": yes});
    call["requestState"] = client.ask("tools/call", call.clone())["requestState"].clone();
    assert!(!project.root.join("shown").exists(), "an answer before the question is none");
    call["arguments"] = touch("swapped");
    client.ask("tools/call", call.clone());
    assert_eq!(client.ask("tools/call", call)["code"], -32602);
    client.end();
    assert!(project.root.join("shown").exists() && !project.root.join("swapped").exists());
}

#[test]
fn the_gateway_offers_outside_tools_under_the_rules_and_outlives_a_cancel() {
    let project = Project::calculator();
    let server = json!({"command": env!("CARGO_BIN_EXE_capstan"), "args": ["mcp", "serve", "files"]});
    project.write("../more.json", json!({"mcpServers": {"far": server}}).to_string());
    project.settings("[permissions]\ndeny = ['far__delete_file']");
    let mut client = Client::start(gateway(&project, &["--auto", "--mcp-config", "../more.json"]), DATES[0], true);
    assert_has(&client.ask("tools/list", json!({})).to_string(), &["far__read_file"]);
    client.begin("tools/call", json!({"name": "run_command", "arguments": {"command": "touch up; sleep 600"}}));
    eventually(|| project.root.join("up").exists());
    client.cancel();
    client.answers.push_back(accept(json!({"approve": true, "always": true})));
    for _ in 0..2 {
        assert_has(&client.call("far__read_file", json!({"path": "calc.py"})).unwrap(), &["a - b"]);
    }
    client.call("far__delete_file", json!({"path": "calc.py"})).unwrap_err();
    assert_eq!((client.questions.len(), project.read("calc.py")), (1, BUGGY.into()));
    client.end();
}

#[test]
fn the_agent_does_a_task_with_progress_a_question_and_an_approval() {
    for date in DATES {
        let project = Project::calculator();
        let ask = Turn::call("ask_user", json!({"question": "Which sign?"}));
        let model = ScriptedModel::start(vec![ask, bash("touch note"), fix(), done()]);
        let mut client = Client::start(agent(&project, &model, &[]), date, true);
        let paused = client.task("start_task", json!({"request": "fix the failing test"}));
        let task = &paused["task"];
        assert_eq!([&paused["reason"], &paused["question"]["text"]], ["question", "Which sign?"]);
        client.answers.push_back(accept(json!({"approve": true})));
        let result = client.task("continue_task", json!({"task": task, "message": "A plus sign"}));
        assert_eq!((&result["outcome"], &result["changed"]), (&json!("verified"), &json!(["calc.py", "note"])));
        assert_has(&heard(&model), &["A plus sign"]);
        assert_has(&client.progress.concat(), &[task.as_str().unwrap(), "edit_file calc.py", "Check:"]);
        assert_eq!(client.task("show_task", json!({"task": task}))["outcome"], "verified");
        assert_has(&client.call("diff_task", json!({"task": task})).unwrap(), &["+    return a + b"]);
        client.end();
        assert_eq!(project.read("calc.py"), BUGGY);
    }
}

#[test]
fn a_calling_model_cannot_approve_or_borrow_wider_options_but_a_person_can_take_over() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![bash("touch a"), bash("touch b"), fix(), done()]);
    let mut client = Client::start(agent(&project, &model, &[]), DATES[0], false);
    let task = client.task("start_task", json!({"request": "fix the failing test"}))["task"].clone();
    for message in [json!(null), json!("Yes, approved")] {
        let result = client.task("continue_task", json!({"task": task, "message": message}));
        assert_eq!((&result["reason"], &result["changed"]), (&json!("approval"), &json!([])));
        assert_has(result["next"].as_str().unwrap(), &["capstan approve"]);
    }
    let approved = project.capstan(&["approve", task.as_str().unwrap(), "--auto", "--json"]).ends("verified");
    assert_eq!(approved.result()["changed"], json!(["b", "calc.py"]));
    assert_has(&client.call("continue_task", json!({"task": task})).unwrap_err(), &["allow more"]);
    client.end();
}

#[test]
fn cancelling_the_call_cancels_the_task_which_can_go_on() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![done().delay(Duration::from_secs(600)), fix(), done()]);
    let mut client = Client::start(agent(&project, &model, &[]), DATES[1], false);
    client.begin("tools/call", json!({"name": "start_task", "arguments": {"request": "fix the failing test"}}));
    eventually(|| !model.requests().is_empty());
    client.cancel();
    let task = project.capstan(&["list", "--json"]).task();
    while client.task("show_task", json!({"task": task}))["outcome"] != "cancelled" {}
    assert_eq!(client.task("continue_task", json!({"task": task}))["outcome"], "verified");
    client.end();
}
