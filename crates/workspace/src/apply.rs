//! Changes a set of files, all or none: new contents are written aside first, then moved into place.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Gid, Uid};
use rustix::io::Errno;

use crate::content::{self, State, look, permissions};
use crate::error::{At, Error, Result};
use crate::folder::{Folder, kind, present};
use crate::path::{Rel, is_git};
use crate::store::Store;
use crate::walk::STAGING;

#[derive(Clone)]
pub(crate) struct Write {
    pub path: Rel,
    pub from: State,
    pub to: State,
}

pub(crate) struct Writer<'a> {
    root: Folder,
    store: &'a Store,
    staging: Rel,
    /// Folders that stay when empty, and the modes to make them with again.
    folders: &'a BTreeMap<Rel, u32>,
}

impl<'a> Writer<'a> {
    pub fn new(root: &Path, store: &'a Store, task: &str, folders: &'a BTreeMap<Rel, u32>) -> Result<Self> {
        Ok(Self { root: Folder::open(root).at(root)?, store, staging: Rel(format!("{STAGING}{task}").into()), folders })
    }

    /// Fails with a conflict unless every path still holds its `from`.
    pub fn apply(&self, writes: &[Write]) -> Result<()> {
        let mut done = Vec::new();
        let result = if writes.is_empty() { Ok(()) } else { self.attempt(writes, &mut done) };
        if result.is_err() && !done.is_empty() {
            let back: Vec<_> =
                done.iter().map(|write| Write { path: write.path.clone(), from: write.to, to: write.from }).collect();
            let _ = self.attempt(&back, &mut Vec::new());
        }
        self.clear_staging();
        result
    }

    fn attempt<'w>(&self, writes: &'w [Write], done: &mut Vec<&'w Write>) -> Result<()> {
        let staging = self.stage(writes)?;
        // As late as can be, so that an edit made meanwhile is not overwritten.
        let conflicts = self.conflicts(writes)?;
        if !conflicts.is_empty() {
            return Err(Error::Conflict(conflicts));
        }
        for write in writes.iter().filter(|write| write.to.is_none()) {
            let parent = self.root.around(&write.path).at(&write.path)?;
            fs::unlinkat(&parent, write.path.name(), AtFlags::empty()).at(&write.path)?;
            done.push(write);
        }
        for (number, write) in writes.iter().enumerate().filter(|(_, write)| write.to.is_some()) {
            let parent = self.make_parents(&write.path).at(&write.path)?;
            remove_empty(&parent, write.path.name()).at(&write.path)?;
            fs::renameat(&staging, number.to_string(), &parent, write.path.name()).at(&write.path)?;
            done.push(write);
        }
        writes.iter().filter(|write| write.to.is_none()).for_each(|write| self.prune(&write.path));
        let parents: BTreeSet<Rel> =
            writes.iter().flat_map(|write| write.path.parents()).chain([Rel::default()]).collect();
        for folder in parents.iter().filter_map(|path| self.root.descend(path).ok()) {
            // Some file systems cannot sync a folder.
            let _ = fs::fsync(folder);
        }
        Ok(())
    }

    fn stage(&self, writes: &[Write]) -> Result<Folder> {
        self.clear_staging();
        fs::mkdirat(&self.root, self.staging.name(), permissions(0o700)).at(&self.staging)?;
        let staging = self.root.child(self.staging.name()).at(&self.staging)?;
        for (number, write) in writes.iter().enumerate() {
            let Some(entry) = write.to else { continue };
            let name = self.staging.join(number.to_string().as_bytes());
            let ((), file) =
                content::create(&staging, &name, entry.mode, None, |to| self.store.copy(entry.blob, to, &write.path))?;
            let old = self.root.around(&write.path).and_then(|parent| parent.stat(write.path.name()));
            self.hand_over(&staging, name.name(), old.ok());
            if let Some(file) = file {
                // A change of owner clears the set-id bits.
                fs::fchmod(&file, permissions(entry.mode)).at(&write.path)?;
                fs::fsync(file).at(&write.path)?;
            }
        }
        Ok(staging)
    }

    /// Gives something new the owner of what it replaces, else the root's. That matters, and works, when we are root.
    fn hand_over(&self, parent: &Folder, name: &[u8], old: Option<fs::Stat>) {
        if let Some(like) = old.or_else(|| fs::fstat(&self.root).ok()) {
            let (user, group) = (Uid::from_raw(like.st_uid), Gid::from_raw(like.st_gid));
            let _ = fs::chownat(parent, name, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW);
        }
    }

    pub fn clear_staging(&self) {
        let Ok(staging) = self.root.child(self.staging.name()) else { return };
        for name in staging.names().unwrap_or_default() {
            let _ = fs::unlinkat(&staging, name, AtFlags::empty());
        }
        let _ = fs::unlinkat(&self.root, self.staging.name(), AtFlags::REMOVEDIR);
    }

    /// The paths that do not hold their `from`, or have something in the way.
    pub fn conflicts(&self, writes: &[Write]) -> Result<Vec<String>> {
        let removed: BTreeSet<&Rel> =
            writes.iter().filter(|write| write.to.is_none()).map(|write| &write.path).collect();
        let mut conflicts = Vec::new();
        for Write { path, from, to } in writes {
            let is_clear = !path.names().any(|name| is_git(name) || name == b"..")
                && self.holds(path, *from)?
                && (from.is_some() || to.is_none() || self.has_room(path, &removed).at(path)?);
            if !is_clear {
                conflicts.push(path.text());
            }
        }
        Ok(conflicts)
    }

    fn holds(&self, path: &Rel, state: State) -> Result<bool> {
        match look(&self.root, path, &mut |_, _| Ok(())) {
            // An unreadable file was captured by its mode alone.
            Err(Error::Io { source, .. }) if source.kind() == std::io::ErrorKind::PermissionDenied => {
                let stat = self.root.around(path).and_then(|parent| parent.stat(path.name())).at(path)?;
                let stamp = crate::stamp::Stamp::of(&stat);
                Ok(state.is_some_and(|entry| (entry.mode, entry.blob.size) == (stamp.mode, stamp.size)))
            }
            found => Ok(found? == state),
        }
    }

    /// Whether a new file fits at `path` once `removed` are gone.
    fn has_room(&self, path: &Rel, removed: &BTreeSet<&Rel>) -> rustix::io::Result<bool> {
        let (mut folder, mut at) = (self.root.child(b".")?, Rel::default());
        for name in path.names() {
            at = at.join(name);
            match present(folder.stat(name))? {
                None => return Ok(true),
                Some(stat) if kind(&stat) == FileType::Directory => folder = folder.child(name)?,
                Some(_) => return Ok(removed.contains(&at)),
            }
        }
        empties(&folder, path, removed)
    }

    fn make_parents(&self, path: &Rel) -> rustix::io::Result<Folder> {
        let (mut folder, mut at) = (self.root.child(b".")?, Rel::default());
        for name in path.parent().names() {
            at = at.join(name);
            match fs::mkdirat(&folder, name, permissions(0o777)) {
                Ok(()) => {
                    self.hand_over(&folder, name, None);
                    if let Some(mode) = self.folders.get(&at) {
                        fs::fchmod(folder.child(name)?, permissions(mode | 0o700))?;
                    }
                }
                Err(Errno::EXIST) => {}
                Err(error) => return Err(error),
            }
            folder = folder.child(name)?;
        }
        Ok(folder)
    }

    /// Removes the folders above a deleted file for as long as they are empty and ours.
    fn prune(&self, path: &Rel) {
        let _ = path.parents().take_while(|folder| !self.folders.contains_key(folder)).try_for_each(|folder| {
            present(
                self.root.around(&folder).and_then(|parent| fs::unlinkat(parent, folder.name(), AtFlags::REMOVEDIR)),
            )
            .map(drop)
        });
    }
}

/// Whether only folders are left below `path` once `removed` are gone.
fn empties(folder: &Folder, path: &Rel, removed: &BTreeSet<&Rel>) -> rustix::io::Result<bool> {
    for name in folder.names()? {
        let below = path.join(&name);
        let goes = match present(folder.child(&name))? {
            Some(child) => empties(&child, &below, removed)?,
            None => removed.contains(&below),
        };
        if !goes {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Removes `name` if it is a folder with nothing but folders in it. Fails if it holds more.
fn remove_empty(parent: &Folder, name: &[u8]) -> rustix::io::Result<()> {
    let Some(folder) = present(parent.child(name))? else { return Ok(()) };
    folder.names()?.iter().try_for_each(|name| remove_empty(&folder, name))?;
    fs::unlinkat(parent, name, AtFlags::REMOVEDIR)
}
