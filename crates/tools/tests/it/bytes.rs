//! An edit changes no byte outside its span, in any encoding.

use capstan_mcp::meta::Facts;
use fastrand::Rng;
use serde_json::json;

use crate::client::Bench;

/// A label, a BOM, and characters with bytes that decode to them. Some are not what encoding them would give.
type Charset = (Option<&'static str>, &'static [u8], &'static [(&'static str, &'static [u8])]);

const CHARSETS: &[Charset] = &[
    (None, b"", &[("中", "中".as_bytes()), ("😀", "😀".as_bytes())]),
    (None, b"\xef\xbb\xbf", &[("é", "é".as_bytes())]),
    (None, b"\xff\xfe", &[("中", b"\x2d\x4e"), ("😀", b"\x3d\xd8\x00\xde"), ("上", b"\x0a\x4e")]),
    (None, b"\xfe\xff", &[("中", b"\x4e\x2d"), ("😀", b"\xd8\x3d\xde\x00")]),
    (Some("gbk"), b"", &[("中", b"\xd6\xd0"), ("€", b"\x80"), ("€", b"\xa2\xe3"), ("\u{80}", b"\x81\x30\x81\x30")]),
    (Some("shift_jis"), b"", &[("表", b"\x95\x5c"), ("≒", b"\x81\xe0"), ("≒", b"\x87\x90"), ("ｱ", b"\xb1")]),
    (Some("latin1"), b"", &[("é", b"\xe9"), ("€", b"\x80")]),
];

fn ascii((_, bom, _): &Charset, text: &str) -> Vec<u8> {
    match *bom {
        b"\xff\xfe" => text.bytes().flat_map(|byte| [byte, 0]).collect(),
        b"\xfe\xff" => text.bytes().flat_map(|byte| [0, byte]).collect(),
        _ => text.into(),
    }
}

/// Random text with mixed endings, as a model would send it and as it is on disk.
fn noise(rng: &mut Rng, charset: &Charset, longest: usize) -> (String, Vec<u8>) {
    let (mut text, mut bytes) = (String::new(), Vec::new());
    for _ in 0..rng.usize(..longest) {
        let (special, plain) = (rng.choice(charset.2).unwrap(), rng.choice(["a", " ", "\t", "\n", "\r\n"]).unwrap());
        let (letter, spelled) =
            if rng.bool() { (special.0, special.1.to_vec()) } else { (plain, ascii(charset, plain)) };
        text += letter.trim_start_matches('\r');
        bytes.extend(spelled);
    }
    (text, bytes)
}

#[tokio::test]
async fn only_the_changed_characters_change() {
    let bench = Bench::files().await;
    for seed in 0..280 {
        let (mut rng, charset) = (Rng::with_seed(seed), &CHARSETS[seed as usize % CHARSETS.len()]);
        let [head, lead, trail, tail] = [300, 8, 8, 300].map(|longest| noise(&mut rng, charset, longest));
        let file = |word| {
            let mark = |text| ascii(charset, text);
            [charset.1, &head.1, &mark("<"), &lead.1, &mark(word), &trail.1, &mark(">"), &tail.1].concat()
        };
        let sent = |word| format!("<{}{word}{}>", lead.0, trail.0);
        bench.put("f", file("OLD"));
        let edit = json!({"path": "f", "old_text": sent("OLD"), "new_text": sent("new1"), "encoding": charset.0});
        bench.call("edit_file", edit).await.ok();
        assert_eq!(bench.get("f"), file("new1"), "seed {seed}");
    }
}

#[tokio::test]
async fn whitespace_never_lets_an_edit_reach_other_lines() {
    let bench = Bench::files().await;
    let solid = |bytes: &[u8]| bytes.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>();
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let [head, tail] = [40, 40].map(|longest| noise(&mut rng, &CHARSETS[0], longest).1);
        let [actual, old, new] = ["(,)", "(,)", "(;;)"].map(|marks| {
            let mut blank = || rng.choice(["", " ", "\t", "\n", "\n\n    ", "\r\n\t\t"]).unwrap();
            marks.chars().fold(blank().to_owned(), |text, mark| format!("{text}{mark}{}", blank()))
        });
        let (head, tail) = ([&head[..], b"z\n"].concat(), [b"\nz", &tail[..]].concat());
        bench.put("f", [&head, actual.as_bytes(), &tail].concat());
        bench.call("edit_file", json!({"path": "f", "old_text": old, "new_text": new})).await.ok();
        let after = bench.get("f");
        assert!(after.starts_with(&head[..head.len() - 1]) && after.ends_with(&tail[1..]), "seed {seed}");
        assert_eq!(solid(&after), solid(&[&head, new.as_bytes(), &tail].concat()), "seed {seed}");
    }
}

#[tokio::test]
async fn new_text_is_written_in_the_files_encoding_or_refused() {
    let bench = Bench::files().await;
    let edit = |new, encoding| json!({"path": "f", "old_text": "x", "new_text": new, "encoding": encoding});
    bench.put("f", b"\xd6\xd0 x\r\n");
    bench.call("edit_file", edit("y", None)).await.refused("pass encoding: \"gbk\"");
    bench.call("edit_file", edit("a😀", Some("gbk"))).await.refused("cannot hold '😀' (U+1F600)");
    bench.call("edit_file", edit("¥", Some("shift_jis"))).await.refused("cannot hold '¥'");
    bench.call("write_file", json!({"path": "f", "content": "中"})).await.refused("would change its encoding");
    bench.call("edit_file", edit("文\n", Some("gbk"))).await.ok();
    assert_eq!(bench.get("f"), b"\xd6\xd0 \xce\xc4\r\n\r\n");
}

#[tokio::test]
async fn a_rewrite_keeps_the_bom_and_uniform_crlf() {
    let bench = Bench::files().await;
    let cases: [(&[u8], &str, &[u8]); 5] = [
        (b"a\r\nb", "x\ny\r\n", b"x\r\ny\r\n"),
        (b"a\r\nb\n", "x\ny\n", b"x\ny\n"),
        (b"\xef\xbb\xbfa\n", "x\n", b"\xef\xbb\xbfx\n"),
        (b"\xef\xbb\xbfa\n", "\u{feff}x\n", b"\xef\xbb\xbfx\n"),
        (b"\xff\xfea\0\r\0\n\0", "x\n", b"\xff\xfex\0\r\0\n\0"),
    ];
    for (before, content, after) in cases {
        bench.put("f", before);
        bench.call("write_file", json!({"path": "f", "content": content})).await.ok();
        assert_eq!(bench.get("f"), after);
    }
}

#[tokio::test]
async fn any_edit_either_replaces_one_match_or_changes_nothing() {
    let bench = Bench::files().await;
    let solid = |text: &str| text.replace(char::is_whitespace, "");
    let pieces = ["a", "b", "中", "😀", "(", " ", "  ", "\t", "\n", "\n", "\r\n", "\r", "\u{3000}"];
    let mut edited = 0;
    for seed in 0..600 {
        let mut rng = Rng::with_seed(seed);
        let mut text = |longest| (0..rng.usize(..longest)).map(|_| rng.choice(pieces).unwrap()).collect::<String>();
        let (before, old, new) = (text(30), text(7), text(7));
        bench.put("f", &before);
        let answer = bench.call("edit_file", json!({"path": "f", "old_text": old, "new_text": new})).await;
        assert_ne!(answer.facts, Some(Facts::Lost), "seed {seed}");
        if answer.failed {
            assert_eq!(bench.text("f"), before, "seed {seed}");
            continue;
        }
        let [before, old, new, after] = [before, old, new, bench.text("f")].map(|text| solid(&text));
        let replaced = |at| Some([before.get(..at)?, &new, before.get(at..)?.strip_prefix(&old)?].concat());
        assert!((0..=before.len()).filter_map(replaced).any(|text| text == after), "seed {seed}");
        edited += 1;
    }
    assert!(edited > 30);
}

#[tokio::test]
async fn a_file_with_bare_cr_line_ends_gets_no_lf() {
    let bench = Bench::files().await;
    bench.put("f", "limit = 41\rrate = 71\r");
    let edit = json!({"path": "f", "old_text": "limit = 41\nrate = 71", "new_text": "limit = 41\nrate = 72\ncap = 9"});
    bench.call("edit_file", edit).await.ok();
    assert_eq!(bench.text("f"), "limit = 41\rrate = 72\rcap = 9\r");
}
