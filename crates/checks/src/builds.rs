//! Tells commands whose output follows from the project's files from those that could write anything.

use crate::commands::{located_commands, runs_tests, started_file};
use crate::paths::{self, among};

const TOOLS: &str = "make gmake cmake ninja meson bazel mvn mvnw gradle gradlew ant sbt cc c++ gcc g++ clang clang++ ar \
    javac kotlinc rustc tsc vite webpack rollup esbuild protoc autoreconf maturin";
/// These can also run any program, so their first argument decides.
const MANAGERS: &str = "cargo go npm pnpm yarn bun pip pip3 uv poetry pdm pipenv bundle composer dotnet swift mix";
const VERBS: &str =
    "build b check clippy doc fetch vet generate mod get install i ci add sync restore compile pip venv";
const MODULES: &str = "pip build venv compileall";
const SCRIPTS: &str = "build compile configure autogen bootstrap setup gen generate codegen";
/// They write no contents of their own.
const HELPERS: &str = "echo printf true set export ls pwd cat head tail grep wc mkdir rm . source";

/// Whether a command line builds, installs or tests, and does nothing else. `is_projects` knows the project's files.
pub fn only_builds(line: &str, is_projects: &dyn Fn(&str) -> bool) -> bool {
    let is_log =
        |to: &str| to.starts_with(['&']) || to == "/dev/null" || to.starts_with("/tmp/") || to.ends_with(".log");
    let mut targets = line.split('>').skip(1).filter_map(|rest| rest.split([' ', ';', '\n']).find(|it| !it.is_empty()));
    if line.contains(['`', '<']) || !targets.all(is_log) {
        return false;
    }
    let commands = located_commands("", line);
    let mut others = commands.iter().filter(|(_, words)| !among(&words[0], HELPERS)).peekable();
    others.peek().is_some()
        && others.all(|(folder, words)| builds(words, &|file| is_projects(&paths::join(folder, file))))
}

fn builds(words: &[String], is_projects: &dyn Fn(&str) -> bool) -> bool {
    let mut plain = words[1..].iter().filter(|word| !word.starts_with(['-', '+']));
    match paths::name(&words[0]) {
        program if among(program, TOOLS) => true,
        "npm" | "pnpm" | "yarn" | "bun" if words.get(1).is_some_and(|verb| verb == "run") => {
            // `bun run` takes a file too.
            plain.nth(1).is_some_and(|script| !script.contains(['.', '/']))
        }
        program if among(program, MANAGERS) => plain.next().is_none_or(|verb| among(verb, VERBS)) || runs_tests(words),
        program if program.starts_with("python") && words.get(1).is_some_and(|option| option == "-m") => {
            plain.next().is_some_and(|module| among(module, MODULES)) || runs_tests(words)
        }
        _ => match started_file(words).filter(|file| !file.contains("bin/")) {
            // A script that the task wrote may be gone again by the end.
            Some(file) => is_projects(file) && (paths::name_has(file, SCRIPTS) || runs_tests(words)),
            None => runs_tests(words),
        },
    }
}
