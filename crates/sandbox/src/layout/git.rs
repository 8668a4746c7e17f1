//! Git's folders: read-only, and reachable although the workspace is mounted over the checkout.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use capstan_workspace::{Checkout, GitDirs};

use super::{Kind, Layout, Planner};
use crate::environment::find_program;
use crate::error::Result;
use crate::site::make_way;

/// The git folders of the repository whose top level is exactly `root`.
fn git_dirs(root: &Path) -> Option<GitDirs> {
    Checkout::find(root).ok().filter(|found| found.root == root)?.git
}

impl Planner<'_> {
    pub(super) fn git(&mut self) -> Result<()> {
        let config = self.config;
        let Some(GitDirs { git_dir, common_dir }) = git_dirs(&config.workspace) else { return Ok(()) };
        let dot_git = self.layout.folder.join(".git");
        // Only the checkout's own `.git` is beyond the reach of commands on every backend.
        if git_dirs(&config.checkout).is_none_or(|theirs| theirs.common_dir != common_dir) {
            return Ok(());
        }
        let is_covered = !config.in_place() && !self.is_direct() && common_dir.starts_with(&config.checkout);
        let common_at = if is_covered { Layout::inside("git") } else { common_dir.clone() };
        let own_at = git_dir
            .strip_prefix(&common_dir)
            .map_or(git_dir.clone(), |rest| common_at.join(rest).components().collect());
        self.add(&common_at, Kind::Read(common_dir.clone()));
        if git_dir != common_dir {
            self.add(&own_at, Kind::Read(git_dir.clone()));
        }
        // Other tasks' indexes are there. Landlock could spare them only by granting today's other files one by
        // one, and git replaces those as it works.
        if !self.is_direct() {
            self.secrets.push(common_dir.join("worktrees"));
        }
        if is_covered {
            let pointer = [b"gitdir: ", own_at.as_os_str().as_bytes(), b"\n"].concat();
            self.add(dot_git, Kind::Substitute(self.site.write("dot-git", &pointer)?));
        } else if dot_git != common_at && !config.workspace.join(".git").is_symlink() {
            self.add(dot_git, Kind::Read(config.workspace.join(".git")));
        }
        if self.scrub_configs(&common_dir, &common_at)? && self.is_direct() {
            self.stand_in_for_git(&GitDirs { git_dir: git_dir.clone(), common_dir: common_dir.clone() })?;
        }
        if git_dir != common_dir {
            self.scrub_at(&git_dir.join("config.worktree"), &own_at.join("config.worktree"))?;
        }
        self.alternates(&common_dir);
        self.large_files(&common_dir);
        Ok(())
    }

    /// Those of a repository and of its submodules, whose names may have slashes. Says whether its own needed it.
    fn scrub_configs(&mut self, folder: &Path, at: &Path) -> Result<bool> {
        let is_repository = folder.join("HEAD").is_file();
        let is_scrubbed = self.scrub_at(&folder.join("config"), &at.join("config"))?;
        self.scrub_at(&folder.join("config.worktree"), &at.join("config.worktree"))?;
        let (folder, at) =
            if is_repository { (folder.join("modules"), at.join("modules")) } else { (folder.into(), at.into()) };
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.scrub_configs(&entry.path(), &at.join(entry.file_name()))?;
            }
        }
        Ok(is_scrubbed)
    }

    pub(super) fn nested_git(&mut self, path: &Path) -> Result<()> {
        let path = self.config.checkout.join(path);
        if path.is_symlink() {
            return Ok(());
        }
        self.show(&path);
        self.scrub_configs(&path, &path).map(drop)
    }

    /// A clone made with `--reference` keeps objects in another repository.
    fn alternates(&mut self, common_dir: &Path) {
        let list = fs::read(common_dir.join("objects/info/alternates")).unwrap_or_default();
        for line in list.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"/")) {
            let folder = Path::new(OsStr::from_bytes(line));
            if folder.ends_with("objects") && folder.is_dir() && !folder.starts_with(&self.config.checkout) {
                self.show(folder);
            }
        }
    }

    /// Git LFS writes to its store even for `git status`, and must never try to download.
    fn large_files(&mut self, common_dir: &Path) {
        if common_dir.join("lfs").is_dir() {
            let store = self.layout.temporary.join("git-lfs");
            self.layout.git_settings.push(("lfs.storage".into(), store.to_string_lossy().into()));
            self.layout.variables.push(("GIT_LFS_SKIP_SMUDGE", "1".into()));
            if self.layout.style == super::Style::Image || find_program("git-lfs").is_none() {
                self.layout.git_settings.push(("filter.lfs.required".into(), "false".into()));
            }
        }
    }

    /// A tracked file that is denied looks changed, and `git diff` would print what it held.
    pub(super) fn hide_from_diffs(&mut self, denied: &[PathBuf]) -> Result<()> {
        if denied.is_empty() {
            return Ok(());
        }
        let mut text = Vec::new();
        for path in denied {
            let is_plain = |byte: &u8| !b" \t\r\n\"\\[*".contains(byte);
            let pattern: Vec<u8> =
                path.as_os_str().as_bytes().iter().map(|byte| if is_plain(byte) { *byte } else { b'?' }).collect();
            text.extend([b"/", &pattern[..], b" -diff\n/", &pattern, b"/** -diff\n"].concat());
        }
        let _ = fs::write(make_way(&self.site.join("home"), ".config/git/attributes".as_ref())?, text);
        Ok(())
    }
}
