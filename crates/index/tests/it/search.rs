//! Which lines a search finds, and in what order.

use std::time::Duration;

use capstan_index::{Error, Mode, Search, search};
use tempfile::TempDir;

use crate::{deny, folder, put};

fn places(root: &TempDir, wanted: Search) -> Vec<String> {
    let found = search(root.path(), &deny(), &wanted).unwrap();
    assert!(found.complete);
    found.matches.iter().map(|it| format!("{}:{}", it.path, it.line)).collect()
}

#[test]
fn ignored_hidden_binary_linked_and_denied_files_are_not_searched() {
    let paths = ["a.rs", "src/b.py", "out/c", "d.tmp", ".github/e", "tls.key", ".env", ".git/HEAD"];
    let (root, outside) = (folder(&paths.map(|path| (path, "hit"))), folder(&[("f", "hit")]));
    put(&root, ".gitignore", "out/\n");
    put(&root, ".rgignore", "*.tmp\n");
    put(&root, "binary", "\0hit");
    std::os::unix::fs::symlink(outside.path(), root.path().join("link")).unwrap();
    std::os::unix::fs::symlink("tls.key", root.path().join("alias")).unwrap();
    for (glob, expected) in [
        (None, vec!["a.rs:1", "src/b.py:1"]),
        (Some("*"), vec!["a.rs:1", "src/b.py:1"]),
        (Some("*.{py,go}"), vec!["src/b.py:1"]),
        (Some("./src/"), vec!["src/b.py:1"]),
        (Some("src/b.py"), vec!["src/b.py:1"]),
        (Some("!*.py"), vec!["a.rs:1"]),
        (Some("out/**"), vec!["out/c:1"]),
        (Some(".github/**"), vec![".github/e:1"]),
        (Some(".env"), vec![]),
        (Some(".git/*"), vec![]),
        (Some("link/*"), vec![]),
        (outside.path().to_str(), vec![]),
    ] {
        assert_eq!(places(&root, Search { query: "hit", glob, ..Search::default() }), expected, "{glob:?}");
    }
}

#[test]
fn line_endings_and_boms_do_not_hide_a_line() {
    let root = folder(&[("bom", "\u{feff}hit\n"), ("crlf", "x\r\nhit\r\n"), ("mixed", "x\r\ny\nhit")]);
    put(&root, "utf16", b"\xff\xfeh\0i\0t\0\n\0");
    let wanted = Search { query: "^hit$", ..Search::default() };
    assert_eq!(places(&root, wanted), ["bom:1", "crlf:2", "mixed:3", "utf16:1"]);
    assert!(search(root.path(), &deny(), &wanted).unwrap().matches.iter().all(|it| it.text == "hit"));
}

#[test]
fn a_limit_keeps_the_first_matches_and_counts_all() {
    let root = folder(&[]);
    (10..60).for_each(|file| put(&root, &file.to_string(), "hit\nhit\n"));
    let wanted = Search { query: "hit", limit: Some(3), ..Search::default() };
    assert_eq!(places(&root, wanted), ["10:1", "10:2", "11:1"]);
    assert_eq!(search(root.path(), &deny(), &wanted).unwrap().total, 100);
    assert!(!search(root.path(), &deny(), &Search { time_limit: Some(Duration::ZERO), ..wanted }).unwrap().complete);
}

#[test]
fn a_symbol_is_a_whole_word_and_its_definition_comes_first() {
    for definition in [
        "pub(crate) async fn total<T>() {",
        "    def total(self):",
        "func (c *Cart) total() int {",
        "export const total = () => 1;",
        "  public static int total(List<Item> items) {",
        "static int *total(void)",
        "total = 0",
    ] {
        let root = folder(&[("a", "subtotal\nreturn total(x)\n// the fn total adds\n"), ("z", definition)]);
        let found = places(&root, Search { query: "total", mode: Mode::Symbol, ..Search::default() });
        assert_eq!(found, ["z:1", "a:2", "a:3"], "{definition}");
    }
}

#[test]
fn bad_input_is_an_error() {
    let root = folder(&[]);
    let error = |path: &str, query| search(&root.path().join(path), &deny(), &Search { query, ..Search::default() });
    assert!(matches!(error("", "("), Err(Error::Pattern(_))));
    assert!(matches!(error("", ""), Err(Error::EmptyQuery)));
    assert!(matches!(error("absent", "a"), Err(Error::Root { .. })));
}
