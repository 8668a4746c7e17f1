//! What a person sees: a running task, `list`, `show`, `doctor` and the help.

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};

use crate::project::{Project, Ran, done, fix};
use crate::script::{assert_has, bash, read, write};

#[test]
fn a_person_sees_the_plan_each_call_the_diff_and_what_to_do_next() {
    let plan = Turn::call("plan", json!({"steps": ["Look around", "Mend add"]}));
    let model = ScriptedModel::start(vec![plan, read("calc.py"), done(), fix(), Turn::text("It adds now.")]);
    let project = Project::calculator();
    let ran = project.request(&model, &["fix the failing test"]).exits(0);
    let task = project.capstan(&["list", "--json"]).task();
    let both = ["1. Look around", "2. Mend add", "It adds now.", "verified", &format!("capstan merge {task}")];
    assert_has(&ran.out, &both);
    assert_has(&ran.out, &["read_file calc.py", "edit_file calc.py", "1 test passed", "+    return a + b"]);
    assert!(!ran.out.contains('\x1b'), "a pipe gets no colour");
    assert_has(&project.capstan(&["show", &task]).exits(0).out, &both);
}

#[test]
fn a_pause_offers_always_only_where_a_rule_can_cover_the_call() {
    for (command, is_offered) in [("touch x", true), ("git push", false)] {
        let project = Project::calculator();
        let ran = project.request(&ScriptedModel::start(vec![bash(command)]), &["do it"]).exits(3);
        let task = project.capstan(&["list", "--json"]).task();
        assert_eq!(ran.out.contains(&format!("capstan approve {task} --always")), is_offered, "{ran:#?}");
    }
}

#[test]
fn a_call_that_an_answer_ends_is_shown_by_its_name() {
    let model = ScriptedModel::start(vec![bash("touch x"), done()]);
    let project = Project::calculator();
    let task = project.run(&model, &[]).ends("approval").task();
    assert_has(&project.capstan(&["deny", &task]).exits(0).out, &["✗ run_command touch x"]);
}

#[test]
fn a_blocked_call_is_shown_with_the_reason_of_its_hook() {
    let project = Project::calculator();
    project.settings("[[hooks]]\nwhen = 'before_call'\ncommand = 'echo Not today.; exit 1'\n");
    let ran = project.request(&ScriptedModel::start(vec![bash("ls"), done()]), &["look"]).exits(0);
    assert_has(&ran.out, &["did not run: Not today."]);
}

#[test]
fn a_missing_model_or_tool_names_the_way_to_get_one() {
    let project = Project::calculator();
    for (arguments, hint) in
        [(&["run", "do it"][..], "run `capstan` in"), (&["mcp", "call", "trigger_build"], "--enable")]
    {
        assert_has(&project.capstan(arguments).exits(2).err, &[hint]);
    }
}

#[test]
fn the_help_of_every_command_describes_each_argument() {
    let project = Project::plain(&[]);
    let (mut commands, mut bare, mut seen) = (vec![String::new()], Vec::new(), 0);
    while let Some(command) = commands.pop() {
        let help = project.capstan(&command.split_whitespace().chain(["-h"]).collect::<Vec<_>>()).exits(0).out;
        for (heading, body) in help.split("\n\n").filter_map(|section| section.split_once(":\n")) {
            for (name, about) in entries(body) {
                seen += 1;
                if heading == "Commands" && name != "help" {
                    commands.push(format!("{command} {name}"));
                }
                if about.is_empty() || about.starts_with('[') {
                    bare.push(format!("{command} {name}"));
                }
            }
        }
    }
    assert!(bare.is_empty() && seen > 300, "of {seen}: {bare:#?}");
}

/// The names in a section of the help, each with its description, which may start on the next line.
fn entries(section: &str) -> Vec<(&str, String)> {
    let mut entries: Vec<(&str, String)> = Vec::new();
    for line in section.lines() {
        match entries.last_mut() {
            Some((_, about)) if line.starts_with("        ") => about.push_str(line.trim()),
            _ => {
                let (name, about) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
                entries.push((name, about.trim().into()));
            }
        }
    }
    entries
}

#[test]
fn escape_sequences_from_the_model_are_shown_and_not_obeyed() {
    let odd = "x\x1b[2Jy\u{9b}z\rw\u{202e}";
    let model = ScriptedModel::start(vec![
        Turn::call("plan", json!({"steps": [odd]})).saying(format!("{odd}\n{odd}")),
        Turn::call(odd, json!({"path": odd})),
        write(&format!("{odd}.txt"), odd),
        bash(&format!("touch '{odd}'")),
        Turn::call("ask_user", json!({"question": odd})),
        Turn::text(odd),
    ]);
    let project = Project::calculator();
    let first = project.request(&model, &[odd, "--check", "true"]).exits(3);
    let task = project.capstan(&["list", "--json"]).task();
    let later = [&["approve", &task][..], &["approve", &task], &["show", &task], &["list"], &["merge", &task]];
    for Ran { out, err, .. } in [first].into_iter().chain(later.map(|arguments| project.capstan(arguments))) {
        assert_has(&out, &["x\\u{1b}[2Jy"]);
        assert!(!(out.clone() + &err).contains(['\x1b', '\u{9b}', '\r', '\u{202e}']), "{out:?} {err:?}");
    }
}

#[test]
fn list_shows_each_task_newest_first_and_hides_discarded_ones() {
    let project = Project::calculator();
    assert_has(&project.capstan(&["list"]).exits(0).out, &["capstan run"]);
    let [answered, paused] = [done(), bash("touch x")].map(|turn| project.run(&ScriptedModel::start(vec![turn]), &[]));
    let listed = |more: &[&str]| -> Value {
        let rows = project.capstan(&[&["list", "--json"], more].concat()).lines();
        rows.iter().map(|row| json!([row["task"], row["outcome"], row["reason"]])).collect()
    };
    let rows = json!([[paused.task(), "paused", "approval"], [answered.task(), "answered", null]]);
    assert_eq!(listed(&[]), rows);
    assert_has(&project.capstan(&["list"]).out, &["paused (approval)", "my 项目", "fix the failing test"]);
    project.then("discard", &answered, &[]).exits(0);
    assert_eq!((listed(&[]), listed(&["--all"])), (json!([rows[0]]), rows));
}

#[test]
fn doctor_warns_of_a_check_whose_program_is_not_installed() {
    let project = Project::calculator();
    for (check, status) in [("absent-runner test", "warning"), ("cd . && make", "ok"), ("CI=1 make", "ok")] {
        project.settings(&format!("checks = ['{check}']"));
        let lines = project.capstan(&["doctor", "--json"]).lines();
        assert_eq!(lines.iter().find(|line| line["check"] == "checks").unwrap()["status"], status, "{check}");
    }
}

#[test]
fn doctor_tries_each_part_and_names_the_one_that_is_wrong() {
    let project = Project::calculator();
    let [good, overloaded] = [done(), Turn::status(503, None)].map(|turn| ScriptedModel::start(vec![turn]));
    let on = |model: &ScriptedModel| format!("model = \"compatible/scripted\"\nbase_url = \"{}\"\n", model.url());
    for (settings, wrong, detail) in [
        (on(&good), None, "unittest"),
        (on(&overloaded), Some("model"), "does not answer"),
        (String::new(), Some("model"), "CAPSTAN_MODEL"),
        ("modle = \"x\"\n".into(), Some("settings"), "capstan.toml"),
    ] {
        project.settings(&settings);
        let ran = project.capstan(&["doctor", "--json"]).exits(i32::from(wrong.is_some()));
        let errors: Vec<_> = ran.lines().into_iter().filter(|line| line["status"] == "error").collect();
        assert_eq!(errors.iter().map(|line| &line["check"]).collect::<Vec<_>>(), wrong.as_slice(), "{ran:#?}");
        assert_has(&ran.out, &[detail]);
    }
}
