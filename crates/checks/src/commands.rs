//! What a command line does: whether it runs tests, and which files it starts.

use serde::{Deserialize, Serialize};

use crate::paths::{self, among};

/// A file that a check starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Script {
    pub path: String,
    /// True for a script that does the checking, false for a program that is being checked.
    pub judges: bool,
}

/// The words of each simple command in `line`, without leading assignments and wrappers such as `timeout 60`.
pub fn simple_commands(line: &str) -> Vec<Vec<String>> {
    commands_within(line, 3)
}

fn commands_within(line: &str, depth: usize) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    for part in split_at_operators(line) {
        let words = unwrapped(shlex::split(part).unwrap_or_default());
        match words.as_slice() {
            [] => {}
            [shell, flag, inner, ..] if depth > 0 && among(shell, "sh bash") && among(flag, "-c -lc -ec") => {
                found.extend(commands_within(inner, depth - 1));
            }
            _ => found.push(words),
        }
    }
    found
}

/// `shlex` knows words but not operators, so the line is first cut at the unquoted ones.
fn split_at_operators(line: &str) -> Vec<&str> {
    let (mut quote, mut escaped) = (None, false);
    let is_operator = |letter: char| {
        match (std::mem::take(&mut escaped), quote, letter) {
            (true, ..) => {}
            (_, None | Some('"'), '\\') => escaped = true,
            (_, None, '"' | '\'') => quote = Some(letter),
            (_, Some(open), _) if open == letter => quote = None,
            (_, None, ';' | '&' | '|' | '(' | ')' | '\n') => return true,
            _ => {}
        }
        false
    };
    line.split(is_operator).collect()
}

fn unwrapped(mut words: Vec<String>) -> Vec<String> {
    let mut start = 0;
    while let Some(word) = words.get(start) {
        let next = words.get(start + 1).map_or("", String::as_str);
        start += match word.as_str() {
            _ if among(word, "uv poetry pipenv pdm hatch coverage") && next == "run" => 2,
            _ if among(word, "npm pnpm yarn bundle") && next == "exec" => 2,
            _ if among(word, "env time timeout nice exec npx bunx cross-env c8 nyc xvfb-run if then else do ! {") => 1,
            _ if word.contains('=') || word.starts_with(|first: char| first == '-' || first.is_ascii_digit()) => 1,
            _ => break,
        };
    }
    words.split_off(start.min(words.len()))
}

fn is_interpreter(program: &str) -> bool {
    program.starts_with("python") || among(program, "sh bash zsh dash . source node tsx ts-node bun deno ruby perl php")
}

/// The file that a simple command executes.
pub fn started_file(words: &[String]) -> Option<&str> {
    let (program, arguments) = words.split_first()?;
    if !is_interpreter(paths::name(program)) {
        return program.contains('/').then_some(program);
    }
    let mut arguments = arguments.iter().take_while(|word| !among(word, "-m -c --eval"));
    arguments.find(|word| !word.starts_with('-')).map(String::as_str)
}

/// The simple commands of `line`, each with the folder that it runs in.
pub fn located_commands(folder: &str, line: &str) -> Vec<(String, Vec<String>)> {
    let mut folder = folder.to_owned();
    let locate = |words: Vec<String>| match words.as_slice() {
        [cd, to] if cd == "cd" => {
            folder = paths::join(&folder, to);
            None
        }
        _ => Some((folder.clone(), words)),
    };
    simple_commands(line).into_iter().filter_map(locate).collect()
}

/// The files that `line` starts when it runs in `folder`.
pub fn scripts(folder: &str, line: &str) -> Vec<Script> {
    const JUDGES: &str = "test tests runtests check checks verify validate ci lint grade grader smoke acceptance spec";
    let output_is_judged = line.replace("||", "").contains('|') || line.contains("diff ") || line.contains("cmp ");
    let script = |(folder, words): (String, Vec<String>)| {
        let module = words.iter().skip_while(|word| *word != "-m").nth(1).filter(|_| words[0].contains("python"));
        let module = module.map(|module| format!("{}.py", module.replace('.', "/")));
        let file = started_file(&words).or(module.as_deref())?;
        let path = paths::join(&folder, file);
        let is_shell = among(&paths::extension(&path), paths::SHELL_EXTENSIONS) || !paths::name(&path).contains('.');
        let stands_alone = is_shell && !output_is_judged && words.last().is_some_and(|last| last == file);
        let judges = stands_alone || paths::name_has(&path, JUDGES) || paths::has_folder(&path, "ci .ci test tests");
        Some(Script { path, judges })
    };
    located_commands(folder, line).into_iter().filter_map(script).collect()
}

/// `line` as a check runs it. In `pytest | tail` the status would be that of `tail`, which never fails.
pub fn with_honest_status(line: &str) -> String {
    let pipes = line.replace("||", ";");
    let readers: Vec<_> = pipes.split('|').skip(1).filter_map(|rest| rest.split_whitespace().next()).collect();
    // These stop reading early, which fails a writer that has done nothing wrong, or are the real judge.
    let decides = readers.iter().any(|reader| among(reader, "head grep egrep rg diff cmp"));
    if !decides && readers.iter().any(|reader| among(reader, "tail tee cat")) {
        format!("[ -z \"$BASH\" ] || set -o pipefail; {line}")
    } else {
        line.into()
    }
}

/// Whether some part of this command line runs tests.
pub fn is_test_command(command: &str) -> bool {
    simple_commands(command).iter().any(|words| runs_tests(words))
}

pub fn runs_tests(words: &[String]) -> bool {
    const RUNNERS: &str = "pytest py.test unittest nose2 tox nox jest vitest mocha ava tap tape uvu jasmine ctest \
        gotestsum rspec phpunit bats prove";
    let Some((program, arguments)) = words.split_first() else { return false };
    let has = |list: &str| arguments.iter().any(|word| among(word, list));
    if has("--help -h --version --collect-only --co --no-run --list --listTests -DskipTests") {
        return false;
    }
    let mut plain = arguments.iter().filter(|word| !word.starts_with(['-', '+']));
    let is_test = |word: &String| word.split(':').any(|part| part == "test");
    match paths::name(program) {
        program if among(program, RUNNERS) => true,
        "cargo" => plain.next().is_some_and(|word| among(word, "test t nextest")),
        "go" | "dotnet" | "swift" | "mix" | "deno" => plain.next().is_some_and(is_test),
        "npm" | "pnpm" | "yarn" | "bun" => {
            !has("install i add remove ls view")
                && plain.any(|word| is_test(word) || word == "t" || among(word, RUNNERS))
        }
        "mvn" | "mvnw" => has("test verify"),
        "gradle" | "gradlew" => !has("-x") && plain.any(|word| is_test(word) || word == "check"),
        "make" | "gmake" | "just" => has("test tests check"),
        "node" | "tsx" if has("--test") => true,
        program if program.starts_with("python") && has("-m") => plain.next().is_some_and(|word| among(word, RUNNERS)),
        _ => started_file(words).is_some_and(|file| {
            paths::name_has(file, "test tests runtests spec") || (file.ends_with("manage.py") && has("test"))
        }),
    }
}

/// The commands that bring a checkout's installed dependencies up to date with these changed files.
pub fn install_hints(changed: &[String]) -> Vec<String> {
    let changed: Vec<_> = changed.iter().filter(|path| !paths::has_folder(path, paths::FIXTURE_FOLDERS)).collect();
    let has_lock = |manifest: &str, locks: &str| {
        let governs = |lock: &str| paths::within(paths::parent(lock), manifest).is_some();
        changed.iter().any(|lock| among(paths::name(lock), locks) && governs(lock))
    };
    let mut hints = Vec::new();
    for path in &changed {
        let command = match paths::name(path) {
            "package.json" if has_lock(path, "package-lock.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb") => {
                continue;
            }
            "pyproject.toml" if has_lock(path, "uv.lock poetry.lock pdm.lock") => continue,
            "package.json" | "package-lock.json" => "npm install".into(),
            "pnpm-lock.yaml" => "pnpm install".into(),
            "yarn.lock" => "yarn install".into(),
            "bun.lock" | "bun.lockb" => "bun install".into(),
            "uv.lock" => "uv sync".into(),
            "poetry.lock" => "poetry install".into(),
            "pdm.lock" => "pdm install".into(),
            "Pipfile" | "Pipfile.lock" => "pipenv install".into(),
            "pyproject.toml" | "setup.py" | "setup.cfg" => "pip install -e .".into(),
            "Cargo.toml" if has_lock(path, "Cargo.lock") => continue,
            "Cargo.toml" | "Cargo.lock" => "cargo fetch".into(),
            "go.mod" | "go.sum" => "go mod download".into(),
            "pom.xml" => "mvn dependency:resolve".into(),
            "Gemfile" | "Gemfile.lock" => "bundle install".into(),
            name if name.starts_with("requirements") && name.ends_with(".txt") => {
                format!("pip install -r {}", quote(name))
            }
            _ => continue,
        };
        let hint = in_folder(paths::parent(path), &command);
        if !hints.contains(&hint) {
            hints.push(hint);
        }
    }
    hints
}

pub fn quote(word: &str) -> String {
    // Only a NUL cannot be quoted, and no path holds one.
    shlex::try_quote(word).map_or_else(|_| "''".into(), Into::into)
}

pub fn in_folder(folder: &str, command: &str) -> String {
    match folder {
        "" => command.to_owned(),
        _ if folder.starts_with('-') => format!("cd ./{} && {command}", quote(folder)),
        _ => format!("cd {} && {command}", quote(folder)),
    }
}
