//! The MCP Inspector drives each server, by stdio and by HTTP. Needs `mcp-inspector` on the PATH.

use capstan_testkit::ScriptedModel;
use serde_json::json;

use super::client::Listening;
use crate::project::{Project, Ran, done, fix};
use crate::script::assert_has;

#[test]
fn the_inspector_drives_every_server() {
    let project = Project::calculator();
    project.write(".claude/skills/sums/SKILL.md", "---\nname: sums\ndescription: Adds\n---\nCarry the one.\n");
    let model = ScriptedModel::start(vec![fix(), done(), fix(), done()]);
    let url = model.url();
    for (server, tool, argument, says) in [
        (&["files"][..], "read_file", "path=calc.py", "a - b"),
        (&["search"], "search_code", "query=def add", "calc.py:1:"),
        (&["shell"], "run_command", "command=cat calc.py", "a - b"),
        (&["git"], "git_blame", "path=calc.py", "Tester: Start"),
        (&["skills"], "read_skill", "name=sums", "Carry the one."),
        (&["gateway"], "read_file", "path=calc.py", "a - b"),
        (&["agent", "--model", "compatible/m", "--base-url", &url], "start_task", "request=fix it", "verified"),
    ] {
        let arguments = [&["mcp", "serve"], server].concat();
        let environment = json!({"CAPSTAN_HOME": project.state(), "PATH": "/usr/local/bin:/usr/bin:/bin"});
        let entry = json!({"command": env!("CARGO_BIN_EXE_capstan"), "args": arguments, "env": environment});
        let config = project.home.join("inspector.json");
        std::fs::write(&config, json!({"mcpServers": {"ours": entry}}).to_string()).unwrap();
        let listening = Listening::start(project.command(&arguments));
        for target in [&["--config", config.to_str().unwrap(), "--server", "ours"][..], &[&listening.url]] {
            let mut inspector = project.program("mcp-inspector");
            inspector.env("PATH", std::env::var_os("PATH").unwrap()).arg("--cli").args(target);
            inspector.args(["--method", "tools/call", "--tool-name", tool, "--tool-arg", argument]);
            assert_has(&Ran::from(inspector.output().unwrap()).exits(0).out, &[says]);
        }
    }
}
