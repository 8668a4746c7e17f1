//! The settings that name a model and say how to reach it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::SetupError;

/// How a model calls tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolCalls {
    /// The provider's own calls.
    Native,
    /// Calls written in the reply's text.
    Text,
    /// Replies constrained by a JSON schema.
    Schema,
}

impl fmt::Display for ToolCalls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            ToolCalls::Native => "native",
            ToolCalls::Text => "text",
            ToolCalls::Schema => "schema",
        })
    }
}

impl FromStr for ToolCalls {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        [ToolCalls::Native, ToolCalls::Text, ToolCalls::Schema]
            .into_iter()
            .find(|mode| mode.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| SetupError::ToolCalls(text.into()))
    }
}

/// `None` means the provider's default, or what the server tells.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Endpoint {
    /// `PROVIDER/NAME`.
    pub model: String,
    pub base_url: Option<String>,
    pub tool_calls: Option<ToolCalls>,
    pub context_window: Option<usize>,
    pub max_output_tokens: Option<usize>,
    pub headers: BTreeMap<String, String>,
    /// A shell command that prints the key. It runs again when the server rejects the key.
    pub key_command: Option<String>,
    /// PEM certificates to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    pub proxy: Option<String>,
    pub concurrency: Option<usize>,
    pub requests_per_minute: Option<u32>,
    pub tokens_per_minute: Option<u32>,
    pub first_byte_seconds: Option<u64>,
    pub silence_seconds: Option<u64>,
    /// How long to keep trying without progress.
    pub patience_seconds: Option<u64>,
}

impl Endpoint {
    /// A limit of zero would let no request through.
    pub(crate) fn check_limits(&self) -> Result<(), SetupError> {
        let zeros = [
            ("context_window", self.context_window == Some(0)),
            ("max_output_tokens", self.max_output_tokens == Some(0)),
            ("concurrency", self.concurrency == Some(0)),
            ("requests_per_minute", self.requests_per_minute == Some(0)),
            ("tokens_per_minute", self.tokens_per_minute == Some(0)),
            ("first_byte_seconds", self.first_byte_seconds == Some(0)),
            ("silence_seconds", self.silence_seconds == Some(0)),
        ];
        zeros.into_iter().find(|(_, zero)| *zero).map_or(Ok(()), |(name, _)| Err(SetupError::Zero(name)))
    }
}

/// URLs, header values and the key command can all hold secrets, so they are left out.
impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("model", &self.model)
            .field("tool_calls", &self.tool_calls)
            .field("context_window", &self.context_window)
            .field("headers", &self.headers.keys())
            .finish_non_exhaustive()
    }
}
