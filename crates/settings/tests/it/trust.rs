//! Trust in a repository, and remembered answers.

use capstan_settings::{SandboxSettings, load_under, remember_rules, trust, untrust};

use crate::{Machine, texts};

#[test]
fn an_untrusted_repository_may_name_checks_and_tighten() {
    let tight = "checks = ['make']\nauto = false\nbudget = 5\n[permissions]\nask = ['edit_file']\ndeny_paths = ['a']";
    let settings = Machine::new("auto = true", tight).load();
    assert_eq!((settings.checks, settings.auto, settings.budget), (vec!["make".into()], false, Some(5)));
    assert_eq!((texts(&settings.rules.ask), settings.deny_paths), (vec!["edit_file".into()], vec!["a".into()]));
    assert!(settings.untrusted.is_empty());
}

#[test]
fn everything_else_is_left_out_and_listed() {
    let loose = "auto = true\nbudget = 11\nbase_url = 'http://a'\nretention_days = 0\nmodel.key_command = 'x'\n\
        permissions = { allow = ['run_command'], deny_paths = ['a', '!.env'] }\nsandbox.files = ['~/.ssh']";
    let settings = Machine::new("budget = 10", loose).load();
    let keys =
        "auto base_url budget model.key_command permissions.allow permissions.deny_paths retention_days sandbox.files";
    assert_eq!(settings.untrusted.join(" "), keys);
    assert_eq!((settings.auto, settings.budget, settings.retention_days), (false, Some(10), None));
    assert_eq!((settings.model, settings.sandbox), (Default::default(), SandboxSettings::default()));
    assert_eq!((settings.rules.allow, settings.deny_paths), (vec![], vec!["a".into()]));
}

#[test]
fn trust_is_bound_to_the_path_and_the_values() {
    let machine = Machine::new("", "sandbox.setup = \"a\\nb\"");
    assert_eq!(trust(&machine.folders, &machine.repository).unwrap(), [r#"sandbox.setup = "a\nb""#]);
    machine.write("项 目/capstan.toml", "checks = ['new']\n[sandbox] # comment\nsetup = \"a\\nb\"");
    assert_eq!(machine.load().sandbox.setup.as_deref(), Some("a\nb"));

    let copy = machine.write("copy/capstan.toml", "sandbox.setup = \"a\\nb\"");
    assert_eq!(load_under(&machine.folders, copy.parent().unwrap(), None).unwrap().untrusted, ["sandbox.setup"]);

    machine.write("项 目/capstan.toml", "sandbox.setup = 'other'");
    assert_eq!((machine.load().sandbox.setup, machine.load().untrusted.len()), (None, 1));
    trust(&machine.folders, &machine.repository).unwrap();
    assert!(machine.load().untrusted.is_empty());
    untrust(&machine.folders, &machine.repository).unwrap();
    assert_eq!(machine.load().untrusted, ["sandbox.setup"]);
}

#[test]
fn an_empty_table_that_would_replace_the_users_waits_for_trust() {
    let user = "builtin.shell.url = 'http://a'\n\
        mcp_servers.db = { command = 'db', editor = 'jetbrains', tools.drop.tier = 'off' }";
    let users = Machine::new(user, "").load();
    for empty in ["[builtin.shell]", "[mcp_servers.db.tools.drop]", "[mcp_servers.db.editor]"] {
        for trusted in ["", "retention_days = 5"] {
            let machine = Machine::trusted(user, trusted);
            machine.write("项 目/capstan.toml", format!("{trusted}\n{empty}"));
            let settings = machine.load();
            assert!(!settings.untrusted.is_empty(), "{empty}");
            assert_eq!((&settings.builtin, &settings.mcp_servers), (&users.builtin, &users.mcp_servers), "{empty}");
        }
    }
}

#[test]
fn defaults_are_no_part_of_what_is_trusted() {
    let written = "model = 'a/b'\nsandbox.ports = []\nmcp_servers.a.enabled_tools = []\nbuiltin.git.process = true\n\
        hooks = [{ when = 'task_end', command = 'c' }]\ntools.d = { description = 'e', url = 'f' }\n\
        prices.g = { input = 1, output = 1 }\nservices.github.repository = 'h/i'\n[docs]\n[broker]";
    let keys = "builtin.git.process hooks mcp_servers.a.enabled_tools model.name prices.g.cached prices.g.input \
        prices.g.output services.github.kind services.github.repository tools.d.description tools.d.url";
    assert_eq!(Machine::new("", written).load().untrusted.join(" "), keys);
}

#[test]
fn trust_is_bound_to_values_that_toml_cannot_hold() {
    for odd in
        [r#""timeout": 18446744073709551615"#, r#""editor": {"open_file": {"tool": "t", "arguments": {"a": null}}}"#]
    {
        let machine = Machine::new("", "");
        let write = |command| machine.write("项 目/.mcp.json", format!(r#""a": {{"command": "{command}", {odd}}}"#));
        write("first");
        assert!(trust(&machine.folders, &machine.repository).unwrap().concat().contains("first"), "{odd}");
        assert_eq!(machine.load().mcp_servers.len(), 1, "{odd}");
        write("second");
        assert!(machine.load().mcp_servers.is_empty(), "{odd}");
    }
}

#[test]
fn a_long_name_is_not_repeated_for_each_of_its_values() {
    let values = String::from_iter((0..1_000).map(|n| format!("v{n} = 'a'\n")));
    let untrusted = Machine::new("", &format!("[mcp_servers.{}.env]\n{values}", "a".repeat(100_000))).load().untrusted;
    assert!(untrusted.concat().len() < 400_000);
    assert_eq!(untrusted.into_iter().collect::<std::collections::BTreeSet<_>>().len(), 1_000);
}

#[test]
fn answers_remembered_at_the_same_time_are_all_kept_for_that_repository() {
    let machine = Machine::new("", "");
    std::thread::scope(|scope| {
        for n in 0..12 {
            let rules = [format!("run_command(exactly: make '{n}'\n\"a\")"), "delete_file".into()];
            let (rules, machine) = (rules.map(|rule| rule.parse().unwrap()), &machine);
            scope.spawn(move || {
                remember_rules(&machine.folders, &machine.repository, &rules).unwrap();
                assert!(machine.load().rules.allow.contains(&rules[0]));
            });
        }
    });
    assert_eq!(machine.load().rules.allow.len(), 13);
    assert!(load_under(&machine.folders, machine.root.path(), None).unwrap().rules.allow.is_empty());
}
