//! The options of `capstan serve`.

use std::path::PathBuf;

use capstan_host::Flags;
use clap::Args;
use clap::builder::RangedU64ValueParser;
use openidconnect::url::Url;

use crate::users::{Role, check_name};

/// What binds every task, in whichever process it runs.
#[derive(Args, Clone)]
pub struct Policy {
    /// A repository that users may work in. Repeatable
    #[arg(long = "repo", value_name = "NAME=PATH", required = true, value_parser = named_path)]
    pub repos: Vec<(String, PathBuf)>,
    /// Keep a repository to the users who were given it by name. Repeatable
    #[arg(long = "restrict", value_name = "NAME")]
    pub restricted: Vec<String>,
    /// Let only an approver other than a task's owner approve and merge, and refuse `auto`
    #[arg(long, conflicts_with = "auto")]
    pub require_approver: bool,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Args, Clone)]
pub struct Serve {
    /// Where to listen. Port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8420")]
    pub listen: String,
    /// The address that browsers use, if a proxy stands in front
    #[arg(long, value_name = "URL")]
    pub public_url: Option<Url>,
    /// Let signed webhooks start reviews and fixes, as this TOML file says [default: none]
    #[arg(long, value_name = "FILE")]
    pub webhooks: Option<PathBuf>,
    #[command(flatten)]
    pub policy: Policy,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub oidc: OidcOptions,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Tasks at work in this process. One user gets at most three quarters
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = positive())]
    pub max_running: usize,
    /// Tasks that are queued or at work
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = positive())]
    pub max_pending: usize,
    /// The same for one user
    #[arg(long, value_name = "N", default_value_t = 2_000, value_parser = positive())]
    pub max_pending_per_user: usize,
    /// For one user
    #[arg(long, value_name = "N", default_value = "60000")]
    pub requests_per_minute: std::num::NonZeroU32,
    /// How long a shutdown waits for tasks at work. The rest resume at the next start
    #[arg(long, value_name = "SECONDS", default_value_t = 15)]
    pub drain_seconds: u32,
    /// Delete a task's workspace and journal this long after it last changed [default: never]
    #[arg(long, value_name = "DAYS")]
    pub expire_days: Option<u32>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Single sign-on (the client's secret is CAPSTAN_OIDC_CLIENT_SECRET)")]
pub struct OidcOptions {
    /// The OpenID Connect provider
    #[arg(long, value_name = "URL", requires = "oidc_client_id")]
    pub oidc_issuer: Option<String>,
    /// The client that you registered there
    #[arg(long, value_name = "ID", requires = "oidc_issuer")]
    pub oidc_client_id: Option<String>,
    /// Make a user with this role for anyone whom the provider signs in [default: refuse strangers]
    #[arg(long, value_name = "ROLE", requires = "oidc_issuer")]
    pub oidc_role: Option<Role>,
}

fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=1_000_000)
}

fn named_path(text: &str) -> Result<(String, PathBuf), String> {
    let (name, path) = text.split_once('=').ok_or("write a name, = and a path, as in shop=/srv/shop")?;
    check_name("repository", name).map_err(|problem| problem.to_string())?;
    Ok((name.into(), path.into()))
}
