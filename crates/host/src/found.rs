//! Looks at a task without driving it.

use capstan_runtime::{Error, Files, Journal, Past};
use capstan_store::Error::Busy;

use crate::{Home, Repository, Result, TaskResult};

pub struct Found {
    pub repository: Repository,
    pub past: Past,
    pub files: Option<Files>,
    pub running: bool,
}

/// An idle task first takes in what was edited by hand, since that voids its verdict.
pub fn find(home: &Home, task: &str) -> Result<Found> {
    let store = home.store()?;
    let setup = capstan_runtime::setup(&store, task)?;
    let repository = home.repository(&setup.checkout)?;
    let (path, deny) = (home.path(), &repository.deny);
    let as_stored = |running| {
        let past = Past::read(&store, task)?;
        Files::open(path, task, &past.state, deny).map(|files| (past, files, running))
    };
    // No hand edits count in a task that travels, so looking at one needs no worktree here.
    let (past, files, running) = match setup.clone.is_none().then(|| Journal::visit(store.clone(), task)) {
        None => as_stored(store.is_running(task))?,
        Some(Ok(mut journal)) => {
            let files = journal.files(path, deny)?;
            (journal.into_past(), files, false)
        }
        Some(Err(Error::Store(Busy(_)))) => as_stored(true)?,
        Some(Err(error)) => return Err(error.into()),
    };
    Ok(Found { repository, past, files, running })
}

impl Found {
    pub fn result(&self, task: &str) -> Result<TaskResult> {
        let changed = self.files.as_ref().map(|files| files.changed(&self.past.state.tree)).transpose()?;
        Ok(TaskResult::new(
            task,
            &self.past,
            self.running,
            changed.unwrap_or_default(),
            &self.repository.settings.prices,
        ))
    }
}
