//! Runs commands in a sandbox that ends with its owner.
//!
//! The owner plans the sandbox (`layout`), has a `backend` start our own executable in it, and speaks MCP with that
//! `inner` half, which spawns the commands and owns their processes.

// Each system uses only its own backends' part of the plan.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod backend;
mod cgroup;
mod config;
mod environment;
mod error;
mod inner;
mod instance;
mod layout;
mod ports;
mod protocol;
mod sandbox;
mod scrub;
mod session;
mod site;
mod watch;

pub use backend::{Probe, probe};
pub use config::{Backend, Config, Limits};
pub use error::Error;
pub use inner::enter_if_inside;
pub use protocol::{End, Output};
pub use sandbox::Sandbox;
