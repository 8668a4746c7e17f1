//! Everything that this crate says to a model, and the shape of a reply in `schema` mode.

use serde_json::{Map, Value, json};

use crate::fault::Flaw;
use crate::{ToolCalls, ToolDefinition};

/// The keys of a reply in `schema` mode, and the made-up tool that ends a step.
pub(crate) const THOUGHT: &str = "thought";
pub(crate) const ACTION: &str = "action";
pub(crate) const TOOL: &str = "tool";
pub(crate) const FINISH: &str = "finish";
pub(crate) const ANSWER: &str = "answer";
pub(crate) const ARGUMENTS: &str = "arguments";
const THOUGHT_LENGTH: usize = 300;

pub(crate) const EMPTY_REPLY: &str = "(no reply)";

/// Small models copy code best when they do not sample. After a spoiled reply they must, or it would come again.
pub(crate) fn temperature(mode: ToolCalls, spoiled: u32) -> Option<f64> {
    (mode == ToolCalls::Schema).then_some(if spoiled == 0 { 0.0 } else { 0.7 })
}

/// Added to the request that replaces a spoiled reply.
pub(crate) fn retry_note(flaw: Flaw) -> &'static str {
    match flaw {
        Flaw::Capped => "Your last reply hit the output limit and was discarded. Think less, and make smaller calls.",
        Flaw::Repeats => "Your last reply kept repeating itself and was discarded. Be brief.",
        Flaw::Malformed => "Your last reply held a malformed tool call and was discarded. Follow the format exactly.",
    }
}

pub(crate) fn result(mode: ToolCalls, name: &str, text: &str, failed: bool) -> String {
    match mode {
        ToolCalls::Schema if failed => format!("{name} failed:\n{text}"),
        ToolCalls::Schema => format!("Result of {name}:\n{text}"),
        _ => format!("<tool_response>\n{text}\n</tool_response>"),
    }
}

pub(crate) fn text_call(name: &str, arguments: &str) -> String {
    format!("<tool_call>\n{{\"name\": {}, \"arguments\": {arguments}}}\n</tool_call>", Value::from(name))
}

pub(crate) fn text_system(system: &str, tools: &[ToolDefinition]) -> String {
    let line =
        |tool: &ToolDefinition| json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
    let tools: String = tools.iter().map(|tool| format!("{}\n", line(tool))).collect();
    let example = text_call("TOOL", r#"{"PARAMETER": "VALUE"}"#);
    format!(
        "{system}\n\n# Tools\n<tools>\n{tools}</tools>\n\nTo call a tool, write:\n{example}\n\
         Stop after your calls. Each result comes back in <tool_response>. When you are done, reply with no call."
    )
}

pub(crate) fn schema_system(system: &str, tools: &[ToolDefinition]) -> String {
    let line = |tool: &ToolDefinition| {
        let names: Vec<_> = parameters(tool).into_iter().map(|(name, _)| name).collect();
        let purpose = tool.description.lines().next().unwrap_or_default();
        format!(
            "- {}({}): {}\n",
            tool.name,
            names.join(", "),
            purpose.split_inclusive(". ").next().unwrap_or_default().trim()
        )
    };
    let tools: String = tools.iter().map(line).collect();
    format!(
        "{system}\n\nTools:\n{tools}- {FINISH}({ANSWER}): End your turn when the work is done.\n\n\
         Reply with one JSON object: a short \"{THOUGHT}\", then the \"{ACTION}\" with its \"{TOOL}\" and \"{ARGUMENTS}\"."
    )
}

pub(crate) fn reply_schema(tools: &[ToolDefinition]) -> Value {
    let action = |name: &str, arguments| object([(TOOL.into(), json!({"const": name})), (ARGUMENTS.into(), arguments)]);
    let finish = action(FINISH, object([(ANSWER.into(), json!({"type": "string"}))]));
    let actions: Value =
        tools.iter().map(|tool| action(&tool.name, object(parameters(tool)))).chain([finish]).collect();
    object([
        (THOUGHT.into(), json!({"type": "string", "maxLength": THOUGHT_LENGTH})),
        (ACTION.into(), json!({"anyOf": actions})),
    ])
}

/// A reply as the model would have written it.
pub(crate) fn schema_reply(thought: &str, tool: &str, arguments: Value) -> String {
    let thought: String = thought.chars().take(THOUGHT_LENGTH).collect();
    json!({THOUGHT: thought, ACTION: {TOOL: tool, ARGUMENTS: arguments}}).to_string()
}

/// The required parameters of a tool.
fn parameters(tool: &ToolDefinition) -> Vec<(String, Value)> {
    let required = tool.schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    required.map(|name| (name.into(), tool.schema["properties"].get(name).cloned().unwrap_or(json!({})))).collect()
}

fn object(properties: impl IntoIterator<Item = (String, Value)>) -> Value {
    let properties: Map<_, _> = properties.into_iter().collect();
    let required: Vec<_> = properties.keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
