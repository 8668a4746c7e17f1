//! `capstan` with no command, driven through tmux: whole conversations and their questions.

mod commands;
mod counterparts;
mod first_run;
mod input;
mod pane;
mod process;
mod screen;

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::json;

use self::pane::Pane;
use crate::project::{BUGGY, Project, done, fix};
use crate::running::{assert_no_orphan, wait_for_process};
use crate::script::{assert_has, bash, heard, write};

const ALLOW: &str = "[y] once";

/// A command that runs until the test writes the file `go`.
fn held() -> Turn {
    bash("until [ -e go ]; do sleep 0.05; done; rm go")
}

#[test]
fn a_conversation_has_an_approval_a_steer_and_an_undo() {
    let project = Project::calculator();
    let model =
        ScriptedModel::start(vec![held(), fix(), Turn::text("It **adds** now."), Turn::text("Nothing is left.")]);
    let pane = Pane::chat(&project, &model, "");
    pane.enter("fix the failing test");
    pane.sees("$ until [ -e go ]");
    pane.choose(ALLOW, "y");
    pane.sees("Esc interrupts");
    pane.enter("保留函数名");
    pane.sees("↳ 保留函数名");
    project.write("go", "");
    let screen = pane.sees("verified:");
    assert_has(
        &screen,
        &["› 保留函数名", "✓ edit_file calc.py  +1 -1", "-a - b", "+a + b", "It adds now.", "1 test passed"],
    );
    assert_has(&crate::script::text(&model.requests()[1]), &["保留函数名"]);
    assert_ne!(project.read("calc.py"), BUGGY);

    pane.enter("/diff");
    pane.sees("+    return a + b");
    pane.enter("/undo");
    assert_eq!(pane.sees("Restored: calc.py").matches("snapshot 0").count(), 1);
    assert_eq!(project.read("calc.py"), BUGGY);
    pane.enter("what is left?");
    pane.sees("answered:");
    pane.press("C-d");
    pane.sees("Go on with: capstan --resume ");
    pane.is_back_at_the_shell(0);
    assert_eq!(project.capstan(&["list", "--json"]).lines().len(), 1);
    drop(pane);
    assert_no_orphan(&project);
}

#[test]
fn keys_typed_ahead_and_words_never_answer_an_approval() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![held(), bash("touch second"), bash("touch third"), done()]);
    let pane = Pane::chat(&project, &model, "'tidy up'");
    pane.choose(ALLOW, "y");
    pane.sees("Esc interrupts");
    pane.types("y");
    pane.sees("› y");
    project.write("go", "");
    pane.sees("$ touch second");
    pane.sees(ALLOW);
    pane.press("BSpace");
    pane.sees(ALLOW);
    pane.paste("y");
    pane.sees("› y");
    pane.press("BSpace");
    pane.sees(ALLOW);
    pane.types("you should not");
    pane.sees("Enter sends your message instead");
    pane.press("Enter");
    pane.sees("$ touch third");
    pane.choose(ALLOW, "n");
    pane.sees("answered:");
    assert_has(&heard(&model), &["you should not"]);
    assert!(!project.root.join("second").exists() && !project.root.join("third").exists());
}

#[test]
fn a_message_that_is_refused_leaves_the_approval_standing() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![bash("touch made"), done()]));
    project.write("broken.png", "text");
    let pane = Pane::chat(&project, &model, "'make a file'");
    pane.sees(ALLOW);
    pane.enter("see @broken.png first");
    pane.sees("is not a PNG");
    pane.press("C-c");
    pane.choose(ALLOW, "y");
    pane.sees("✓ run_command touch made");
}

#[test]
fn always_grants_the_rule_that_was_shown() {
    let (project, model) =
        (Project::calculator(), ScriptedModel::start(vec![bash("python3 calc.py"), bash("python3 calc.py"), done()]));
    let pane = Pane::chat(&project, &model, "'wait a bit'");
    pane.sees("\"Always\" allows:");
    pane.choose("[a] always", "a");
    assert_eq!(pane.sees("answered:").matches("✓ run_command python3 calc.py").count(), 2);
}

#[test]
fn escape_interrupts_a_command_and_the_conversation_goes_on() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![bash("sleep 987"), done()]));
    let pane = Pane::chat(&project, &model, "--auto 'wait a bit'");
    wait_for_process(&project, "sleep 987");
    pane.press("Escape");
    pane.sees("cancelled:");
    pane.enter("never mind");
    pane.sees("answered:");
}

#[test]
fn a_key_skips_the_checks_and_one_key_reviews_the_work() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![fix(), done()]));
    let pane = Pane::chat(&project, &model, "--check 'echo half way; sleep 986' 'fix it'");
    wait_for_process(&project, "sleep 986");
    assert_has(
        &pane.sees("\n    half way"),
        &["Ctrl-S skips the checks", "check: echo half way", "verify · compatible/scripted"],
    );
    pane.press("C-s");
    pane.sees("[y] accept");
    pane.press("d");
    pane.sees("+    return a + b");
    pane.choose("[y] accept", "y");
    pane.sees("accepted:");
}

#[test]
fn a_running_commands_latest_line_shows_without_its_secrets() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![bash("cat notes; sleep 983")]));
    project.write("notes", format!("first\nusing ghp_{} now\n", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"));
    let pane = Pane::chat(&project, &model, "--auto 'wait a bit'");
    assert!(!pane.sees("\n    using ").contains("aB3dE6"));
}

#[test]
fn plan_mode_changes_nothing_before_the_edited_plan_is_approved() {
    let plan = Turn::call("plan", json!({"steps": ["Mend add", "Rewrite everything"]}));
    let turns = vec![write("early.txt", "x"), plan, fix(), done()];
    let (project, model) = (Project::calculator(), ScriptedModel::start(turns));
    let pane = Pane::chat(&project, &model, "");
    pane.press("BTab");
    pane.sees("plan mode · ready");
    pane.enter("fix it");
    pane.choose("[e] edit", "e");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    pane.press("C-u");
    pane.enter("Run the tests");
    let screen = pane.sees("verified:");
    assert_has(&screen, &["▸ 1. Mend add", "· 2. Run the tests", "Step 2 of 2", "✓ 2. Run the tests"]);
    assert_has(&heard(&model), &["Run the tests"]);
}

#[test]
fn the_model_and_an_mcp_server_can_ask() {
    let project = Project::calculator();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/crates/mcp/tests/it/server.py");
    let server = json!({"command": "python3", "args": [script, project.home], "tier": "automatic"});
    project.settings("");
    std::fs::write(project.state().join("mcp.json"), json!({"mcpServers": {"erp": server}}).to_string()).unwrap();
    let ask = Turn::call("call_tool", json!({"name": "erp__ask", "arguments": {}}));
    let model = ScriptedModel::start(vec![Turn::call("ask_user", json!({"question": "Which one?"})), ask, done()]);
    let pane = Pane::chat(&project, &model, "'look it up'");
    pane.sees("? Which one?");
    pane.enter("the first");
    pane.sees("The server erp asks: Who?");
    for (field, answer) in [("? age", "41"), ("? colour", "blue"), ("? keen", "")] {
        pane.sees(field);
        pane.sees("Enter answers the server");
        pane.enter(answer);
    }
    pane.sees("answered:");
    assert_has(&heard(&model), &["the first", r#""age": 41, "colour": "blue""#]);
    pane.enter("/mcp");
    pane.sees("✓ erp");
}

#[test]
fn each_message_renews_the_budget() {
    let turn = Turn::text("Spent.").usage(20_000, 0, 10);
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![turn]));
    let pane = Pane::chat(&project, &model, "--budget 30000");
    for round in 1..=3 {
        pane.enter("and again");
        assert_has(&pane.sees_times("answered:", round), &["20.0k/30.0k tokens"]);
    }
}
