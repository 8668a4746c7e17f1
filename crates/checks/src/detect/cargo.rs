//! Cargo packages, workspaces and path dependencies.

use std::collections::{BTreeMap, BTreeSet};

use toml::{Table, Value};

use super::{Builder, Members, Shared, Tree, is_sample, toml_at, toml_strings};
use crate::commands::quote;
use crate::paths::{self, Family};

type Manifests<'a> = BTreeMap<&'a str, Table>;

pub fn detect(tree: &Tree<'_>, builder: &mut Builder) {
    // A manifest that does not parse is still a package: repairing it may be the task.
    let read = |folder| (folder, tree.read(folder, "Cargo.toml").parse().unwrap_or_default());
    let manifests: Manifests<'_> = tree.folders_with("Cargo.toml").into_iter().map(read).collect();
    let needs: BTreeMap<_, _> =
        manifests.keys().map(|&folder| (folder, path_dependencies(&manifests, folder))).collect();
    let needed: BTreeSet<_> = needs.values().flatten().map(String::as_str).collect();
    let mut indices = BTreeMap::new();
    for (&folder, manifest) in &manifests {
        let workspace = workspace_of(&manifests, folder);
        let is_member = workspace.is_some_and(|root| {
            let members = Members::new(root, toml_strings(&manifests[root], "workspace.members"));
            root != folder && indices.contains_key(root) && (members.contains(folder) || needed.contains(folder))
        });
        if !is_member && is_sample(folder) {
            continue;
        }
        // Cargo refuses to run in a package that its workspace neither lists nor excludes.
        let is_stray = !is_member && workspace.is_some_and(|root| root != folder);
        let package = builder.package(folder, Family::Rust, !is_stray && has_tests(tree, &manifests, folder));
        indices.insert(folder, package);
        if !is_stray {
            let (root, all) = workspace.map_or((folder, ""), |root| (root, "--workspace"));
            let shared = Shared { root, runner: "cargo", command: "cargo test --offline --no-fail-fast", all };
            let name = toml_at(manifest, "package.name").and_then(Value::as_str);
            builder.share(package, &shared, name.map(|name| format!("-p {}", quote(name))));
        }
    }
    for (folder, &package) in &indices {
        builder.needs(package, needs[folder].iter().filter_map(|needed| indices.get(needed.as_str()).copied()));
    }
}

fn workspace_of<'a>(manifests: &Manifests<'_>, folder: &'a str) -> Option<&'a str> {
    paths::upwards(folder).find(|root| {
        manifests.get(root).is_some_and(|manifest| {
            let excludes = |excluded| paths::within(&paths::join(root, excluded), folder).is_some();
            manifest.contains_key("workspace") && !toml_strings(manifest, "workspace.exclude").any(excludes)
        })
    })
}

fn path_dependencies(manifests: &Manifests<'_>, folder: &str) -> Vec<String> {
    let manifest = &manifests[folder];
    let targets = manifest.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
    let sections = targets.filter_map(Value::as_table).chain([manifest]).flatten();
    let lists = sections.filter(|(key, _)| key.ends_with("dependencies")).filter_map(|(_, list)| list.as_table());
    let root = workspace_of(manifests, folder).unwrap_or(folder);
    let path = |base, entry: Option<&Value>| Some(paths::join(base, entry?.get("path")?.as_str()?));
    let locate = |(name, entry): (&String, &Value)| {
        let in_root = |keys| path(root, toml_at(&manifests[root], keys)?.get(name));
        path(folder, Some(entry))
            .or_else(|| entry.get("workspace").and_then(|_| in_root("workspace.dependencies")))
            .or_else(|| in_root("patch.crates-io"))
    };
    lists.flatten().filter_map(locate).collect()
}

fn has_tests(tree: &Tree<'_>, manifests: &Manifests<'_>, folder: &str) -> bool {
    let is_own = |path: &&str| {
        path.ends_with(".rs")
            && paths::upwards(paths::parent(path)).find(|up| manifests.contains_key(up)) == Some(folder)
    };
    manifests[folder].contains_key("test")
        || tree.under(&paths::join(folder, "tests")).any(|path| is_own(&path))
        || tree.under(folder).filter(is_own).any(|path| has_rust_tests(&tree.read("", path)))
}

pub fn has_rust_tests(source: &str) -> bool {
    ["#[test", "::test]", "::test(", "#[rstest", "/// ```", "//! ```", "doc = include_str"]
        .iter()
        .any(|sign| source.contains(sign))
}
