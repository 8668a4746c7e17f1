use capstan_workspace::Tree;

use crate::fixture::{AWKWARD, AWKWARD_EDITS, Fixture, conflict, picture};
use crate::undo::replace;

#[test]
fn merge_is_exact_leaves_git_alone_and_can_be_repeated() {
    let fixture = Fixture::new(AWKWARD);
    let mut task = fixture.task(false);
    let (before, tree) = (fixture.users(), task.does(AWKWARD_EDITS));
    for _ in 0..2 {
        let merged = task.ws.merge(&tree, None).unwrap();
        assert_eq!((merged.files, merged.moved, merged.commit), (task.paths(&tree), vec![], None));
        assert_eq!(fixture.users(), (task.picture(), before.1.clone(), before.2.clone()));
    }
}

#[test]
fn merge_works_beside_the_users_changes_and_says_what_moved() {
    let fixture = Fixture::new(r"seq 9 > f; printf '\xb1\r\n2\r\n3\r\n4' > gbk; touch same gone");
    fixture.sh(&replace(5, "earlier"));
    let mut task = fixture.task(false);
    let tree = task.does(&format!(r"{}; printf '\xa8' >> gbk", replace(1, "task")));
    fixture.sh(&format!(
        r"{}; chmod +x f; printf '\xbc\r\n2\r\n3\r\n4' > gbk; touch same new; rm gone",
        replace(9, "later")
    ));
    assert_eq!(task.ws.merge(&tree, None).unwrap().moved, ["f", "gbk", "gone", "new"]);
    assert_eq!(fixture.sh("test -x f; xargs < f"), "task 2 3 4 earlier 6 7 8 later\n");
    assert_eq!(std::fs::read(fixture.root.join("gbk")).unwrap(), b"\xbc\r\n2\r\n3\r\n4\xa8");
}

#[test]
fn a_conflict_changes_nothing_and_names_the_files() {
    let cases = [
        ("echo task > f", "echo mine > f", "f"),
        ("rm f", "echo mine >> f", "f"),
        ("echo task >> f", "rm f", "f"),
        ("echo task > new", "echo mine > new", "new"),
        ("echo task >> bin", "printf '\\0\nmine\n2\n3\n' > bin", "bin"),
        ("echo task > new", "mkdir new; touch new/mine", "new"),
        ("mkdir new; echo task > new/x", "echo mine > new", "new/x"),
        ("echo task > d/x", "mv d ../outside; ln -s ../outside d", "d/x"),
        ("rm -r d; echo task > d", "touch d/mine", "d"),
        ("echo task > new", "mkfifo new", "new"),
        ("echo task > f; echo task > d/x", "echo mine > f; mkdir d/x; touch d/x/y", "d/x f"),
    ];
    for (ours, theirs, files) in cases {
        let fixture = Fixture::new(r"seq 9 > f; mkdir d; echo g > d/g; printf '\0\n1\n2\n3\n' > bin");
        let mut task = fixture.task(false);
        let tree = task.does(&format!("{ours}; echo fine > also"));
        fixture.sh(theirs);
        let before = fixture.users();
        assert_eq!(conflict(task.ws.merge(&tree, Some("No"))).join(" "), files, "{ours}");
        assert_eq!(fixture.users(), before);
    }
}

#[test]
fn a_resumed_task_merges_only_what_is_new() {
    let fixture = Fixture::new("seq 9 > f");
    let mut task = fixture.task(false);
    let first = task.does("echo one >> f; echo one > new; echo one > dropped");
    task.ws.merge(&first, None).unwrap();
    fixture.sh(&replace(1, "mine"));
    task.reopen(&first);
    let second = task.does("echo two >> f; echo two > new; rm dropped");
    assert_eq!(task.ws.merge(&second, None).unwrap().moved, ["f"]);
    assert_eq!(fixture.sh("cat f new | xargs; ls"), "mine 2 3 4 5 6 7 8 9 one two two\nf\nnew\n");
    task.ws.merge(&Tree::start(), None).unwrap();
    assert_eq!(fixture.sh("xargs < f; ls"), "mine 2 3 4 5 6 7 8 9\nf\n");
}

#[test]
fn a_merge_that_the_user_took_back_can_be_made_again() {
    let fixture = Fixture::new("seq 9 > f");
    let mut task = fixture.task(false);
    let tree = task.does("echo task | tee -a f new");
    task.ws.merge(&tree, None).unwrap();
    fixture.sh("git checkout -q .; git clean -qf");
    task.ws.merge(&tree, None).unwrap();
    assert_eq!(picture(&fixture.root), task.picture());
}

#[test]
fn set_id_bits_do_not_reach_the_checkout() {
    let fixture = Fixture::new("");
    let mut task = fixture.task(false);
    let tree = task.does("echo x > tool; chmod 4755 tool");
    task.ws.merge(&tree, None).unwrap();
    assert_eq!(picture(&fixture.root)[std::path::Path::new("tool")].0, 0o100_755);
}
