//! What counts as a check in one repository: its packages, and the commands that test them.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::paths::Family;
use crate::select::Selection;
use crate::{Change, Check, Kind, commands, concerns, detect};

/// Fixed when a task starts, so that a change cannot choose its own checks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Project {
    pub(crate) given: Vec<String>,
    pub(crate) suites: Vec<Suite>,
    pub(crate) packages: Vec<Package>,
    /// Files that checks start, by name or through a package script or a recipe.
    pub(crate) scripts: Vec<commands::Script>,
    /// Go folders that no test imports, although their module has tests.
    pub(crate) unreached: Vec<String>,
}

/// A command that one or more packages share.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Suite {
    pub check: Check,
    /// The arguments that run every package.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub all: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Package {
    pub folder: String,
    pub family: Family,
    pub has_tests: bool,
    /// Indices of the packages that it depends on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<usize>,
    /// Indices of its suites, each with the arguments that choose this package. None means the whole suite.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<(usize, Option<String>)>,
}

impl Project {
    /// Looks at the checkout in `root`. Given checks replace detection.
    pub fn detect(root: &Path, given: &[String]) -> Project {
        if given.is_empty() {
            return detect::project(root);
        }
        let scripts = given.iter().flat_map(|command| detect::scripts_behind(root, "", command)).collect();
        Project { given: given.to_vec(), scripts, ..Project::default() }
    }

    /// The tests of the changed packages and their dependants, else their lint, else nothing. With no change, all tests.
    pub fn checks_for(&self, changed: &[Change<'_>]) -> Vec<Check> {
        if self.given.is_empty() {
            return Selection::new(self, changed).checks();
        }
        self.given.iter().map(|command| Check { command: command.clone(), kind: Kind::Given, runner: None }).collect()
    }

    /// One sentence for each reason that passing checks cannot vouch for the change.
    pub fn concerns(&self, changed: &[Change<'_>]) -> Vec<String> {
        let mut found = concerns::find(self, changed);
        if self.given.is_empty() {
            let uncovered = Selection::new(self, changed).uncovered();
            found.extend(uncovered.into_iter().map(|path| format!("no test covers {path}")));
        }
        found
    }
}
