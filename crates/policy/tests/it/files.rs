//! Verdicts on reads, writes and deletes.

use capstan_policy::{Act, Basis, Policy, Verdict};

use crate::{auto, kind, policy};

fn verdict(policy: &Policy, tool: &str, path: &str, undoable: bool) -> Verdict {
    let act = match tool {
        "delete_file" => Act::Delete { path, undoable },
        "edit_file" | "write_file" => Act::Write { path, undoable },
        _ => Act::Read { path: Some(path) },
    };
    policy.judge(tool, &act)
}

#[test]
fn reads_are_automatic_writes_logged_and_deletes_confirmed() {
    let plain = policy(&[], &[], &[]);
    assert_eq!(verdict(&plain, "read_file", "a", true), Verdict::Allow(Basis::Automatic));
    assert_eq!(verdict(&plain, "edit_file", "a", true), Verdict::Allow(Basis::Logged));
    assert_eq!(kind(&verdict(&plain, "delete_file", "a", true)), "ask");
    assert_eq!(verdict(&auto(plain), "delete_file", "a", true), Verdict::Allow(Basis::Auto));
}

#[test]
fn what_cannot_be_undone_asks_unless_a_rule_names_its_path() {
    let policy = auto(policy(&["delete_file", "write_file(build/)"], &[], &[]));
    assert_eq!(kind(&verdict(&policy, "delete_file", "data.db", false)), "ask");
    assert_eq!(kind(&verdict(&policy, "write_file", "data.db", false)), "ask");
    assert_eq!(verdict(&policy, "write_file", "build/a/b", false), Verdict::Allow(Basis::Rule));
}

#[test]
fn deny_wins_over_ask_and_ask_over_allow() {
    let policy = auto(policy(&["*"], &["*_file(docs/**)", "wiki__*"], &["edit_file(*.{lock,sum})"]));
    for (tool, path, expected) in [
        ("edit_file", "docs/a/Cargo.lock", "deny"),
        ("write_file", "GO.SUM", "deny"),
        ("read_file", "go.sum", "allow"),
        ("read_file", "docs/报 价.md", "ask"),
        ("delete_file", "docs/a.md", "ask"),
        ("edit_file", "src/docs/a.md", "allow"),
        ("wiki__search", "a", "ask"),
    ] {
        assert_eq!(kind(&verdict(&policy, tool, path, true)), expected, "{tool} {path}");
    }
}

#[test]
fn a_read_only_task_changes_no_file_whatever_the_rules() {
    let policy = Policy { read_only: true, ..auto(policy(&["*"], &[], &[])) };
    for (tool, expected) in [("write_file", "deny"), ("delete_file", "deny"), ("read_file", "allow")] {
        assert_eq!(kind(&verdict(&policy, tool, "a", true)), expected);
    }
}
