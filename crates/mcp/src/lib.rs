//! The one MCP client: its connections and the catalogue of their tools. It does not know which tools exist.

mod absent;
mod address;
mod calling;
mod catalogue;
mod client;
mod content;
mod context;
mod custom;
pub mod editor;
mod enabling;
mod fault;
mod handler;
mod link;
pub mod lint;
mod listing;
mod local;
pub mod meta;
mod prompts;
mod resources;
mod routing;
mod server;
mod transport;

use futures::future::BoxFuture;
use serde_json::Value;

pub use capstan_settings::Tier;

pub use crate::catalogue::{Listed, Status};
pub use crate::client::{Client, Relocated};
pub use crate::context::Setup;
pub use crate::local::InProcess;
use crate::meta::Facts;
pub use crate::transport::login::login;

/// A word of a command in the settings, with `~` and its variables expanded if they can be.
pub fn expand(checkout: &std::path::Path, word: &str) -> String {
    address::Variables { checkout }.path(word).unwrap_or_else(|_| word.into())
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot connect to the MCP server {server}: {cause}")]
    Connect { server: String, cause: String },
    #[error("--enable {name} names no tool or server\n hint: `capstan tools` lists those that are off, such as {off}")]
    CannotEnable { name: String, off: String },
    #[error("no server offers a tool named {0:?}")]
    NoSuchTool(String),
    #[error("the MCP server {server} did not answer: {cause}")]
    Call { server: String, cause: String },
    #[error("cannot use the prompt {name}: {cause}\n hint: {hint}")]
    Prompt { name: String, cause: String, hint: String },
    #[error("cannot sign in to {server}: {cause}\n hint: {hint}")]
    Login { server: String, cause: String, hint: &'static str },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub server: String,
    /// For an outside tool `SERVER__TOOL`, in the letters and the length that every provider takes.
    pub name: String,
    pub description: String,
    pub schema: Value,
    /// For an outside tool this and `idempotent` are the server's own claims, and no ground for trust.
    pub read_only: bool,
    pub idempotent: bool,
    pub outside: Option<Outside>,
    /// It is in every prompt, whatever the request.
    pub always: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outside {
    pub tier: Tier,
    /// The user's settings say that a second try does no harm.
    pub retryable: bool,
    /// Of the definition and of the address that it came from.
    pub digest: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub text: String,
    pub is_error: bool,
    pub facts: Option<Facts>,
    /// Media type and base64.
    pub images: Vec<(String, String)>,
    /// What could not be learned and why, or that a fallback answered.
    pub notice: Option<String>,
}

/// Puts a server's questions to a person.
pub trait Asker: Send + Sync {
    /// One line for `field`, or without one a yes or a no. `None` declines the whole question.
    fn ask(&self, server: &str, message: &str, field: Option<&str>) -> BoxFuture<'static, Option<String>>;
}
