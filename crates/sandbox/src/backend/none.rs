//! No confinement, for a user who asks for none. The environment is still cleared and the processes owned.

use super::{Driver, Stage, Words};
use crate::layout::Style;
use crate::protocol::Spec;
use crate::session::Launch;
use crate::{Backend, Config};

pub(super) struct Unconfined;

impl Driver for Unconfined {
    fn backend(&self) -> Backend {
        Backend::None
    }

    fn style(&self) -> Style {
        Style::Direct
    }

    fn probe(&self, _: &Config) -> Result<(String, Vec<String>), String> {
        let unenforced = [
            "files: commands can read and write all that the user can",
            "network: open",
            "privileges: the user's",
            "CPU, memory and processes: not limited",
        ];
        Ok((String::new(), unenforced.map(String::from).into()))
    }

    fn launch(&self, stage: &Stage, _: bool, spec: &mut Spec) -> Result<Launch, String> {
        // With nothing to hide, tools may as well have the user's own settings and caches.
        for name in ["HOME", "CARGO_HOME"].into_iter().filter(|name| !stage.config.variables.contains_key(*name)) {
            match std::env::var(name) {
                Ok(value) => spec.variables.insert(name.into(), value),
                Err(_) => spec.variables.remove(name),
            };
        }
        Ok(Words::default().serve(&stage.config.program))
    }
}
