//! Keeps build tools honest. They trust modification times, and their caches are shared with the checkout.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, Timespec, unlinkat};

use crate::apply::{Write, Writer};
use crate::capture::By;
use crate::content::{self, set_modified};
use crate::error::{At, Result};
use crate::folder::{Folder, present};
use crate::live::Live;
use crate::path::Rel;
use crate::stamp::Stamp;
use crate::start::{Start, copy_loose};
use crate::store::Note;
use crate::tree::Edit;
use crate::workspace::Workspace;
use crate::worktree::remove_folder;

impl Workspace {
    /// Before a check: makes every file that a cache may know in another version newer than that cache.
    /// Also reads every stamp, so a change that no watcher saw shows in the next capture's tree.
    pub fn freshen(&mut self) -> Result<()> {
        self.with_live(|this, live| {
            this.scan(live, true)?;
            this.record(live, By::Others)?;
            let mut stale = this.store.all::<()>(Note::Touched)?;
            if !this.place.in_place {
                let start = Start::load(&this.store, &this.place)?;
                let stamps = start.files.iter().map(|(path, (_, stamp))| (path, stamp)).chain(&start.loose);
                stale.extend(
                    stamps.filter(|(path, stamp)| this.has_moved(path, stamp)).map(|(path, _)| (path.clone(), ())),
                );
            }
            let (root, now) = (this.open_folder()?, now());
            for path in stale.keys() {
                present(root.around(path).and_then(|parent| set_modified(&parent, path.name(), now))).at(path)?;
                forget_bytecode(&root, path, live);
            }
            Ok(())
        })
    }

    /// Writes the start tree, and the checkout's loose ignored files, to a new or empty folder.
    pub fn copy_start(&self, into: &Path) -> Result<()> {
        let start = Start::load(&self.store, &self.place)?;
        let touched: BTreeMap<Rel, ()> = self.store.all(Note::Touched)?;
        std::fs::create_dir_all(into).at(into)?;
        let (root, now) = (start.lay_out(into)?, now());
        for (path, (entry, stamp)) in start.files.iter().filter(|(path, _)| !self.place.deny.denies(path.path(), false))
        {
            let time = if touched.contains_key(path) || self.has_moved(path, stamp) { now } else { stamp.modified() };
            let parent = root.around(path).at(path)?;
            content::create(&parent, path, entry.mode, Some(time), |to| self.store.copy(entry.blob, to, path))?;
        }
        let checkout = Folder::open(&self.place.checkout).at(&self.place.checkout)?;
        let mut loose = start.loose.keys().filter(|path| !self.place.deny.denies(path.path(), false));
        loose.try_for_each(|path| copy_loose(&checkout, &root, path))
    }

    /// Like [`Self::copy_start`], with the task's changes: what a merge would give the user, and nothing else.
    pub fn copy_delivered(&self, into: &Path) -> Result<()> {
        self.copy_start(into)?;
        let (root, edits) = (Folder::open(into).at(into)?, self.edits_of(&self.tree)?);
        let write = |(path, edit): (&Rel, &Edit)| Write { path: path.clone(), from: edit.before, to: edit.after };
        let writes: Vec<Write> = edits.iter().map(write).collect();
        Writer::new(into, &self.store, &self.place.task, &BTreeMap::new())?.apply(&writes)?;
        // Tests may ask git, and the sandbox lets them only if this still names the checkout's repository.
        copy_loose(&self.open_folder()?, &root, &Rel(b".git".into())).or(Ok(()))
    }

    /// Clears [`crate::Place::apart`] of whatever an earlier check left there, and returns it.
    pub fn fresh_folder(&self) -> Result<PathBuf> {
        remove_folder(&self.place.apart()).map(|()| self.place.apart())
    }

    /// Whether the checkout's file may differ from what it was at the start, or may have in between.
    fn has_moved(&self, path: &Rel, stamp: &Stamp) -> bool {
        !rustix::fs::lstat(self.place.checkout.join(path)).is_ok_and(|stat| stamp.vouches_for(&Stamp::of(&stat)))
    }
}

/// Python compares only the size and the second, so it misses a quick edit of the same length.
pub(crate) fn forget_bytecode(root: &Folder, path: &Rel, live: &Live) {
    let Some(stem) = path.name().strip_suffix(b"py").filter(|stem| stem.ends_with(b".")) else { return };
    let cache = path.parent().join(b"__pycache__");
    let Ok(folder) = root.descend(&cache) else { return };
    for name in folder.names().unwrap_or_default() {
        if name.starts_with(stem) && name.ends_with(b".pyc") && live.state(&cache.join(&name)).is_none() {
            let _ = unlinkat(&folder, name, AtFlags::empty());
        }
    }
    // Left behind, it would keep a folder alive that an undo should remove.
    if !live.folders.contains_key(&path.parent()) {
        let _ = root.around(&cache).and_then(|parent| unlinkat(parent, cache.name(), AtFlags::REMOVEDIR));
    }
}

/// The kernel's own "now" lags by up to a tick, and could fall before a build that has just ended.
fn now() -> Timespec {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Timespec { tv_sec: now.as_secs() as i64, tv_nsec: now.subsec_nanos() as _ }
}
