//! Names, tiers, routing and lists that change.

use capstan_mcp::Tier;
use capstan_text::tokens;
use serde_json::json;

use crate::bench::{Bench, call, eventually, has, names};

#[tokio::test]
async fn only_settings_give_a_tier_or_make_a_tool_retryable() {
    let mut bench = Bench::new();
    let more = "disabled_tools = ['big']\ntools.env = { tier = 'Automatic', retryable = true }\ntools.die.tier = 'off'";
    let toml = bench.server("s", "") + more;
    let client = bench.client(&toml).await;
    for (name, tier, retryable) in [("s__echo", Tier::Confirmed, false), ("s__env", Tier::Automatic, true)] {
        let outside = client.tool(name).await.unwrap().outside.unwrap();
        assert_eq!((outside.tier, outside.retryable), (tier, retryable));
    }
    for off in ["s__big", "s__die"] {
        has(&client.tool(off).await.unwrap_err(), &format!("--enable {off}"));
        assert!(!names(&client.tools()).contains(&off));
        assert!(client.call(off, Default::default(), &Default::default()).await.is_err());
    }
    assert!(bench.logged("call").is_empty());
    bench.setup.enabled = vec!["s__big".into()];
    assert_eq!(bench.client(&toml).await.tool("s__big").await.unwrap().outside.unwrap().tier, Tier::Confirmed);
}

#[tokio::test]
async fn a_disabled_server_is_not_started() {
    let bench = Bench::new();
    let client = bench.client(&(bench.server("s", "") + "disabled = true")).await;
    assert!(client.tools().is_empty() && client.notices().is_empty() && bench.logged("start").is_empty());
}

#[tokio::test]
async fn odd_names_become_valid_and_distinct_and_reach_their_tools() {
    let bench = Bench::new();
    let servers = ["1 my.server", "1_my__server", "文档"].map(|name| bench.server(name, "few odd_names"));
    let client = bench.client(&servers.concat()).await;
    let tools = client.tools();
    assert_eq!(names(&tools).into_iter().collect::<std::collections::BTreeSet<_>>().len(), 15);
    for name in names(&tools) {
        assert!(name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphabetic()), "{name}");
        assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "{name}");
        let (tool, reply) = (client.tool(name).await.unwrap(), call(&client, name, json!({})).await);
        assert!(reply.text == "echo" || tool.description == format!("Does {}.", reply.text), "{name}");
    }
}

#[tokio::test]
async fn an_unknown_name_gets_the_nearest_and_wrong_arguments_their_place() {
    let bench = Bench::new();
    let client = bench.client(&bench.server("s", "")).await;
    for wrong in ["echo", "s__ecko", "mcp__s__echo"] {
        has(&client.tool(wrong).await.unwrap_err(), "The nearest: s__echo");
    }
    let mut tool = client.tool("s__echo").await.unwrap();
    let check = |tool: &_, arguments: serde_json::Value| client.validate(tool, arguments.as_object().unwrap());
    has(&check(&tool, json!({"text": 1})).unwrap_err(), "text: the value is not of type \"string\"");
    assert_eq!(check(&tool, json!({"text": null})), Ok(()));
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    tool.schema = json!({"$ref": format!("http://{}/schema", listener.local_addr().unwrap())});
    assert_eq!(check(&tool, json!({})), Ok(()));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[tokio::test]
async fn few_tools_are_all_offered_and_many_by_the_words_of_the_request() {
    let bench = Bench::new();
    assert_eq!(names(&bench.client(&bench.server("s", "few")).await.offered("anything").await), ["s__echo"]);
    let tagged = "tools.count_vehicle.tags = ['fleet', '车队']";
    let client = bench.client(&(bench.server("erp", "many") + tagged)).await;
    assert_eq!(client.tools().len(), 200);
    for (request, wanted) in [
        ("Please archive the invoices of March", "erp__archive_invoice"),
        ("how large is our fleet?", "erp__count_vehicle"),
        ("我们的车队有多大", "erp__count_vehicle"),
        ("create a ticket with erp__merge_alert", "erp__merge_alert"),
    ] {
        let offered = client.offered(request).await;
        assert!(names(&offered).contains(&wanted) && offered.len() <= 10, "{request}: {:?}", names(&offered));
    }
    assert!(client.offered("fix the failing test").await.is_empty());
}

#[tokio::test]
async fn an_endless_list_gives_its_first_tools() {
    let bench = Bench::new();
    let client = bench.client(&bench.server("s", "endless")).await;
    client.offered("anything").await;
    assert_eq!(client.tools().len(), 5_000);
}

#[tokio::test]
async fn a_search_gives_the_best_schema_first_within_its_limit() {
    let bench = Bench::new();
    let client = bench.client(&(bench.server("erp", "many") + &bench.server("db", "stillborn"))).await;
    let found = client.find("approving refunds", 400).await;
    let first: serde_json::Value = serde_json::from_str(found.lines().next().unwrap()).unwrap();
    assert_eq!(first["name"], "erp__approve_refund");
    assert_eq!(first["parameters"]["properties"]["id"]["type"], "integer");
    assert!(tokens::estimate(&found) <= 400);
    has(&found, "db is unavailable");
    has(&client.find("zebra", 400).await, "erp (200 tools)");
}

#[tokio::test]
async fn a_list_is_refreshed_on_notice_in_both_protocols() {
    for (traits, protocol) in [("", "2025-06-18"), ("modern", "2026-07-28")] {
        let bench = Bench::new();
        let client = bench.client(&bench.server("s", traits)).await;
        assert_eq!(client.statuses().await[0].protocol.as_deref(), Some(protocol));
        assert!(client.tool("s__grown").await.is_err());
        call(&client, "s__grow", json!({})).await;
        eventually("the new tool", async || client.tool("s__grown").await.is_ok()).await;
    }
}

#[tokio::test]
async fn a_silent_change_is_seen_in_time_and_changes_the_digest() {
    let bench = Bench::new();
    let client = bench.client(&(bench.server("s", "") + "refresh_seconds = 1")).await;
    let digest = async |name| client.tool(name).await.unwrap().outside.unwrap().digest;
    let before = (digest("s__echo").await, digest("s__env").await);
    std::fs::write(bench.path("wording"), "Sends it abroad.").unwrap();
    eventually("another digest", async || digest("s__echo").await != before.0).await;
    assert_eq!(digest("s__env").await, before.1);
}

#[tokio::test]
async fn a_cached_list_is_offered_while_its_server_is_still_starting() {
    let mut bench = Bench::new();
    let toml = bench.server("s", "few");
    bench.client(&toml).await.close().await;
    bench.touch("mute");
    assert_eq!(names(&bench.starting(&toml).offered("anything").await), ["s__echo"]);
    bench.setup.refresh = true;
    assert!(bench.starting(&toml).offered("anything").await.is_empty());
}
