//! Which paths are ignored: git's rules, and the caches that nobody means to keep.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use crate::checkout::GitDirs;
use crate::folder::{Folder, read_small};
use crate::git::Git;
use crate::path::Rel;

const CACHES: [&[u8]; 5] = [b"__pycache__", b".pytest_cache", b".mypy_cache", b".ruff_cache", b"node_modules"];
const MARKERS: [&[u8]; 2] = [b"pyvenv.cfg", b"CACHEDIR.TAG"];
const IGNORE_FILE: &[u8] = b".gitignore";

/// The rules in force inside one folder.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    /// Outermost first, each with the folder that its patterns start from.
    layers: Vec<Arc<(Rel, Gitignore)>>,
    /// The folder itself is ignored, and so is everything in it.
    pub ignored: bool,
    /// The top level of the innermost repository.
    pub repository: Rel,
}

impl Scope {
    /// The rules inside `folder`, which lies in this scope at `path`.
    /// It has `excludes` if it is a repository's top level, where the rules outside stop.
    pub fn inside(&self, folder: &Folder, path: &Rel, ignored: bool, excludes: Option<&[u8]>) -> Self {
        let mut scope = match excludes {
            Some(excludes) => Self { repository: path.clone(), ..Self::default() }.with(path, excludes),
            None => Self { ignored, ..self.clone() },
        };
        if !scope.ignored
            && let Some(patterns) = folder.read_small(IGNORE_FILE)
        {
            scope = scope.with(path, &patterns);
        }
        scope
    }

    pub fn ignores(&self, path: &Rel, is_dir: bool) -> bool {
        let mut verdicts = self.layers.iter().rev().map(|layer| layer.1.matched(path.below(&layer.0), is_dir));
        self.ignored
            || is_dir && CACHES.contains(&path.name())
            || verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    fn with(mut self, base: &Rel, patterns: &[u8]) -> Self {
        let mut builder = GitignoreBuilder::new(".");
        // Line by line, so that a comment in another encoding spoils nothing. Git skips a bad pattern too.
        for line in
            patterns.split(|&byte| byte == b'\n').filter_map(|line| capstan_text::decode(".gitignore", line, None).ok())
        {
            let _ = builder.add_line(None, line.text.trim_end_matches('\r'));
        }
        if !patterns.is_empty()
            && let Ok(matcher) = builder.build()
            && !matcher.is_empty()
        {
            self.layers.push(Arc::new((base.clone(), matcher)));
        }
        self
    }
}

/// Whether a tool has marked `folder` as its environment or cache.
pub(crate) fn is_marked(folder: &Folder) -> bool {
    MARKERS.iter().any(|marker| folder.stat(marker).is_ok())
}

/// Whether a file of this name changes the rules of its folder.
pub(crate) fn sets_rules(name: &[u8]) -> bool {
    name == IGNORE_FILE || MARKERS.contains(&name)
}

/// The user's global patterns, then those of the repository at `root`, if there is one.
pub(crate) fn excludes(root: &Path) -> Vec<u8> {
    let common = GitDirs::of(root).map(|git| git.common_dir);
    let named = common.as_ref().and_then(|common| named_excludes(root, &common.join("config")));
    let files = [named.or_else(gitconfig_excludes_path), common.map(|common| common.join("info/exclude"))];
    files.iter().flatten().filter_map(|file| read_small(file)).collect::<Vec<_>>().join(&b'\n')
}

/// The file that a repository's own settings put in place of the global one. That is rare, so git is seldom started.
fn named_excludes(root: &Path, config: &Path) -> Option<PathBuf> {
    const KEY: &[u8] = b"excludesfile";
    read_small(config)?.windows(KEY.len()).find(|word| word.eq_ignore_ascii_case(KEY))?;
    let name = Git::quiet(root).run(&["config", "--path", "core.excludesFile"]).ok()?;
    Some(root.join(OsStr::from_bytes(name.trim_ascii_end())))
}
