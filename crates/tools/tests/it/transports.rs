//! Serving by stdio, and who may reach a server over HTTP.

use std::process::Stdio;

use capstan_text::DenyList;
use capstan_tools::{Error, serve_http};
use rmcp::ServiceExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

async fn post(port: u16, headers: &str) -> String {
    let body =
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read_file","arguments":{"path":"f"}}}"#;
    let usual = "Connection: close\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream";
    let request = format!("POST /mcp HTTP/1.1\r\n{headers}\r\n{usual}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let (mut stream, mut response) = (TcpStream::connect(("127.0.0.1", port)).await.unwrap(), String::new());
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.read_to_string(&mut response).await.unwrap();
    response
}

#[tokio::test]
async fn requests_need_the_right_origin_host_and_token() {
    let root = tempfile::tempdir().unwrap();
    std::fs::write(root.path().join("f"), "the text").unwrap();
    for (token, headers, status) in [
        (None, "Host: localhost", 200),
        (None, "Host: 127.0.0.1:PORT\r\nOrigin: http://127.0.0.1:PORT", 200),
        (None, "Host: localhost\r\nOrigin: https://other.example", 403),
        (None, "Host: other.example", 403),
        (Some("word"), "Host: localhost", 401),
        (Some("word"), "Host: localhost\r\nAuthorization: Bearer words", 401),
        (Some("word"), "Host: team.example\r\nAuthorization: bearer word", 200),
        (Some("word"), "Host: localhost\r\nAuthorization: Bearer word\r\nOrigin: https://other.example", 403),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = capstan_tools::files(root.path().into(), DenyList::new(&[]).unwrap());
        tokio::spawn(serve_http(server, listener, token.map(String::from)));
        let response = post(port, &headers.replace("PORT", &port.to_string())).await;
        assert!(response.starts_with(&format!("HTTP/1.1 {status}")), "{headers}: {response}");
        assert_eq!(response.contains("the text"), status == 200);
    }
}

#[tokio::test]
async fn listening_beyond_loopback_needs_a_token() {
    let root = tempfile::tempdir().unwrap();
    for token in [None, Some(String::new())] {
        let server = capstan_tools::files(root.path().into(), DenyList::new(&[]).unwrap());
        let listener = TcpListener::bind("0.0.0.0:0").await.unwrap();
        assert!(matches!(serve_http(server, listener, token).await, Err(Error::NoToken(_))));
    }
}

#[tokio::test]
async fn a_stdio_server_answers_and_ends_with_its_input() {
    let root = tempfile::tempdir().unwrap();
    std::fs::write(root.path().join("f"), "the text").unwrap();
    let mut command = tokio::process::Command::new(&*crate::client::PROGRAM);
    command.env_clear().current_dir(&root).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    let client = ().serve((child.stdout.take().unwrap(), child.stdin.take().unwrap())).await.unwrap();
    let read =
        crate::client::request("read_file", serde_json::json!({"path": root.path().join("f")}), &Default::default());
    assert_eq!(client.call_tool(read).await.unwrap().content[0].as_text().unwrap().text, "the text");
    client.cancel().await.unwrap();
    assert!(child.wait().await.unwrap().success());
}
