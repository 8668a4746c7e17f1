//! A tree: the task's changes, as what each path held before and holds after.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::content::{Id, State};
use crate::error::{Error, Result};
use crate::path::Rel;
use crate::store::{Note, Store, encode};

/// Names a task's changes by content: equal changes, equal tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tree(pub String);

impl Tree {
    /// No changes.
    pub fn start() -> Self {
        Self("start".into())
    }

    pub(crate) fn save(store: &Store, edits: &Edits) -> Result<Self> {
        if edits.is_empty() {
            return Ok(Self::start());
        }
        let bytes = encode(edits)?;
        let name = capstan_text::digest(&bytes);
        store.set(Note::Tree, name.as_bytes(), &store.put(&bytes)?)?;
        Ok(Self(name))
    }

    pub(crate) fn load(&self, store: &Store) -> Result<Edits> {
        if *self == Self::start() {
            return Ok(Edits::new());
        }
        store.load(store.get(Note::Tree, self.0.as_bytes())?.ok_or_else(|| Error::NoSnapshot(self.0.clone()))?)
    }
}

pub(crate) type Edits = BTreeMap<Rel, Edit>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Edit {
    /// What the path would hold without the task. In place, this follows the user's own edits.
    pub before: State,
    pub after: State,
    /// Names the user's edits that are in `after` but could not be carried over to `before`.
    /// A restore to an edit with another name would lose them.
    pub mixed: Option<Id>,
}

impl Edit {
    pub fn new(before: State, after: State) -> Self {
        Self { before, after, mixed: None }
    }

    /// Puts this edit in `edits`, or takes the path out if it changes nothing.
    pub fn enter(self, path: &Rel, edits: &mut Edits) {
        if self.before == self.after {
            edits.remove(path);
        } else {
            edits.insert(path.clone(), self);
        }
    }
}

/// The paths in either.
pub(crate) fn union<'a, A, B>(
    one: &'a BTreeMap<Rel, A>,
    other: &'a BTreeMap<Rel, B>,
) -> std::collections::BTreeSet<&'a Rel> {
    one.keys().chain(other.keys()).collect()
}
