//! Copies of folders, for backends without overlays. File systems that can share blocks do.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::error::{At, Result};

/// Keeps the modification time, which build tools go by.
pub(super) fn copy_file(from: &Path, to: &Path, about: &Metadata) -> io::Result<()> {
    let _ = fs::remove_file(to);
    fs::copy(from, to)?;
    File::open(to)?.set_modified(about.modified()?)
}

/// Copies the paths that `wanted` accepts. With `moved`, links into its first folder come to point into its second.
pub(super) fn copy(
    from: &Path,
    to: &Path,
    wanted: &dyn Fn(&Path) -> bool,
    moved: Option<(&Path, &Path)>,
) -> Result<()> {
    let mut queue = vec![(from.to_owned(), to.to_owned())];
    while let Some((from, to)) = queue.pop() {
        let copied = from.symlink_metadata().and_then(|about| {
            if about.is_dir() {
                fs::create_dir_all(&to)?;
                let entries = from.read_dir()?.flatten().map(|entry| (entry.path(), to.join(entry.file_name())));
                queue.extend(entries.filter(|(path, _)| wanted(path)));
            } else if about.is_symlink() {
                let target = from.read_link()?;
                let new = moved.and_then(|(old, new)| Some(new.join(target.strip_prefix(old).ok()?)));
                symlink(new.unwrap_or(target), &to)?;
            } else if about.is_file() {
                copy_file(&from, &to, &about)?;
            }
            Ok(())
        });
        match copied {
            // The user may be building there, and some files are not theirs to read.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {}
            other => other.at(&to)?,
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub(super) struct Size {
    pub entries: u64,
    pub bytes: u64,
}

/// What a copy of `folder` would leave of `room`, if it fits.
pub(super) fn room_after(folder: &Path, mut room: Size) -> Option<Size> {
    let mut queue = vec![folder.to_owned()];
    while let Some(folder) = queue.pop() {
        for entry in folder.read_dir().ok()? {
            let entry = entry.ok()?;
            let about = entry.metadata().ok()?;
            room = Size { entries: room.entries.checked_sub(1)?, bytes: room.bytes.checked_sub(about.len())? };
            queue.extend(about.is_dir().then(|| entry.path()));
        }
    }
    Some(room)
}

/// Makes real folders down to `depth`, and links to what is below.
pub(super) fn link(from: &Path, to: &Path, depth: usize) -> Result<()> {
    match from.read_dir() {
        Ok(entries) if depth > 0 => {
            fs::create_dir(to).at(to)?;
            entries.flatten().try_for_each(|entry| link(&entry.path(), &to.join(entry.file_name()), depth - 1))
        }
        _ if from.exists() => symlink(from, to).at(to),
        _ => Ok(()),
    }
}
