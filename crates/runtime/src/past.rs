//! Reads journals without becoming their writer.

use std::path::PathBuf;

use capstan_core::history::History;
use capstan_core::{Conversation, Event, Outcome, Reason, Setup, State};
use capstan_store::Store;
use serde::{Deserialize, Serialize};

use crate::Error;

/// Hands `visit` each event of a task, with its position and time.
pub fn replay(store: &Store, task: &str, mut visit: impl FnMut(u64, i64, &Event)) -> Result<(), Error> {
    store.read(task, |position, record| {
        visit(position, record.time, &serde_json::from_slice(&record.body)?);
        Ok(())
    })
}

/// Where a task works, which its first event tells.
pub fn setup(store: &Store, task: &str) -> Result<Setup, Error> {
    let state = State::begin(&serde_json::from_slice(&store.first(task)?.body)?);
    let mut setup = state.ok_or_else(|| Error::NoStart(task.into()))?.setup;
    crate::travel::relocate(store, task, &mut setup);
    Ok(setup)
}

/// A task as its journal has it.
pub struct Past {
    pub state: State,
    pub history: History,
}

impl Past {
    pub fn read(store: &Store, task: &str) -> Result<Self, Error> {
        Self::read_with(store, task, |_| {})
    }

    /// `also` sees each event, so that another view needs no second reading.
    pub fn read_with(store: &Store, task: &str, mut also: impl FnMut(&Event)) -> Result<Self, Error> {
        let (mut state, mut history) = (None::<State>, History::default());
        replay(store, task, |_, _, event| {
            match &mut state {
                Some(state) => state.apply(event),
                None => state = State::begin(event),
            }
            history.apply(event);
            also(event);
        })?;
        let mut state = state.ok_or_else(|| Error::NoStart(task.into()))?;
        crate::travel::relocate(store, task, &mut state.setup);
        Ok(Self { state, history })
    }
}

/// What the model had been sent just before the event at `position`.
pub fn context(store: &Store, task: &str, position: u64) -> Result<Conversation, Error> {
    let (mut conversation, mut found) = (Conversation::default(), false);
    replay(store, task, |at, _, event| {
        found |= at == position;
        if !found {
            conversation.apply(event);
        }
    })?;
    found.then_some(conversation).ok_or_else(|| Error::NoSuchContext { task: task.into(), position })
}

/// A task in a list. It is stored beside the journal and follows from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub request: String,
    pub checkout: PathBuf,
    pub outcome: Option<Outcome>,
    pub reason: Option<Reason>,
    pub merged: bool,
    pub discarded: bool,
    /// It is over, and its workspace holds nothing that the checkout lacks.
    pub spent: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
}

impl Summary {
    pub fn of(Past { state, history }: &Past) -> Self {
        let outcome = state.end.as_ref().map(|end| end.outcome);
        let merged = state.merged.as_ref() == Some(&state.tree);
        let delivered = state.setup.in_place || state.tree.is_start();
        Self {
            request: history.request.trim().lines().next().unwrap_or_default().chars().take(200).collect(),
            checkout: state.setup.checkout.clone(),
            outcome,
            reason: state.reason(),
            merged,
            parent: state.setup.parent.as_ref().map(|parent| parent.task.clone()),
            discarded: state.discarded,
            spent: !state.discarded && outcome.is_some_and(|outcome| merged || (delivered && outcome.is_success())),
        }
    }
}
