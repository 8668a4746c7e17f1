//! Search and retrieval over folders made for each test.
#![allow(clippy::unwrap_used)]

mod bounds;
mod cache;
mod meaning;
mod ranking;
mod retrieve;
mod suspects;
mod symbols;

use capstan_index::{Index, Retrieval};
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

/// `files` among enough others to make a repository that is not tiny.
fn large(files: &[(&str, &str)]) -> TempDir {
    let root = folder(files);
    (0..150).for_each(|n| put(&root, &format!("lib/part{n}.py"), format!("def step{n}(value):\n    return value\n")));
    root
}

fn ask(root: &TempDir, query: &str, max_tokens: usize) -> Retrieval {
    index(&folder(&[])).retrieve(root.path(), query, max_tokens, &|_| false).unwrap()
}

fn paths(root: &TempDir, query: &str) -> Vec<String> {
    ask(root, query, 8000).snippets.into_iter().map(|snippet| snippet.path).collect()
}
