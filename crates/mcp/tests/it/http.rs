//! Streamable HTTP, headers and OAuth.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use capstan_mcp::meta::Facts;
use futures::future::join_all;
use serde_json::json;

use crate::bench::{Bench, Listening, call, eventually, has};

fn table(server: &Listening) -> String {
    format!("[mcp_servers.s]\nurl = '{}/mcp'\n", server.base)
}

async fn log_in(bench: &Bench, toml: &str) {
    let mut browser = Command::new("python3");
    browser.env_clear().args(["-c", "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"]);
    browser.env("PATH", std::env::var_os("PATH").unwrap());
    let open = |url: &str| {
        browser.arg(url);
        std::thread::spawn(move || browser.status());
    };
    capstan_mcp::login("s", &bench.settings(toml).mcp_servers["s"], &bench.setup, open).await.unwrap();
}

#[tokio::test]
async fn what_a_server_never_accepted_is_sent_again() {
    let bench = Bench::new();
    let server = bench.listen("");
    let client = bench.client(&(table(&server) + "headers.X-Key = '${CARGO_PKG_NAME}'")).await;
    bench.touch("busy");
    assert_eq!(call(&client, "s__echo", json!({})).await.text, "echo");
    assert!(bench.logged("key").iter().all(|key| key == env!("CARGO_PKG_NAME")));
    assert_eq!(bench.logged("call").len(), 1);
    drop(server);
    let reply = call(&client, "s__echo", json!({})).await;
    assert_eq!(reply.facts, Some(Facts::Unavailable));
    has(&reply.notice.unwrap(), "cannot connect");
}

#[tokio::test]
async fn a_login_stores_private_tokens_that_later_clients_use() {
    let bench = Bench::new();
    let server = bench.listen("oauth");
    let client = bench.client(&table(&server)).await;
    has(&client.notices()[0], "capstan mcp login s");
    log_in(&bench, &table(&server)).await;
    client.tool("s__echo").await.unwrap();
    assert_eq!(call(&client, "s__echo", json!({})).await.text, "echo");
    assert!(client.secrets().contains(&"access-token-1".into()));
    let folder = bench.setup.home.join("mcp/tokens");
    let stored = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    for path in stored.filter(|path| path.extension().unwrap() == "json").chain([folder]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[tokio::test]
async fn many_calls_of_many_clients_share_one_refresh() {
    let bench = Bench::new();
    let server = bench.listen("oauth");
    log_in(&bench, &table(&server)).await;
    let clients = [bench.client(&table(&server)).await, bench.client(&table(&server)).await];
    bench.touch("expired");
    let calls = clients.iter().cycle().take(16).map(|client| call(client, "s__echo", json!({})));
    assert!(join_all(calls).await.iter().all(|reply| reply.text == "echo"));
    assert_eq!(bench.logged("token"), ["authorization_code", "refresh_token"]);
}

#[tokio::test]
async fn a_refresh_outlives_the_call_and_the_client_that_began_it() {
    let bench = Bench::new();
    let server = bench.listen("oauth");
    log_in(&bench, &table(&server)).await;
    let client = bench.client(&table(&server)).await;
    bench.touch("expired");
    tokio::select! {
        biased;
        () = eventually("the refresh", async || bench.logged("token").len() == 2) => {}
        _ = call(&client, "s__echo", json!({})) => {}
    }
    client.close().await;
    assert!(client.secrets().contains(&"access-token-2".into()));
    assert_eq!(call(&bench.client(&table(&server)).await, "s__echo", json!({})).await.text, "echo");
    assert_eq!(bench.logged("token").len(), 2);
}

#[tokio::test]
async fn an_old_token_is_renewed_ahead_and_a_revoked_one_asks_for_a_login() {
    let bench = Bench::new();
    let server = bench.listen("oauth short_lived");
    log_in(&bench, &table(&server)).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    let client = bench.client(&table(&server)).await;
    assert!(bench.logged("token").contains(&"refresh_token".into()) && client.notices().is_empty());
    ["expired", "revoked"].into_iter().for_each(|name| bench.touch(name));
    let reply = call(&client, "s__echo", json!({})).await;
    assert_eq!(reply.facts, Some(Facts::Unavailable));
    has(&reply.text, "capstan mcp login s");
}
