//! What a person does with a task's work. None of it needs a model or a sandbox.

use std::path::Path;
use std::time::{Duration, SystemTime};

use capstan_core::{CallId, Command, Event, Input, Intent, Refusal, Tree, child_id, pending};
use capstan_store::Store;
use capstan_text::DenyList;
use capstan_workspace::{Discarded, Workspace};

use crate::files::{named, place};
use crate::{Error, Files, Journal};

/// How long a command may outlive the last heartbeat of its killed process.
const BEAT_MARGIN: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub struct Merge {
    pub files: Vec<String>,
    /// What has changed in the checkout since the task started, and so was not there when its checks ran.
    pub moved: Vec<String>,
    pub commit: Option<String>,
    /// Commands that install the dependencies that the task added in its own overlay.
    pub install: Vec<String>,
}

impl Journal {
    /// Opens the workspace and records what has happened to it since the last event.
    pub fn files(&mut self, home: &Path, deny: &DenyList) -> Result<Option<Files>, Error> {
        let may_be_stale = !std::mem::replace(&mut self.has_arrived, true) && self.state().setup.clone.is_some();
        let Some(mut files) = Files::open(home, self.id(), self.state(), deny)? else { return Ok(None) };
        // A task that travels may have gone on elsewhere, so its snapshots are the truth and not this machine's copy.
        if may_be_stale || files.workspace.is_unbuilt() {
            files.workspace.rebuild()?;
        }
        // A restore that a crash cut short comes first, or its half would pass for someone's edit.
        if let Some(Intent::Restore(to)) = pending(self.state()) {
            let restored = files.restore(&self.state().tree, to).map_err(|error| error.to_string());
            self.feed(Input::Restored(restored))?;
        }
        let stopped = self.writer.last_beat().unwrap_or_else(SystemTime::now) + BEAT_MARGIN;
        self.feed(files.catch_up(self.state(), stopped)?)?;
        self.write()?;
        Ok(Some(files))
    }

    fn live_files(&mut self, home: &Path, deny: &DenyList) -> Result<Option<Files>, Error> {
        if self.state().discarded { Err(Refusal::Discarded.into()) } else { self.files(home, deny) }
    }

    pub fn pushed(
        &mut self,
        user: &str,
        remote: &str,
        branch: &str,
        commit: &str,
        pull_request: Option<String>,
    ) -> Result<(), Error> {
        let ([user, remote, branch, commit], tree) =
            ([user, remote, branch, commit].map(Into::into), self.state().tree.clone());
        self.record(Event::Pushed { user, tree, remote, branch, commit, pull_request })?;
        self.commit(&mut ())
    }

    /// Ends a task that no process is running.
    pub fn cancel(&mut self, home: &Path, deny: &DenyList, user: &str) -> Result<(), Error> {
        let files = self.live_files(home, deny)?;
        self.obey(user, Command::Cancel)?;
        files.map_or(Ok(()), |files| self.settle(&files))?;
        self.write()
    }

    /// Gives an interrupted call its result while the workspace still shows what it did.
    fn settle(&mut self, files: &Files) -> Result<(), Error> {
        let state = self.state();
        let Some((call, effect, before)) = state.started_call().filter(|(_, effect, _)| !effect.is_repeatable()) else {
            return Ok(());
        };
        self.feed(files.examine(state, call, effect, before, state.tree.clone())?)
    }
}

pub fn merge(
    journal: &mut Journal,
    home: &Path,
    deny: &DenyList,
    user: &str,
    message: Option<&str>,
) -> Result<Merge, Error> {
    merge_with(journal, home, deny, user, message, true)
}

/// Like [`merge`], with a say on whether a commit runs git's hooks.
pub fn merge_with(
    journal: &mut Journal,
    home: &Path,
    deny: &DenyList,
    user: &str,
    message: Option<&str>,
    runs_hooks: bool,
) -> Result<Merge, Error> {
    let files = journal.live_files(home, deny)?;
    let tree = journal.state().tree.clone();
    let Some(mut files) = files.filter(|_| !tree.is_start()) else { return Ok(Merge::default()) };
    if journal.state().terms.options.commit.is_some() {
        files.workspace.require_base_in_checkout()?;
    }
    let merged = files.workspace.merge_with(&named(&tree), message, runs_hooks)?;
    let install = capstan_checks::install_hints(&files.changed(&tree)?);
    journal.record(Event::Merged { user: user.into(), tree, commit: merged.commit.clone() })?;
    journal.write()?;
    Ok(Merge { files: merged.files, moved: merged.moved, commit: merged.commit, install })
}

/// Goes to snapshot `to`, or takes back the last change. Returns the snapshot's number and the restored paths.
pub fn undo(
    journal: &mut Journal,
    home: &Path,
    deny: &DenyList,
    user: &str,
    to: Option<usize>,
) -> Result<(usize, Vec<String>), Error> {
    let task = journal.id().to_owned();
    let mut files = journal.live_files(home, deny)?.ok_or_else(|| Error::NothingToUndo(task.clone()))?;
    journal.settle(&files)?;
    let history = &journal.past().history;
    let wanted = to.or(history.before_last_change());
    let number = wanted.unwrap_or_default();
    let tree = history.snapshots.get(number).ok_or(Error::NoSuchSnapshot { task: task.clone(), number })?.tree.clone();
    // A snapshot of its own, so that this undo can be undone.
    let overwritten = Tree(files.workspace.adopt_overwritten(&named(&tree))?.0);
    if wanted.is_none() && overwritten == journal.state().tree {
        return Err(Error::NothingToUndo(task));
    }
    journal.feed(Input::Captured { tree: overwritten, call: Some(CallId::HOOK) })?;
    journal.record(Event::Undoing { user: user.into(), number, tree: tree.clone() })?;
    journal.write()?;
    let restored = files.restore(&journal.state().tree, &tree);
    journal.feed(Input::Restored(restored.as_ref().map(Clone::clone).map_err(ToString::to_string)))?;
    journal.write()?;
    Ok((number, restored?.changed))
}

/// Frees a task's workspace and snapshots, and its children's. Its journal stays, for the audit.
pub fn discard(journal: &mut Journal, home: &Path, deny: &DenyList, user: &str) -> Result<Discarded, Error> {
    if !journal.state().discarded {
        journal.record(Event::Discarded { user: user.into() })?;
        journal.write()?;
    }
    for call in &journal.past().history.children {
        match Journal::take(Store::open(home)?, &child_id(journal.id(), *call)) {
            Err(Error::Store(capstan_store::Error::NoSuchTask(_))) => {}
            child => drop(discard(&mut child?, home, deny, user)?),
        }
    }
    if journal.state().setup.clone.is_some() {
        journal.writer.unship()?;
    }
    Ok(Workspace::discard(&place(home, journal.id(), journal.state(), deny))?)
}
