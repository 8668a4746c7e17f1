//! What can go wrong with the journal.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no task {0:?}\n hint: `capstan list` shows the tasks")]
    NoSuchTask(String),
    #[error("another process is running task {0}\n hint: wait for it, or stop it with `capstan cancel {0}`")]
    Busy(String),
    #[error("another process has taken over task {0}\n hint: `capstan show {0}` tells where it stands")]
    Fenced(String),
    #[error("event {seq} of task {task} is missing or damaged\n hint: `capstan audit verify` checks the whole journal")]
    Damaged { task: String, seq: u64 },
    #[error("the journal has format {0}, from a later version of Capstan\n hint: upgrade Capstan")]
    Newer(i64),
    #[error("cannot write the journal: the disk is full\n hint: free some space; `capstan resume` then goes on")]
    Full,
    #[error("cannot use {}: {source}\n hint: check its free space and permissions, or set CAPSTAN_HOME", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("cannot use the journal: {0}\n hint: check the free space and permissions of Capstan's state folder")]
    Sqlite(rusqlite::Error),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        if error.sqlite_error_code() == Some(ErrorCode::DiskFull) { Self::Full } else { Self::Sqlite(error) }
    }
}

pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { path: path.to_owned(), source }
}
