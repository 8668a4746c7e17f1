//! One file's contents and mode: reading them in named chunks, and writing them out again.

use std::fs::File;
use std::io::{Cursor, Read, Write};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Timespec, Timestamps};
use serde::{Deserialize, Serialize};

use crate::error::{At, Result};
use crate::folder::{Folder, kind, present};
use crate::path::Rel;
use crate::stamp::Stamp;

pub(crate) const CHUNK: u64 = 2 << 20;
const KIND: u32 = 0o170_000;
const SYMLINK: u32 = 0o120_000;

pub(crate) type Id = [u8; 16];
/// Receives each chunk under its name.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(Id, &[u8]) -> Result<()>;
/// What a path holds, if anything.
pub(crate) type State = Option<Entry>;

/// Up to one chunk, `id` names the bytes. Above, it names the list of their chunks' names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Blob {
    pub id: Id,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub mode: u32,
    pub blob: Blob,
}

impl Entry {
    pub fn is_link(&self) -> bool {
        self.mode & KIND == SYMLINK
    }

    /// Git knows three modes.
    pub fn git_mode(&self) -> &'static str {
        match (self.is_link(), self.mode & 0o100 != 0) {
            (true, _) => "120000",
            (false, true) => "100755",
            (false, false) => "100644",
        }
    }
}

pub(crate) fn id_of(bytes: &[u8]) -> Id {
    let mut id = Id::default();
    id.copy_from_slice(&blake3::hash(bytes).as_bytes()[..16]);
    id
}

/// An open regular file, or a symlink's target.
pub(crate) struct Source {
    pub stamp: Stamp,
    reader: Box<dyn Read>,
}

impl Source {
    pub fn open(parent: &Folder, name: &[u8]) -> rustix::io::Result<Option<Self>> {
        let Some(stat) = present(parent.stat(name))? else { return Ok(None) };
        present(match kind(&stat) {
            FileType::Symlink => fs::readlinkat(parent, name, Vec::new())
                .map(|target| Self { stamp: Stamp::of(&stat), reader: Box::new(Cursor::new(target.into_bytes())) }),
            FileType::RegularFile => parent.file(name).map(|(file, stat)| {
                let stamp = Stamp::of(&stat);
                // A file that keeps growing must not keep us reading.
                Self { stamp, reader: Box::new(file.take(stamp.size)) }
            }),
            _ => return Ok(None),
        })
    }

    pub fn at(root: &Folder, path: &Rel) -> Result<Option<Self>> {
        let Some(parent) = present(root.around(path)).at(path)? else { return Ok(None) };
        Self::open(&parent, path.name()).at(path)
    }

    pub fn read(mut self, path: &Rel, copy: &mut dyn Write, sink: Sink<'_>) -> Result<Entry> {
        let mode = if self.stamp.mode & KIND == SYMLINK { SYMLINK } else { self.stamp.mode };
        Ok(Entry { mode, blob: split(path, &mut self.reader, self.stamp.size, copy, sink)? })
    }
}

/// What `path` holds now. A folder or a special file counts as nothing.
pub(crate) fn look(root: &Folder, path: &Rel, sink: Sink<'_>) -> Result<State> {
    Source::at(root, path)?.map(|source| source.read(path, &mut std::io::sink(), sink)).transpose()
}

pub(crate) fn split(
    path: &Rel,
    reader: &mut dyn Read,
    expected: u64,
    copy: &mut dyn Write,
    sink: Sink<'_>,
) -> Result<Blob> {
    let mut chunk = Vec::with_capacity(expected.min(CHUNK) as usize);
    let (mut ids, mut size) = (Vec::new(), 0);
    loop {
        chunk.clear();
        let length = reader.take(CHUNK).read_to_end(&mut chunk).at(path)? as u64;
        if length > 0 || ids.is_empty() {
            let id = id_of(&chunk);
            copy.write_all(&chunk).at(path)?;
            sink(id, &chunk)?;
            ids.push(id);
            size += length;
        }
        if length < CHUNK {
            break;
        }
    }
    if let [id] = ids[..] {
        return Ok(Blob { id, size });
    }
    let id = id_of(ids.as_flattened());
    sink(id, ids.as_flattened())?;
    Ok(Blob { id, size })
}

/// Makes `path` in its folder `parent`: a new file or symlink, with what `fill` writes.
pub(crate) fn create<T>(
    parent: &Folder,
    path: &Rel,
    mode: u32,
    modified: Option<Timespec>,
    fill: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<(T, Option<File>)> {
    let name = path.name();
    let made = if mode & KIND == SYMLINK {
        let mut target = Vec::new();
        let filled = fill(&mut target)?;
        fs::symlinkat(target, parent, name).at(path)?;
        (filled, None)
    } else {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(fs::openat(parent, name, flags, permissions(0o600)).at(path)?);
        let filled = fill(&mut file)?;
        fs::fchmod(&file, permissions(mode)).at(path)?;
        (filled, Some(file))
    };
    if let Some(time) = modified {
        set_modified(parent, name, time).at(path)?;
    }
    Ok(made)
}

pub(crate) fn set_modified(parent: &Folder, name: &[u8], time: Timespec) -> rustix::io::Result<()> {
    fs::utimensat(parent, name, &Timestamps { last_access: time, last_modification: time }, AtFlags::SYMLINK_NOFOLLOW)
}

pub(crate) fn permissions(mode: u32) -> Mode {
    Mode::from_raw_mode((mode & 0o7777) as _)
}
