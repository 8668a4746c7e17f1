//! Drives the public API against scripted servers.
#![allow(clippy::unwrap_used)]

mod chat;
mod retries;
mod support;
