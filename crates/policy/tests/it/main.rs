//! The policy, through its public API.
#![allow(clippy::unwrap_used)]

mod always;
mod commands;
mod files;
mod outside;
mod rules;

use capstan_policy::{Act, Policy, Rule, Rules, Verdict};

fn policy(allow: &[&str], ask: &[&str], deny: &[&str]) -> Policy {
    let parse = |rules: &[&str]| rules.iter().map(|rule| rule.parse::<Rule>().unwrap()).collect();
    let rules = Rules { allow: parse(allow), ask: parse(ask), deny: parse(deny) };
    Policy { rules, auto: false, read_only: false, sandboxed: true }
}

fn auto(policy: Policy) -> Policy {
    Policy { auto: true, ..policy }
}

fn run(policy: &Policy, command: &str, network: bool) -> Verdict {
    policy.judge("run_command", &Act::Command { command, network })
}

fn kind(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Allow(_) => "allow",
        Verdict::Ask { .. } => "ask",
        Verdict::Deny { .. } => "deny",
    }
}

#[track_caller]
fn expect(policy: &Policy, expected: &str, commands: &[&str]) {
    let verdicts = commands.iter().map(|command| (command, run(policy, command, false)));
    let wrong: Vec<_> = verdicts.filter(|(_, verdict)| kind(verdict) != expected).collect();
    assert!(wrong.is_empty(), "expected {expected}: {wrong:#?}");
}
