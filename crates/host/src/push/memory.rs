//! The commits that were made for a task. Each is noted before it is sent, so that after a crash a branch that holds
//! one is still known to be the task's own.

use std::io::ErrorKind;
use std::path::PathBuf;

use capstan_broker::{Kind, Result};
use capstan_settings::{Durability, replace_file};
use capstan_workspace::Place;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Memory {
    /// The remote and the branch of the last push.
    pub last: Option<(String, String)>,
    pub made: Vec<Made>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Made {
    pub commit: String,
    /// The commit that the task's changes were laid on.
    pub base: String,
    pub parent: String,
    pub tree: String,
    pub message: String,
}

impl Memory {
    pub fn read(place: &Place) -> Result<Self> {
        match std::fs::read(file(place)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            read => Ok(serde_json::from_slice(&read.map_err(|error| unusable(place, &error))?)?),
        }
    }

    pub fn write(&self, place: &Place) -> Result<()> {
        replace_file(&file(place), &serde_json::to_vec(self)?, Durability::Synced)
            .map_err(|error| unusable(place, &error))
    }
}

fn file(place: &Place) -> PathBuf {
    place.scratch().join("pushes.json")
}

fn unusable(place: &Place, error: &std::io::Error) -> capstan_broker::Error {
    Kind::Failed.because(format_args!("cannot use {}: {error}", file(place).display()), "check the disk")
}
