//! Judges a call: allow, ask or deny. Pure: no IO and no clock.

mod always;
mod command;
mod judge;
mod pattern;
mod rule;
mod shell;
mod tools;

use serde::{Deserialize, Serialize};

pub use pattern::name_matches;
pub use rule::{Rule, RuleError};
pub use tools::{BUILT_IN_TOOLS, may_name_a_tool};

/// Whether `tool` changes nothing, but spends tokens on a model of its own accord.
pub fn is_draft(tool: &str) -> bool {
    matches!(tool, "draft_review" | "draft_changelog")
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub rules: Rules,
    /// Allow what the sandbox and snapshots contain.
    pub auto: bool,
    pub read_only: bool,
    pub sandboxed: bool,
}

/// What a call would do. Paths are relative to the workspace; `undoable` says that a snapshot holds the file.
#[derive(Clone, Copy, Debug)]
pub enum Act<'a> {
    Read {
        path: Option<&'a str>,
    },
    Write {
        path: &'a str,
        undoable: bool,
    },
    Delete {
        path: &'a str,
        undoable: bool,
    },
    Command {
        command: &'a str,
        network: bool,
    },
    /// A call to another party's tool, at the tier that the user gave it. `definition` is its digest.
    Outside {
        tier: Tier,
        definition: &'a str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// The user vouches that the tool only reads.
    Automatic,
    Logged,
    Confirmed,
    /// A write to a company's system: a person confirms each call, whatever the rules allow.
    EachTime,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allow(Basis),
    /// With `always` among the allow rules the same call is allowed. It is empty where no rule could do that.
    Ask {
        why: String,
        always: Vec<Rule>,
    },
    Deny {
        why: String,
    },
}

/// Why a call runs unasked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Automatic,
    Logged,
    ReadOnlyCommand,
    Rule,
    Auto,
}
