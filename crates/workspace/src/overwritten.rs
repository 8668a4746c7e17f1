//! In place, what checks write over the user's files. It stays out of the tree, so that a rewritten report neither
//! voids a verdict nor passes for work, and joins the tree only when an undo is about to take it back.

use crate::error::Result;
use crate::live::Live;
use crate::path::Rel;
use crate::store::Note;
use crate::three_way;
use crate::tree::{Edit, Tree};
use crate::workspace::Workspace;

impl Workspace {
    /// Notes what each pending path held before checks wrote to it, and what they left.
    pub(crate) fn note_overwritten(&self, live: &Live) -> Result<()> {
        for (path, &was) in live.pending.iter().filter(|(path, _)| !self.edits.contains_key(*path)) {
            let earlier = self.store.get::<Edit>(Note::Overwritten, &path.0)?.filter(|earlier| earlier.after == was);
            let edit = Edit::new(earlier.map_or(was, |earlier| earlier.before), live.state(path));
            self.store.set(Note::Overwritten, &path.0, &edit)?;
        }
        Ok(())
    }

    /// Makes what checks overwrote part of the tree, so that a restore to `goal` takes it back and a restore to the
    /// tree returned brings it again. Files that a check made are left, as are those that the user has since changed
    /// in the same lines.
    pub fn adopt_overwritten(&mut self, goal: &Tree) -> Result<Tree> {
        let goal = self.edits_of(goal)?;
        let mut notes = self.store.all::<Edit>(Note::Overwritten)?;
        let is_open = |path: &Rel| !goal.contains_key(path) && !self.place.deny.denies(path.path(), false);
        notes.retain(|path, note| note.before.is_some() && note.after.is_some() && is_open(path));
        if notes.is_empty() {
            return Ok(self.tree.clone());
        }
        self.with_live(|this, live| {
            let mut edits = this.edits.clone();
            for (path, note) in &notes {
                let now = edits.get(path).copied().unwrap_or(Edit::new(live.state(path), live.state(path)));
                if let Some(before) = three_way::states(&this.store, &this.place, note.after, now.before, note.before)?
                {
                    this.store.set(Note::Base, &path.0, &before)?;
                    this.store.set(Note::Touched, &path.0, &())?;
                    Edit { before, ..now }.enter(path, &mut edits);
                }
            }
            (this.tree, this.edits) = (Tree::save(&this.store, &edits)?, edits);
            Ok(this.tree.clone())
        })
    }
}
