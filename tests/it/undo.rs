//! Taking work back, and never losing the user's.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::json;

use crate::project::{BUGGY, Project, done, edit, fix};
use crate::record::{BACKENDS, PLACES, column, file, on_backend, refused, succeeds, unattended, with_json, workspace};
use crate::script::{bash, results};

#[test]
fn undo_steps_back_through_edits_and_commands_and_goes_to_any_snapshot() {
    for place in PLACES {
        let project = Project::committed(&[("calc.py", BUGGY), ("run.sh", "one\r\ntwo")]);
        fs::set_permissions(project.root.join("run.sh"), fs::Permissions::from_mode(0o750)).unwrap();
        let model = ScriptedModel::start(vec![fix(), bash("mkdir new; echo x > new/a; rm run.sh"), done()]);
        let ran = project.run(&model, &unattended(place)).ends("verified");
        let (task, folder) = (ran.task(), workspace(&ran));
        let undo =
            |to: &[&str]| succeeds(&project, &[&["undo", &task, "--json"], to].concat()).result()["restored"].take();

        assert_eq!(undo(&[]), json!(["new/a", "run.sh"]));
        let mode = folder.join("run.sh").metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((file(&ran, "run.sh").as_str(), mode, folder.join("new").exists()), ("one\r\ntwo", 0o750, false));
        assert_eq!(with_json(&project, &["show", &task]).result()["reason"], "review");
        assert_eq!((undo(&[]), file(&ran, "calc.py")), (json!(["calc.py"]), BUGGY.into()));
        refused(project.capstan(&["undo", &task]), 1, "no change to undo");
        refused(project.capstan(&["undo", &task, "--to", "99"]), 2, "no snapshot 99");
        assert_eq!(undo(&["--to", "2"]), json!(["calc.py", "new/a", "run.sh"]));
        assert_eq!((undo(&["--to", "2"]), file(&ran, "new/a")), (json!([]), "x\n".into()));
        undo(&["--to", "0"]);
        assert_eq!(succeeds(&project, &["diff", &task]).out + &project.git(&["diff", "HEAD", "--", "calc.py"]), "");
        with_json(&project, &["resume", &task, "again"]).ends("verified");
        assert!(model.requests().pop().unwrap().to_string().contains("The user undid changes"));
    }
}

#[test]
fn undo_in_place_stops_on_a_conflict_and_spares_untracked_files_and_later_commits() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![fix(), bash("echo x > ours"), done()]);
    let task = project.run(&model, &unattended(&["--in-place"])).ends("verified").task();
    ["untracked", "later"].iter().for_each(|path| project.write(path, "mine"));
    project.git(&["add", "later"]);
    project.git(&["commit", "-qm", "Later"]);
    project.write("calc.py", BUGGY.replace("a - b", "b + a"));
    refused(project.capstan(&["undo", &task, "--to", "0"]), 1, "calc.py");
    assert_eq!(project.git(&["status", "--short"]), " M calc.py\n?? ours\n?? untracked\n");

    project.write("calc.py", BUGGY.replace("a - b", "a + b"));
    succeeds(&project, &["undo", &task, "--to", "0"]);
    assert_eq!(
        project.git(&["status", "--short"]) + &project.git(&["log", "--format=%s"]),
        "?? untracked\nLater\nStart\n"
    );
}

#[test]
fn in_place_a_command_cannot_destroy_what_no_snapshot_holds() {
    let files = [(".gitignore", "*.db\ndata/\n"), ("a.db", "rows"), ("data/b", "rows"), ("calc.py", BUGGY)];
    let project = Project::committed(&files);
    project.write("draft", "untracked");
    let wreck = "echo x > a.db; rm -rf .git/* data/* .git .gitignore *";
    let model = ScriptedModel::start(vec![bash(wreck), bash(wreck), done()]);
    let ran = project.run(&model, &unattended(&["--in-place"]));
    assert!(!project.root.join("calc.py").exists(), "{ran:?}");
    succeeds(&project, &["undo", &ran.task(), "--to", "0"]);
    files.iter().for_each(|(path, text)| assert_eq!(project.read(path), *text));
    assert_eq!(project.git(&["status", "--short"]), "?? draft\n");
    project.git(&["fsck"]);
}

#[test]
fn from_a_worktree_git_can_be_read_and_nothing_of_the_checkout_written() {
    for backend in BACKENDS {
        let project = on_backend(Project::calculator(), backend);
        let wreck =
            format!("git commit -qam x; git branch -D main; cd '{}' && rm -rf .git/* calc.py", project.root.display());
        let read = bash("git log --format=%s; git status --short");
        let model = ScriptedModel::start(vec![fix(), read, bash(&wreck), done()]);
        project.run(&model, &unattended(&[])).ends("verified");
        assert!(results(&model)[1].starts_with("Start\n M calc.py\n"), "{backend}: {:?}", results(&model));
        assert_eq!(project.git(&["status", "--short"]) + &project.git(&["log", "--all", "--format=%s"]), "Start\n");
    }
}

#[test]
fn a_rewrite_loses_neither_unread_text_nor_the_users_edit() {
    let long: String = (0..20_000).map(|number| format!("line {number}\n")).collect();
    let project = Project::committed(&[("long.txt", &long), ("short.txt", "old\n")]);
    let short = project.root.join("short.txt");
    let model = ScriptedModel::with(move |turn, _| match turn {
        0 => Turn::calls(["long.txt", "short.txt"].map(|path| ("read_file", json!({"path": path})))),
        1 => {
            fs::write(&short, "mine\n").unwrap();
            Turn::calls(["long.txt", "short.txt"].map(|path| ("write_file", json!({"path": path, "content": "x"}))))
        }
        _ => done(),
    });
    project.run(&model, &["--in-place"]).ends("answered");
    assert!(results(&model)[2].contains("not read all") && results(&model)[3].contains("changed since"));
    assert_eq!((project.read("long.txt"), project.read("short.txt")), (long, "mine\n".into()));
}

#[test]
fn no_byte_outside_an_edit_changes_on_its_way_to_the_checkout() {
    let project = Project::committed(&[("windows.txt", "\u{feff}one\r\ntwo\r\nend")]);
    project.write("gbk.txt", b"\xb1\xa8\xbc\xdb\nrate = 1\n");
    let gbk = json!({"path": "gbk.txt", "old_text": "rate = 1", "new_text": "中 = 2", "encoding": "gbk"});
    let turns = vec![edit("windows.txt", "one\ntwo", "one\nnew\ntwo"), Turn::call("edit_file", gbk), done()];
    let task = project.run(&ScriptedModel::start(turns), &unattended(&[])).ends("verified").task();
    succeeds(&project, &["merge", &task]);
    assert_eq!(project.read("windows.txt"), "\u{feff}one\r\nnew\r\ntwo\r\nend");
    assert_eq!(fs::read(project.root.join("gbk.txt")).unwrap(), b"\xb1\xa8\xbc\xdb\n\xd6\xd0 = 2\n");
}

#[test]
fn an_edit_made_after_a_background_command_has_stopped_stays_the_users() {
    let project = Project::calculator();
    let mine = project.root.join("mine");
    let model = ScriptedModel::with(move |turn, _| match turn {
        0 => Turn::call("run_command", json!({"command": "sleep 600", "background": true})),
        1 => Turn::call("read_background", json!({"id": 1, "stop": true})),
        2 => fix(),
        _ => fs::write(&mine, "mine").map(|()| done()).unwrap(),
    });
    let ran = project.run(&model, &unattended(&["--in-place"])).ends("verified");
    assert_eq!(ran.result()["changed"], json!(["calc.py"]), "{}", column(&project, "failure"));
}

#[test]
fn submodules_and_sparse_checkouts_go_through_diff_undo_and_merge() {
    for backend in BACKENDS {
        let library = Project::calculator();
        let project = on_backend(Project::committed(&[("in/a", "a\n"), ("out/b", "b\n")]), backend);
        project.git(&[
            "-c",
            "protocol.file.allow=always",
            "submodule",
            "-q",
            "add",
            library.root.to_str().unwrap(),
            "lib",
        ]);
        project.git(&["commit", "-qm", "Add lib"]);
        project.git(&["sparse-checkout", "set", "in"]);
        drop(library);
        let command = bash("git status --short && test ! -e out && echo more >> in/a");
        let model = ScriptedModel::start(vec![command, edit("lib/calc.py", "a - b", "a + b"), done()]);
        let ran = project.run(&model, &["--auto", "--check", "cd lib && python3 -m unittest"]).ends("verified");
        let task = ran.task();
        assert_eq!(results(&model)[0].trim(), "[exit code 0]");
        fs::write(project.home.join("patch"), succeeds(&project, &["diff", &task]).out).unwrap();
        project.git(&["apply", "--check", "../home/patch"]);
        succeeds(&project, &["undo", &task]);
        assert_eq!(file(&ran, "lib/calc.py"), BUGGY);
        succeeds(&project, &["undo", &task, "--to", "2"]);
        succeeds(&project, &["merge", &task]);
        assert_eq!(project.git(&["status", "--short"]), " M in/a\n m lib\n");
        assert!(project.read("lib/calc.py").contains("a + b") && !project.root.join("out").exists());
    }
}

#[test]
fn discard_and_retention_free_the_workspace_but_keep_the_audit_and_unmerged_work() {
    let project = Project::calculator();
    let run = || project.run(&ScriptedModel::start(vec![fix(), done()]), &unattended(&[])).ends("verified");
    let (discarded, unmerged, merged, edited) = (run(), run(), run(), run());
    succeeds(&project, &["discard", &discarded.task()]);
    refused(project.capstan(&["resume", &discarded.task()]), 2, "discarded");
    [&merged, &edited].iter().for_each(|ran| drop(succeeds(&project, &["merge", &ran.task()])));
    fs::write(workspace(&edited).join("by-hand"), "more").unwrap();
    project.settings("retention_days = 0");
    project.run(&ScriptedModel::start(vec![done()]), &[]).ends("answered");

    let git = project.git(&["worktree", "list"]) + &project.git(&["branch"]);
    for (ran, stays) in [(discarded, false), (unmerged, true), (merged, false), (edited, true)] {
        assert_eq!([project.state().join("tasks").join(ran.task()).exists(), git.contains(&ran.task())], [stays; 2]);
        assert!(succeeds(&project, &["audit", &ran.task()]).out.contains("edit_file"));
    }
}

#[test]
fn in_place_undo_restores_what_a_check_overwrote_and_can_itself_be_undone() {
    let check = "echo $RANDOM$RANDOM | tee draft.txt report.txt; echo '# formatted' >> notes.md";
    for turns in [vec![fix(), done()], vec![done()]] {
        let project = Project::committed(&[("calc.py", BUGGY), ("notes.md", "Sums.\n")]);
        project.write("draft.txt", "my only copy\n");
        let ran = project.run(&ScriptedModel::start(turns), &["--in-place", "--check", check]).ends("verified");
        assert!(!ran.result()["changed"].to_string().contains("draft.txt"), "{ran:?}");
        let overwritten = project.read("draft.txt");

        succeeds(&project, &["undo", &ran.task()]);
        assert_eq!(
            ["draft.txt", "notes.md", "calc.py"].map(|it| project.read(it)),
            ["my only copy\n", "Sums.\n", BUGGY]
        );
        assert_eq!(project.read("report.txt"), overwritten);
        let before_the_undo = ran.result()["changed"].as_array().unwrap().len() + 1;
        succeeds(&project, &["undo", &ran.task(), "--to", &before_the_undo.to_string()]);
        assert_eq!(project.read("draft.txt"), overwritten);
    }
}

#[test]
fn in_place_undo_takes_back_a_checks_rewrite_of_the_tasks_file_and_spares_the_users_later_edit() {
    let project = Project::committed(&[("calc.py", BUGGY), ("notes.md", "Sums.\n")]);
    let check = "echo 'add = lambda a, b: a + b' > calc.py; echo Formatted. > notes.md";
    let ran = project.run(&ScriptedModel::start(vec![fix(), done()]), &["--in-place", "--check", check]);
    project.write("notes.md", "Mine.\n");
    succeeds(&project, &["undo", &ran.task(), "--to", "0"]);
    assert_eq!(["calc.py", "notes.md"].map(|it| project.read(it)), [BUGGY, "Mine.\n"]);
}
