//! Lists the files that detection cares about, and reads them.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use capstan_text::walk;
use ignore::{DirEntry, WalkBuilder, WalkState};

use crate::paths::{self, among};

/// Below this many entries, starting threads costs more than it saves.
const SMALL: usize = 1_000;
const MAX_ENTRIES: usize = 2_000_000;
const MAX_FILE_BYTES: u64 = 4 << 20;
const FOREIGN_FOLDERS: &str =
    "node_modules vendor vendored third_party third-party thirdparty target venv site-packages __pycache__";

pub struct Tree<'a> {
    pub root: &'a Path,
    /// Sorted, so that a folder's files are one range.
    files: Vec<String>,
}

impl<'a> Tree<'a> {
    pub fn unwalked(root: &'a Path) -> Self {
        Tree { root, files: Vec::new() }
    }

    pub fn walk(root: &'a Path) -> Self {
        let mut walk = walk::builder(root, &[".gitignore"], |entry| {
            let name = entry.file_name().to_str().unwrap_or_default();
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            !(is_folder && (among(name, FOREIGN_FOLDERS) || among(name, paths::FIXTURE_FOLDERS)))
        });
        walk.parents(false).git_global(false).require_git(false);
        let (mut files, mut seen) = (Vec::new(), 0);
        walk::in_turn(&walk, |entry| {
            files.extend(entry.ok().and_then(|entry| wanted(root, &entry)));
            seen += 1;
            seen <= SMALL
        });
        if seen > SMALL {
            files = walk_in_parallel(root, &walk);
        }
        files.sort_unstable();
        Tree { root, files }
    }

    pub fn under(&self, folder: &str) -> impl Iterator<Item = &str> + use<'_> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let start = self.files.partition_point(|path| *path < prefix);
        self.files[start..].iter().map(String::as_str).take_while(move |path| path.starts_with(&prefix))
    }

    /// The folders that hold a file with one of these space-separated names, parents first.
    pub fn folders_with(&self, names: &str) -> Vec<&str> {
        let mut folders: Vec<_> =
            self.under("").filter(|path| among(paths::name(path), names)).map(paths::parent).collect();
        folders.sort_unstable();
        folders.dedup();
        folders
    }

    pub fn has(&self, folder: &str, name: &str) -> bool {
        self.root.join(folder).join(name).symlink_metadata().is_ok()
    }

    /// A file's text. One that is missing, too large or undecodable is empty: its own tool reports that better.
    pub fn read(&self, folder: &str, name: &str) -> String {
        let bytes = capstan_text::read_file(&self.root.join(folder).join(name), MAX_FILE_BYTES).unwrap_or_default();
        crate::text(&bytes).unwrap_or_default().into_owned()
    }
}

fn walk_in_parallel(root: &Path, walk: &WalkBuilder) -> Vec<String> {
    let (sender, receiver) = mpsc::channel();
    let seen = AtomicUsize::new(0);
    walk.build_parallel().run(|| {
        Box::new(|entry| {
            let sent = entry.ok().and_then(|entry| wanted(root, &entry)).is_none_or(|path| sender.send(path).is_ok());
            if sent && seen.fetch_add(1, Ordering::Relaxed) < MAX_ENTRIES {
                WalkState::Continue
            } else {
                WalkState::Quit
            }
        })
    });
    receiver.try_iter().collect()
}

fn wanted(root: &Path, entry: &DirEntry) -> Option<String> {
    let name = entry.file_name().to_str()?;
    let is_wanted = match name.rsplit_once('.').map_or("", |(_, extension)| extension) {
        "rs" | "go" => true,
        "py" => name.contains("test") || name == "setup.py" || name == "manage.py",
        "java" | "kt" | "scala" | "groovy" => paths::has_test_name(name),
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => {
            paths::has_test_name(name) || entry.path().parent().is_some_and(is_test_folder)
        }
        "" | "toml" | "json" | "mod" | "xml" | "gradle" | "kts" | "cfg" | "ini" | "txt" => {
            paths::settings_family(name).is_some()
        }
        _ => false,
    };
    if !is_wanted || entry.file_type()?.is_dir() {
        return None;
    }
    Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned())
}

fn is_test_folder(folder: &Path) -> bool {
    folder.file_name().and_then(|name| name.to_str()).is_some_and(|name| among(name, paths::TEST_FOLDERS))
}
