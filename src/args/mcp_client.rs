//! The commands that use MCP servers.

use std::path::PathBuf;

use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum McpClient {
    /// Start each server, and show its state, tools, calls, failures and latency
    List {
        /// Forget what was cached about the servers first
        #[arg(long)]
        refresh: bool,
        #[command(flatten)]
        servers: ServerFlags,
    },
    /// Try one tool in this checkout, with no model and no confirmation. Deny rules hold, and the call is audited
    Call {
        /// As `capstan tools` names it
        tool: String,
        /// A JSON object; `-` reads it from standard input
        #[arg(default_value = "{}")]
        arguments: String,
        /// Answer the server's questions with their defaults
        #[arg(long)]
        defaults: bool,
        #[command(flatten)]
        servers: ServerFlags,
    },
    /// Find tool descriptions that would mislead a model. Exits 1 if there are any
    Lint {
        /// Only this server's tools
        server: Option<String>,
        #[command(flatten)]
        servers: ServerFlags,
    },
    /// Sign in to a server with OAuth, through your browser
    Login {
        /// As `capstan mcp list` names it
        server: String,
        /// For this user of the team server, instead of for your own tasks
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
        #[command(flatten)]
        servers: ServerFlags,
    },
    /// Runs a built-in server for a task whose settings give it a process of its own
    #[command(hide = true)]
    Host(Host),
}

#[derive(Args)]
pub struct ServerFlags {
    /// A file with more MCP servers. Repeatable
    #[arg(long = "mcp-config", value_name = "FILE")]
    pub mcp_configs: Vec<PathBuf>,
    /// Switch on a tool that is off by default. Repeatable
    #[arg(long = "enable", value_name = "TOOL")]
    pub enabled: Vec<String>,
}

#[derive(Args)]
pub struct Host {
    pub name: String,
    pub checkout: PathBuf,
    pub workspace: PathBuf,
    pub scratch: PathBuf,
    #[arg(long)]
    pub deny: Vec<String>,
    #[arg(long)]
    pub read_only: bool,
    #[arg(long)]
    pub no_sandbox: bool,
}
