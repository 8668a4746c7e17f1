//! Previewing a change, holding it to what was judged, and putting it on disk.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use capstan_mcp::meta::{Facts, FileChange, Terms};
use capstan_text::digest;
use serde_json::json;

use crate::client::{Bench, preview};

#[tokio::test]
async fn a_preview_changes_nothing_and_the_change_then_matches_it() {
    let bench = Bench::files().await;
    let edit = json!({"path": "new/dir/f", "old_text": "a", "new_text": "b"});
    let write = json!({"path": "new/dir/f", "content": "a\n"});
    for (tool, arguments, before, after, lines) in [
        ("write_file", write, None, Some("a\n"), "--- /dev/null\n+++ b/new/dir/f\n@@ -0,0 +1 @@\n+a\n"),
        ("edit_file", edit, Some("a\n"), Some("b\n"), "--- a/new/dir/f\n+++ b/new/dir/f\n@@ -1 +1 @@\n-a\n+b\n"),
        (
            "delete_file",
            json!({"path": "new/dir/f"}),
            Some("b\n"),
            None,
            "--- a/new/dir/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-b\n",
        ),
    ] {
        let on_disk = || fs::read_to_string(bench.root.join("new/dir/f")).ok();
        let named = |text: Option<&str>| text.map(|text| digest(text.as_bytes()));
        let change = FileChange {
            path: "new/dir/f".into(),
            before: named(before),
            after: named(after),
            whole: tool == "write_file",
        };

        let previewed = bench.call_on(tool, arguments.clone(), &preview()).await;
        assert_eq!(previewed.facts, Some(Facts::Change { change: change.clone(), diff: lines.into() }));
        assert_eq!((on_disk().as_deref(), bench.root.join("new").exists()), (before, before.is_some()));

        let performed =
            bench.call_on(tool, arguments, &Terms { expect: Some(change.clone()), ..Terms::default() }).await;
        assert_eq!(performed.facts, Some(Facts::Change { change, diff: String::new() }));
        assert_eq!(on_disk().as_deref(), after);
    }
}

#[tokio::test]
async fn a_file_that_changed_after_the_preview_is_left_alone() {
    let bench = Bench::files().await;
    for (tool, arguments) in [
        ("edit_file", json!({"path": "f", "old_text": "a", "new_text": "b"})),
        ("write_file", json!({"path": "f", "content": "b"})),
        ("delete_file", json!({"path": "f"})),
    ] {
        bench.put("f", "a");
        let Some(Facts::Change { change, .. }) = bench.call_on(tool, arguments.clone(), &preview()).await.facts else {
            panic!()
        };
        bench.put("f", "a, by the user");
        bench
            .call_on(tool, arguments, &Terms { expect: Some(change), ..Terms::default() })
            .await
            .refused("has changed");
        assert_eq!(bench.text("f"), "a, by the user");
    }
}

#[tokio::test]
async fn a_write_swaps_in_a_whole_file_with_the_old_mode_and_owner() {
    let bench = Bench::files().await;
    let path = bench.root.join("f");
    bench.put("f", "0");
    // Only root can do this; for anyone else the owner to keep is themselves.
    let _ = std::os::unix::fs::chown(&path, Some(1234), Some(5678));
    for (turn, mode) in [0o755, 0o600, 0o444, 0o4750].into_iter().enumerate() {
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        let (reader, before) = (fs::File::open(&path).unwrap(), fs::metadata(&path).unwrap());
        bench.call("write_file", json!({"path": "f", "content": (turn + 1).to_string()})).await.ok();
        let after = fs::metadata(&path).unwrap();
        assert_eq!((after.mode(), after.uid(), after.gid()), (before.mode(), before.uid(), before.gid()));
        assert_eq!(std::io::read_to_string(reader).unwrap(), turn.to_string());
    }
    assert_eq!(fs::read_dir(&bench.root).unwrap().count(), 1);
}

#[tokio::test]
async fn edits_of_one_file_at_once_all_land() {
    let bench = Bench::files().await;
    bench.put("f", "a b c d e f");
    let edit =
        |old: &str| bench.call("edit_file", json!({"path": "f", "old_text": old, "new_text": old.to_uppercase()}));
    futures::future::join_all("a b c d e f".split(' ').map(edit)).await;
    assert_eq!(bench.text("f"), "A B C D E F");
}

#[tokio::test]
async fn a_redaction_mark_may_be_kept_but_not_added() {
    let bench = Bench::files().await;
    bench.put("f", "[REDACTED:token]");
    bench.call("write_file", json!({"path": "f", "content": "x [REDACTED:token]"})).await.ok();
    bench.call("write_file", json!({"path": "g", "content": "[REDACTED:token]"})).await.refused("redaction mark");
    assert!(!bench.root.join("g").exists());
}

#[tokio::test]
async fn only_files_are_written_and_deleted() {
    let bench = Bench::files().await;
    bench.put("dir/f", "a");
    for (path, saying) in
        [("dir", "is a folder"), ("", "is a folder"), ("new/", "names a folder"), ("dir/f/g", "cannot reach")]
    {
        bench.call("write_file", json!({"path": path, "content": ""})).await.refused(saying);
    }
    bench.call("delete_file", json!({"path": "dir"})).await.refused("is a folder");
    bench.call("delete_file", json!({"path": "gone"})).await.refused("does not exist");
    assert_eq!(bench.text("dir/f"), "a");
}
