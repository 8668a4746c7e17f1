//! Allow, ask and deny rules on commands, and their syntax.

use capstan_policy::{Policy, Rule};

use crate::{auto, expect, kind, policy, run};

#[test]
fn an_allow_rule_covers_its_own_part_and_no_other() {
    let rules = ["run_command(cargo test *)", "run_command(rm build/*)", "run_command(timeout 9 make)"];
    let policy = policy(&rules, &[], &[]);
    expect(
        &policy,
        "allow",
        &[
            "cargo test",
            "cargo  'test' -p $x 2>&1 | tail",
            "cd a && RUST_BACKTRACE=1 timeout 60 cargo test",
            "rm build/a",
            "timeout 9 make",
        ],
    );
    expect(
        &policy,
        "ask",
        &[
            "cargo test && rm x",
            "cargo test > log",
            "cargo test $(rm x)",
            "cargo testing",
            "./cargo test",
            "cargo $x",
            "PATH=. cargo test",
            "rm build/a src",
            "rm build/../src",
            "rm build/$x",
            "sudo cargo test",
        ],
    );
}

#[test]
fn only_a_rule_that_says_so_covers_the_network() {
    let rules = ["run_command", "run_command(curl *)", "run_command(network: npm install *)"];
    let policy = auto(policy(&rules, &[], &["run_command(network: wget *)"]));
    for (command, expected) in [
        ("curl x", "ask"),
        ("cd web && npm install left-pad | tail", "allow"),
        ("npm install && curl x", "ask"),
        ("wget x", "deny"),
    ] {
        assert_eq!(kind(&run(&policy, command, true)), expected, "{command}");
    }
    expect(&policy, "allow", &["wget --version"]);
}

#[test]
fn deny_and_ask_rules_see_through_disguises() {
    let disguises = [
        "rm",
        "rm x",
        "/bin/rm x",
        "'r'\"m\" x",
        "\\rm x",
        "ls && rm x",
        "echo \"$(rm x)\"",
        "A=b env -i C=d rm x",
        "sudo -u me timeout 5 rm x",
        "ls | xargs rm",
        "find . -exec rm {} +",
        "bash -lc 'cd a; rm x'",
        "eval 'rm x'",
        "command rm x",
        "f() { rm x; }",
        "case a in a) rm x;; esac",
        "cat <<E\n$(rm x)\nE",
        "echo ${a:-$(rm x)}",
        "git -C a reset --hard",
        "echo > docs/a.md",
    ];
    let rules = ["run_command(rm *)", "run_command(git reset --hard *)", "edit_file(docs/**)"];
    expect(&auto(policy(&["run_command"], &rules, &rules)), "deny", &disguises);
    expect(&auto(policy(&["run_command"], &rules, &[])), "ask", &disguises);
}

#[test]
fn what_a_deny_rule_may_match_asks_even_under_auto() {
    let policy = auto(policy(&[], &[], &["run_command(rm -rf *)", "run_command(kubectl delete *)"]));
    expect(
        &policy,
        "ask",
        &[
            "$x -rf a",
            "$(echo rm) -rf a",
            "/bin/r? -rf a",
            "$'\\x72m' -rf a",
            "r\\\nm -rf a",
            "echo a | sh",
            "eval \"$x\"",
            "rm $flags a",
            "rm a -f -r",
            "kubectl -n a delete pod",
            "strace -f rm -rf a",
            "watch 'rm -rf a'",
        ],
    );
    expect(
        &policy,
        "allow",
        &["rm a", "rm build/*.o", "echo rm -rf a", "kubectl get $x", "bash build.sh", "uv run pytest"],
    );
}

#[test]
fn a_malformed_rule_says_what_is_wrong() {
    for (rule, problem) in [
        ("", "name of a tool"),
        ("Bash(rm *)", "name of a tool"),
        ("run_comand(rm *)", "only run_command and the file tools"),
        ("run_command(ls", "does not end"),
        ("run_command()", "empty pattern"),
        ("run_command(curl * | sh)", "not one simple command"),
        ("edit_file(a[)", "not a valid pattern"),
    ] {
        let error = rule.parse::<Rule>().unwrap_err().to_string();
        assert!(error.contains(problem) && error.contains("\n hint: "), "{error}");
    }
}

#[test]
fn a_policy_survives_the_journal() {
    let policy = policy(&["run_command(network: exactly: a > b)"], &["GitHub__*"], &["edit_file(docs/**)"]);
    let json = serde_json::to_string(&policy).unwrap();
    assert!(json.contains(r#""ask":["GitHub__*"]"#), "{json}");
    assert_eq!(serde_json::from_str::<Policy>(&json).unwrap(), policy);
}

#[test]
fn braces_nest_up_to_their_limit_and_are_refused_past_it() {
    let nested = |depth| format!("read_file({}{})", "{a,b".repeat(depth), "}".repeat(depth));
    let policy = crate::policy(&[], &[], &[&nested(64)]);
    assert_eq!(crate::kind(&policy.judge("read_file", &capstan_policy::Act::Read { path: Some("bba") })), "deny");
    assert!(nested(95).parse::<capstan_policy::Rule>().unwrap_err().to_string().contains("more than 64"));
}
