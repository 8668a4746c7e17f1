//! Asks language models: provider wire formats, retries and rate limits. It knows nothing of tasks.
//!
//! [`Model::ask`] returns a whole reply or a [`Failure`]. Part of a call never leaves this crate.

mod attempt;
mod begun;
mod conversation;
mod discover;
mod embeddings;
mod endpoint;
mod error;
mod events;
mod fault;
mod first_use;
mod http;
mod key;
mod lower;
mod message;
mod model;
mod provider;
mod queue;
mod repetition;
mod replay;
mod retry;
mod wire;
mod written;

pub use begun::Begun;
pub use conversation::Conversation;
pub use embeddings::Embeddings;
pub use endpoint::{Endpoint, ToolCalls};
pub use error::{Failure, SetupError};
pub use first_use::{Offer, list_models, offers};
pub use message::{Call, Image, Message, Progress, Reply, ToolDefinition, Usage};
pub use model::Model;
