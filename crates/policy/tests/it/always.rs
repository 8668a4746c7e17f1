//! What "always" offers.

use capstan_policy::{Act, Policy, Verdict};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{kind, policy, run};

/// The policy after "always", with the rules stored as text and read back.
fn after_always(tool: &str, act: &Act<'_>) -> Option<Policy> {
    let Verdict::Ask { always, .. } = policy(&[], &[], &[]).judge(tool, act) else { return None };
    let stored: Vec<_> = always.iter().map(ToString::to_string).collect();
    Some(policy(&stored.iter().map(String::as_str).collect::<Vec<_>>(), &[], &[]))
}

#[test]
fn only_known_build_commands_get_an_open_ended_rule() {
    for (command, network, expected) in [
        ("cd a && cargo test -p x | tail; cargo test", false, "run_command(cargo test *)"),
        ("npm run lint -- --fix && pytest $x", false, "run_command(npm run lint *) run_command(pytest *)"),
        ("python3 -c 'print(1 * 2)'", false, "run_command(python3 -c 'print(1 * 2)')"),
        ("bash build.sh", false, "run_command(bash build.sh)"),
        ("bash -c 'rm \"*\"'", false, "run_command(rm '*')"),
        ("python3 *", false, "run_command(exactly: python3 *)"),
        ("cargo test > log", false, "run_command(exactly: cargo test > log)"),
        ("cargo build", true, "run_command(network: cargo build)"),
    ] {
        let Verdict::Ask { always, .. } = run(&policy(&[], &[], &[]), command, network) else { panic!("{command}") };
        assert_eq!(always.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "), expected);
    }
}

fn commands() -> impl Strategy<Value = String> {
    let pieces = [
        "cargo test ",
        "python3 ",
        "ls ",
        "rm ",
        "env ",
        "xargs ",
        "sh -c ",
        "A=b ",
        "'a b' ",
        "\"it's\" ",
        "'*' ",
        "* ",
        "$x ",
        "$(make) ",
        "&& ",
        "| ",
        "; ",
        "\n",
        "> f ",
        "2>&1 ",
        "报价 ",
        "'' ",
        "network: ",
        "exactly: ",
        "( ",
        ") ",
        "\\",
        "'",
        "# ",
        "../a ",
        "\r",
        "<<E\na\nE\n",
    ];
    let pieces = proptest::collection::vec(proptest::sample::select(pieces.to_vec()), 1..8);
    prop_oneof![4 => pieces.prop_map(|pieces| pieces.concat()), 1 => "[ -~\n报]{0,20}"]
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn after_always_the_same_command_never_asks_again(command in commands(), network: bool) {
        if let Some(policy) = after_always("run_command", &Act::Command { command: &command, network }) {
            prop_assert_eq!(kind(&run(&policy, &command, network)), "allow", "{:?}", policy);
            prop_assert_eq!(kind(&run(&policy, "python3 -c other", network)), "ask", "{:?}", policy);
            prop_assert!(network || kind(&run(&policy, &command, true)) == "ask", "{:?}", policy);
        }
    }

    #[test]
    fn after_always_the_same_file_never_asks_again(path in r"[a报 *?\[\]{},()!\\]{1,6}(/[a *]{1,3})?", undoable: bool) {
        let act = Act::Delete { path: &path, undoable };
        let policy = after_always("delete_file", &act).unwrap();
        prop_assert_eq!(kind(&policy.judge("delete_file", &act)), "allow");
        prop_assert_eq!(kind(&policy.judge("delete_file", &Act::Delete { path: "b", undoable: false })), "ask");
    }
}
