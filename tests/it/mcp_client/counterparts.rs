//! The official conformance suite, and the servers that people use most.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use capstan_testkit::ScriptedModel;
use serde_json::json;

use super::{line, through};
use crate::project::{Project, Ran, done};
use crate::running::assert_no_orphan;
use crate::script::{assert_has, results};

fn path() -> String {
    std::env::var("PATH").unwrap()
}

#[test]
fn the_client_passes_the_conformance_suite_on_both_dates() {
    for date in ["2025-11-25", "2026-07-28"] {
        let project = Project::plain(&[("user.py", include_str!("conformance.py"))]);
        let mut suite = project.program("conformance");
        suite.args(["client", "--command", "python3 user.py", "--requirements", date, "--timeout", "240000"]);
        let ran = Ran::from(suite.env("PATH", path()).env("CAPSTAN", env!("CARGO_BIN_EXE_capstan")).output().unwrap())
            .exits(0);
        assert_has(&ran.out, &["✓ tools_call", "✓ auth/scope-step-up"]);
    }
}

fn serve_page() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let answer = |mut stream: std::net::TcpStream| {
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
        let _ =
            stream.write_all(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<title>Harbour</title><h1>Tides</h1>");
    };
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|it| drop(std::thread::spawn(move || answer(it))))
    });
    origin
}

#[test]
fn one_task_uses_everything_filesystem_git_and_playwright() {
    let (project, page) = (Project::calculator(), serve_page());
    let server =
        |command, args: &[&str]| json!({"command": command, "args": args, "tier": "logged", "timeout": 120_000});
    let browser = ["--headless", "--isolated", "--no-sandbox", "--executable-path", "/usr/bin/chromium"];
    let confined = ["--allowed-origins", &page, "--output-dir", project.home.to_str().unwrap()];
    project.servers(json!({
        "everything": server("mcp-server-everything", &[]),
        "filesystem": server("mcp-server-filesystem", &["${workspaceFolder}"]),
        "git": server("mcp-server-git", &["--repository", "."]),
        "playwright": server("playwright-mcp", &[&browser[..], &confined].concat()),
    }));
    let listed = Ran::from(project.command(&["mcp", "list", "--json"]).env("PATH", path()).output().unwrap());
    assert_eq!(
        listed.lines().iter().filter(|it| it["state"] == "ready" && it["transport"] == "stdio").count(),
        4,
        "{listed:#?}"
    );
    assert_eq!(line(&listed, "server", "everything")["protocol"], "2025-11-25");
    let steps = [
        ("everything__get-sum", json!({"a": 19, "b": 23}), "42"),
        ("everything__get-tiny-image", json!({}), "[Image 1: image/png]"),
        ("everything__get-structured-content", json!({"location": "Chicago"}), "temperature"),
        ("everything__trigger-long-running-operation", json!({"duration": 1, "steps": 2}), "completed"),
        ("read_resource", json!({"uri": "demo://resource/dynamic/text/1"}), "Resource 1"),
        ("filesystem__read_text_file", json!({"path": project.root.join("calc.py")}), "return a - b"),
        ("git__git_log", json!({"repo_path": project.root}), "Start"),
        ("playwright__browser_navigate", json!({"url": page}), "Harbour"),
        ("playwright__browser_snapshot", json!({}), "Tides"),
    ];
    let turns = steps.iter().map(|(name, arguments, _)| through(name, arguments.clone()));
    let model = ScriptedModel::start(turns.chain([done()]).collect());
    Ran::from(project.task(&model, &[]).env("PATH", path()).output().unwrap()).ends("answered");
    let results = results(&model);
    assert_eq!(results.len(), steps.len());
    results.iter().zip(&steps).for_each(|(result, (.., part))| assert_has(result, &[part]));
    assert_no_orphan(&project);
}
