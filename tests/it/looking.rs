//! What a person sees: a running task, `list`, `show` and `doctor`.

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
