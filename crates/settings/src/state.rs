//! What the state folder remembers about one repository: trust, and "always" answers.

use std::fs::File;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use capstan_policy::Rule;
use serde::{Deserialize, Serialize};

use crate::layer::add_new;
use crate::{Durability, Error, Folders, read, replace_file};

pub struct State {
    folder: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Remembered {
    /// For a person who opens the file.
    repository: String,
    pub allow: Vec<Rule>,
}

#[derive(Serialize, Deserialize)]
struct Trusted {
    digest: Option<String>,
}

/// Stores allow rules that [`crate::load`] includes from now on, for this repository only.
pub fn remember_rules(folders: &Folders, repository: &Path, rules: &[Rule]) -> Result<(), Error> {
    let state = State::new(folders, repository);
    let _lock = state.lock()?;
    let mut remembered: Remembered = read::toml(&state.rules_file())?.unwrap_or_default();
    remembered.repository = repository.to_string_lossy().into();
    add_new(&mut remembered.allow, rules.iter().cloned());
    state.replace(state.rules_file(), &remembered)
}

impl State {
    pub fn new(folders: &Folders, repository: &Path) -> Self {
        let repository = repository.canonicalize().unwrap_or_else(|_| repository.into());
        let name = capstan_text::digest(repository.as_os_str().as_encoded_bytes());
        Self { folder: folders.home.join("repositories").join(name) }
    }

    pub fn rules_file(&self) -> PathBuf {
        self.folder.join("rules.toml")
    }

    fn trust_file(&self) -> PathBuf {
        self.folder.join("trust.toml")
    }

    /// The digest of the values that the user trusted.
    pub fn trusted(&self) -> Result<Option<String>, Error> {
        Ok(read::toml::<Trusted>(&self.trust_file())?.and_then(|trusted| trusted.digest))
    }

    pub fn set_trusted(&self, digest: Option<String>) -> Result<(), Error> {
        let _lock = self.lock()?;
        self.replace(self.trust_file(), &Trusted { digest })
    }

    /// Makes the folder, and holds other writers off until the result is dropped.
    fn lock(&self) -> Result<File, Error> {
        let lock = || {
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            let file = File::create(self.folder.join("lock"))?;
            file.lock().map(|()| file)
        };
        lock().map_err(|cause| Error::Write { path: self.folder.clone(), cause })
    }

    /// Readers take no lock, so the file changes in one step.
    fn replace(&self, path: PathBuf, value: &impl Serialize) -> Result<(), Error> {
        let write = || {
            let text = toml::to_string_pretty(value).map_err(io::Error::other)?;
            if text.len() as u64 > read::MAX_BYTES {
                return Err(io::Error::other("it would pass 1 MiB; remove some of its lines"));
            }
            replace_file(&path, text.as_bytes(), Durability::Synced)
        };
        write().map_err(|cause| Error::Write { path, cause })
    }
}
