//! Fills in a server's form with one line from a person for each field.

use serde_json::{Map, Value};

use crate::Asker;
use crate::catalogue::mismatch;

const TRIES: usize = 3;

pub async fn agree(asker: &dyn Asker, server: &str, message: &str) -> Option<()> {
    yes_or_no(&asker.ask(server, message, None).await?)?.then_some(())
}

pub async fn fill(asker: &dyn Asker, server: &str, message: &str, schema: &Value) -> Option<Value> {
    let mut content = Map::new();
    let Some(fields) = schema["properties"].as_object().filter(|fields| !fields.is_empty()) else {
        return agree(asker, server, message).await.map(|()| content.into());
    };
    'fields: for (name, field) in fields {
        let required = schema["required"].as_array().is_some_and(|names| names.iter().any(|known| known == name));
        let mut label = label(name, field, required);
        for _ in 0..TRIES {
            match value(field, asker.ask(server, message, Some(&label)).await?.trim(), required) {
                Ok(value) => {
                    content.extend(value.map(|value| (name.clone(), value)));
                    continue 'fields;
                }
                Err(why) => label = format!("{} [{why}]", self::label(name, field, required)),
            }
        }
        return None;
    }
    Some(content.into())
}

/// Such as `size (In cm; one of 10, 20; default 10)`.
fn label(name: &str, field: &Value, required: bool) -> String {
    let choices = choices(field.get("items").unwrap_or(field)).join(", ");
    let notes = [
        field["description"].as_str().map(String::from),
        (field["type"] == "boolean").then(|| "yes or no".into()),
        (!choices.is_empty()).then(|| format!("{} of {choices}", if field["type"] == "array" { "any" } else { "one" })),
        field.get("default").map(|default| format!("default {default}")).or((!required).then(|| "optional".into())),
    ];
    let (name, notes) = (field["title"].as_str().unwrap_or(name), notes.into_iter().flatten().collect::<Vec<_>>());
    if notes.is_empty() { name.into() } else { format!("{name} ({})", notes.join("; ")) }
}

fn choices(field: &Value) -> Vec<&str> {
    let listed = ["enum", "oneOf", "anyOf"].iter().filter_map(|key| field[key].as_array()).flatten();
    listed.filter_map(|choice| choice.get("const").unwrap_or(choice).as_str()).collect()
}

fn value(field: &Value, line: &str, required: bool) -> Result<Option<Value>, String> {
    if line.is_empty() {
        let default = field.get("default").cloned();
        return if required && default.is_none() { Err("an answer is needed".into()) } else { Ok(default) };
    }
    let value = match field["type"].as_str() {
        Some("boolean") => yes_or_no(line).ok_or("answer yes or no")?.into(),
        Some("number" | "integer") => Value::Number(line.parse().map_err(|_| "answer with a number")?),
        Some("array") => line.split(',').map(|word| chosen(&field["items"], word.trim())).collect(),
        _ => chosen(field, line),
    };
    mismatch(field, &value).map_or(Ok(Some(value)), Err)
}

fn chosen(field: &Value, word: &str) -> Value {
    let choices = choices(field);
    let other_case = choices.iter().find(|choice| choice.eq_ignore_ascii_case(word) && !choices.contains(&word));
    (*other_case.unwrap_or(&word)).into()
}

fn yes_or_no(line: &str) -> Option<bool> {
    match line.trim().to_lowercase().as_str() {
        "y" | "yes" | "true" => Some(true),
        "n" | "no" | "false" => Some(false),
        _ => None,
    }
}
