//! When a small model's turn leaves a test failing, it writes the suspect function anew.

use std::sync::Mutex;

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};

use crate::project::{BUGGY, Project, Ran, TEST};
use crate::script::{assert_has, content, heard, messages, text};

const RIGHT: &str = "\n    return a + b\n\n\ndef more():\n";

fn act(tool: &str, arguments: Value) -> Turn {
    Turn::text(json!({"thought": "", "action": {"tool": tool, "arguments": arguments}}).to_string())
}

fn edit(path: &str, old: &str, new: &str) -> Turn {
    act("edit_file", json!({"path": path, "old_text": old, "new_text": new}))
}

fn is_begun(request: &Value) -> bool {
    request["continue_final_message"] == true
}

/// It plays `turns` in the conversation and then finishes, and gives the next of `rewrites` when asked for one.
fn small(turns: Vec<Turn>, rewrites: &'static [&str]) -> ScriptedModel {
    let script = Mutex::new((turns.into_iter(), rewrites.iter()));
    ScriptedModel::with(move |_, request| {
        let (turns, rewrites) = &mut *script.lock().unwrap();
        if is_begun(request) {
            Turn::text(*rewrites.next().unwrap_or(&"\n```"))
        } else {
            turns.next().unwrap_or_else(|| act("finish", json!({"answer": "Done."})))
        }
    })
}

fn run(project: &Project, model: &ScriptedModel, request: &str, options: &[&str]) -> Ran {
    project.request(model, &[&[request, "--json", "--tool-calls", "schema", "--in-place"], options].concat())
}

fn mend(project: &Project, model: &ScriptedModel) -> Ran {
    run(project, model, "fix the failing test", &[])
}

fn proposed(ran: &Ran) -> usize {
    ran.of_type("rewrite").iter().filter(|line| line["rewrite"]["move"] == "proposed").count()
}

#[test]
fn only_the_rewrite_that_passes_is_left() {
    let project = Project::calculator();
    let tries = &[
        "\n    return a * b\n```",
        "\n    # The same again.\n    return a * b\n```",
        "\n    return a - b\n```",
        "\n    return (a +\n```",
        "\n    while True: pass\n```",
        RIGHT,
    ];
    let model = small(vec![edit("calc.py", "def add", "import absent\ndef add")], tries);
    let ran = mend(&project, &model).ends("verified");
    assert_eq!(project.read("calc.py"), "def add(a, b):\n    return a + b\n");
    assert_eq!(proposed(&ran), 3, "repeats, the old text and bad syntax are not tried");
    assert_has(ran.result()["answer"].as_str().unwrap(), &["rolled back", "`add` in calc.py", "try 6"]);

    let asked = model.requests().into_iter().find(is_begun).unwrap();
    assert_eq!(content(messages(&asked).last().unwrap()), "```python\ndef add(a, b):");
    assert!(text(&asked).contains("-1 != 5") && !text(&asked).contains("a - b"), "{asked}");

    let audit = project.then("audit", &ran, &[]).lines();
    assert_eq!(audit.iter().filter(|call| call["tool"] == "edit_file").count(), 4);
    project.then("resume", &ran, &["Thanks."]).ends("verified");
    assert!(heard(&model).contains("written anew") && !heard(&model).contains("a * b"));
}

#[test]
fn rewrites_that_all_fail_leave_nothing_behind() {
    let project = Project::calculator();
    let model = small(Vec::new(), &["\n    return a * b\n```"]);
    mend(&project, &model).ends("failed");
    assert_eq!(project.read("calc.py"), BUGGY);
    assert_eq!(model.requests().iter().filter(|request| is_begun(request)).count(), 120);
}

#[test]
fn a_model_that_flounders_is_stopped_and_its_line_endings_kept() {
    let project = Project::committed(&[("calc.py", &BUGGY.replace('\n', "\r\n")), ("test_calc.py", TEST)]);
    let model = small(vec![edit("calc.py", "absent", "x"); 9], &[RIGHT]);
    mend(&project, &model).ends("verified");
    assert_eq!(project.read("calc.py"), "def add(a, b):\r\n    return a + b\r\n");
    assert_eq!(model.requests().iter().filter(|request| text(request).contains("Tools:")).count(), 2);
}

#[test]
fn a_new_function_is_rewritten_and_not_rolled_back() {
    let project = Project::committed(&[("calc.py", "ZERO = 0\n"), ("test_calc.py", TEST)]);
    let model = small(vec![edit("calc.py", "ZERO = 0\n", &format!("ZERO = 0\nONE = 1\n{BUGGY}"))], &[RIGHT]);
    mend(&project, &model).ends("verified");
    assert_eq!(project.read("calc.py"), "ZERO = 0\nONE = 1\ndef add(a, b):\n    return a + b\n");
}

#[test]
fn an_old_failure_that_the_request_is_not_about_is_left_alone() {
    let project = Project::calculator();
    let model = small(vec![edit("calc.py", "def add", "# Sums.\ndef add")], &[RIGHT]);
    run(&project, &model, "put a comment above add", &[]).ends("preexisting");
    assert_eq!(project.read("calc.py"), format!("# Sums.\n{BUGGY}"));
}

#[test]
fn other_work_survives_a_rewrite_for_a_given_check() {
    let project = Project::calculator();
    let model = small(vec![edit("calc.py", "def add", "# Sums.\ndef add")], &[RIGHT]);
    run(&project, &model, "put a comment above add", &["--check", "python3 -m unittest"]).ends("verified");
    assert_eq!(project.read("calc.py"), "# Sums.\ndef add(a, b):\n    return a + b\n");
}

#[test]
fn two_faults_are_mended_in_turn() {
    let test = format!("{TEST}\n    def test_less(self):\n        self.assertEqual(less(3, 2), 1)\n");
    let (code, test) = (format!("{BUGGY}def less(a, b):\n    return a + b\n"), test.replace("import add", "import *"));
    let project = Project::committed(&[("calc.py", &code), ("test_calc.py", &test)]);
    let model = small(Vec::new(), &[RIGHT, "\n    return a - b\n```"]);
    assert_has(mend(&project, &model).ends("verified").result()["answer"].as_str().unwrap(), &["`add`", "`less`"]);
    assert_eq!(project.read("calc.py"), "def add(a, b):\n    return a + b\ndef less(a, b):\n    return a - b\n");
}

#[test]
fn a_request_for_more_than_a_pass_loses_no_work() {
    for request in
        ["Add a comment and make sure the tests pass", "fix the failing test, then comment it", "加注释并让测试通过"]
    {
        let project = Project::calculator();
        let model = small(vec![edit("calc.py", "def add", "# Sums.\ndef add")], &[RIGHT]);
        run(&project, &model, request, &[]).ends("preexisting");
        assert_eq!(project.read("calc.py"), format!("# Sums.\n{BUGGY}"), "{request}");
    }
}

#[test]
fn neither_a_secret_nor_the_faulty_line_is_shown_in_a_failure() {
    let key = format!("ghp_{}", "a1B2".repeat(9));
    let project = Project::committed(&[("calc.py", &BUGGY.replace("a - b", "a + b + absent")), ("test_calc.py", TEST)]);
    let check = format!("python3 -m unittest || {{ echo {}''{}; false; }}", &key[..2], &key[2..]);
    let model = small(Vec::new(), &[RIGHT]);
    run(&project, &model, "fix the failing test", &["--check", &check]).ends("verified");
    let asked = text(&model.requests().into_iter().find(is_begun).unwrap());
    assert_has(&asked, &["NameError", "[REDACTED"]);
    assert!(!asked.contains(&key) && !asked.contains("+ absent"), "{asked}");
}

#[test]
fn an_old_failure_of_another_check_rejects_no_rewrite() {
    let project = Project::calculator();
    let checks = ["--check", "python3 -m unittest", "--check", "false"];
    run(&project, &small(Vec::new(), &[RIGHT]), "fix the failing test", &checks).ends("preexisting");
    assert_eq!(project.read("calc.py"), "def add(a, b):\n    return a + b\n");
}

#[test]
fn a_reply_that_runs_away_ends_the_turn() {
    let project = Project::calculator();
    let endless =
        Turn::text(format!("{{\"thought\": \"{}", crate::script::listing(40).replace('\n', " "))).finish("length");
    let model = small(vec![endless.usage(900, 0, 500); 3], &[RIGHT]);
    mend(&project, &model).ends("verified");
    let turns: Vec<_> = model.requests().into_iter().filter(|request| text(request).contains("Tools:")).collect();
    assert_eq!((turns.len(), &turns[0]["max_tokens"]), (1, &json!(500)));
}

#[test]
fn a_stream_that_breaks_off_is_asked_again_and_ends_no_turn() {
    let project = Project::calculator();
    let fix = edit("calc.py", "a - b", "a + b");
    let model = small(vec![fix.clone().cut(), fix], &[]);
    mend(&project, &model).ends("verified");
    assert!(!model.requests().iter().any(is_begun));
}

#[test]
fn a_pass_by_luck_is_not_kept() {
    let project = Project::calculator();
    let lucky = "python3 -m unittest || { grep -q 'a \\* b' calc.py && mkdir /tmp/luck; }";
    let model = small(Vec::new(), &["\n    return a * b\n```", RIGHT]);
    let ran = run(&project, &model, "fix the failing test", &["--check", lucky]).ends("verified");
    assert_eq!((proposed(&ran), project.read("calc.py").as_str()), (2, "def add(a, b):\n    return a + b\n"));
}

#[test]
fn a_rule_or_a_server_that_refuses_ends_the_rewrites() {
    let project = Project::calculator();
    let refusing = ScriptedModel::with(|_, request| match is_begun(request) {
        true => Turn::json(400, &json!({"error": {"message": "unknown field"}})),
        false => act("finish", json!({"answer": "Done."})),
    });
    assert_has(&mend(&project, &refusing).ends("failed").out, &["Going on without rewrites", "unknown field"]);

    project.settings("[permissions]\ndeny = [\"edit_file\"]\n");
    let ran = mend(&project, &small(Vec::new(), &[RIGHT, RIGHT])).ends("failed");
    assert_eq!((proposed(&ran), project.read("calc.py").as_str()), (1, BUGGY));
}
