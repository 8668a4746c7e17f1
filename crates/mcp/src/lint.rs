//! Finds what makes a model pick the wrong tool or call it wrongly. It reads English.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use crate::routing::words;

const WHEN: [&str; 11] = [
    "use when",
    "use to",
    "use for",
    "use before",
    "use after",
    "use if",
    "use this",
    "use it",
    "use only",
    "useful",
    "call when",
];
const WHEN_NOT: [&str; 12] = [
    "not for",
    "not to",
    "not when",
    "not if",
    "not by",
    "do not use",
    "don't use",
    "never",
    "avoid",
    "instead",
    ", not ",
    "; not ",
];
const VAGUE: [&str; 10] =
    ["etc", "stuff", "things", "various", "misc", "miscellaneous", "somehow", "appropriate", "whatever", "handles"];
const EXAMPLE: [&str; 4] = ["e.g.", "example", "such as", "for instance"];
/// The share of their words that two tools have in common when a model can no longer tell them apart.
const OVERLAP: f64 = 0.7;

pub struct Definition<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub schema: &'a Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    NoDescription,
    NoWhen,
    NoWhenNot,
    Vague,
    NoExample,
    Overlap,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub tool: String,
    pub rule: Rule,
    pub message: String,
}

pub fn lint(tools: &[Definition<'_>]) -> Vec<Finding> {
    let said: Vec<BTreeSet<String>> = tools.iter().map(|tool| words(tool.description)).collect();
    let mut findings = Vec::new();
    for (at, tool) in tools.iter().enumerate() {
        let twin = (0..at).find(|other| {
            let shared = said[at].intersection(&said[*other]).count();
            shared > 0 && shared as f64 >= OVERLAP * (said[at].len() + said[*other].len() - shared) as f64
        });
        let overlap = twin.map(|twin| (Rule::Overlap, format!("reads like {}; say how they differ", tools[twin].name)));
        let found = alone(tool).into_iter().chain(overlap);
        findings.extend(found.map(|(rule, message)| Finding { tool: tool.name.into(), rule, message }));
    }
    findings
}

fn alone(tool: &Definition<'_>) -> Vec<(Rule, String)> {
    let text = tool.description.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    if text.is_empty() {
        return vec![(Rule::NoDescription, "has no description".into())];
    }
    let lacks = |phrases: &[&str]| !phrases.iter().any(|phrase| text.contains(phrase));
    let vague: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| VAGUE.contains(word)).collect();
    let parameters = tool.schema["properties"].as_object().into_iter().flatten();
    let bare: Vec<&str> =
        parameters.filter(|(_, schema)| !has_example(schema)).map(|(name, _)| name.as_str()).collect();
    let checks = [
        (lacks(&WHEN), Rule::NoWhen, "does not say when to use it; add \"Use when ...\"".into()),
        (lacks(&WHEN_NOT), Rule::NoWhenNot, "does not say when not to use it; add \"not for ...\"".into()),
        (!vague.is_empty(), Rule::Vague, format!("has vague words: {}; say exactly what", vague.join(", "))),
        (!bare.is_empty() && lacks(&EXAMPLE), Rule::NoExample, format!("gives no example of {}", bare.join(", "))),
    ];
    checks.into_iter().filter(|(found, ..)| *found).map(|(_, rule, message)| (rule, message)).collect()
}

fn has_example(schema: &Value) -> bool {
    let description = schema["description"].as_str().unwrap_or_default().to_lowercase();
    schema["type"] == "boolean"
        || ["examples", "default", "enum", "const"].iter().any(|key| schema.get(key).is_some())
        || EXAMPLE.iter().any(|phrase| description.contains(phrase))
}
