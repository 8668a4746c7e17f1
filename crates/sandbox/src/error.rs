//! Why a command could not be run.

use std::io;
use std::path::{Path, PathBuf};

use crate::Backend;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{0:?} is not a sandbox backend\n hint: use auto, bubblewrap, landlock, container or seatbelt")]
    UnknownBackend(String),
    #[error("the sandbox limit `{name}` is too low to run a command\n hint: set it to {least} or more")]
    LimitTooLow { name: &'static str, least: u64 },
    #[error("{0:?} cannot be a variable in the sandbox\n hint: a name holds no `=`, and neither part a NUL character")]
    BadVariable(String),
    #[error(
        "no sandbox works here ({0})\n hint: install bubblewrap and allow it user namespaces, or name a container \
         image in the settings; --no-sandbox runs without one"
    )]
    Unavailable(String),
    #[error("the {backend} sandbox did not start: {why}\n hint: run `capstan doctor`, or choose another backend")]
    Start { backend: Backend, why: String },
    #[error("the sandbox cannot use {}: {source}\n hint: check that it exists, its permissions and the free disk space", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Survey(#[from] capstan_workspace::Error),
    #[error("another sandbox still holds {}\n hint: stop the other process that runs this task, then try again", .0.display())]
    Busy(PathBuf),
    #[error(
        "the sandbox cannot protect {count} ignored and denied files; the limit is {limit}\n hint: ignore their \
         folder as a whole, or work without --in-place"
    )]
    TooManyFiles { count: usize, limit: usize },
    #[error("the sandbox's set-up command {how}:\n{output}\n hint: correct `setup` in the sandbox settings")]
    Setup { how: String, output: String },
    /// The sandbox works, and turned this request down. The text has its own hint.
    #[error("{0}")]
    Refused(String),
    #[error("there is no background command {0}\n hint: it was stopped, or ended with its sandbox; start it again")]
    UnknownCommand(u32),
    #[error(
        "the sandbox ended while the command ran, perhaps for lack of memory\n hint: the command may have had \
         effects; the next one starts a new sandbox"
    )]
    Died,
}

impl Error {
    /// When false, the command certainly did not start.
    pub fn may_have_run(&self) -> bool {
        matches!(self, Self::Died)
    }
}

pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.into(), source: source.into() })
    }
}
