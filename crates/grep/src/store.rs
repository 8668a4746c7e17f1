//! The index's folder: segments, which all worktrees share, and for each root a ledger of what its files hold.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use capstan_workspace::{Checkout, Rel};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::content::Span;
use crate::need::Need;
use crate::seal;
use crate::segment::Segment;

/// Stands for the content of a file that cannot be indexed, and so is always read.
pub const OPAQUE: u64 = 0;

/// Where under `home` the index of the repository around `checkout` is kept.
pub fn cache_folder(home: &Path, checkout: &Path) -> PathBuf {
    let git = Checkout::find(checkout).ok().and_then(|found| found.git?.common_dir.canonicalize().ok());
    home.join("grams").join(name_of(git.as_deref().unwrap_or(checkout)))
}

fn name_of(path: &Path) -> String {
    capstan_text::digest(path.as_os_str().as_encoded_bytes())
}

#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    root: Rel,
    /// The content and the state of each file, sorted.
    pub files: Vec<(u64, u64)>,
}

pub struct Store(pub PathBuf);

impl Store {
    /// Waits for any other build. Searches take no lock.
    pub fn lock(&self) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let lock = File::options().create(true).append(true).open(self.0.join("lock"))?;
        lock.lock()?;
        self.named("part").try_for_each(fs::remove_file)?;
        Ok(lock)
    }

    fn named(&self, extension: &str) -> impl Iterator<Item = PathBuf> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(move |path| path.extension().is_some_and(|found| found == extension))
    }

    pub fn size(&self) -> u64 {
        self.named("segment").chain(self.named("ledger")).flat_map(fs::metadata).map(|file| file.len()).sum()
    }

    /// Nothing is synced: whatever a crash tears fails its checksum.
    fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
        let part = path.with_extension("part");
        fs::write(&part, bytes).and_then(|()| fs::rename(&part, path)).inspect_err(|_| drop(fs::remove_file(&part)))
    }

    pub fn segments(&self) -> Vec<Segment> {
        self.named("segment").flat_map(|path| unless_damaged(&path, Segment::open(path.clone()))).collect()
    }

    pub fn add_segment(&self, bytes: &[u8]) -> io::Result<Segment> {
        let path = self.0.join(format!("{:016x}.segment", fastrand::u64(..)));
        Self::write(&path, bytes)?;
        Segment::open(path)
    }

    fn ledger_path(&self, root: &Path) -> PathBuf {
        self.0.join(format!("{}.ledger", name_of(root)))
    }

    pub fn ledger(&self, root: &Path) -> Ledger {
        read_ledger(&self.ledger_path(root)).unwrap_or_default()
    }

    pub fn set_ledger(&self, root: &Path, files: Vec<(u64, u64)>) -> io::Result<Ledger> {
        let (ledger, mut bytes) = (Ledger { root: root.into(), files }, Vec::new());
        seal::append_value(&mut bytes, &ledger)?;
        Self::write(&self.ledger_path(root), &bytes)?;
        Ok(ledger)
    }

    /// The contents that some root still has. The ledgers of roots that are gone are removed.
    pub fn contents_in_use(&self) -> HashSet<u64> {
        let mut contents = HashSet::default();
        for path in self.named("ledger") {
            match read_ledger(&path).filter(|ledger| ledger.root.path().exists()) {
                Some(ledger) => contents.extend(ledger.files.iter().map(|&(content, _)| content)),
                None => drop(fs::remove_file(path)),
            }
        }
        contents
    }

    pub fn load(&self, root: &Path) -> Index {
        let ledger = self.ledger(root);
        if ledger.files.is_empty() { Index::default() } else { Index::new(self.segments(), ledger) }
    }
}

fn read_ledger(path: &Path) -> Option<Ledger> {
    seal::open_value(&fs::read(path).ok()?, 0).ok()
}

/// Removes a damaged segment, so that the next build indexes its files again.
pub fn unless_damaged<T>(path: &Path, read: io::Result<T>) -> io::Result<T> {
    read.inspect_err(|error| {
        if matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof) {
            let _ = fs::remove_file(path);
        }
    })
}

pub fn contents_of(segments: &[Segment]) -> HashSet<u64> {
    segments.iter().flat_map(Segment::pieces).map(|piece| piece.content).chain([OPAQUE]).collect()
}

/// By the state of each file that may match, the parts to read; none stands for all of it.
pub type Candidates = HashMap<u64, Vec<Span>>;

/// The index as one root sees it.
#[derive(Default)]
pub struct Index {
    segments: Vec<Segment>,
    ledger: Ledger,
    states: HashSet<u64>,
}

impl Index {
    pub fn new(segments: Vec<Segment>, mut ledger: Ledger) -> Self {
        let contents = contents_of(&segments);
        ledger.files.retain(|(content, _)| contents.contains(content));
        Self { states: ledger.files.iter().map(|&(_, state)| state).collect(), segments, ledger }
    }

    pub fn is_empty(&self) -> bool {
        self.states.is_empty()
    }

    /// Whether a file in this state can be passed over if it is no candidate.
    pub fn covers(&self, state: u64) -> bool {
        self.states.contains(&state)
    }

    pub fn candidates(&self, need: &Need) -> io::Result<Candidates> {
        let mut found: Candidates = self.holders(OPAQUE).map(|state| (state, Vec::new())).collect();
        for segment in &self.segments {
            let pieces = unless_damaged(&segment.path, segment.candidates(need))?;
            for file in pieces.chunk_by(|one, other| one.content == other.content) {
                let spans: Vec<Span> = file.iter().filter_map(|piece| piece.span).collect();
                found.extend(self.holders(file[0].content).map(|state| (state, spans.clone())));
            }
        }
        Ok(found)
    }

    fn holders(&self, content: u64) -> impl Iterator<Item = u64> {
        let files = &self.ledger.files;
        let from = &files[files.partition_point(|file| file.0 < content)..];
        from.iter().take_while(move |file| file.0 == content).map(|file| file.1)
    }
}
