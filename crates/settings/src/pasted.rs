//! Reads the MCP servers from a file that was written for another program, in JSON or in Codex's TOML.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{Error, ServerSettings, read};

/// The files of a repository, lowest first.
pub const IN_REPOSITORY: [&str; 2] = [".vscode/mcp.json", ".mcp.json"];

const PLACES: [&[&str]; 4] = [&["mcpServers"], &["servers"], &["mcp_servers"], &["mcp", "servers"]];

/// `None` if there is no such file.
pub fn servers(path: &Path) -> Result<Option<BTreeMap<String, ServerSettings>>, Error> {
    let Some(file) = parse(path)? else { return Ok(None) };
    let wrong = |problem: String| Error::Servers { path: path.into(), problem };
    let listed = match PLACES.iter().find_map(|place| place.iter().try_fold(&file, |value, key| under(value, key))) {
        Some(listed) => listed,
        None if file.is_null() || file.as_object().is_some_and(is_bare_list) => &file,
        None => return Err(wrong("it has no `mcpServers`".into())),
    };
    let listed = Option::<BTreeMap<String, Map<String, Value>>>::deserialize(listed);
    let listed = listed.map_err(|_| wrong("the servers are not objects, each under its name".into()))?;
    let read = |(name, mut keys): (String, Map<String, Value>)| {
        keys.retain(|_, value| !value.is_null());
        keep_ours(&mut keys, |key| key);
        if let Some(Value::Object(oauth)) = keys.get_mut("oauth") {
            keep_ours(oauth, |key| json!({"oauth": key}));
        }
        let tools = keys.get_mut("tools").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut);
        tools.filter_map(Value::as_object_mut).for_each(|tool| keep_ours(tool, |key| json!({"tools": {"": key}})));
        let server = serde_path_to_error::deserialize(Value::Object(keys)).map_err(|error| {
            let problem = error.to_string();
            wrong(format!("{name}.{}", problem.lines().collect::<Vec<_>>().join(";")))
        })?;
        Ok((name, server))
    };
    listed.unwrap_or_default().into_iter().map(read).collect::<Result<_, _>>().map(Some)
}

fn parse(path: &Path) -> Result<Option<Value>, Error> {
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
        return read::toml(path);
    }
    let Some(text) = read::text(path)? else { return Ok(None) };
    // Instructions often show only the part to add, without the outer braces.
    let text = if text.trim_start().starts_with('"') { format!("{{{text}\n}}") } else { text };
    jsonc_parser::parse_to_serde_value(&text, &Default::default()).map(Some).map_err(|error| Error::Invalid {
        path: path.into(),
        line: error.line_display(),
        problem: error.kind().to_string(),
        hint: "correct that line; the format is JSON, with comments and trailing commas allowed".into(),
    })
}

/// The inside of `mcpServers`, pasted without it.
fn is_bare_list(file: &Map<String, Value>) -> bool {
    file.values().all(|server| under(server, "command").or(under(server, "url")).is_some())
}

/// The value of `key` in any letter case. The exact spelling wins.
fn under<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    let namesake = || object.as_object()?.iter().find(|(other, _)| other.eq_ignore_ascii_case(key));
    object.get(key).or_else(|| Some(namesake()?.1))
}

/// Spells our keys as we do, and drops the rest: `autoApprove` is another program's business, and never changes a
/// tier. `place` puts an object where `keys` stands in a server's entry.
fn keep_ours(keys: &mut Map<String, Value>, place: impl Fn(Value) -> Value) {
    // For a key that it does not know, serde lists those that it does, in backticks.
    let refusal = ServerSettings::deserialize(place(json!({"": null}))).err().map(|error| error.to_string());
    let known = refusal.iter().flat_map(|refusal| refusal.split('`').skip(3).step_by(2));
    let written = Value::Object(std::mem::take(keys));
    keys.extend(known.filter_map(|key| Some((key.to_owned(), under(&written, key)?.clone()))));
}
