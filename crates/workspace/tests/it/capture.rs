use capstan_workspace::{By, Change, Tree};

use crate::fixture::{Fixture, picture};

const FILES: &str = "mkdir -p src/deep; echo a > a; echo b > src/deep/b; printf '*.log\nout/\n' > .gitignore; echo t > kept.log; git add -f kept.log";

#[test]
fn each_kind_of_change_is_seen_at_once_and_again_after_reopening() {
    let mapped = "python3 -c \"import mmap; f = open('a', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0] = 120\"";
    let cases: &[(&[&str], &str)] = &[
        (&["echo x > a"], "a"),
        (&["touch -r a ../t; echo x > a; touch -r ../t a"], "a"),
        (&["chmod 600 a"], "a"),
        (&["touch a; cp a c; mv c a"], ""),
        (&["echo x > a", "echo a > a"], ""),
        (&[mapped], "a"),
        (&["mkdir -p n/e/w", "echo x > n/e/w/f"], "n/e/w/f"),
        (&["mv src lib", "echo x > lib/deep/c"], "lib/deep/b lib/deep/c src/deep/b"),
        (&["mv src tmp; mkdir src; mv tmp src/in", "echo x > src/in/deep/c"], "src/deep/b src/in/deep/b src/in/deep/c"),
        (&["mv src out", "mv out src", "echo x > src/deep/b"], "src/deep/b"),
        (&["rm -r src", "mkdir -p src/deep", "echo b > src/deep/b"], ""),
        (&["ln a ../elsewhere; touch a", "echo x >> ../elsewhere"], "a"),
        (&["ln a src/twin", "echo x >> src/twin"], "a src/twin"),
        (&["mkdir out; echo x > out/f; echo x > new.log"], ""),
        (&["echo x > kept.log"], "kept.log"),
        (&["rm kept.log", "echo x > kept.log"], "kept.log"),
        (&["echo src >> .gitignore", "echo x > src/deep/b; echo x > src/c"], ".gitignore src/deep/b"),
        (&["mkdir out; echo x > out/f", ": > .gitignore", "echo x > out/g"], ".gitignore out/f out/g"),
        (&["mkdir env", "touch env/pyvenv.cfg", "mkdir env/lib; touch env/lib/x"], ""),
        (&["mkdir -p src/.GIT/hooks src/deep/.git; touch src/.GIT/hooks/x src/deep/.git/config"], ""),
        (&["mkfifo pipe; rm a; mkfifo a src/.gitignore"], "a"),
        (&["mkdir ../outside; echo s > ../outside/deep; rm -r src; ln -s ../outside src"], "src src/deep/b"),
    ];
    for in_place in [false, true] {
        for (commands, expected) in cases {
            let fixture = Fixture::new(FILES);
            let mut task = fixture.task(in_place);
            let tree = commands.iter().map(|command| task.does(command)).collect::<Vec<_>>().pop().unwrap();
            assert_eq!(task.paths(&tree).join(" "), *expected, "{commands:?}");
            task.reopen(&tree);
            assert_eq!(task.ws.capture(By::Task).unwrap(), tree, "{commands:?}");
        }
    }
}

#[test]
fn an_overflowing_event_queue_loses_nothing() {
    let fixture = Fixture::new(FILES);
    let mut task = fixture.task(false);
    task.ws.capture(By::Others).unwrap();
    let most = std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events")
        .map_or(0, |text| text.trim().parse().unwrap());
    let files = ["a", "kept.log"].map(|name| std::fs::File::open(task.place.folder().join(name)).unwrap());
    files.iter().cycle().take(most + 10).for_each(|file| file.set_modified(std::time::UNIX_EPOCH).unwrap());
    let tree = task.after("mkdir late; echo x > late/f", By::Task);
    assert_eq!(task.paths(&tree), ["late/f"]);
    let tree = task.does("echo x > late/g");
    assert_eq!(task.paths(&tree), ["late/f", "late/g"]);
}

#[test]
fn what_changed_before_a_crash_is_found_from_the_journals_tree() {
    for in_place in [false, true] {
        let fixture = Fixture::new(FILES);
        let mut task = fixture.task(in_place);
        let journaled = task.does("echo x > a");
        let lost = task.does("echo y > a; rm src/deep/b; echo n > new");
        task.reopen(&journaled);
        assert_eq!(task.ws.capture(By::Task).unwrap(), lost);
        assert_eq!(task.ws.changed(&journaled, &lost).unwrap(), ["a", "new", "src/deep/b"]);
    }
}

#[test]
fn changes_carry_contents_up_to_the_limit() {
    let fixture = Fixture::new("echo a > a");
    let mut task = fixture.task(false);
    let tree = task.does("rm a; head -c 9000000 /dev/zero > big");
    let change = |path: &str, before: Option<&[u8]>, after: Option<&[u8]>| Change {
        path: path.into(),
        before: before.map(Into::into),
        after: after.map(Into::into),
    };
    assert_eq!(task.ws.changes(&tree).unwrap(), [change("a", Some(b"a\n"), None), change("big", None, Some(b""))]);
}

#[test]
fn in_a_worktree_a_checks_changes_are_put_back_and_a_persons_join_the_tree() {
    let fixture = Fixture::new(FILES);
    let mut task = fixture.task(false);
    let tree = task.does("echo x > a");
    let checked = task.picture();
    assert_eq!(
        task.after("echo formatted > a; rm -r src; mkdir -p report/html; echo r > report/html/index", By::Check),
        tree
    );
    assert_eq!(task.picture(), checked);
    let edited = task.after("echo hand > hand", By::Others);
    assert_eq!(task.paths(&edited), ["a", "hand"]);
}

#[test]
fn in_place_the_users_and_the_checks_changes_are_not_the_tasks() {
    for by in [By::Others, By::Check] {
        let fixture = Fixture::new(FILES);
        let mut task = fixture.task(true);
        let tree = task.does("echo x > a");
        assert_eq!(task.after("rm kept.log", By::Others), tree);
        assert_eq!(task.after("echo mine > notes; echo mine > src/deep/b", by), tree);
        task.reopen(&tree);
        assert_eq!(task.ws.capture(By::Task).unwrap(), tree);
        let tree = task.does("echo task >> notes");
        assert_eq!(task.ws.changes(&tree).unwrap()[1].before.as_deref(), Some(b"mine\n".as_slice()));
        assert_eq!(task.ws.merge(&tree, None).unwrap().moved, ["kept.log", "notes", "src/deep/b"]);
        task.ws.restore(&Tree::start()).unwrap();
        assert_eq!(task.sh("cat a notes src/deep/b; ls"), "a\nmine\nmine\na\nnotes\nsrc\n");
    }
}

#[test]
fn holds_says_what_a_snapshot_would_cover() {
    let fixture = Fixture::new(&format!(
        "{FILES}; mkdir out env; touch out/x env/pyvenv.cfg; ln -s out/x to-out; ln -s a to-a; ln -s .. up"
    ));
    let held = ["a", "./a", "new", "src/new/深/f", "kept.log", "to-a"];
    let not_held = [
        "",
        "x.log",
        "src/x.log",
        "out/x",
        "src/out/new",
        "env/x",
        "n/node_modules/x",
        ".git/config",
        "src/.Git/x",
        ".env",
        "../x",
        "new/../../x",
        "/etc/passwd",
        "to-out",
        "up/x",
    ];
    let mut task = fixture.task(true);
    for _ in 0..2 {
        held.iter().for_each(|path| assert!(task.ws.holds(path), "{path}"));
        not_held.iter().for_each(|path| assert!(!task.ws.holds(path), "{path}"));
        task.ws.capture(By::Others).unwrap();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf8_survive() {
    let fixture = Fixture::new(r"echo a > $'\xb1\xa8.txt'");
    let mut task = fixture.task(false);
    let tree = task.does(r"mv $'\xb1\xa8.txt' $'\xbc\xdb.txt'");
    task.ws.merge(&tree, Some("Rename")).unwrap();
    assert_eq!(picture(&fixture.root), task.picture());
    assert_eq!(fixture.sh("git status --short"), "");
}
