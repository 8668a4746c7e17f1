//! Packages of npm, pnpm, yarn and bun, and their workspaces.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;
use yaml_rust2::parser::{Event, Parser};

use super::{Builder, Members, Tree, absolute, is_sample};
use crate::Kind;
use crate::commands::{self, Script};
use crate::paths::{self, Family, among};

/// What a failed check prints where dependencies were never installed, so that this is not blamed on the code.
pub const NOT_INSTALLED: &str = "node_modules is missing";

pub fn manifest(tree: &Tree<'_>, folder: &str) -> Value {
    package_json(&tree.read(folder, "package.json")).unwrap_or_default()
}

/// Comments and trailing commas hide no script: bun takes them, and npm's own error then names them.
pub fn package_json(text: &str) -> Option<Value> {
    jsonc_parser::parse_to_serde_value(text, &Default::default()).ok()
}

pub fn detect(tree: &Tree<'_>, builder: &mut Builder) {
    let mut workspaces: Vec<(usize, Members)> = Vec::new();
    let mut packages = BTreeMap::new();
    for folder in tree.folders_with("package.json") {
        let manifest = manifest(tree, folder);
        let workspace = workspaces.iter().rfind(|(_, members)| members.contains(folder));
        // A manifest such as {"type": "module"} only sets the mode of a folder.
        let is_marker = !folder.is_empty() && manifest["name"].is_null() && manifest["scripts"].is_null();
        if workspace.is_none() && (is_sample(folder) || is_marker) {
            continue;
        }
        let members = members(tree, folder, &manifest);
        let script = test_script(&manifest).filter(|script| members.patterns.is_empty() || !delegates(script));
        let package = builder.package(folder, Family::Node, script.is_some());
        let root = workspace.map_or(folder, |(_, members)| &members.root);
        let manager = manager(tree, folder, &manifest);
        if let Some(script) = script {
            let command = test_command(tree, (root, folder), manager, script, &manifest);
            builder.run(package, Kind::Tests, manager, &command);
            builder.project.scripts.extend(started_files(folder, &manifest, ["test"]));
        } else if let Some((root, _)) = workspace {
            // One runner at the root often tests every member.
            builder.needs(*root, has_test_files(tree, folder).then_some(package));
        }
        for lint in ["lint", "typecheck"] {
            if manifest["scripts"][lint].as_str().is_some_and(|script| !script.contains("--fix")) {
                builder.run(package, Kind::Lint, manager, &format!("CI=true {manager} run {lint}"));
            }
        }
        workspaces.extend((!members.patterns.is_empty()).then_some((package, members)));
        packages.insert(folder, (package, manifest));
    }
    let by_name: HashMap<_, _> =
        packages.values().filter_map(|(package, manifest)| Some((manifest["name"].as_str()?, *package))).collect();
    for (folder, (package, manifest)) in &packages {
        let locate = |(name, version): (&String, &Value)| {
            let linked = version.as_str().and_then(|text| text.strip_prefix("file:").or(text.strip_prefix("link:")));
            let linked = linked.and_then(|path| packages.get(paths::join(folder, path).as_str()));
            linked.map(|(package, _)| *package).or(by_name.get(name.as_str()).copied())
        };
        builder.needs(*package, dependencies(manifest).filter_map(locate));
    }
}

/// Whether the member, or the workspace around it, has test files that a runner at the root would find.
fn has_test_files(tree: &Tree<'_>, folder: &str) -> bool {
    let is_test = |path: &str| paths::source_family(path) == Some(Family::Node);
    let shared =
        paths::upwards(folder).skip(1).flat_map(|up| ["test", "tests", "__tests__"].map(|at| paths::join(up, at)));
    shared.chain([folder.to_owned()]).any(|folder| tree.under(&folder).any(is_test))
}

fn dependencies(manifest: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let lists = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
    lists.into_iter().filter_map(|list| manifest[list].as_object()).flatten()
}

fn members(tree: &Tree<'_>, folder: &str, manifest: &Value) -> Members {
    let listed = manifest["workspaces"].as_array().or(manifest["workspaces"]["packages"].as_array());
    let pnpm = pnpm_packages(&tree.read(folder, "pnpm-workspace.yaml"));
    Members::new(folder, listed.into_iter().flatten().filter_map(Value::as_str).chain(pnpm.iter().map(String::as_str)))
}

/// This reads events and builds no tree, so aliases cannot multiply and deep nesting costs no stack.
fn pnpm_packages(yaml: &str) -> Vec<String> {
    let (mut parser, mut packages) = (Parser::new_from_str(yaml), Vec::new());
    let (mut depth, mut in_packages) = (0, false);
    loop {
        match parser.next_token().map(|(event, _)| event) {
            Ok(Event::StreamEnd) | Err(_) => return packages,
            Ok(Event::MappingStart(..) | Event::SequenceStart(..)) => depth += 1,
            Ok(Event::MappingEnd | Event::SequenceEnd) => depth -= 1,
            Ok(Event::Scalar(key, ..)) if depth == 1 => in_packages = key == "packages",
            Ok(Event::Scalar(pattern, ..)) if depth == 2 && in_packages => packages.push(pattern),
            Ok(_) => {}
        }
    }
}

fn manager(tree: &Tree<'_>, folder: &str, manifest: &Value) -> &'static str {
    const LOCKS: [(&str, &str); 6] = [
        ("pnpm-lock.yaml", "pnpm"),
        ("pnpm-workspace.yaml", "pnpm"),
        ("yarn.lock", "yarn"),
        ("bun.lock", "bun"),
        ("bun.lockb", "bun"),
        ("package-lock.json", "npm"),
    ];
    let declared = manifest["packageManager"].as_str().and_then(|text| text.split('@').next());
    let locked = || paths::upwards(folder).find_map(|up| LOCKS.iter().find(|(lock, _)| tree.has(up, lock)));
    LOCKS.iter().find(|(_, name)| Some(*name) == declared).or_else(locked).map_or("npm", |(_, name)| name)
}

fn test_script(manifest: &Value) -> Option<&str> {
    let does_work = |words: &Vec<String>| !among(&words[0], "echo exit true false :");
    manifest["scripts"]["test"].as_str().filter(|script| commands::simple_commands(script).iter().any(does_work))
}

/// Whether a workspace root's script only runs the scripts of its members.
fn delegates(script: &str) -> bool {
    commands::simple_commands(script).iter().all(|words| {
        let spreads =
            |word: &String| among(word, "--workspaces -ws --ws -r --recursive --filter -w workspaces turbo nx lerna");
        among(&words[0], "npm pnpm yarn bun turbo nx lerna") && words.iter().any(spreads)
    })
}

fn test_command(
    tree: &Tree<'_>,
    (root, folder): (&str, &str),
    manager: &str,
    script: &str,
    manifest: &Value,
) -> String {
    // CI=true ends the watching that runners choose for themselves, but not a flag in the script.
    let unwatched = script.replace("vitest watch", "vitest run");
    let unwatched: Vec<_> =
        unwatched.split(' ').filter(|word| !among(word, "--watch --watchAll --watch=true")).collect();
    let command = match unwatched.join(" ") {
        same if same == script => format!("CI=true {manager} {}test", if manager == "bun" { "run " } else { "" }),
        unwatched => {
            let [own, shared] = [folder, root].map(|at| absolute(folder, &paths::join(at, "node_modules/.bin")));
            format!("CI=true PATH={own}:{shared}:\"$PATH\" sh -c {}", commands::quote(&unwatched))
        }
    };
    let is_installed = paths::upwards(folder).any(|up| tree.has(up, "node_modules") || tree.has(up, ".pnp.cjs"));
    if is_installed || dependencies(manifest).next().is_none() {
        return command;
    }
    let modules = absolute(folder, &paths::join(root, "node_modules"));
    format!("{command} || {{ code=$?; [ -d {modules} ] || echo '{NOT_INSTALLED}'; exit $code; }}")
}

/// The scripts that running `goals` runs, by name: their pre and post scripts, and the scripts that those name.
pub fn scripts_run_by<'a>(manifest: &'a Value, goals: impl IntoIterator<Item = &'a str>) -> BTreeMap<&'a str, &'a str> {
    let (mut found, mut waiting) = (BTreeMap::new(), Vec::from_iter(goals));
    let scripts = manifest["scripts"].as_object().into_iter().flatten();
    let mut left: BTreeMap<String, (&str, &str)> =
        scripts.filter_map(|(name, script)| Some((name.clone(), (name.as_str(), script.as_str()?)))).collect();
    while let Some(goal) = waiting.pop() {
        let names: Vec<String> = match goal.split_once('*') {
            Some((prefix, _)) if prefix.ends_with(':') => {
                let later = left.range(prefix.to_owned()..).map(|(name, _)| name);
                later.take_while(|name| name.starts_with(prefix)).cloned().collect()
            }
            Some(_) => Vec::new(),
            None => ["", "pre", "post"].map(|hook| format!("{hook}{goal}")).into(),
        };
        for (name, script) in names.iter().filter_map(|name| left.remove(name)) {
            found.insert(name, script);
            waiting.extend(script.split([' ', '"', '\'', '&', ';']).filter(|word| !word.is_empty()));
        }
    }
    found
}

pub fn started_files<'a>(folder: &str, manifest: &'a Value, goals: impl IntoIterator<Item = &'a str>) -> Vec<Script> {
    scripts_run_by(manifest, goals).values().flat_map(|script| commands::scripts(folder, script)).collect()
}
