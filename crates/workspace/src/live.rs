//! What the workspace holds right now.

mod scan;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::content::{Blob, Entry, State};
use crate::error::Result;
use crate::folder::Folder;
use crate::path::Rel;
use crate::place::Place;
use crate::rules::{Scope, is_marked};
use crate::stamp::Stamp;
use crate::start::Start;
use crate::store::{Note, Store};
use crate::tree::Edits;
use crate::walk::Bounds;
use crate::watch::Watcher;

#[derive(Clone, Copy)]
struct Known {
    entry: Entry,
    stamp: Stamp,
    /// The last scan that found it.
    seen: u64,
}

pub(crate) struct Live {
    root: PathBuf,
    bounds: Bounds,
    in_place: bool,
    files: BTreeMap<Rel, Known>,
    /// For each folder that the walk enters.
    scopes: BTreeMap<Rel, Scope>,
    repositories: BTreeMap<Rel, Vec<u8>>,
    linked: BTreeSet<Rel>,
    /// Started by the first scan, so a task that only reads never pays for it.
    watcher: Option<Watcher>,
    scans: u64,
    /// The folders at the start, with their modes.
    pub folders: BTreeMap<Rel, u32>,
    /// What is ignored, and whether it stays so whatever the rules become.
    /// Otherwise an edit to `.gitignore` would pass the user's files off as the task's, for an undo to delete.
    pub ignored: BTreeMap<Rel, bool>,
    /// Met since the last record.
    pub newly_ignored: Vec<Rel>,
    /// The denied paths that scans have met.
    pub denied: BTreeSet<Rel>,
    /// What each path that has changed since the last record held then.
    pub pending: BTreeMap<Rel, State>,
    /// Copies that lost their contents but kept their time: the power failed before they reached the disk.
    pub hollow: Vec<Rel>,
}

impl Live {
    /// What the workspace should hold at `edits`. Nothing in it is read yet.
    pub fn expect(store: &Store, place: &Place, edits: &Edits) -> Result<Self> {
        let start = Start::load(store, place)?;
        let copies = store.get::<Blob>(Note::Copies, b"")?.map(|blob| store.load::<Vec<Stamp>>(blob)).transpose()?;
        let mut copies = copies.into_iter().flatten();
        let known = |(path, (entry, stamp))| (path, Known { entry, stamp: copies.next().unwrap_or(stamp), seen: 0 });
        let shunned = start.ignored.into_iter().chain(store.all::<()>(Note::Shunned)?.into_keys());
        let mut live = Self {
            root: place.folder(),
            bounds: place.bounds(),
            in_place: place.in_place,
            files: start.files.into_iter().map(known).collect(),
            scopes: BTreeMap::new(),
            repositories: start.repositories,
            linked: BTreeSet::new(),
            watcher: None,
            scans: 0,
            folders: start.folders,
            ignored: shunned.map(|path| (path, true)).collect(),
            newly_ignored: Vec::new(),
            denied: BTreeSet::new(),
            pending: BTreeMap::new(),
            hollow: Vec::new(),
        };
        store.all::<State>(Note::Base)?.iter().for_each(|(path, state)| live.assume(path, *state));
        edits.iter().for_each(|(path, edit)| live.assume(path, edit.after));
        Ok(live)
    }

    pub fn state(&self, path: &Rel) -> State {
        self.files.get(path).map(|known| known.entry)
    }

    /// Takes `path` to hold `state`, until a scan has read it.
    pub fn assume(&mut self, path: &Rel, state: State) {
        match state {
            Some(entry) => self.files.insert(path.clone(), Known { entry, stamp: Stamp::default(), seen: 0 }),
            None => self.files.remove(path),
        };
    }

    /// Whether a snapshot would hold a file at `path`, which has no symlink above it.
    pub fn holds(&self, path: &Rel, edits: &Edits) -> bool {
        let Ok(root) = Folder::open(&self.root) else { return false };
        let enter = |outer: &Scope, path: &Rel, folder: &Folder, ignored| {
            outer.inside(folder, path, ignored, self.repositories.get(path).map(Vec::as_slice))
        };
        let mut at = Rel::default();
        let mut scope = self.scopes.get(&at).cloned().unwrap_or_else(|| enter(&Scope::default(), &at, &root, false));
        for name in path.parent().names() {
            at = at.join(name);
            let folder = root.descend(&at).ok();
            let ignored = scope.ignores(&at, true) || self.shuns(&at) || folder.as_ref().is_some_and(is_marked);
            if self.bounds.bars(&at, true) || ignored && !self.keeps(&at, edits) {
                return false;
            }
            match (folder, self.scopes.get(&at)) {
                (Some(_), Some(known)) => scope = known.clone(),
                (Some(folder), None) => scope = enter(&scope, &at, &folder, ignored),
                (None, _) => scope.ignored = ignored,
            }
        }
        let ignored = scope.ignores(path, false) || self.shuns(path);
        !path.is_root() && !self.bounds.bars(path, false) && (!ignored || self.keeps(path, edits))
    }

    fn keeps(&self, path: &Rel, edits: &Edits) -> bool {
        path.within(&self.files).chain(path.within(edits).take(1)).next().is_some()
            || path.within(&self.pending).next().is_some()
    }

    fn shuns(&self, path: &Rel) -> bool {
        self.ignored.get(path) == Some(&true)
    }
}
