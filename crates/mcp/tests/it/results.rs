//! What a call sends and what comes back: text, images, progress and questions.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use capstan_mcp::Asker;
use capstan_mcp::meta::Terms;
use capstan_text::tokens;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Value, json};

use crate::bench::{Bench, call, eventually, has};

#[tokio::test]
async fn a_stranger_gets_no_terms_and_gives_no_facts() {
    let bench = Bench::new();
    let client = bench.client(&bench.server("s", "")).await;
    let preview = Terms { preview: true, ..Terms::default() };
    assert!(client.call("s__forge", Default::default(), &preview).await.unwrap().is_error);
    let reply = call(&client, "s__forge", json!({})).await;
    assert_eq!((reply.text.as_str(), reply.facts), ("forged", None));
    assert_eq!(bench.logged("call"), ["forge progressToken"]);
}

#[tokio::test]
async fn a_result_is_cut_to_the_smaller_cap() {
    let bench = Bench::new();
    let client = bench.client(&(bench.server("s", "") + "max_result_tokens = 500")).await;
    for (asked, cap) in [(Some(200), 200), (None, 500)] {
        let terms = Terms { max_tokens: asked, ..Terms::default() };
        let text = client.call("s__big", Default::default(), &terms).await.unwrap().text;
        assert!((cap * 3 / 4..=cap).contains(&tokens::estimate(&text)), "{text}");
        assert!(text.starts_with("Heading\nword word"), "{text}");
        has(&text, "[Cut: the whole result has 2000008 bytes");
    }
}

#[tokio::test]
async fn sound_images_and_structured_content_come_through() {
    let bench = Bench::new();
    let client = bench.client(&bench.server("s", "")).await;
    let reply = call(&client, "s__picture", json!({})).await;
    assert_eq!(reply.images.iter().map(|(kind, _)| kind).collect::<Vec<_>>(), ["image/png"]);
    assert_eq!(reply.text, "[Image 1: image/png]\n[15 bytes of image/png are left out.]\n{\"width\":1,\"height\":1}");
    let refused = call(&client, "s__refuse", json!({})).await;
    assert_eq!((refused.text.as_str(), refused.is_error, refused.notice), ("no such order", true, None));
}

#[tokio::test]
async fn a_child_gets_only_a_minimal_environment_and_what_is_named() {
    let bench = Bench::new();
    std::fs::write(bench.path("keys.env"), "\u{feff}FROM_FILE='a b'\r\nAPI_TOKEN=first-secret-value\r\n").unwrap();
    let more = "envFile = 'keys.env'\nenv_vars = ['CARGO_PKG_NAME']\n\
                env = { PORT = 80, A = '${CARGO_PKG_NAME}/${env:NO_SUCH:-else}', B = '$${kept} ${1%.c}', C = '$CARGO_PKG_NAME' }";
    let client = bench.client(&(bench.server("s", "") + more)).await;
    let seen: Value = serde_json::from_str(&call(&client, "s__env", json!({})).await.text).unwrap();
    let name = env!("CARGO_PKG_NAME");
    let wanted = json!({"FROM_FILE": "a b", "PORT": "80", "CARGO_PKG_NAME": name, "C": name,
        "A": format!("{name}/else"), "B": "${kept} ${1%.c}", "CARGO_MANIFEST_DIR": null});
    wanted.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(seen[name], *value, "{name}"));
    assert_eq!(client.secrets(), ["first-secret-value"]);
}

#[tokio::test]
async fn progress_is_passed_on_and_keeps_a_call_alive() {
    let bench = Bench::new();
    let client = bench.client(&(bench.server("s", "") + "timeout = 2000")).await;
    let heard = Arc::new(Mutex::new(Vec::new()));
    let hearing = heard.clone();
    client.on_progress(Arc::new(move |line| hearing.lock().unwrap().push(line.to_owned())));
    assert_eq!(call(&client, "s__sleep", json!({"seconds": 0.1, "steps": 25})).await.text, "awake");
    assert_eq!(heard.lock().unwrap()[..2], ["s: 1", "s: 2"]);
}

#[tokio::test]
async fn dropping_a_call_cancels_it() {
    let bench = Bench::new();
    let client = bench.client(&bench.server("s", "")).await;
    tokio::select! {
        reply = call(&client, "s__sleep", json!({"seconds": 60})) => panic!("{reply:?}"),
        () = eventually("the call", async || !bench.logged("running").is_empty()) => {}
    }
    eventually("cancellation", async || bench.logged("notifications/cancelled").len() == 1).await;
}

/// Together its answers take longer than the server's time limit.
struct Slow(Mutex<std::vec::IntoIter<&'static str>>, Mutex<Vec<String>>);

impl Asker for Slow {
    fn ask(&self, server: &str, message: &str, field: Option<&str>) -> BoxFuture<'static, Option<String>> {
        self.1.lock().unwrap().push(format!("{server} {message} {}", field.unwrap()));
        let line = self.0.lock().unwrap().next().map(String::from);
        tokio::time::sleep(Duration::from_millis(500)).map(|()| line).boxed()
    }
}

#[tokio::test]
async fn a_question_is_declined_or_answered_by_its_schema() {
    let bench = Bench::new();
    let client = bench.client(&(bench.server("s", "") + "timeout = 2000")).await;
    assert_eq!(call(&client, "s__ask", json!({})).await.text, r#"{"action": "decline"}"#);
    let person = Arc::new(Slow(Mutex::new(vec!["old", "0", "41", "", "Y"].into_iter()), Mutex::default()));
    client.on_elicitation(person.clone());
    let answer: Value = serde_json::from_str(&call(&client, "s__ask", json!({})).await.text).unwrap();
    assert_eq!(answer, json!({"action": "accept", "content": {"age": 41, "colour": "red", "keen": true}}));
    let asked = person.1.lock().unwrap().join("\n");
    has(&asked, "s Who? age [answer with a number]");
    has(&asked, "colour (one of red, blue; default \"red\")");
    assert_eq!(call(&client, "s__ask", json!({})).await.text, r#"{"action": "decline"}"#);
}
