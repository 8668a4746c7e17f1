//! The redactor, patches and front matter.

use std::sync::LazyLock;

use capstan_guidance::{Roles, Skills};
use capstan_review::{Change, patch};
use capstan_text::{DenyList, Redactor};
use serde_json::{Value, json};
use similar::TextDiff;

use crate::{FOLDER, Input, put};

const KNOWN: &str = "open-sesame-42";

/// Secrets go whatever surrounds them, lines and JSON keep their shape, and a second pass finds nothing.
pub fn redaction(input: &Input<'_>) {
    let [before, after] = input.texts();
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let secret = input.pick(&["", KNOWN, &token]);
    let text = if secret.is_empty() { before + &after } else { format!("{before} {secret} {after}") };
    let redactor = Redactor::new([KNOWN.into()]);
    let once = redactor.redact(&text);
    assert!(secret.is_empty() || !once.contains(&format!(" {secret} ")), "{once:?}");
    assert_eq!(once.matches('\n').count(), text.matches('\n').count());
    assert_eq!(redactor.redact(&once), once);
    let json = redactor.redact(&json!({"password": text, "list": [text, 1]}).to_string()).into_owned();
    assert!(serde_json::from_str::<Value>(&json).is_ok(), "{json}");
}

/// Any bytes are read or refused with a hint, and the patch between two texts turns one into the other.
pub fn patches(input: &Input<'_>) {
    if let Err(refusal) = Change::of_patch("p", input.bytes) {
        assert!(refusal.text.contains("\n hint: "), "{refusal}");
    }
    // The library that writes the patch would end a line at a lone CR.
    let [old, new] = input.texts().map(|text| text.replace('\r', ""));
    if old == new || input.bytes.len() > 2_000 {
        return;
    }
    let header = input.pick(&["", "diff --git a/f b/f\n"]);
    let written = format!("{header}--- a/f\n+++ b/f\n{}", TextDiff::from_lines(&old, &new).unified_diff());
    Change::of_patch("p", written.as_bytes()).unwrap();
    let files: Vec<_> = patch::read(written.as_bytes()).map(Result::unwrap).collect();
    assert!(files.len() == 1 && files[0].path == "f", "{written:?}");
    let mut lines: Vec<&str> = old.split_inclusive('\n').collect();
    for hunk in files[0].hunks.iter().rev() {
        let side = |absent| hunk.lines.iter().filter(move |line| line.0 != absent).map(|line| line.1.as_str());
        let start = hunk.old_start - usize::from(side('+').count() > 0);
        let removed: Vec<_> = lines.splice(start..start + side('+').count(), side('-')).collect();
        assert!(removed.into_iter().eq(side('+')), "{written:?}");
    }
    assert_eq!(lines.concat(), new, "{written:?}");
}

/// A skill or a role means the same when it is saved with a BOM and CRLF.
pub fn front_matter(input: &Input<'_>) {
    static DENY: LazyLock<DenyList> = LazyLock::new(|| DenyList::new(&[]).unwrap());
    let [text] = input.texts().map(|text| text.replace(['\r', '\u{feff}'], ""));
    let (root, config) = (FOLDER.join("repository"), FOLDER.join("config"));
    let read = |text: &str| {
        if input.choice.is_multiple_of(2) {
            put("config/skills/a/SKILL.md", text);
            let skills = Skills::find(&root, None, &config, &DENY);
            format!("{:?}", (skills.listing(500), skills.read("a", None).ok(), skills.problems()))
        } else {
            put("config/agents/a.md", text);
            let roles = Roles::find(&root, None, &config, &DENY);
            format!("{:?}", (roles.listing(500), roles.get("a"), roles.problems()))
        }
    };
    assert_eq!(read(&text), read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))));
}
