//! The driver: it commits each decision of the core and only then acts on it. It knows no front end and no tool.

mod child;
mod driver;
mod files;
mod journal;
mod loan;
mod past;
mod purse;
mod redact;
mod splice;
mod travel;
mod verdicts;
mod world;

use capstan_core::{Event, State};
pub use capstan_model::Progress;

pub use self::child::{Brief, Duty, Equipped, Kin};
pub use self::driver::Driver;
pub use self::files::Files;
pub use self::journal::{Journal, Letter, now};
pub use self::loan::{Funds, Lender, Loan};
pub use self::past::{Past, Summary, context, replay, setup};
pub use self::purse::Purse;
pub use self::travel::{free_copy, keep_clones};
pub use self::verdicts::{Merge, discard, merge, merge_with, undo};
pub use self::world::{Models, Servers, Surroundings, Tools, Unsaved};

/// A front end's view of a running task.
pub trait Observer: Send {
    /// Driving starts or goes on, and the task is on disk.
    fn begin(&mut self, _state: &State) {}

    /// `event` is on disk and redacted. `state` may already be further on.
    fn event(&mut self, event: &Event, state: &State);

    /// The reply as it streams in. None of this is stored.
    fn progress(&mut self, _progress: Progress<'_>) {}

    /// A line on what the child `task` is doing. Its own journal has the rest.
    fn child(&mut self, _task: &str, _line: &str) {}
}

/// For work that nobody watches.
impl Observer for () {
    fn event(&mut self, _: &Event, _: &State) {}
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] capstan_store::Error),
    #[error(transparent)]
    Refused(#[from] capstan_core::Refusal),
    #[error(transparent)]
    Workspace(#[from] capstan_workspace::Error),
    #[error(transparent)]
    Mcp(#[from] capstan_mcp::Error),
    #[error("cannot read the journal: {0}\n hint: if a later version of Capstan wrote it, upgrade Capstan")]
    Format(#[from] serde_json::Error),
    #[error("the journal of task {0} has no start\n hint: `capstan audit verify` checks the whole journal")]
    NoStart(String),
    #[error("task {0} has no change to undo\n hint: `capstan show {0}` lists its snapshots")]
    NothingToUndo(String),
    #[error("task {task} has no snapshot {number}\n hint: `capstan show {task}` lists them")]
    NoSuchSnapshot { task: String, number: usize },
    #[error("task {task} has no event {position}\n hint: take the `context` of a call from `capstan audit {task}`")]
    NoSuchContext { task: String, position: u64 },
    #[error("a background job stopped: {0}")]
    Job(#[from] tokio::task::JoinError),
}
