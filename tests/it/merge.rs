//! The checkout is the user's: what a task starts from, and how its work gets there.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use capstan_testkit::ScriptedModel;
use serde_json::json;

use crate::project::{BUGGY, Project, Ran, TEST, done, edit, fix};
use crate::script::{assert_has, bash, read, results, write};

fn fixed(project: &Project) -> Ran {
    project.run(&ScriptedModel::start(vec![fix(), done()]), &[]).ends("verified")
}

/// A checkout with a stash, a staged change, an unstaged one on top of it and an untracked file.
fn dirty() -> Project {
    let project = Project::committed(&[("calc.py", BUGGY), ("test_calc.py", TEST), ("notes.txt", "committed\n")]);
    project.write("notes.txt", "stashed\n");
    project.git(&["stash", "-q"]);
    project.write("notes.txt", "staged\n");
    project.git(&["add", "notes.txt"]);
    project.write("notes.txt", "unstaged\n");
    project.write("loose.txt", "untracked\n");
    project
}

/// The files at the root, the index, the stash and the head, byte for byte.
fn belongings(project: &Project) -> Vec<(String, Option<Vec<u8>>)> {
    let names = fs::read_dir(&project.root).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let git = ["index", "HEAD", "config", "refs/stash", "logs/refs/stash", "refs/heads/main"];
    let mut names: Vec<String> = names.chain(git.map(|name| format!(".git/{name}"))).collect();
    names.sort();
    names.into_iter().map(|name| (name.clone(), fs::read(project.root.join(name)).ok())).collect()
}

#[test]
fn a_task_starts_from_a_dirty_checkout_and_leaves_it_alone_until_merge() {
    let project = dirty();
    let before = belongings(&project);
    let model = ScriptedModel::start(vec![read("notes.txt"), bash("cat loose.txt; git status -s"), fix(), done()]);
    let ran = project.run(&model, &["--auto"]).ends("verified");
    assert_has(&results(&model).join("\n"), &["unstaged", "untracked"]);
    assert_eq!(project.then("diff", &ran, &[]).result()["changed"], json!(["calc.py"]));
    project.then("show", &ran, &[]).exits(0);
    assert_eq!(belongings(&project), before);

    let merged = project.then("merge", &ran, &[]).exits(0).result();
    assert_eq!((&merged["merged"], &merged["warnings"]), (&json!(["calc.py"]), &json!([])));
    let differing = belongings(&project).into_iter().filter(|file| !before.contains(file));
    assert_eq!(differing.map(|(name, _)| name).collect::<Vec<_>>(), ["calc.py"]);
}

#[test]
fn git_apply_takes_the_diff() {
    let project = dirty();
    project.write("dos.txt", "one\r\ntwo");
    let changes = bash("rm loose.txt; chmod +x calc.py; printf '\\0\\377' > blob.bin");
    let turns = vec![fix(), changes, edit("dos.txt", "one", "1"), write("新 folder/a b.txt", "new"), done()];
    let ran = project.run(&ScriptedModel::start(turns), &["--auto", "--check", "true"]).ends("verified");
    let patch = project.home.join("task.patch");
    fs::write(&patch, project.command(&["diff", &ran.task()]).output().unwrap().stdout).unwrap();
    project.git(&["apply", patch.to_str().unwrap()]);

    let result = ran.result();
    assert_eq!(result["changed"], json!(["blob.bin", "calc.py", "dos.txt", "loose.txt", "新 folder/a b.txt"]));
    let file = |path: &Path| Some((fs::read(path).ok()?, path.metadata().ok()?.permissions().mode() & 0o100));
    for path in result["changed"].as_array().unwrap().iter().map(|path| path.as_str().unwrap()) {
        let workspace = Path::new(result["workspace"].as_str().unwrap());
        assert_eq!(file(&project.root.join(path)), file(&workspace.join(path)), "{path}");
    }
}

#[test]
fn merge_works_beside_later_changes_and_says_that_the_checkout_moved() {
    let project = Project::committed(&[("calc.py", &format!("# Sums\n\n\n\n\n{BUGGY}")), ("test_calc.py", TEST)]);
    let ran = fixed(&project);
    project.write("later.txt", "committed meanwhile\n");
    project.git(&["add", "."]);
    project.git(&["commit", "-qm", "Later"]);
    project.write("calc.py", project.read("calc.py").replace("Sums", "Mine"));
    assert_has(&project.capstan(&["merge", &ran.task()]).exits(0).out, &["has moved", "later.txt"]);
    assert_has(&project.read("calc.py"), &["# Mine", "a + b"]);
    assert_eq!(project.git(&["status", "--short"]), " M calc.py\n");
}

#[test]
fn a_conflict_changes_nothing_and_names_the_file() {
    let project = dirty();
    let ran =
        project.run(&ScriptedModel::start(vec![write("added.txt", "new\n"), fix(), done()]), &[]).ends("verified");
    project.write("calc.py", BUGGY.replace("a - b", "sum([a, b])"));
    let before = belongings(&project);
    assert_has(&project.then("merge", &ran, &[]).exits(1).err, &["calc.py", "hint:"]);
    assert_eq!(belongings(&project), before);

    project.write("calc.py", BUGGY);
    assert_eq!(project.then("merge", &ran, &[]).exits(0).result()["merged"], json!(["added.txt", "calc.py"]));
}

#[test]
fn merge_commits_only_the_tasks_files_with_the_users_hooks_and_identity() {
    let project = dirty();
    project.write(".git/hooks/commit-msg", "#!/bin/sh\nprintf '\\nHooked: yes\\n' >> \"$1\"\n");
    fs::set_permissions(project.root.join(".git/hooks/commit-msg"), fs::Permissions::from_mode(0o755)).unwrap();
    project.then("merge", &fixed(&project), &["--commit"]).exits(0);
    assert_has(&project.git(&["log", "-1", "--format=%an %B"]), &["Tester fix the failing test", "Hooked: yes"]);
    assert_eq!(project.git(&["show", "--name-only", "--format="]), "calc.py\n");
    assert_eq!(project.git(&["status", "--short"]), "MM notes.txt\n?? loose.txt\n");
}

#[test]
fn merging_unverified_work_says_so() {
    let project = Project::committed(&[("calc.py", BUGGY)]);
    let ran = project.run(&ScriptedModel::start(vec![fix(), done()]), &[]).ends("review");
    assert_has(&project.capstan(&["merge", &ran.task()]).exits(0).out, &["not verified"]);
}

#[test]
fn discard_leaves_no_worktree_or_branch() {
    let project = dirty();
    let git_state = || (belongings(&project), project.git(&["for-each-ref"]), project.git(&["worktree", "list"]));
    let before = git_state();
    let ran = fixed(&project);
    assert_has(&project.git(&["branch"]), &[&ran.task()]);
    project.then("discard", &ran, &[]).exits(0);
    assert_eq!(git_state(), before);
    assert!(!Path::new(ran.result()["workspace"].as_str().unwrap()).exists());
    for verb in ["resume", "merge", "diff"] {
        assert_has(&project.then(verb, &ran, &[]).exits(2).err, &["discarded"]);
    }
}

#[test]
fn in_place_serves_a_folder_with_no_git_or_no_commit() {
    for git in [false, true] {
        let project = Project::plain(&[("calc.py", BUGGY), ("test_calc.py", TEST)]);
        if git {
            project.git(&["init", "-q"]);
        }
        let model = ScriptedModel::start(vec![fix(), done()]);
        assert_has(&project.run(&model, &[]).exits(2).err, &["--in-place"]);
        let ran = project.run(&model, &["--in-place"]).ends("verified");
        assert_eq!((&ran.result()["workspace"], &ran.result()["changed"]), (&json!(project.root), &json!(["calc.py"])));
        assert_has(&project.capstan(&["diff", &ran.task()]).out, &["+    return a + b"]);
        project.then("discard", &ran, &[]).exits(0);
        assert_has(&project.read("calc.py"), &["a + b"]);
        assert_eq!(project.root.join(".git").exists(), git);
    }
}
