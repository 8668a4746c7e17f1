//! The subcommands of `mcp`.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

#[derive(Subcommand)]
pub enum Mcp {
    #[command(flatten)]
    Client(super::McpClient),
    /// Offer Capstan's tools or whole tasks to an MCP client, on standard input and output or over HTTP
    Serve(Box<Serve>),
    /// Add the gateway and agent servers to an editor's settings
    Install(capstan_editors::install::Install),
}

#[derive(Args)]
pub struct Serve {
    /// What to offer
    pub name: ServerName,
    /// The folder that it works in [default: the current one]
    #[arg(long, env = "WORKSPACE_ROOT")]
    pub root: Option<PathBuf>,
    /// Serve streamable HTTP at /mcp. Beyond loopback, set CAPSTAN_MCP_TOKEN
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<SocketAddr>,
    /// For agent: a check that must exit 0. Repeatable. Replaces the detected checks
    #[arg(long = "check", value_name = "COMMAND")]
    pub checks: Vec<String>,
    /// For agent: work in this checkout instead of a worktree
    #[arg(long)]
    pub in_place: bool,
    #[command(flatten, next_help_heading = "For gateway and agent")]
    pub flags: super::Flags,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ServerName {
    /// Read, list and change files
    Files,
    /// Search the code
    Search,
    /// Run commands in a sandbox
    Shell,
    /// Read the history
    Git,
    /// Read the skills
    Skills,
    /// Search the folders of documents and Confluence
    Docs,
    /// Read issues on the forge and in Jira
    Requirements,
    /// Read the state of builds, and their logs
    Pipeline,
    /// Draft reviews and changelogs, with the model options and --budget
    Review,
    /// Every configured tool, through the gate and into the audit
    Gateway,
    /// Whole tasks, with the options of `run`
    Agent,
}
