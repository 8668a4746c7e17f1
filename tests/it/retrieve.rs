//! `capstan retrieve`, and search by meaning when an embeddings endpoint is of no use.

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::json;

use crate::project::{BUGGY, Project};

#[test]
fn retrieve_prints_snippets_in_a_folder_without_git() {
    let project = Project::plain(&[("calc.py", BUGGY)]);
    let snippet = json!({ "path": "calc.py", "start_line": 1, "end_line": 2, "text": BUGGY });
    assert_eq!(project.capstan(&["retrieve", "--json", "--", "-add"]).lines(), [json!({ "snippets": [snippet] })]);
    assert_eq!(project.capstan(&["retrieve", "add"]).out, format!("calc.py:1-2\n{BUGGY}\n"));
    assert_eq!(project.capstan(&["retrieve", " "]).status, Some(2));
}

#[test]
fn an_endpoint_needs_trust_and_its_failure_leaves_the_ranking_by_words() {
    let server = ScriptedModel::start(vec![Turn::text("not vectors")]);
    let settings = format!("[embedding_model]\nname = 'compatible/m'\nbase_url = '{}'", server.url());
    let project = Project::plain(&[("calc.py", BUGGY), ("capstan.toml", &settings)]);
    let search = || project.capstan(&["search", "--mode", "meaning", "add"]);
    assert!(search().out.contains("def add") && server.requests().is_empty());
    project.settings(&settings);
    let ran = search();
    assert!(ran.out.contains("def add") && ran.err.contains("ranked by words alone"), "{ran:?}");
    assert_eq!(server.requests()[0]["input"], json!(["add"]));
}
