//! Tests of the public API.
#![allow(clippy::unwrap_used)]

mod builds;
mod concerns;
mod counterparts;
mod detection;
mod results;
mod runs;
mod settings;
mod syntax;

use capstan_checks::{Change, Project};
use tempfile::TempDir;

type Files<'a> = &'a [(&'a str, &'a str)];

fn folder(files: Files<'_>) -> TempDir {
    let folder = tempfile::Builder::new().prefix("my 项目 ").tempdir().unwrap();
    write(&folder, files);
    folder
}

fn write(folder: &TempDir, files: Files<'_>) {
    for (path, text) in files {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
}

/// Detects, and passes the result through JSON as the journal does.
fn project(files: Files<'_>, given: &[&str]) -> Project {
    let given: Vec<_> = given.iter().map(|command| command.to_string()).collect();
    let project = Project::detect(folder(files).path(), &given);
    serde_json::from_str(&serde_json::to_string(&project).unwrap()).unwrap()
}

/// An empty text stands for a missing file.
fn change<'a>(path: &'a str, before: &'a str, after: &'a str) -> Change<'a> {
    let bytes = |text: &'a str| (!text.is_empty()).then_some(text.as_bytes());
    Change { path, before: bytes(before), after: bytes(after) }
}

/// Fails with every row of a table that is wrong, not only the first.
#[track_caller]
fn none_wrong(wrong: impl IntoIterator<Item = String>) {
    let wrong: Vec<_> = wrong.into_iter().collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}
