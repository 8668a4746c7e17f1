//! Turns what has changed in the workspace into a tree, by who changed it.

use std::time::SystemTime;

use crate::apply::Write;
use crate::content::{State, id_of};
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::live::Live;
use crate::path::Rel;
use crate::stamp::Stamp;
use crate::start::Start;
use crate::store::{Note, encode};
use crate::three_way;
use crate::tree::{Edit, Edits, Tree};
use crate::workspace::Workspace;

/// Who made whatever has changed since the last capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    Task,
    /// A person, between the task's calls. In a worktree that joins the tree; in place it stays theirs.
    Others,
    /// In a worktree it is put back, so that the tree is what was checked. In place, changing one of the task's files
    /// or deleting one that was there at the start counts as the task's; for the rest see [`Workspace::adopt_overwritten`].
    Check,
}

impl Workspace {
    /// Durable before it returns.
    pub fn capture(&mut self, by: By) -> Result<Tree> {
        self.with_live(|this, live| {
            this.scan(live, by == By::Check)?;
            if by == By::Check && this.place.in_place && !live.pending.is_empty() {
                // A check runs the model's code unasked, so whatever it destroys must be within reach of an undo.
                this.note_overwritten(live)?;
                let deletes = live.pending.keys().any(|path| live.state(path).is_none());
                let start = if deletes { Start::load(&this.store, &this.place)?.files } else { Default::default() };
                return this.record_apart(live, |this, live, path| {
                    this.edits.contains_key(path) || (live.state(path).is_none() && start.contains_key(path))
                });
            }
            if by == By::Check && !this.place.in_place {
                let changed: Vec<Rel> = live.pending.keys().cloned().collect();
                this.put_back(live, changed)?;
            }
            this.record(live, by)
        })
    }

    /// The files that existed at the last capture and have been changed or deleted since.
    pub fn overwritten(&mut self) -> Result<Vec<String>> {
        self.with_live(|this, live| {
            this.scan(live, false)?;
            let changed = live.pending.iter().filter(|(path, was)| was.is_some() && **was != live.state(path));
            Ok(changed.map(|(path, _)| String::from_utf8_lossy(&path.0).into_owned()).collect())
        })
    }

    /// The first capture after a call was cut short, when the user may have been at work since.
    /// A change is the task's if it was made by `until`, and to `only` where the call names its one file.
    pub fn capture_interrupted(&mut self, only: Option<&str>, until: SystemTime) -> Result<Tree> {
        self.with_live(|this, live| {
            this.scan(live, true)?;
            let root = this.open_folder()?;
            this.record_apart(live, |_, _, path| {
                only.is_none_or(|only| path.0 == only.as_bytes())
                    && last_change(&root, path).is_some_and(|time| time <= until)
            })
        })
    }

    /// Records some of what is pending as the task's, and the rest as the user's.
    fn record_apart(&mut self, live: &mut Live, is_tasks: impl Fn(&Self, &Live, &Rel) -> bool) -> Result<Tree> {
        let pending = std::mem::take(&mut live.pending);
        let (tasks, others) = pending.into_iter().partition(|(path, _)| is_tasks(self, live, path));
        live.pending = others;
        self.record(live, By::Others)?;
        live.pending = tasks;
        self.record(live, By::Task)
    }

    pub(crate) fn scan(&self, live: &mut Live, everything: bool) -> Result<()> {
        live.scan(&self.store, &self.edits, everything)?;
        let hollow = std::mem::take(&mut live.hollow);
        self.put_back(live, hollow)
    }

    fn put_back(&self, live: &mut Live, paths: Vec<Rel>) -> Result<()> {
        let write = |path: Rel| Some(Write { from: live.state(&path), to: *live.pending.get(&path)?, path });
        let writes: Vec<Write> = paths.into_iter().filter_map(write).filter(|write| write.from != write.to).collect();
        match if writes.is_empty() { Ok(()) } else { self.write(live, &writes) } {
            // Something is still writing there. The changes stay, and the new tree says so.
            Err(Error::Conflict(_)) => Ok(()),
            result => result,
        }
    }

    /// Takes what is pending into a new tree.
    pub(crate) fn record(&mut self, live: &mut Live, by: By) -> Result<Tree> {
        let is_users = self.place.in_place && by != By::Task;
        let changed: Vec<_> = live
            .pending
            .iter()
            .map(|(path, was)| (path, *was, live.state(path)))
            .filter(|(_, was, now)| was != now)
            .collect();
        let shunned = if is_users { live.newly_ignored.as_slice() } else { &[] };
        if !changed.is_empty() || !shunned.is_empty() {
            let edits = self.edits_with(&changed, is_users)?;
            shunned.iter().try_for_each(|path| self.store.set(Note::Shunned, &path.0, &()))?;
            let tree = Tree::save(&self.store, &edits)?;
            self.store.commit()?;
            (self.tree, self.edits) = (tree, edits);
        }
        live.ignored.extend(live.newly_ignored.drain(..).map(|path| (path, true)).filter(|_| is_users));
        live.pending.clear();
        self.aim = None;
        Ok(self.tree.clone())
    }

    fn edits_with(&self, changed: &[(&Rel, State, State)], is_users: bool) -> Result<Edits> {
        let aim = self.aim.as_ref().map(|tree| tree.load(&self.store)).transpose()?.unwrap_or_default();
        let mut edits = self.edits.clone();
        for &(path, was, now) in changed {
            let edit = match (edits.get(path), aim.get(path)) {
                (_, Some(restored)) if restored.after == now => *restored,
                (None, _) => Edit::new(if is_users { now } else { was }, now),
                (Some(old), _) if is_users => self.beside_user(old, now)?,
                (Some(old), _) => Edit { after: now, ..*old },
            };
            if self.place.in_place {
                self.store.set(Note::Base, &path.0, &edit.before)?;
            }
            if edit.before != edit.after && !edits.contains_key(path) {
                self.store.set(Note::Touched, &path.0, &())?;
            }
            edit.enter(path, &mut edits);
        }
        Ok(edits)
    }

    /// The user has edited a file that the task changed. Their edit goes into `before` too, and so out of the diff.
    fn beside_user(&self, old: &Edit, now: State) -> Result<Edit> {
        // They may have set an overlapping edit aside again, which is what a conflict asks of them.
        let unmixed: Option<Edit> = self.store.get(Note::Unmixed, &encode(old)?)?;
        for edit in unmixed.iter().chain([old]) {
            if let Some(before) = three_way::states(&self.store, &self.place, edit.after, now, edit.before)? {
                return Ok(Edit { before, after: now, mixed: edit.mixed });
            }
        }
        let mixed = Edit { before: old.before, after: now, mixed: Some(id_of(&encode(&(old, now))?)) };
        self.store.set(Note::Unmixed, &encode(&mixed)?, &unmixed.unwrap_or(*old))?;
        Ok(mixed)
    }
}

/// A deletion leaves its time on the nearest folder that is still there.
fn last_change(root: &Folder, path: &Rel) -> Option<SystemTime> {
    let mut stats = [path.clone()].into_iter().chain(path.parents()).map(|at| root.around(&at)?.stat(at.name()));
    stats.find_map(|stat| stat.ok()).or_else(|| root.stat(b".").ok()).map(|stat| Stamp::of(&stat).changed())
}
