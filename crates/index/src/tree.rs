//! Lists the files worth ranking as they are now, and reads them.

use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use capstan_grep::Scope;
use ignore::{DirEntry, WalkState};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::kinds::Kind;

/// So many are listed however busy the machine is.
const FEWEST_FILES: usize = 2_000;
const MOST_FILES: usize = 500_000;
const LARGEST_FILE: u64 = 2 << 20;
const MOST_THREADS: usize = 8;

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

impl Tree {
    /// Of the hidden and installed folders, it enters only workflows and those in `named`.
    pub fn walk(scope: Scope, named: Vec<String>, parallel: bool, deadline: Option<Instant>) -> Tree {
        let scope = scope.with_hidden();
        let walker = scope.walker(move |name| {
            let installed = matches!(name, "node_modules" | "__pycache__" | "site-packages" | "venv");
            !(installed || name.starts_with('.') && name != ".github") || named.iter().any(|part| part == name)
        });
        let (files, complete) = (Mutex::new(Vec::new()), AtomicBool::new(true));
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let visit = |found: Result<DirEntry, ignore::Error>| {
            let entry = found.ok().and_then(|found| entry(&scope, &found, now));
            let mut files = files.lock().unwrap_or_else(PoisonError::into_inner);
            files.extend(entry);
            if files.len() < FEWEST_FILES || files.len() < MOST_FILES && !is_past(deadline) {
                return WalkState::Continue;
            }
            complete.store(false, Relaxed);
            WalkState::Quit
        };
        if parallel {
            walker.build_parallel().run(|| Box::new(&visit));
        } else {
            walker.build().all(|found| visit(found) == WalkState::Continue);
        }
        let mut files = files.into_inner().unwrap_or_else(PoisonError::into_inner);
        files.sort_unstable_by(|left, right| left.path.cmp(&right.path));
        Tree { root: scope.root, files, complete: complete.into_inner(), narrowed: false }
    }
}

fn entry(scope: &Scope, found: &DirEntry, now: Duration) -> Option<Entry> {
    found.file_type().filter(|kind| kind.is_file())?;
    let path = scope.relative(found).to_str()?.to_owned();
    let kind = Kind::of(&path);
    Some(match (kind != Kind::Unread).then(|| found.metadata().ok()).flatten().filter(|it| it.len() <= LARGEST_FILE) {
        Some(facts) => Entry { stamp: stamp(&path, &facts, now), path, kind, size: facts.len() },
        None => Entry { path, kind: Kind::Unread, size: 0, stamp: None },
    })
}

fn stamp(path: &str, facts: &Metadata, now: Duration) -> Option<Stamp> {
    let changed = Duration::new(facts.ctime().try_into().ok()?, facts.ctime_nsec() as u32);
    let tick = Duration::from_millis(if facts.ctime_nsec() == 0 { 2_000 } else { 20 });
    let times = [facts.ctime(), facts.ctime_nsec(), facts.mtime(), facts.mtime_nsec()].map(i64::cast_unsigned);
    let mix = |seed, number: u64| xxh3_64_with_seed(&number.to_le_bytes(), seed);
    let seed = times.into_iter().chain([facts.ino(), facts.len()]).fold(0, mix);
    (changed + tick < now).then(|| xxh3_64_with_seed(path.as_bytes(), seed))
}

pub fn is_past(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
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

/// Threads take turns at the items until they or the time run out. Returns what all made, and whether all were taken.
pub fn spread<'a, T: Sync, U: Send>(
    items: &'a [T],
    wanted_threads: u64,
    deadline: Option<Instant>,
    work: impl Fn(&mut dyn Iterator<Item = &'a T>) -> Vec<U> + Sync,
) -> (Vec<U>, bool) {
    let threads = match wanted_threads {
        0 | 1 => 1,
        wanted => std::thread::available_parallelism().map_or(1, usize::from).min(wanted as usize).min(MOST_THREADS),
    };
    let taken = AtomicUsize::new(0);
    let take = || if is_past(deadline) { None } else { items.get(taken.fetch_add(1, Relaxed)) };
    let work = || work(&mut std::iter::from_fn(take));
    let made = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).flat_map(|_| std::thread::Builder::new().spawn_scoped(scope, work)).collect();
        let mut made = work();
        made.extend(others.into_iter().flat_map(|thread| thread.join().unwrap_or_default()));
        made
    });
    (made, taken.into_inner() >= items.len())
}
