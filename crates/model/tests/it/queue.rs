//! One queue for each provider.

use std::time::{Duration, Instant};

use capstan_model::Endpoint;
use capstan_testkit::{ScriptedModel, Turn};
use futures::future::join_all;

use crate::support::{Talk, endpoint, user};

/// Separate connections to the same endpoint, as separate tasks have.
async fn askers(count: usize, endpoint: &Endpoint) -> Vec<Talk> {
    join_all((0..count).map(|_| Talk::new(endpoint))).await
}

fn slow() -> Vec<Turn> {
    vec![Turn::text("Done.").delay(Duration::from_millis(30))]
}

#[tokio::test]
async fn fifty_askers_against_a_server_that_allows_five_all_finish() {
    let server = ScriptedModel::builder().concurrency(5).start(slow());
    let mut talks = askers(50, &endpoint("compatible/m", &server)).await;
    let replies =
        join_all(talks.iter_mut().map(async |talk| [talk.step().await, talk.step().await, talk.step().await])).await;
    assert!(replies.iter().flatten().all(|reply| reply.text == "Done."));
    assert_eq!(server.count(), 150);
    assert!((1..150).contains(&server.rejected()), "the queue learns the limit: {}", server.rejected());
}

#[tokio::test]
async fn a_concurrency_limit_holds_and_serves_in_order() {
    let server = ScriptedModel::builder().concurrency(1).start(slow());
    let mut talks = askers(8, &Endpoint { concurrency: Some(1), ..endpoint("compatible/m", &server) }).await;
    talks.iter_mut().enumerate().for_each(|(number, talk)| talk.conversation.push(&user(&number.to_string())));
    join_all(talks.iter_mut().map(async |talk| [talk.step().await, talk.step().await])).await;
    let order: String =
        server.requests().iter().map(|request| request["messages"][2]["content"].as_str().unwrap()).collect();
    assert_eq!((order.as_str(), server.rejected()), ("0123456701234567", 0));
}

#[tokio::test]
async fn one_asker_s_429_holds_back_the_others() {
    let server = ScriptedModel::start(vec![Turn::status(429, Some(1)), Turn::text("Done.")]);
    let mut talks = askers(2, &Endpoint { concurrency: Some(1), ..endpoint("compatible/m", &server) }).await;
    let started = Instant::now();
    let waits = join_all(talks.iter_mut().map(async |talk| (talk.step().await, started.elapsed()).1)).await;
    assert!(talks[1].retries.is_empty() && waits[1] >= Duration::from_secs(1));
}

#[tokio::test]
async fn rates_hold_a_request_back_and_a_cancelled_one_leaves_the_queue() {
    let server = ScriptedModel::start(vec![Turn::text("Done.")]);
    let by_requests = Endpoint { requests_per_minute: Some(1), ..endpoint("compatible/m", &server) };
    let by_tokens = Endpoint { tokens_per_minute: Some(1_000), ..endpoint("compatible/m", &server) };
    for limited in [by_requests, by_tokens] {
        let mut talk = Talk::new(&limited).await;
        talk.step().await;
        assert!(tokio::time::timeout(Duration::from_millis(300), talk.ask()).await.is_err());
    }
    assert_eq!(server.count(), 2);

    let server = ScriptedModel::start(vec![Turn::text("Never.").delay(Duration::from_secs(60)), Turn::text("Done.")]);
    let mut talk = Talk::new(&Endpoint { concurrency: Some(1), ..endpoint("compatible/m", &server) }).await;
    let arrived = async {
        while server.count() == 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! { reply = talk.ask() => panic!("{reply:?}"), () = arrived => {} }
    assert_eq!(talk.step().await.text, "Done.");
}
