//! Settings, keys, headers and proxies.

use std::process::Command;

use capstan_model::{Endpoint, Model, ToolCalls};
use capstan_testkit::{ScriptedModel, Turn};
use futures::future::join_all;

use crate::streams::turn;
use crate::support::{Talk, endpoint};

/// Runs the named test again with exactly these variables. True in that second run, which does the work.
fn isolated(test: &str, variables: &[(&str, &str)]) -> bool {
    if std::env::var_os("ISOLATED").is_some() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", &format!("setup::{test}")])
        .env_clear()
        .env("ISOLATED", "1")
        .envs(variables.iter().copied());
    let output = String::from_utf8(command.env("PATH", "/usr/bin:/bin").output().unwrap().stdout).unwrap();
    assert!(output.contains("1 passed"), "{output}");
    false
}

#[tokio::test]
async fn wrong_settings_are_named_with_a_hint() {
    if !isolated("wrong_settings_are_named_with_a_hint", &[("OPENAI_API_KEY", " "), ("DEEPSEEK_API_KEY", "密钥")]) {
        return;
    }
    let server = ScriptedModel::start(vec![Turn::text("")]);
    let (named, good) =
        (|model: &str| Endpoint { model: model.into(), ..Endpoint::default() }, || endpoint("compatible/m", &server));
    let cases = [
        (named("gpt-5"), "PROVIDER/NAME"),
        (named("opnai/gpt-5"), "openai, azure"),
        (named("openai/"), "PROVIDER/NAME"),
        (named("openai/gpt-5"), "OPENAI_API_KEY"),
        (named("deepseek/m"), "cannot be sent"),
        (named("compatible/m"), "--base-url"),
        (named("azure/m"), "--base-url"),
        (Endpoint { base_url: Some("localhost:8080".into()), ..good() }, "http://"),
        (Endpoint { proxy: Some("no proxy".into()), ..good() }, "proxy"),
        (Endpoint { concurrency: Some(0), ..good() }, "concurrency is 0"),
        (Endpoint { headers: [("a b".into(), "c".into())].into(), ..good() }, "`a b`"),
        (Endpoint { ca_file: Some("Cargo.toml".into()), ..good() }, "holds none"),
        (Endpoint { key_command: Some("echo expired >&2; exit 3".into()), ..good() }, "expired"),
        (Endpoint { key_command: Some("true".into()), ..good() }, "printed no key"),
        (
            Endpoint { key_command: Some("(while echo >&2; do sleep 0.1; done) >/dev/null & exit 4".into()), ..good() },
            "status: 4",
        ),
        (Endpoint { key_command: Some("yes".into()), ..good() }, "printed over 16 KiB"),
        (Endpoint { key_command: Some("yes | head -c 999999 >&2; exit 3".into()), ..good() }, "exit status: 3"),
        (Endpoint { tool_calls: Some(ToolCalls::Schema), ..endpoint("anthropic/m", &server) }, "native or text"),
    ];
    for (endpoint, words) in cases {
        let error = Model::connect(&endpoint).await.unwrap_err().to_string();
        assert!(error.contains(words) && error.contains("\n hint: "), "{error}");
    }
    assert_eq!(" Schema".parse::<ToolCalls>().unwrap(), ToolCalls::Schema);
}

#[tokio::test]
async fn a_provider_reads_only_its_own_variable() {
    let variables =
        [("OPENAI_API_KEY", "of-openai\r\n"), ("GOOGLE_API_KEY", "of-google"), ("DASHSCOPE_API_KEY", "of-qwen")];
    if !isolated("a_provider_reads_only_its_own_variable", &variables) {
        return;
    }
    for (model, key) in
        [("openai/m", "of-openai"), ("gemini/m", "of-google"), ("qwen/m", "of-qwen"), ("compatible/m", "")]
    {
        let server = ScriptedModel::start(vec![turn(model)]);
        let mut talk = Talk::new(&Endpoint { key_command: None, ..endpoint(model, &server) }).await;
        talk.step().await;
        let headers = server.received().remove(0).headers.into_values();
        let sent: String = headers.filter(|value| value.contains("of-")).collect();
        assert_eq!([sent.trim_start_matches("Bearer "), &talk.model.secrets().concat()], [key, key]);
    }
}

#[tokio::test]
async fn a_proxy_carries_everything_but_loopback() {
    let from_environment = ScriptedModel::start(vec![Turn::text("By the variable.")]);
    if !isolated("a_proxy_carries_everything_but_loopback", &[("HTTP_PROXY", &from_environment.url())]) {
        return;
    }
    let (proxy, server) =
        (ScriptedModel::start(vec![Turn::text("By the setting.")]), ScriptedModel::start(vec![Turn::text("Direct.")]));
    let setting = Some(proxy.url().replace("//", "//me:hunter22@"));
    // The name exists nowhere: the proxy answers for it.
    let (local, remote) = (Some(server.url()), Some("http://model.invalid/v1".to_owned()));
    let cases = [
        (&remote, &setting, "By the setting."),
        (&remote, &None, "By the variable."),
        (&local, &setting, "Direct."),
        (&local, &None, "Direct."),
    ];
    for (base_url, proxy, answer) in cases {
        let endpoint =
            Endpoint { base_url: base_url.clone(), proxy: proxy.clone(), ..endpoint("compatible/m", &server) };
        assert_eq!(Talk::new(&endpoint).await.step().await.text, answer);
    }
    assert!(proxy.received()[0].headers["proxy-authorization"].starts_with("Basic "));
}

#[tokio::test]
async fn a_key_never_follows_a_redirect() {
    let elsewhere = ScriptedModel::start(vec![Turn::text("")]);
    let server = ScriptedModel::start(vec![Turn::status(307, None).header("location", &elsewhere.url())]);
    let failure = Talk::new(&endpoint("anthropic/m", &server)).await.ask().await.unwrap_err();
    assert!(failure.to_string().contains("redirects are not followed"));
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn a_rejected_key_is_refreshed_once_for_all_who_hold_it() {
    let folder = tempfile::tempdir().unwrap();
    let command = format!("cd '{}'; echo >> runs; echo key-$(grep -c '' runs)", folder.path().display());
    let rejection = Turn::status(401, None).delay(std::time::Duration::from_millis(50));
    let server = ScriptedModel::start(vec![rejection.clone(), rejection, Turn::text("Done.")]);
    let talk = Talk::new(&Endpoint { key_command: Some(command), ..endpoint("compatible/m", &server) }).await;
    let replies = join_all([0, 1].map(async |_| talk.model.ask(&talk.conversation, 100, &mut |_| {}).await)).await;
    assert!(replies.iter().all(Result::is_ok));
    let keys: Vec<_> = server.received().iter().map(|request| request.headers["authorization"].clone()).collect();
    assert_eq!(keys, ["Bearer key-1", "Bearer key-1", "Bearer key-2", "Bearer key-2"]);
    assert_eq!(talk.model.secrets(), ["key-1", "key-2"]);
}

#[tokio::test]
async fn extra_headers_are_sent_and_their_secrets_stay_out_of_sight() {
    let server = ScriptedModel::start(vec![Turn::text("Done.")]);
    let headers = [("Authorization".into(), "Token hunter22".into()), ("X-Team".into(), "platform".into())].into();
    let base_url = Some(format!("{}/chat/completions/?api-version=1", server.url()));
    let endpoint = Endpoint { headers, base_url, ..endpoint("compatible/m", &server) };
    let mut talk = Talk::new(&endpoint).await;
    talk.step().await;
    let request = &server.received()[0];
    assert_eq!([&request.headers["authorization"], &request.headers["x-team"]], ["Token hunter22", "platform"]);
    assert_eq!(request.path, "/v1/chat/completions?api-version=1");
    assert_eq!(talk.model.secrets(), ["hunter22", "test-key"]);
    let debug = format!("{endpoint:?} {:?}", talk.model);
    assert!(!debug.contains("hunter22") && !debug.contains("test-key"));
}

#[tokio::test]
async fn a_proxy_that_wants_a_password_for_a_tunnel_is_not_waited_for() {
    use std::io::{BufRead, BufReader, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = Some(format!("http://{}", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").unwrap();
    });
    let (base_url, unused) = (Some("https://model.invalid/v1".into()), ScriptedModel::start(vec![Turn::text("")]));
    let endpoint = Endpoint { base_url, proxy, ..endpoint("compatible/m", &unused) };
    let failure = Talk::new(&endpoint).await.ask().await.unwrap_err();
    assert!(failure.to_string().contains("user and password"), "{failure}");
}
