//! A repository's settings, over those of a careful user.

use std::path::Path;
use std::sync::LazyLock;

use capstan_policy::{Act, Policy};
use capstan_settings::{Folders, Settings, load_under, trust, untrust};
use capstan_text::DenyList;

use crate::{FOLDER, Input, put};

const USER: &str = "budget = 1000\n\
    permissions = { ask = ['edit_file'], deny = ['delete_file'] }\n\
    builtin.shell.process = true\n\
    mcp_servers.db = { command = 'db', editor = 'jetbrains', tools.drop.tier = 'off' }";

static FOLDERS: LazyLock<Folders> = LazyLock::new(|| {
    put("config/capstan.toml", USER);
    Folders { home: FOLDER.join("state"), config: FOLDER.join("config"), user_home: Some(FOLDER.join("me")) }
});
static USERS: LazyLock<Settings> = LazyLock::new(|| Settings::of_user(&FOLDERS).unwrap());

/// Without trust a repository only tightens, and trust in some values is no trust in others.
pub fn settings(input: &Input<'_>) {
    let [toml, json, more_toml] = input.texts();
    let repository = FOLDER.join("repository");
    put("repository/capstan.toml", &toml);
    put("repository/.mcp.json", json);
    untrust(&FOLDERS, &repository).unwrap();
    let Some(untrusted) = load(&repository) else { return };
    only_tightens(&untrusted, &repository);
    if more_toml.is_empty() {
        return;
    }
    trust(&FOLDERS, &repository).unwrap();
    let Some(trusted) = load(&repository) else { return };
    assert!(trusted.untrusted.is_empty(), "{:?}", trusted.untrusted);
    put("repository/capstan.toml", toml + &more_toml);
    if let Some(changed) = load(&repository).map(|settings| guarded(&settings)) {
        assert!(changed == guarded(&trusted) || changed == guarded(&USERS), "{changed:#?}");
    }
}

fn load(repository: &Path) -> Option<Settings> {
    let loaded = load_under(&FOLDERS, repository, None);
    loaded.inspect_err(|error| assert!(error.to_string().contains("\n hint: "), "{error}")).ok()
}

/// The settings that need trust.
fn guarded(settings: &Settings) -> Settings {
    let mut rest = settings.clone();
    (rest.checks, rest.check_timeout_seconds, rest.budget, rest.docs, rest.deny_paths) = Default::default();
    (rest.rules.ask, rest.rules.deny, rest.problems, rest.untrusted, rest.files) = Default::default();
    rest
}

fn only_tightens(settings: &Settings, repository: &Path) {
    assert_eq!(guarded(settings), guarded(&USERS));
    assert!(settings.budget.is_some() && settings.budget <= USERS.budget);
    assert!(settings.rules.ask.starts_with(&USERS.rules.ask) && settings.rules.deny.starts_with(&USERS.rules.deny));
    let inside = |folder: &Path| folder.starts_with(repository) && !folder.iter().any(|part| part == "..");
    assert!(settings.docs.folders.iter().all(|folder| inside(folder)));
    if !settings.deny_paths.is_empty() {
        assert!(DenyList::new(&settings.deny_paths).ok().is_none_or(|list| list.denies(Path::new(".env"), false)));
    }
    // Rules are compiled on first use.
    let policy = Policy { rules: settings.rules.clone(), auto: false, read_only: false, sandboxed: true };
    policy.judge("read_file", &Act::Read { path: Some("a/b") });
}
