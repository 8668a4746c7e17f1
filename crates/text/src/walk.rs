//! Walks a tree by its ignore files, whatever stands under their names.
//!
//! The `ignore` crate reads those files to their end, so a link to `/dev/zero` would take all memory, and a pipe would
//! block for ever.

use std::io::{BufRead, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ignore::{DirEntry, WalkBuilder, WalkState};

pub const LARGEST_IGNORE_FILE: u64 = 4 << 20;

/// A walk of what `keep` accepts, by the ignore files of these `names`. Run it in parallel or with [`in_turn`].
///
/// A folder with a harmful ignore file is not entered. At or above `root`, that kind of ignore file is not used.
pub fn builder(
    root: &Path,
    names: &[&'static str],
    keep: impl Fn(&DirEntry) -> bool + Send + Sync + 'static,
) -> WalkBuilder {
    let is_usable = |name: &&str| root.ancestors().all(|folder| is_harmless(&folder.join(name)));
    let names: Vec<&str> = names.iter().copied().filter(is_usable).collect();
    let mut builder = WalkBuilder::new(root);
    builder.git_ignore(false).ignore(false).git_exclude(root.ancestors().all(has_harmless_excludes));
    for name in &names {
        match *name {
            ".gitignore" => builder.git_ignore(true),
            ".ignore" => builder.ignore(true),
            other => builder.add_custom_ignore_filename(other),
        };
    }
    builder.filter_entry(move |entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let has_harmless = |name: &&str| is_harmless(&entry.path().join(name));
        keep(entry) && (!is_folder || (names.iter().all(has_harmless) && has_harmless_excludes(entry.path())))
    });
    builder
}

/// Visits one entry at a time, in no order, until `visit` returns false.
///
/// `WalkBuilder::build` would not do: it also reads the ignore files of the folders that it skips.
pub fn in_turn(walk: &WalkBuilder, visit: impl FnMut(Result<DirEntry, ignore::Error>) -> bool + Send) {
    let visit = Mutex::new(visit);
    walk.clone().threads(1).build_parallel().run(|| {
        Box::new(|entry| {
            let goes_on = visit.lock().unwrap_or_else(PoisonError::into_inner)(entry);
            if goes_on { WalkState::Continue } else { WalkState::Quit }
        })
    });
}

/// Whether git's own list can be read, if `folder` is the top of a repository or of a linked worktree.
fn has_harmless_excludes(folder: &Path) -> bool {
    let git = folder.join(".git");
    let Ok(found) = git.metadata() else { return true };
    if !found.is_file() {
        return is_harmless(&git.join("info/exclude"));
    }
    let first_line = |file: &Path| crate::read_file(file, LARGEST_IGNORE_FILE).ok()?.lines().next()?.ok();
    // These are the paths that `ignore` opens. Unlike git, it takes most relative ones from the current folder.
    let Some(own) = first_line(&git).and_then(|line| Some(PathBuf::from(line.strip_prefix("gitdir: ")?))) else {
        return is_harmless(&git);
    };
    let pointer = own.join("commondir");
    let common = |line: String| if line.starts_with('.') { own.join(line) } else { line.into() };
    is_harmless(&pointer) && first_line(&pointer).is_none_or(|line| is_harmless(&common(line).join("info/exclude")))
}

fn is_harmless(path: &Path) -> bool {
    let Ok(file) = path.symlink_metadata() else { return true };
    if !file.is_symlink() {
        return file.is_dir() || (file.is_file() && file.len() <= LARGEST_IGNORE_FILE);
    }
    let is_unopened = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::PermissionDenied);
    crate::read_file(path, LARGEST_IGNORE_FILE).err().is_none_or(|error| is_unopened(error.kind()))
}
