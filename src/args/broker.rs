//! The options of `push`, `post-review` and `broker`.

use std::net::SocketAddr;
use std::path::PathBuf;

use capstan_broker::Role;
use capstan_store::Head;
use clap::{Args, Subcommand};

#[derive(Args)]
pub struct Push {
    /// The task's id, as `capstan list` shows it
    pub task: String,
    /// The branch to push to [default: that of the last push, else capstan/TASK]
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// The commit's message [default: the request; after a push, the latest instruction]
    #[arg(long, short)]
    pub message: Option<String>,
    /// Push work that has not passed its checks. Its pull request is a draft
    #[arg(long)]
    pub unverified: bool,
    /// Let --branch name the remote's default branch
    #[arg(long, requires = "branch")]
    pub allow_default_branch: bool,
    /// Push this file although it seems to hold a secret. Repeatable
    #[arg(long, value_name = "PATH")]
    pub no_secret: Vec<String>,
    #[command(flatten)]
    pub route: Route,
    /// Also open a pull request on GitHub, GitLab or Gitea, unless the branch has one
    #[arg(long, help_heading = "Pull request")]
    pub pr: bool,
    /// The branch that it goes into [default: the one that yours follows, else the default branch]
    #[arg(long, value_name = "BRANCH", requires = "pr", help_heading = "Pull request")]
    pub base: Option<String>,
    /// Its title [default: the message's first line]
    #[arg(long, value_name = "TEXT", requires = "pr", help_heading = "Pull request")]
    pub title: Option<String>,
    /// Its text [default: the task's answer and its checks]
    #[arg(long, value_name = "TEXT", requires = "pr", help_heading = "Pull request")]
    pub body: Option<String>,
    /// Open it as a draft
    #[arg(long, requires = "pr", help_heading = "Pull request")]
    pub draft: bool,
}

#[derive(Args)]
pub struct Route {
    /// The git remote [default: origin, or the only one]
    #[arg(long, value_name = "NAME")]
    pub remote: Option<String>,
    /// Use your own credentials although a broker is set
    #[arg(long)]
    pub direct: bool,
}

#[derive(Args)]
pub struct PostReview {
    /// What `capstan review --json` printed; `-` reads it from standard input
    pub file: PathBuf,
    /// The pull request
    #[arg(long, value_name = "NUMBER")]
    pub pr: u64,
    #[command(flatten)]
    pub route: Route,
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Broker {
    #[command(subcommand)]
    pub command: Option<BrokerCommand>,
    /// Where to serve. Other machines reach it through a proxy that speaks HTTPS
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7411")]
    pub listen: SocketAddr,
    #[command(flatten)]
    pub folder: Folder,
}

#[derive(Args)]
pub struct Folder {
    /// The folder of broker.toml and of the broker's records [default: broker in CAPSTAN_HOME]
    #[arg(long, env = "CAPSTAN_BROKER_DIR", value_name = "FOLDER")]
    pub dir: Option<PathBuf>,
}

/// A person's token is typed or piped, so that no variable, file or command line of the agent's holds it.
#[derive(Args)]
pub struct Address {
    /// The broker's address [default: broker.url in your own settings]
    #[arg(long, env = "CAPSTAN_BROKER_URL")]
    pub url: Option<String>,
}

#[derive(Subcommand)]
pub enum BrokerCommand {
    /// List the requests that wait for a person. Asks for your own token
    List(Address),
    /// See exactly what the broker will do, and approve it. Asks for your own token
    Approve {
        /// The request [default: the one that waits]
        request: Option<String>,
        /// Do not ask whether to approve. Your token may then come from standard input
        #[arg(long, requires = "request")]
        yes: bool,
        #[command(flatten)]
        address: Address,
    },
    /// Refuse a request. Asks for your own token
    Deny {
        /// The request, as `capstan broker list` shows it
        request: String,
        /// The reason, for whoever asked
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        why: String,
        #[command(flatten)]
        address: Address,
    },
    /// Ask for a target yourself. This is the only way to production, which another person then approves
    Deploy {
        /// OWNER/NAME
        repository: String,
        /// One of its targets in broker.toml
        target: String,
        /// The branch or tag [default: the default branch]
        #[arg(long = "ref", value_name = "NAME")]
        reference: Option<String>,
        #[command(flatten)]
        address: Address,
    },
    /// The broker's own users. Run it where the broker's folder is
    #[command(subcommand)]
    User(BrokerUser),
    /// Print the broker's own record. Run it where the broker's folder is
    Audit {
        /// Only check that no record was edited, removed or reordered, and print a head to keep elsewhere
        #[arg(long)]
        verify: bool,
        /// A head printed earlier, which the record must still hold
        #[arg(long, requires = "verify")]
        head: Option<Head>,
        #[command(flatten)]
        folder: Folder,
    },
}

#[derive(Subcommand)]
pub enum BrokerUser {
    /// Print a new user's token, this once
    Add {
        /// The user's name
        name: String,
        /// What they may do
        #[arg(long, value_enum)]
        role: Role,
        #[command(flatten)]
        folder: Folder,
    },
    /// End a user's token, and the approvals that they gave
    Remove {
        /// The user's name
        name: String,
        #[command(flatten)]
        folder: Folder,
    },
    /// List the users and their roles
    List(Folder),
}
