//! The system policy: limits that no setting or flag can loosen.

use std::path::{Path, PathBuf};

use capstan_policy::{Rule, name_matches};
use serde::Deserialize;

use crate::values::{denying_patterns, positive, rules};
use crate::{DEFAULT_BUDGET, Error, Hook, Settings};

pub const FILE: &str = "/etc/capstan/policy.toml";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SystemPolicy {
    #[serde(skip)]
    path: PathBuf,
    forbid_auto: bool,
    forbid_no_sandbox: bool,
    forbid_network: bool,
    #[serde(deserialize_with = "positive")]
    max_budget: Option<u64>,
    allowed_models: Option<Vec<String>>,
    permissions: Restrictions,
    hooks: Vec<Hook>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Restrictions {
    #[serde(deserialize_with = "rules")]
    ask: Vec<Rule>,
    #[serde(deserialize_with = "rules")]
    deny: Vec<Rule>,
    #[serde(deserialize_with = "denying_patterns")]
    deny_paths: Vec<String>,
}

/// What a task is to run with, once flags and variables are applied.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wish<'a> {
    pub auto: bool,
    pub no_sandbox: bool,
    pub budget: u64,
    pub models: &'a [&'a str],
}

impl Settings {
    /// Refuses what the system policy forbids.
    pub fn permit(&self, wish: Wish<'_>) -> Result<(), Error> {
        self.policies.iter().try_for_each(|policy| policy.permit(wish))
    }

    pub fn max_budget(&self) -> Option<u64> {
        self.policies.iter().filter_map(|policy| policy.max_budget).min()
    }

    /// Tightens the settings by the policy at `path`, and says whether there is one.
    pub(crate) fn obey(&mut self, path: &Path) -> Result<bool, Error> {
        let Some(mut policy) = self.read::<SystemPolicy>(path)? else { return Ok(false) };
        policy.path = path.into();
        self.auto &= !policy.forbid_auto;
        self.rules.ask.append(&mut policy.permissions.ask);
        self.rules.deny.append(&mut policy.permissions.deny);
        self.deny_paths.append(&mut policy.permissions.deny_paths);
        if policy.forbid_network {
            self.rules.deny.extend("run_command(network: *)".parse());
            if !self.sandbox.ports.is_empty() {
                return Err(policy.forbids("the network", "remove sandbox.ports from the settings"));
            }
            if self.hooks.iter().any(|hook| hook.network) {
                return Err(policy.forbids("the network", "remove `network` from the hooks in the settings"));
            }
        }
        self.hooks.append(&mut policy.hooks);
        self.policies.push(policy);
        let max = self.max_budget().filter(|max| *max < self.budget.unwrap_or(DEFAULT_BUDGET));
        self.budget = max.or(self.budget);
        Ok(true)
    }
}

impl SystemPolicy {
    fn permit(&self, wish: Wish<'_>) -> Result<(), Error> {
        if wish.auto && self.forbid_auto {
            return Err(self.forbids("--auto", "leave it out, and approve calls as they come"));
        }
        // Without a sandbox, nothing would keep a command off the network.
        if wish.no_sandbox && (self.forbid_no_sandbox || self.forbid_network) {
            return Err(self.forbids("--no-sandbox", "`capstan doctor` shows how to get a sandbox"));
        }
        if let Some(max) = self.max_budget.filter(|max| wish.budget > *max) {
            return Err(
                self.forbids(format!("a budget of {} tokens", wish.budget), format!("use --budget {max} or less"))
            );
        }
        let Some(allowed) = &self.allowed_models else { return Ok(()) };
        match wish.models.iter().find(|model| !allowed.iter().any(|pattern| name_matches(pattern, model))) {
            Some(model) => Err(self.forbids(format!("the model {model}"), format!("it allows {allowed:?}"))),
            None => Ok(()),
        }
    }

    fn forbids(&self, what: impl Into<String>, hint: impl Into<String>) -> Error {
        Error::Forbidden { path: self.path.clone(), what: what.into(), hint: hint.into() }
    }
}
