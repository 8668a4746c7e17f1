//! Drives the client against servers that the tests start.
#![allow(clippy::unwrap_used)]

mod bench;
mod catalogue;
mod custom;
mod failures;
mod http;
mod library;
mod lint;
mod results;
