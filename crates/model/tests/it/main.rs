//! Drives the public API against scripted servers.
#![allow(clippy::unwrap_used)]

mod chat;
mod counterparts;
mod discovery;
mod embeddings;
mod providers;
mod queue;
mod retries;
mod schemas;
mod setup;
mod streams;
mod support;
mod written;
