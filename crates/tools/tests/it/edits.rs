//! Which text an edit matches, and how the new text is laid out.

use serde_json::json;

use crate::client::Bench;

async fn check(cases: &[[&str; 4]]) {
    let bench = Bench::files().await;
    for [before, old, new, after] in cases {
        bench.put("f", before);
        let answer = bench.call("edit_file", json!({"path": "f", "old_text": old, "new_text": new})).await;
        assert_eq!(&bench.text("f"), after, "{before:?}: {answer:?}");
    }
}

#[tokio::test]
async fn an_exact_match_wins() {
    check(&[
        ["x=1\nx = 1\n", "x = 1", "x = 2", "x=1\nx = 2\n"],
        ["a\nb\nc", "b\n", "", "a\nc"],
        ["\u{feff}a\nb", "a", "é", "\u{feff}é\nb"],
        ["a\r\nb\r\na\nb\n", "a\r\nb", "c", "c\r\na\nb\n"],
    ])
    .await;
}

#[tokio::test]
async fn new_lines_take_their_neighbours_ending() {
    check(&[
        ["a\r\nb\r\n", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\n"],
        ["a\nb\n", "a\r\nb", "a\r\nx\r\nb", "a\nx\nb\n"],
        ["a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
        ["a\r\nb\r\n", "a", "x\na", "x\r\na\r\nb\r\n"],
        ["a\r\nb\r\n", "\nb", "", "a\r\n"],
        ["a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "1\n2\n3\n4", "1\n2\r\n3\n4\r\n"],
        ["a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "a\nb\nx\nc\nd\ny", "a\nb\r\nx\r\nc\nd\r\ny\r\n"],
    ])
    .await;
}

#[tokio::test]
async fn a_match_that_differs_in_whitespace_keeps_the_files_layout() {
    check(&[
        [
            "\tif x:\n\t\ty()\n",
            "if x:\n    y()",
            "if x:\n    if z:\n        y()\nw()",
            "\tif x:\n\t\tif z:\n\t\t\ty()\n\tw()\n",
        ],
        ["\tif x:\n\t\ty()\n", "if x:\n        y()", "if x:\n        y()\n    w()", "\tif x:\n\t\ty()\n\tw()\n"],
        ["f {\n  a;\n}\n", "\ta;\n", "\tif b {\n\t\ta;\n\t}\n", "f {\n  if b {\n    a;\n  }\n}\n"],
        [
            "def f():\r\n    a  = 1  \r\n\r\n    b\r\n",
            "  a = 1\n  b",
            "  a = 1\n  b\n  c",
            "def f():\r\n    a  = 1  \r\n\r\n    b\r\n    c\r\n",
        ],
        ["a\n\tb = 1\nc\n", "    b = 1\n", "", "a\nc\n"],
        ["x = f(a,b) # 价\n", "f(a, b)", "f(a, c)", "x = f(a, c) # 价\n"],
        ["  f(a,\n    b)\n", "f(a, b)", "g(a, b)", "  g(a, b)\n"],
        ["max=0\nx=0\nx=0\n", "x = 0\nx = 0", "y", "max=0\ny\n"],
        ["a\nx=1", "x = 1\n", "x = 2\n", "a\nx = 2"],
        ["if a:\n    x=1\n", "  x = 1", "y = 1", "if a:\ny = 1\n"],
        ["\u{3000}x=1\n", "x = 1", "y = 1", "\u{3000}y = 1\n"],
    ])
    .await;
}

#[tokio::test]
async fn a_match_that_differs_in_whitespace_is_found_anywhere_in_a_long_file() {
    let (bench, gap) = (Bench::files().await, " ".repeat(500));
    let filler = "other(价格) # total\n".repeat(50);
    for (there, old) in [
        ("total=价格+rare".to_owned(), "total = 价格 + rare"),
        (format!("(({gap}unusual{gap}))"), "((unusual))"),
        ("a+b+c+d+e+f+g+h+i+j".to_owned(), "a + b + c + d + e + f + g + h + i + j"),
        ("}];".to_owned(), "} ] ;"),
    ] {
        let edit = json!({"path": "f", "old_text": old, "new_text": "new"});
        for (before, after) in [("", filler.as_str()), (&filler, &filler), (&filler, "")] {
            bench.put("f", format!("{before}{there}\n{after}"));
            bench.call("edit_file", edit.clone()).await;
            assert_eq!(bench.text("f"), format!("{before}new\n{after}"), "{old}");
        }
        bench.put("f", format!("{there}\n{filler}{there}"));
        bench.call("edit_file", edit).await.refused("whitespace from lines 1, 52");
    }
}

#[tokio::test]
async fn a_doubtful_edit_is_refused_and_changes_nothing() {
    let bench = Bench::files().await;
    let code = "import os\n\ndef total(items):\n    return sum(items)\n\nmain()\n";
    for (before, old, new, saying) in [
        ("a\nb\na\n", "a", "c", "lines 1, 3"),
        ("aaa", "aa", "b", "more than once"),
        ("x=1\nx =1\n", "x = 1", "y", "whitespace from lines 1, 2"),
        ("max=0\nx=0\nx=0\nx=0\n", "x = 0\nx = 0", "y", "whitespace from lines 2, 3"),
        ("a\r\na\r\na\r\na\n", "a\r\na\r\n", "b", "lines 1, 2, 3"),
        ("max=10\n", "x = 1", "y", "not in f"),
        ("x=1+2\n", "x = 1\n", "y\n", "not in f"),
        ("foobar\n", "foo bar", "y", "not in f"),
        ("a", " \t", "y", "not in f"),
        ("", "a", "b", "nor is anything like it"),
        (code, "def totals(item):\n  return sum(item)", "x", "at line 3:\ndef total(items):\n    return sum(items)\n"),
        (code, "return len(items)", "return sum(items)", "may be done"),
        ("a", "", "b", "old_text is empty"),
        ("a", "a", "a", "are the same"),
        ("x = 1\n", "x=1", "x = 1", "already has new_text"),
        ("k = 1\n", "1", "[REDACTED:token]", "redaction mark"),
    ] {
        bench.put("f", before);
        bench.call("edit_file", json!({"path": "f", "old_text": old, "new_text": new})).await.refused(saying);
        assert_eq!(bench.text("f"), before);
    }
}

#[tokio::test]
async fn all_replaces_every_match() {
    let bench = Bench::files().await;
    bench.put("f", "a\r\nb\na\n");
    let edit = json!({"path": "f", "old_text": "a", "new_text": "a\na", "all": true});
    assert_eq!(bench.call("edit_file", edit).await.ok(), "Edited f at lines 1, 3");
    assert_eq!(bench.text("f"), "a\r\na\r\nb\na\na\n");
}

#[tokio::test]
async fn an_edit_that_would_pass_the_largest_size_is_refused() {
    let bench = Bench::files().await;
    bench.put("f", "a".repeat(100_000));
    let edit = json!({"path": "f", "old_text": "a", "new_text": "b".repeat(100_000), "all": true});
    bench.call("edit_file", edit).await.refused("over 256 MiB");
    assert_eq!(bench.get("f").len(), 100_000);
}

#[tokio::test]
async fn a_file_of_50_megabytes_is_edited_and_read() {
    let bench = Bench::files().await;
    let filler = format!("{}\r\n", "filler ".repeat(142)).repeat(25_200);
    bench.put("big", [&filler, "value = 1\r\n", &filler].concat());
    bench.call("edit_file", json!({"path": "big", "old_text": "value = 1\n", "new_text": "a\nb\n"})).await.ok();
    assert!(bench.text("big") == [&filler, "a\r\nb\r\n", &filler].concat());
    let read = bench.call("read_file", json!({"path": "big", "start_line": 25_201, "end_line": 25_202})).await;
    assert_eq!(read.ok(), "a\r\nb\r\n[lines 25201-25202 of 50402]");
}
