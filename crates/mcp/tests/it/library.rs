//! Resources and prompts.

use serde_json::json;

use crate::bench::{Bench, call, has};

#[tokio::test]
async fn a_request_gets_the_resources_that_it_names_or_is_about() {
    let bench = Bench::new();
    let client = bench.client(&bench.server("s", "library")).await;
    for (request, wanted) in [
        ("Follow (docs://style), and see @order://7.", &["docs://style", "order://7"][..]),
        ("What is our policy on refunds?", &["docs://refunds"]),
        ("refund secrets in file:///srv/.env or file:///srv/notes", &[]),
        ("fix the style: see https://example.invalid", &[]),
    ] {
        let found = client.resources_for(request, 1_000).await;
        assert_eq!(found.iter().map(|(uri, _)| uri).collect::<Vec<_>>(), wanted, "{request}");
    }
    assert_eq!(client.resources_for("docs://style", 1_000).await[0].1, "Use tabs.");
    assert!(client.resources_for("docs://style", 10).await.is_empty());
}

#[tokio::test]
async fn the_model_reads_only_what_a_server_has_put_forward() {
    let bench = Bench::new();
    for without in [bench.server("s", ""), bench.server("s", "library") + "resources = false"] {
        assert!(bench.client(&without).await.tool("read_resource").await.is_err());
    }
    let client = bench.client(&bench.server("s", "library")).await;
    assert!(client.tool("read_resource").await.unwrap().read_only);
    let read = async |client, uri| call(client, "read_resource", json!({"uri": uri})).await;
    assert_eq!(read(&client, "docs://refunds").await.text, "Refunds take 14 days.");
    for refused in ["report://1", "file:///srv/.env", "file:///srv/notes"] {
        has(&read(&client, refused).await.text, "These are known:\ndocs://refunds\ndocs://style\norder://{id}");
    }
    call(&client, "s__link", json!({})).await;
    assert_eq!(read(&client, "report://1").await.text, "Text of report://1");
    let trusted = bench.client(&(bench.server("s", "library") + "tier = 'automatic'")).await;
    assert!(!read(&trusted, "file:///srv/notes").await.is_error);
    assert!(read(&trusted, "file:///srv/%2Eenv").await.is_error);
}

#[tokio::test]
async fn a_slash_request_becomes_the_servers_prompt() {
    let bench = Bench::new();
    let client = bench.starting(&bench.server("s", "library"));
    for (request, wanted) in [
        ("/s__review a.py", Some("Review file=<a.py>")),
        ("/s:review 'my file.py' speed and size", Some("Review file=<my file.py> focus=<speed and size>")),
        ("/s:review focus=tests a.py", Some("Review file=<a.py> focus=<tests>")),
        ("/s:review a.py what's #12", Some("Review file=<a.py> focus=<what's #12>")),
        ("/other:review a.py", None),
        ("s:review a.py", None),
    ] {
        assert_eq!(client.prompt(request).await.unwrap().as_deref(), wanted);
    }
    has(&client.prompt("/s:review").await.unwrap_err().to_string(), "needs `file`");
    has(&client.prompt("/s:revue").await.unwrap_err().to_string(), "it has: review");
}
