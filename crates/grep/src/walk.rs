//! Decides which files are looked at: those that ripgrep would search, less the denied ones.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use capstan_text::{DenyList, walk};
use capstan_workspace::Rel;
use ignore::overrides::{Override, OverrideBuilder};
use ignore::{DirEntry, WalkBuilder, WalkState};

use crate::Error;
use crate::content::{Root, State};
use crate::threads::lock;

const LIST_FILES: usize = 500_000;
const IGNORE_FILES: [&str; 3] = [".gitignore", ".ignore", ".rgignore"];

/// Whether to enter a folder of this name.
type Enter = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// A part of the workspace.
#[derive(Clone)]
pub struct Scope {
    pub root: PathBuf,
    /// From the root.
    folder: PathBuf,
    deny: DenyList,
    glob: Option<Override>,
    hidden: bool,
    enter: Option<Enter>,
}

impl Scope {
    /// The files under `folder` that match `glob`, which may be written from the root or from that folder.
    pub fn new(root: &Path, deny: &DenyList, folder: &str, glob: Option<&str>) -> Result<Self, Error> {
        let root = root.canonicalize().map_err(|source| Error::Root { path: root.into(), source })?;
        let start = Path::new(folder).components().filter(|part| *part != Component::CurDir).collect();
        let mut scope = Self { folder: start, root, deny: deny.clone(), glob: None, hidden: false, enter: None };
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
            self.folder = folder.components().collect();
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

    /// Enters only the folders whose names `enter` accepts.
    pub fn entering(self, enter: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { enter: Some(Arc::new(enter)), ..self }
    }

    pub(crate) fn has_hidden(&self) -> bool {
        self.hidden
    }

    /// Where the walk starts.
    pub(crate) fn folder(&self) -> Rel {
        Rel::from(self.folder.as_path())
    }

    pub fn walker(&self) -> WalkBuilder {
        self.walker_by(|_, _| true)
    }

    /// `admit` has the last word on each path, and hears of a folder before it is read.
    pub(crate) fn walker_by(&self, admit: impl Fn(&Path, bool) -> bool + Send + Sync + 'static) -> WalkBuilder {
        let scope = self.clone();
        let mut builder =
            walk::builder(self.root.join(&self.folder).components().as_path(), &IGNORE_FILES, move |entry| {
                let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
                let path = scope.relative(entry);
                let enters =
                    scope.enter.as_ref().filter(|_| is_dir).is_none_or(|it| it(&entry.file_name().to_string_lossy()));
                let wanted = enters && entry.file_name() != ".git" && scope.matches(path, is_dir);
                wanted && !scope.deny.matches(path, is_dir) && admit(path, is_dir)
            });
        builder.hidden(!self.hidden).current_dir(&self.root);
        builder
    }

    fn matches(&self, path: &Path, is_dir: bool) -> bool {
        let Some(glob) = &self.glob else { return true };
        let from_root = glob.matched(path, is_dir);
        let from_start = glob.matched(path.strip_prefix(&self.folder).unwrap_or(path), is_dir);
        from_root.is_whitelist() || from_start.is_whitelist() || (from_root.is_none() && from_start.is_none())
    }

    /// Whether this scope's walk finds `file`, given that a walk of the whole root does.
    pub(crate) fn holds(&self, file: &Path) -> bool {
        let excludes = self.glob.as_ref().is_some_and(|glob| glob.num_ignores() > 0);
        let mut folders = file.ancestors().skip(1).take_while(|folder| excludes && *folder != self.folder);
        file.starts_with(&self.folder) && self.matches(file, false) && folders.all(|folder| self.matches(folder, true))
    }

    /// The path of what a walk found, if that is a regular file.
    pub fn file(&self, found: Result<DirEntry, ignore::Error>) -> Option<Rel> {
        let entry = found.ok().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))?;
        Some(self.relative(&entry).into())
    }

    /// The files of `walker`, in no order.
    pub(crate) fn states(&self, root: &Root, walker: &WalkBuilder) -> Vec<(Rel, State)> {
        let files = Mutex::new(Vec::new());
        walker.build_parallel().run(|| {
            Box::new(|entry| {
                let file = self.file(entry).and_then(|path| root.state(&path).map(|state| (path, state)));
                lock(&files).extend(file);
                WalkState::Continue
            })
        });
        std::mem::take(&mut *lock(&files))
    }

    fn relative<'a>(&self, entry: &'a DirEntry) -> &'a Path {
        // By bytes, because `strip_prefix` parses both paths, and this runs twice for each file.
        let below = entry.path().as_os_str().as_bytes().get(self.root.as_os_str().len()..).unwrap_or_default();
        Path::new(OsStr::from_bytes(below.strip_prefix(b"/").unwrap_or(below)))
    }

    /// The entries of `walker` that `keep` accepts, sorted.
    pub fn collect(&self, walker: &WalkBuilder, time: Duration, keep: fn(std::fs::FileType) -> bool) -> Listing {
        let deadline = Instant::now() + time;
        let mut listing = Listing { files: Vec::new(), complete: true };
        walk::in_turn(walker, |entry| {
            let Ok(entry) = entry else { return true };
            listing.complete = listing.files.len() < LIST_FILES && Instant::now() <= deadline;
            if listing.complete && entry.file_type().is_some_and(keep) {
                listing.files.push(self.relative(&entry).to_string_lossy().into_owned());
            }
            listing.complete
        });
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
    Ok(scope.collect(&scope.walker(), time, |kind| kind.is_file() || kind.is_symlink()))
}
