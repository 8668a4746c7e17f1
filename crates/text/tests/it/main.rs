//! The shared text rules, through their public API.
#![allow(clippy::unwrap_used)]

mod decode;
mod deny;
mod redact;
mod tokens;
