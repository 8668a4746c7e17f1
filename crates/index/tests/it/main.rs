//! Search and retrieval over folders made for each test.
#![allow(clippy::unwrap_used)]

mod cache;
mod meaning;
mod retrieve;
mod symbols;

use capstan_index::Index;
use capstan_text::DenyList;
use tempfile::TempDir;

fn folder(files: &[(&str, &str)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    files.iter().for_each(|(path, text)| put(&root, path, text));
    root
}

fn put(root: &TempDir, path: &str, bytes: impl AsRef<[u8]>) {
    let path = root.path().join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, bytes).unwrap();
}

/// With its cache in `home`.
fn index(home: &TempDir) -> Index {
    Index::new(home.path().join("cache"), DenyList::new(&[]).unwrap())
}
