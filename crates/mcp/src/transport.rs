//! The ways to reach a server outside this process.

pub mod http;
pub mod login;
pub mod process;
pub mod stdio;
mod tokens;

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use capstan_settings::{Durability, replace_file};

/// Like [`replace_file`], in a folder that only the user can open.
pub fn write_private(path: &Path, bytes: &[u8], durability: Durability) -> io::Result<()> {
    make_folder_of(path)?;
    replace_file(path, bytes, durability)
}

fn make_folder_of(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))
}
