//! A task's workspace, in the core's words.

use std::path::Path;
use std::time::SystemTime;

use capstan_core::{CallId, Capture, Effect, Input, State, Tree};
use capstan_text::DenyList;
use capstan_workspace::{self as workspace, By, Place, Workspace};

use crate::Error;

pub struct Files {
    pub(crate) workspace: Workspace,
}

pub(crate) fn place(home: &Path, task: &str, state: &State, deny: &DenyList) -> Place {
    let (checkout, in_place) = (state.setup.checkout.clone(), state.setup.in_place);
    Place { home: home.to_owned(), task: task.into(), checkout, in_place, deny: deny.clone() }
}

pub(crate) fn named(tree: &Tree) -> workspace::Tree {
    workspace::Tree(tree.0.clone())
}

impl Files {
    /// `None` if the task has no workspace yet, or no longer.
    pub fn open(home: &Path, task: &str, state: &State, deny: &DenyList) -> Result<Option<Self>, Error> {
        let exists = state.project.is_some() && !state.discarded;
        if state.setup.clone.is_some() {
            crate::travel::fetch(&capstan_store::Store::open(home)?, task, state)?;
        }
        let open = || Workspace::open(&place(home, task, state, deny), &named(&state.tree));
        Ok(exists.then(open).transpose()?.map(|workspace| Self { workspace }))
    }

    /// The paths that differ from the start.
    pub fn changed(&self, tree: &Tree) -> Result<Vec<String>, Error> {
        self.between(&Tree::start(), tree)
    }

    /// The paths that a merge may write.
    pub fn to_merge(&self, tree: &Tree) -> Result<Vec<String>, Error> {
        Ok(self.workspace.to_merge(&named(tree))?)
    }

    pub fn patch(&self, tree: &Tree) -> Result<Vec<u8>, Error> {
        Ok(self.workspace.patch(&named(tree))?)
    }

    pub(crate) fn between(&self, from: &Tree, to: &Tree) -> Result<Vec<String>, Error> {
        Ok(self.workspace.changed(&named(from), &named(to))?)
    }

    /// What watched commands have changed outside the tree. Of the toolchains only code counts: the rest is caches.
    pub(crate) fn unheld(&mut self) -> Result<Vec<String>, Error> {
        Ok(self.workspace.unheld(capstan_checks::decides_results)?)
    }

    pub(crate) fn capture(&mut self, by: By) -> Result<Tree, Error> {
        Ok(Tree(self.workspace.capture(by)?.0))
    }

    /// Finds what has happened since the journal's last tree. A call that was interrupted could act until `stopped`;
    /// any later change is a person's.
    pub(crate) fn catch_up(&mut self, state: &State, stopped: SystemTime) -> Result<Input, Error> {
        let (tree, call) = match state.started_call() {
            None => (self.capture(By::Others)?, None),
            Some((_, Effect::Check, _)) => (self.without_litter(state, stopped)?, None),
            Some((call, effect, _)) => {
                let only = if let Effect::Change(change) = effect { Some(change.path.as_str()) } else { None };
                (Tree(self.workspace.capture_interrupted(only, stopped)?.0), Some(call))
            }
        };
        Ok(Input::Captured { tree, call })
    }

    /// What an interrupted check left in a worktree is taken back, unless a person has worked there since.
    fn without_litter(&mut self, state: &State, stopped: SystemTime) -> Result<Tree, Error> {
        let tree = self.capture(By::Others)?;
        let edited_since = |path: &String| {
            let modified = state.setup.workspace.join(path).symlink_metadata().and_then(|metadata| metadata.modified());
            modified.is_ok_and(|modified| modified > stopped)
        };
        if state.setup.in_place || tree == state.tree || self.between(&state.tree, &tree)?.iter().any(edited_since) {
            return Ok(tree);
        }
        Ok(self.restore(&tree, &state.tree)?.tree)
    }

    /// What became of a call that started on `before` and was interrupted; the workspace now holds `tree`.
    pub(crate) fn examine(
        &self,
        state: &State,
        call: CallId,
        effect: &Effect,
        before: &Tree,
        tree: Tree,
    ) -> Result<Input, Error> {
        let path =
            if let Effect::Change(change) = effect { Some(state.setup.workspace.join(&change.path)) } else { None };
        let regular = path.filter(|path| path.symlink_metadata().is_ok_and(|metadata| metadata.is_file()));
        let file = regular.and_then(|path| std::fs::read(path).ok()).map(|bytes| capstan_text::digest(&bytes));
        Ok(Input::Examined { call, file, capture: Capture { changed: self.between(before, &tree)?, tree } })
    }

    pub(crate) fn restore(&mut self, from: &Tree, to: &Tree) -> Result<Capture, Error> {
        let tree = Tree(self.workspace.restore(&named(to))?.0);
        Ok(Capture { changed: self.between(from, &tree)?, tree })
    }
}
