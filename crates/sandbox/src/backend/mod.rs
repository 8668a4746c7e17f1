//! The ways to confine the inner half, and the choice among them.

#[cfg(target_os = "linux")]
mod bubblewrap;
mod container;
#[cfg(target_os = "linux")]
mod landlock;
mod none;
mod seatbelt;

use std::ffi::{OsStr, OsString};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use crate::cgroup::Cgroups;
use crate::error::Result;
use crate::layout::{Layout, Style};
use crate::protocol::{INSIDE, Spec};
use crate::session::Launch;
use crate::site::Site;
use crate::{Backend, Config, Error};

/// Best first.
const DRIVERS: &[&dyn Driver] = &[
    #[cfg(target_os = "linux")]
    &bubblewrap::Bubblewrap,
    #[cfg(target_os = "linux")]
    &landlock::Landlock,
    &seatbelt::Seatbelt,
    &container::Container,
    &none::Unconfined,
];

/// Set once the first backend has failed its probe, so that this process does not try it again.
static FIRST_FAILED: OnceLock<()> = OnceLock::new();

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    pub backend: Backend,
    pub version: String,
    /// Each promise of the sandbox that this backend cannot keep here, as `topic: what happens instead`.
    pub unenforced: Vec<String>,
}

/// All that is ready before a backend is asked to launch.
pub(crate) struct Stage {
    pub config: Config,
    pub layout: Layout,
    pub cgroups: Cgroups,
    pub site: Site,
}

pub(crate) trait Driver: Sync {
    fn backend(&self) -> Backend;

    fn style(&self) -> Style;

    /// The version and what is unenforced, or why it does not work here.
    fn probe(&self, config: &Config) -> Result<(String, Vec<String>), String>;

    /// How to start the inner half. Adds to `spec` what that half must do to confine itself.
    fn launch(&self, stage: &Stage, network: bool, spec: &mut Spec) -> Result<Launch, String>;

    /// A command that mounts the covers listed in a further argument, if the backend can do so while it runs.
    fn cover(&self, _stage: &Stage, _network: bool) -> Option<Command> {
        None
    }

    /// Whether the limits are ours to enforce.
    fn wants_cgroups(&self) -> bool {
        false
    }

    /// How long to wait for the emptied sandbox to go. Unmounting an overlay may wait on a busy disk.
    fn linger(&self) -> Duration {
        Duration::from_millis(250)
    }
}

/// Finds the backend that `config` would get, and what it cannot enforce.
pub fn probe(config: &Config) -> Result<Probe> {
    choose(config).map(|(_, probe)| probe)
}

fn candidates(config: &Config) -> Vec<&'static dyn Driver> {
    // Naming an image is asking for it.
    let wanted =
        if config.backend == Backend::Auto && config.image.is_some() { Backend::Container } else { config.backend };
    let fits = |driver: &&dyn Driver| match (wanted, driver.backend()) {
        (Backend::Auto, Backend::Seatbelt) => cfg!(target_os = "macos"),
        (Backend::Auto, backend) => backend != Backend::None,
        (wanted, backend) => wanted == backend,
    };
    DRIVERS.iter().copied().filter(fits).collect()
}

/// The backend to try before any probe.
pub(crate) fn likeliest(config: &Config) -> Option<&'static dyn Driver> {
    candidates(config).first().copied().filter(|_| FIRST_FAILED.get().is_none())
}

pub(crate) fn choose(config: &Config) -> Result<(&'static dyn Driver, Probe)> {
    let mut reasons = Vec::new();
    for driver in candidates(config) {
        let backend = driver.backend();
        match driver.probe(config) {
            Ok((version, mut unenforced)) => {
                if driver.wants_cgroups() {
                    unenforced.extend(Cgroups::create(config.limits).shortfalls(config.limits));
                }
                return Ok((driver, Probe { backend, version, unenforced }));
            }
            Err(why) if config.backend != Backend::Auto => return Err(Error::Start { backend, why }),
            Err(why) => reasons.push(format!("{backend}: {why}")),
        }
        let _ = FIRST_FAILED.set(());
    }
    Err(match config.backend {
        Backend::Auto => Error::Unavailable(reasons.join("; ")),
        backend => Error::Start { backend, why: "it needs Linux".into() },
    })
}

/// A command line under construction.
#[derive(Default)]
struct Words(Vec<OsString>);

impl Words {
    fn add<const N: usize>(&mut self, words: [&dyn AsRef<OsStr>; N]) -> &mut Self {
        self.0.extend(words.map(|word| word.as_ref().to_owned()));
        self
    }

    /// For a literal with no spaces inside its words.
    fn split(&mut self, words: &str) -> &mut Self {
        self.0.extend(words.split_whitespace().map(OsString::from));
        self
    }

    fn serve(&mut self, program: &dyn AsRef<OsStr>) -> Launch {
        self.add([program, &INSIDE, &"serve"]).launch()
    }

    fn launch(&mut self) -> Launch {
        Launch { arguments: std::mem::take(&mut self.0), keeps_environment: false }
    }

    /// Runs it. The result is its output, or its complaint.
    fn ask(&self) -> Result<String, String> {
        let output = Command::new(&self.0[0]).args(&self.0[1..]).stdin(Stdio::null()).output();
        let output = output.map_err(|error| format!("{}: {error}", self.0[0].display()))?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }
}

/// The `texts` whose condition holds.
fn those<const N: usize>(texts: [(bool, &str); N]) -> Vec<String> {
    texts.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()).collect()
}
