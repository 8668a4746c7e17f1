//! The system policy.

use std::path::Path;

use capstan_policy::{Act, Policy, Verdict};
use capstan_settings::{Wish, load_under};
use capstan_text::DenyList;

use crate::Machine;

const POLICY: &str = "forbid_auto = true\nforbid_no_sandbox = true\nforbid_network = true\nmax_budget = 1000\n\
    allowed_models = ['azure/*']\n[permissions]\ndeny = ['run_command(rm *)']\ndeny_paths = ['payroll/']";

#[test]
fn settings_cannot_loosen_the_policy() {
    let loose =
        "auto = true\nbudget = 9999\n[permissions]\nallow = ['run_command(network: *)']\ndeny_paths = ['!payroll/']";
    let settings = Machine::trusted(loose, loose).under(POLICY).unwrap();
    assert_eq!((settings.auto, settings.budget, settings.max_budget()), (false, Some(1000), Some(1000)));
    assert!(DenyList::new(&settings.deny_paths).unwrap().denies(Path::new("payroll/a.csv"), false));
    let policy = Policy { rules: settings.rules, auto: false, read_only: false, sandboxed: true };
    for (command, network) in [("rm a", false), ("ls", true)] {
        assert!(matches!(policy.judge("run_command", &Act::Command { command, network }), Verdict::Deny { .. }));
    }
    assert!(Machine::new("sandbox.ports = [80]", "").under(POLICY).is_err());
}

#[test]
fn flags_cannot_loosen_the_policy() {
    let settings = Machine::new("", "").under(POLICY).unwrap();
    let fine = Wish { budget: settings.budget.unwrap(), models: &["azure/a"], ..Wish::default() };
    settings.permit(fine).unwrap();
    for (wish, what) in [
        (Wish { auto: true, ..fine }, "--auto"),
        (Wish { no_sandbox: true, ..fine }, "--no-sandbox"),
        (Wish { budget: 1001, ..fine }, "a budget of 1001"),
        (Wish { models: &["azure/a", "openai/b"], ..fine }, "the model openai/b"),
    ] {
        let error = settings.permit(wish).unwrap_err().to_string();
        assert!(error.contains(&format!("policy.toml forbids {what}")), "{error}");
        Machine::new("", "").load().permit(wish).unwrap();
    }
}

#[test]
fn a_policy_that_loosens_or_is_missing_is_an_error() {
    let machine = Machine::new("", "");
    for policy in ["permissions.allow = ['run_command']", "permissions.deny_paths = ['!.env']", "auto = true"] {
        assert!(machine.under(policy).unwrap_err().to_string().contains("policy.toml:1: "), "{policy}");
    }
    let missing = load_under(&machine.folders, &machine.repository, Some(&machine.root.path().join("gone")));
    assert!(missing.unwrap_err().to_string().contains("does not exist"));
}
