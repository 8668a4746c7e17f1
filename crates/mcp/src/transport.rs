//! The ways to reach a server outside this process.

pub mod http;
pub mod login;
pub mod process;
pub mod stdio;
mod tokens;

use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

/// Only the user can read the file, and readers see it change in one step.
pub fn write_private(path: &Path, bytes: &[u8], durable: bool) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(make_folder_of(path)?)?;
    file.write_all(bytes)?;
    if durable {
        file.as_file().sync_all()?;
    }
    Ok(file.persist(path).map(drop)?)
}

fn make_folder_of(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().unwrap_or(path);
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).map(|()| folder)
}
