//! Combines two sets of edits to one file.

use std::path::Path;

use crate::content::{Entry, State};
use crate::error::{At, Result};
use crate::git::{Git, failure};
use crate::place::Place;
use crate::store::{Store, private_folder};

/// Larger files conflict if both sides changed them.
const MAX_BYTES: u64 = 64 << 20;

/// The side that changed, if only one did or both agree.
pub(crate) fn pick<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base { Some(theirs) } else { (theirs == base || theirs == ours).then_some(ours) }
}

/// `ours` with what led from `base` to `theirs`, or nothing on a conflict. May write to the store.
pub(crate) fn states(store: &Store, place: &Place, base: State, ours: State, theirs: State) -> Result<Option<State>> {
    if let Some(state) = pick(base, ours, theirs) {
        return Ok(Some(state));
    }
    let (Some(ours), Some(theirs)) = (ours, theirs) else { return Ok(None) };
    let Some(base) = base else {
        // Both made the same file, under different umasks.
        return Ok((ours.blob == theirs.blob && ours.git_mode() == theirs.git_mode()).then_some(Some(ours)));
    };
    let sides = [base, ours, theirs];
    let Some(mode) = pick(base.mode, ours.mode, theirs.mode).filter(|_| !sides.iter().any(Entry::is_link)) else {
        return Ok(None);
    };
    let blob = match pick(base.blob, ours.blob, theirs.blob) {
        None if sides.iter().all(|side| side.blob.size <= MAX_BYTES) => {
            let merged = lines(place, &store.read(base.blob)?, &store.read(ours.blob)?, &store.read(theirs.blob)?)?;
            merged.map(|bytes| store.put(&bytes)).transpose()?
        }
        picked => picked,
    };
    Ok(blob.map(|blob| Some(Entry { mode, blob })))
}

/// The same for contents, line by line. Binary files conflict.
pub(crate) fn lines(place: &Place, base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Option<Vec<u8>>> {
    // Git's own test, made here because it exits alike for binary files and for real failures.
    if [base, ours, theirs].iter().any(|bytes| bytes.iter().take(8000).any(|&byte| byte == 0)) {
        return Ok(None);
    }
    let folder = temporary(place)?;
    for (name, bytes) in [("base", base), ("ours", ours), ("theirs", theirs)] {
        std::fs::write(folder.path().join(name), bytes).at(folder.path())?;
    }
    let arguments = ["merge-file", "--stdout", "--quiet", "ours", "base", "theirs"];
    let output = Git::isolated(folder.path()).output(&arguments)?;
    match output.status.code() {
        Some(0) => Ok(Some(output.stdout)),
        Some(1..=127) => Ok(None),
        _ => Err(failure(&arguments, &output)),
    }
}

/// In the task's scratch folder, where a crash leaves nothing that `discard` would miss.
pub(crate) fn temporary(place: &Place) -> Result<tempfile::TempDir> {
    let scratch: &Path = &place.scratch();
    private_folder(scratch)?;
    tempfile::tempdir_in(scratch).at(scratch)
}
