//! The workspace, with the checkout's ignored folders in it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use capstan_workspace::{Survey, survey};

use super::{Kind, Planner, Style, clone, holds_packages, repoint};
use crate::Error;
use crate::error::{At, Result};
use crate::protocol::Cover;
use crate::site::{is_direct, key};
use crate::watch::Watch;

/// Bubblewrap's time grows with the square of its mounts, so past these counts files are covered after it starts.
const MOST_HIDDEN_AT_START: usize = 32;
const MOST_LOOSE_COPIES: usize = 32;
const LARGEST_LOOSE_COPY: u64 = 8 << 20;
/// The entries and bytes of build output that are copied into a worktree, in all.
const OUTPUT_COPIES: clone::Size = clone::Size { entries: 5_000, bytes: 64 << 20 };
/// Half of the kernel's default limit on mounts.
const MOST_COVERS: usize = 50_000;

impl Planner<'_> {
    /// In place, it also starts the watch for what is made later.
    pub(super) fn survey(&mut self) -> Result<Survey> {
        let config = self.config;
        let hidden: Vec<_> = config.hidden.iter().filter_map(|path| path.strip_prefix(&config.checkout).ok()).collect();
        let is_shown = |path: &Path| !hidden.iter().any(|hidden| path.starts_with(hidden));
        let mut watch = (config.in_place() && !self.is_direct()).then(|| Watch::new(config)).flatten();
        // Never of the workspace: that would run git on what commands have written.
        let mut survey = survey(&config.checkout, &mut |folder| {
            if let Some(watch) = watch.as_mut().filter(|_| is_shown(folder)) {
                watch.add(folder);
            }
        })?;
        for list in [&mut survey.files, &mut survey.ignored_dirs, &mut survey.ignored_files, &mut survey.nested_git] {
            list.retain(|path| is_shown(path));
        }
        if let Some(watch) = &mut watch {
            watch.start_from(&survey);
        }
        self.layout.watch = watch;
        Ok(survey)
    }

    pub(super) fn workspace(&mut self, survey: &Survey) -> Result<()> {
        let config = self.config;
        let kind = if config.read_only { Kind::Read } else { Kind::Write };
        self.add(self.layout.folder.clone(), kind(config.workspace.clone()));
        let denied = self.denied(survey);
        let is_open = |path: &&PathBuf| {
            !path.ancestors().any(|part| denied.binary_search_by(|denied| denied.as_path().cmp(part)).is_ok())
        };
        let folders: Vec<_> =
            survey.ignored_dirs.iter().filter(is_open).filter(|path| !path.ends_with("__pycache__")).collect();
        // A worktree sees the checkout only through the ignored folders that are mounted.
        let is_searched = |folder: &Path| !holds_packages(&config.checkout.join(folder));
        let mounts = self.layout.style == Style::Overlays || (config.read_only && !self.is_direct());
        if !config.in_place() && mounts && folders.iter().any(|folder| is_searched(folder)) {
            self.layout.watch = Watch::new(config);
        }
        self.search_ignored(&folders)?;
        let (mut room, mut needs_watch) = (OUTPUT_COPIES, config.in_place());
        for folder in folders {
            if !self.copy_output(folder, &mut room)? {
                self.ignored_folder(folder)?;
                needs_watch = needs_watch || is_searched(folder);
            }
        }
        // A user has few inotify instances.
        self.layout.watch.take_if(|_| !needs_watch);
        self.hide_denied(&denied);
        self.hide_from_diffs(&denied)?;
        if config.in_place() {
            survey.nested_git.iter().filter(is_open).try_for_each(|git| self.nested_git(git))?;
            if !config.read_only {
                self.loose_files(survey.ignored_files.iter().filter(is_open))?;
            }
        } else if self.is_direct() {
            self.layout.variables.extend(repoint::python_path(config));
        }
        match self.layout.covers.len() {
            count if count > MOST_COVERS => Err(Error::TooManyFiles { count, limit: MOST_COVERS }),
            _ => Ok(()),
        }
    }

    /// The topmost denied paths of the checkout, sorted.
    fn denied(&self, survey: &Survey) -> Vec<PathBuf> {
        let deny = &self.config.deny;
        let files = survey.files.iter().chain(&survey.ignored_files).map(|path| (path, false));
        let (mut denied, mut last_folder, mut denied_folder) = (Vec::new(), None, None);
        for (path, is_dir) in files.chain(survey.ignored_dirs.iter().map(|path| (path, true))) {
            if last_folder != path.parent() {
                last_folder = path.parent();
                denied_folder = path.ancestors().skip(1).filter(|folder| deny.matches(folder, true)).last();
            }
            denied.extend(denied_folder.or(deny.matches(path, is_dir).then_some(path)).map(Path::to_owned));
        }
        denied.sort();
        denied.dedup();
        denied
    }

    /// Only these backends can mount in a running sandbox.
    fn covers_later(&self) -> bool {
        matches!(self.layout.style, Style::Overlays | Style::Copies) && self.config.in_place()
    }

    fn hide_denied(&mut self, denied: &[PathBuf]) {
        for (index, path) in denied.iter().enumerate() {
            let Ok(found) = self.config.workspace.join(path).symlink_metadata() else { continue };
            let at = self.layout.folder.join(path);
            if (index >= MOST_HIDDEN_AT_START || found.is_symlink()) && self.covers_later() {
                self.layout.covers.push(Cover::Hide(at));
            } else if is_direct(&self.config.workspace, path) {
                self.hide(at, found.is_dir());
            }
        }
    }

    /// Builds often begin by removing their output folder, which a mount does not allow. So a worktree gets a plain
    /// copy of a small one, once. False if the folder is left to be mounted.
    fn copy_output(&mut self, folder: &Path, room: &mut clone::Size) -> Result<bool> {
        let config = self.config;
        let (source, own) = (config.checkout.join(folder), config.workspace.join(folder));
        let mark = format!("copied-{}", key(folder));
        let was_copied = self.site.join("made").join(&mark).exists();
        if was_copied && self.is_direct() && is_direct(&config.workspace, folder) {
            // It was made for a backend that was tried first, and its links lead to the checkout.
            let _ = (fs::remove_dir_all(&own), fs::remove_file(self.site.join("made").join(&mark)));
        }
        if config.in_place() || self.is_direct() {
            return Ok(false);
        } else if was_copied {
            self.top_up(folder, &self.site.join("made").join(&mark))?;
            return self.site.write(&mark, b"").map(|_| true);
        } else if config.read_only {
            return Ok(false);
        }
        // A folder that is there already was a mount point, or is the task's own.
        let is_free = is_direct(&config.workspace, folder) && !own.exists() && own.parent().is_some_and(Path::is_dir);
        if !is_free || holds_packages(&source) {
            return Ok(false);
        }
        let Some(left) = clone::room_after(&source, *room) else { return Ok(false) };
        *room = left;
        fs::rename(self.draft(&source, None)?, &own).at(&own)?;
        self.site.write(&mark, b"").map(|_| true)
    }

    /// Adds to a copied folder what the user has put in the checkout's since `mark` was written, such as a missing tool.
    fn top_up(&self, folder: &Path, mark: &Path) -> Result<()> {
        let (checkout, workspace) = (&self.config.checkout, &self.config.workspace);
        let changed = |path: &Path| path.symlink_metadata().ok().map(|about| (about.ctime(), about.ctime_nsec()));
        let since = changed(mark);
        let wanted = |path: &Path| {
            let Ok(inside) = path.strip_prefix(checkout) else { return false };
            let (own, is_folder) = (workspace.join(inside), path.is_dir() && !path.is_symlink());
            let is_new = own.symlink_metadata().is_err() && changed(path) >= since;
            // The task may have put a link there, which would lead the copy out of the workspace.
            is_direct(workspace, inside)
                && (is_new || (is_folder && own.is_dir()))
                && !self.secrets.iter().any(|secret| secret == path)
        };
        let source = checkout.join(folder);
        if wanted(&source) { clone::copy(&source, &workspace.join(folder), &wanted, None) } else { Ok(()) }
    }

    fn ignored_folder(&mut self, folder: &Path) -> Result<()> {
        let config = self.config;
        let (source, own, at) =
            (config.checkout.join(folder), config.workspace.join(folder), self.layout.folder.join(folder));
        // The task may have put a link or a file there.
        if !is_direct(&config.workspace, folder) || fs::create_dir_all(&own).is_err() {
            return Ok(());
        }
        let has_own = !config.in_place() && own.read_dir().at(&own)?.next().is_some();
        match self.layout.style {
            Style::Direct if config.in_place() => self.show(&source),
            Style::Direct if has_own => {}
            Style::Direct => {
                let draft = self.draft(&source, Some((&config.checkout, &config.workspace)))?;
                repoint::environments(&draft, &config.checkout, &config.workspace)?;
                fs::rename(&draft, &own).at(&own)?;
            }
            _ if config.read_only => self.add(at, Kind::Read(source)),
            Style::Overlays => self.overlay(&at, [source].into_iter().chain(has_own.then_some(own)).collect())?,
            Style::Copies | Style::Image => {
                let copy = self.site.join(format!("copy-{}", key(folder)));
                if !copy.exists() && has_own {
                    return Ok(());
                } else if !copy.exists() {
                    fs::rename(self.draft(&source, None)?, &copy).at(&copy)?;
                }
                self.add(at, Kind::Write(copy));
            }
        }
        Ok(())
    }

    /// Gives a granted file of the checkout a place in a workspace that lacks it: a mount point, or else a link.
    pub(super) fn place_in_workspace(&self, path: &Path) -> Result<()> {
        let (source, own) = (self.config.checkout.join(path), self.config.workspace.join(path));
        // A backend that was tried first may have left its empty mount point.
        if self.is_direct() && is_direct(&self.config.workspace, path) {
            let is_empty = own.metadata().is_ok_and(|found| found.is_file() && found.len() == 0);
            let _ = if is_empty { fs::remove_file(&own) } else { fs::remove_dir(&own) };
        }
        if self.is_direct() && own.symlink_metadata().is_ok() {
            return Ok(());
        } else if !is_direct(&self.config.workspace, path) {
            return Err(io::Error::other("the task has put a link on the way to this granted file")).at(&own);
        }
        own.parent().map(fs::create_dir_all).transpose().at(&own)?;
        match own.exists() {
            true => Ok(()),
            false if self.is_direct() => std::os::unix::fs::symlink(source, &own).at(&own),
            false if source.is_dir() => fs::create_dir(&own).at(&own),
            false => fs::write(&own, "").at(&own),
        }
    }

    /// A copy of `source` without its secrets, to be moved into place once it is whole.
    fn draft(&self, source: &Path, moved: Option<(&Path, &Path)>) -> Result<PathBuf> {
        let draft = self.site.join("draft");
        let _ = fs::remove_dir_all(&draft);
        let secrets: Vec<_> = self.secrets.iter().filter(|secret| secret.starts_with(source)).collect();
        clone::copy(source, &draft, &|path| secrets.iter().all(|secret| *secret != path), moved)?;
        Ok(draft)
    }

    /// No snapshot holds these. The first few get private copies, so that a log or a database can still be written.
    fn loose_files<'a>(&mut self, files: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let mut copies = 0;
        for path in files.filter(|path| path.extension().is_none_or(|extension| extension != "pyc")) {
            let source = self.config.checkout.join(path);
            let Ok(found) = source.symlink_metadata() else { continue };
            if !found.is_file() {
                self.layout.covers.extend(self.covers_later().then_some(Cover::Freeze(source)));
                continue;
            }
            let copy = self.site.join("made").join(key(path));
            let is_copied = copies < MOST_LOOSE_COPIES && found.len() <= LARGEST_LOOSE_COPY && !self.is_direct();
            if is_copied && clone::copy_file(&source, &copy, &found).is_ok() {
                copies += 1;
                self.add(source, Kind::Write(copy));
            } else if self.covers_later() {
                self.layout.covers.push(Cover::Freeze(source));
            } else {
                self.show(&source);
            }
        }
        Ok(())
    }
}
