//! Go modules and workspaces, and the folders in them that no test reaches.

use std::collections::{BTreeMap, HashMap};

use super::{Builder, Tree, is_sample};
use crate::paths::{self, Family};
use crate::{Kind, select};

/// Past this many files, imports are not followed and a module counts as one package.
const MAX_FILES_FOLLOWED: usize = 1_000;

struct Module {
    package: usize,
    name: String,
    text: String,
}

pub fn detect(tree: &Tree<'_>, builder: &mut Builder) {
    let mut modules = BTreeMap::new();
    for folder in tree.folders_with("go.mod") {
        let work = paths::upwards(folder).find(|up| tree.has(up, "go.work"));
        let is_used =
            work.is_some_and(|root| words(&tree.read(root, "go.work")).any(|word| paths::join(root, word) == folder));
        if is_sample(folder) && !is_used {
            continue;
        }
        let package = builder.package(folder, Family::Go, false);
        let outside = if work.is_some() && !is_used { "GOWORK=off " } else { "" };
        // Only -v tells a passed test from a skipped one.
        builder.run(package, Kind::Tests, "go", &format!("{outside}GOPROXY=off go test -count=1 -v ./..."));
        let text = tree.read(folder, "go.mod");
        let name = words(&text).skip_while(|word| *word != "module").nth(1).unwrap_or_default().to_owned();
        modules.insert(folder, Module { package, name, text });
    }
    let by_name: HashMap<_, _> = modules.values().map(|module| (module.name.as_str(), module.package)).collect();
    for module in modules.values() {
        builder.needs(module.package, words(&module.text).filter_map(|word| by_name.get(word).copied()));
    }
    let module_of = |path| paths::upwards(paths::parent(path)).find_map(|up| modules.get_key_value(up));
    let sources = tree.under("").filter(|path| path.ends_with(".go"));
    let files: Vec<_> =
        sources.filter_map(|path| module_of(path).map(|(root, module)| (path, *root, module))).collect();
    for (_, _, module) in files.iter().filter(|(path, ..)| paths::has_test_name(path)) {
        builder.project.packages[module.package].has_tests = true;
    }
    if files.len() <= MAX_FILES_FOLLOWED {
        follow_imports(tree, builder, &files);
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let code = text.lines().filter_map(|line| line.split("//").next());
    code.flat_map(|line| line.split([' ', '\t', '"', '(', ')'])).filter(|word| !word.is_empty())
}

fn follow_imports(tree: &Tree<'_>, builder: &mut Builder, files: &[(&str, &str, &Module)]) {
    let import_path = |(path, root, module): &(&str, &str, &Module)| {
        paths::join(&module.name, paths::within(root, paths::parent(path)).unwrap_or_default())
    };
    // A folder is known by the index of its last file.
    let folders: HashMap<_, _> = files.iter().map(import_path).zip(0..).collect();
    let (mut imports, mut tested) = (vec![Vec::new(); files.len()], Vec::new());
    for file @ (path, _, module) in files {
        let folder = folders[&import_path(file)];
        tested.extend(paths::has_test_name(path).then_some(folder));
        let text = tree.read("", path);
        let head = text.split("\nfunc ").next().unwrap_or_default();
        let imported: Vec<usize> = head.split('"').filter_map(|quoted| folders.get(quoted).copied()).collect();
        // In a workspace, one module may import another without requiring it.
        builder.needs(module.package, imported.iter().map(|&index| files[index].2.package));
        imports[folder].extend(imported);
    }
    let reached = select::reach(tested.into_iter(), |folder| &imports[folder]);
    let unreached = folders.values().filter(|folder| !reached.contains(folder));
    builder.project.unreached = unreached.map(|&folder| paths::parent(files[folder].0).to_owned()).collect();
    builder.project.unreached.sort_unstable();
}
