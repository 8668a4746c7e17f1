//! Replaces or removes a file so that a crash leaves the old state or the new one, and nothing beside it.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;

use cap_std::fs::{Dir, Metadata, MetadataExt};
use rustix::fs::{Mode, OFlags};

use super::paths::Place;

pub fn write(place: &Place, bytes: &[u8], digest: &str) -> io::Result<()> {
    let (parent, name) = split(&place.path);
    let folder = make_folder(&place.root, parent)?;
    // Named after the change, so that repeating one that a crash interrupted clears what it left.
    let staged = format!(".capstan-{}", capstan_text::digest(format!("{digest}{name}").as_bytes()));
    let _ = folder.remove_file(&staged);
    let old = place.metadata.as_ref();
    let written = stage(&folder, &staged, bytes, old).and_then(|()| folder.rename(&staged, &folder, name));
    if written.is_err() {
        let _ = folder.remove_file(&staged);
    }
    written.and_then(|()| sync(&folder))
}

pub fn remove(place: &Place) -> io::Result<()> {
    let (parent, name) = split(&place.path);
    let folder = place.root.open_dir(parent)?;
    folder.remove_file(name)?;
    sync(&folder)
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or((".", path))
}

fn make_folder(root: &Dir, path: &str) -> io::Result<Dir> {
    if !root.exists(path) {
        root.create_dir_all(path)?;
        for above in Path::new(path).ancestors().skip(1) {
            sync(&root.open_dir(Path::new(".").join(above))?)?;
        }
    }
    root.open_dir(path)
}

fn sync(folder: &Dir) -> io::Result<()> {
    // The handle that cap-std holds only names the folder, and cannot be synced.
    File::from(rustix::fs::openat(folder, ".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?).sync_all()
}

/// Leaves the complete, synced file at `name`.
fn stage(folder: &Dir, name: &str, bytes: &[u8], old: Option<&Metadata>) -> io::Result<()> {
    let create = |name: &str, flags: OFlags| {
        // A replacement is private until it has the old file's mode; a new file follows the umask.
        let mode = Mode::from_raw_mode(if old.is_some() { 0o600 } else { 0o666 });
        rustix::fs::openat(folder, name, flags | OFlags::WRONLY | OFlags::CLOEXEC, mode).map(File::from)
    };
    // A file that has no name yet vanishes with a killed process. Not every file system offers one.
    #[cfg(target_os = "linux")]
    if let Ok(file) = create(".", OFlags::TMPFILE) {
        fill(&file, bytes, old)?;
        let handle = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
        if rustix::fs::linkat(rustix::fs::CWD, handle, folder, name, rustix::fs::AtFlags::SYMLINK_FOLLOW).is_ok() {
            return Ok(());
        }
    }
    fill(&create(name, OFlags::CREATE | OFlags::EXCL)?, bytes, old)
}

fn fill(mut file: &File, bytes: &[u8], old: Option<&Metadata>) -> io::Result<()> {
    file.write_all(bytes)?;
    if let Some(old) = old {
        // Only root may give a file away; anyone else keeps the group if they can. A new owner clears set-id bits, so
        // the mode comes second.
        let _ = fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
        file.set_permissions(Permissions::from_mode(old.mode() & 0o7777))?;
    }
    file.sync_all()
}
