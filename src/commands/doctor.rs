//! `doctor`: tries each thing that a task needs, and says what is wrong with it.

use std::process::Command;
use std::time::Duration;

use capstan_checks::Project;
use capstan_core::Options;
use capstan_sandbox::{End, Sandbox};
use console::style;
use serde::Serialize;

use crate::args::ModelFlags;
use crate::output::{printable, say, say_json};
use capstan_host::{Failure, Result};
use capstan_host::{Home, Repository, current_checkout, models, sandbox_config};

const LEAST_GIT: (u32, u32) = (2, 39);
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    Warning,
    Error,
}

type Finding = Result<(Status, String)>;

pub async fn doctor(home: &Home, flags: &ModelFlags, json: bool) -> Result<i32> {
    let mut healthy = true;
    let mut report = |name: &str, finding: Finding| {
        let (status, detail) = finding.unwrap_or_else(|failure| (Status::Error, failure.message().into()));
        healthy &= status != Status::Error;
        if json {
            return say_json(&serde_json::json!({"check": name, "status": status, "detail": detail}));
        }
        let mark = [style("✓").green(), style("!").yellow(), style("✗").red()];
        say(format_args!("{} {name:<9} {}", mark[status as usize], printable(&detail).replace('\n', "\n            ")));
    };
    report("git", git());
    report("state", state(home));
    match current_checkout().and_then(|checkout| home.repository(&checkout.root)) {
        Err(failure) => report("settings", Err(failure)),
        Ok(repository) => {
            report("settings", Ok(settings(&repository)));
            report("sandbox", sandbox(&repository).await);
            report("checks", Ok(checks(&repository)));
            report("model", model(&repository, flags).await);
        }
    }
    Ok(i32::from(!healthy))
}

fn git() -> Finding {
    let hint = format!("hint: install git {}.{} or later", LEAST_GIT.0, LEAST_GIT.1);
    let output = Command::new("git").arg("--version").output();
    let output = output.map_err(|error| Failure::new(format!("cannot run git: {error}\n {hint}")))?;
    let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    let mut numbers = version.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
    if numbers.next().zip(numbers.next()).is_none_or(|found| found < LEAST_GIT) {
        return Err(Failure::new(format!("{version} is too old\n {hint}")));
    }
    Ok((Status::Ok, version))
}

fn with_doubts(first: String, doubts: impl IntoIterator<Item = String>) -> (Status, String) {
    let lines: Vec<String> = [first].into_iter().chain(doubts).collect();
    (if lines.len() > 1 { Status::Warning } else { Status::Ok }, lines.join("\n"))
}

fn state(home: &Home) -> Finding {
    let folder = home.path().display();
    if !home.store()?.is_shared() {
        return Ok((Status::Ok, folder.to_string()));
    }
    let unmoved = "journal.db here is not in use: `capstan database move` brings its tasks along";
    let doubts = home.path().join("journal.db").exists().then(|| unmoved.to_owned());
    Ok(with_doubts(format!("{folder}, with the journal on Postgres"), doubts))
}

fn settings(repository: &Repository) -> (Status, String) {
    let files: Vec<_> = repository.settings.files.iter().map(|path| path.display().to_string()).collect();
    let none = format!("none; yours go in {}", repository.home.folders.config.join("capstan.toml").display());
    let doubts = repository.untrusted().into_iter().chain(repository.skills().problems().to_vec());
    with_doubts(if files.is_empty() { none } else { files.join(", ") }, doubts)
}

async fn sandbox(repository: &Repository) -> Finding {
    let scratch = tempfile::tempdir().map_err(Failure::new)?;
    let [workspace, checkout] = ["workspace", "checkout"].map(|name| scratch.path().join(name));
    [&workspace, &checkout].into_iter().try_for_each(std::fs::create_dir).map_err(Failure::new)?;
    let mut config = sandbox_config(repository, &scratch.path().join("sandbox"))?;
    (config.workspace, config.checkout, config.setup) = (workspace, checkout.clone(), None);
    let in_place = capstan_sandbox::probe(&capstan_sandbox::Config { workspace: checkout, ..config.clone() }).err();
    let probe = capstan_sandbox::probe(&config).map_err(Failure::new)?;
    let sandbox = Sandbox::new(config);
    let output = sandbox.run("true", PATIENCE, false).await;
    sandbox.close().await;
    let output = output.map_err(Failure::new)?;
    if output.end != End::Exit(0) {
        return Err(Failure::new(format!("{} cannot run a command: {}", probe.backend, output.text)));
    }
    let doubts = probe.unenforced.iter().map(|limit| format!("not enforced: {limit}"));
    let doubts = doubts.chain(in_place.map(|error| format!("with --in-place: {error}")));
    Ok(with_doubts(format!("{} {}", probe.backend, probe.version), doubts))
}

fn checks(repository: &Repository) -> (Status, String) {
    let checks = Project::detect(&repository.root, &repository.settings.checks).checks_for(&[]);
    if checks.is_empty() {
        return (Status::Warning, "no tests found, so changes end in review; name a check with --check".into());
    }
    let commands: Vec<_> = checks.iter().map(|check| check.command.as_str()).collect();
    let programs = commands.iter().filter_map(|command| command.split_whitespace().next());
    // A container has programs of its own.
    let missing = programs.filter(|program| repository.settings.sandbox.image.is_none() && is_missing(program));
    with_doubts(commands.join("\n"), missing.map(|program| format!("{program} is not on PATH: install it")))
}

/// Only a plain name is looked up: a path or an assignment takes its meaning from the workspace.
fn is_missing(program: &str) -> bool {
    let mut look_up = Command::new("bash");
    look_up.args(["-c", r#"command -v -- "$0""#, program]);
    program.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
        && look_up.output().is_ok_and(|found| !found.status.success())
}

async fn model(repository: &Repository, flags: &ModelFlags) -> Finding {
    let models = models::connect(repository, &flags.over(Options::default(), None)?).await?;
    let model = models.main.ok_or_else(|| Failure::new("no model is set"))?;
    Ok((Status::Ok, model.try_out().await.map_err(Failure::new)?))
}
