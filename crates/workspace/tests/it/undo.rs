use capstan_workspace::{By, Tree};

use crate::fixture::{AWKWARD, AWKWARD_EDITS, Fixture, conflict, sh};

/// Portable, unlike `sed -i`.
pub fn replace(line: u32, text: &str) -> String {
    format!("sed 's/^{line}$/{text}/' f > ../edited; cat ../edited > f")
}

#[test]
fn undo_and_redo_restore_exact_bytes_modes_and_folders() {
    for in_place in [false, true] {
        let fixture = Fixture::new(&format!("{AWKWARD}; chmod 640 gone; mkdir hollow"));
        let mut task = fixture.task(in_place);
        let start = task.picture();
        let tree = task.does(&format!("{AWKWARD_EDITS}; echo x > hollow/x"));
        let edited = task.picture();
        for (to, expected) in [(&Tree::start(), &start), (&tree, &edited), (&Tree::start(), &start)] {
            assert_eq!(task.ws.restore(to).unwrap(), *to);
            assert_eq!(task.picture(), *expected);
            assert_eq!(task.ws.capture(By::Task).unwrap(), *to);
        }
    }
}

#[test]
fn taking_all_permissions_away_can_be_undone() {
    let fixture = Fixture::new("echo a > a");
    let mut task = fixture.task(true);
    let start = task.picture();
    let tree = task.does("chmod 0 a");
    assert_eq!(task.paths(&tree), ["a"]);
    task.ws.restore(&Tree::start()).unwrap();
    assert_eq!(task.picture(), start);
}

#[test]
fn undo_in_place_leaves_untracked_files_and_later_commits() {
    let fixture = Fixture::new("echo a > a");
    let mut task = fixture.task(true);
    task.does("echo x > a; mkdir new py; echo x > new/ours; echo 1 > py/m.py; cd py; python3 -c 'import m'");
    fixture.sh("echo mine > new/mine; echo later > later; git add later; git commit -qm later");
    let git = fixture.users();
    task.ws.restore(&Tree::start()).unwrap();
    assert_eq!(fixture.sh("cat a later; ls . new"), "a\nlater\n.:\na\nlater\nnew\n\nnew:\nmine\n");
    assert_eq!((fixture.users().1, fixture.users().2), (git.1, git.2));
}

#[test]
fn the_users_edit_to_our_file_voids_the_tree_stays_out_of_the_diff_and_survives_undo() {
    let fixture = Fixture::new("seq 9 > f");
    let mut task = fixture.task(true);
    let first = task.does(&replace(1, "one"));
    let second = task.does(&replace(5, "five"));
    let edited = task.after(&replace(9, "mine"), By::Others);
    assert_eq!(task.ws.changed(&second, &edited).unwrap(), ["f"]);
    assert!(!String::from_utf8(task.ws.patch(&edited).unwrap()).unwrap().contains("+mine"));
    task.reopen(&edited);
    for (to, expected) in [(&first, "one 2 3 4 5"), (&Tree::start(), "1 2 3 4 5"), (&second, "one 2 3 4 five")] {
        let reached = task.ws.restore(to).unwrap();
        assert_eq!(task.sh("xargs < f"), format!("{expected} 6 7 8 mine\n"));
        task.reopen(&reached);
        assert_eq!(task.ws.capture(By::Task).unwrap(), reached);
    }
}

#[test]
fn undo_stops_before_it_would_lose_the_users_edit() {
    let cases = [
        ("echo task > f", "echo mine > f", "f"),
        ("echo task > new", "echo mine >> new", "new"),
        ("rm f", "echo mine > f", "f"),
        ("echo task >> f", "rm f", "f"),
        ("rm f", "mkdir f; echo mine > f/mine", "f"),
        ("rm -r d", "mkdir ../outside; ln -s ../outside d", "d/g"),
    ];
    for (ours, theirs, file) in cases {
        let fixture = Fixture::new("seq 9 > f; mkdir d; echo g > d/g");
        let mut task = fixture.task(true);
        task.does(&format!("{ours}; echo also > also"));
        task.sh(theirs);
        let before = task.picture();
        assert_eq!(conflict(task.ws.restore(&Tree::start())), [file], "{ours}");
        assert_eq!(task.picture(), before);
    }
}

#[test]
fn steps_after_an_overlapping_edit_can_still_be_undone() {
    let fixture = Fixture::new("seq 9 > f");
    let mut task = fixture.task(true);
    let first = task.does("echo task >> f");
    let mixed = task.after("echo mine >> f", By::Others);
    task.does("echo again >> f");
    assert_eq!(conflict(task.ws.restore(&first)), ["f"]);
    assert_eq!(task.ws.restore(&mixed).unwrap(), mixed);
    assert_eq!(task.sh("tail -n 2 f"), "task\nmine\n");
}

#[test]
fn a_hand_edit_in_the_worktree_must_be_captured_before_it_is_undone() {
    let fixture = Fixture::new("echo a > a");
    let mut task = fixture.task(false);
    task.does("echo task > a");
    task.sh("echo hand > a");
    for _ in 0..2 {
        assert_eq!(conflict(task.ws.restore(&Tree::start())), ["a"]);
    }
    let hand = task.ws.capture(By::Others).unwrap();
    task.ws.restore(&Tree::start()).unwrap();
    task.ws.restore(&hand).unwrap();
    assert_eq!(task.sh("cat a"), "hand\n");
}

#[test]
fn a_restore_that_a_crash_cut_short_can_be_repeated() {
    for (in_place, capture_first) in [(false, false), (false, true), (true, false), (true, true)] {
        let fixture = Fixture::new("echo 0 | tee a b");
        let mut task = fixture.task(in_place);
        let first = task.does("echo 1 | tee a b");
        let second = task.does("echo 2 | tee a b c");
        task.ws.restore(&first).unwrap();
        task.sh("echo 2 > b; mkdir .capstan-staging-t1; echo 1 > .capstan-staging-t1/1");
        task.reopen(&second);
        if capture_first {
            task.ws.capture(By::Others).unwrap();
        }
        assert_eq!(task.ws.restore(&first).unwrap(), first);
        assert_eq!(task.sh("cat a b; ls -A"), "1\n1\n.git\na\nb\n");
    }
}

#[test]
fn ignored_files_of_the_users_never_become_the_tasks_to_delete() {
    let fixture = Fixture::new("printf 'data/\n*.db\n' > .gitignore; mkdir data; echo precious | tee data/x old.db");
    let mut task = fixture.task(true);
    let start = task.after("echo precious > later.db", By::Others);
    task.reopen(&start);
    let tree = task.after("rm .gitignore", By::Task);
    assert_eq!(task.paths(&tree), [".gitignore"]);
    assert!(!task.ws.holds("data/x"));
    task.ws.restore(&start).unwrap();
    assert_eq!(task.sh("cat data/x *.db"), "precious\n".repeat(3));
}

#[test]
fn undoing_an_ignore_rule_brings_no_build_output_into_the_tree() {
    let fixture = Fixture::new("");
    let mut task = fixture.task(false);
    task.does("echo out > .gitignore; mkdir out; echo x > out/x");
    task.ws.restore(&Tree::start()).unwrap();
    assert_eq!(task.ws.capture(By::Others).unwrap(), Tree::start());
}

#[test]
fn restore_replaces_links_and_never_writes_through_them() {
    let fixture = Fixture::new("mkdir d; echo f > d/f; echo a > a; echo b > b");
    sh(&fixture.top, "mkdir outside; echo theirs | tee outside/f outside/a outside/b");
    let mut task = fixture.task(true);
    let start = task.picture();
    task.does("rm -r d a b; ln -s ../outside d; ln -s ../outside/a a; ln ../outside/b b");
    task.ws.restore(&Tree::start()).unwrap();
    assert_eq!(task.picture(), start);
    assert_eq!(sh(&fixture.top, "cat outside/*"), "theirs\n".repeat(3));
}

#[test]
fn after_a_crash_undo_takes_back_the_interrupted_call_and_not_the_users_later_edits() {
    for (only, b) in [(None, "b"), (Some("a"), "task")] {
        let fixture = Fixture::new(
            "mkdir -p old/deep kept theirs; for f in a b c old/deep/d theirs/e; do echo ${f##*/} > $f; done; mv old kept",
        );
        let mut task = fixture.task(true);
        task.sh("echo task > a; echo task > b; rm -r kept/old");
        let until = std::time::SystemTime::now();
        // File times follow the kernel's tick. `touch` must not pass the edit off as an earlier one.
        task.sh("sleep 0.03; echo mine > c; touch -t 200101010000 c; echo mine > new; rm theirs/e");
        task.reopen(&Tree::start());
        let tree = task.ws.capture_interrupted(only, until).unwrap();
        assert_eq!(task.paths(&tree), only.map_or(vec!["a", "b", "kept/old/deep/d"], |only| vec![only]));
        task.reopen(&tree);
        assert_eq!(task.ws.capture(By::Task).unwrap(), tree);
        task.ws.restore(&Tree::start()).unwrap();
        assert_eq!(task.sh("cat a b c new; ls theirs"), format!("a\n{b}\nmine\nmine\n"));
        assert_eq!(fixture.root.join("kept/old/deep/d").exists(), only.is_none());
    }
}

#[test]
fn in_place_undo_brings_back_a_file_that_a_check_deleted_but_not_its_own_litter() {
    let fixture = Fixture::new("echo a > a");
    fixture.sh("echo mine > draft");
    let mut task = fixture.task(true);
    task.after("echo 1 > first.report", By::Check);
    let tree = task.after("rm draft first.report; echo 2 > second.report", By::Check);
    assert_eq!(task.paths(&tree), ["draft"]);
    task.ws.restore(&Tree::start()).unwrap();
    assert_eq!(fixture.sh("ls; cat draft"), "a\ndraft\nsecond.report\nmine\n");
}
