//! Checksums on everything that is stored, so that damage never passes for an absence of matches.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Raise this when anything stored changes its meaning: older files then count as damaged.
const FORMAT: u64 = 1;

/// `place` tells apart records that could be mistaken for each other.
fn checksum(record: &[u8], place: usize) -> [u8; 4] {
    (xxhash_rust::xxh3::xxh3_64_with_seed(record, FORMAT << 32 | place as u64) as u32).to_le_bytes()
}

pub fn damage() -> io::Error {
    io::ErrorKind::InvalidData.into()
}

pub fn append(file: &mut Vec<u8>, record: &[u8]) {
    let checksum = checksum(record, file.len());
    file.extend_from_slice(record);
    file.extend(checksum);
}

pub fn append_value(file: &mut Vec<u8>, value: &impl Serialize) -> io::Result<()> {
    append(file, &postcard::to_stdvec(value).map_err(io::Error::other)?);
    Ok(())
}

/// The record that was appended at `place`.
pub fn open(sealed: &[u8], place: usize) -> io::Result<&[u8]> {
    let (record, stored) = sealed.split_last_chunk().ok_or_else(damage)?;
    if *stored == checksum(record, place) { Ok(record) } else { Err(damage()) }
}

pub fn open_value<T: DeserializeOwned>(sealed: &[u8], place: usize) -> io::Result<T> {
    postcard::from_bytes(open(sealed, place)?).map_err(|_| damage())
}
