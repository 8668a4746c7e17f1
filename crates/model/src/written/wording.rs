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
pub(crate) const GO_ON: &str = "Go on.";

/// Small models copy code best when they do not sample. After a spoiled reply they must, or it would come again.
pub(crate) fn temperature(spoiled: u32) -> f64 {
    if spoiled == 0 { 0.0 } else { 0.7 }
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
    let listing: String = tools.iter().map(summary).collect();
    let example = if tools.iter().any(|tool| tool.name == "edit_file") { example() } else { String::new() };
    format!(
        "{system}\n\nTools:\n{listing}- {FINISH}({ANSWER}): End your turn when the work is done.\n\n\
         Reply with one JSON object: a short \"{THOUGHT}\", then the \"{ACTION}\" with its \"{TOOL}\" and \
         \"{ARGUMENTS}\".{example}"
    )
}

/// A tool on one line: its parameters and the first sentence of its description.
fn summary(tool: &ToolDefinition) -> String {
    let required = |name: &str| tool.schema["required"].as_array().is_some_and(|all| all.iter().any(|n| n == name));
    let names = tool.schema["properties"].as_object().into_iter().flat_map(Map::keys);
    let names: Vec<_> = names.map(|name| if required(name) { name.clone() } else { format!("{name}?") }).collect();
    let purpose = tool.description.lines().next().and_then(|line| line.split_inclusive(". ").next());
    format!("- {}({}): {}\n", tool.name, names.join(", "), purpose.unwrap_or_default().trim())
}

/// Without it a small model repeats its first call instead of finishing. Naming the wrong line and the right one
/// leads it to edit that line rather than the function's first.
fn example() -> String {
    let change = json!({"path": "greet.py", "old_text": "return \"Bye\"", "new_text": "return \"Hello\""});
    let edit =
        schema_reply("The wrong line is `return \"Bye\"`. The right line is `return \"Hello\"`.", "edit_file", change);
    let finish = schema_reply("The edit is made, so I finish.", FINISH, json!({ANSWER: "greet now returns Hello."}));
    format!(
        "\n\nExample. Request: greet() should say Hello. greet.py holds:\ndef greet():\n    return \"Bye\"\n\
         Reply: {edit}\nResult: Done.\nReply: {finish}"
    )
}

/// The thought comes first, so that the choice of a tool can follow from it.
pub(crate) fn reply_schema(tools: &[ToolDefinition]) -> Value {
    let action = |name: &str, arguments: Value| object(json!({TOOL: {"const": name}, ARGUMENTS: arguments}));
    let finish = action(FINISH, object(json!({ANSWER: {"type": "string"}})));
    let actions: Value = tools.iter().map(|tool| action(&tool.name, closed(&tool.schema))).chain([finish]).collect();
    object(json!({THOUGHT: {"type": "string", "maxLength": THOUGHT_LENGTH}, ACTION: {"anyOf": actions}}))
}

/// A reply spaced as models write it, so that a server's cache of its own output still matches.
pub(crate) fn schema_reply(thought: &str, tool: &str, arguments: Value) -> String {
    let thought: String = thought.chars().take(THOUGHT_LENGTH).collect();
    let pretty = format!("{:#}", json!({THOUGHT: thought, ACTION: {TOOL: tool, ARGUMENTS: arguments}}));
    // Strings hold no raw line breaks, so these are all layout.
    pretty.lines().flat_map(|line| [line.trim_start(), if line.ends_with(',') { " " } else { "" }]).collect()
}

/// A tool's parameters and no others.
fn closed(schema: &Value) -> Value {
    let required = schema.get("required").cloned().unwrap_or(json!([]));
    json!({"type": "object", "properties": schema["properties"], "required": required, "additionalProperties": false})
}

fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).collect();
    closed(&json!({"required": required, "properties": properties}))
}
