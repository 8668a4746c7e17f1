//! The two ways to fail: wrong settings, and a request that got no usable reply.

use std::path::PathBuf;

use crate::Usage;
use crate::provider::provider_names;

/// Wrong usage. A server that cannot be reached is never one.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(
        "`{0}` does not name a provider and a model\n hint: write PROVIDER/NAME, such as ollama/qwen3-coder; the providers are {all}",
        all = provider_names()
    )]
    Name(String),
    #[error("`{0}` is no way to call tools\n hint: use native, text or schema")]
    ToolCalls(String),
    #[error("{model} cannot be used with --tool-calls schema\n hint: use native or text with this provider")]
    NoSchemaMode { model: String },
    #[error("{provider} needs a key, and {variable} is not set\n hint: export {variable}, or set key_command")]
    NoKey { provider: &'static str, variable: &'static str },
    #[error("the key from {0} holds characters that cannot be sent\n hint: it must be one line of ASCII text")]
    BadKey(String),
    #[error("the key command {0}\n hint: run it in a terminal; it must print the key alone and exit 0")]
    KeyCommand(String),
    #[error("{provider} has no default address\n hint: pass --base-url, such as {example}")]
    NoUrl { provider: &'static str, example: &'static str },
    #[error("the {what} is not usable: {why}\n hint: write it like http://127.0.0.1:8080{path}")]
    Url { what: &'static str, path: &'static str, why: String },
    #[error("the header `{0}` cannot be sent\n hint: a name has no spaces or colons, and a value is one line")]
    Header(String),
    #[error("cannot use the certificates in {}: {why}\n hint: ca_file names a PEM file", path.display())]
    CaFile { path: PathBuf, why: String },
    #[error("cannot set up HTTPS: {0}\n hint: install the system's certificates (ca-certificates), or set ca_file")]
    Tls(String),
    #[error("{0} is 0\n hint: set it to 1 or more, or leave it out")]
    Zero(&'static str),
}

/// Why a request got no reply, after every retry that made sense. It displays as a plain account with a hint.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// The conversation does not fit. `window` is the size that the server named.
    #[error("{account}")]
    TooLong { window: Option<usize>, account: String, usage: Usage },
    /// The server stayed out of reach. Trying later may work.
    #[error("{account}")]
    Unreachable { account: String, usage: Usage },
    /// The server rejects the request, or the model keeps giving replies that cannot be used.
    #[error("{account}")]
    Refused { account: String, usage: Usage },
    /// The reply cannot be used, and the conversation has only one chance.
    #[error("the model gave no usable reply: {why}\n hint: resume to try again, or use a stronger model")]
    Spoiled { why: String, usage: Usage },
    /// Discarded tries have used so much of the allowance that another could pass it.
    #[error("the budget leaves no room to ask again: {why}\n hint: resume with a higher --budget")]
    OverBudget { why: String, usage: Usage },
}

impl Failure {
    /// What the failed tries cost.
    pub fn usage(&self) -> Usage {
        match self {
            Failure::TooLong { usage, .. }
            | Failure::Unreachable { usage, .. }
            | Failure::Refused { usage, .. }
            | Failure::Spoiled { usage, .. }
            | Failure::OverBudget { usage, .. } => *usage,
        }
    }
}

/// The innermost cause, which is the one that says what happened.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
