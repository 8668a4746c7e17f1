//! Puts a call's arguments in the places that `{name}` marks. What was put in is never looked at again.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

pub type Parameters = BTreeMap<String, Map<String, Value>>;

pub struct Values<'a> {
    pub parameters: &'a Parameters,
    pub arguments: &'a Map<String, Value>,
}

/// The text before the first place, the place's name, and the text after it. Other braces are only text.
pub fn first_place<'t>(template: &'t str, parameters: &Parameters) -> Option<(&'t str, &'t str, &'t str)> {
    template.match_indices('{').find_map(|(at, _)| {
        let (name, after) = template[at + 1..].split_once('}')?;
        parameters.contains_key(name).then_some((&template[..at], name, after))
    })
}

pub fn spelt(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

impl<'a> Values<'a> {
    fn get(&self, name: &str) -> Option<&'a Value> {
        self.arguments.get(name).filter(|value| !value.is_null()).or(self.parameters.get(name)?.get("default"))
    }

    /// The argument, if the template is nothing but its place.
    pub fn whole(&self, template: &str) -> Option<&'a Value> {
        match first_place(template, self.parameters)? {
            ("", name, "") => self.get(name),
            _ => None,
        }
    }

    /// `None` if an argument that it needs was not given.
    pub fn fill(&self, mut template: &str, encode: impl Fn(String) -> String) -> Option<String> {
        let mut filled = String::new();
        while let Some((before, name, after)) = first_place(template, self.parameters) {
            filled += before;
            filled += &encode(spelt(self.get(name)?));
            template = after;
        }
        Some(filled + template)
    }

    /// A string that is one place takes the argument's type. What lacks its argument is left out.
    pub fn fill_json(&self, template: &Value) -> Option<Value> {
        match template {
            Value::String(text) => self.whole(text).cloned().or_else(|| self.fill(text, |it| it).map(Value::from)),
            Value::Array(items) => Some(items.iter().filter_map(|item| self.fill_json(item)).collect()),
            Value::Object(fields) => {
                Some(fields.iter().filter_map(|(key, value)| Some((key.clone(), self.fill_json(value)?))).collect())
            }
            other => Some(other.clone()),
        }
    }
}
