//! What goes to a model and what comes back, in no provider's terms.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the arguments.
    pub schema: serde_json::Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// In a [`Reply`] the provider's id, which may be empty or repeated; in a [`Message`] the task's own.
    pub id: String,
    pub name: String,
    /// As the model wrote them, so maybe not valid JSON. No arguments at all are `{}`.
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    User { text: String, images: Vec<Image> },
    Assistant { text: String, calls: Vec<Call>, replay: Option<String> },
    Result { id: String, name: String, text: String, failed: bool },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    /// Reasoning blocks and signatures, to hand back unchanged in [`Message::Assistant`]. Other models ignore it.
    pub replay: Option<String>,
    /// Includes what abandoned tries cost. It is an estimate where the server reports nothing.
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Includes `cached`.
    pub input: u64,
    pub cached: u64,
    /// Includes reasoning.
    pub output: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Usage) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.output = self.output.saturating_add(other.output);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// The request will be sent again. The text so far is void.
    Retry {
        why: &'a str,
        wait: Duration,
    },
}

pub(crate) type Listener<'a> = dyn FnMut(Progress<'_>) + Send + 'a;
