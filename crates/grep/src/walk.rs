//! Decides which files are looked at: those that ripgrep would search, less the denied ones.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use capstan_text::DenyList;
use ignore::overrides::{Override, OverrideBuilder};
use ignore::{DirEntry, WalkBuilder};

use crate::Error;

const LIST_FILES: usize = 500_000;

/// A part of the workspace.
#[derive(Clone)]
pub struct Scope {
    pub root: PathBuf,
    start: PathBuf,
    deny: DenyList,
    glob: Option<Override>,
    hidden: bool,
}

impl Scope {
    /// The files under `folder` that match `glob`, which may be written from the root or from that folder.
    pub fn new(root: &Path, deny: &DenyList, folder: &str, glob: Option<&str>) -> Result<Self, Error> {
        let root = root.canonicalize().map_err(|source| Error::Root { path: root.into(), source })?;
        let mut scope = Self { start: root.join(folder), root, deny: deny.clone(), glob: None, hidden: false };
        if let Some(glob) = glob.map(|glob| glob.trim().trim_start_matches("./")).filter(|glob| !glob.is_empty()) {
            scope.narrow(glob, folder.is_empty())?;
        }
        Ok(scope)
    }

    fn narrow(&mut self, glob: &str, from_root: bool) -> Result<(), Error> {
        self.hidden = glob.starts_with('.') || glob.contains("/.");
        // Starting at the folder that the glob names is faster, and lets a caller look into an ignored one.
        let named = Path::new(glob).ancestors().find(|folder| self.may_enter(folder));
        if let Some(folder) = named.filter(|_| from_root) {
            self.start = self.root.join(folder);
            if folder == Path::new(glob) {
                return Ok(());
            }
        }
        self.glob = Some(OverrideBuilder::new("").add(glob)?.build()?);
        Ok(())
    }

    /// Whether `folder` is a real folder inside the root, reached through no symlink, and not off limits.
    fn may_enter(&self, folder: &Path) -> bool {
        let full = self.root.join(folder);
        folder.is_relative()
            && folder.iter().all(|part| part != ".." && part != ".git")
            && full.canonicalize().is_ok_and(|real| real == full && real.is_dir())
            && !self.deny.denies(folder, true)
    }

    pub fn with_hidden(self) -> Self {
        Self { hidden: true, ..self }
    }

    /// A walk that enters only the folders whose names `enter` accepts.
    pub fn walker(&self, enter: impl Fn(&str) -> bool + Send + Sync + 'static) -> WalkBuilder {
        let scope = self.clone();
        let mut builder = WalkBuilder::new(&self.start);
        builder.hidden(!self.hidden).current_dir(&self.root).add_custom_ignore_filename(".rgignore");
        builder.filter_entry(move |entry| {
            let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
            let path = scope.relative(entry);
            let wanted = if is_dir { enter(&entry.file_name().to_string_lossy()) } else { scope.matches(entry) };
            wanted && entry.file_name() != ".git" && !scope.deny.matches(path, is_dir)
        });
        builder
    }

    fn matches(&self, entry: &DirEntry) -> bool {
        let Some(glob) = &self.glob else { return true };
        let from_root = glob.matched(self.relative(entry), false);
        let from_start = glob.matched(entry.path().strip_prefix(&self.start).unwrap_or(entry.path()), false);
        from_root.is_whitelist() || from_start.is_whitelist() || (from_root.is_none() && from_start.is_none())
    }

    pub fn relative<'a>(&self, entry: &'a DirEntry) -> &'a Path {
        entry.path().strip_prefix(&self.root).unwrap_or(entry.path())
    }

    /// The entries of `walker` that `keep` accepts, sorted.
    pub fn collect(&self, walker: &WalkBuilder, time: Duration, keep: fn(std::fs::FileType) -> bool) -> Listing {
        let deadline = Instant::now() + time;
        let mut listing = Listing { files: Vec::new(), complete: true };
        for entry in walker.build().flatten() {
            if listing.files.len() == LIST_FILES || Instant::now() > deadline {
                listing.complete = false;
                break;
            }
            if entry.file_type().is_some_and(keep) {
                listing.files.push(self.relative(&entry).to_string_lossy().into_owned());
            }
        }
        listing.files.sort_unstable();
        listing
    }
}

#[derive(Debug)]
pub struct Listing {
    /// Relative to the root, sorted.
    pub files: Vec<String>,
    /// False if the walk stopped at its limit of time or files.
    pub complete: bool,
}

impl Listing {
    /// A line for each file if that fits `max_tokens`; otherwise the deepest folders become counts.
    pub fn outline(&self, max_tokens: usize) -> String {
        crate::outline::outline(&self.files, max_tokens)
    }
}

/// The files and symlinks under `folder`, hidden ones included, that can be found in `time`.
///
/// The caller has checked that it may read `folder`.
pub fn list(root: &Path, deny: &DenyList, folder: &str, glob: Option<&str>, time: Duration) -> Result<Listing, Error> {
    let scope = Scope::new(root, deny, folder, glob)?.with_hidden();
    Ok(scope.collect(&scope.walker(|_| true), time, |kind| kind.is_file() || kind.is_symlink()))
}
