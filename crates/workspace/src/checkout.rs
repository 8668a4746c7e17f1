//! Finds the user's checkout and its git folders.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{At, Error, Result};
use crate::folder::read_small;
use crate::git::Git;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkout {
    /// Canonical.
    pub root: PathBuf,
    pub git: Option<GitDirs>,
}

/// The two are the same folder unless the checkout is itself a linked worktree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitDirs {
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
}

impl Checkout {
    /// The top level of the repository around `from`, else that folder itself. Runs no program.
    pub fn find(from: &Path) -> Result<Self> {
        let from = from.canonicalize().at(from)?;
        if !from.is_dir() {
            return Err(rustix::io::Errno::NOTDIR).at(from);
        }
        let found = from.ancestors().find_map(|root| Some(Self { git: Some(GitDirs::of(root)?), root: root.into() }));
        Ok(found.unwrap_or(Self { root: from, git: None }))
    }

    /// A worktree needs a commit to branch from.
    pub fn require_commit(&self) -> Result<()> {
        self.head().map(drop)
    }

    pub(crate) fn head(&self) -> Result<String> {
        if self.git.is_none() {
            return Err(Error::NoRepository(self.root.clone()));
        }
        Git::quiet(&self.root).resolve("HEAD")?.ok_or_else(|| Error::NoCommit(self.root.clone()))
    }
}

impl GitDirs {
    /// The git folders of a repository whose top level is exactly `root`.
    pub(crate) fn of(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let git_dir = if dot_git.is_dir() { dot_git.canonicalize().ok()? } else { follow(&dot_git, b"gitdir: ")? };
        let common_dir = follow(&git_dir.join("commondir"), b"").unwrap_or_else(|| git_dir.clone());
        git_dir.join("HEAD").symlink_metadata().is_ok().then_some(Self { git_dir, common_dir })
    }
}

/// The path in one of git's one-line pointer files, which need not exist.
pub(crate) fn pointer(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let line = read_small(file)?;
    Some(file.parent()?.join(OsStr::from_bytes(line.strip_prefix(prefix)?.trim_ascii_end())))
}

fn follow(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    pointer(file, prefix)?.canonicalize().ok()
}
