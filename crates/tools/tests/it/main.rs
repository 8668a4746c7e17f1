//! The built-in servers, driven through a real MCP client in this process.
#![allow(clippy::unwrap_used)]

mod bytes;
mod changes;
mod client;
mod counterparts;
mod definitions;
mod edits;
mod git;
mod paths;
mod reads;
mod resources;
mod search;
mod shell;
mod skills;
mod transports;
