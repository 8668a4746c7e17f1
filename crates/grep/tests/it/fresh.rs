//! A change made a moment ago is found, however it was made.

use crate::{Folder, once, search, warm};

#[test]
fn each_kind_of_change_shows_in_the_next_search() {
    let folder = Folder::large(&[("a", "stitch\n"), ("b", "stitch\n"), ("../far/f", "needle\n")]);
    folder.shell(
        "git init -qb main; git config user.name T; git config user.email t@example.invalid; git add a b
         git commit -qm one; git switch -qc side; mkdir new; echo needle >new/c; git add new; git commit -qm two
         git switch -q main; echo stitch >linked; ln linked ../link",
    );
    for (script, expected) in [
        ("touch -r a ../time; echo needle >a; touch -r ../time a", vec!["a:1"]),
        ("echo other >a~; mv a~ a", vec![]),
        ("git checkout -q a; git switch -q side", vec!["new/c:1"]),
        ("mv new old; echo needle >>old/c", vec!["old/c:1", "old/c:2"]),
        ("echo c >old/.gitignore", vec![]),
        ("rm old/.gitignore", vec!["old/c:1", "old/c:2"]),
        ("echo old >>.git/info/exclude", vec![]),
        ("git init -q nested; echo needle >nested/n", vec!["nested/n:1"]),
        ("echo n >>nested/.git/info/exclude", vec![]),
        ("mv ../far near", vec!["near/f:1"]),
        ("mv near ../far; ln -s ../far near", vec![]),
        ("echo needle >../link", vec!["linked:1"]),
        ("rm linked; ln b twin; echo needle >twin", vec!["b:1", "twin:1"]),
        ("rm b twin; mkdir d; echo stitch >d/f", vec![]),
        ("cp -al d copy; echo needle >copy/f", vec!["copy/f:1", "d/f:1"]),
        ("rm -r d copy; mkdir -p b/x/y; echo needle >b/x/y/z", vec!["b/x/y/z:1"]),
        (r#"here=$PWD; cd ..; mv "$here" gone; cp -a gone "$here"; echo needle >"$here/a""#, vec!["a:1", "b/x/y/z:1"]),
    ] {
        warm(&folder.grep);
        folder.shell(script);
        assert_eq!(folder.places("needle"), expected, "{script}");
        let found = once(&folder.root, &folder.cache, &search("needle", None)).0;
        assert_eq!(found.iter().map(|(path, line, _)| format!("{path}:{line}")).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn rewriting_every_file_under_its_old_size_and_time_hides_nothing() {
    let folder = Folder::large(&[]);
    let rewrite = |text: &str| {
        for path in (0..300).map(|number| format!("filler/{}/{number}", number % 9)) {
            folder.put(&path, text);
            std::fs::File::open(folder.root.join(path)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        }
    };
    rewrite("stitch");
    warm(&folder.grep);
    rewrite("needle");
    assert_eq!(once(&folder.root, &folder.cache, &search("needle", None)).0.len(), 300);
    assert_eq!(folder.places("needle").len(), 300);
    // The index catches up by itself.
    warm(&folder.grep);
    assert_eq!(folder.places("needle").len(), 300);
}

#[test]
fn more_changes_than_the_kernel_can_queue_hide_nothing() {
    let folder = Folder::large(&[]);
    warm(&folder.grep);
    (0..10_000).for_each(|number| folder.put(["one", "two"][number % 2], "busy"));
    folder.put("last", "needle");
    assert_eq!(folder.places("needle"), ["last:1"]);
}
