//! Caps, ranking, time limits and shared runs.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use capstan_grep::Search;

use crate::{Folder, lines, search, warm};

#[test]
fn a_capped_result_counts_all_and_spreads_over_the_likeliest_files() {
    let calls = "total()\n".repeat(50);
    let defined = format!("{calls}def total():\n");
    let folder = Folder::new(&[("a/tests/t.py", &calls), ("b/deep/use.py", &calls), ("z/deep/own.py", &defined)]);
    let found = folder.grep.find(&search("total", None), 7).unwrap();
    let places: Vec<_> = lines(&found).iter().map(|(path, line, _)| format!("{}{line}", &path[..1])).collect();
    assert_eq!(places, ["z1", "z2", "z51", "b1", "b2", "b3", "a1"]);
    assert_eq!((found.total, found.files), (151, 3));
}

#[test]
fn a_search_that_runs_out_of_time_says_so() {
    let folder = Folder::large(&[("a", "needle")]);
    let late = Search { time_limit: Some(Duration::ZERO), ..search("needle", None) };
    assert!(!folder.grep.find(&late, 9).unwrap().complete);
    warm(&folder.grep);
    assert!(!folder.grep.find(&late, 9).unwrap().complete);
}

#[test]
fn identical_searches_share_a_run_but_never_one_from_before_their_own_edit() {
    let (folder, barrier) = (&Folder::large(&[]), &Barrier::new(8));
    let at_once = |own_edit: bool| -> Vec<_> {
        let caller = move |number| {
            barrier.wait();
            own_edit.then(|| folder.put(&format!("by{number}"), "#edit"));
            let found = folder.grep.find(&search("^#", None), usize::MAX).unwrap();
            assert!(!own_edit || found.matches.iter().any(|it| it.path == format!("by{number}")));
            found
        };
        std::thread::scope(|scope| {
            let callers: Vec<_> = (0..8).map(|number| scope.spawn(move || caller(number))).collect();
            callers.into_iter().map(|caller| caller.join().unwrap()).collect()
        })
    };
    let shares = || {
        let found = at_once(false);
        found.iter().filter(|one| Arc::strong_count(one) > 1).count() >= 4
    };
    // The callers overlap only if the scheduler lets them.
    assert!((0..20).any(|_| shares()));
    warm(&folder.grep);
    assert!((0..20).any(|_| shares()));
    at_once(true);
}
