//! Clients of one HTTP server are kept apart.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::client::{DATES, Listening, stateless, text_of};
use crate::project::Project;

fn post(url: &str, headers: &str, method: &str, params: Value) -> String {
    let (host, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
    let usual = "Content-Type: application/json\r\nAccept: application/json, text/event-stream";
    let (mut stream, mut response) = (TcpStream::connect(host).unwrap(), String::new());
    let length = body.len();
    write!(
        stream,
        "POST /{path} HTTP/1.0\r\nHost: {host}\r\n{headers}{usual}\r\nContent-Length: {length}\r\n\r\n{body}"
    )
    .unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

/// A client with a session on the older date, or with this query in its address on the newer.
fn client(server: &Listening, date: &str, query: &str) -> impl Fn(&str, Value) -> Result<String, String> + use<> {
    let (mut url, mut headers, mut meta) = (server.url.clone(), format!("MCP-Protocol-Version: {date}\r\n"), json!({}));
    if date == DATES[0] {
        let opening = json!({"protocolVersion": date, "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        let response = post(&url, "", "initialize", opening);
        headers += &format!("{}\r\n", response.lines().find(|line| line.starts_with("mcp-session-id")).unwrap());
    } else {
        (url, meta) = (url + query, stateless(&json!({})));
    }
    move |name, arguments| {
        let headers = format!("{headers}Mcp-Method: tools/call\r\nMcp-Name: {name}\r\n");
        let response = post(&url, &headers, "tools/call", json!({"name": name, "arguments": arguments, "_meta": meta}));
        let last = response.lines().rfind(|line| line.contains("jsonrpc")).unwrap_or_else(|| panic!("{response}"));
        text_of(&serde_json::from_str::<Value>(last.trim_start_matches("data:")).unwrap()["result"])
    }
}

#[test]
fn no_client_sees_the_sandbox_or_the_background_commands_of_another() {
    for (name, date) in [&["shell"][..], &["gateway", "--auto"]].into_iter().flat_map(|it| DATES.map(|date| (it, date)))
    {
        let project = Project::calculator();
        let server = Listening::start(project.command(&[&["mcp", "serve"], name].concat()));
        let (one, two) = (client(&server, date, "?client=one"), client(&server, date, "?client=two"));
        let (background, note) =
            (json!({"command": "sleep 600", "background": true}), json!({"command": "cat /tmp/note"}));
        one("run_command", json!({"command": "echo mine > /tmp/note"})).unwrap();
        assert!(one("run_command", background.clone()).unwrap().contains("id 1"));
        assert!(two("read_background", json!({"id": 1, "stop": true})).unwrap_err().contains("no background command"));
        assert!(two("run_command", note.clone()).unwrap().contains("No such file"));
        assert_eq!(one("read_background", json!({"id": 1})).unwrap(), "[still running]");
        assert!(one("run_command", note.clone()).unwrap().starts_with("mine"));

        let nameless = client(&server, DATES[1], "");
        assert!(nameless("run_command", note).unwrap().contains("No such file"));
        assert!(nameless("run_command", background).unwrap_err().contains("?client=NAME"));
    }
}
