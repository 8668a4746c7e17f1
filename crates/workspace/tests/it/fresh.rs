use capstan_workspace::By;

use crate::fixture::{Fixture, picture, sh};

const OLD: &str =
    "echo '*.gen' > .gitignore; echo 0 | tee ours undone theirs still a.gen b.gen; touch -t 200101010000 *; sleep 0.05";
const NEWER: &str = "find * -newer still | xargs";

#[test]
fn freshen_touches_what_either_side_changed_and_nothing_else() {
    for (in_place, expected) in [(false, "a.gen ours theirs undone\n"), (true, "ours undone\n")] {
        let fixture = Fixture::new(OLD);
        let mut task = fixture.task(in_place);
        task.does("echo 1 | tee ours undone");
        let tree = task.does("echo 0 > undone; touch -r still ours undone");
        fixture.sh("echo 1 | tee theirs a.gen; touch -r still theirs a.gen");
        task.reopen(&tree);
        task.ws.freshen().unwrap();
        assert_eq!(task.sh(NEWER), expected);
        assert_eq!(task.ws.capture(By::Check).unwrap(), tree);
    }
}

#[test]
fn python_sees_an_edit_of_the_same_size_in_the_same_second() {
    let fixture = Fixture::new("echo 'print(0)' > m.py");
    let mut task = fixture.task(false);
    task.does("echo 'print(1)' > m.py; python3 -c 'import m'; ls __pycache__/m.*; echo 'print(2)' > m.py");
    task.ws.freshen().unwrap();
    assert_eq!(task.sh("find . -name '*.pyc'; python3 -c 'import m'"), "2\n");
}

#[test]
fn a_write_that_no_watcher_saw_changes_the_tree_before_the_check() {
    let fixture = Fixture::new("echo a > a");
    let mut task = fixture.task(false);
    let tree = task.does("ln a ../twin; echo x > ../twin; rm ../twin; echo b > b");
    task.ws.freshen().unwrap();
    let checked = task.ws.capture(By::Check).unwrap();
    assert_eq!(task.paths(&checked), ["a", "b"], "from {tree:?}");
}

#[test]
fn the_start_is_copied_with_new_times_where_a_cache_could_mislead() {
    for in_place in [false, true] {
        let fixture = Fixture::new(OLD);
        let (mut task, start) = (fixture.task(in_place), picture(&fixture.root));
        task.does("echo 1 | tee ours new");
        fixture.sh("echo 1 > theirs");
        let copy = fixture.top.join("copy/of start");
        task.ws.copy_start(&copy).unwrap();
        assert_eq!(picture(&copy), start);
        assert_eq!(sh(&copy, NEWER), "ours theirs\n");
    }
}
