//! Where a task's files live.

use std::path::PathBuf;

use capstan_text::DenyList;

use crate::error::{Error, Result};
use crate::walk::Bounds;

#[derive(Clone, Debug)]
pub struct Place {
    /// The absolute folder of all of Capstan's state.
    pub home: PathBuf,
    pub task: String,
    /// A [`crate::Checkout::root`].
    pub checkout: PathBuf,
    pub in_place: bool,
    pub deny: DenyList,
}

impl Place {
    /// The workspace. Known before it exists.
    pub fn folder(&self) -> PathBuf {
        if self.in_place { self.checkout.clone() } else { self.scratch().join("work") }
    }

    /// The task's own folder, which `discard` frees.
    pub fn scratch(&self) -> PathBuf {
        self.home.join("tasks").join(&self.task)
    }

    /// Where the task's sandbox keeps its files.
    pub fn sandbox(&self) -> PathBuf {
        self.scratch().join("sandbox")
    }

    /// Where a check runs that must not touch the workspace.
    pub fn apart(&self) -> PathBuf {
        self.scratch().join("apart")
    }

    pub fn branch(&self) -> Option<String> {
        (!self.in_place).then(|| format!("capstan/{}", self.task))
    }

    /// The name becomes a folder that `discard` removes, and part of a branch.
    pub(crate) fn check(&self) -> Result<()> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if self.task.is_empty() || !self.task.bytes().all(is_plain) {
            return Err(Error::BadTask(self.task.clone()));
        }
        Ok(())
    }

    /// The same for the checkout and a worktree, so that no task can write to Capstan's state through a merge.
    pub(crate) fn bounds(&self) -> Bounds {
        let home = self.home.canonicalize().unwrap_or_else(|_| self.home.clone());
        let state = match home.strip_prefix(&self.checkout) {
            Ok(inside) if inside.as_os_str().is_empty() => vec!["tasks".as_ref(), "snapshots".as_ref()],
            inside => inside.into_iter().collect(),
        };
        Bounds { deny: Some(self.deny.clone()), state: state.into_iter().map(Into::into).collect() }
    }
}
