use capstan_workspace::Error;

use crate::fixture::{AWKWARD, AWKWARD_EDITS, Fixture, INIT};
use crate::undo::replace;

fn hook(name: &str, body: &str) -> String {
    format!("mkdir -p .git/hooks; printf '#!/bin/sh\\n%s\\n' '{body}' > .git/hooks/{name}; chmod +x .git/hooks/{name}")
}

#[test]
fn only_the_tasks_changes_are_committed_even_within_one_file() {
    for in_place in [false, true] {
        let fixture = Fixture::new("seq 9 > f; echo o > other");
        fixture.sh(&format!(
            "{}; echo staged > other; git add .; {}; echo u > untracked",
            replace(5, "staged"),
            replace(9, "unstaged")
        ));
        fixture.sh(&hook("commit-msg", "echo Hooked >> \"$1\""));
        let mut task = fixture.task(in_place);
        let tree = task.does(&format!("{}; echo n > new", replace(1, "task")));
        let commit = task.ws.merge(&tree, Some("--Fix 报价")).unwrap().commit.unwrap();
        assert_eq!(fixture.sh("git log -1 --format='%H %an %B'").trim(), format!("{commit} Tester --Fix 报价\nHooked"));
        let versions = fixture.sh("git show HEAD:f | xargs; git show :f | xargs; xargs < f");
        assert_eq!(versions, "task 2 3 4 5 6 7 8 9\ntask 2 3 4 staged 6 7 8 9\ntask 2 3 4 staged 6 7 8 unstaged\n");
        assert_eq!(fixture.sh("git status --short"), "MM f\nM  other\n?? untracked\n");
        assert_eq!(task.ws.merge(&tree, Some("Again")).unwrap().commit, None);
    }
}

#[test]
fn commits_go_through_the_users_filters_and_leave_a_clean_status() {
    let cases = [
        (AWKWARD, "", AWKWARD_EDITS, "git show HEAD:link", "nowhere"),
        (r"git config core.autocrlf true; printf 'a\r\n' > f", "", r"printf 'b\r\n' >> f", "git show HEAD:f", "a\nb\n"),
        (
            r"printf 'a\r\n' > f",
            "git config core.autocrlf true",
            r"printf 'b\r\n' >> f",
            "git show HEAD:f",
            "a\r\nb\r\n",
        ),
        ("", "", r"echo '* text' > .gitattributes; printf 'a\r\n' > f", "git show HEAD:f", "a\n"),
        ("echo a > f", "git update-index --split-index", "echo b > f", "git show HEAD:f", "b\n"),
        ("echo a > f", &hook("pre-commit", "echo tidy > f; git add f"), "echo b > f", "git show HEAD:f", "tidy\n"),
    ];
    for (files, then, edits, question, answer) in cases {
        let fixture = Fixture::new(files);
        fixture.sh(then);
        let mut task = fixture.task(false);
        let tree = task.does(edits);
        task.ws.merge(&tree, Some("Change")).unwrap().commit.unwrap();
        assert_eq!(fixture.sh(&format!("git status --short; {question}")), answer, "{edits}");
    }
}

/// Most files of a larger change are stored together, apart from git's conversions.
#[test]
fn many_files_are_committed_as_git_itself_would_store_them() {
    let rules = r"*.text text\n*.auto text=auto\n*.eol eol=crlf\n*.old crlf\n*.ident ident\n*.loud filter=loud\n*.raw -text\n*.gbk working-tree-encoding=GBK\n";
    let each = "for kind in plain text auto eol old ident loud raw gbk; do";
    for autocrlf in ["", "false", "true", "input"] {
        let fixture = Fixture::new(&format!(
            r"printf '{rules}' > .gitattributes; git config filter.loud.clean 'tr a-z A-Z'
            [ -z '{autocrlf}' ] || git config core.autocrlf '{autocrlf}'
            {each} printf 'a\n' > lf.$kind; printf 'a\r\n' > crlf.$kind; echo gone > gone.$kind; done"
        ));
        let mut task = fixture.task(false);
        let tree = task.does(&format!(
            r"{each} printf '$Id: 1 $ \326\320\n' | tee -a lf.$kind > new\ 报价.$kind; printf 'b\r\n' >> crlf.$kind
            : > empty.$kind; ln -s lf.$kind link.$kind; rm gone.$kind; done"
        ));
        task.ws.merge(&tree, Some("Change")).unwrap().commit.unwrap();
        let gits_own = fixture.sh("rm .git/index; git add -A; git write-tree");
        assert_eq!(fixture.sh("git rev-parse HEAD^{tree}"), gits_own, "core.autocrlf={autocrlf}");
    }
}

#[test]
fn what_cannot_be_separated_is_refused_before_anything_changes() {
    let cases = [
        ("echo mine >> f", "echo task >> f", "your own changes in f"),
        ("echo mine > untracked", "echo task >> untracked", "your own changes in untracked"),
        ("git rev-parse HEAD > .git/MERGE_HEAD", "echo task >> f", "a merge is in progress"),
    ];
    for (theirs, ours, why) in cases {
        let fixture = Fixture::new("seq 9 > f");
        fixture.sh(theirs);
        let mut task = fixture.task(false);
        let (before, tree) = (fixture.users(), task.does(ours));
        let error = task.ws.merge(&tree, Some("No")).unwrap_err().to_string();
        assert!(error.contains(why) && error.contains("without --commit"), "{error}");
        assert_eq!(fixture.users(), before);
    }
}

#[test]
fn a_rejecting_hook_leaves_the_files_merged_and_a_second_try_commits() {
    let fixture = Fixture::new(&format!(
        "echo a > f; {}",
        hook("pre-commit", "test ! -e .git/strict || { echo style >&2; exit 1; }")
    ));
    fixture.sh("touch .git/strict");
    let mut task = fixture.task(false);
    let (before, tree) = (fixture.users(), task.does("echo b > f"));
    let error = task.ws.merge(&tree, Some("Try")).unwrap_err();
    assert!(matches!(&error, Error::NotCommitted(why) if why.contains("style")), "{error}");
    assert_eq!(fixture.users(), (task.picture(), before.1, before.2));
    fixture.sh("rm .git/strict");
    task.ws.merge(&tree, Some("Try")).unwrap().commit.unwrap();
    assert_eq!(fixture.sh("git status --short; git show HEAD:f"), "b\n");
}

#[test]
fn a_resumed_task_commits_again_whoever_made_the_first_commit() {
    for by_hand in [false, true] {
        let fixture = Fixture::new("echo a > f");
        let mut task = fixture.task(false);
        let first = task.does("echo b > f");
        task.ws.merge(&first, (!by_hand).then_some("First")).unwrap();
        fixture.sh(if by_hand { "git commit -qam First" } else { "" });
        let second = task.does("echo c > f");
        task.ws.merge(&second, Some("Second")).unwrap();
        assert_eq!(
            fixture.sh("git status --short; git log --format=%s | xargs; git show HEAD:f"),
            "Second First first\nc\n"
        );
    }
}

#[test]
fn in_place_a_first_commit_can_be_made_but_not_without_git() {
    let fixture = Fixture::plain("echo mine > mine");
    let mut task = fixture.task(true);
    let tree = task.does("echo a > a");
    assert!(matches!(task.ws.merge(&tree, Some("First")), Err(Error::CannotCommit(_))));
    fixture.sh(INIT);
    task.ws.merge(&tree, Some("First")).unwrap();
    assert_eq!(fixture.sh("git ls-tree --name-only HEAD; git status --short"), "a\n?? mine\n");
}
