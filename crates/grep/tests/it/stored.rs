//! The index on disk: built, shared, damaged and tidied.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use capstan_grep::{Error, Grep, cache_folder};

use crate::{FILLERS, Folder, deny, once, places, search, warm};

fn build(grep: &Grep) -> usize {
    grep.build(&|_, _| {}).unwrap().added
}

#[test]
fn a_build_reports_progress_and_the_next_reads_only_what_changed() {
    let folder = Folder::large(&[("a", "needle")]);
    let read = || {
        let read = AtomicUsize::new(0);
        folder.grep.build(&|done, total| assert!(read.fetch_max(done, Ordering::Relaxed) <= total)).unwrap();
        read.into_inner()
    };
    assert_eq!(read(), FILLERS + 1);
    folder.put("b", "needle too");
    assert_eq!((read(), read()), (1, 0));
    let (found, read) = once(&folder.root, &folder.cache, &search("needle", None));
    assert!(found.len() == 2 && read < FILLERS - 200, "{found:?} {read}");
}

#[test]
fn a_small_tree_gets_no_index() {
    let folder = Folder::new(&[("a", "needle")]);
    folder.grep.prepare();
    assert_eq!(folder.places("needle"), ["a:1"]);
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert!(!folder.cache.exists());
}

#[test]
fn a_worktree_shares_the_index_and_adds_its_own_changes() {
    let folder = Folder::large(&[("a", "stitch\n")]);
    folder.shell(
        "git init -q; git add a; git -c user.name=T -c user.email=t@example.invalid commit -qm one
         git worktree add -q ../copy; cp -a filler ../copy; echo needle >../copy/a; touch -r a ../copy/a",
    );
    let (copy, home) = (folder.outer.path().join("copy"), folder.outer.path());
    assert_eq!(cache_folder(home, &copy), cache_folder(home, &folder.root));
    let other = Grep::new(copy.clone(), deny(&[]), folder.cache.clone());
    assert_eq!((build(&folder.grep), build(&other)), (FILLERS + 1, 1));
    [&other, &folder.grep].into_iter().for_each(warm);
    assert_eq!(places(&other, &search("needle", None)), ["a:1"]);
    assert!(folder.places("needle").is_empty());
    fs::remove_dir_all(copy).unwrap();
    build(&folder.grep);
    assert_eq!(folder.stored("ledger").len(), 1);
}

#[test]
fn a_damaged_index_hides_nothing_and_is_rebuilt() {
    let folder = Folder::large(&[("a", "needle")]);
    let damages: [fn(&mut Vec<u8>); 4] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.iter_mut().step_by(7).for_each(|byte| *byte ^= 4),
        // The table stays whole, so this shows only once a search reads a row.
        |bytes| bytes.iter_mut().take(120_000).for_each(|byte| *byte = 0),
    ];
    for (kind, damage) in ["segment", "ledger"].into_iter().flat_map(|kind| damages.map(|damage| (kind, damage))) {
        build(&folder.grep);
        let running = Grep::new(folder.root.clone(), deny(&[]), folder.cache.clone());
        warm(&running);
        for path in folder.stored(kind) {
            let mut bytes = fs::read(&path).unwrap();
            damage(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
        assert_eq!(once(&folder.root, &folder.cache, &search("needle", None)).0.len(), 1);
        assert_eq!(places(&running, &search("needle", None)), ["a:1"]);
        warm(&running);
        assert_eq!(places(&running, &search("needle", None)), ["a:1"]);
    }
}

#[test]
fn many_builds_leave_few_segments() {
    let folder = Folder::new(&[]);
    for number in 0..20 {
        folder.put(&format!("file{number}"), format!("needle {number}"));
        folder.put("changing", format!("stitch {number}"));
        build(&folder.grep);
    }
    assert!(folder.stored("segment").len() < 10);
    assert_eq!(build(&folder.grep), 0);
}

#[test]
fn a_cache_that_cannot_be_written_fails_the_build_and_not_the_search() {
    let folder = Folder::large(&[("a", "needle")]);
    fs::write(&folder.cache, "in the way").unwrap();
    assert!(matches!(folder.grep.build(&|_, _| {}), Err(Error::Cache { .. })));
    assert_eq!(folder.places("needle"), ["a:1"]);
}
