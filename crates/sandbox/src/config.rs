//! What the owner of a sandbox decides about it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use capstan_text::DenyList;

use crate::Error;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// The first that works here. Never [`Backend::None`].
    #[default]
    Auto,
    Bubblewrap,
    Landlock,
    Container,
    Seatbelt,
    /// No isolation: only a cleared environment and owned processes.
    None,
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Auto => "auto",
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "landlock",
            Self::Container => "container",
            Self::Seatbelt => "seatbelt",
            Self::None => "none",
        })
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        [Self::Auto, Self::Bubblewrap, Self::Landlock, Self::Container, Self::Seatbelt, Self::None]
            .into_iter()
            .find(|backend| backend.to_string().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| Error::UnknownBackend(name.into()))
    }
}

#[derive(Clone)]
pub struct Config {
    /// An executable whose `main` starts with [`crate::enter_if_inside`].
    pub program: PathBuf,
    pub workspace: PathBuf,
    /// The same as `workspace` for a task that works in place.
    pub checkout: PathBuf,
    /// Holds the private temporary folder and what commands write to overlays.
    pub scratch: PathBuf,
    pub deny: DenyList,
    /// Invisible wherever they are.
    pub hidden: Vec<PathBuf>,
    pub read_only: bool,
    pub backend: Backend,
    /// For [`Backend::Container`].
    pub image: Option<String>,
    /// Runs each time the sandbox starts, and may leave daemons.
    pub setup: Option<String>,
    pub variables: BTreeMap<String, String>,
    /// Files, folders and sockets of the host to show read-only.
    pub files: Vec<PathBuf>,
    /// Ports on the host's loopback that commands may connect to.
    pub ports: Vec<u16>,
    pub limits: Limits,
}

impl Config {
    pub fn new(program: PathBuf, workspace: PathBuf, checkout: PathBuf, scratch: PathBuf, deny: DenyList) -> Self {
        Self {
            program,
            workspace,
            checkout,
            scratch,
            deny,
            hidden: Vec::new(),
            read_only: false,
            backend: Backend::Auto,
            image: None,
            setup: None,
            variables: BTreeMap::new(),
            files: Vec::new(),
            ports: Vec::new(),
            limits: Limits::default(),
        }
    }

    pub(crate) fn in_place(&self) -> bool {
        self.workspace == self.checkout
    }
}

/// For all commands of a sandbox together. `None` is the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// Default: all.
    pub cpus: Option<usize>,
    /// Default: three quarters of the machine's.
    pub memory_mb: Option<u64>,
    /// Threads count too. Default: 4096.
    pub processes: Option<u64>,
}

impl Limits {
    pub(crate) fn memory_bytes(self) -> u64 {
        #[allow(unsafe_code)]
        // SAFETY: sysconf only reads a number.
        let installed = || unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
        self.memory_mb.map_or_else(|| installed().unsigned_abs() / 4 * 3, |megabytes| megabytes.min(1 << 40) << 20)
    }

    pub(crate) fn process_count(self) -> u64 {
        // The kernel refuses a limit above its largest process id.
        self.processes.unwrap_or(4096).min(1 << 22)
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        let floors = [
            ("cpus", self.cpus.map(|cpus| cpus as u64), 1),
            ("memory_mb", self.memory_mb, 32),
            ("processes", self.processes, 8),
        ];
        match floors.into_iter().find(|(_, value, least)| value.is_some_and(|value| value < *least)) {
            Some((name, _, least)) => Err(Error::LimitTooLow { name, least }),
            None => Ok(()),
        }
    }
}
