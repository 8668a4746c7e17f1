//! A command or an HTTP request that settings turn into a tool.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::values::{positive, texts, texts_by_name};
use crate::{Credential, Tier};

/// `{name}` in `command`, `stdin`, `url` and `body` stands for the argument of that name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CustomTool {
    pub description: String,
    /// A JSON schema for each.
    #[serde(default)]
    pub parameters: BTreeMap<String, Map<String, Value>>,
    /// Without it, every parameter that has no `default`.
    pub required: Option<Vec<String>>,
    #[serde(default, deserialize_with = "texts")]
    pub command: Vec<String>,
    pub stdin: Option<String>,
    #[serde(default, deserialize_with = "texts_by_name")]
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub method: Option<String>,
    #[serde(default, deserialize_with = "texts_by_name")]
    pub headers: BTreeMap<String, String>,
    pub body: Option<Value>,
    /// Milliseconds.
    #[serde(default, deserialize_with = "positive")]
    pub timeout: Option<u64>,
    pub retries: Option<u8>,
    pub tier: Option<Tier>,
    pub retryable: Option<bool>,
    pub read_only: Option<bool>,
    #[serde(default)]
    pub tags: Vec<String>,
    pub fallback: Option<String>,
    pub credential: Option<Credential>,
}
