//! How matches are worded for a model.

use capstan_text::tokens;
use serde_json::json;

use crate::client::{Bench, within};

#[tokio::test]
async fn matches_are_lines_with_their_places_in_each_mode() {
    let bench = Bench::search().await;
    bench.put("a.py", "load_rates()\n");
    bench.put("b.py", "x = 1\ndef load_rates():\n");
    for (arguments, text) in [
        (json!({"query": "load_\\w+"}), "a.py:1:load_rates()\nb.py:2:def load_rates():\n"),
        (
            json!({"query": "load_rates", "mode": "symbol"}),
            "b.py:2:def load_rates():  [definition]\na.py:1:load_rates()\n",
        ),
        (json!({"query": "where is a rate loaded", "mode": "meaning", "glob": "b*"}), "b.py:2:def load_rates():\n"),
    ] {
        assert_eq!(bench.call("search_code", arguments).await.ok(), text);
    }
    assert!(bench.call("search_code", json!({"query": "absent"})).await.ok().starts_with("[no matches"));
    assert!(bench.call("search_code", json!({"query": "absent$"})).await.ok().contains("write \\r?$ for $"));
}

#[tokio::test]
async fn many_or_wide_matches_are_cut_with_a_count_and_advice() {
    let bench = Bench::search().await;
    bench.put("many", "hit\n".repeat(500));
    bench.put("wide", format!("{0}needle{0}", "价".repeat(50_000)));
    let capped = bench.call("search_code", json!({"query": "hit"})).await.ok();
    assert!(capped.ends_with("many:100:hit\n[100 of 500 matches; narrow the query or the glob]"), "{capped}");
    let tight = bench.call_on("search_code", json!({"query": "hit"}), &within(60)).await.ok();
    assert!(tokens::estimate(&tight) <= 60 && tight.contains(&format!("[{} of 500", tight.lines().count() - 1)));
    let wide = bench.call("search_code", json!({"query": "needle"})).await.ok();
    assert!(wide.contains("价needle价") && wide.len() < 300, "{wide}");
}
