//! What a model is told about the tools, and what it is told when it gets them wrong.

use capstan_mcp::meta::Facts;
use rmcp::model::Tool;
use serde_json::{Value, json};

use crate::client::{Bench, PROGRAM, preview};

async fn benches() -> [Bench; 3] {
    [Bench::files().await, Bench::search().await, Bench::shell(&PROGRAM).await]
}

async fn tools() -> Vec<Tool> {
    let mut tools = Vec::new();
    for bench in benches().await {
        tools.extend(bench.client.list_all_tools().await.unwrap());
    }
    tools
}

#[tokio::test]
async fn definitions_read_as_reviewed() {
    insta::assert_snapshot!(serde_json::to_string_pretty(&tools().await).unwrap());
}

#[tokio::test]
async fn all_definitions_fit_1050_tokens() {
    let function = |it: &Tool| json!({"name": it.name, "description": it.description, "parameters": it.input_schema});
    let tools: Vec<_> = tools().await.iter().map(|it| json!({"type": "function", "function": function(it)})).collect();
    let count = bpe_openai::o200k_base().count(Value::from(&tools[..]).to_string().as_str());
    assert!(tools.len() == 8 && count <= 1050, "{count} tokens");
}

#[tokio::test]
async fn every_listed_parameter_has_an_example_and_is_accepted_also_as_null_if_optional() {
    for bench in benches().await {
        for tool in bench.client.list_all_tools().await.unwrap() {
            let required = tool.input_schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
            let (mut full, mut sparse) = (json!({}), json!({}));
            for (name, schema) in tool.input_schema["properties"].as_object().unwrap() {
                assert!(schema["description"].as_str().unwrap().contains("e.g. "), "{name}");
                full[name] = match schema["type"].as_str().unwrap() {
                    "integer" => json!(1),
                    "boolean" => json!(false),
                    _ => schema["enum"].get(0).cloned().unwrap_or(json!(name)),
                };
                sparse[name] = if required.contains(&json!(name)) { full[name].clone() } else { Value::Null };
            }
            for arguments in [full, sparse] {
                let answer = bench.call_on(&tool.name, arguments, &preview()).await;
                assert_ne!(answer.facts, Some(Facts::Invalid), "{}: {}", tool.name, answer.text);
            }
        }
    }
}

#[tokio::test]
async fn invalid_arguments_get_a_precise_message() {
    let [files, search, shell] = benches().await;
    for (bench, tool, arguments, saying) in [
        (&files, "read_file", json!(null), "missing field `path`"),
        (&files, "read_file", json!({"path": "a", "start_line": "3"}), "start_line: invalid type: string \"3\""),
        (&files, "read_file", json!({"path": "a", "end_line": -1}), "expected a whole number"),
        (&files, "read_file", json!({"path": "a", "offset": 1}), "unknown field `offset`"),
        (&files, "write_file", json!({"path": "a", "content": null}), "write_file(path, content)"),
        (&search, "search_code", json!({"query": "a", "mode": "fuzzy"}), "`regex`, `symbol`, `meaning`"),
        (&search, "search_code", json!({"query": "f(x"}), "backslash"),
        (&search, "search_code", json!({"query": "x", "glob": "*.{rs"}), "glob is not valid"),
        (&shell, "run_command", json!({"command": " "}), "empty"),
        (&shell, "run_command", json!({"command": "ls", "timeout_seconds": 3601}), "1 to 3600"),
    ] {
        assert_eq!(bench.call(tool, arguments).await.refused(saying).facts, Some(Facts::Invalid));
    }
}
