//! Finds what commands have changed where no snapshot looks: in ignored and denied files, and in a sandbox's own layers.
//!
//! A mark notes when commands began to write. File times then tell their changes from earlier ones, in one walk that
//! can wait until the answer is needed.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{At, Result};
use crate::folder::read_small;
use crate::path::Rel;
use crate::start::Start;
use crate::store::{Note, encode};
use crate::workspace::Workspace;

/// In the task's scratch folder.
const MARK: &str = "commands-began";
/// In a sandbox's scratch folder.
const STAND_INS: &str = "stand-ins";
/// Enough to name; one is enough to doubt a check.
const MOST_FOUND: usize = 100;
/// Nearly any program writes these, and makes them again when they are gone.
const CACHES: [&str; 5] = ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".cache"];
/// A file system that keeps only whole seconds is not waited for: more then counts as changed, never less.
const MOST_WAITS: usize = 12;

/// A path that commands see, and the sandbox's own file or folder that takes their writes there.
pub type StandIn = (PathBuf, PathBuf);

/// For a sandbox to say where writes go that do not reach the workspace.
pub fn note_stand_ins(sandbox: &Path, stand_ins: &[StandIn]) -> Result<()> {
    let pairs: Vec<_> = stand_ins.iter().map(|(seen, own)| (Rel::from(&**seen), Rel::from(&**own))).collect();
    let file = sandbox.join(STAND_INS);
    // Rewriting in place makes ext4 flush the file.
    let _ = fs::remove_file(&file);
    fs::write(&file, encode(&pairs)?).at(&file)
}

fn stand_ins(sandbox: &Path) -> Vec<(Rel, Rel)> {
    read_small(&sandbox.join(STAND_INS)).and_then(|bytes| crate::store::decode(&bytes).ok()).unwrap_or_default()
}

fn changed_at(about: &Metadata) -> (i64, i64) {
    (about.ctime(), about.ctime_nsec())
}

impl Workspace {
    /// From now on, [`Self::unheld`] looks for changes. Does nothing if it does so already.
    pub fn watch_unheld(&self) -> Result<()> {
        let mark = self.place.scratch().join(MARK);
        if mark.exists() {
            return Ok(());
        }
        let touch = || {
            let file = fs::File::create(&mark)?;
            file.set_modified(std::time::SystemTime::now())?;
            file.metadata().map(|about| changed_at(&about))
        };
        // File times move in ticks, and what was written in this one must fall before the mark.
        let first = touch().at(&mark)?;
        for _ in 0..MOST_WAITS {
            if touch().at(&mark)? != first {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    /// The paths that changed while watched and that a merge leaves behind, by all watches so far. Ends the watch.
    /// A path outside the checkout is absolute, and counts only if `matters_outside`.
    pub fn unheld(&mut self, matters_outside: fn(&str) -> bool) -> Result<Vec<String>> {
        let mark = self.place.scratch().join(MARK);
        if let Ok(about) = mark.metadata() {
            let mut search = Search { workspace: self.place.folder(), since: changed_at(&about), ..Search::default() };
            search.checkout.clone_from(&self.place.checkout);
            if !self.place.in_place {
                self.search_worktree(&mut search)?;
            }
            for (seen, own) in stand_ins(&self.place.sandbox()) {
                let inside = seen.path().starts_with(&self.place.checkout);
                search.below(seen.path(), own.path(), false, if inside { |_| true } else { matters_outside });
            }
            let place = &self.place;
            let found = search.found.iter().map(|path| Rel::from(path.strip_prefix(&place.checkout).unwrap_or(path)));
            self.store.writing(|| found.into_iter().try_for_each(|path| self.store.set(Note::Unheld, &path.0, &())))?;
            fs::remove_file(&mark).at(&mark)?;
        }
        Ok(self.store.all::<()>(Note::Unheld)?.keys().map(Rel::text).collect())
    }

    fn search_worktree(&mut self, search: &mut Search) -> Result<()> {
        let (ignored, denied) = self.with_live(|this, live| {
            this.scan(live, false)?;
            Ok((live.ignored.keys().cloned().collect::<Vec<_>>(), live.denied.clone()))
        })?;
        let (root, Start { loose, .. }) = (self.open_folder()?, Start::load(&self.store, &self.place)?);
        let (checkout, folder) = (&self.place.checkout, self.place.folder());
        // A file that is granted to the sandbox leaves an empty mount point or a link.
        let has_contents = |path: &&Rel| {
            folder.join(path).symlink_metadata().is_ok_and(|about| !about.is_symlink() && about.len() > 0)
        };
        for path in ignored.iter().chain(denied.iter().filter(has_contents)) {
            let Ok(parent) = root.around(path) else { continue };
            if parent.stat(path.name()).is_ok() {
                search.below(&checkout.join(path), &folder.join(path), true, |_| true);
            } else if loose.contains_key(path) && !self.place.deny.denies(path.path(), false) {
                search.deleted(checkout.join(path), &folder.join(path.parent()));
            }
        }
        let deny = &self.place.deny;
        // Copies are made without the denied files, so those are not missing.
        search.found.retain(|path| {
            let Ok(inside) = path.strip_prefix(checkout) else { return true };
            !deny.denies(inside, path.is_dir()) || folder.join(inside).symlink_metadata().is_ok()
        });
        Ok(())
    }
}

#[derive(Default)]
struct Search {
    checkout: PathBuf,
    workspace: PathBuf,
    since: (i64, i64),
    found: BTreeSet<PathBuf>,
}

impl Search {
    /// Compares the task's `own` with the user's `theirs`. In a `whole` copy, what is missing has been deleted.
    fn below(&mut self, theirs: &Path, own: &Path, whole: bool, matters: fn(&str) -> bool) {
        let mut queue = vec![(theirs.to_owned(), own.to_owned())];
        while let Some((theirs, own)) = queue.pop().filter(|_| self.found.len() < MOST_FOUND) {
            let Some(about) = own.symlink_metadata().ok().filter(|_| !is_cache(&theirs)) else { continue };
            let is_recent = changed_at(&about) >= self.since;
            if about.is_dir() {
                let names = names_in(&own);
                // An empty folder may be the mount point of an overlay.
                if whole && is_recent && !names.is_empty() {
                    let missing = names_in(&theirs).into_iter().filter(|name| !names.contains(name));
                    self.found.extend(missing.map(|name| theirs.join(name)).filter(|path| !is_cache(path)));
                }
                queue.extend(names.iter().map(|name| (theirs.join(name), own.join(name))));
            } else if is_recent && !self.is_copy(&theirs, &own, &about) && matters(&theirs.to_string_lossy()) {
                self.found.insert(theirs);
            }
        }
    }

    /// A deletion leaves its time on the folder.
    fn deleted(&mut self, theirs: PathBuf, own_folder: &Path) {
        let is_recent = own_folder.metadata().is_ok_and(|about| changed_at(&about) >= self.since);
        if is_recent && !is_cache(&theirs) && theirs.symlink_metadata().is_ok() {
            self.found.insert(theirs);
        }
    }

    /// Copies keep the time of modification, and links their target.
    fn is_copy(&self, theirs: &Path, own: &Path, about: &Metadata) -> bool {
        if let (Ok(original), Ok(copy)) = (theirs.read_link(), own.read_link()) {
            return original == copy.strip_prefix(&self.workspace).map_or(copy.clone(), |it| self.checkout.join(it));
        }
        theirs
            .symlink_metadata()
            .is_ok_and(|original| original.mode() == about.mode() && original.modified().ok() == about.modified().ok())
    }
}

fn is_cache(path: &Path) -> bool {
    CACHES.iter().any(|name| path.ends_with(name)) || path.extension().is_some_and(|extension| extension == "pyc")
}

fn names_in(folder: &Path) -> BTreeSet<std::ffi::OsString> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
}
