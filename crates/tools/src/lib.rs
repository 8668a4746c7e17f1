//! The built-in MCP servers: `files`, `search` and `shell`. They keep no state between calls.

mod cut;
mod definitions;
mod edit;
mod failure;
mod files;
mod search;
mod server;
mod shell;
mod transport;

use std::path::PathBuf;
use std::sync::Arc;

use capstan_sandbox::Sandbox;
use capstan_text::DenyList;

pub use definitions::skills::skills;
pub use server::Server;
pub use transport::{Error, serve_http, serve_stdio};

/// Reads, lists and changes the files under `root`, which need not exist yet.
pub fn files(root: PathBuf, deny: DenyList) -> Server {
    files_mounted_at(root.clone(), root, deny)
}

/// Like [`files`], where commands see `root` at `mount`: an absolute path from their output names the same file here.
pub fn files_mounted_at(root: PathBuf, mount: PathBuf, deny: DenyList) -> Server {
    Server::new("files", definitions::FILES, files::Files::new(root, mount, deny))
}

/// Searches the files under the root of `grep`, which need not exist yet.
pub fn search(grep: capstan_grep::Grep, index: capstan_index::Index) -> Server {
    Server::new("search", definitions::SEARCH, search::Searcher { grep, index })
}

/// Runs commands in `sandbox`.
pub fn shell(sandbox: Arc<Sandbox>) -> Server {
    Server::new("shell", definitions::SHELL, shell::Shell(sandbox))
}
