//! The `git` server, also in a repository that cannot be trusted.

use std::os::unix::fs::PermissionsExt;

use capstan_mcp::meta::Facts;
use serde_json::json;

use crate::client::{Bench, git_in, within};

fn commit(bench: &Bench, files: &[(&str, &str)], subject: &str) {
    files.iter().for_each(|(path, text)| bench.put(path, text));
    bench.git(&["add", "-A"]);
    bench.git(&["commit", "-qm", subject]);
}

async fn repository() -> Bench {
    let bench = Bench::in_repository(|root, deny| capstan_tools::git(root.clone(), root, deny)).await;
    commit(&bench, &[("a 文.txt", "one\ntwo\n"), (".env", "KEY=hush1\n"), (".ssh/config", "hush2\n")], "Start");
    commit(&bench, &[("a 文.txt", "one\nthree\n"), (".env", "KEY=hush3\n"), ("b", "bee\n")], "Go on");
    bench
}

#[tokio::test]
async fn log_diff_and_blame_tell_the_history() {
    let bench = repository().await;
    assert_eq!(bench.call("git_diff", json!({})).await.ok(), "[no changes]");
    bench.put("a 文.txt", "one\nthree\nfour\n");
    bench.put("new", "");
    for (tool, arguments, has, lacks) in [
        ("git_log", json!({}), " Ada: Start\n", "older"),
        ("git_log", json!({"count": 1}), "Go on\n[there are older", "Start"),
        ("git_log", json!({"path": bench.root.join("b")}), "Go on", "Start"),
        ("git_log", json!({"revision": "HEAD~1.."}), "Go on", "Start"),
        ("git_diff", json!({}), " three\n+four\n[untracked: new]", "bee"),
        ("git_diff", json!({"from": "HEAD^", "to": "HEAD"}), "-two\n+three\n", "four"),
        ("git_diff", json!({"from": "HEAD^", "path": "b"}), "+bee\n", "three"),
        ("git_blame", json!({"path": "a 文.txt"}), "Ada: Go on]\n2:three\n[not committed]\n3:four\n", "two"),
        ("git_blame", json!({"path": "a 文.txt", "end_line": 1}), "Ada: Start]\n1:one\n", "three"),
    ] {
        let text = bench.call(tool, arguments.clone()).await.ok();
        assert!(text.contains(has) && !text.contains(lacks), "{tool} {arguments}: {text}");
    }
}

#[tokio::test]
async fn long_results_say_how_to_go_on() {
    let bench = repository().await;
    commit(&bench, &[("long", &"some words\n".repeat(5000))], "Long");
    let blame = bench.call_on("git_blame", json!({"path": "long"}), &within(200)).await.ok();
    let next = blame.lines().count() - 1;
    assert!(blame.ends_with(&format!("{}:some words\n[cut; of 5000 lines, go on with start_line {next}]", next - 1)));
    let diff = bench.call_on("git_diff", json!({"from": "HEAD^"}), &within(200)).await.ok();
    assert!(diff.ends_with("[cut; 1 file changed: give a path for the rest]"), "{diff}");
}

#[tokio::test]
async fn denied_paths_never_show_and_arguments_are_never_options() {
    let bench = repository().await;
    std::fs::remove_file(bench.root.join("b")).unwrap();
    commit(&bench, &[("b/.env", "hush4"), ("b/c", "sea\n"), (".ssh/config", "hush5")], "Make b a folder");
    bench.put(".env", "hush6");
    bench.put("x.pem", "hush7");
    for arguments in [json!({"from": "HEAD~2"}), json!({"from": "HEAD~1", "to": "HEAD"})] {
        let text = bench.call("git_diff", arguments).await.ok();
        assert!(
            text.contains("+sea") && !["hush", ".env", ".ssh", ".pem"].iter().any(|it| text.contains(it)),
            "{text}"
        );
    }
    for tool in ["git_log", "git_diff", "git_blame"] {
        for path in [".env", "b/../.ssh/config", ".ssh", "../outside"] {
            assert_eq!(bench.call(tool, json!({"path": path})).await.facts, Some(Facts::Denied), "{tool} {path}");
        }
    }
    assert_eq!(bench.call("git_diff", json!({"path": ":(glob)**"})).await.ok(), "[no changes]");
    let blob = bench.git(&["rev-parse", "HEAD:.env"]);
    for revision in ["HEAD:.env", "HEAD:.ssh", blob.trim(), "--output=written", "-p", "a\0"] {
        bench.call("git_diff", json!({"from": revision})).await.refused("");
        bench.call("git_log", json!({"revision": revision})).await.refused("");
    }
    assert!(!bench.root.join("written").exists());
}

#[tokio::test]
async fn no_program_that_the_repository_names_runs_and_the_index_stays() {
    let bench = repository().await;
    bench.put("../program", "#!/bin/sh\n: > ran\n");
    let program = bench.outer.path().join("program");
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    let keys =
        "core.fsmonitor core.pager diff.external diff.d.command diff.d.textconv filter.a=b.clean filter.p.process";
    keys.split(' ').for_each(|key| drop(bench.git(&["config", key, program.to_str().unwrap()])));
    bench.git(&["config", "filter.p.required", "true"]);
    bench.git(&["config", "blame.ignoreRevsFile", ".env"]);
    bench.put(".gitattributes", "*.txt diff=d filter=a=b\nb filter=p\n");
    bench.put("a 文.txt", "changed\n");
    bench.put("b", "bee\n");
    let index = bench.get(".git/index");
    assert!(bench.call("git_diff", json!({})).await.ok().contains("+changed"));
    assert!(bench.call("git_diff", json!({"from": "HEAD^", "to": "HEAD"})).await.ok().contains("+three"));
    assert!(bench.call("git_blame", json!({"path": "a 文.txt"})).await.ok().contains("1:changed"));
    assert!(bench.call("git_blame", json!({"path": "b"})).await.ok().contains("Go on]\n1:bee"));
    assert!(!bench.root.join("ran").exists() && bench.get(".git/index") == index);
    bench.git(&["diff", "--", "*.txt"]);
    assert!(bench.root.join("ran").exists(), "a plain git diff does start the program");
}

#[tokio::test]
async fn a_worktree_is_found_from_the_repository_whatever_its_dot_git_says() {
    let (checkout, other) = (repository().await, repository().await);
    commit(&other, &[("c", "")], "Private");
    let bench = Bench::new(|root, deny| capstan_tools::git(root, checkout.root.clone(), deny)).await;
    git_in(&checkout.root, &["worktree", "add", "-q", bench.root.to_str().unwrap(), "HEAD^"]);
    bench.put(".git", format!("gitdir: {}\n", other.root.join(".git").display()));
    bench.put("a 文.txt", "mine\n");
    let log = bench.call("git_log", json!({})).await.ok();
    assert!(log.ends_with("Start\n") && log.lines().count() == 1, "{log}");
    assert!(bench.call("git_diff", json!({})).await.ok().ends_with("-two\n+mine\n"));
}

#[tokio::test]
async fn a_root_inside_a_repository_shows_nothing_beside_it() {
    let whole = repository().await;
    commit(&whole, &[("part/f", "inner\n"), ("b", "outer\n")], "Add a part");
    let part = whole.root.join("part");
    let bench = Bench::new(|_, deny| capstan_tools::git(part.clone(), part, deny)).await;
    let diff = bench.call("git_diff", json!({"from": "HEAD^"})).await.ok();
    assert!(diff.contains("+++ b/f\n") && !diff.contains("outer"), "{diff}");
    assert_eq!(bench.call("git_log", json!({})).await.ok().lines().count(), 1);
    assert!(bench.call("git_blame", json!({"path": "f"})).await.ok().ends_with("Add a part]\n1:inner\n"));
}
