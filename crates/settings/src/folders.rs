//! Where Capstan keeps its state and finds the user's settings.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use etcetera::base_strategy::{choose_base_strategy, choose_native_strategy};

use crate::Error;

#[derive(Clone, Debug, PartialEq)]
pub struct Folders {
    /// The state folder. Absolute.
    pub home: PathBuf,
    /// Capstan's own folder of settings, such as `~/.config/capstan`.
    pub config: PathBuf,
    pub user_home: Option<PathBuf>,
}

impl Folders {
    pub fn from_environment() -> Result<Self, Error> {
        let data = || choose_native_strategy().ok().map(|platform| platform.data_dir().join("capstan"));
        let home = variable("CAPSTAN_HOME").or_else(data).and_then(|home| std::path::absolute(home).ok());
        let home = home.ok_or(Error::NoHome)?;
        // Command-line tools use `~/.config` on macOS too.
        let base = choose_base_strategy().ok();
        let config = base.as_ref().map_or_else(|| home.clone(), |base| base.config_dir().join("capstan"));
        Ok(Self { home, config, user_home: base.map(|base| base.home_dir().to_owned()) })
    }

    /// A path from the settings in `file`: relative to that file, or to the user's home after `~`.
    pub(crate) fn resolve(&self, path: &Path, file: &Path) -> PathBuf {
        match (path.strip_prefix("~"), &self.user_home) {
            (Ok(rest), Some(user_home)) => user_home.join(rest),
            _ => file.parent().unwrap_or(file).join(path),
        }
    }
}

pub fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
