//! Inputs that are endless or misspelt: each costs little, and gets a message where it matters.

use std::fs::File;
use std::process::Command;

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::json;

use crate::project::{Project, Ran, done};
use crate::record::{refused, succeeds};
use crate::script::{assert_has, results};

/// With 1 GiB and a minute, so that a fault fails the test and spares the machine.
fn capped(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.program("bash");
    command.args(["-c", r#"ulimit -d 1048576; exec timeout -s KILL 60 "$@""#, "-", env!("CARGO_BIN_EXE_capstan")]);
    command.args(arguments);
    command
}

/// A forge that is never asked.
fn forge(server: &ScriptedModel) -> String {
    format!("[services.gitea]\nurl = '{}'\nrepository = 'a/b'\n", server.url())
}

#[test]
fn an_endless_ignore_file_stops_no_task() {
    for make in [
        "ln -s /dev/zero .gitignore; ln -s /dev/zero .ignore; mkfifo .rgignore",
        "mkdir a b c; ln -s /dev/zero a/.gitignore; mkfifo b/.ignore; ln -s /proc/self/pagemap c/.rgignore",
        "mkdir -p .hidden target; ln -s /dev/zero .hidden/.ignore; ln -s /dev/zero target/.gitignore",
        "mkdir -p .git/info; rm -f .git/info/exclude; mkfifo .git/info/exclude",
        "mkdir -p a/.git/info b own; mkfifo a/.git/info/exclude own/commondir; echo \"gitdir: $PWD/own\" >b/.git",
        "mkdir b own; mkfifo own/commondir; echo 'gitdir: own' >b/.git",
    ] {
        let project = Project::calculator();
        project.write("capstan.toml", "docs.folders = ['.']");
        project.write("notes.md", "A refund takes days.");
        assert!(project.program("bash").args(["-ec", make]).status().unwrap().success());
        let model = ScriptedModel::start(vec![
            Turn::call("list_files", json!({})),
            Turn::call("search_code", json!({"query": "def add"})),
            Turn::call("search_docs", json!({"query": "refund"})),
            done(),
        ]);
        let run = ["run", "look at add", "--json", "--model", "compatible/scripted", "--base-url", &model.url()];
        Ran::from(capped(&project, &run).output().unwrap()).ends("answered");
        for (result, wanted) in results(&model).iter().zip(["test_calc.py", "calc.py:1:", "takes days"]) {
            assert_has(result, &[wanted]);
        }
        Ran::from(capped(&project, &["init"]).output().unwrap()).exits(0);
    }
}

#[test]
fn an_ignore_file_may_be_a_link_to_another() {
    let project = Project::plain(&[("a/list", "old.txt\n"), ("a/old.txt", "word"), ("a/new.txt", "word")]);
    std::os::unix::fs::symlink("list", project.root.join("a/.ignore")).unwrap();
    assert_eq!(succeeds(&project, &["search", "word"]).out, "a/new.txt:1:word\n");
}

#[test]
fn an_endless_input_is_refused_with_its_limit() {
    let server = ScriptedModel::start(vec![done()]);
    let service = forge(&server) + "token_command = 'yes'";
    for (settings, arguments, cause) in [
        ("", &["run", "-"][..], "it is over 4 MiB"),
        ("", &["mcp", "call", "read_file", "-"], "it is over 64 MiB"),
        ("", &["post-review", "-", "--pr", "1"], "it is over 32 MiB"),
        ("mcp_servers.s = { command = 'true', env_file = '/dev/zero' }", &["mcp", "list"], "it is over 1 MiB"),
        (service.as_str(), &["mcp", "call", "get_requirement", r#"{"key": "1"}"#], "printed over 16 KiB"),
    ] {
        let project = Project::calculator();
        project.settings(settings);
        let ran = Ran::from(capped(&project, arguments).stdin(File::open("/dev/zero").unwrap()).output().unwrap());
        assert_has(&(ran.out + &ran.err), &[cause]);
    }
    let project = Project::calculator();
    std::os::unix::fs::symlink("/proc/self/pagemap", project.root.join("capstan.toml")).unwrap();
    refused(capped(&project, &["tools"]).output().unwrap().into(), 2, "cannot read");
}

#[test]
fn rules_and_hooks_know_every_built_in_tool() {
    let project = Project::calculator();
    let server = ScriptedModel::start(vec![done()]);
    project.settings(&format!("docs.folders = ['.']\n{}", forge(&server)));
    let listed = succeeds(&project, &["tools", "--json"]).lines();
    // These come only with a broker, and with an outside server.
    let unlisted = ["git_push", "read_resource"];
    let mut names: Vec<_> = listed.iter().map(|tool| tool["tool"].as_str().unwrap()).chain(unlisted).collect();
    names.sort_unstable();
    names.dedup();
    assert_eq!(names, capstan_policy::BUILT_IN_TOOLS);
}

#[test]
fn trusting_names_a_file_of_servers_that_cannot_be_read() {
    let project = Project::committed(&[(".mcp.json", r#"{"mcpServers": {"a": {"command": "x", "timeout": "long"}}}"#)]);
    assert_has(&succeeds(&project, &["trust"]).err, &[".mcp.json", "a.timeout"]);
}
