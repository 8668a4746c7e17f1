//! A task's workspace, in the core's words.

use std::path::Path;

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
        let open = || Workspace::open(&place(home, task, state, deny), &named(&state.tree));
        Ok(exists.then(open).transpose()?.map(|workspace| Self { workspace }))
    }

    /// The paths that differ from the start.
    pub fn changed(&self, tree: &Tree) -> Result<Vec<String>, Error> {
        self.between(&Tree::start(), tree)
    }

    pub fn patch(&self, tree: &Tree) -> Result<Vec<u8>, Error> {
        Ok(self.workspace.patch(&named(tree))?)
    }

    pub(crate) fn between(&self, from: &Tree, to: &Tree) -> Result<Vec<String>, Error> {
        Ok(self.workspace.changed(&named(from), &named(to))?)
    }

    pub(crate) fn capture(&mut self, by: By) -> Result<Tree, Error> {
        Ok(Tree(self.workspace.capture(by)?.0))
    }

    /// Finds what happened while no process ran the task.
    pub(crate) fn catch_up(&mut self, state: &State) -> Result<Input, Error> {
        let call = state.unsettled_call();
        Ok(Input::Captured { tree: self.capture(if call.is_some() { By::Task } else { By::Others })?, call })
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
