//! A fleet's tasks move between machines. Their snapshots go through the store, and each machine has its own clone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use capstan_core::{Setup, State};
use capstan_settings::{Durability, replace_file};
use capstan_store::{Shipment, Store, Writer};
use capstan_text::DenyList;
use capstan_workspace::{Checkout, Luggage, Place, Workspace};

use crate::files::place;
use crate::{Error, Past};

const CLONES: &str = "clones.json";

/// This machine's checkouts, by the names that the whole fleet knows them by.
type Clones = BTreeMap<String, PathBuf>;

/// From now on, the tasks that start in these checkouts with a shared store can go on elsewhere, and the other way round.
pub fn keep_clones(home: &Path, named: &[(String, PathBuf)]) -> Result<(), Error> {
    let root = |(name, folder): &(String, PathBuf)| Ok((name.clone(), Checkout::find(folder)?.root));
    let clones: Clones = named.iter().map(root).collect::<Result<_, Error>>()?;
    let path = home.join(CLONES);
    let saved = replace_file(&path, &serde_json::to_vec_pretty(&clones)?, Durability::Cache);
    Ok(saved.map_err(|source| capstan_store::Error::Io { path, source })?)
}

fn clones(store: &Store) -> Clones {
    std::fs::read(store.home().join(CLONES))
        .ok()
        .and_then(|json| serde_json::from_slice(&json).ok())
        .unwrap_or_default()
}

/// The name under which a new task travels, if it does.
pub(crate) fn clone_name(store: &Store, setup: &Setup) -> Option<String> {
    let clones = (store.is_shared() && !setup.in_place).then(|| clones(store))?;
    clones.into_iter().find_map(|(name, root)| (root == setup.checkout).then_some(name))
}

/// A journal names the folders of the machine that began it. This puts this machine's in their place.
pub(crate) fn relocate(store: &Store, task: &str, setup: &mut Setup) {
    if let Some(root) = setup.clone.as_ref().and_then(|name| clones(store).remove(name)) {
        setup.checkout = root;
    }
    let worktree = Path::new("tasks").join(task).join("work");
    if !setup.in_place && setup.workspace.ends_with(&worktree) {
        setup.workspace = store.home().join(worktree);
    }
}

/// `None` unless the task travels and has a workspace.
pub(crate) fn luggage(store: &Store, task: &str, state: &State) -> Result<Option<Luggage>, Error> {
    if state.setup.clone.is_none() || state.project.is_none() || state.discarded {
        return Ok(None);
    }
    let mut luggage = Luggage::open(&unrestricted(store, task, state)?)?;
    store.shipments(task)?.iter().try_for_each(|shipment| luggage.shipped(&shipment.notes, &shipment.chunks))?;
    Ok(Some(luggage))
}

/// Brings a travelling task's snapshots to this machine.
pub(crate) fn fetch(store: &Store, task: &str, state: &State) -> Result<(), Error> {
    let Some(luggage) = luggage(store, task, state)? else { return Ok(()) };
    luggage.unpack(|ids, keep| store.chunks(ids, |id, packed| Ok::<_, Error>(keep(id, packed)?)))
}

pub(crate) fn ship(writer: &Writer, luggage: &mut Luggage) -> Result<(), Error> {
    let Some((notes, chunks)) = luggage.unshipped()? else { return Ok(()) };
    let shipment = Shipment { notes, chunks };
    writer.ship(&shipment, |id| Ok::<_, Error>(luggage.chunk(id)?))?;
    Ok(luggage.shipped(&shipment.notes, &shipment.chunks)?)
}

/// Frees this machine's copy of a travelling task's workspace. The store has all that is needed to make it again.
pub fn free_copy(store: Store, task: &str) -> Result<(), Error> {
    let state = Past::read(&store, task)?.state;
    if state.setup.clone.is_some() {
        let writer = store.visit(task)?;
        Workspace::discard(&unrestricted(writer.store(), task, &state)?)?;
    }
    Ok(())
}

/// Shipping and freeing open no file of the workspace, so the repository's deny list plays no part.
fn unrestricted(store: &Store, task: &str, state: &State) -> Result<Place, Error> {
    let deny = DenyList::new(&[]).map_err(|error| capstan_workspace::Error::Store(error.to_string()))?;
    Ok(place(store.home(), task, state, &deny))
}
