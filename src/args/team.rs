//! The arguments of `capstan user`.

use capstan_server::{Period, Role};
use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum UserCommand {
    /// Add a user, and print their token
    Add {
        /// Letters, digits and . _ @ -
        name: String,
        /// A viewer looks, a developer starts tasks, an approver also judges those of others, and an admin manages users
        #[arg(long)]
        role: Role,
        #[command(flatten)]
        details: Details,
    },
    /// Change what is given, and keep the rest
    Set {
        /// The user's name
        name: String,
        /// Their new role
        #[arg(long)]
        role: Option<Role>,
        #[command(flatten)]
        details: Details,
        /// Every repository that is not restricted
        #[arg(long, conflicts_with = "repos")]
        all_repos: bool,
        /// Take back every "always" answer
        #[arg(long)]
        forget_rules: bool,
    },
    /// List users
    List,
    /// Lock a user out, and pause their tasks. Their record and their tasks stay
    #[command(visible_alias = "remove")]
    Disable {
        /// The user's name
        name: String,
    },
    /// Let a disabled user in again
    Enable {
        /// The user's name
        name: String,
    },
    /// Print another token for a user
    Token {
        /// The user's name
        name: String,
        /// What it is for
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        label: String,
        /// How long it lasts [default: until it is revoked]
        #[arg(long)]
        days: Option<u32>,
    },
    /// List a user's tokens, without their secrets
    Tokens {
        /// The user's name
        name: String,
    },
    /// Revoke one of a user's tokens, or all of them and every session
    Revoke {
        /// The user's name
        name: String,
        /// The token, as `capstan user tokens` lists it [default: all]
        id: Option<String>,
    },
    /// Cap the tokens that a user or a team may spend
    Budget {
        /// The user, or with --team the team
        name: String,
        /// NAME is a team
        #[arg(long)]
        team: bool,
        /// The period, in UTC
        #[arg(long, value_name = "PERIOD")]
        per: Period,
        /// The cap; cached input counts a tenth
        #[arg(long, required_unless_present = "remove")]
        tokens: Option<u64>,
        /// Lift the budget
        #[arg(long, conflicts_with = "tokens")]
        remove: bool,
        /// The team is new, though its name is nearly another's
        #[arg(long, requires = "team")]
        new: bool,
    },
    /// List budgets, with what is spent of each
    Budgets,
}

#[derive(Args)]
pub struct Details {
    /// The team whose budgets the user shares. Empty for none
    #[arg(long)]
    pub team: Option<String>,
    /// The address that links the user to single sign-on. Empty for none
    #[arg(long)]
    pub email: Option<String>,
    /// Only this repository. Repeatable [default: every one that is not restricted]
    #[arg(long = "repo", value_name = "NAME")]
    pub repos: Vec<String>,
    /// The team or repository is new, and no slip for a known one
    #[arg(long)]
    pub new: bool,
}
