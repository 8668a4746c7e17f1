//! The start of a task: the checkout is read once, into the store and into the worktree.

mod parents;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use self::parents::Parents;
use crate::content::{self, Blob, Entry, Id, Source, permissions};
use crate::error::{At, Error, Result};
use crate::folder::{Folder, present};
use crate::path::Rel;
use crate::place::Place;
use crate::stamp::Stamp;
use crate::store::{Note, Packer, Store, encode};
use crate::survey::Listing;

/// The most bytes of ignored files, outside ignored folders, that a worktree gets.
const LOOSE_BYTES: u64 = 256 << 20;
/// Workers take this many files at a time, and hand over about this many bytes.
const SHARE: usize = 32;
const PARCEL_BYTES: usize = 256 << 10;

/// The checkout when a task started. The newest one is also the next task's stat cache.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Start {
    pub files: BTreeMap<Rel, (Entry, Stamp)>,
    pub folders: BTreeMap<Rel, u32>,
    pub repositories: BTreeMap<Rel, Vec<u8>>,
    /// The ignored files that a copy includes.
    pub loose: BTreeMap<Rel, Stamp>,
    /// Every ignored file and topmost ignored folder.
    pub ignored: Vec<Rel>,
}

impl Start {
    pub fn load(store: &Store, place: &Place) -> Result<Self> {
        store.load(store.get(Note::Start, b"")?.ok_or_else(|| Error::Gone(place.task.clone()))?)
    }

    /// Saves `source`, and copies it to the worktree unless in place. Its note is written last: then the task exists.
    pub fn take(store: &Store, place: &Place, source: &Path, listing: Listing) -> Result<()> {
        let newest = store.everyones::<Blob>(Note::Start)?.first().copied();
        let cache = newest.map(|blob| store.load::<Self>(blob)).transpose()?.unwrap_or_default().files;
        let mut start = Self {
            files: BTreeMap::new(),
            loose: loose(&listing.ignored_files),
            ignored: listing.ignored_dirs.into_keys().chain(listing.ignored_files.into_keys()).collect(),
            folders: listing.folders,
            repositories: listing.repositories,
        };
        let from = Folder::open(source).at(source)?;
        let to = if place.in_place { None } else { Some(start.lay_out(&place.folder())?) };
        let mut unread = Vec::new();
        for (path, stamp) in listing.files {
            match cache.get(&path) {
                Some(known) if place.in_place && known.1.vouches_for(&stamp) => drop(start.files.insert(path, *known)),
                _ => unread.push(path),
            }
        }
        let mut copies = BTreeMap::new();
        Reading { from: &from, to: to.as_ref(), cache: &cache, paths: &unread, next: AtomicUsize::new(0) }.run(
            store,
            |path, read| match read {
                Some((entry, stamp, copy)) => {
                    copies.extend(copy.map(|copy| (path.clone(), copy)));
                    start.files.insert(path.clone(), (entry, stamp));
                }
                None => start.ignored.push(path.clone()),
            },
        )?;
        drop(cache);
        if let Some(to) = &to {
            start.loose.keys().try_for_each(|path| copy_loose(&from, to, path))?;
        }
        // In the order of `files`, so that the paths are not stored twice.
        store.set(Note::Copies, b"", &store.put(&encode(&copies.into_values().collect::<Vec<Stamp>>())?)?)?;
        store.set(Note::Start, b"", &store.put(&encode(&start)?)?)
    }

    /// Makes the start's folders in `into`.
    pub fn lay_out(&self, into: &Path) -> Result<Folder> {
        let root = Folder::open(into).at(into)?;
        for (path, mode) in &self.folders {
            let parent = root.around(path).at(path)?;
            rustix::fs::mkdirat(&parent, path.name(), permissions(0o700)).at(path)?;
            rustix::fs::fchmod(parent.child(path.name()).at(path)?, permissions(mode | 0o700)).at(path)?;
        }
        Ok(root)
    }
}

/// Smallest first, so that one large archive does not crowd out generated sources.
fn loose(ignored: &BTreeMap<Rel, Stamp>) -> BTreeMap<Rel, Stamp> {
    let mut files: Vec<_> = ignored.iter().collect();
    files.sort_by_key(|(_, stamp)| stamp.size);
    let mut total = 0;
    let fitting = files.into_iter().take_while(|(_, stamp)| {
        total += stamp.size;
        total <= LOOSE_BYTES
    });
    fitting.map(|(path, stamp)| (path.clone(), *stamp)).collect()
}

/// Copies an ignored file with its time, if it is still there and may be read.
pub(crate) fn copy_loose(from: &Folder, to: &Folder, path: &Rel) -> Result<()> {
    let Some(source) = readable(&mut Parents::new(from), path)? else { return Ok(()) };
    let Stamp { mode, .. } = source.stamp;
    let time = Some(source.stamp.modified());
    content::create(&to.around(path).at(path)?, path, mode, time, |copy| source.read(path, copy, &mut |_, _| Ok(())))
        .map(drop)
}

fn readable(parents: &mut Parents<'_>, path: &Rel) -> Result<Option<Source>> {
    match present(parents.around(path).and_then(|parent| Source::open(parent, path.name()))) {
        Err(Errno::ACCESS | Errno::PERM) => Ok(None),
        opened => opened.map(Option::flatten).at(path),
    }
}

/// A file, its stamp, and the stamp of its copy. Nothing if it has gone or may not be read.
type Read = Option<(Entry, Stamp, Option<Stamp>)>;

#[derive(Default)]
struct Parcel<'a> {
    chunks: Vec<(Id, Vec<u8>)>,
    bytes: usize,
    files: Vec<(&'a Rel, Read)>,
}

/// Workers read, hash, copy and compress. The calling thread alone writes to the store.
struct Reading<'a> {
    from: &'a Folder,
    to: Option<&'a Folder>,
    cache: &'a BTreeMap<Rel, (Entry, Stamp)>,
    paths: &'a [Rel],
    next: AtomicUsize,
}

impl<'a> Reading<'a> {
    fn run(&self, store: &Store, mut done: impl FnMut(&Rel, Read)) -> Result<()> {
        let cores = std::thread::available_parallelism().map_or(2, usize::from).min(8);
        std::thread::scope(|scope| {
            let (sender, parcels) = sync_channel(2);
            for _ in 0..cores.min(self.paths.len().div_ceil(SHARE)) {
                let sender = sender.clone();
                scope.spawn(move || self.work(&sender).or_else(|error| sender.send(Err(error))).is_ok());
            }
            drop(sender);
            // An early return drops the receiver, which stops the workers.
            for parcel in parcels {
                let parcel = parcel?;
                parcel.chunks.iter().try_for_each(|(id, packed)| store.put_packed(*id, packed))?;
                parcel.files.into_iter().for_each(|(path, read)| done(path, read));
            }
            Ok(())
        })
    }

    fn work(&self, sender: &SyncSender<Result<Parcel<'a>>>) -> Result<()> {
        let send = |parcel: &mut Parcel<'a>| {
            sender.send(Ok(std::mem::take(parcel))).map_err(|_| Error::Store("stopped".into()))
        };
        let (mut packer, mut parcel) = (Packer::new()?, Parcel::default());
        let (mut from, mut to) = (Parents::new(self.from), self.to.map(Parents::new));
        while let Some(share) = self.paths.chunks(SHARE).nth(self.next.fetch_add(1, Ordering::Relaxed)) {
            for path in share {
                let stored = self.cache.get(path).map(|known| known.0.blob.id);
                let read = take_file(&mut from, to.as_mut(), path, &mut |id, chunk| {
                    if stored != Some(id) {
                        parcel.chunks.push((id, packer.pack(chunk)?));
                        parcel.bytes += chunk.len();
                    }
                    if parcel.bytes > PARCEL_BYTES { send(&mut parcel) } else { Ok(()) }
                })?;
                parcel.files.push((path, read));
            }
            send(&mut parcel)?;
        }
        Ok(())
    }
}

fn take_file(
    from: &mut Parents<'_>,
    to: Option<&mut Parents<'_>>,
    path: &Rel,
    sink: content::Sink<'_>,
) -> Result<Read> {
    let Some(source) = readable(from, path)? else { return Ok(None) };
    let stamp = source.stamp;
    let read = |copy: &mut dyn Write| source.read(path, copy, sink);
    let Some(to) = to else { return Ok(Some((read(&mut std::io::sink())?, stamp, None))) };
    let parent = to.around(path).at(path)?;
    let (entry, _) = content::create(parent, path, stamp.mode, Some(stamp.modified()), read)?;
    // The copy is new, but its modification time is as old as the original's, so a write will show.
    let mut copy = Stamp::of(&parent.stat(path.name()).at(path)?);
    copy.racy = stamp.racy;
    Ok(Some((entry, stamp, Some(copy))))
}
