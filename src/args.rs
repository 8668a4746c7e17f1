//! The commands and options that users type.

mod broker;
mod chat;
mod database;
mod mcp;
mod mcp_client;
mod review;
mod team;

use std::path::PathBuf;

pub use capstan_host::{Flags, ModelFlags};
use capstan_store::Head;
use clap::{Args, Parser, Subcommand};

pub use self::broker::{Address, Broker, BrokerCommand, BrokerUser, Folder, PostReview, Push, Route};
pub use self::database::{Backup, Database, DatabaseCommand};
pub use self::mcp::{Mcp, Serve, ServerName};
pub use self::mcp_client::{Host, McpClient, ServerFlags};
pub use self::review::{Changelog, Review};
pub use self::team::{Details, UserCommand};

/// A coding agent that works in a sandboxed git worktree, runs the project's checks, and hands you a diff.
#[derive(Parser)]
#[command(name = "capstan", version)]
#[command(override_usage = "capstan [OPTIONS] [REQUEST]\n       capstan <COMMAND>")]
#[command(after_help = "Start with `capstan` for a conversation, or:  capstan run \"fix the failing test\"")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Print JSON Lines on standard output, and nothing else there
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub database: Database,
    #[command(flatten)]
    pub chat: capstan_tui::Chat,
}

#[derive(Subcommand)]
pub enum Command {
    /// Do one task, from request to verified diff
    Run(Run),
    /// Go on after a crash, pause or finish, with an optional new instruction
    Resume {
        /// The task's id, as `capstan list` shows it
        task: String,
        /// The new instruction; `-` reads it from standard input
        message: Option<String>,
        /// A PNG, JPEG, GIF or WebP image to send with the instruction. Repeatable
        #[arg(long = "image", value_name = "FILE", requires = "message")]
        images: Vec<PathBuf>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Say yes to what a task waits for, and go on
    Approve {
        /// The task's id, as `capstan list` shows it
        task: String,
        /// Also grant the rule that the task offered, for this repository
        #[arg(long)]
        always: bool,
        #[command(flatten)]
        flags: Flags,
    },
    /// Say no to what a task waits for, and go on
    Deny {
        /// The task's id, as `capstan list` shows it
        task: String,
        /// The reason, for the model
        #[arg(long, value_name = "TEXT")]
        why: Option<String>,
        #[command(flatten)]
        flags: Flags,
    },
    /// List the tasks of all your repositories, newest first
    List {
        /// Include discarded tasks, and the children of tasks
        #[arg(long)]
        all: bool,
    },
    /// Show where a task stands, its plan, its snapshots and its cost
    Show {
        /// The task's id, as `capstan list` shows it
        task: String,
    },
    /// Print a task's changes as a patch that `git apply` takes
    Diff {
        /// The task's id, as `capstan list` shows it
        task: String,
    },
    /// Bring a task's changes into your checkout, beside your own
    Merge {
        /// The task's id, as `capstan list` shows it
        task: String,
        /// Commit them, with your hooks and identity
        #[arg(long)]
        commit: bool,
        /// The commit's message [default: the request]
        #[arg(long, short, requires = "commit")]
        message: Option<String>,
    },
    /// Commit a task's changes and push them to a branch, with a pull request if you wish
    Push(Push),
    /// Draft a review of a change. Nothing is posted
    Review(Box<Review>),
    /// Draft a changelog from commits
    Changelog(Changelog),
    /// Post a drafted review on a pull request
    PostReview(PostReview),
    /// Take back a task's last change
    Undo {
        /// The task's id, as `capstan list` shows it
        task: String,
        /// Go to snapshot N instead; 0 is the start
        #[arg(long, value_name = "N")]
        to: Option<usize>,
    },
    /// Stop a task. It can be resumed
    Cancel {
        /// The task's id, as `capstan list` shows it
        task: String,
    },
    /// Throw away a task's worktree, branch and snapshots. Its audit record stays
    Discard {
        /// The task's id, as `capstan list` shows it
        task: String,
    },
    /// Print the record of calls, verify it, or report on its failures
    Audit(Audit),
    /// Search the code, as the model does with search_code
    Search {
        /// A regular expression as ripgrep takes it; in the other modes a name, or a few words
        pattern: String,
        /// What to look for
        #[arg(long, value_enum, default_value = "regex")]
        mode: SearchMode,
        /// Only these files, such as "*.py" or "src/**"; with a leading `!`, all but these
        #[arg(long, short)]
        glob: Option<String>,
    },
    /// Show the code that a task would start with. Asks no model
    Retrieve {
        /// What the task is to do; `-` reads it from standard input
        request: String,
    },
    /// Build this repository's search indexes ahead, or bring them up to date
    Index {
        /// Only the index behind this mode. Repeatable
        #[arg(long = "mode", value_enum, value_name = "MODE")]
        modes: Vec<SearchMode>,
    },
    /// List every tool with its server, tier, credential level and default
    Tools(ServerFlags),
    /// Use MCP servers, be one, or add Capstan to an editor
    #[command(subcommand)]
    Mcp(Mcp),
    /// Be the agent of an editor that speaks the Agent Client Protocol
    Acp(capstan_editors::acp::Acp),
    /// Run the only holder of write credentials, or answer what it is asked
    Broker(Broker),
    /// Draft AGENTS.md and capstan.toml from this repository
    Init,
    /// Check git, the sandbox, the settings, the model and this project's checks
    Doctor {
        #[command(flatten)]
        model: ModelFlags,
    },
    /// Serve a team: an HTTP API and a web page, with users, budgets and a fair queue
    #[group(skip)]
    Serve {
        #[command(flatten)]
        options: Box<capstan_server::Serve>,
        #[command(flatten)]
        dispatch: capstan_fleet::Dispatch,
    },
    /// Do the tasks that a fleet's servers hand out
    Worker(Box<capstan_fleet::Worker>),
    /// Save the journal, its key and every workspace in a new folder, while tasks run
    Backup(Backup),
    /// Fill an empty state folder and database from a backup
    Restore(Backup),
    /// Move the journal to Postgres
    #[command(subcommand)]
    Database(DatabaseCommand),
    /// Manage the team server's users, tokens and budgets
    #[command(subcommand)]
    User(UserCommand),
    /// Trust this repository's capstan.toml and MCP servers as they are now
    Trust {
        /// Withdraw the trust
        #[arg(long)]
        revoke: bool,
    },
    /// Print the completion script for a shell
    Completions {
        /// The shell that loads it
        shell: clap_complete::Shell,
    },
    /// Write the manual pages into a folder, such as ~/.local/share/man/man1
    Manual {
        /// Where they go. It is made if it is missing
        folder: PathBuf,
    },
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum SearchMode {
    /// The lines that ripgrep would find, in the current folder and below
    Regex,
    /// The definitions of a name, then its uses
    Symbol,
    /// The functions and classes that best fit a description
    Meaning,
}

#[derive(Args)]
pub struct Run {
    /// What to do; `-` reads it from standard input
    pub request: String,
    /// A check that must exit 0. Repeatable. Replaces the detected checks
    #[arg(long = "check", value_name = "COMMAND")]
    pub checks: Vec<String>,
    /// Work in this checkout instead of a worktree
    #[arg(long)]
    pub in_place: bool,
    /// A PNG, JPEG, GIF or WebP image to send with the request. Repeatable
    #[arg(long = "image", value_name = "FILE")]
    pub images: Vec<PathBuf>,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Audit {
    #[command(subcommand)]
    pub command: Option<AuditCommand>,
    #[command(flatten)]
    pub filter: Filter,
}

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Check that no record was edited, removed or reordered, and print a head to keep elsewhere
    Verify {
        /// A head printed earlier, which the journal must still hold
        #[arg(long)]
        head: Option<Head>,
    },
    /// Failures by class and tool, latency percentiles and repeated denials
    Report(Filter),
    /// Print exactly what the model had been sent when it made a call
    Context {
        /// The call's `context` field: TASK:POSITION
        context: String,
    },
}

#[derive(Args)]
pub struct Filter {
    /// Only this task's calls
    pub task: Option<String>,
    /// Only the calls made for this user
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// Only the calls of this tool
    #[arg(long, value_name = "NAME")]
    pub tool: Option<String>,
    /// Only calls from then on: a date, an RFC 3339 time, or an age such as 2h or 7d
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Like --since, for the other end
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// Only calls that failed, in any way or in this one
    #[arg(long, value_name = "CLASS", num_args = 0..=1, default_missing_value = "any", value_parser = [
        "any", "invalid_arguments", "denied", "timeout", "unavailable", "tool_error", "unknown_outcome",
    ])]
    pub failure: Option<String>,
}
