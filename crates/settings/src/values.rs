//! Checks single values while they are read, so that an error has their line.

use std::collections::BTreeMap;

use capstan_policy::{BUILT_IN_TOOLS, Rule, may_name_a_tool};
use serde::de::{Deserialize, Deserializer, Error};

use crate::read::nearest;

pub fn positive<'de, D: Deserializer<'de>, T>(from: D) -> Result<Option<T>, D::Error>
where
    T: Deserialize<'de> + Default + PartialEq,
{
    let value = Some(T::deserialize(from)?).filter(|value| *value != T::default());
    value.map(Some).ok_or_else(|| Error::custom("0 is too small\n hint: write a larger number, or remove the line"))
}

pub fn money<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    let value = Some(f64::deserialize(from)?).filter(|value| value.is_finite() && *value >= 0.0);
    value.ok_or_else(|| Error::custom("this is not a price\n hint: write what a million tokens cost, as in 2.5"))
}

pub fn some_money<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    money(from).map(Some)
}

pub fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    let value = Some(f64::deserialize(from)?).filter(|value| *value > 0.0 && *value <= 1e6);
    value.map(Some).ok_or_else(|| Error::custom("this is no time to wait\n hint: write seconds, as in 30"))
}

/// People write ports and switches without quotes.
#[derive(serde::Deserialize)]
#[serde(untagged, expecting = "this is not text\n hint: write it in quotes")]
enum Text {
    Quoted(String),
    Number(serde_json::Number),
    Switch(bool),
}

impl From<Text> for String {
    fn from(text: Text) -> Self {
        match text {
            Text::Quoted(text) => text,
            Text::Number(number) => number.to_string(),
            Text::Switch(switch) => switch.to_string(),
        }
    }
}

pub fn texts<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    Ok(Vec::<Text>::deserialize(from)?.into_iter().map(String::from).collect())
}

pub fn texts_by_name<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let named = BTreeMap::<String, Option<Text>>::deserialize(from)?;
    Ok(named.into_iter().filter_map(|(name, text)| Some((name, text?.into()))).collect())
}

pub fn tool_calls<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    one_of(&String::deserialize(from)?, &["native", "text", "schema"])
}

pub fn backend<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    match String::deserialize(from)? {
        name if name.eq_ignore_ascii_case("none") => Err(Error::custom(
            "no setting switches the sandbox off\n hint: pass --no-sandbox to the task that needs it",
        )),
        name => one_of(&name, &["auto", "bubblewrap", "landlock", "container", "seatbelt"]),
    }
}

pub fn one_of<E: Error>(name: &str, valid: &'static [&'static str]) -> Result<Option<String>, E> {
    let known = valid.iter().find(|known| known.eq_ignore_ascii_case(name));
    known.map(|known| Some((*known).to_owned())).ok_or_else(|| E::unknown_variant(name, valid))
}

/// An empty check would always pass.
pub fn commands<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    let commands = Some(Vec::<String>::deserialize(from)?).filter(|all| all.iter().all(|one| !one.trim().is_empty()));
    commands.map(Some).ok_or_else(|| Error::custom("a check is empty\n hint: write a command, as in \"cargo test\""))
}

/// A rule or a hook for a tool that does not exist would never apply, and nobody would notice.
pub fn no_such_tool<E: Error>(name: &str) -> E {
    let nearest =
        || format!("the nearest is `{}`, and an outside tool is SERVER__TOOL", nearest(name, &BUILT_IN_TOOLS));
    let hint = name.strip_prefix("mcp__").map_or_else(nearest, |ours| format!("write `{ours}`"));
    E::custom(format!("no tool is named {name:?}\n hint: {hint}; `capstan tools` lists the names"))
}

pub fn rules<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Rule>, D::Error> {
    let rules = Vec::<Rule>::deserialize(from)?;
    for rule in rules.iter().map(Rule::to_string) {
        let (tool, pattern) = rule.split_once('(').unwrap_or((&rule, ""));
        if !may_name_a_tool(tool) {
            return Err(no_such_tool(tool));
        } else if tool != "run_command" {
            forward_slashes(pattern)?;
        }
    }
    Ok(rules)
}

/// A path as Windows writes it would match nothing.
fn forward_slashes<E: Error>(pattern: &str) -> Result<(), E> {
    let starts_a_name = |part: &str| part.starts_with(|c: char| c.is_alphanumeric() || "*._".contains(c));
    if pattern.split('\\').skip(1).any(starts_a_name) {
        return Err(E::custom("a path has a backslash\n hint: put / between folders; a plain star is [*]"));
    }
    Ok(())
}

pub fn patterns<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let patterns = Vec::<String>::deserialize(from)?;
    let mut builder = ignore::gitignore::GitignoreBuilder::new("");
    for pattern in &patterns {
        forward_slashes(pattern)?;
        builder.add_line(None, pattern).map_err(|cause| Error::custom(capstan_text::PatternError::from(cause)))?;
    }
    Ok(patterns)
}

pub fn denying_patterns<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let patterns = Some(patterns(from)?).filter(|patterns| !patterns.iter().any(|pattern| undenies(pattern)));
    patterns.ok_or_else(|| Error::custom("a policy can only add restrictions\n hint: remove the pattern with `!`"))
}

pub fn undenies(pattern: &str) -> bool {
    pattern.trim_start().starts_with('!')
}
