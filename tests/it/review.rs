//! `capstan review`: what it reviews, and what it makes of the model's findings.

mod counterparts;
mod large;
mod rules;
mod tools;
mod written;

use std::fs::File;

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};

use crate::mock::{Mock, Reply};
use crate::project::{BUGGY, Project, Ran, done, fix};
use crate::script::{assert_has, heard};

pub const FIXED: &str = "def add(a, b):\n    return a + b\n";

pub fn finding(path: &str, line: usize, severity: &str, message: &str) -> Value {
    json!({"path": path, "line": line, "severity": severity, "message": message})
}

pub fn finds(findings: &[Value]) -> Turn {
    Turn::call("report_findings", json!({"findings": findings}))
}

pub fn remark() -> ScriptedModel {
    ScriptedModel::start(vec![finds(&[finding("calc.py", 2, "high", "It subtracts.")])])
}

/// With a bug on line 2 of calc.py that is not committed.
pub fn changed() -> Project {
    let project = Project::committed(&[("calc.py", FIXED)]);
    project.write("calc.py", BUGGY);
    project
}

impl Project {
    pub fn drafting(&self, model: &ScriptedModel, arguments: &[&str]) -> std::process::Command {
        let mut command = self.command(arguments);
        command.env("CAPSTAN_MODEL", "compatible/scripted").env("CAPSTAN_BASE_URL", model.url());
        command
    }

    pub fn draft(&self, model: &ScriptedModel, arguments: &[&str]) -> Ran {
        self.drafting(model, arguments).output().unwrap().into()
    }

    #[track_caller]
    pub fn review(&self, model: &ScriptedModel, arguments: &[&str]) -> Value {
        self.draft(model, &[&["review", "--json"], arguments].concat()).exits(0).result()
    }

    /// Commits everything, and returns the hash.
    pub fn commit_all(&self, message: &str) -> String {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", message, "--allow-empty"]);
        self.git(&["rev-parse", "HEAD"]).trim().into()
    }
}

#[test]
fn every_way_to_name_a_change_gets_the_same_review() {
    let (project, model) = (changed(), remark());
    let expected = json!([finding("calc.py", 2, "high", "It subtracts.")]);
    let (patch, file) = (project.git(&["diff"]), project.home.join("change.patch"));
    let uncommitted = project.review(&model, &[]);
    assert_eq!((&uncommitted["findings"], &uncommitted["head"]), (&expected, &Value::Null));
    assert_has(&heard(&model), &["File: calc.py", "2 -     return a + b", "2 +     return a - b"]);

    let wide = |text: &str| [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let plain =
        "--- calc.py.orig\t2026-01-01\n+++ calc.py\t2026-01-02\n@@ -2 +2 @@\n-    return a + b\n+    return a - b\n";
    let saved: [Vec<u8>; 6] = [
        patch.clone().into(),
        patch.replace('\n', "\r\n").into(),
        format!("\u{feff}{patch}").into(),
        wide(&patch.replace('\n', "\r\n")),
        project.git(&["diff", "--no-prefix"]).into(),
        plain.into(),
    ];
    for bytes in saved {
        std::fs::write(&file, &bytes).unwrap();
        assert_eq!(project.review(&model, &[file.to_str().unwrap()])["findings"], expected, "{bytes:?}");
    }
    let piped = project.drafting(&model, &["review", "-", "--json"]).stdin(File::open(&file).unwrap()).output();
    assert_eq!(Ran::from(piped.unwrap()).exits(0).result()["findings"], expected);

    project.git(&["switch", "-qc", "topic"]);
    let head = project.commit_all("Subtract instead");
    project.git(&["switch", "-q", "main"]);
    project.write("later.py", "on_main = 1\n");
    project.commit_all("Go on");
    project.git(&["switch", "-q", "topic"]);
    for arguments in [&["topic"][..], &["main..topic"], &["main..."], &["--base", "main"], &["topic", "--base", "main"]]
    {
        let review = project.review(&model, arguments);
        assert_eq!((&review["findings"], &review["head"], &review["files"]), (&expected, &json!(head), &json!(1)));
        assert_has(&heard(&model), &["> Subtract instead"]);
    }
}

#[test]
fn files_that_a_recursive_diff_only_names_are_told() {
    let files = [("old/calc.py", FIXED), ("new/calc.py", BUGGY), ("new/more.py", "x = 1\n")];
    let project = Project::plain(&[&files[..], &[("old/logo", "\0a"), ("new/logo", "\0b")]].concat());
    project.write("all.patch", project.program("diff").args(["-ru", "old", "new"]).output().unwrap().stdout);
    let review = project.review(&remark(), &["all.patch"]);
    assert_eq!(review["findings"][0]["path"], "calc.py");
    assert_has(&review["notes"].to_string(), &["Not reviewed", "Only in new: more.py", "new/logo"]);
}

#[test]
fn a_task_is_reviewed_by_its_own_model() {
    let model = ScriptedModel::start(vec![fix(), done(), finds(&[finding("calc.py", 2, "low", "Fine.")])]);
    let project = Project::calculator();
    let ran = project.run(&model, &[]).ends("verified");
    assert_eq!(project.then("review", &ran, &[]).exits(0).result()["findings"][0]["message"], "Fine.");
    assert_has(&heard(&model), &["2 +     return a + b"]);
}

#[test]
fn a_pull_request_is_read_from_its_forge_and_nothing_is_posted() {
    let (project, model) = (changed(), remark());
    let (patch, base) = (project.git(&["diff"]), project.git(&["rev-parse", "HEAD"]).trim().to_owned());
    let forge = Mock::start(move |asked| match asked.path() {
        "/api/v1/repos/acme/calc/pulls/7.diff" => Reply::of("text/plain", patch.clone()),
        _ => Reply::json(json!({"title": "Speed up add", "body": null, "html_url": "x",
            "base": {"ref": "main", "sha": base}, "head": {"ref": "topic", "sha": "f".repeat(40)}})),
    });
    project.settings(&format!("[services.gitea]\nurl = '{}'\nrepository = 'acme/calc'", forge.url));
    for arguments in [&["--pr", "7"][..], &["#7"], &[&format!("{}/acme/calc/pulls/7", forge.url)]] {
        let review = project.review(&model, arguments);
        assert_eq!((&review["head"], &review["findings"][0]["line"]), (&json!("f".repeat(40)), &json!(2)));
        assert_has(&heard(&model), &["> Speed up add"]);
    }
    assert!(forge.asked().iter().all(|asked| asked.method == "GET"));
}

#[test]
fn findings_off_the_changed_lines_are_set_aside_and_counted() {
    let project = Project::committed(&[("calc.py", FIXED), ("cut.py", "a\ncheck()\nb\n"), ("gone.py", "x\ny\n")]);
    project.write("calc.py", BUGGY);
    project.write("cut.py", "a\nb\n");
    std::fs::remove_file(project.root.join("gone.py")).unwrap();
    let kept = [("calc.py", 2), ("cut.py", 2), ("gone.py", 2)];
    let off = [("calc.py", 1), ("calc.py", 0), ("calc.py", 99), ("cut.py", 1), ("other.py", 2)];
    let all: Vec<_> = kept.iter().chain(&off).map(|(path, line)| finding(path, *line, "low", "Hm.")).collect();
    let review = project.review(&ScriptedModel::start(vec![finds(&all)]), &[]);
    let mut expected = json!(all[..3]);
    expected[2]["deleted"] = json!(true);
    assert_eq!((&review["findings"], &review["set_aside"]), (&expected, &json!(5)));
    assert_has(review["summary"].as_str().unwrap(), &["3 findings in 3 changed files", "no changed line: 5 findings"]);
}

#[test]
fn renames_binaries_line_endings_and_odd_paths_are_reviewed_or_named() {
    let long: String = (1..=20).map(|line| format!("line {line}\n")).collect();
    let project = Project::committed(&[("src/old.py", &long), ("same.py", "x = 1\n"), ("win.py", "a\r\nb\r\n")]);
    project.git(&["switch", "-qc", "topic"]);
    project.git(&["mv", "src/old.py", "src/新 名.py"]);
    project.git(&["mv", "same.py", "moved.py"]);
    project.write("src/新 名.py", long.replace("line 2\n", "line two\n"));
    project.write("win.py", "a\r\nB\r\n");
    project.write("say \"hi\".py", "x\nhi()");
    project.write("gbk.txt", b"\n\xd6\xd0\n");
    project.write("logo 图.png", b"\x89PNG\0\0");
    let paths = ["gbk.txt", "say \"hi\".py", "src/新 名.py", "win.py"];
    let findings = paths.map(|path| finding(path, 2, "low", "Hm."));
    let model = ScriptedModel::start(vec![finds(&findings)]);
    let uncommitted = project.review(&model, &[]);
    project.commit_all("Rename");
    let file = project.home.join("mail.patch");
    project.git(&["format-patch", "-1", &format!("--output={}", file.display())]);
    for review in [uncommitted, project.review(&model, &["topic"]), project.review(&model, &[file.to_str().unwrap()])] {
        assert_eq!(review["findings"], json!(findings));
        let skipped = review["skipped"].as_array().unwrap();
        assert!(skipped.contains(&json!({"path": "logo 图.png", "why": "binary"})), "{skipped:?}");
        assert!(skipped.contains(&json!({"path": "moved.py", "why": "no line changed"})), "{skipped:?}");
    }
    assert_has(&heard(&model), &["(was src/old.py)", "2 + B\n", "2 + \\xd6\\xd0"]);
}

#[test]
fn a_small_models_reply_is_read_in_any_form_but_never_mistaken_for_clean() {
    let project = changed();
    let one = r#"{"path": "calc.py", "line": 2, "severity": "high", "message": "It subtracts."}"#;
    let schema =
        format!(r#"{{"thought": "", "action": {{"tool": "report_findings", "arguments": {{"findings": [{one}]}}}}}}"#);
    let loose =
        r#"{"Issues": [{"file": "b/calc.py", "line": "1-2", "severity": "Major", "comment": "It subtracts."}]}"#;
    for (reply, mode, found) in [
        (Turn::text(schema), "schema", Some(1)),
        (
            Turn::text(format!(
                "<tool_call>{{\"name\": \"report_findings\", \"arguments\": {{\"findings\": [{one}]}}}}</tool_call>"
            )),
            "text",
            Some(1),
        ),
        (Turn::text(format!("Here it is:\n```json\n[{one}]\n```\nThanks.")), "native", Some(1)),
        (Turn::text(loose), "native", Some(1)),
        (Turn::call("report_findings", json!({"findings": format!("[{one}]")})), "native", Some(1)),
        (Turn::text("Findings:\n- calc.py:2: high: It subtracts."), "native", Some(1)),
        (Turn::text("No issues found."), "native", Some(0)),
        (Turn::text("No issues found, except that it subtracts."), "native", None),
        (Turn::text("The default x = [] is shared."), "native", None),
        (Turn::text(format!("{{\"findings\": [{one}, {{\"path\": ")), "native", None),
        (Turn::call("report_findings", json!({})), "native", None),
    ] {
        let model = ScriptedModel::start(vec![reply]);
        let ran = project.draft(&model, &["review", "--json", "--tool-calls", mode]).exits(i32::from(found.is_none()));
        let expected = vec![finding("calc.py", 2, "high", "It subtracts."); found.unwrap_or(0)];
        assert_eq!((&ran.result()["findings"], &ran.result()["complete"]), (&json!(expected), &json!(found.is_some())));
        assert_eq!(model.requests()[0]["response_format"].is_object(), mode == "schema");
    }
}

#[test]
fn the_exit_status_follows_the_chosen_severity() {
    let (project, model) = (changed(), remark());
    for (least, status) in [("critical", 0), ("high", 3), ("low", 3), ("grave", 2)] {
        project.draft(&model, &["review", "--fail-on", least]).exits(status);
    }
}

#[test]
fn wrong_requests_and_forbidden_ones_reach_no_model() {
    let (project, model) = (changed(), remark());
    let patch = project.git(&["diff"]);
    project.write("prose.patch", "Dear team,\n");
    project.write("cut.patch", &patch[..patch.rfind("+    return").unwrap()]);
    let plain = "--- old.py\n+++ new.py\n@@ -7 +7 @@\n-a\n+b\n";
    project.write("longer.patch", format!("{patch}+uncounted\n"));
    project.write("mixed.patch", format!("{patch}{plain}"));
    project.write("parted.patch", format!("{plain}\nA remark.\n@@ -9 +9 @@\n-c\n+d\n"));
    project.write("wide.patch", format!("diff --git{}\n", " a/f b/f".repeat(100_000)));
    for (arguments, cause) in [
        (&["nowhere"][..], "no file, commit or task"),
        (&["prose.patch"], "cannot read prose.patch as a patch"),
        (&["cut.patch"], "cannot read cut.patch as a patch"),
        (&["longer.patch"], "line 9 belongs to no hunk"),
        (&["mixed.patch"], "line 11 belongs to no hunk"),
        (&["parted.patch"], "cannot read parted.patch as a patch"),
        (&["wide.patch"], "line is over 33 KiB"),
        (&["--diff", "absent.patch"], "cannot read absent.patch"),
        (&["main"], "has no commit that main lacks"),
        (&["absent..main"], "absent names no commit"),
        (&["--json", "--format", "sarif"], "disagree"),
    ] {
        assert_has(&project.draft(&model, &[&["review"], arguments].concat()).exits(2).err, &[cause, "hint:"]);
    }
    project.write("../policy.toml", "max_budget = 1000\n");
    let mut costly = project.drafting(&model, &["review", "--budget", "2000"]);
    assert_has(&Ran::from(costly.env("CAPSTAN_POLICY", "../policy.toml").output().unwrap()).exits(2).err, &["policy"]);
    assert_eq!(Project::calculator().review(&model, &[])["summary"], "Nothing to review.");
    assert_eq!(model.count(), 0);
}

#[test]
fn what_a_review_costs_is_told_and_kept_in_the_journal() {
    let project = changed();
    assert_eq!(project.review(&remark(), &[])["usage"], json!({"input": 100, "cached": 0, "output": 10}));
    let task = project.capstan(&["list", "--json"]).exits(0).task();
    let shown = project.capstan(&["show", &task, "--json"]).ends("answered").result();
    assert_eq!((&shown["usage"]["input"], &shown["spending"][0]["stage"]), (&json!(100), &json!("review")));
    assert_has(&project.capstan(&["list"]).out, &["Review the uncommitted changes"]);
    project.capstan(&["audit", "verify"]).exits(0);
    project.capstan(&["discard", &task]).exits(0);
    assert_eq!(project.read("calc.py"), BUGGY);
}
