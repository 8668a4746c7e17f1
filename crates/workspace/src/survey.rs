//! Lists a checkout as it stands.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, Stat};

use crate::checkout::GitDirs;
use crate::error::{At, Result};
use crate::folder::{Folder, kind};
use crate::git::{Git, records};
use crate::path::Rel;
use crate::rules::{self, Scope};
use crate::stamp::Stamp;
use crate::walk::{Bounds, Visitor, Walk};

/// Paths are relative to the root, and sorted. The deny list is not applied.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    /// The tree: tracked, or untracked and not ignored.
    pub files: Vec<PathBuf>,
    /// Topmost only. An ignored folder with a tracked file in it is listed by its parts.
    pub ignored_dirs: Vec<PathBuf>,
    pub ignored_files: Vec<PathBuf>,
    /// The `.git` of each submodule and nested repository.
    pub nested_git: Vec<PathBuf>,
}

/// `root` must be the user's own folder: git is asked about the repositories in it.
///
/// `entering` is told of each folder of the tree before that is listed, so a watch that it sets misses nothing.
pub fn survey(root: &Path, entering: &mut dyn FnMut(&Path)) -> Result<Survey> {
    fn paths<V>(map: &BTreeMap<Rel, V>) -> Vec<PathBuf> {
        map.keys().map(|path| path.path().to_owned()).collect()
    }
    let listing = Listing::telling(root, &Bounds::default(), entering)?;
    Ok(Survey {
        files: paths(&listing.files),
        ignored_dirs: paths(&listing.ignored_dirs),
        ignored_files: paths(&listing.ignored_files),
        nested_git: paths(&listing.nested_git),
    })
}

#[derive(Default)]
pub(crate) struct Listing {
    pub files: BTreeMap<Rel, Stamp>,
    /// With their modes, and without the root.
    pub folders: BTreeMap<Rel, u32>,
    pub ignored_dirs: BTreeMap<Rel, ()>,
    pub ignored_files: BTreeMap<Rel, Stamp>,
    pub nested_git: BTreeMap<Rel, ()>,
    /// The root and each nested repository, with the patterns that apply there besides `.gitignore`.
    pub repositories: BTreeMap<Rel, Vec<u8>>,
}

impl Listing {
    pub fn of(root: &Path, bounds: &Bounds) -> Result<Self> {
        Self::telling(root, bounds, &mut |_| {})
    }

    fn telling(root: &Path, bounds: &Bounds, entering: &mut dyn FnMut(&Path)) -> Result<Self> {
        let mut lister = Lister { root, entering, listing: Self::default(), tracked: BTreeMap::new() };
        Walk::new(root, bounds, &mut lister).all(&Folder::open(root).at(root)?)?;
        Ok(lister.listing)
    }
}

struct Lister<'a> {
    root: &'a Path,
    entering: &'a mut dyn FnMut(&Path),
    listing: Listing,
    /// By repository. Git is asked only once something in it turns out to be ignored.
    tracked: BTreeMap<Rel, BTreeMap<Rel, ()>>,
}

impl Lister<'_> {
    fn ask_git(&self, repository: &Rel) -> Result<BTreeMap<Rel, ()>> {
        let top = self.root.join(repository);
        if GitDirs::of(&top).is_none() {
            return Ok(BTreeMap::new());
        }
        match Git::quiet(&top).run(&["ls-files", "-z", "--sparse"]) {
            Ok(listing) => Ok(records(&listing).map(|path| (repository.join(path), ())).collect()),
            // Projects keep broken repositories as test data.
            Err(_) if !repository.is_root() => Ok(BTreeMap::new()),
            Err(error) => Err(error),
        }
    }
}

impl Visitor for Lister<'_> {
    fn keeps(&mut self, path: &Rel, scope: &Scope) -> Result<bool> {
        if !self.tracked.contains_key(&scope.repository) {
            self.tracked.insert(scope.repository.clone(), self.ask_git(&scope.repository)?);
        }
        Ok(path.within(&self.tracked[&scope.repository]).next().is_some())
    }

    fn excludes(&mut self, path: &Rel, folder: &Folder) -> Option<Vec<u8>> {
        let is_top = path.is_root() || folder.stat(b".git").is_ok() && GitDirs::of(&self.root.join(path)).is_some();
        let patterns = is_top.then(|| rules::excludes(&self.root.join(path)))?;
        self.listing.repositories.insert(path.clone(), patterns.clone());
        Some(patterns)
    }

    fn folder(&mut self, path: &Rel, stat: &Stat, _: &Scope) {
        (self.entering)(path.path());
        if !path.is_root() {
            self.listing.folders.insert(path.clone(), Stamp::of(stat).mode);
        }
    }

    fn file(&mut self, path: Rel, stat: &Stat, _: &Folder) -> Result<()> {
        self.listing.files.insert(path, Stamp::of(stat));
        Ok(())
    }

    fn ignored(&mut self, path: Rel, stat: &Stat) {
        match kind(stat) {
            FileType::Directory => drop(self.listing.ignored_dirs.insert(path, ())),
            FileType::RegularFile | FileType::Symlink => drop(self.listing.ignored_files.insert(path, Stamp::of(stat))),
            _ => {}
        }
    }

    fn git(&mut self, path: Rel) {
        if !path.parent().is_root() {
            self.listing.nested_git.insert(path, ());
        }
    }
}
