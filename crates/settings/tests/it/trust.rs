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
