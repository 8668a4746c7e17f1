//! The subcommands of `mcp`.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

#[derive(Subcommand)]
pub enum Mcp {
    /// Run a built-in server alone, on standard input and output or over HTTP
    Serve {
        name: ServerName,
        /// The folder that it works in [default: the current one]
        #[arg(long, env = "WORKSPACE_ROOT")]
        root: Option<PathBuf>,
        /// Serve streamable HTTP at /mcp. Beyond loopback, set CAPSTAN_MCP_TOKEN
        #[arg(long, value_name = "ADDRESS")]
        listen: Option<SocketAddr>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ServerName {
    Files,
    Search,
    Shell,
}
