//! How anything reaches the cache's folder: whole or not at all, private, and under a checksum.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Raise this when terms, tallies or a layout change: what was stored before then counts as damaged.
const FORMAT: u64 = 1;

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_allocvec(value).unwrap_or_default();
    bytes.extend(xxh3_64_with_seed(&bytes, FORMAT).to_le_bytes());
    bytes
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    let (body, checksum) = bytes.split_last_chunk()?;
    (xxh3_64_with_seed(body, FORMAT).to_le_bytes() == *checksum).then(|| postcard::from_bytes(body).ok())?
}

/// Nothing is synced: what a power cut tears fails its checksum, and is made again.
pub fn write(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(folder.join(name))?;
    Ok(())
}

/// Under a name that other bytes never have, so that writers need no lock.
pub fn add(folder: &Path, bytes: &[u8]) -> io::Result<()> {
    write(folder, &capstan_text::digest(bytes), bytes)
}

/// The finished files, in order.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let finished = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut files: Vec<PathBuf> = finished.map(|entry| entry.path()).collect();
    files.sort();
    files
}
