//! The task's changes on top of a commit, as a git tree. Only objects are written: no file, index or ref of the user's.

use super::{Commit, objects};
use crate::checkout::{Checkout, GitDirs};
use crate::error::{Error, Result};
use crate::folder::read_small;
use crate::git::{Git, line, records};
use crate::path::Rel;
use crate::start::Start;
use crate::three_way::temporary;
use crate::tree::Tree;
use crate::workspace::Workspace;
use crate::worktree::{BRANCHED_AT, copy_with_time};

pub struct GitTree {
    pub id: String,
    /// Where the workspace differs from it: the user's own uncommitted changes.
    pub left_out: Vec<String>,
}

impl Workspace {
    /// The commit that the task branched from; in place, the checkout's present one.
    pub fn base(&self) -> Result<String> {
        match read_small(&self.place.scratch().join(BRANCHED_AT)) {
            Some(commit) => Ok(line(&commit)),
            None => Checkout::find(&self.place.checkout)?.head(),
        }
    }

    pub fn git_tree(&self, tree: &Tree, base: &str) -> Result<GitTree> {
        let checkout = &self.place.checkout;
        let git_dirs = GitDirs::of(checkout).ok_or_else(|| Error::NoRepository(checkout.clone()))?;
        let (git, edits) = (Git::as_user(checkout), self.edits_of(tree)?);
        let head = objects(&git, &["ls-tree", "-rz", base], 2)?;
        let (message, parent, index, (to_head, to_index, plain)) = ("", None, head.clone(), Default::default());
        let mut commit =
            Commit { workspace: self, git, git_dirs, message, edits, parent, head, index, to_head, to_index, plain };
        let (start, nothing) = (Start::load(&self.store, &self.place)?, Default::default());
        if let Some(why) = commit.add_all(&start, &nothing, &nothing)? {
            return Err(Error::NotApart(why));
        }
        let folder = temporary(&self.place)?;
        let index = folder.path().join("index");
        // The user's stat data spares reading every file to find what is left out.
        copy_with_time(&commit.git_dirs.git_dir.join("index"), &index)?;
        let git = Git::quiet(checkout).with("GIT_INDEX_FILE", &index);
        git.run(&["read-tree", "--reset", base])?;
        commit.update(&git, &commit.to_head)?;
        let id = line(&git.run(&["write-tree"])?);
        let git = git.with("GIT_DIR", &commit.git_dirs.git_dir).with("GIT_WORK_TREE", self.place.folder());
        // A worktree's copies keep their sizes and modification times, and nothing else.
        let lenient = ["-c", "core.checkStat=minimal", "-c", "core.trustctime=false", "-C"].map(AsRef::as_ref);
        let list = ["ls-files", "-z", "--modified", "--others", "--exclude-standard"].map(AsRef::as_ref);
        let listing = git.run(&[&lenient[..], &[self.place.folder().as_os_str()], &list].concat())?;
        let paths = records(&listing).map(|path| Rel(path.to_vec()));
        let left_out = paths.filter(|path| !self.place.deny.denies(path.path(), false)).map(|path| path.text());
        Ok(GitTree { id, left_out: left_out.collect() })
    }
}
