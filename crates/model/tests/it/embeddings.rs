//! Vectors from an `/embeddings` endpoint.

use capstan_model::{Embeddings, Failure};
use capstan_testkit::{ScriptedModel, Turn};
use serde_json::json;

use crate::support::endpoint;

async fn embed(server: &ScriptedModel) -> Result<Vec<Vec<f32>>, Failure> {
    let embeddings = Embeddings::connect(&endpoint("compatible/m", server)).await.unwrap();
    embeddings.embed(&["a".into(), "b".into()]).await
}

#[tokio::test]
async fn vectors_come_in_the_order_of_their_texts_after_a_retry() {
    let answer = json!({"data": [{"index": 1, "embedding": [2]}, {"index": 0, "embedding": [0.5]}]});
    let server = ScriptedModel::start(vec![Turn::status(503, Some(0)), Turn::json(200, &answer)]);
    assert_eq!(embed(&server).await.unwrap(), [[0.5], [2.0]]);
    assert_eq!(server.count(), 2);
}

#[tokio::test]
async fn an_answer_that_is_short_or_too_large_is_refused_at_once() {
    let vector = json!({"embedding": [1]});
    for (answer, cause) in [
        (json!({"data": [vector]}), "not one vector for each text"),
        (json!({"data": [vector, {"embedding": []}]}), "not one vector for each text"),
        (json!({"data": [vector, vector], "model": "m".repeat(16 << 20)}), "over 16 MiB"),
    ] {
        let server = ScriptedModel::start(vec![Turn::json(200, &answer)]);
        let failure = embed(&server).await.unwrap_err();
        assert!(matches!(&failure, Failure::Refused { account, .. } if account.contains(cause)), "{failure}");
        assert_eq!(server.count(), 1);
    }
}
