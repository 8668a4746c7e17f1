//! The built-in servers, each run alone by `mcp serve` on standard input and output.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::project::{BUGGY, Project};
use crate::script::assert_has;

struct Session {
    child: Child,
    replies: Lines<BufReader<ChildStdout>>,
    id: u64,
}

impl Session {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut session = Self { replies: BufReader::new(child.stdout.take().unwrap()).lines(), child, id: 0 };
        let client = json!({"name": "test", "version": "1"});
        session.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
        session.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        session
    }

    fn send(&mut self, message: Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.id += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.id, "method": method, "params": params}));
        let reply: Value = serde_json::from_str(&self.replies.next().unwrap().unwrap()).unwrap();
        assert!(reply["id"] == self.id && reply["error"].is_null(), "{reply}");
        reply["result"].clone()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let result = self.ask("tools/call", json!({"name": name, "arguments": arguments}));
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }

    /// The server ends with its input, and has printed nothing more.
    fn end(mut self) {
        assert!(self.child.wait().unwrap().success());
        assert!(self.replies.next().is_none());
    }
}

#[test]
fn each_server_lists_its_tools_and_works_in_the_current_folder() {
    let project = Project::calculator();
    let files = ["read_file", "list_files", "edit_file", "write_file", "delete_file"];
    for (server, tools, arguments) in [
        ("files", &files[..], json!({"path": "calc.py"})),
        ("search", &["search_code"], json!({"query": "a . b"})),
        ("shell", &["run_command", "read_background"], json!({"command": "cat calc.py"})),
    ] {
        let mut session = Session::start(&mut project.command(&["mcp", "serve", server]));
        let listed = session.ask("tools/list", json!({}));
        assert_eq!(listed["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]).collect::<Vec<_>>(), tools);
        assert_has(&session.call(tools[0], arguments).unwrap(), &["return a - b"]);
        session.end();
    }
    assert_eq!(project.capstan(&["list", "--json"]).out, "", "these keep no journal");
}

#[test]
fn the_root_is_the_flag_else_the_variable_and_no_path_leaves_it() {
    let project = Project::plain(&[("a/name", "first"), ("ab/name", "second"), ("a/.env", "X=1"), ("ab/.env", "X=1")]);
    for (flags, name, other) in [(&["--root", "a"][..], "first", "ab"), (&[], "second", "a")] {
        let mut command = project.command(&[&["mcp", "serve", "files"], flags].concat());
        let mut session = Session::start(command.env("WORKSPACE_ROOT", "ab"));
        assert_eq!(session.call("read_file", json!({"path": "name"})), Ok(name.into()));
        for path in [json!(format!("../{other}/name")), json!(project.root.join(other).join("name")), json!(".env")] {
            session.call("read_file", json!({"path": path})).unwrap_err();
        }
        session.end();
    }
    assert_has(&project.capstan(&["mcp", "serve", "files", "--root", "absent"]).exits(2).err, &["absent", "hint:"]);
}

#[test]
fn the_tree_a_file_and_the_history_are_resources() {
    let project = Project::calculator();
    let mut session = Session::start(&mut project.command(&["mcp", "serve", "files"]));
    for (name, holds) in [("tree", "test_calc.py"), ("file/calc.py", BUGGY), ("history", "Start")] {
        let resource = session.ask("resources/read", json!({"uri": format!("workspace://{name}")}));
        assert_has(resource["contents"][0]["text"].as_str().unwrap(), &[holds]);
    }
    session.end();
}

#[test]
fn serving_a_subfolder_keeps_the_repositorys_denied_paths() {
    let settings = "[permissions]\ndeny_paths = [\"/app/customers/\"]\n";
    let project =
        Project::committed(&[("capstan.toml", settings), ("app/customers/a.csv", "x"), ("app/calc.py", BUGGY)]);
    let mut session = Session::start(&mut project.command(&["mcp", "serve", "files", "--root", "app"]));
    assert_eq!(session.call("read_file", json!({"path": "calc.py"})).unwrap(), BUGGY);
    assert!(session.call("read_file", json!({"path": "customers/a.csv"})).is_err());
    session.end();
}
