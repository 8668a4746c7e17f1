//! Commits the task's changes and nothing else, through an index of its own.
//!
//! Each change is applied twice, in the form that git stores: to `HEAD` for the commit, and to the user's index,
//! so that what they have staged stays staged on top of it.

pub(crate) mod apart;
mod plain;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::checkout::GitDirs;
use crate::content::State;
use crate::error::{At, Error, Result};
use crate::git::{Git, line, records};
use crate::merge::{not_committed, with_undone};
use crate::path::Rel;
use crate::start::Start;
use crate::store::Note;
use crate::three_way::{self, pick, temporary};
use crate::tree::{Edit, Edits, union};
use crate::workspace::Workspace;
use crate::worktree::copy_with_time;

const SUBMODULE: &str = "160000";
/// With one of these in the git folder, a commit would conclude something of the user's, or fail half-way.
const BUSY: [(&str, &str); 4] = [
    ("MERGE_HEAD", "a merge is in progress"),
    ("CHERRY_PICK_HEAD", "a cherry-pick is in progress"),
    ("REVERT_HEAD", "a revert is in progress"),
    ("index.lock", "another git command holds index.lock"),
];

/// A file as git stores it.
#[derive(Clone, PartialEq)]
struct Object {
    mode: String,
    id: String,
}

type Objects = BTreeMap<Rel, Object>;
type Updates = BTreeMap<Rel, Option<Object>>;

pub(crate) struct Commit<'a> {
    workspace: &'a Workspace,
    git: Git,
    git_dirs: GitDirs,
    message: &'a str,
    edits: Edits,
    parent: Option<String>,
    head: Objects,
    index: Objects,
    to_head: Updates,
    to_index: Updates,
    plain: plain::Ids,
}

impl<'a> Commit<'a> {
    /// Works the commit out, or refuses. Changes nothing that the user can see.
    pub fn plan(
        workspace: &'a Workspace,
        start: &Start,
        edits: &Edits,
        merged: &Edits,
        message: &'a str,
        runs_hooks: bool,
    ) -> Result<Self> {
        let checkout = &workspace.place.checkout;
        let refuse = |why: &str| Error::CannotCommit(why.into());
        let git_dirs = GitDirs::of(checkout).ok_or_else(|| refuse("the folder is no git repository"))?;
        if let Some((_, why)) = BUSY.iter().find(|(name, _)| git_dirs.git_dir.join(name).exists()) {
            return Err(refuse(why));
        }
        if message.trim().is_empty() {
            return Err(refuse("the message is empty"));
        }
        let git = if runs_hooks { Git::as_user(checkout) } else { Git::without_hooks(checkout) };
        let parent = git.resolve("HEAD")?;
        let head = parent
            .as_ref()
            .map(|parent| objects(&git, &["ls-tree", "-rz", parent], 2))
            .transpose()?
            .unwrap_or_default();
        let index = objects(&git, &["ls-files", "-sz"], 1)?;
        let committed: Edits = workspace.store.all(Note::Committed)?;
        let edits = with_undone(edits, &committed);
        let (to_head, to_index, plain) = Default::default();
        let mut commit =
            Self { workspace, git, git_dirs, message, edits, parent, head, index, to_head, to_index, plain };
        commit.add_all(start, &committed, merged)?.map_or(Ok(commit), |why| Err(refuse(&why)))
    }

    /// Says why, if the edits cannot all be committed.
    fn add_all(&mut self, start: &Start, committed: &Edits, merged: &Edits) -> Result<Option<String>> {
        let is_nested = |folder: Rel| {
            start.repositories.contains_key(&folder)
                || self.index.get(&folder).is_some_and(|object| object.mode == SUBMODULE)
        };
        if let Some(path) = self.edits.keys().find(|path| path.parents().any(is_nested)) {
            return Ok(Some(format!("{} lies in a submodule or a nested repository", path.text())));
        }
        self.plain = self.store_plain()?;
        let mut entangled = Vec::new();
        for (path, edit) in &self.edits.clone() {
            if edit.mixed.is_some() || !self.add(path, edit, committed.get(path), merged.get(path))? {
                entangled.push(path.text());
            }
        }
        Ok((!entangled.is_empty())
            .then(|| format!("they depend on or overlap your own changes in {}", entangled.join(", "))))
    }

    /// Whether the edit could be applied to both `HEAD` and the index.
    fn add(&mut self, path: &Rel, edit: &Edit, committed: Option<&Edit>, merged: Option<&Edit>) -> Result<bool> {
        let (head, index) = (self.head.get(path).cloned(), self.index.get(path).cloned());
        let mut before = self.store(path, edit.before, true)?;
        // Git leaves the line endings of a file alone that was committed with CRLF.
        let filtered = before == head || head.is_none() || self.store(path, edit.before, false)? != head;
        if !filtered {
            before = head.clone();
        }
        let after = self.store(path, edit.after, filtered)?;
        let base = match (committed, merged) {
            _ if before == head => before,
            // The user committed an earlier merge by hand.
            (_, Some(merged)) if self.store(path, merged.after, filtered)? == head => head.clone(),
            (Some(committed), _) => self.store(path, committed.after, filtered)?,
            (None, _) => before,
        };
        let (Some(to_head), Some(to_index)) =
            (self.combine(&base, &head, &after)?, self.combine(&base, &index, &after)?)
        else {
            return Ok(false);
        };
        if to_head != head {
            self.to_head.insert(path.clone(), to_head);
            self.to_index.insert(path.clone(), to_index);
        }
        Ok(true)
    }

    /// Puts a state in the user's repository, through the filters for its path.
    fn store(&self, path: &Rel, state: State, filtered: bool) -> Result<Option<Object>> {
        let Some(entry) = state else { return Ok(None) };
        if let Some(id) = self.plain.get(&(path.clone(), entry.blob.id)) {
            return Ok(Some(Object { mode: entry.git_mode().into(), id: id.clone() }));
        }
        let how =
            if filtered && !entry.is_link() { [b"--path=", &path.0[..]].concat() } else { b"--no-filters".to_vec() };
        let arguments = [OsStr::new("hash-object"), "-w".as_ref(), "--stdin".as_ref(), OsStr::from_bytes(&how)];
        let id = self.git.feed(&arguments, |input| self.workspace.store.copy(entry.blob, input, path))?;
        Ok(Some(Object { mode: entry.git_mode().into(), id: line(&id) }))
    }

    fn combine(
        &self,
        base: &Option<Object>,
        ours: &Option<Object>,
        theirs: &Option<Object>,
    ) -> Result<Option<Option<Object>>> {
        if let Some(object) = pick(base, ours, theirs) {
            return Ok(Some(object.clone()));
        }
        let (Some(base), Some(ours), Some(theirs)) = (base, ours, theirs) else { return Ok(None) };
        let all_regular = [base, ours, theirs].iter().all(|object| object.mode.starts_with("100"));
        let Some(mode) = pick(&base.mode, &ours.mode, &theirs.mode).filter(|_| all_regular) else { return Ok(None) };
        let id = match pick(&base.id, &ours.id, &theirs.id) {
            Some(id) => id.clone(),
            None => {
                let read = |object: &Object| self.git.run(&["cat-file", "blob", &object.id]);
                let Some(bytes) = three_way::lines(&self.workspace.place, &read(base)?, &read(ours)?, &read(theirs)?)?
                else {
                    return Ok(None);
                };
                line(&self.git.feed(&["hash-object", "-w", "--stdin"], |input| input.write_all(&bytes).at("git"))?)
            }
        };
        Ok(Some(Some(Object { mode: mode.clone(), id })))
    }

    /// The new commit, unless `HEAD` has the changes already.
    pub fn make(mut self) -> Result<Option<String>> {
        if self.to_head.is_empty() {
            return Ok(None);
        }
        self.run_commit().map_err(not_committed)?;
        let store = &self.workspace.store;
        store.writing(|| self.edits.iter().try_for_each(|(path, edit)| store.set(Note::Committed, &path.0, edit)))?;
        // A hook may have changed what was committed. Where the user had staged nothing, the index follows it.
        let new_head = objects(&self.git, &["ls-tree", "-rz", "HEAD"], 2)?;
        for path in union(&self.head, &new_head) {
            if self.head.get(path) != new_head.get(path) && self.head.get(path) == self.index.get(path) {
                self.to_index.insert(path.clone(), new_head.get(path).cloned());
            }
        }
        self.update(&self.git, &self.to_index)?;
        self.git.resolve("HEAD")
    }

    fn run_commit(&self) -> Result<()> {
        let folder = temporary(&self.workspace.place)?;
        let index = folder.path().join("index");
        // Starting from the user's index keeps its stat data and sparse marks.
        copy_with_time(&self.git_dirs.git_dir.join("index"), &index)?;
        let git = self.git.clone().with("GIT_INDEX_FILE", &index);
        git.run(
            &self.parent.as_ref().map_or(vec!["read-tree", "--empty"], |parent| vec!["read-tree", "--reset", parent]),
        )?;
        self.update(&git, &self.to_head)?;
        if self.git.resolve("HEAD")? != self.parent {
            return Err(Error::CannotCommit("another commit was made meanwhile".into()));
        }
        git.feed(&["commit", "--quiet", "--file=-"], |input| input.write_all(self.message.as_bytes()).at("git"))
            .map(drop)
    }

    fn update(&self, git: &Git, updates: &Updates) -> Result<()> {
        let mut listing = Vec::new();
        for (path, object) in updates {
            // Mode 0 removes the path, but still wants an id of the repository's length.
            let removal = || self.head.get(path).map(|old| format!("0 {}\t", old.id));
            let start = object.as_ref().map(|object| format!("{} {}\t", object.mode, object.id)).or_else(removal);
            listing.extend(start.iter().flat_map(|start| [start.as_bytes(), &path.0, b"\0"].concat()));
        }
        git.feed(&["update-index", "-z", "--index-info"], |input| input.write_all(&listing).at("git")).map(drop)
    }
}

/// Reads records of the form `MODE ... \t PATH`, whose id is field number `id`.
fn objects(git: &Git, arguments: &[&str], id: usize) -> Result<Objects> {
    let parse = |record: &[u8]| {
        let tab = record.iter().position(|&byte| byte == b'\t')?;
        let fields: Vec<_> = record[..tab].split(|&byte| byte == b' ').collect();
        Some((Rel(record[tab + 1..].to_vec()), Object { mode: line(fields.first()?), id: line(fields.get(id)?) }))
    };
    Ok(records(&git.run(arguments)?).filter_map(parse).collect())
}
