//! Commands that run around calls and at the end of a task.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::values::{no_such_tool, positive};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub when: Moment,
    #[serde(deserialize_with = "command")]
    pub command: String,
    /// Names, in which `*` stands for any text. Empty means every tool.
    #[serde(default, deserialize_with = "tool_names")]
    pub tools: Vec<String>,
    #[serde(default, deserialize_with = "positive")]
    pub timeout_seconds: Option<u64>,
    #[serde(default)]
    pub network: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    BeforeCall,
    AfterCall,
    TaskEnd,
}

impl Hook {
    pub fn covers(&self, tool: &str) -> bool {
        self.tools.is_empty() || self.tools.iter().any(|pattern| capstan_policy::name_matches(pattern, tool))
    }
}

fn tool_names<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let names = Vec::<String>::deserialize(from)?;
    let is_foreign = |name: &str| !name.contains("__") && name.contains(char::is_uppercase);
    match names.iter().find(|name| is_foreign(name) || !capstan_policy::may_name_a_tool(name)) {
        Some(name) => Err(no_such_tool(name)),
        None => Ok(names),
    }
}

/// An empty hook would never object.
fn command<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let command = Some(String::deserialize(from)?).filter(|command| !command.trim().is_empty());
    command.ok_or_else(|| Error::custom("the hook is empty\n hint: write a command, or remove the hook"))
}
