//! Lists the files worth ranking as they are now, and reads them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use capstan_grep::threads::{is_past, lock};
use capstan_grep::{Root, Scope, State};
use capstan_workspace::Rel;
use ignore::{DirEntry, WalkState};

use crate::kinds::Kind;

/// So many are listed however busy the machine is.
const FEWEST_FILES: usize = 2_000;
const MOST_FILES: usize = 500_000;
const LARGEST_FILE: u64 = 2 << 20;

/// Changes whenever the file does: it covers the change time, which no program can set.
pub type Stamp = u64;

pub struct Entry {
    pub path: String,
    pub kind: Kind,
    pub size: u64,
    /// `None` for a file so fresh that the next change could fall in the same tick of the clock.
    pub stamp: Option<Stamp>,
}

pub struct Tree {
    pub root: PathBuf,
    /// In order of path.
    pub files: Vec<Entry>,
    /// False if the walk stopped at a limit.
    pub complete: bool,
    /// Whether a glob left files out.
    pub narrowed: bool,
}

impl Entry {
    /// `state` is asked only of a file that may be read. Nothing if the path is not text.
    pub fn new(path: &Rel, state: impl FnOnce() -> Option<State>) -> Option<Self> {
        let path = path.path().to_str()?.to_owned();
        let kind = Kind::of(&path);
        Some(match (kind != Kind::Unread).then(state).flatten().filter(|it| it.size <= LARGEST_FILE) {
            Some(state) => Self { path, kind, size: state.size, stamp: (!state.racy).then_some(state.id) },
            None => Self { path, kind: Kind::Unread, size: 0, stamp: None },
        })
    }
}

/// Whether a folder is hidden or installed, and so entered only if it is named. Workflows are always looked at.
pub fn is_set_aside(name: &str) -> bool {
    matches!(name, "node_modules" | "__pycache__" | "site-packages" | "venv")
        || name.starts_with('.') && name != ".github"
}

impl Tree {
    pub fn of(root: PathBuf, mut files: Vec<Entry>, complete: bool) -> Self {
        files.sort_unstable_by(|left, right| left.path.cmp(&right.path));
        Self { root, files, complete, narrowed: false }
    }

    pub fn walk(scope: &Scope, parallel: bool, deadline: Option<Instant>) -> Result<Self, capstan_grep::Error> {
        let (root, files, complete) = (Root::open(&scope.root)?, Mutex::new(Vec::new()), AtomicBool::new(true));
        let visit = |found: Result<DirEntry, ignore::Error>| {
            let entry = scope.file(found).and_then(|path| Entry::new(&path, || root.state(&path)));
            let mut files = lock(&files);
            files.extend(entry);
            if files.len() < FEWEST_FILES || files.len() < MOST_FILES && !is_past(deadline) {
                return WalkState::Continue;
            }
            complete.store(false, Relaxed);
            WalkState::Quit
        };
        if parallel {
            scope.walker().build_parallel().run(|| Box::new(&visit));
        } else {
            capstan_text::walk::in_turn(&scope.walker(), |found| visit(found) == WalkState::Continue);
        }
        Ok(Self::of(scope.root.clone(), std::mem::take(&mut *lock(&files)), complete.into_inner()))
    }
}

/// `None` if the file is unreadable or too large.
pub fn bytes(root: &Path, file: &Entry) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(file.size as usize + 1);
    File::open(root.join(&file.path)).ok()?.take(LARGEST_FILE + 1).read_to_end(&mut bytes).ok()?;
    (bytes.len() as u64 <= LARGEST_FILE).then_some(bytes)
}

/// Empty if the bytes are not text.
pub fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    let text = capstan_text::decode("", bytes, None).map(|decoded| decoded.text).unwrap_or_default();
    if memchr::memchr(0, text.as_bytes()).is_some() { "".into() } else { text }
}
