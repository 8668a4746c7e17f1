//! The tools, resources and prompts that the conformance suite expects a server to have.

use std::sync::Arc;
use std::time::Duration;

use capstan_mcp::meta::Terms;
use capstan_tools::{Answer, Caller, Request, Service};
use futures::FutureExt;
use rmcp::ErrorData;
use rmcp::model::{
    CallToolResult, GetPromptResult, JsonObject, Prompt, Resource, ResourceContents, ResourceTemplate, Tool,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const SILENCE: &str = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQAAAAA=";
const TOOLS: &str = "simple_text image_content audio_content embedded_resource multiple_content_types error_handling \
    tool_with_progress sampling elicitation elicitation_sep1034_defaults elicitation_sep1330_enums missing_capability \
    streaming_elicitation logging_tool reconnection input_required_result_elicitation input_required_result_sampling \
    input_required_result_list_roots input_required_result_request_state input_required_result_multiple_inputs \
    input_required_result_multi_round input_required_result_tampered_state input_required_result_capabilities";

pub struct Fixture;

fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn text(text: impl Into<String>) -> Value {
    json!({"type": "text", "text": text.into()})
}

fn image() -> Value {
    json!({"type": "image", "data": PIXEL, "mimeType": "image/png"})
}

fn embedded(uri: &Value) -> Value {
    json!({"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Embedded text."}})
}

fn form(properties: Value) -> Value {
    let schema = json!({"type": "object", "properties": properties});
    json!({"method": "elicitation/create", "params": {"message": "Fill this in", "requestedSchema": schema}})
}

fn field(name: &str, kind: &str) -> Value {
    form(json!({name: {"type": kind}}))
}

fn sample() -> Value {
    let messages = json!([{"role": "user", "content": text("Say something")}]);
    json!({"method": "sampling/createMessage", "params": {"messages": messages, "maxTokens": 100}})
}

fn rich_schema() -> Value {
    let (text, needs) = (json!({"type": "string"}), |name| json!({"required": [name]}));
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"city": text}}},
        "properties": {"address": {"$ref": "#/$defs/address"}, "contactMethod": text, "phone": text, "email": text},
        "allOf": [{"anyOf": [needs("phone"), needs("email")]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": needs("phone"),
        "else": needs("email"),
        "additionalProperties": false,
    })
}

/// The rounds of questions that a tool asks.
fn questions(tool: &str, caller: &Caller) -> Vec<Value> {
    let (roots, name) = (json!({"method": "roots/list", "params": {}}), field("name", "string"));
    let options = json!(["option1", "option2", "option3"]);
    let titled = json!([{"const": "value1", "title": "First"}, {"const": "value2", "title": "Second"}]);
    vec![match tool.trim_start_matches("input_required_result_") {
        "elicitation" | "streaming_elicitation" => json!({"user_name": name}),
        "sampling" => json!({"capital_question": sample()}),
        "list_roots" => json!({"client_roots": roots}),
        "request_state" | "tampered_state" => json!({"confirm": field("ok", "boolean")}),
        "multiple_inputs" => json!({"user_name": name, "greeting": sample(), "client_roots": roots}),
        "multi_round" => return vec![json!({"step1": name}), json!({"step2": field("color", "string")})],
        "capabilities" if caller.capabilities.elicitation.is_some() => json!({"user_name": name}),
        "capabilities" => json!({"greeting": sample()}),
        "elicitation_sep1034_defaults" => json!({"form": form(json!({
            "name": {"type": "string", "default": "John Doe"},
            "age": {"type": "integer", "default": 30},
            "score": {"type": "number", "default": 95.5},
            "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
            "verified": {"type": "boolean", "default": true},
        }))}),
        "elicitation_sep1330_enums" => json!({"form": form(json!({
            "untitledSingle": {"type": "string", "enum": options},
            "titledSingle": {"type": "string", "oneOf": titled},
            "legacyEnum": {"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
            "untitledMulti": {"type": "array", "items": {"type": "string", "enum": options}},
            "titledMulti": {"type": "array", "items": {"anyOf": titled}},
        }))}),
        _ => return Vec::new(),
    }]
}

async fn call(Request { name, caller, .. }: Request) -> Result<CallToolResult, ErrorData> {
    let tool = name.trim_start_matches("test_");
    let mut content = match tool {
        _ if !TOOLS.split(' ').any(|known| known == tool) => {
            return Err(ErrorData::invalid_params("no such tool", None));
        }
        "image_content" => vec![image()],
        "audio_content" => vec![json!({"type": "audio", "data": SILENCE, "mimeType": "audio/wav"})],
        "embedded_resource" => vec![embedded(&json!("test://embedded-resource"))],
        "multiple_content_types" => vec![text("Three kinds:"), image(), embedded(&json!("test://mixed"))],
        "input_required_result_request_state" => vec![text("state-ok")],
        "missing_capability" if caller.capabilities.sampling.is_none() => {
            return Err(ErrorData::missing_required_client_capability(typed(json!({"sampling": {}}))));
        }
        _ => vec![text("Done.")],
    };
    if tool == "tool_with_progress" {
        for stage in ["start", "middle", "end"] {
            caller.progress(stage);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
    for round in questions(tool, &caller) {
        let answers = caller.ask(typed(round)).await.ok_or_else(|| ErrorData::internal_error("no answer", None))?;
        content.push(text(json!(answers).to_string()));
    }
    Ok(typed(json!({"content": content, "isError": tool == "error_handling"})))
}

impl Service for Fixture {
    fn tools(self: Arc<Self>) -> Answer<Vec<Tool>> {
        let tool = |name, schema| typed(json!({"name": name, "description": "A fixture", "inputSchema": schema}));
        let tools = TOOLS.split(' ').map(|name| tool(format!("test_{name}"), json!({"type": "object"})));
        futures::future::ok(tools.chain([tool("json_schema_2020_12_tool".into(), rich_schema())]).collect()).boxed()
    }

    fn call(self: Arc<Self>, request: Request) -> Answer<CallToolResult> {
        call(request).boxed()
    }

    fn another(&self) -> Option<Arc<dyn Service>> {
        Some(Arc::new(Self))
    }

    fn resources(&self) -> (Vec<Resource>, Vec<ResourceTemplate>) {
        let resource = |name| Resource::new(format!("test://{name}"), name).with_description("A fixture");
        let template = ResourceTemplate::new("test://template/{id}/data", "data");
        (vec![resource("static-text"), resource("static-binary")], vec![template])
    }

    fn read_resource(self: Arc<Self>, uri: &str, _: Terms) -> Option<Answer<ResourceContents>> {
        let contents = match uri.strip_prefix("test://")?.split('/').collect::<Vec<_>>()[..] {
            ["static-text"] => json!({"uri": uri, "mimeType": "text/plain", "text": "Some text."}),
            ["static-binary"] => json!({"uri": uri, "mimeType": "image/png", "blob": PIXEL}),
            ["template", id, "data"] => json!({"uri": uri, "mimeType": "text/plain", "text": format!("Data of {id}")}),
            _ => return None,
        };
        Some(futures::future::ok(typed(contents)).boxed())
    }

    fn prompts(&self) -> Vec<Prompt> {
        let names = ["simple_prompt", "prompt_with_arguments", "prompt_with_embedded_resource", "prompt_with_image"];
        names.map(|name| Prompt::new(format!("test_{name}"), Some("A fixture"), None)).into()
    }

    fn prompt(&self, name: &str, arguments: &JsonObject) -> Option<GetPromptResult> {
        let content = match name {
            "test_simple_prompt" => text("A simple prompt."),
            "test_prompt_with_arguments" => text(json!(arguments).to_string()),
            "test_prompt_with_embedded_resource" => embedded(arguments.get("resourceUri")?),
            "test_prompt_with_image" => image(),
            _ => return None,
        };
        Some(typed(json!({"messages": [{"role": "user", "content": content}]})))
    }
}
