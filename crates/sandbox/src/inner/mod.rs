//! The half of the sandbox that runs inside it: an MCP server on one thread, which spawns and owns the commands.

mod capture;
mod children;
#[cfg(target_os = "linux")]
pub(crate) mod confine;
#[cfg(target_os = "linux")]
mod filter;
mod jobs;
#[cfg(target_os = "linux")]
mod join;
#[cfg(target_os = "linux")]
pub(crate) mod loopback;
mod server;

use std::ffi::OsString;
use std::io;

use crate::protocol::INSIDE;

/// Call this first in `main`. When the process is part of a sandbox, it does that work and never returns.
pub fn enter_if_inside() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != INSIDE) {
        return;
    }
    let outcome = play(&arguments.collect::<Vec<_>>());
    if let Err(error) = &outcome {
        eprintln!("{error}");
    }
    std::process::exit(i32::from(outcome.is_err()));
}

fn play(arguments: &[OsString]) -> io::Result<()> {
    match arguments {
        [role] if role == "serve" => server::serve(),
        #[cfg(target_os = "linux")]
        [role, pid] if role == "sibling" => join::sibling(pid, server::serve),
        #[cfg(target_os = "linux")]
        [role, pid, list] if role == "cover" => join::cover(pid, list.as_ref()),
        _ => Err(io::Error::other(format!("{INSIDE} is for Capstan's own use"))),
    }
}
