//! Tells a check that could not start from one that found a fault in the code.

use crate::paths::{self, among};
use crate::{Check, commands, detect, pattern};

pub fn is_at_fault(check: &Check, exit: i32, output: &str, any_failed: bool) -> bool {
    // Beside a failed test, such words may come from the code under test.
    lacks_node_modules(output)
        || (!any_failed && (lacks_program(check, exit, output) || lacks_runner(output) || lacks_dependencies(output)))
        || (!any_failed && removes_a_mount(output))
}

/// The sandbox mounts the checkout's ignored folders, and a build may begin by removing one.
pub fn removes_a_mount(output: &str) -> bool {
    pattern!(r"(?m)^rm(?:dir)?: .*: Device or resource busy$|EBUSY: resource busy or locked, (?:rmdir|unlink|rename)")
        .is_match(output)
}

fn lacks_node_modules(output: &str) -> bool {
    output.trim_end().ends_with(detect::NOT_INSTALLED)
        && pattern!(r"Cannot find (?:module|package) '(?:[^./]|[^']*node_modules/)").is_match(output)
}

fn lacks_program(check: &Check, exit: i32, output: &str) -> bool {
    let programs: Vec<_> =
        commands::simple_commands(&check.command).into_iter().map(|mut words| words.remove(0)).collect();
    // The programs that a package script or a recipe names are the check's own, unless the project builds them.
    let has_script = check.command.contains("node_modules/.bin")
        || programs.iter().any(|program| among(program, "npm pnpm yarn bun make"));
    let refusals = pattern!(
        r"(?m)^(?:[^ :\n]+: )(?:line [0-9]+: |[0-9]+: )?(?:exec: |failed to run command )?['‘]?([^:\n]+?)['’]?: (?:command not found|not found|No such file or directory|Permission denied|cannot execute.*|.*bad interpreter.*)$"
    );
    let is_own = |missing: &str| {
        let is_named = check.command.split([' ', ';', '(', '\'', '"']).any(|word| word == missing);
        is_named
            || programs.iter().any(|program| program == missing)
            || missing.ends_with("/bin/python")
            || pattern!(r"(?m)^(?:/usr/bin/)?env: ").is_match(output)
            || (has_script && (!missing.contains('/') || paths::has_folder(missing, "node_modules .venv venv")))
    };
    let is_refusal =
        matches!(exit, 126 | 127) || (has_script && pattern!(r"Error 12[67]|ENOENT|exit code 127").is_match(output));
    is_refusal && refusals.captures_iter(output).any(|found| is_own(&found[1]))
}

fn lacks_runner(output: &str) -> bool {
    pattern!(concat!(
        r"(?m)python[0-9.]*: No module named '?(?:pytest|unittest|nose2|tox|nox|coverage|ruff|flake8|mypy)'?$",
        r"|pytest: error: unrecognized arguments: (?:--cov|-n|--timeout|--asyncio)|Missing required plugins:",
        r"|Couldn't import Django|^pyenv: (?:version .* is not installed|.*: command not found)",
        r"|^error: (?:no such (?:sub)?command|toolchain .* is not installed|linker .* not found|rustup could not choose)",
        r"|^error: could not (?:download file|create temp file|execute process .rustc)",
        r"|JAVA_HOME (?:is not set|is set to an invalid|environment variable is not defined)|No compiler is provided",
        r"|Could not initialize native services|Could not create service of type FileLock|Could not determine a usable wildcard IP",
        r"|Cannot find a Java installation|Could not find or load main class org\.(?:gradle|apache\.maven)\.wrapper",
        r"|at org\.gradle\.wrapper\.(?:Download|Install|Exclusive)|^(?:wget|curl): Failed to fetch",
        r"|^go: .*(?:toolchain not available|requires go >= )|^go: download go1|failed to initialize build cache",
        r"|Error when performing the request to|^npm (?:error|ERR!) code (?:ENOTCACHED|EAI_AGAIN|ENOTFOUND|ENETUNREACH)",
    ))
    .is_match(output)
}

fn lacks_dependencies(output: &str) -> bool {
    pattern!(concat!(
        r"but --offline was specified|you're using offline mode|you are in the offline mode|^error: failed to download",
        r"|module lookup disabled by GOPROXY=off|Could not resolve host|dial tcp: lookup",
        r"|in offline mode and the artifact|No cached version .* available for offline mode",
        r"|Could not transfer artifact|could not resolve plugin artifact|Couldn't find the node_modules state file",
    ))
    .is_match(output)
}
