//! `read_file` and `list_files`.

use capstan_mcp::meta::Facts;
use capstan_text::{digest, tokens};
use serde_json::json;

use crate::client::{Bench, within};

#[tokio::test]
async fn ranges_come_back_unnumbered_with_a_note_only_when_partial() {
    let bench = Bench::files().await;
    bench.put("a", "\u{feff}one\r\ntwo\nthree");
    for (start, end, text, first, last) in [
        (None, None, "one\r\ntwo\nthree", 1, 3),
        (Some(0), Some(99), "one\r\ntwo\nthree", 1, 3),
        (Some(2), Some(2), "two\n[lines 2-2 of 3]", 2, 2),
        (Some(3), None, "three\n[lines 3-3 of 3]", 3, 3),
    ] {
        let answer = bench.call("read_file", json!({"path": "./a", "start_line": start, "end_line": end})).await;
        let facts = Facts::Read { path: "a".into(), digest: digest(&bench.get("a")), first, last, total: 3 };
        assert_eq!((answer.text.as_str(), answer.facts), (text, Some(facts)));
    }
    bench.call("read_file", json!({"path": "a", "start_line": 4})).await.refused("has only 3 lines");
    bench.call("read_file", json!({"path": "a", "start_line": 3, "end_line": 2})).await.refused("before start_line");
    bench.put("empty", "");
    assert_eq!(bench.call("read_file", json!({"path": "empty"})).await.ok(), "[the file is empty]");
}

#[tokio::test]
async fn following_the_notes_reads_a_long_file_exactly_once() {
    let bench = Bench::files().await;
    let whole: String = (0..400).map(|line| format!("line {line} 价格\n")).collect();
    bench.put("long", &whole);
    let (mut seen, mut next) = (String::new(), 1);
    while next <= 400 {
        let answer = bench.call_on("read_file", json!({"path": "long", "start_line": next}), &within(300)).await;
        let Some(Facts::Read { last, .. }) = answer.facts else { panic!("{answer:?}") };
        let (lines, note) = answer.text.split_once('[').unwrap();
        assert!(tokens::estimate(&answer.text) <= 300);
        assert!(last == 400 || note.ends_with(&format!("start_line {}]", last + 1)), "{note}");
        seen += lines;
        next = last + 1;
    }
    assert_eq!(seen, whole);
}

#[tokio::test]
async fn an_enormous_line_is_cut_and_does_not_count_as_read() {
    let bench = Bench::files().await;
    bench.put("wide", "价x".repeat(200_000) + "\nnext\n");
    let answer = bench.call("read_file", json!({"path": "wide"})).await;
    assert!(matches!(answer.facts, Some(Facts::Read { first: 1, last: 0, total: 2, .. })));
    assert!(tokens::estimate(&answer.text) <= 8000 && answer.text.ends_with("start_line 2]"));
}

#[tokio::test]
async fn no_result_or_error_passes_any_limit() {
    let bench = Bench::files().await;
    (0..60).for_each(|file| bench.put(&format!("d{}/f{file}", file % 30), "some words 价\n".repeat(100)));
    for limit in [0, 1, 7, 30, 100, 250] {
        for (tool, arguments) in [
            ("read_file", json!({"path": "d0/f0"})),
            ("list_files", json!({})),
            ("read_file", json!({"path": "a", "key ".repeat(500): 1})),
            ("edit_file", json!({"path": "d0/f0", "old_text": "some sords\n".repeat(50), "new_text": ""})),
        ] {
            let text = bench.call_on(tool, arguments, &within(limit)).await.text;
            assert!(tokens::estimate(&text) <= limit, "{tool} {limit}: {text}");
            assert!(limit < 100 || text.contains(" hint: ") || text.ends_with(']'), "{tool} {limit}: {text}");
        }
    }
}

#[tokio::test]
async fn what_is_not_utf8_text_is_refused_with_the_next_step() {
    let bench = Bench::files().await;
    bench.put("notes/报价.txt", b"a\nb\n\xd6\xd0\n");
    bench.put("image", b"\x89PNG\0\0");
    let text = bench.call("read_file", json!({"path": "notes/报价.txt"})).await.text;
    let hint = "hint: if it was saved as GBK, pass encoding: \"gbk\"";
    assert_eq!(text, format!("notes/报价.txt is not valid UTF-8 (byte 0xd6 on line 3)\n {hint}"));
    assert_eq!(bench.call("read_file", json!({"path": "notes/报价.txt", "encoding": "GBK"})).await.ok(), "a\nb\n中\n");
    bench.call("read_file", json!({"path": "image"})).await.refused("binary");
    bench.call("read_file", json!({"path": "image", "encoding": "klingon"})).await.refused("not an encoding");
    bench.call("read_file", json!({"path": "notes"})).await.refused("is a folder");
    std::fs::File::create(bench.root.join("vast")).unwrap().set_len(257 << 20).unwrap();
    bench.call("read_file", json!({"path": "vast"})).await.refused("over 256 MiB");
}

#[tokio::test]
async fn a_missing_file_suggests_near_names_but_no_denied_one() {
    let bench = Bench::files().await;
    for path in ["src/config.py", "src/other.py", "server.key"] {
        bench.put(path, "x");
    }
    for given in ["config.py", "src/confgi.py", "src/Config.js"] {
        bench.call("read_file", json!({"path": given})).await.refused("did you mean src/config.py?");
    }
    bench.call("read_file", json!({"path": "server.kez"})).await.refused("list_files shows what exists");
}

#[tokio::test]
async fn listing_leaves_out_ignored_and_denied_files() {
    let bench = Bench::files().await;
    for path in [".git/HEAD", ".env", "out/x.js", "src/a.py", "src/deep/b.py", "src/c.rs"] {
        bench.put(path, "x");
    }
    bench.put(".gitignore", "out\n");
    for (arguments, listed) in [
        (json!({}), ".gitignore\nsrc/a.py\nsrc/c.rs\nsrc/deep/b.py\n"),
        (json!({"path": ".", "glob": "*.py"}), "src/a.py\nsrc/deep/b.py\n"),
        (json!({"path": "src/", "glob": "deep/*"}), "src/deep/b.py\n"),
        (json!({"path": "src", "glob": "src/*.rs"}), "src/c.rs\n"),
        (json!({"glob": "!*.py"}), ".gitignore\nsrc/c.rs\n"),
        (json!({"path": "out"}), "out/x.js\n"),
        (json!({"path": "src/a.py"}), "src/a.py\n"),
    ] {
        assert_eq!(bench.call("list_files", arguments).await.ok(), listed);
    }
    (0..200).for_each(|file| bench.put(&format!("src/deep/{file}.py"), ""));
    let folded = bench.call_on("list_files", json!({}), &within(100)).await.ok();
    assert!(folded.contains("src/c.rs\nsrc/deep/ (201 files)\n[204 files;"), "{folded}");
}
