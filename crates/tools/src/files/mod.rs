//! The `files` server.

mod atomic;
mod change;
mod paths;
mod read;
mod resources;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use capstan_text::DenyList;
use futures::future::BoxFuture;
use rmcp::model::{Resource, ResourceTemplate};

use crate::server::{Call, Outcome, Tools, blocking};

pub struct Files {
    root: PathBuf,
    /// Where commands see `root`.
    mount: PathBuf,
    deny: DenyList,
    /// Held from reading a file to replacing it, so that two edits at once both land.
    changing: Mutex<()>,
}

impl Files {
    pub fn new(root: PathBuf, mount: PathBuf, deny: DenyList) -> Self {
        Self { root, mount, deny, changing: Mutex::new(()) }
    }
}

impl Tools for Files {
    fn call(self: Arc<Self>, mut call: Call) -> BoxFuture<'static, Outcome> {
        Box::pin(async move {
            match call.tool.name {
                "read_file" => self.read(call.arguments()?, call.max_tokens).await,
                "list_files" => blocking(move || self.list(call.arguments()?, call.max_tokens)).await,
                _ => blocking(move || self.change(call)).await,
            }
        })
    }

    fn resources(&self) -> (Vec<Resource>, Vec<ResourceTemplate>) {
        resources::all()
    }

    fn read_resource(self: Arc<Self>, uri: &str, max_tokens: usize) -> Option<BoxFuture<'static, Outcome>> {
        resources::read(self, uri, max_tokens)
    }
}
