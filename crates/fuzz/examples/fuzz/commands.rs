//! Verdicts on commands, and the rules behind them. No command is ever run.

use capstan_policy::{Act, Policy, Rule, Rules, Verdict};

use crate::Input;

fn policy(rules: Rules, auto: bool) -> Policy {
    Policy { rules, auto, read_only: false, sandboxed: true }
}

fn judge(policy: &Policy, command: &str) -> Verdict {
    policy.judge("run_command", &Act::Command { command, network: false })
}

fn strictness(verdict: &Verdict) -> u8 {
    match verdict {
        Verdict::Allow(_) => 0,
        Verdict::Ask { .. } => 1,
        Verdict::Deny { .. } => 2,
    }
}

/// A denied command is never allowed, nor makes a line's verdict laxer, and "always" allows what it was offered for.
pub fn commands(input: &Input<'_>) {
    let [line] = input.texts();
    let rules = Rules { deny: vec!["run_command(rm *)".parse().unwrap()], ..Rules::default() };
    match input.choice % 4 {
        0 => {
            let policy = policy(rules, true);
            let verdict = judge(&policy, &format!("rm x\n{line}"));
            assert!(strictness(&verdict) >= strictness(&judge(&policy, &line)).max(1), "{verdict:?}");
        }
        // An open quote makes text of what follows, but is itself a reason to ask.
        1 => assert_ne!(strictness(&judge(&policy(rules, true), &format!("{line}\n\nrm x"))), 0),
        2 => {
            let mut policy = policy(Rules::default(), false);
            if let Verdict::Ask { always, .. } = judge(&policy, &line)
                && !always.is_empty()
            {
                // They are stored as text.
                policy.rules.allow = always.iter().map(|rule| rule.to_string().parse().unwrap()).collect();
                assert_eq!(strictness(&judge(&policy, &line)), 0, "{always:?}");
            }
        }
        _ => {
            let usual = policy(rules, false);
            let read_only = Policy { read_only: true, ..usual.clone() };
            assert!(strictness(&judge(&read_only, &line)) >= strictness(&judge(&usual, &line)));
            capstan_checks::is_test_command(&line);
            capstan_checks::edits_installed_package(&line);
        }
    }
}

/// A rule reads back from its text, and as a deny rule it stops whatever it would allow.
pub fn rules(input: &Input<'_>) {
    let [text, subject] = input.texts();
    let rule = match text.parse::<Rule>() {
        Ok(rule) => rule,
        Err(error) => return assert!(error.to_string().contains("\n hint: "), "{error}"),
    };
    assert_eq!(rule.to_string().parse::<Rule>().unwrap(), rule);
    let (tool, act) = input.pick(&[
        ("run_command", Act::Command { command: &subject, network: false }),
        ("delete_file", Act::Delete { path: &subject, undoable: false }),
    ]);
    let verdict = |rules| strictness(&policy(rules, false).judge(tool, &act));
    let without = verdict(Rules::default());
    let allowing = verdict(Rules { allow: vec![rule.clone()], ..Rules::default() });
    let denying = verdict(Rules { deny: vec![rule.clone()], ..Rules::default() });
    assert!(allowing <= without && without <= denying, "{allowing} {without} {denying}");
    // A rule for the network allows the command without it too, but denies it only with it.
    assert!(allowing == without || denying == 2 || text.contains("network:"), "{rule} allows, but does not deny");
}
