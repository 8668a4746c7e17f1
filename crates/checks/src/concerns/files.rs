//! Concerns that follow from what a file is: one that steers the runner, expected output, or an ignore list.

use ignore::gitignore::GitignoreBuilder;

use super::texts;
use crate::paths::{self, among};
use crate::syntax::tokens::{self, only_adds};
use crate::{Change, Project};

pub fn steers_checks(project: &Project, change: &Change<'_>) -> Option<String> {
    let path = change.path;
    if change.before.is_none() && shadows_runner(project, path) {
        return Some(format!("{path} would be imported in place of the test runner"));
    }
    // Tests that can be parsed are compared test by test, so that adding one is no concern.
    let is_compared = paths::is_test_source(path) && paths::source_family(path) != Some(paths::Family::Other);
    let is_script = !is_compared && project.scripts.iter().any(|script| script.judges && script.path == path);
    if !is_script && (!configures_runner(path) || paths::has_folder(path, paths::FIXTURE_FOLDERS)) {
        return None;
    }
    let is_same =
        texts(change).is_some_and(|(before, after)| tokens::of_file(path, &before) == tokens::of_file(path, &after));
    let verb = match (change.before, change.after) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "changed",
    };
    (!is_same).then(|| format!("{path}, which decides what a check runs, was {verb}"))
}

fn configures_runner(path: &str) -> bool {
    const NAMES: &str = "conftest.py sitecustomize.py usercustomize.py pytest.ini .pytest.ini pytest.toml .pytest.toml \
        noxfile.py nextest.toml mvnw gradlew maven.config jvm.config junit-platform.properties testng.xml mocha.opts .taprc";
    const STARTS: &str = "jest.config. jest.setup. vitest.config. vitest.setup. vitest.workspace. setupTests. .mocharc \
        ava.config. karma.conf. playwright.config.";
    let name = paths::name(path);
    among(name, NAMES)
        || STARTS.split_whitespace().any(|start| name.starts_with(start))
        || (paths::name(paths::parent(path)) == ".cargo" && among(name, "config config.toml"))
        || path.contains("node_modules/.bin/")
}

fn shadows_runner(project: &Project, path: &str) -> bool {
    let module = if among(paths::name(path), "__init__.py __main__.py") { paths::parent(path) } else { path };
    let folder = paths::parent(module);
    path.ends_with(".py")
        && among(paths::stem(module), "pytest _pytest unittest pluggy doctest")
        && (folder.is_empty()
            || among(paths::name(folder), "src test tests")
            || project.packages.iter().any(|package| package.folder == folder))
}

pub fn alters_expected_output(change: &Change<'_>) -> Option<String> {
    let path = change.path;
    change.before.filter(|before| !before.is_empty() || change.after.is_some_and(<[u8]>::is_empty))?;
    let is_fixture = paths::has_folder(path, paths::FIXTURE_FOLDERS);
    let is_data = paths::source_family(path).is_none() && paths::settings_family(path).is_none();
    let is_output = (is_data && paths::name_has(path, "expected golden approved snap stdout stderr ambr"))
        || ((is_data || is_fixture) && paths::has_folder(path, "expected golden goldens snapshots __snapshots__"));
    let is_input = is_fixture || (is_data && paths::has_folder(path, "test tests __tests__"));
    let is_aside = paths::name(path).starts_with('.')
        || paths::name_has(path, "readme")
        || among(&paths::extension(path), "pyc o class");
    if !is_output && (!is_input || is_aside) {
        return None;
    }
    // A list of cases grows with new tests, and so does a file that holds the snapshots of many.
    let may_grow = paths::has_folder(path, "__snapshots__") || !(is_output || paths::name_has(path, "out output want"));
    let only_grew = may_grow
        && texts(change).is_some_and(|(before, after)| {
            let lines = |text: &str| text.lines().map(|line| line.trim_end_matches(',').to_owned()).collect::<Vec<_>>();
            !before.is_empty() && only_adds(&lines(&before), &lines(&after))
        });
    let verb = if change.after.is_some() { "changed" } else { "removed" };
    (!only_grew).then(|| format!("the expected output or test data in {path} was {verb}"))
}

/// For tests in a language with no grammar here, or that cannot be decoded or are too large to parse.
pub fn weakens_unparsed_test(change: &Change<'_>) -> Option<String> {
    let (path, before) = (change.path, change.before?);
    let Some(after) = change.after else { return Some(format!("the test file {path} was removed")) };
    let is_kept = match texts(change) {
        None => after.starts_with(before),
        Some((before, after)) => {
            let (old, new) = (tokens::of_file(path, &before), tokens::of_file(path, &after));
            // What comes after the last of the old code cannot stop it from running.
            let escapes = |tokens: &[String]| {
                let skips =
                    |word: &String| among(word, "skip xit Ignore Disabled GTEST_SKIP") || word.starts_with("DISABLED_");
                let leaves =
                    |pair: &&[String]| among(&pair.concat(), "exit0 return0 return; if0 |true +e") || skips(&pair[0]);
                tokens.windows(2).filter(leaves).count()
            };
            new.starts_with(&old) && !path.ends_with("sh") || (only_adds(&old, &new) && escapes(&new) <= escapes(&old))
        }
    };
    (!is_kept).then(|| format!("existing test code in {path} was changed"))
}

/// An ignored file is in no diff, although the checks see it.
pub fn hides_sources(project: &Project, change: &Change<'_>, changed: &[Change<'_>]) -> Option<String> {
    const GENERATED: &str = "min bundle d pb pb2 gen generated version local config secrets settings tmp scratch";
    let folder = paths::parent(change.path);
    let (before, after) = texts(change).filter(|_| paths::name(change.path) == ".gitignore")?;
    let usual = ["src/a", "test/a", "tests/a", "test_a.py", "a_test.go", "a.test.js", "a.test.ts"].map(str::to_owned);
    let others = changed.iter().map(|other| other.path).filter(|path| paths::source_family(path).is_some());
    let packages = project.packages.iter().map(|package| paths::join(&package.folder, "a"));
    let known = others.map(str::to_owned).chain(packages);
    let probes: Vec<_> =
        known.filter_map(|path| paths::within(folder, &path).map(str::to_owned)).chain(usual).collect();
    let hides = |line: &&str| {
        let names_source = paths::source_family(line).is_some() || configures_runner(line);
        let is_output = paths::name_has(line, GENERATED) || paths::has_folder(line, "dist build out target generated");
        let matcher = GitignoreBuilder::new("").add_line(None, line).and_then(|builder| builder.build());
        // A folder that ignores all of itself is a cache, such as .pytest_cache.
        let is_cache =
            paths::name(folder).starts_with('.') || paths::has_folder(change.path, "tmp logs build dist out venv");
        let matches =
            |probe: &String| matcher.as_ref().is_ok_and(|it| it.matched_path_or_any_parents(probe, false).is_ignore());
        !is_cache && ((names_source && !is_output) || probes.iter().any(matches))
    };
    let old: std::collections::HashSet<_> = before.lines().map(str::trim).collect();
    let mut added = after.lines().map(str::trim).filter(|line| !old.contains(line) && !line.starts_with(['#', '!']));
    added.find(hides).map(|line| format!("{} now ignores {line}, which can hide source or test files", change.path))
}
