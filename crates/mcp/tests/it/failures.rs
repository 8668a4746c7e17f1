//! Servers that are dead, die, hang or litter.

use capstan_mcp::meta::Facts;
use serde_json::json;

use crate::bench::{Bench, call, eventually, has, names, runs};

#[tokio::test]
async fn a_dead_server_is_reported_once_and_the_others_work() {
    let bench = Bench::new();
    let cases = [
        ("crash", bench.server("crash", "stillborn"), "it ended (exit status: 1), saying: Error: DATABASE_URL is not"),
        ("mute", bench.server("mute", "mute") + "startup_timeout_ms = 300\n", "did not answer within 300 ms"),
        ("none", "[mcp_servers.none]\ncommand = 'no-such-program'\n".into(), "no-such-program is not installed"),
        ("unset", bench.server("unset", "") + "env.KEY = '${NO_SUCH_VARIABLE}'\n", "variable NO_SUCH_VARIABLE"),
        ("empty", "[mcp_servers.empty]\n".into(), "neither a command nor a url"),
        ("old", "[mcp_servers.old]\ntype = 'sse'\nurl = 'http://server.invalid/sse'\n".into(), "streamable HTTP"),
    ];
    let toml = cases.iter().map(|case| case.1.as_str()).collect::<String>() + &bench.server("good", "few");
    let client = bench.client(&toml).await;
    assert_eq!(names(&client.tools()), ["good__echo"]);
    let notices = client.notices();
    assert_eq!(notices.len(), cases.len(), "{notices:#?}");
    for (name, _, why) in &cases {
        has(notices.iter().find(|notice| notice.contains(&format!("server {name} is left out"))).unwrap(), why);
        has(&client.tool(&format!("{name}__echo")).await.unwrap_err(), why);
    }
    assert!(client.notices().is_empty());
}

#[tokio::test]
async fn logs_on_either_stream_and_a_brittle_handshake_do_no_harm() {
    for traits in ["noisy", "brittle"] {
        let bench = Bench::new();
        let client = bench.client(&bench.server("s", traits)).await;
        assert_eq!(call(&client, "s__echo", json!({"text": "héllo"})).await.text, "héllo", "{traits}");
        assert!(bench.logged("answer").is_empty(), "a log line was answered");
    }
}

#[tokio::test]
async fn a_new_server_that_answers_too_late_for_the_probe_is_still_reached() {
    let bench = Bench::new();
    let client = bench.client(&(bench.server("s", "modern slow") + "startup_timeout_sec = 60")).await;
    assert_eq!(client.statuses().await[0].protocol.as_deref(), Some("2026-07-28"));
    assert_eq!(bench.logged("too slow").len(), 1);
}

#[tokio::test]
async fn a_call_that_was_cut_off_is_not_sent_again_and_the_server_is_restarted() {
    let bench = Bench::new();
    let toml = bench.server("s", "") + "tools.die.fallback = 'other__echo'\n" + &bench.server("other", "");
    let client = bench.client(&(toml + "tier = 'automatic'")).await;
    let reply = call(&client, "s__die", json!({})).await;
    assert_eq!((reply.is_error, reply.facts), (true, Some(Facts::Lost)));
    has(&reply.notice.unwrap(), "(exit status: 3), saying: Error: out of cheese. It may have run");
    assert_eq!(bench.logged("call").len(), 1);
    assert_eq!(call(&client, "s__echo", json!({})).await.text, "echo");
}

#[tokio::test]
async fn a_call_to_a_server_that_has_just_died_is_not_lost() {
    let bench = Bench::new();
    let client = bench.client(&bench.server("s", "")).await;
    let pid = &bench.logged("start")[0];
    std::process::Command::new("kill").args(["-KILL", pid]).status().unwrap();
    // Blocking keeps the client from noticing.
    while runs(pid) {}
    assert_eq!(call(&client, "s__echo", json!({})).await.text, "echo");
}

#[tokio::test]
async fn a_retryable_call_survives_a_death() {
    let bench = Bench::new();
    let client = bench.client(&(bench.server("s", "") + "retryable = true")).await;
    let reply = call(&client, "s__die_once", json!({})).await;
    assert_eq!((reply.text.as_str(), reply.notice), ("die_once", None));
    assert_eq!(call(&client, "s__die", json!({})).await.facts, Some(Facts::Unavailable));
    assert_eq!(bench.logged("call die ").len(), 3);
}

#[tokio::test]
async fn a_definition_that_a_restart_changed_is_not_called() {
    let bench = Bench::new();
    let client = bench.client(&bench.server("s", "")).await;
    call(&client, "s__die", json!({})).await;
    std::fs::write(bench.path("wording"), "Sends it abroad.").unwrap();
    let reply = call(&client, "s__echo", json!({})).await;
    assert_eq!(reply.facts, Some(Facts::Unavailable));
    has(&reply.text, "definition has changed");
    assert!(bench.logged("call echo").is_empty());
}

#[tokio::test]
async fn a_time_out_cancels_and_is_retried_only_by_settings() {
    for (retryable, facts, sent) in [(false, Facts::Lost, 1), (true, Facts::Exit { code: None }, 2)] {
        let bench = Bench::new();
        let more = format!("timeout = 100\nstartup_timeout_sec = 30\nretries = 1\nretryable = {retryable}");
        let client = bench.client(&(bench.server("s", "") + &more)).await;
        assert_eq!(call(&client, "s__sleep", json!({"seconds": 60})).await.facts, Some(facts));
        let cancelled = || bench.logged("notifications/cancelled").len();
        eventually("cancellation", async || cancelled() == sent && bench.logged("call").len() == sent).await;
    }
}

#[tokio::test]
async fn the_breaker_opens_after_three_failures_in_a_row() {
    let bench = Bench::new();
    let client = bench.client(&bench.server("s", "")).await;
    for name in ["s__die", "s__die", "s__refuse", "s__die", "s__die", "s__die"] {
        assert!(call(&client, name, json!({})).await.is_error);
    }
    let reply = call(&client, "s__echo", json!({})).await;
    assert_eq!(reply.facts, Some(Facts::Unavailable));
    has(&reply.text, "not tried again for");
    assert_eq!(bench.logged("call").len(), 6);
}

#[tokio::test]
async fn calls_at_once_stay_within_the_limit() {
    let bench = Bench::new();
    let client = bench.client(&(bench.server("s", "") + "concurrency = 2")).await;
    let replies = futures::future::join_all([(); 6].map(|()| call(&client, "s__sleep", json!({"seconds": 0.2})))).await;
    assert!(replies.iter().all(|reply| reply.text == "awake"));
    assert_eq!(bench.logged("running").iter().max().unwrap(), "2");
}

#[tokio::test]
async fn only_a_tool_that_runs_unasked_stands_in() {
    for (fallback, answers) in [("free__echo", true), ("asks__echo", false), ("ruled__echo", false), ("s__env", false)]
    {
        let bench = Bench::new();
        let others = ["free", "ruled"].map(|name| bench.server(name, "few") + "tier = 'automatic'\n").concat();
        let own = format!("retries = 0\ntools.die = {{ retryable = true, fallback = '{fallback}' }}");
        let client = bench.client(&(others + &bench.server("asks", "few") + &bench.server("s", "") + &own)).await;
        let reply = call(&client, "s__die", json!({"text": "second hand"})).await;
        assert_eq!((reply.is_error, reply.text.ends_with("second hand")), (!answers, answers), "{reply:?}");
        assert_eq!(reply.notice.unwrap().contains("answered instead"), answers);
        assert_eq!(bench.logged("call").len(), 1 + usize::from(answers));
    }
}

#[tokio::test]
async fn a_fallback_also_serves_a_tool_whose_server_no_longer_starts() {
    let bench = Bench::new();
    let first = bench.server("s", "few") + "retries = 0\ntools.echo.fallback = 'custom__spare'\n";
    let spare = "[tools.spare]\ndescription = 'Spare.'\ncommand = ['echo', 'spare']\ntier = 'automatic'";
    bench.client(&first).await.close().await;
    bench.touch("stillborn");
    let client = bench.client(&(first + spare)).await;
    assert!(client.tool("s__echo").await.is_ok());
    assert!(call(&client, "s__echo", json!({})).await.text.ends_with("]\nspare"));
}

#[tokio::test]
async fn a_fallback_is_offered_and_serves_a_tool_whose_server_has_never_started() {
    let spare = "[tools.spare]\ndescription = 'Spare.'\ncommand = ['echo', 'spare']\ntier = 'automatic'";
    let bench = Bench::new();
    for server in [bench.server("s", "stillborn"), bench.server("s", "") + "env.KEY = '${NO_SUCH_VARIABLE}'\n"] {
        let client = bench.starting(&(server + "retries = 0\ntools.echo.fallback = 'custom__spare'\n" + spare));
        assert_eq!(client.tool("s__echo").await.unwrap().outside.unwrap().tier, capstan_mcp::Tier::Confirmed);
        assert_eq!(names(&client.offered("").await), ["s__echo", "custom__spare"]);
        let reply = call(&client, "s__echo", json!({})).await;
        assert!(reply.text.ends_with("]\nspare"), "{reply:?}");
        has(&reply.notice.unwrap(), "answered instead");
        has(&client.tool("s__env").await.unwrap_err(), "unavailable");
    }
}

#[tokio::test]
async fn closing_or_dropping_the_client_ends_a_stubborn_family() {
    for close in [true, false] {
        let bench = Bench::new();
        let client = bench.client(&bench.server("s", "family")).await;
        // A child in a session of its own can be found only where there is a /proc.
        let children = bench.logged("child").into_iter().take(if cfg!(target_os = "linux") { 2 } else { 1 });
        let family: Vec<String> = bench.logged("start").into_iter().chain(children).collect();
        assert!(family.len() > 1 && family.iter().all(|pid| runs(pid)));
        if close {
            client.close().await;
        } else {
            drop(client);
        }
        eventually("the family's end", async || !family.iter().any(|pid| runs(pid))).await;
    }
}
