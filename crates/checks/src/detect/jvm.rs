//! Maven and Gradle builds and their modules.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::PermissionsExt;

use super::{Builder, Shared, Tree, is_sample};
use crate::commands::quote;
use crate::paths::{self, Family};

/// Gradle prints no count for a passing run, and skips tests that it thinks are up to date.
const GRADLE_REPORT: &str = "allprojects { tasks.withType(Test).configureEach { outputs.upToDateWhen { false }; \
    outputs.cacheIf { false }; testLogging.exceptionFormat = \"full\"; afterSuite { suite, result -> if (!suite.parent) \
    println \"${result.successfulTestCount} passed, ${result.failedTestCount} failed\" } } }";

#[derive(Default)]
struct Pom {
    artifact: String,
    modules: Vec<String>,
    /// Artifacts of its parent and its dependencies.
    needs: Vec<String>,
}

fn read_pom(tree: &Tree<'_>, folder: &str) -> Pom {
    let (text, mut pom) = (tree.read(folder, "pom.xml"), Pom::default());
    let Ok(document) = roxmltree::Document::parse(&text) else { return pom };
    for node in document.descendants() {
        let value = || node.text().unwrap_or_default().trim().to_owned();
        match (node.parent().map_or("", |parent| parent.tag_name().name()), node.tag_name().name()) {
            ("project", "artifactId") => pom.artifact = value(),
            ("parent" | "dependency", "artifactId") => pom.needs.push(value()),
            ("modules", "module") => pom.modules.push(paths::join(folder, value().trim_end_matches("pom.xml"))),
            _ => {}
        }
    }
    pom
}

pub fn detect_maven(tree: &Tree<'_>, builder: &mut Builder) {
    let poms: BTreeMap<_, _> = tree.folders_with("pom.xml").into_iter().map(|at| (at, read_pom(tree, at))).collect();
    let parents: HashMap<_, _> = poms
        .iter()
        .flat_map(|(&folder, pom)| pom.modules.iter().map(move |module| (module.as_str(), folder)))
        .collect();
    let mut packages = Vec::new();
    for (&folder, pom) in &poms {
        let chain = std::iter::successors(Some(folder), |folder| parents.get(folder).copied());
        let root = chain.take(poms.len()).last().unwrap_or(folder);
        if is_sample(root) || root.contains("src/") {
            continue;
        }
        let package = builder.package(folder, Family::Jvm, has_tests(tree, folder, pom.modules.is_empty()));
        // Siblings are not installed, so the modules that a chosen one needs are built with it.
        let flags = if poms[root].modules.is_empty() { "" } else { " --also-make" };
        let command =
            format!("{} --offline --batch-mode --fail-at-end test{flags}", program(tree, root, "mvnw", "mvn"));
        let arguments = (folder != root).then(|| format!("-pl {}", quote(&format!(":{}", pom.artifact))));
        builder.share(package, &Shared { root, runner: "maven", command: &command, all: "" }, arguments);
        packages.push((package, pom));
    }
    let by_artifact: HashMap<_, _> = packages.iter().map(|(package, pom)| (&pom.artifact, *package)).collect();
    for (package, pom) in &packages {
        builder.needs(*package, pom.needs.iter().filter_map(|artifact| by_artifact.get(artifact).copied()));
    }
}

pub fn detect_gradle(tree: &Tree<'_>, builder: &mut Builder) {
    let read = |folder: &str, name: &str| tree.read(folder, name) + &tree.read(folder, &format!("{name}.kts"));
    let roots = tree.folders_with("settings.gradle settings.gradle.kts");
    let mut builds: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for folder in tree.folders_with("build.gradle build.gradle.kts settings.gradle settings.gradle.kts") {
        let root = paths::upwards(folder).find(|up| roots.contains(up)).unwrap_or(folder);
        if !is_sample(root) && !folder.contains("buildSrc") && !tree.has(root, "pom.xml") {
            builds.entry(root).or_default().push(folder.to_owned());
        }
    }
    for (root, mut folders) in builds {
        let settings = read(root, "settings.gradle");
        let included: Vec<_> = quoted(&settings).map(|name| paths::join(root, &name.replace(':', "/"))).collect();
        folders.extend(included.iter().filter(|folder| tree.has(folder, "src")).cloned());
        folders.sort_unstable();
        folders.dedup();
        let command = format!(
            "report=$(mktemp) && echo '{GRADLE_REPORT}' >\"$report\" && {} --offline --no-daemon --console=plain \
             --continue --init-script \"$report\"",
            program(tree, root, "gradlew", "gradle")
        );
        let shared = Shared { root, runner: "gradle", command: &command, all: "test" };
        let mut by_name = HashMap::new();
        let mut packages = Vec::new();
        for folder in &folders {
            let package = builder.package(folder, Family::Jvm, has_tests(tree, folder, folders.len() == 1));
            let name = paths::within(root, folder).unwrap_or_default().replace('/', ":");
            // A module that is renamed or has no sources may have no such task, so it runs the whole build's tests.
            let is_plain = folder != root && included.contains(folder) && tree.has(folder, "src");
            builder.share(package, &shared, is_plain.then(|| quote(&format!(":{name}:test"))));
            by_name.insert(squeezed(&name), package);
            packages.push(package);
        }
        for (folder, &package) in folders.iter().zip(&packages) {
            let script = read(folder, "build.gradle");
            let accessors = script.split("projects.").skip(1).filter_map(|rest| rest.split([')', ' ', '\n']).next());
            let named = quoted(&script).filter(|name| name.starts_with(':')).chain(accessors);
            builder.needs(package, named.filter_map(|name| by_name.get(&squeezed(name)).copied()));
            if folder == root && script.contains("project(") {
                // Dependencies declared in the root script could be any module's.
                packages.iter().for_each(|&module| builder.needs(module, [package]));
            }
        }
    }
}

fn quoted(script: &str) -> impl Iterator<Item = &str> {
    script.lines().flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2))
}

/// One spelling for `:core:data-model` and its accessor `core.dataModel`.
fn squeezed(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn has_tests(tree: &Tree<'_>, folder: &str, is_leaf: bool) -> bool {
    let sources = if is_leaf { folder.to_owned() } else { paths::join(folder, "src") };
    tree.under(&sources).any(|path| paths::source_family(path) == Some(Family::Jvm) && paths::is_test_source(path))
}

fn program(tree: &Tree<'_>, folder: &str, wrapper: &str, installed: &str) -> String {
    match tree.root.join(folder).join(wrapper).metadata() {
        Ok(file) if file.permissions().mode() & 0o100 != 0 => format!("./{wrapper}"),
        Ok(_) => format!("bash {wrapper}"),
        Err(_) => installed.to_owned(),
    }
}
