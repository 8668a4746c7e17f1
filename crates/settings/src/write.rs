//! Writes the small files that Capstan keeps for a user.

use std::io::{self, Write};
use std::path::Path;

/// Readers see the file change in one step, and only its owner can read it. Its folder must exist.
pub fn replace_file(path: &Path, bytes: &[u8], durability: Durability) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    if durability == Durability::Synced {
        file.as_file().sync_all()?;
    }
    Ok(file.persist(path).map(drop)?)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// A power cut leaves the old bytes or the new ones.
    Synced,
    /// For what can be made again.
    Cache,
}
