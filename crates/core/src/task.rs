//! What describes a task as a whole: its set-up, its terms, its plan, its cost and its end.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::{AddAssign, Sub};
use std::path::PathBuf;

use capstan_policy::Policy;
use serde::{Deserialize, Serialize};

use crate::own_tools::{ASK_USER, CALL_TOOL};
use crate::{CallId, DELEGATE, FIND_TOOLS, PLAN};

/// What is fixed when a task starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub checkout: PathBuf,
    pub workspace: PathBuf,
    pub in_place: bool,
    /// Where in the checkout the user was; empty at its root.
    pub folder: String,
    /// The checks that the user gave. They replace the detected ones.
    pub checks: Vec<String>,
    /// An MCP client makes the calls, so there is no model and no stage, only the gate.
    #[serde(default)]
    pub relay: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Box<Parent>>,
    /// In a fleet, the name under which every machine knows its own clone of the checkout. Such a task can move.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clone: Option<String>,
}

/// The call that a child task carries out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    pub task: String,
    pub call: CallId,
    /// `None` for an attempt at the parent's whole request.
    pub role: Option<String>,
    /// The only tools that the role may call, where `*` stands for any text.
    pub tools: Option<Vec<String>>,
}

impl Setup {
    /// Whether it does a part of its parent's work, which the parent verifies as a whole.
    pub fn is_delegated(&self) -> bool {
        self.parent.as_ref().is_some_and(|parent| parent.role.is_some())
    }

    /// A child has no children, and nobody to ask but through an approval.
    pub fn may_call(&self, tool: &str) -> bool {
        let Some(Parent { tools, .. }) = self.parent.as_deref() else { return true };
        let listed = |tools: &Vec<String>| tools.iter().any(|pattern| capstan_policy::name_matches(pattern, tool));
        !matches!(tool, DELEGATE | ASK_USER)
            && (matches!(tool, PLAN | FIND_TOOLS | CALL_TOOL) || tools.as_ref().is_none_or(listed))
    }
}

/// The options that a task remembers for `resume`. Settings files are read anew instead.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub tool_calls: Option<String>,
    pub context_window: Option<usize>,
    pub budget: Option<u64>,
    pub context: Option<String>,
    pub auto: bool,
    pub read_only: bool,
    pub no_sandbox: bool,
    pub mcp_configs: Vec<PathBuf>,
    pub enabled: Vec<String>,
    /// Nothing changes until a person has approved a plan.
    pub plan: bool,
    /// Each message renews the budget.
    pub conversation: bool,
    pub attempts: Option<usize>,
    /// It gets a workspace of its own only once it does more than read.
    pub shares_tree: bool,
    /// Its workspace starts from this commit, and not from the checkout's files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The options above that were typed as flags, which no variable overrides later.
    pub typed: BTreeSet<String>,
}

/// What is in force now. It may change whenever the task is resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub options: Options,
    pub model: String,
    pub window: usize,
    pub budget: u64,
    pub policy: Policy,
    #[serde(default)]
    pub deny_paths: Vec<String>,
    /// The model is one that [rewrites](crate::Rewrite) are for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub small_model: bool,
}

/// An image that came with a person's words or a tool's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub media_type: String,
    pub base64: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub goal: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
}

/// Names the task's changes by their content.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tree(pub String);

impl Tree {
    pub fn start() -> Self {
        Self("start".into())
    }

    pub fn is_start(&self) -> bool {
        self.0 == "start"
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Plan,
    Retrieve,
    Execute,
    Verify,
    Reflect,
    Review,
    Compact,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Includes `cached`.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

impl Usage {
    /// What counts against a budget: cached input counts a tenth.
    pub fn cost(self) -> u64 {
        self.input.saturating_sub(self.cached).saturating_add(self.cached.div_ceil(10)).saturating_add(self.output)
    }
}

impl Sub for Usage {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_sub(other.input),
            cached: self.cached.saturating_sub(other.cached),
            output: self.output.saturating_sub(other.output),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.output = self.output.saturating_add(other.output);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub model: String,
    pub stage: Stage,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Verified,
    Accepted,
    Answered,
    Failed,
    Paused,
    Cancelled,
}

impl Outcome {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Verified | Self::Accepted | Self::Answered)
    }
}

/// Why a task needs a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Approval,
    Question,
    Budget,
    Loop,
    Environment,
    Review,
    Preexisting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub outcome: Outcome,
    pub reason: Option<Reason>,
    /// Capstan's own account, never the model's.
    pub detail: String,
    /// The tree that this end speaks of.
    pub tree: Tree,
}

/// These show under the names that they have in JSON.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(formatter)
            }
        }
    )*};
}
display_as_serialized!(Stage, Outcome, Reason, crate::Failure, crate::Decision);
