//! Tool schemas are lowered for each provider, and only a hopeless tool is set aside.

use capstan_model::ToolDefinition;
use capstan_testkit::ScriptedModel;
use serde_json::{Value, json};

use crate::streams::turn;
use crate::support::{Talk, endpoint, tool};

/// The tools that the server was offered, and the names of those set aside.
async fn offer(model: &str, tools: &[ToolDefinition]) -> (Value, Vec<String>) {
    let server = ScriptedModel::start(vec![turn(model)]);
    let mut talk = Talk::with_tools(&endpoint(model, &server), tools).await;
    talk.step().await;
    (server.requests()[0]["tools"].take(), talk.conversation.set_aside().iter().map(|(name, _)| name.clone()).collect())
}

#[tokio::test]
async fn schemas_are_lowered_to_a_plain_object() {
    let (text, object) =
        (json!({"type": "string"}), |properties: Value| json!({"type": "object", "properties": properties}));
    let node = object(json!({"next": {"$ref": "#/$defs/node"}}));
    let branch =
        |kind, extra: &str| json!({"properties": {"kind": {"const": kind}, extra: text}, "required": ["kind", extra]});
    let either = json!({"kind": {"anyOf": [{"const": "a"}, {"const": "b"}]}, "x": text, "y": text});
    let cases = [
        (json!({}), object(json!({}))),
        (Value::Null, object(json!({}))),
        (
            json!({"$schema": "x", "properties": {"a": {"$ref": "#/$defs/node"}}, "$defs": {"node": node}}),
            object(json!({"a": object(json!({"next": {"type": "object"}}))})),
        ),
        (
            json!({"oneOf": [branch("a", "x"), branch("b", "y")]}),
            json!({"type": "object", "properties": either, "required": ["kind"]}),
        ),
        (
            object(json!({"list": {"type": "array"}, "any": true})),
            object(json!({"list": {"type": "array", "items": {}}, "any": {}})),
        ),
        (
            object(json!({"pattern": {"type": "string", "maxLength": 100_000, "minLength": 1, "pattern": "\\d+"}})),
            object(json!({"pattern": {"type": "string", "minLength": 1}})),
        ),
    ];
    for (schema, lowered) in cases {
        let (tools, set_aside) = offer("compatible/m", &[tool("t", schema)]).await;
        assert_eq!((&tools[0]["function"]["parameters"], set_aside.len()), (&lowered, 0));
    }
}

#[tokio::test]
async fn a_hosted_provider_keeps_the_bounds() {
    let schema = json!({"type": "object", "properties": {"a": {"type": "string", "maxLength": 100_000}}});
    let (tools, _) = offer("gemini/m", &[tool("t", schema.clone())]).await;
    assert_eq!(tools[0]["functionDeclarations"][0]["parametersJsonSchema"], schema);
}

#[tokio::test]
async fn only_the_tool_that_cannot_be_lowered_is_set_aside() {
    let twice = |level: usize| json!({"$ref": format!("#/$defs/{}", level + 1)});
    let doubling: Value =
        (0..20).map(|level| json!({"properties": {"a": twice(level), "b": twice(level)}})).chain([json!({})]).collect();
    let tools = [
        tool("fine", json!({})),
        tool("fine", json!({})),
        tool("has.dot", json!({})),
        tool("remote", json!({"properties": {"a": {"$ref": "other.json"}}})),
        tool("scalar", json!({"type": "string"})),
        tool("vast", json!({"$ref": "#/$defs/0", "$defs": doubling})),
        tool("odd_key", json!({"properties": {"filter[a]": {}}})),
    ];
    let always = ["fine", "has.dot", "remote", "scalar", "vast"];
    let (offered, set_aside) = offer("openai/m", &tools).await;
    assert_eq!((offered.as_array().unwrap().len(), set_aside), (2, always.map(String::from).into()));
    let (offered, set_aside) = offer("anthropic/m", &tools).await;
    assert_eq!((offered.as_array().unwrap().len(), set_aside.last().unwrap().as_str()), (1, "odd_key"));
}
