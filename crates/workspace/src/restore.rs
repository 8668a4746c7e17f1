//! Takes the workspace back, or forward again, to another of the task's trees.

use crate::apply::{Write, Writer};
use crate::capture::By;
use crate::error::{Error, Result};
use crate::fresh::forget_bytecode;
use crate::live::Live;
use crate::path::Rel;
use crate::rules::sets_rules;
use crate::store::Note;
use crate::three_way;
use crate::tree::{Edit, Edits, Tree, union};
use crate::workspace::Workspace;

impl Workspace {
    /// All or nothing, and safe to repeat after a crash. In place the user's edits stay, so the tree returned may not be `to`.
    /// In a worktree, an edit that has not been captured is a conflict.
    pub fn restore(&mut self, to: &Tree) -> Result<Tree> {
        let goal = self.edits_of(to)?;
        self.with_live(|this, live| {
            this.scan(live, true)?;
            if !this.place.in_place {
                this.refuse_strays(live, &goal)?;
            }
            this.record(live, By::Others)?;
            let (edits, writes) = this.plan(live, &goal)?;
            let tree = Tree::save(&this.store, &edits)?;
            this.store.set(Note::Aim, b"", &tree)?;
            this.write(live, &writes)?;
            (this.tree, this.edits) = (tree.clone(), edits);
            Ok(tree)
        })
    }

    /// No journal names a tree that holds these edits, so a restore would lose them for good.
    fn refuse_strays(&self, live: &Live, goal: &Edits) -> Result<()> {
        let strays = live.pending.iter().filter(|(path, was)| {
            let wanted = goal.get(path).map(|edit| edit.after).or(self.edits.get(path).map(|edit| edit.before));
            ![**was, wanted.unwrap_or(**was)].contains(&live.state(path))
        });
        let strays: Vec<String> = strays.map(|(path, _)| path.text()).collect();
        if strays.is_empty() { Ok(()) } else { Err(Error::Conflict(strays)) }
    }

    fn plan(&self, live: &Live, goal: &Edits) -> Result<(Edits, Vec<Write>)> {
        let (mut edits, mut writes, mut conflicts) = (Edits::new(), Vec::new(), Vec::new());
        for path in union(&self.edits, goal).into_iter().filter(|path| !self.place.deny.denies(path.path(), false)) {
            let now = self.edits.get(path).copied().unwrap_or(Edit::new(live.state(path), live.state(path)));
            let then = goal.get(path).copied().unwrap_or(Edit::new(now.before, now.before));
            let after = three_way::states(&self.store, &self.place, then.before, now.before, then.after)?;
            match after.filter(|_| now.mixed.is_none() || now.mixed == then.mixed) {
                Some(after) => {
                    Edit { before: now.before, after, mixed: then.mixed }.enter(path, &mut edits);
                    writes.extend((after != now.after).then(|| Write {
                        path: path.clone(),
                        from: now.after,
                        to: after,
                    }));
                }
                None => conflicts.push(path.text()),
            }
        }
        if conflicts.is_empty() { Ok((edits, writes)) } else { Err(Error::Conflict(conflicts)) }
    }

    /// Changes the workspace, and the live state with it.
    pub(crate) fn write(&self, live: &mut Live, writes: &[Write]) -> Result<()> {
        if writes.iter().any(|write| sets_rules(write.path.name())) {
            self.shun_ignored(live)?;
        }
        self.store.commit()?;
        let root = self.open_folder()?;
        writes.iter().for_each(|write| forget_bytecode(&root, &write.path, live));
        Writer::new(&self.place.folder(), &self.store, &self.place.task, &live.folders)?.apply(writes)?;
        writes.iter().for_each(|write| live.assume(&write.path, write.to));
        Ok(())
    }

    /// Taking an ignore rule back must not bring what it hid into the tree.
    fn shun_ignored(&self, live: &mut Live) -> Result<()> {
        let hidden: Vec<Rel> =
            live.ignored.iter().filter(|(_, shunned)| !**shunned).map(|(path, _)| path.clone()).collect();
        hidden.iter().try_for_each(|path| self.store.set(Note::Shunned, &path.0, &()))?;
        live.ignored.extend(hidden.into_iter().map(|path| (path, true)));
        Ok(())
    }
}
