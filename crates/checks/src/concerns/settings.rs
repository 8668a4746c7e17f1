//! Compares the parts of manifests that decide which tests run, and how.

use std::collections::BTreeSet;

use serde_json::Value;

use super::texts;
use crate::makefile::Makefile;
use crate::paths::{self, among};
use crate::syntax::tokens;
use crate::{Change, Project, commands, detect, pattern};

#[derive(Default)]
struct Settings {
    /// Any difference here is a concern.
    fixed: Vec<String>,
    /// These may grow, as the members of a workspace do.
    kept: BTreeSet<String>,
}

pub fn concern(project: &Project, change: &Change<'_>) -> Option<String> {
    let path = change.path;
    let given: Vec<_> = project.given.iter().flat_map(|line| commands::simple_commands(line)).flatten().collect();
    let goals = || given.iter().map(String::as_str).chain(["test"]);
    let read = |text: &str| match paths::name(path) {
        "package.json" => package_json(text, goals()),
        "Cargo.toml" => cargo(text),
        "pyproject.toml" => pyproject(text),
        "setup.cfg" | "tox.ini" => Some(ini(text)),
        "pom.xml" => pom(text),
        ".npmrc" => Some(fixed(text.lines().filter(|line| pattern!("script|node-options|if-present").is_match(line)))),
        name if name.ends_with(".gradle") || name.ends_with(".gradle.kts") => Some(gradle(text)),
        name if name.starts_with("vite.config.") => {
            Some(fixed(blocks(&tokens::of_file(path, text), |word| word == "test")))
        }
        _ if paths::is_makefile(path) || path.ends_with(".mk") => Some(make(text, goals().chain(["check"]))),
        _ => None,
    };
    read("")?;
    let (before, after) = texts(change).filter(|_| !paths::has_folder(path, paths::FIXTURE_FOLDERS))?;
    // A new package brings its own settings. One that did not parse ran no tests, and one that does not will fail them.
    let is_new_package =
        change.before.is_none() && !paths::parent(path).is_empty() && !paths::has_folder(path, paths::TEST_FOLDERS);
    let (old, new) = (read(&before)?, read(&after)?);
    let differs = old.fixed != new.fixed || !old.kept.is_subset(&new.kept);
    // The first `test` script or target changes nothing for a check that never starts it.
    let tools = if path.ends_with(".json") { "npm pnpm yarn bun" } else { "make" };
    let mut runners = project.suites.iter().filter_map(|suite| suite.check.runner.as_ref()).chain(&given);
    let is_unused = (path.ends_with("package.json") || paths::is_makefile(path))
        && old.fixed.is_empty()
        && !runners.any(|word| among(word, tools));
    (differs && !is_new_package && !is_unused).then(|| format!("the test settings in {path} were changed"))
}

fn fixed(items: impl IntoIterator<Item = impl Into<String>>) -> Settings {
    Settings { fixed: items.into_iter().map(Into::into).collect(), kept: BTreeSet::new() }
}

/// The values at these space-separated JSON pointers, whatever the order of their keys.
fn values(root: &Value, pointers: &str) -> Vec<String> {
    let show = |pointer| {
        let mut value = root.pointer(pointer)?.clone();
        value.sort_all_objects();
        Some(format!("{pointer}={value}"))
    };
    pointers.split_whitespace().filter_map(show).collect()
}

fn items(root: &Value, pointers: &str) -> BTreeSet<String> {
    let lists = pointers.split_whitespace().filter_map(|pointer| root.pointer(pointer)?.as_array());
    lists.flatten().map(Value::to_string).collect()
}

fn package_json<'a>(text: &str, goals: impl Iterator<Item = &'a str>) -> Option<Settings> {
    let manifest: Value = if text.is_empty() { Value::Null } else { detect::package_json(text)? };
    let mut fixed = values(&manifest, "/jest /mocha /ava /vitest /tap /c8 /nyc");
    let goals: Vec<_> = goals.collect();
    let scripts = detect::scripts_run_by(&manifest, goals);
    fixed.extend(
        scripts.iter().map(|(name, script)| format!("{name}={:?}", script.split_whitespace().collect::<Vec<_>>())),
    );
    Some(Settings { fixed, kept: items(&manifest, "/workspaces /workspaces/packages") })
}

fn cargo(text: &str) -> Option<Settings> {
    let manifest: Value = toml::from_str(text).ok()?;
    let mut fixed = values(
        &manifest,
        "/package/autotests /package/autolib /package/autobins /workspace/exclude /profile/test/debug-assertions \
         /profile/test/overflow-checks /profile/dev/debug-assertions /profile/dev/overflow-checks",
    );
    let listed = ["bin", "test", "example"].into_iter().filter_map(|kind| manifest[kind].as_array()).flatten();
    for target in listed.chain([&manifest["lib"]]) {
        let switches = ["test", "doctest", "harness"].into_iter().filter(|switch| target[switch] == false);
        fixed.extend(switches.map(|switch| format!("{} {switch}", target["name"])));
    }
    let mut kept = items(&manifest, "/workspace/members /workspace/default-members /features/default");
    for test in manifest["test"].as_array().into_iter().flatten() {
        kept.insert(format!("{} {}", test["name"], test["path"]));
        fixed.extend(values(test, "/required-features"));
    }
    Some(Settings { fixed, kept })
}

fn pyproject(text: &str) -> Option<Settings> {
    let mut manifest: Value = toml::from_str(text).ok()?;
    if let Some(options) = manifest.pointer_mut("/tool/pytest/ini_options").and_then(Value::as_object_mut) {
        // Registering a marker selects nothing.
        options.remove("markers");
    }
    let pointers = "/tool/pytest /tool/tox /project/entry-points/pytest11 /tool/coverage/report/fail_under";
    Some(fixed(values(&manifest, pointers)))
}

fn ini(text: &str) -> Settings {
    let (mut section, mut key) = ("", "");
    fixed(text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with(['#', ';'])).filter_map(
        |line| {
            if line.starts_with('[') {
                section = line;
                return None;
            } else if !line.starts_with([' ', '\t']) {
                key = line.split(['=', ':']).next().unwrap_or(line).trim();
            }
            let matters =
                (section.contains("pytest") && key != "markers") || (section.contains("testenv") && key == "commands");
            matters.then(|| line.split_whitespace().collect::<String>())
        },
    ))
}

fn pom(text: &str) -> Option<Settings> {
    const SWITCHES: &str = "skipTests maven.test.skip maven.test.failure.ignore testFailureIgnore test groups excludedGroups \
        testSourceDirectory testExcludes testIncludes";
    let mut settings = Settings::default();
    let document = roxmltree::Document::parse(if text.is_empty() { "<project/>" } else { text }).ok()?;
    for node in document.descendants() {
        let content = || {
            let parts = node
                .descendants()
                .map(|part| if part.is_text() { part.text().unwrap_or("").trim() } else { part.tag_name().name() });
            parts.collect::<String>()
        };
        let is_test_plugin = |plugin: roxmltree::Node<'_, '_>| {
            plugin
                .children()
                .filter_map(|part| part.text())
                .any(|text| among(text.trim(), "maven-surefire-plugin maven-failsafe-plugin"))
        };
        match node.tag_name().name() {
            "module" => settings.kept.extend([content()]),
            "configuration" | "executions" if node.parent().is_some_and(is_test_plugin) => {
                settings.fixed.push(content())
            }
            name if among(name, SWITCHES) || name.starts_with("surefire.") && !name.ends_with("version") => {
                settings.fixed.push(content())
            }
            _ => {}
        }
    }
    Some(settings)
}

/// Each `{ .. }` block whose opening comes shortly after a word that `opens` it.
fn blocks(tokens: &[String], opens: impl Fn(&str) -> bool) -> Vec<String> {
    let (mut found, mut depth) = (Vec::new(), 0usize);
    for (index, token) in tokens.iter().enumerate() {
        let mut header = tokens[index.saturating_sub(6)..index].iter().rev().take_while(|word| !among(word, "{ }"));
        match token.as_str() {
            "{" if depth > 0 || header.any(|word| opens(word)) => depth += 1,
            "}" => depth = depth.saturating_sub(1),
            _ if depth > 0 => found.push(token.replace('\'', "\"")),
            _ => {}
        }
    }
    found
}

fn gradle(text: &str) -> Settings {
    let mut settings = fixed(blocks(&tokens::of_file("", text), |word| among(word, "test Test")));
    let code = text.lines().map(str::trim).filter(|line| !line.starts_with("//"));
    for line in code {
        if line.starts_with("include") {
            settings.kept.extend(line.split(['"', '\'']).skip(1).step_by(2).map(str::to_owned));
        } else if pattern!(r"(?:^|[ .])test[.](?:enabled|onlyIf|exclude|ignore|filter|java)|excludedTaskNames")
            .is_match(line)
        {
            settings.fixed.push(line.split_whitespace().collect());
        }
    }
    settings
}

fn make<'a>(text: &str, goals: impl Iterator<Item = &'a str>) -> Settings {
    let (makefile, mut settings) = (Makefile::parse(text), Settings::default());
    let mut variables = vec!["SHELL", ".SHELLFLAGS", "MAKEFLAGS"];
    let goals: Vec<_> = goals.chain([".IGNORE", ".ONESHELL"]).collect();
    let rules = makefile.rules_behind(goals);
    for &(target, ref rule) in &rules {
        settings.fixed.push(target.to_owned());
        settings.kept.extend(rule.prerequisites.iter().map(|needed| format!("{target}: {needed}")));
        for word in rule.recipe.iter().flat_map(|step| step.split_whitespace()) {
            settings.add_word(target, word);
        }
        variables.extend(rule.recipe.iter().chain(&rule.prerequisites).flat_map(|text| references(text)));
    }
    let mut seen = BTreeSet::new();
    // Compiler settings change how the product is built, not what is checked.
    let is_for_compiler = |name| among(name, "CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS LDLIBS LIBS VERSION");
    while let Some(name) = variables.pop() {
        for word in
            makefile.variables.get(name).filter(|_| !is_for_compiler(name) && seen.insert(name)).into_iter().flatten()
        {
            settings.add_word(name, word);
            variables.extend(references(word));
        }
    }
    settings
}

impl Settings {
    /// A recipe may gain source files and libraries, and nothing else.
    fn add_word(&mut self, owner: &str, word: &str) {
        let is_input = among(&paths::extension(word), "c cc cpp cxx h o a") || word.starts_with("-l");
        let entry = format!("{owner} {word}");
        if is_input { self.kept.extend([entry]) } else { self.fixed.push(entry) }
    }
}

fn references(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"\$[({][A-Za-z0-9_]+").find_iter(text).map(|found| &found.as_str()[2..])
}
