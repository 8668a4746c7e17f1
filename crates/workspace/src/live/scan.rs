//! Keeps the live state up to date, by rescanning only what the watcher names.

use std::collections::BTreeSet;

use rustix::fs::Stat;
use rustix::io::Errno;

use super::{Known, Live};
use crate::content::{Entry, Source};
use crate::error::{At, Result};
use crate::folder::{Folder, present};
use crate::path::Rel;
use crate::rules::{Scope, sets_rules};
use crate::stamp::Stamp;
use crate::store::Store;
use crate::tree::Edits;
use crate::walk::{Visitor, Walk};
use crate::watch::Watcher;

/// A write through a link elsewhere raises no event here, so up to this many hard links get a `stat` at each scan.
const MAX_LINKED: usize = 64;

impl Live {
    /// Brings `pending` up to date, and stores the new contents.
    pub fn scan(&mut self, store: &Store, edits: &Edits, everything: bool) -> Result<()> {
        let named = self.watcher.get_or_insert_with(Watcher::new).drain();
        let partial = named.is_some() && self.scans > 0 && !everything;
        let mut dirty = BTreeSet::new();
        for path in named.into_iter().flatten() {
            // A write through a memory map may leave the times alone.
            self.files.entry(path.clone()).and_modify(|known| known.stamp.racy = true);
            dirty.insert(if sets_rules(path.name()) { path.parent() } else { path });
        }
        dirty.extend(self.linked.iter().cloned());
        if partial && dirty.is_empty() {
            return Ok(());
        }
        Scan { live: self, store, edits, new_link: false }.run(if partial {
            dirty
        } else {
            BTreeSet::from([Rel::default()])
        })
    }
}

struct Scan<'a> {
    live: &'a mut Live,
    store: &'a Store,
    edits: &'a Edits,
    new_link: bool,
}

impl Scan<'_> {
    fn run(&mut self, dirty: BTreeSet<Rel>) -> Result<()> {
        let root = Folder::open(&self.live.root).at(&self.live.root)?;
        if !dirty.contains(&Rel::default()) {
            for path in dirty.iter().filter(|path| !path.parents().any(|parent| dirty.contains(&parent))) {
                self.rescan(&root, path)?;
            }
            // The other name of a new hard link may be in the tree too.
            if !self.new_link {
                return Ok(());
            }
        }
        self.rescan(&root, &Rel::default())
    }

    fn rescan(&mut self, root: &Folder, path: &Rel) -> Result<()> {
        let (folder, bounds) = (self.live.root.clone(), self.live.bounds.clone());
        let scope = self.live.scopes.get(&path.parent()).cloned();
        for stale in path.within(&self.live.scopes).cloned().collect::<Vec<_>>() {
            self.live.scopes.remove(&stale);
        }
        self.live.scans += 1;
        match scope {
            _ if path.is_root() => Walk::new(&folder, &bounds, self).all(root)?,
            Some(scope) => {
                if let Some(parent) = present(root.around(path)).at(path)? {
                    Walk::new(&folder, &bounds, self).entry(&parent, path.clone(), &scope)?;
                }
            }
            None => return Ok(()),
        }
        let files = &self.live.files;
        let gone: Vec<Rel> = path.within(files).filter(|path| files[*path].seen != self.live.scans).cloned().collect();
        for path in gone {
            self.live.linked.remove(&path);
            // A file that has been put on the deny list since the start is out of sight, not deleted.
            if bounds.allows(&path) {
                self.replace(&path, None);
            } else {
                self.live.files.remove(&path);
            }
        }
        Ok(())
    }

    fn replace(&mut self, path: &Rel, now: Option<Known>) {
        let was = match now {
            Some(known) => self.live.files.insert(path.clone(), known),
            None => self.live.files.remove(path),
        };
        let was = was.map(|known| known.entry);
        if was != now.map(|known| known.entry) {
            self.live.pending.entry(path.clone()).or_insert(was);
        }
    }
}

impl Visitor for Scan<'_> {
    fn keeps(&mut self, path: &Rel, _: &Scope) -> Result<bool> {
        Ok(self.live.keeps(path, self.edits))
    }

    fn shuns(&self, path: &Rel) -> bool {
        self.live.shuns(path)
    }

    fn excludes(&mut self, path: &Rel, _: &Folder) -> Option<Vec<u8>> {
        self.live.repositories.get(path).cloned()
    }

    fn entering(&mut self, path: &Rel) {
        if let Some(watcher) = &mut self.live.watcher {
            watcher.watch(&self.live.root, path);
        }
    }

    fn folder(&mut self, path: &Rel, _: &Stat, scope: &Scope) {
        self.live.scopes.insert(path.clone(), scope.clone());
    }

    fn file(&mut self, path: Rel, stat: &Stat, parent: &Folder) -> Result<()> {
        let (stamp, seen, live) = (Stamp::of(stat), self.live.scans, &mut *self.live);
        if stat.st_nlink == 1 {
            live.linked.remove(&path);
        } else if live.linked.len() < MAX_LINKED {
            self.new_link |= live.linked.insert(path.clone());
        }
        if let Some(known) = live.files.get_mut(&path) {
            known.seen = seen;
            if known.stamp.vouches_for(&stamp) {
                return Ok(());
            }
            if !live.in_place
                && stamp.size == 0
                && known.stamp.size > 0
                && !known.stamp.racy
                && known.stamp.modified == stamp.modified
            {
                live.hollow.push(path.clone());
            }
        }
        let now = match Source::open(parent, path.name()) {
            Ok(Some(source)) => {
                let stamp = source.stamp;
                let entry =
                    source.read(&path, &mut std::io::sink(), &mut |id, chunk| self.store.put_chunk(id, chunk))?;
                Some(Known { entry, stamp, seen })
            }
            // Replaced under our hands, so there is an event for it already.
            Ok(None) | Err(Errno::INVAL) => None,
            // All that can be known of an unreadable file is its mode.
            Err(Errno::ACCESS | Errno::PERM) => {
                live.state(&path).map(|entry| Known { entry: Entry { mode: stamp.mode, ..entry }, stamp, seen })
            }
            Err(error) => return Err(error).at(&path),
        };
        self.replace(&path, now);
        Ok(())
    }

    fn ignored(&mut self, path: Rel, _: &Stat) {
        if !self.live.ignored.contains_key(&path) {
            self.live.ignored.insert(path.clone(), false);
            self.live.newly_ignored.push(path);
        }
    }

    fn denied(&mut self, path: Rel) {
        self.live.denied.insert(path);
    }

    fn closed(&mut self, path: Rel, _: &Stat) {
        let seen = self.live.scans;
        for path in path.within(&self.live.files).cloned().collect::<Vec<_>>() {
            self.live.files.entry(path).and_modify(|known| known.seen = seen);
        }
    }
}
