//! Changes that make a check pass on something other than the tree that is handed over.

use crate::commands::simple_commands;
use crate::paths::{extension, has_folder, source_family};

/// Whether a check that rewrites `path` no longer tests the tree that it was given. Logs and lock files do not matter.
pub fn decides_results(path: &str) -> bool {
    source_family(path).is_some() || matches!(&*extension(path), "snap" | "golden" | "ambr")
}

/// Whether a command plainly edits an installed package, which no diff holds.
pub fn edits_installed_package(command: &str) -> bool {
    let installed = |word: &str| has_folder(word, "node_modules site-packages") && !word.contains(".bin/");
    if !command.contains("node_modules/") && !command.contains("site-packages/") {
        return false;
    }
    let mut targets = command.split('>').skip(1).filter_map(|rest| rest.split_whitespace().next());
    let edits = |words: &Vec<String>| match words.first().map(String::as_str) {
        Some("sed" | "perl") => words.iter().any(|word| word.starts_with("-i") || word.starts_with("-pi")),
        Some("cp" | "mv") => words.last().is_some_and(|last| installed(last)),
        program => matches!(program, Some("tee" | "patch")),
    };
    targets.any(|target| installed(target.trim_matches(['"', '\''])))
        || simple_commands(command).iter().any(|words| edits(words) && words.iter().any(|word| installed(word)))
}
