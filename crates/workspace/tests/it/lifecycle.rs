use std::fs;

use capstan_workspace::{By, Error, Place, Tree, Workspace};

use crate::fixture::{AWKWARD, AWKWARD_EDITS, Fixture, Task, picture, sh};

fn stored_bytes(place: &Place) -> u64 {
    let files = fs::read_dir(place.home.join("snapshots")).unwrap();
    files.map(|file| file.unwrap().metadata().unwrap().len()).sum()
}

#[test]
fn worktree_is_the_checkout_as_it_stands_and_the_checkout_stays_untouched() {
    let fixture = Fixture::new(&format!("{AWKWARD}\ngit config core.autocrlf input; echo '*.gen' > .gitignore"));
    fixture.sh(
        "echo s >> run.sh; git stash -q; echo staged >> bom.txt; git add bom.txt; echo unstaged >> bom.txt; rm large; echo u > untracked
        chmod 640 untracked; touch -d 2001-01-01 untracked; echo g > made.gen; mkdir hollow; git update-index --split-index
        for hook in post-checkout reference-transaction; do printf '#!/bin/sh\ntouch \"%s/hook-ran\"' \"$PWD\" > .git/hooks/$hook; chmod +x .git/hooks/$hook; done",
    );
    let before = fixture.users();
    let mut task = fixture.task(false);
    assert_eq!(task.picture(), before.0);
    assert_eq!(task.sh("git branch --show-current; date -r untracked +%Y"), "capstan/t1\n2001\n");
    let status = "git --no-optional-locks status --short";
    assert_eq!(task.sh(status), fixture.sh(status));
    assert_eq!(task.ws.capture(By::Check).unwrap(), Tree::start());
    let tree = task.does("echo more >> untracked");
    task.ws.patch(&tree).unwrap();
    task.ws.freshen().unwrap();
    Workspace::discard(&task.place).unwrap();
    assert_eq!(fixture.users(), before);
}

#[test]
fn patch_is_exact_under_git_apply_whatever_the_settings() {
    let fixture = Fixture::new(AWKWARD);
    sh(&fixture.top, "cp -a my* copy; rm -rf copy/.git");
    fixture.sh("git config diff.noprefix true; git config core.autocrlf true; git config color.ui always; echo '* text -diff' > .git/info/attributes");
    let mut task = fixture.task(false);
    let tree = task.does(AWKWARD_EDITS);
    let patch = task.ws.patch(&tree).unwrap();
    assert!(String::from_utf8_lossy(&patch).contains("+++ b/报 价.txt"));
    fs::write(fixture.top.join("patch"), patch).unwrap();
    sh(&fixture.top.join("copy"), "git apply ../patch");
    assert_eq!(picture(&fixture.top.join("copy")), task.picture());
    assert_eq!(task.ws.patch(&Tree::start()).unwrap(), b"");
}

#[test]
fn denied_files_are_never_copied_stored_or_merged() {
    let fixture = Fixture::new(
        "echo SECRET > .env; mkdir .ssh; echo SECRET > .ssh/config; echo '*.key' > .gitignore; echo SECRET > a.key",
    );
    let mut task = fixture.task(false);
    assert_eq!(task.sh("ls -A"), ".git\n.gitignore\n");
    assert_eq!(task.does("echo other > .env; echo k > id_rsa"), Tree::start());
    assert!(!task.ws.holds(".env"));
    let tree = task.does("echo a > a; echo b > b");
    task.place.deny = capstan_text::DenyList::new(&["b".into(), ".gitignore".into()]).unwrap();
    task.reopen(&tree);
    assert_eq!(task.ws.capture(By::Others).unwrap(), tree);
    assert_eq!(task.ws.merge(&tree, None).unwrap().files, ["a"]);
    assert_eq!(fixture.sh("cat .env; ls"), "SECRET\na\na.key\n");
}

#[test]
fn state_inside_the_checkout_is_private_and_no_part_of_the_tree() {
    for in_place in [false, true] {
        let fixture = Fixture::new("echo a > a");
        let mut task = Task::create(Place { home: fixture.root.join("state"), ..fixture.place("t1", in_place) });
        let tree = task.does("echo b > b; mkdir -p state; echo x > state/x");
        assert_eq!(task.paths(&tree), ["b"]);
        assert_eq!(fixture.sh("find state/snapshots state/tasks -maxdepth 1 -perm /077"), "");
    }
}

#[test]
fn create_finishes_what_a_crash_left_and_keeps_finished_work() {
    let fixture = Fixture::new("echo a > a; echo b > b");
    let place = fixture.task(false).place;
    // A registered worktree, half filled, that the store knows nothing of.
    sh(&place.home, "rm -r snapshots tasks/t1/work/a");
    fixture.sh("touch .git/refs/heads/capstan/t1.lock");
    assert!(matches!(Workspace::open(&place, &Tree::start()), Err(Error::Gone(_))));
    let mut task = Task::create(place.clone());
    assert_eq!(task.picture(), picture(&fixture.root));
    assert_eq!(fixture.sh("git worktree list | wc -l").trim(), "2");
    let tree = task.does("echo c > c");
    assert_eq!(Task::create(place).ws.capture(By::Task).unwrap(), tree);
}

#[test]
fn copies_that_a_power_cut_emptied_are_filled_again() {
    let fixture = Fixture::new("echo a > a; echo b > b; sleep 0.05");
    let mut task = fixture.task(false);
    task.sh("touch -r a ../time; : > a; touch -r ../time a; : > b");
    task.reopen(&Tree::start());
    let tree = task.ws.capture(By::Others).unwrap();
    assert_eq!((task.paths(&tree), task.sh("cat a")), (vec!["b".into()], "a\n".into()));
}

#[test]
fn parallel_tasks_never_disturb_each_other() {
    let fixture = Fixture::new("seq 100 > shared");
    std::thread::scope(|scope| {
        for number in 0..8 {
            let place = fixture.place(&format!("t{number}"), false);
            scope.spawn(move || {
                let mut task = Task::create(place);
                let tree = task.does(&format!(
                    "echo {number} > own{number}; sed -i.bak 's/^{number}5$/edited/' shared; rm shared.bak"
                ));
                task.ws.merge(&tree, None).unwrap();
                task.ws.restore(&Tree::start()).unwrap();
                Workspace::discard(&task.place).unwrap();
            });
        }
    });
    assert_eq!(fixture.sh("grep -c edited shared; cat own* | xargs; git branch"), "7\n0 1 2 3 4 5 6 7\n* main\n");
}

#[test]
fn second_task_shares_the_first_snapshot_and_discard_frees_only_its_own() {
    let fixture = Fixture::new("head -c 2000000 /dev/urandom | split -b 10000; sleep 0.05");
    let first = fixture.task(false).place;
    let one = stored_bytes(&first);
    let second = Task::create(fixture.place("t2", false)).place;
    assert!(stored_bytes(&first) - one < 30_000, "{one} then {}", stored_bytes(&first));
    Workspace::discard(&first).unwrap();
    let mut task = Task { ws: Workspace::open(&second, &Tree::start()).unwrap(), place: second };
    task.does("rm x*");
    task.ws.restore(&Tree::start()).unwrap();
    assert_eq!(task.picture(), picture(&fixture.root));
    Workspace::discard(&task.place).unwrap();
    assert!(stored_bytes(&first) < 100_000, "{}", stored_bytes(&first));
}

#[test]
fn discard_removes_all_of_ours_and_nothing_else() {
    let fixture = Fixture::new("echo a > a");
    fixture.sh("git worktree add -q ../work -b theirs");
    let task = fixture.task(false);
    task.sh(&format!(
        "echo 'gitdir: {0}/.git/worktrees/work' > .git; ln -s '{0}' out; mkdir -p ../o/work/x; chmod 0 ../o/work",
        fixture.root.display()
    ));
    for _ in 0..2 {
        assert_eq!(Workspace::discard(&task.place).unwrap().kept_branch, None);
    }
    assert!(!task.place.scratch().exists());
    assert_eq!(
        fixture.sh("cat a; ls .git/worktrees; git branch --format='%(refname:short)'"),
        "a\nwork\nmain\ntheirs\n"
    );
    assert!(matches!(Workspace::open(&task.place, &Tree::start()), Err(Error::Gone(_))));

    let mut task = fixture.task(true);
    task.does("echo b > b");
    Workspace::discard(&task.place).unwrap();
    assert_eq!(fixture.sh("ls"), "a\nb\n");
}

#[test]
fn a_branch_with_somebody_elses_work_stays() {
    let fixture = Fixture::new("echo a > a");
    let task = fixture.task(false);
    task.sh("git commit -q --allow-empty -m mine");
    assert_eq!(Workspace::discard(&task.place).unwrap().kept_branch.unwrap(), "capstan/t1");

    let place = Task::create(fixture.place("t3", false)).place;
    fixture.sh("git checkout -q --ignore-other-worktrees capstan/t3");
    assert_eq!(Workspace::discard(&place).unwrap().kept_branch.unwrap(), "capstan/t3");

    fixture.sh("git checkout -q main; git branch -D capstan/t3; git branch capstan/t2");
    let place = fixture.place("t2", false);
    assert!(Workspace::create(&place).err().unwrap().to_string().contains("already exists"));
    Workspace::discard(&place).unwrap();
    assert_eq!(fixture.sh("git branch"), "  capstan/t1\n  capstan/t2\n* main\n");
}

#[test]
fn bad_names_get_clear_errors() {
    let fixture = Fixture::new("");
    for name in ["", "..", "a/b"] {
        assert!(matches!(Workspace::discard(&fixture.place(name, false)), Err(Error::BadTask(_))));
    }
    assert!(matches!(fixture.task(true).ws.patch(&Tree("nope".into())), Err(Error::NoSnapshot(_))));
}

#[test]
fn a_workspace_can_move_to_another_thread() {
    let fixture = Fixture::new("");
    let mut task = fixture.task(true);
    let tree = task.does("echo a > a");
    assert_eq!(std::thread::spawn(move || task.ws.capture(By::Task).unwrap()).join().unwrap(), tree);
}
