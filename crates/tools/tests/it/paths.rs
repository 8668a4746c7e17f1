//! No path leaves the workspace or reaches a denied file.

use capstan_mcp::meta::Facts;
use serde_json::{Value, json};

use crate::client::Bench;

fn changes(path: &str) -> [(&'static str, Value); 3] {
    [
        ("edit_file", json!({"path": path, "old_text": "secret", "new_text": "x"})),
        ("write_file", json!({"path": path, "content": "x"})),
        ("delete_file", json!({"path": path})),
    ]
}

#[tokio::test]
async fn every_tool_denies_what_is_outside_or_on_the_list() {
    let bench = Bench::files().await;
    let held = ["../outside", "../work 区-2/file", ".env", ".ssh/config"];
    held.iter().for_each(|path| bench.put(path, "secret"));
    bench.link("up", "..");
    bench.link("absolute", bench.outer.path());
    bench.link("keys", ".ssh");
    assert!(std::process::Command::new("mkfifo").arg(bench.root.join("pipe")).status().unwrap().success());
    let look_alike = format!("{}-2/file", bench.root.display());
    let dotted = format!("{}/../outside", bench.root.display());
    let outside = ["../outside", "new/../../outside", "up/outside", "up/new", "absolute/outside", &look_alike, &dotted];
    for path in outside.into_iter().chain([".env", "x/../.ENV", "keys/config", ".ssh", "pipe"]) {
        let reads = [("read_file", json!({"path": path})), ("list_files", json!({"path": path}))];
        for (tool, arguments) in reads.into_iter().chain(changes(path)) {
            assert_eq!(bench.call(tool, arguments).await.refused(path).facts, Some(Facts::Denied), "{tool} {path}");
        }
    }
    for glob in ["up/*", "../*", "keys/*", ".ssh/**"] {
        assert!(bench.call("list_files", json!({"glob": glob})).await.ok().starts_with("[no files"), "{glob}");
    }
    assert!(held.iter().all(|path| bench.text(path) == "secret") && !bench.outer.path().join("new").exists());
}

#[tokio::test]
async fn a_link_gives_no_way_to_its_forbidden_target_and_deleting_it_spares_the_target() {
    let bench = Bench::files().await;
    for target in [".env", "../outside"] {
        bench.put(target, "secret");
        bench.link("link", target);
        let [edit, write, delete] = changes("link");
        for (tool, arguments) in [("read_file", json!({"path": "link"})), edit, write] {
            assert_eq!(bench.call(tool, arguments).await.facts, Some(Facts::Denied), "{tool} {target}");
        }
        bench.call(delete.0, delete.1).await.ok();
        assert!(!bench.root.join("link").is_symlink() && bench.text(target) == "secret");
    }
}

#[tokio::test]
async fn nothing_of_git_is_changed() {
    let bench = Bench::files().await;
    bench.put(".git/config", "secret");
    bench.link("alias", ".git");
    for path in [".git/config", ".GIT/config", "sub/.git", "sub/.Git/hooks/x", "alias/config", ".git./config"] {
        for (tool, arguments) in changes(path) {
            assert_eq!(bench.call(tool, arguments).await.facts, Some(Facts::Denied), "{tool} {path}");
        }
    }
    bench.call("write_file", json!({"path": ".github/.gitignore", "content": ""})).await.ok();
}

#[tokio::test]
async fn links_and_absolute_paths_that_stay_inside_are_followed() {
    let mount = "/checkout/of the user";
    let bench = Bench::new(|root, deny| capstan_tools::files_mounted_at(root, mount.into(), deny)).await;
    bench.put("src/real", "0");
    bench.link("relative", "src/../src/real");
    bench.link("src/absolute", bench.root.join("src/real"));
    bench.link("folder", "src");
    let (absolute, mounted) = (format!("{}/src/real", bench.root.display()), format!("{mount}/src/real"));
    for (turn, path) in ["relative", "src/absolute", "folder/real", &absolute, &mounted].into_iter().enumerate() {
        let edit = json!({"path": path, "old_text": turn.to_string(), "new_text": (turn + 1).to_string()});
        let answer = bench.call("edit_file", edit).await;
        assert!(matches!(&answer.facts, Some(Facts::Change { change, .. }) if change.path == "src/real"), "{answer:?}");
    }
    assert!(bench.root.join("relative").is_symlink() && bench.text("src/real") == "5");
    bench.link("loop", "loop");
    bench.call("read_file", json!({"path": "loop"})).await.refused("loop of symlinks");
}
