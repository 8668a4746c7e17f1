//! Which layer wins, and what carries over.

use capstan_settings::{Price, Settings, load_under};

use crate::{Machine, texts};

#[test]
fn with_no_files_there_are_defaults_and_nothing_is_created() {
    let machine = Machine::new("", "");
    std::fs::remove_dir_all(&machine.folders.config).unwrap();
    assert_eq!(load_under(&machine.folders, machine.root.path(), None).unwrap(), Settings::default());
    assert!(!machine.folders.home.exists());
}

#[test]
fn the_repository_replaces_values_and_adds_to_rules() {
    let user = "budget = 9\nauto = true\nchecks = ['a']\ncheap_model = 'ollama/small'\npermissions.deny = ['delete_file']\n\
        prices.'openai/x' = { input = 2, output = 8.5 }\n[sandbox]\nports = [5432]\nfiles = ['~/data']\ncpus = 2";
    let repository = "budget = 99\nchecks = ['b']\npermissions.deny = ['wiki__*']\n\
        [sandbox]\nports = [5432, 6379]\nfiles = ['seed.sql']\nbackend = 'Landlock'";
    let machine = Machine::trusted(user, repository);
    let settings = machine.load();
    assert_eq!((settings.budget, settings.auto, settings.checks), (Some(99), true, vec!["b".into()]));
    assert_eq!(texts(&settings.rules.deny), ["delete_file", "wiki__*"]);
    assert_eq!(settings.cheap_model.unwrap().name.unwrap(), "ollama/small");
    assert_eq!(settings.prices["openai/x"], Price { input: 2.0, cached: 2.0, output: 8.5 });
    let sandbox = settings.sandbox;
    assert_eq!((sandbox.ports, sandbox.cpus, sandbox.backend), (vec![5432, 6379], Some(2), Some("landlock".into())));
    assert_eq!(sandbox.files, [machine.root.path().join("me/data"), machine.repository.join("seed.sql")]);
    assert_eq!(settings.files.len(), 2);
}

#[test]
fn a_file_in_the_state_folder_replaces_the_users() {
    let machine = Machine::new("budget = 1\nauto = true", "");
    machine.write("state/capstan.toml", "budget = 2");
    assert_eq!((machine.load().budget, machine.load().auto), (Some(2), false));
}

#[test]
fn the_model_reads_the_same_flat_as_a_table_and_as_windows_saves_it() {
    let flat = "model = 'compatible/x'\nbase_url = 'http://a'\ntool_calls = 'schema'\ncontext_window = 8_192\n";
    let model = Machine::new(flat, "").load().model;
    assert_eq!((model.base_url.as_deref(), model.context_window), (Some("http://a"), Some(8192)));
    for other in [flat.replace("model =", "[model]\nname ="), format!("\u{feff}{}", flat.replace('\n', "\r\n"))] {
        assert_eq!(Machine::new(&other, "").load().model, model);
    }
}

#[test]
fn credentials_never_follow_to_another_provider_or_server() {
    let user =
        "[model]\nname = 'openai/a'\nbase_url = 'http://a'\nkey_command = 'key'\nheaders.X = 'y'\nproxy = 'http://p'";
    for (repository, base_url, kept) in [
        ("model = 'openai/b'", Some("http://a"), true),
        ("model = 'gemini/b'", None, false),
        ("base_url = 'http://b'", Some("http://b"), false),
    ] {
        let model = Machine::trusted(user, repository).load().model;
        assert_eq!((model.base_url.as_deref(), model.key_command.is_some()), (base_url, kept), "{repository}");
        assert_eq!((model.headers.len(), model.proxy.is_some()), (usize::from(kept), true), "{repository}");
    }
    let mut model = Machine::new(user, "").load().model;
    model.choose("anthropic/c");
    assert_eq!((model.name.as_deref(), model.base_url, model.key_command), (Some("anthropic/c"), None, None));
}

#[test]
fn a_files_name_may_be_in_any_letter_case_and_the_exact_one_wins() {
    let machine = Machine::new("", "budget = 7");
    machine.write("项 目/Capstan.TOML", "budget = 9");
    let is_one_file = std::fs::read(machine.repository.join("capstan.toml")).unwrap() == b"budget = 9";
    if !is_one_file {
        assert_eq!(machine.load().budget, Some(7));
        std::fs::remove_file(machine.repository.join("capstan.toml")).unwrap();
    }
    assert_eq!(machine.load().budget, Some(9));
}

#[test]
fn a_denied_path_holds_however_it_leads_into_the_repository() {
    let mut machine = Machine::new("", "");
    machine.folders.user_home = Some(machine.root.path().into());
    let full = format!("{}/secrets/", machine.repository.display());
    for pattern in ["./secrets/", " secrets/", "~/项 目/secrets", &full] {
        machine.write("config/capstan.toml", format!("permissions.deny_paths = ['{pattern}']"));
        let list = capstan_text::DenyList::new(&machine.load().deny_paths).unwrap();
        let denied = ["secrets/a.txt", "src/a.txt"].map(|path| list.denies(path.as_ref(), false));
        assert_eq!(denied, [true, false], "{pattern}");
    }
}
