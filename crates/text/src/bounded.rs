//! Reads an input whole, unless it is too large or would never end.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// Everything in `source`, which may be a pipe. Past `most` bytes the error is of the kind `FileTooLarge`.
pub fn read_bounded(source: impl Read, most: u64) -> io::Result<Vec<u8>> {
    fill(Vec::new(), source, most)
}

/// A file that a person named, which may be a pipe.
pub fn read_named(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    read_bounded(File::open(path)?, most)
}

/// A file that was found rather than named. A repository could have linked its name to a pipe or a device.
pub fn read_file(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    match path.metadata()? {
        file if !file.is_file() => Err(io::Error::other("it is not a file")),
        file if file.len() > most => Err(too_large(most)),
        // The length proves nothing: files under /proc claim to be empty.
        file => fill(Vec::with_capacity(file.len() as usize + 1), File::open(path)?, most),
    }
}

fn fill(mut bytes: Vec<u8>, source: impl Read, most: u64) -> io::Result<Vec<u8>> {
    let length = source.take(most + 1).read_to_end(&mut bytes)?;
    if length as u64 > most { Err(too_large(most)) } else { Ok(bytes) }
}

fn too_large(most: u64) -> io::Error {
    let limit = match most.trailing_zeros() {
        20.. => format!("{} MiB", most >> 20),
        10.. => format!("{} KiB", most >> 10),
        _ => format!("{most} bytes"),
    };
    io::Error::new(ErrorKind::FileTooLarge, format!("it is over {limit}"))
}
