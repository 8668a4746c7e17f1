//! The official conformance suite, against our handler and HTTP transport. Needs `conformance` on the PATH.

mod fixture;

use std::collections::BTreeSet;

use capstan_tools::{Server, serve_http};
use serde_json::Value;
use tokio::net::TcpListener;

/// Runs what `date` requires. Returns the scenarios that passed, and those that failed.
async fn run(date: &str) -> (BTreeSet<String>, BTreeSet<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(serve_http(Server::of("fixture", fixture::Fixture), listener, None));
    let results = tempfile::tempdir().unwrap();
    let mut suite = tokio::process::Command::new("conformance");
    suite.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&results).kill_on_drop(true);
    suite.args(["server", "--url", &url, "--requirements", date, "--output-dir", "."]).output().await.unwrap();

    let (mut passed, mut failed) = (BTreeSet::new(), BTreeSet::new());
    for folder in results.path().read_dir().unwrap().map(Result::unwrap) {
        // Such as server-ping-2026-01-31T12-00-00-000Z.
        let name = folder.file_name().into_string().unwrap();
        let scenario = name["server-".len()..name.len() - "-2026-01-31T12-00-00-000Z".len()].to_owned();
        let checks: Vec<Value> =
            serde_json::from_slice(&std::fs::read(folder.path().join("checks.json")).unwrap()).unwrap();
        for check in checks.iter().filter(|it| it["status"] == "FAILURE" || it["status"] == "WARNING") {
            println!("{scenario}: {} {} {}", check["status"], check["id"], check["errorMessage"]);
        }
        let fails = checks.iter().any(|check| check["status"] == "FAILURE");
        if fails { &mut failed } else { &mut passed }.insert(scenario);
    }
    (passed, failed)
}

#[tokio::test]
async fn the_suite_passes_on_2025_11_25_but_for_features_that_no_server_offers() {
    let (passed, failed) = run("2025-11-25").await;
    assert_eq!(
        Vec::from_iter(failed),
        ["logging-set-level", "resources-subscribe", "resources-unsubscribe", "tools-call-with-logging"]
    );
    assert!(passed.len() >= 26, "{passed:?}");
}

#[tokio::test]
async fn the_suite_passes_on_2026_07_28_but_for_features_that_no_server_offers() {
    let (passed, mut failed) = run("2026-07-28").await;
    // The optional tasks extension is run for information only.
    failed.retain(|scenario| !scenario.starts_with("tasks-"));
    assert_eq!(
        Vec::from_iter(failed),
        ["http-custom-header-server-validation", "input-required-result-non-tool-request"]
    );
    assert!(passed.len() >= 36, "{passed:?}");
}
