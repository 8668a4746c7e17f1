//! Drives the binary as a user would, against a scripted model.
#![allow(clippy::unwrap_used)]

#[cfg(target_os = "linux")]
mod acp;
mod approvals;
mod audit;
mod broker;
mod budget;
mod changelog;
#[cfg(target_os = "linux")]
mod chat;
#[cfg(target_os = "linux")]
mod children;
mod ci_templates;
mod company;
mod context;
mod counterparts;
#[cfg(target_os = "linux")]
mod crash;
mod database;
mod fleet;
mod gitea;
mod github;
mod hooks;
#[cfg(target_os = "linux")]
mod inputs;
mod install;
mod looking;
#[cfg(target_os = "linux")]
mod mcp_client;
mod mcp_server;
mod merge;
mod mock;
mod models;
#[cfg(target_os = "linux")]
mod page;
mod plan_mode;
mod project;
#[cfg(target_os = "linux")]
mod providers;
mod push;
mod record;
mod retrieve;
mod review;
mod rewrites;
mod run;
#[cfg(target_os = "linux")]
mod running;
mod script;
mod search;
mod secrets;
mod serve;
#[cfg(target_os = "linux")]
mod soak;
mod swebench;
#[cfg(target_os = "linux")]
mod team;
#[cfg(target_os = "linux")]
mod terminal;
mod undo;
mod verify;
#[cfg(target_os = "linux")]
mod webhook;
