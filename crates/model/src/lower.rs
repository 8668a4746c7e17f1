//! Rewrites tool schemas into what a provider accepts, so that one odd tool cannot fail every request.
//!
//! A lowered schema may allow more than the original. The tool still checks its arguments against its own.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::wire::Wire;
use crate::{ToolCalls, ToolDefinition};

type Object = Map<String, Value>;

const MOST_NODES: usize = 10_000;
const MOST_DEPTH: usize = 48;
/// llama.cpp writes a grammar rule for each repetition, and fails on large bounds.
const LARGEST_BOUND: u64 = 500;
const BOUNDS: [&str; 4] = ["minLength", "maxLength", "minItems", "maxItems"];
const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

/// What a provider needs beyond the rules for all.
#[derive(Clone, Copy, Default)]
pub(crate) struct Dialect {
    /// The server may compile schemas into a grammar.
    pub grammar: bool,
    /// Parameter names must be short and plain.
    pub plain_names: bool,
    pub most_tools: Option<usize>,
}

pub(crate) fn is_tool_name(name: &str) -> bool {
    is_plain(name, "_-") && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

fn is_plain(name: &str, punctuation: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// The tools to offer, and those set aside with the reason.
pub(crate) fn tools(
    tools: &[ToolDefinition],
    mode: ToolCalls,
    wire: &dyn Wire,
) -> (Vec<ToolDefinition>, Vec<(String, String)>) {
    let dialect =
        if mode == ToolCalls::Native { wire.dialect() } else { Dialect { grammar: true, ..Dialect::default() } };
    let (mut offered, mut set_aside, mut names) = (Vec::new(), Vec::new(), BTreeSet::new());
    for ToolDefinition { name, description, schema } in tools {
        let lowered = if !is_tool_name(name) {
            Err("its name is not 1 to 64 letters, digits, _ or -, starting with a letter or _".into())
        } else if !names.insert(name) || (mode == ToolCalls::Schema && name == crate::written::wording::FINISH) {
            Err("another tool has the same name".into())
        } else if dialect.most_tools == Some(offered.len()) {
            Err(format!("the provider takes at most {} tools", offered.len()))
        } else {
            root(schema, dialect)
        };
        match lowered {
            Ok(schema) => offered.push(ToolDefinition { name: name.clone(), description: description.clone(), schema }),
            Err(why) => set_aside.push((name.clone(), why)),
        }
    }
    (offered, set_aside)
}

fn root(schema: &Value, dialect: Dialect) -> Result<Value, String> {
    let mut lowering = Lowering { root: schema, dialect, open: vec!["#"], nodes: 0 };
    let mut root = if schema.is_null() { Object::new() } else { lowering.node(schema, 0)? };
    flatten(&mut root);
    let object =
        |kind: &Value| kind == "object" || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("object")));
    if !root.get("type").is_none_or(object) {
        return Err("its arguments are not a JSON object".into());
    }
    root.retain(|key, _| !["enum", "not", "if", "then", "else"].contains(&key.as_str()));
    root.insert("type".into(), "object".into());
    let mut names = root.entry("properties").or_insert(json!({})).as_object().into_iter().flat_map(Map::keys);
    match names.find(|name| dialect.plain_names && !is_plain(name, "_-.")) {
        Some(name) => Err(format!("the provider does not accept the parameter name {name:?}")),
        None => Ok(root.into()),
    }
}

/// Merges the branches of `anyOf`, `oneOf` and `allOf` into one object, as providers require at the root.
fn flatten(schema: &mut Object) {
    for key in COMBINATORS {
        let Some(Value::Array(branches)) = schema.shift_remove(key) else { continue };
        let mut needs: Vec<Vec<Value>> = Vec::new();
        for mut branch in branches {
            let Some(branch) = branch.as_object_mut() else { continue };
            flatten(branch);
            needs.push(branch.get("required").and_then(Value::as_array).cloned().unwrap_or_default());
            for (name, property) in branch.get("properties").and_then(Value::as_object).into_iter().flatten() {
                let known = &mut schema.entry("properties").or_insert(json!({}))[name];
                if known.is_null() || key == "allOf" {
                    *known = property.clone();
                } else if let Some(Value::Array(choices)) = known.get_mut("anyOf") {
                    choices.push(property.clone());
                } else if known != property {
                    *known = json!({"anyOf": [known.take(), property]});
                }
            }
        }
        let required = needs.iter().flatten().filter(|name| key == "allOf" || needs.iter().all(|n| n.contains(name)));
        for name in required {
            if let Some(all) =
                schema.entry("required").or_insert(json!([])).as_array_mut().filter(|a| !a.contains(name))
            {
                all.push(name.clone());
            }
        }
    }
}

struct Lowering<'a> {
    root: &'a Value,
    dialect: Dialect,
    /// The references being written out, to notice one that refers to itself.
    open: Vec<&'a str>,
    nodes: usize,
}

impl<'a> Lowering<'a> {
    fn node(&mut self, schema: &'a Value, depth: usize) -> Result<Object, String> {
        self.nodes += 1;
        if self.nodes > MOST_NODES || depth > MOST_DEPTH {
            return Err(format!("its schema has over {MOST_NODES} parts or {MOST_DEPTH} levels"));
        }
        let fields = match schema {
            Value::Object(fields) => fields,
            Value::Bool(_) => return Ok(Object::new()),
            _ => return Err("its schema is not valid JSON Schema".into()),
        };
        let mut lowered = match schema["$ref"].as_str() {
            Some(reference) => self.inline(reference, depth)?,
            None => Object::new(),
        };
        for (key, value) in fields {
            lowered.extend(self.field(key, value, depth + 1)?.map(|value| (key.clone(), value)));
        }
        let is_array = lowered.get("type").is_some_and(|kind| kind.to_string().contains("array"));
        if is_array {
            lowered.entry("items").or_insert(json!({}));
        }
        Ok(lowered)
    }

    fn inline(&mut self, reference: &'a str, depth: usize) -> Result<Object, String> {
        let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
        let target = target.ok_or_else(|| format!("its schema refers to {reference:?}, which it does not contain"))?;
        if self.open.contains(&reference) {
            return Ok(target.get("type").map(|kind| ("type".to_owned(), kind.clone())).into_iter().collect());
        }
        self.open.push(reference);
        let lowered = self.node(target, depth + 1);
        self.open.pop();
        lowered
    }

    /// The lowered value of one keyword, or `None` to leave it out.
    fn field(&mut self, key: &str, value: &'a Value, depth: usize) -> Result<Option<Value>, String> {
        let mut child = |schema: &'a Value| self.node(schema, depth).map(Value::from);
        Ok(Some(match (key, value) {
            ("properties" | "patternProperties" | "dependentSchemas", Value::Object(named)) => {
                let named = named.iter().map(|(name, schema)| Ok((name.clone(), child(schema)?)));
                named.collect::<Result<Object, String>>()?.into()
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(schemas)) => {
                schemas.iter().map(child).collect::<Result<_, _>>()?
            }
            // The tuple form of older drafts.
            ("items", Value::Array(schemas)) => {
                json!({"anyOf": schemas.iter().map(child).collect::<Result<Value, _>>()?})
            }
            ("additionalProperties", Value::Bool(_)) | ("required", Value::Array(_)) => value.clone(),
            ("items" | "additionalProperties" | "not" | "if" | "then" | "else" | "contains" | "propertyNames", _) => {
                child(value)?
            }
            ("properties" | "required" | "definitions", _)
            | ("exclusiveMinimum" | "exclusiveMaximum", Value::Bool(_)) => {
                return Ok(None);
            }
            _ if key.starts_with('$') || (self.dialect.grammar && breaks_grammar(key, value)) => return Ok(None),
            _ => value.clone(),
        }))
    }
}

fn breaks_grammar(key: &str, value: &Value) -> bool {
    let large = |limit: u64| value.as_f64().is_some_and(|bound| bound.abs() > limit as f64);
    match key {
        "pattern" | "format" => true,
        "minimum" | "maximum" => large(u64::from(u32::MAX)),
        _ => BOUNDS.contains(&key) && large(LARGEST_BOUND),
    }
}
