//! Frees everything that a task holds.

use std::collections::{BTreeMap, HashSet};

use crate::apply::Writer;
use crate::content::{Blob, CHUNK, Id, State};
use crate::error::Result;
use crate::place::Place;
use crate::start::Start;
use crate::store::{Note, Store};
use crate::tree::{Edit, Edits};
use crate::workspace::Workspace;
use crate::worktree;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Discarded {
    /// The task's branch, if it stays because somebody has committed to it or has it checked out.
    pub kept_branch: Option<String>,
}

impl Workspace {
    /// Removes the worktree, the branch, the scratch folder and the snapshots that no other task uses.
    /// Safe to repeat. The checkout's files stay as they are, also in place.
    pub fn discard(place: &Place) -> Result<Discarded> {
        place.check()?;
        let open = || Store::file(place).exists().then(|| Store::open(place)).transpose();
        // First, so that nobody resumes in a half-removed worktree. On a full disk it has to wait until there is room.
        if let Ok(Some(store)) = open() {
            let _ = store.writing(|| store.forget_task());
        }
        let mut kept_branch = None;
        if let Some(branch) = place.branch() {
            worktree::remove_folder(&place.folder())?;
            kept_branch = worktree::remove(place, &branch)?.then_some(branch);
        }
        worktree::remove_folder(&place.scratch())?;
        if let Some(store) = open()? {
            if let Ok(writer) = Writer::new(&place.checkout, &store, &place.task, &BTreeMap::new()) {
                writer.clear_staging();
            }
            store.writing_alone(|| {
                store.forget_task()?;
                store.keep_only(&used_chunks(&store)?)
            })?;
        }
        Ok(Discarded { kept_branch })
    }
}

fn used_chunks(store: &Store) -> Result<HashSet<Id>> {
    let mut used = HashSet::new();
    let mut mark = |blob: Blob| -> Result<()> {
        used.insert(blob.id);
        if blob.size > CHUNK {
            used.extend(store.parts(blob)?);
        }
        Ok(())
    };
    let sides = |edit: Edit| [edit.before, edit.after].into_iter().flatten();
    for blob in store.everyones(Note::Start)? {
        mark(blob)?;
        store.load::<Start>(blob)?.files.values().try_for_each(|(entry, _)| mark(entry.blob))?;
    }
    for blob in store.everyones(Note::Tree)? {
        mark(blob)?;
        store.load::<Edits>(blob)?.into_values().flat_map(sides).try_for_each(|entry| mark(entry.blob))?;
    }
    store.everyones(Note::Copies)?.into_iter().try_for_each(&mut mark)?;
    store.everyones::<State>(Note::Base)?.into_iter().flatten().try_for_each(|entry| mark(entry.blob))?;
    store.everyones::<Edit>(Note::Overwritten)?.into_iter().flat_map(sides).try_for_each(|entry| mark(entry.blob))?;
    Ok(used)
}
