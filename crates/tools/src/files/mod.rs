//! The `files` server.

mod atomic;
mod change;
mod paths;
mod read;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use capstan_text::DenyList;
use futures::future::BoxFuture;

pub use self::paths::{Access, LARGEST_FILE, denied, outside};
pub use self::read::count_lines;
use crate::built_in::{Call, Outcome, Tools, blocking};
use crate::git::{self, Repository};

pub struct Files {
    root: PathBuf,
    /// Where commands see `root`.
    mount: PathBuf,
    pub deny: DenyList,
    pub repository: Repository,
    /// Held from reading a file to replacing it, so that two edits at once both land.
    changing: Mutex<()>,
}

impl Files {
    pub fn new(root: PathBuf, mount: PathBuf, deny: DenyList) -> Self {
        Self { repository: Repository::new(&root, &mount), root, mount, deny, changing: Mutex::new(()) }
    }
}

impl Tools for Files {
    fn call(self: Arc<Self>, mut call: Call) -> BoxFuture<'static, Outcome> {
        Box::pin(async move {
            match call.tool.name {
                "read_file" => self.read(call.arguments()?, call.max_tokens).await,
                "list_files" => blocking(move || self.list(call.arguments()?, call.max_tokens)).await,
                // Not a tool here, but what the history resource calls.
                "git_log" => git::log(&self, call.arguments()?, call.max_tokens).await,
                _ => blocking(move || self.change(call)).await,
            }
        })
    }
}
