//! File access below one folder that never follows a symlink and never waits on a FIFO.
//!
//! Commands in the sandbox can leave anything in a workspace, and this code runs outside it.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::{Errno, Result};

use crate::path::Rel;

const DIRECTORY: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);
const READ: OFlags = OFlags::RDONLY.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

pub(crate) struct Folder(OwnedFd);

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        fs::open(path, DIRECTORY, Mode::empty()).map(Self)
    }

    pub fn child(&self, name: &[u8]) -> Result<Self> {
        fs::openat(self, name, DIRECTORY | OFlags::NOFOLLOW, Mode::empty()).map(Self)
    }

    pub fn descend(&self, path: &Rel) -> Result<Self> {
        let mut names = path.names();
        let first = self.child(names.next().unwrap_or(b"."))?;
        names.try_fold(first, |folder, name| folder.child(name))
    }

    /// The folder that holds `path`.
    pub fn around(&self, path: &Rel) -> Result<Self> {
        self.descend(&path.parent())
    }

    pub fn stat(&self, name: &[u8]) -> Result<Stat> {
        fs::statat(self, name, AtFlags::SYMLINK_NOFOLLOW)
    }

    pub fn names(&self) -> Result<Vec<Vec<u8>>> {
        let mut names = Vec::new();
        for entry in fs::Dir::read_from(self)? {
            let name = entry?.file_name().to_bytes().to_vec();
            if name != b"." && name != b".." {
                names.push(name);
            }
        }
        Ok(names)
    }

    /// Opens a regular file. Anything else counts as absent.
    pub fn file(&self, name: &[u8]) -> Result<(File, Stat)> {
        regular(fs::openat(self, name, READ | OFlags::NOFOLLOW, Mode::empty())?)
    }

    pub fn read_small(&self, name: &[u8]) -> Option<Vec<u8>> {
        self.stat(name).ok().filter(|stat| kind(stat) == FileType::RegularFile)?;
        contents(self.file(name).ok()?.0)
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub(crate) fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// Turns "nothing of that kind is there" into `None`.
pub(crate) fn present<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NXIO) => Ok(None),
        other => other.map(Some),
    }
}

/// A settings file of the user's, which may be behind a symlink.
pub(crate) fn read_small(path: &Path) -> Option<Vec<u8>> {
    contents(fs::open(path, READ, Mode::empty()).and_then(regular).ok()?.0)
}

fn regular(file: OwnedFd) -> Result<(File, Stat)> {
    let stat = fs::fstat(&file)?;
    if kind(&stat) == FileType::RegularFile { Ok((file.into(), stat)) } else { Err(Errno::NOENT) }
}

fn contents(file: File) -> Option<Vec<u8>> {
    capstan_text::read_bounded(file, capstan_text::walk::LARGEST_IGNORE_FILE).ok()
}
