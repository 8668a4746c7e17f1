//! A permission rule as people write it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Rule(String);

#[derive(Debug, thiserror::Error)]
#[error("a rule is empty\n hint: write TOOL or TOOL(PATTERN)")]
pub struct RuleError;

impl std::str::FromStr for Rule {
    type Err = RuleError;
    fn from_str(text: &str) -> Result<Self, RuleError> {
        if text.is_empty() { Err(RuleError) } else { Ok(Self(text.into())) }
    }
}

impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}
