//! Drives the binary as a user would, against a scripted model.
#![allow(clippy::unwrap_used)]

mod budget;
mod context;
mod looking;
mod mcp_server;
mod merge;
mod models;
mod project;
#[cfg(target_os = "linux")]
mod providers;
mod retrieve;
mod run;
mod script;
mod search;
mod serve;
mod verify;
mod approvals;
mod audit;
mod record;
mod secrets;
mod undo;
#[cfg(target_os = "linux")]
mod crash;
#[cfg(target_os = "linux")]
mod mcp_client;
#[cfg(target_os = "linux")]
mod running;
#[cfg(target_os = "linux")]
mod soak;
#[cfg(target_os = "linux")]
mod terminal;
mod counterparts;
