//! `edit_file`, through the `files` server, against a plain replacement of text.

use std::sync::LazyLock;

use capstan_text::DenyList;
use encoding_rs::{Encoding, GBK, SHIFT_JIS, UTF_8, UTF_16LE};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};

use crate::{FOLDER, Input, RUNTIME, put};

/// Past this size, the plain search for a second match is too slow.
const LONGEST_SEARCHED: usize = 2_000;

static CLIENT: LazyLock<RunningService<RoleClient, ()>> = LazyLock::new(|| {
    let server = capstan_tools::files(FOLDER.clone(), DenyList::new(&[]).unwrap());
    let (near, far) = tokio::io::duplex(1 << 16);
    RUNTIME.spawn(async move { server.serve(far).await.unwrap().waiting().await });
    RUNTIME.block_on(().serve(near)).unwrap()
});

/// A refusal changes nothing. An edit changes its one match alone, and keeps the encoding and the line endings.
pub fn edits(input: &Input<'_>) {
    let [text, old, new] = input.texts();
    let (encoding, bom) = input.pick(&[
        (UTF_8, &b""[..]),
        (UTF_8, b"\xef\xbb\xbf"),
        (UTF_16LE, b"\xff\xfe"),
        (GBK, b""),
        (SHIFT_JIS, b""),
    ]);
    let (all, label) = (input.choice % 2 == 1, Some(encoding.name()));
    let bytes = [bom, &encode(encoding, &text)].concat();
    let Ok(before) = capstan_text::decode("f", &bytes, label) else { return };
    put("f", &bytes);
    let refusal = edit(json!({"path": "f", "old_text": old, "new_text": new, "all": all, "encoding": label}));
    let edited = std::fs::read(FOLDER.join("f")).unwrap();
    if let Some(refusal) = refusal {
        return assert!(edited == bytes && refusal.contains("\n hint: "), "{refusal}");
    }
    assert!(edited.starts_with(bom));
    let after = capstan_text::decode("f", &edited, label).unwrap();
    assert_eq!(after.encoding, before.encoding);
    let texts = [&*before.text, &*after.text, &*old, &*new];
    let unified = texts.map(|text| text.replace("\r\n", "\n"));
    // Beside an edit, a lone CR may become half of a line ending, and a mark at the start a BOM.
    if ![0, 2, 3].into_iter().any(|given| unified[given].contains(['\r', '\u{feff}'])) {
        keeps_endings(&before.text, &after.text);
        changes_only_the_match(&unified, all, before.text.contains('\r'));
    }
}

fn encode(encoding: &'static Encoding, text: &str) -> Vec<u8> {
    if encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else {
        encoding.encode(text).0.into()
    }
}

/// The refusal, if there is one.
fn edit(arguments: Value) -> Option<String> {
    let mut request = CallToolRequestParams::new("edit_file");
    request.arguments = serde_json::from_value(arguments).unwrap();
    let client = &*CLIENT;
    let result = RUNTIME.block_on(client.call_tool(request)).unwrap();
    result.is_error.unwrap().then(|| result.content[0].as_text().unwrap().text.clone())
}

fn keeps_endings(before: &str, after: &str) {
    let count = |text: &str| (text.matches("\r\n").count(), text.matches('\n').count());
    match (count(before), count(after)) {
        ((0, _), (crlf, _)) => assert_eq!(crlf, 0, "{after:?}"),
        ((crlf, all), (now_crlf, now_all)) if crlf == all => assert_eq!(now_crlf, now_all, "{after:?}"),
        _ => {}
    }
}

fn changes_only_the_match([before, after, old, new]: &[String; 4], all: bool, has_crlf: bool) {
    if all && before.contains(old) {
        return assert_eq!(*after, before.replace(old, new));
    } else if before.len() > LONGEST_SEARCHED {
        return;
    }
    let starts = || before.char_indices().map(|(at, _)| at);
    let exact: Vec<_> = starts().filter(|&at| before[at..].starts_with(old)).collect();
    if !exact.is_empty() {
        // Line endings may tell matches apart.
        assert!(exact.len() == 1 || has_crlf, "matches at {exact:?}");
        let replaced = |at: usize| [&before[..at], new, &before[at + old.len()..]].concat();
        return assert!(exact.into_iter().any(|at| *after == replaced(at)), "{after:?}");
    }
    let [before, after, old, new] = [before, after, old, new].map(|text| text.replace(char::is_whitespace, ""));
    let replaced = |at: usize| Some([&before[..at], &new, before[at..].strip_prefix(&old)?].concat());
    assert!(before.char_indices().any(|(at, _)| replaced(at).as_ref() == Some(&after)), "{after:?}");
}
