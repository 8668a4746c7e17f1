//! What a path says about a file. Paths are relative, with `/`; the root folder is "".

use serde::{Deserialize, Serialize};

/// Languages that share their test runners.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Rust,
    Python,
    Node,
    Go,
    Jvm,
    /// Only Make can test these, and Make can test any.
    Other,
}

/// Whether `word` is in the space-separated `list`.
pub fn among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item == word)
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn stem(path: &str) -> &str {
    name(path).rsplit_once('.').map_or(name(path), |(stem, _)| stem)
}

pub fn extension(path: &str) -> String {
    name(path).rsplit_once('.').map_or("", |(_, extension)| extension).to_ascii_lowercase()
}

/// `folder` itself, then each folder above it.
pub fn upwards(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| (!folder.is_empty()).then(|| parent(folder)))
}

/// `path` as seen from `folder`, if it is that folder or lies in it.
pub fn within<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    if folder.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

pub fn join(folder: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

pub fn has_folder(path: &str, list: &str) -> bool {
    parent(path).split('/').any(|folder| among(&folder.to_ascii_lowercase(), list))
}

/// The lower-case words of a file's name: `runTests_v2.sh` has run, tests, v2 and sh.
pub fn name_has(path: &str, list: &str) -> bool {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name(path).chars() {
        if letter.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(letter.to_ascii_lowercase());
        previous = letter;
    }
    spaced.split(|letter: char| !letter.is_alphanumeric()).any(|word| among(word, list))
}

pub const FIXTURE_FOLDERS: &str = "fixtures fixture __fixtures__ testdata test_data test-data test-fixtures \
    __snapshots__ golden goldens";
pub const TEST_FOLDERS: &str = "test tests __tests__ spec specs e2e";
pub const SHELL_EXTENSIONS: &str = "sh bash zsh bats";

/// The family of a source file. Docs, data and build settings have none.
pub fn source_family(path: &str) -> Option<Family> {
    let extension = extension(path);
    Some(match extension.as_str() {
        "rs" => Family::Rust,
        "py" | "pyi" => Family::Python,
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" | "vue" | "svelte" => Family::Node,
        "go" => Family::Go,
        "java" | "kt" | "scala" | "groovy" => Family::Jvm,
        other if among(other, SHELL_EXTENSIONS) || among(other, OTHER_SOURCES) => Family::Other,
        _ => return None,
    })
}

const OTHER_SOURCES: &str =
    "c h cc cpp cxx hh hpp m mm cs fs swift rb php pl pm lua r jl dart ex exs erl hs ml clj zig nim pyx ps1 f90 cu";

/// The family that a manifest, lock file or shared setting belongs to.
pub fn settings_family(path: &str) -> Option<Family> {
    let name = name(path);
    let starts = |list: &str| list.split(' ').any(|start| name.starts_with(start));
    Some(match name {
        _ if starts("Cargo.toml Cargo.lock rust-toolchain") || has_folder(path, ".cargo") => Family::Rust,
        _ if among(name, "pyproject.toml setup.py setup.cfg tox.ini pytest.ini conftest.py uv.lock poetry.lock")
            || (starts("requirements") && name.ends_with(".txt")) =>
        {
            Family::Python
        }
        _ if among(name, "package.json package-lock.json yarn.lock bun.lock bun.lockb .npmrc")
            || starts("pnpm- tsconfig jest.config. vitest.config. vite.config. babel.config. .mocharc") =>
        {
            Family::Node
        }
        _ if among(name, "go.mod go.sum go.work go.work.sum") => Family::Go,
        _ if starts("pom.xml build.gradle settings.gradle gradle.properties libs.versions.toml") => Family::Jvm,
        _ if is_makefile(path) => Family::Other,
        _ => return None,
    })
}

pub fn is_makefile(path: &str) -> bool {
    among(name(path), "GNUmakefile makefile Makefile")
}

pub fn is_doc(path: &str) -> bool {
    let plain = among(&extension(path), "txt") || !name(path).contains('.');
    among(&extension(path), "md markdown mdx rst adoc")
        || (plain && name_has(path, "readme license licence changelog changes notice authors copying"))
        || ((path.starts_with("docs/") || path.starts_with("doc/"))
            && source_family(path).is_none()
            && settings_family(path).is_none())
}

/// Whether runners pick this file up by its name.
pub fn has_test_name(path: &str) -> bool {
    let stem = stem(path);
    let ends = |list: &str| list.split(' ').any(|end| stem.ends_with(end));
    match source_family(path) {
        Some(Family::Python) => stem.starts_with("test") || ends("_test _tests"),
        Some(Family::Go) => ends("_test"),
        Some(Family::Rust) => among(stem, "test tests") || ends("_test _tests"),
        Some(Family::Jvm) => stem.starts_with("Test") || ends("Test Tests TestCase IT Spec"),
        Some(Family::Node) => stem == "test" || stem.starts_with("test-") || ends(".test .spec -test _test"),
        Some(Family::Other) => name_has(path, "test tests spec unittest") || extension(path) == "bats",
        None => false,
    }
}

/// Whether this is the source of tests or of their helpers.
pub fn is_test_source(path: &str) -> bool {
    match source_family(path) {
        None => false,
        Some(Family::Go) => has_test_name(path),
        Some(Family::Jvm) if path.contains("src/main/") => false,
        // `testing.py` and `testimonials.py` match unittest's pattern, but are product code far more often.
        Some(Family::Python) if !name_has(path, "test tests") => has_folder(path, TEST_FOLDERS),
        Some(_) => has_test_name(path) || has_folder(path, TEST_FOLDERS),
    }
}
