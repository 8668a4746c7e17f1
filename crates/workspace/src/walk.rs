//! The one walk over a folder, which sorts what it meets into tree and ignored.

use std::path::Path;

use capstan_text::DenyList;
use rustix::fs::{FileType, Stat};
use rustix::io::Errno;

use crate::error::{At, Error, Result};
use crate::folder::{Folder, kind, present};
use crate::path::{Rel, is_git};
use crate::rules::{Scope, is_marked};

const MAX_FILES: usize = 500_000;
const MAX_DEPTH: usize = 200;
/// Starts the name of the folder where new contents wait to be moved into place.
pub(crate) const STAGING: &str = ".capstan-staging-";

pub(crate) trait Visitor {
    /// Whether the tree has `path`, or something below it, although the rules ignore it.
    fn keeps(&mut self, path: &Rel, scope: &Scope) -> Result<bool>;
    /// Whether `path` stays ignored although the rules let it in.
    fn shuns(&self, _path: &Rel) -> bool {
        false
    }
    /// The patterns of the repository whose top level is `folder`, if it is one.
    fn excludes(&mut self, path: &Rel, folder: &Folder) -> Option<Vec<u8>>;
    /// Called before anything in the folder is read.
    fn entering(&mut self, _path: &Rel) {}
    fn folder(&mut self, path: &Rel, stat: &Stat, scope: &Scope);
    fn file(&mut self, path: Rel, stat: &Stat, parent: &Folder) -> Result<()>;
    fn ignored(&mut self, path: Rel, stat: &Stat);
    /// A folder that we may not look into.
    fn closed(&mut self, path: Rel, stat: &Stat) {
        self.ignored(path, stat);
    }
    fn git(&mut self, _path: Rel) {}
    fn denied(&mut self, _path: Rel) {}
}

/// What no walk looks at, whatever git says.
#[derive(Clone, Default)]
pub(crate) struct Bounds {
    pub deny: Option<DenyList>,
    /// Capstan's state, when it lies in the checkout.
    pub state: Vec<Rel>,
}

impl Bounds {
    pub fn allows(&self, file: &Rel) -> bool {
        !self.bars(file, false) && !file.parents().any(|folder| self.bars(&folder, true))
    }

    /// For a path whose folders have been asked about already.
    pub fn bars(&self, path: &Rel, is_dir: bool) -> bool {
        is_git(path.name())
            || path.0.starts_with(STAGING.as_bytes())
            || self.state.contains(path)
            || self.deny.as_ref().is_some_and(|deny| deny.matches(path.path(), is_dir))
    }
}

pub(crate) struct Walk<'a> {
    root: &'a Path,
    bounds: &'a Bounds,
    visitor: &'a mut dyn Visitor,
    files: usize,
}

impl<'a> Walk<'a> {
    pub fn new(root: &'a Path, bounds: &'a Bounds, visitor: &'a mut dyn Visitor) -> Self {
        Self { root, bounds, visitor, files: 0 }
    }

    pub fn all(&mut self, root: &Folder) -> Result<()> {
        let stat = rustix::fs::fstat(root).at(self.root)?;
        self.visitor.entering(&Rel::default());
        self.contents(root, &Rel::default(), &stat, &Scope::default(), false)
    }

    /// Visits `path`, which lies directly in `parent`, and everything below it.
    pub fn entry(&mut self, parent: &Folder, path: Rel, scope: &Scope) -> Result<()> {
        let Some(stat) = present(parent.stat(path.name())).at(&path)? else { return Ok(()) };
        let is_dir = kind(&stat) == FileType::Directory;
        if self.bounds.bars(&path, is_dir) {
            if path.name() == b".git" {
                self.visitor.git(path);
            } else if self.bounds.deny.as_ref().is_some_and(|deny| deny.matches(path.path(), is_dir)) {
                self.visitor.denied(path);
            }
            return Ok(());
        }
        let ignored = scope.ignores(&path, is_dir) || self.visitor.shuns(&path);
        if ignored && !self.visitor.keeps(&path, scope)? {
            self.visitor.ignored(path, &stat);
        } else if is_dir {
            self.folder(parent, path, &stat, scope, ignored)?;
        } else if matches!(kind(&stat), FileType::RegularFile | FileType::Symlink) {
            self.files += 1;
            self.limit(self.files, MAX_FILES, "files that are not ignored")?;
            self.visitor.file(path, &stat, parent)?;
        }
        Ok(())
    }

    fn folder(&mut self, parent: &Folder, path: Rel, stat: &Stat, scope: &Scope, ignored: bool) -> Result<()> {
        self.limit(path.names().count(), MAX_DEPTH, "levels of folders")?;
        // Opening `.` in it as well finds a folder that can be listed but not searched.
        let folder = match present(parent.child(path.name()).and_then(|folder| folder.stat(b".").map(|_| folder))) {
            Ok(Some(folder)) => folder,
            Ok(None) => return Ok(()),
            Err(Errno::ACCESS | Errno::PERM) => {
                self.visitor.closed(path, stat);
                return Ok(());
            }
            Err(error) => return Err(error).at(&path),
        };
        self.visitor.entering(&path);
        let marked = is_marked(&folder);
        if marked && !self.visitor.keeps(&path, scope)? {
            self.visitor.ignored(path, stat);
            return Ok(());
        }
        self.contents(&folder, &path, stat, scope, ignored || marked)
    }

    fn contents(&mut self, folder: &Folder, path: &Rel, stat: &Stat, outer: &Scope, ignored: bool) -> Result<()> {
        let scope = outer.inside(folder, path, ignored, self.visitor.excludes(path, folder).as_deref());
        self.visitor.folder(path, stat, &scope);
        let names = present(folder.names()).at(self.root.join(path))?.unwrap_or_default();
        names.iter().try_for_each(|name| self.entry(folder, path.join(name), &scope))
    }

    fn limit(&self, count: usize, most: usize, what: &str) -> Result<()> {
        if count > most {
            return Err(Error::TooLarge { root: self.root.into(), limit: format!("{most} {what}") });
        }
        Ok(())
    }
}
