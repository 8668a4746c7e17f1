//! Which files and lines a search finds, with and without an index.

use std::os::unix::fs::symlink;

use capstan_grep::{Error, Grep, Search};

use crate::{Folder, deny, lines, places, search, warm};

#[test]
fn ignored_hidden_binary_linked_and_denied_files_are_not_searched() {
    let paths = ["a.rs", "src/b.py", "out/c", "d.tmp", ".github/e", "tls.key", ".env", ".git/HEAD", "../outside/f"];
    let files = paths.map(|path| (path, "needle"));
    for (folder, indexed) in [(Folder::new(&files), false), (Folder::large(&files), true)] {
        let outside = folder.outer.path().join("outside");
        folder.put(".gitignore", "out/\n");
        folder.put(".rgignore", "*.tmp\n");
        folder.put("binary", "\0needle");
        symlink(&outside, folder.root.join("link")).unwrap();
        symlink("tls.key", folder.root.join("alias")).unwrap();
        if indexed {
            warm(&folder.grep);
        }
        for (glob, expected) in [
            (None, vec!["a.rs:1", "src/b.py:1"]),
            (Some("*"), vec!["a.rs:1", "src/b.py:1"]),
            (Some("*.{py,go}"), vec!["src/b.py:1"]),
            (Some("./src/"), vec!["src/b.py:1"]),
            (Some("src/b.py"), vec!["src/b.py:1"]),
            (Some("!*.py"), vec!["a.rs:1"]),
            (Some("!src/"), vec!["a.rs:1"]),
            (Some("out/**"), vec!["out/c:1"]),
            (Some(".github/**"), vec![".github/e:1"]),
            (Some(".env"), vec![]),
            (Some(".git/*"), vec![]),
            (Some("link/*"), vec![]),
            (outside.to_str(), vec![]),
        ] {
            for pattern in ["needle", r"^\w{6}$"] {
                assert_eq!(places(&folder.grep, &search(pattern, glob)), expected, "{glob:?} {pattern} {indexed}");
            }
        }
        assert_eq!(places(&folder.grep, &Search { folder: "src".into(), ..search("needle", None) }), ["src/b.py:1"]);
    }
}

#[test]
fn a_line_comes_without_its_ending_or_mark() {
    let folder = Folder::new(&[("bom", "\u{feff}hit\n"), ("crlf", "x\r\nhit\r\n"), ("last", "x\r\ny\nhit")]);
    folder.put("utf16", b"\xff\xfeh\0i\0t\0\n\0");
    assert_eq!(folder.places(r"^hit\r?$"), ["bom:1", "crlf:2", "last:3", "utf16:1"]);
    assert_eq!(folder.places(r"\Ahit"), ["bom:1", "crlf:2", "last:3", "utf16:1"]);
    assert!(folder.grep.find(&search("hit", None), 9).unwrap().matches.iter().all(|it| it.text == "hit"));
}

#[test]
fn every_line_of_a_file_that_is_indexed_in_parts_is_found_once() {
    let folder = Folder::large(&[]);
    // Each line begins like a file in UTF-16, so every part does.
    let line = |number| [b"\xff\xfe", format!("entry_{number}_of_many {}\n", "-".repeat(200)).as_bytes()].concat();
    folder.put("big", [b"first\n".to_vec()].into_iter().chain((2..=1_000).map(line)).collect::<Vec<_>>().concat());
    warm(&folder.grep);
    let all = lines(&folder.grep.find(&search("_of_many", None), usize::MAX).unwrap());
    assert_eq!(all.len(), 999);
    assert!(all.iter().all(|(_, line, text)| text.contains(&format!("entry_{line}_"))));
    assert_eq!(folder.places("entry_777_"), ["big:777"]);
}

#[test]
fn unicode_classes_are_exact_when_few_files_are_read() {
    let folder = Folder::large(&[("a", "key_x1\nkey_é1\nkey_€1\nkey_1\nkey_价٣\n")]);
    warm(&folder.grep);
    for (pattern, expected) in [
        (r"key_\w\d", vec!["a:1", "a:2", "a:5"]),
        (r"key_\W", vec!["a:3"]),
        (r"key_(?:\w+)?1$", vec!["a:1", "a:2", "a:4"]),
    ] {
        assert_eq!(folder.places(pattern), expected, "{pattern}");
    }
}

#[test]
fn one_deny_list_does_not_reach_through_the_index_to_another() {
    let folder = Folder::large(&[("public", "needle"), ("secret/plan", "needle 2"), (".env", "needle 3")]);
    let strict = Grep::new(folder.root.clone(), deny(&["secret/"]), folder.cache.clone());
    assert_eq!(strict.build(&|_, _| {}).unwrap().files, crate::FILLERS + 1);
    assert_eq!(folder.grep.build(&|_, _| {}).unwrap().added, 1);
    [&strict, &folder.grep].into_iter().for_each(warm);
    folder.put("secret/new", "needle");
    folder.put("new.pem", "needle");
    assert_eq!(places(&strict, &search("needle", None)), ["public:1"]);
    assert_eq!(folder.places("needle"), ["public:1", "secret/new:1", "secret/plan:1"]);
}

#[test]
fn bad_input_is_an_error() {
    let folder = Folder::new(&[]);
    let error = |pattern, glob| folder.grep.find(&search(pattern, glob), 1).unwrap_err();
    assert!(matches!(error("(", None), Error::Pattern(_)));
    assert!(matches!(error("a\nb", None), Error::Pattern(_)));
    assert!(matches!(error("((a{99}){99}){9999}", None), Error::Pattern(_)));
    assert!(matches!(error("", None), Error::EmptyQuery));
    assert!(matches!(error("a", Some("*.{rs")), Error::Glob(_)));
    std::fs::remove_dir(&folder.root).unwrap();
    assert!(matches!(error("a", None), Error::Root { .. }));
}
