//! Settings, through real files.
#![allow(clippy::unwrap_used)]

mod errors;
mod layers;
mod servers;
mod system;
mod trust;

use std::path::PathBuf;

use capstan_settings::{Error, Folders, Settings, load_under};

struct Machine {
    root: tempfile::TempDir,
    folders: Folders,
    repository: PathBuf,
}

impl Machine {
    fn new(user: &str, repository: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let at = |name| root.path().join(name);
        let folders = Folders { home: at("state"), config: at("config"), user_home: Some(at("me")) };
        let machine = Self { repository: at("项 目"), folders, root };
        machine.write("config/capstan.toml", user);
        machine.write("项 目/capstan.toml", repository);
        machine
    }

    fn trusted(user: &str, repository: &str) -> Self {
        let machine = Self::new(user, repository);
        capstan_settings::trust(&machine.folders, &machine.repository).unwrap();
        machine
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    fn load(&self) -> Settings {
        load_under(&self.folders, &self.repository, None).unwrap()
    }

    fn under(&self, policy: &str) -> Result<Settings, Error> {
        load_under(&self.folders, &self.repository, Some(&self.write("policy.toml", policy)))
    }
}

fn texts(rules: &[capstan_policy::Rule]) -> Vec<String> {
    rules.iter().map(ToString::to_string).collect()
}
