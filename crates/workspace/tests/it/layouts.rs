//! Submodules and sparse checkouts.

use capstan_workspace::{Error, Tree};

use crate::fixture::{Fixture, Task, picture};

/// Takes `edit` through diff, undo, redo and merge.
pub fn round_trip(fixture: &Fixture, edit: &str) -> (Task, Tree) {
    let mut task = fixture.task(false);
    let start = picture(&fixture.root);
    assert_eq!(task.picture(), start);
    let tree = task.does(edit);
    let edited = task.picture();
    std::fs::write(fixture.top.join("patch"), task.ws.patch(&tree).unwrap()).unwrap();
    fixture.sh("cp -a . ../copy; cd ../copy; git apply ../patch");
    assert_eq!(picture(&fixture.top.join("copy")), edited);
    task.ws.restore(&Tree::start()).unwrap();
    assert_eq!(task.picture(), start);
    task.ws.restore(&tree).unwrap();
    task.ws.merge(&tree, None).unwrap();
    assert_eq!(picture(&fixture.root), edited);
    (task, tree)
}

#[test]
fn submodules_work_offline_but_are_not_committed() {
    let library = Fixture::new("echo a > lib.txt; echo n > notes.log");
    let fixture = Fixture::new(&format!(
        "echo '*.log' > .gitignore; git -c protocol.file.allow=always submodule -q add '{}' vendor/lib",
        library.root.display()
    ));
    drop(library);
    let (mut task, tree) = round_trip(
        &fixture,
        "test ! -e vendor/lib/.git; git status; echo b | tee -a vendor/lib/{lib.txt,notes.log,new.log}",
    );
    assert_eq!(fixture.sh("git -C vendor/lib status --short"), " M lib.txt\n M notes.log\n?? new.log\n");
    assert!(matches!(task.ws.merge(&tree, Some("No")), Err(Error::CannotCommit(why)) if why.contains("submodule")));
}

#[test]
fn a_sparse_checkout_stays_sparse_and_its_commit_keeps_the_rest() {
    for option in ["--no-sparse-index", "--sparse-index"] {
        let fixture = Fixture::new("mkdir in out; echo a | tee in/a out/b");
        fixture.sh(&format!("git sparse-checkout set {option} in"));
        let (mut task, tree) = round_trip(&fixture, "test -z \"$(git status --short)\"; echo b | tee in/a in/new");
        task.ws.merge(&tree, Some("Sparse")).unwrap();
        assert_eq!(
            fixture.sh("git status --short; ls; git ls-tree -r --name-only HEAD | xargs"),
            "in\nin/a in/new out/b\n"
        );
    }
}
