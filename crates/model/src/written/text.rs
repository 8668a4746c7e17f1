//! Reads calls out of free text: JSON in `<tool_call>`, `<function=NAME>` with `<parameter=KEY>`, and
//! `Action:` with `Action Input:`. Values in the second form are not escaped, so no XML parser reads it.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

use crate::fault::{Fault, Flaw};
use crate::{Call, ToolDefinition};

const CALL: &str = "<tool_call>";
const CALL_END: &str = "</tool_call>";
const FUNCTION: &str = "<function=";
const FUNCTION_END: &str = "</function>";
const PARAMETER: &str = "<parameter=";
const PARAMETER_END: &str = "</parameter>";
const ACTION: &str = "Action:";
const ACTION_INPUT: &str = "Action Input:";
const FINAL_ANSWER: &str = "Final Answer:";
/// Whatever follows a call after one of these is the model imagining the result.
const IMAGINED: [&str; 2] = ["<tool_response>", "Observation:"];
pub(crate) const MOST_CALLS: usize = 1_000;

pub(super) const TAGS: [&str; 2] = [CALL, FUNCTION];
pub(super) const LABELS: [&str; 3] = [ACTION, FINAL_ANSWER, "Thought:"];

type Parsed<'a> = Option<(Call, &'a str)>;

/// `asked` says that the prompt told the model to write its calls. If not, only tags outside code blocks count.
pub(super) fn read(reply: &str, tools: &[ToolDefinition], asked: bool) -> Result<(String, Vec<Call>), Fault> {
    let (mut rest, mut words, mut calls) = (reply, String::new(), Vec::new());
    while let Some(at) = next_call(rest, asked) {
        let (before, from) = rest.split_at(at);
        if !calls.is_empty() && IMAGINED.iter().any(|mark| before.contains(mark)) {
            break;
        }
        let parsed = if from.starts_with(ACTION) { action(from) } else { tagged(from, tools) };
        let (call, after) =
            parsed.ok_or_else(|| Fault::spoiled(Flaw::Malformed, "the reply holds an unfinished call"))?;
        if calls.is_empty() {
            words = without_open_fence(before).into();
        }
        if calls.len() == MOST_CALLS {
            return Err(Fault::spoiled(Flaw::Capped, "the reply is over 1,000 calls"));
        }
        // Where a broken call ends is a guess, so what looks like the next one may be text in its arguments.
        rest = if call.arguments.is_empty() || is_json(&call.arguments) { after } else { "" };
        calls.push(call);
    }
    if calls.is_empty() {
        let answer = line_starts(reply).find_map(|at| reply[at..].strip_prefix(FINAL_ANSWER)).filter(|_| asked);
        return Ok((answer.map_or(reply, str::trim).into(), calls));
    }
    Ok((words.trim().trim_start_matches("Thought:").trim_start().into(), calls))
}

fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1))
}

fn without_open_fence(text: &str) -> &str {
    let open = text.matches("```").count() % 2 == 1;
    text.rsplit_once("```").filter(|_| open).map_or(text, |(before, _)| before)
}

/// Where the next call starts. A tag that is only mentioned, as in backticks, starts none.
fn next_call(text: &str, asked: bool) -> Option<usize> {
    let (mut fenced, mut start) = (false, 0);
    for line in text.split_inclusive('\n') {
        let (here, next) = (start, start + line.len());
        start = next;
        fenced ^= line.trim_start().starts_with("```");
        if fenced && !asked {
            continue;
        }
        if asked && line.starts_with(ACTION) && text[next..].trim_start().starts_with(ACTION_INPUT) {
            return Some(here);
        }
        let first = next - line.trim_start().len();
        let opens = |at: &usize| match text[*at..].strip_prefix(CALL).map(str::trim_start) {
            _ if text[..*at].ends_with('`') => false,
            Some(body) => body.is_empty() || body.starts_with(['{', '<']),
            None => *at == first && text[*at..].starts_with(FUNCTION),
        };
        if let Some(at) = line.match_indices('<').map(|(at, _)| here + at).find(opens) {
            return Some(at);
        }
    }
    None
}

fn call(name: &str, arguments: &str) -> Call {
    Call { id: String::new(), name: name.trim().trim_matches(['`', '"']).into(), arguments: arguments.trim().into() }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<&RawValue>(text).is_ok()
}

/// The JSON value that `text` starts with, as written, and what follows it.
fn leading_json(text: &str) -> Option<(&str, &str)> {
    let mut values = Deserializer::from_str(text).into_iter::<&RawValue>();
    let value = values.next()?.ok()?;
    Some((value.get(), &text[values.byte_offset()..]))
}

fn tagged<'a>(text: &'a str, tools: &[ToolDefinition]) -> Parsed<'a> {
    let body = text.strip_prefix(CALL).unwrap_or(text).trim_start();
    let (call, rest) = match body.strip_prefix(FUNCTION) {
        Some(body) => function(body, tools)?,
        None => json_call(body)?,
    };
    Some((call, rest.trim_start().strip_prefix(CALL_END).unwrap_or(rest)))
}

fn json_call(text: &str) -> Parsed<'_> {
    let Some((json, rest)) = leading_json(text) else { return invalid_json_call(text) };
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    let name: String = serde_json::from_str(fields.get("name")?.get()).ok()?;
    let Some(arguments) = fields.get("arguments").or(fields.get("parameters")).map(|raw| raw.get()) else {
        // Arguments that stand beside the name must not be lost, or the tool would run with its defaults.
        fields.retain(|key, _| !["name", "id", "type"].contains(&key.as_str()));
        return Some((call(&name, &serde_json::to_string(&fields).ok()?), rest));
    };
    // Some models write the arguments as a string of JSON, the way that the API carries them.
    let unquoted = serde_json::from_str::<String>(arguments).ok();
    Some((call(&name, unquoted.as_deref().unwrap_or(arguments)), rest))
}

/// A closed call whose JSON is wrong. Its arguments go on as written, so that the model hears what is wrong.
fn invalid_json_call(text: &str) -> Parsed<'_> {
    let (body, rest) = text.split_once(CALL_END)?;
    let after = |key: &str| body.split_once(key)?.1.trim_start().strip_prefix(':');
    let name: String = serde_json::from_str(leading_json(after("\"name\"")?)?.0).ok()?;
    let arguments = after("\"arguments\"")?.trim_end();
    // Dropping the outer brace must not turn a broken call into one that runs.
    let inner = arguments.strip_suffix('}').unwrap_or(arguments);
    let broken = |text: &&str| !text.trim().is_empty() && !is_json(text);
    Some((call(&name, Some(inner).filter(broken).unwrap_or(body)), rest))
}

fn function<'a>(text: &'a str, tools: &[ToolDefinition]) -> Parsed<'a> {
    let (name, mut rest) = text.split_once('>')?;
    let schema = tools.iter().find(|tool| tool.name == name.trim()).map_or(&Value::Null, |tool| &tool.schema);
    if let Some((json, after)) = leading_json(rest) {
        return Some((call(name, json), after.trim_start().strip_prefix(FUNCTION_END)?));
    }
    let mut arguments = Map::new();
    while let Some(parameter) = rest.trim_start().strip_prefix(PARAMETER) {
        let (key, body) = parameter.split_once('>')?;
        // A value may hold the closing tag itself; the real one is followed by more of the call.
        let mut ends =
            body.match_indices(PARAMETER_END).map(|(at, _)| (&body[..at], &body[at + PARAMETER_END.len()..]));
        let (value, after) =
            ends.find(|(_, after)| [PARAMETER, FUNCTION_END].iter().any(|t| after.trim_start().starts_with(t)))?;
        let ending = if value.starts_with("\r\n") { "\r\n" } else { "\n" };
        let value = value.strip_prefix(ending).unwrap_or(value);
        let value = value.strip_suffix(ending).or(value.strip_suffix('\n')).unwrap_or(value);
        arguments.insert(key.trim().into(), typed(value, &schema["properties"][key.trim()]));
        rest = after;
    }
    Some((call(name, &Value::from(arguments).to_string()), rest.trim_start().strip_prefix(FUNCTION_END)?))
}

/// Only the schema can tell the number 5 from the text "5".
fn typed(value: &str, schema: &Value) -> Value {
    let choices = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    let kinds: String = choices.chain([schema]).filter_map(|schema| schema.get("type")).map(Value::to_string).collect();
    match value.trim() {
        _ if kinds.is_empty() || kinds.contains("string") => value.into(),
        "True" => true.into(),
        "False" => false.into(),
        "None" => Value::Null,
        json => serde_json::from_str(json).unwrap_or_else(|_| value.into()),
    }
}

fn action(text: &str) -> Parsed<'_> {
    let (name, input) = text.strip_prefix(ACTION)?.split_once(ACTION_INPUT)?;
    let input = input.trim_start();
    let input = input.strip_prefix("```").map_or(input, |fenced| fenced.trim_start_matches("json"));
    let (arguments, rest) = leading_json(input).filter(|(json, _)| json.starts_with('{')).unwrap_or_else(|| {
        let ends =
            |at: &usize| IMAGINED.iter().chain(&LABELS).chain(&["```"]).any(|label| input[*at..].starts_with(label));
        input.split_at(line_starts(input).find(ends).unwrap_or(input.len()))
    });
    Some((call(name, arguments), rest))
}
