//! Where a task's files live.

use std::path::PathBuf;

use capstan_text::DenyList;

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

    pub fn branch(&self) -> Option<String> {
        (!self.in_place).then(|| format!("capstan/{}", self.task))
    }
}
