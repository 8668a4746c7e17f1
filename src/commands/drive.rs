//! Drives a task to its end, asking the person at the terminal when there is one, and reports the result.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use capstan_core::{Command, Options, Outcome, Question, Reason, Setup, Terms};
use capstan_policy::Rule;
use capstan_runtime::{Driver, Files, Journal, Models, Observer, Surroundings};
use capstan_text::count_redaction_marks;
use capstan_workspace::Place;
use console::Style;
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::{Failure, Result};
use crate::output::ask::Terminal;
use crate::output::result::TaskResult;
use crate::output::{coloured, observer, printable, say, say_json, status};
use crate::wiring::Repository;

const MOST_DIFF_LINES: usize = 400;

/// A task with all that it needs to be driven.
pub struct Ready {
    pub repository: Repository,
    pub journal: Journal,
    /// With the warnings about them.
    pub surroundings: (Surroundings, Vec<String>),
    pub terms: Terms,
}

impl Ready {
    /// A new task. `adjust` sets what its setup has beyond its place.
    pub fn new(
        repository: Repository,
        options: &Options,
        models: Models,
        terms: Terms,
        adjust: impl FnOnce(&mut Setup),
        in_place: bool,
    ) -> Result<Self> {
        let Repository { home, root, deny, .. } = &repository;
        let (redactor, surroundings) = (repository.redactor(&models), repository.surroundings(options, models)?);
        let describe = |task: &str| {
            let (home, checkout, deny) = (home.path().to_owned(), root.clone(), deny.clone());
            let place = Place { home, task: task.into(), checkout, in_place, deny };
            let (workspace, folder, checks) = (place.folder(), String::new(), Vec::new());
            let mut setup = Setup { workspace, checkout: place.checkout, in_place, folder, checks, relay: false };
            adjust(&mut setup);
            (setup, terms.clone())
        };
        let journal = Journal::create(home.store()?, redactor, &home.user, describe)?;
        Ok(Self { repository, journal, surroundings, terms })
    }

    pub async fn driver(self, observer: Box<dyn Observer>, interrupt: Arc<AtomicBool>) -> Result<(Repository, Driver)> {
        let Self { repository, journal, surroundings: (surroundings, warnings), terms } = self;
        let mut driver = Driver::new(journal, surroundings, terms, observer, interrupt).await?;
        warnings.into_iter().try_for_each(|warning| driver.warn(warning))?;
        Ok((repository, driver))
    }
}

/// Closes the driver, and tells where its task stands.
pub async fn finish(
    repository: &Repository,
    driver: Driver,
    driven: Result<()>,
) -> Result<(TaskResult, Journal, Option<Files>)> {
    let (journal, files) = driver.close().await;
    status::clear();
    let (task, past) = (journal.id(), journal.past());
    let changed = files.as_ref().map(|files| files.changed(&past.state.tree)).transpose()?.unwrap_or_default();
    let mut result = TaskResult::new(task, past, false, changed, &repository.settings.prices);
    result.redact(journal.redactor());
    if let Err(failure) = driven {
        // A task that never reached the disk has no result, and cannot be resumed.
        if journal.store().task(task).is_err() {
            return Err(failure);
        }
        (result.outcome, result.reason, result.detail) = (Some(Outcome::Failed), None, failure.message().into());
    }
    Ok((result, journal, files))
}

pub async fn drive(ready: Ready, command: Command, json: bool) -> Result<i32> {
    let observer = observer(json, ready.journal.id());
    let (repository, mut driver) = ready.driver(observer, interrupt_on_signals()).await?;
    remember_rules(&repository, driver.state(), &command)?;
    driver.obey(command).await?;
    let driven = converse(&repository, &mut driver).await;
    let (result, journal, files) = finish(&repository, driver, driven).await?;
    let past = journal.past();
    if json {
        say_json(&result);
    } else {
        // Whoever accepted the work has seen it.
        let mid_task = matches!(result.reason, Some(Reason::Approval | Reason::Question));
        if !result.changed.is_empty() && !mid_task && result.outcome != Some(Outcome::Accepted) {
            let patch = patch(files.as_ref(), &past.state)?;
            say(format_args!("\n{}", coloured(&journal.redactor().redact(&patch), MOST_DIFF_LINES, &Style::new())));
        }
        say("");
        past.state
            .missed
            .iter()
            .for_each(|notice| say(format_args!("Notice: {}", printable(&journal.redactor().redact(notice)))));
        result.say_verdict();
        result.say_next();
    }
    Ok(result.exit_status())
}

async fn converse(repository: &Repository, driver: &mut Driver) -> Result<()> {
    let terminal = Terminal::find();
    driver.client().on_progress(Arc::new(status::say));
    if let Some(terminal) = &terminal {
        driver.client().on_elicitation(Arc::new(terminal.clone()));
    }
    loop {
        driver.drive().await?;
        let (Some(terminal), Some(_)) = (&terminal, driver.state().reason()) else { return Ok(()) };
        let patch =
            if driver.state().awaits_verdict() { patch(driver.files(), driver.state())? } else { String::new() };
        let answer = tokio::select! {
            answer = terminal.ask(driver.state(), &patch) => answer,
            () = post(driver) => continue,
        };
        let Some(command) = answer else { return Ok(()) };
        remember_rules(repository, driver.state(), &command)?;
        driver.obey(command).await?;
    }
}

pub async fn post(driver: &Driver) {
    while !driver.has_post() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Stores the rules that an "always" grants, for later tasks.
pub fn remember_rules(repository: &Repository, state: &capstan_core::State, command: &Command) -> Result<()> {
    if let (Command::Approve { always: true, .. }, Some((_, Question::Approval { always, .. }))) =
        (command, state.question())
    {
        if always.is_empty() {
            return Err(Failure::usage("no rule can cover this call\n hint: approve it once, without --always"));
        }
        // A rule with a secret in it holds for this run only.
        let redactor = repository.redactor(&Default::default());
        let harmless = |rule: &&Rule| count_redaction_marks(&redactor.redact(&rule.to_string())) == 0;
        let rules: Vec<Rule> = always.iter().filter(harmless).cloned().collect();
        capstan_settings::remember_rules(&repository.home.folders, &repository.root, &rules)?;
    }
    Ok(())
}

pub fn patch(files: Option<&Files>, state: &capstan_core::State) -> Result<String> {
    let patch = files.map(|files| files.patch(&state.tree)).transpose()?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&patch).into_owned())
}

/// The first signal cancels the task. A second ends the process at once, which the task survives like any crash.
fn interrupt_on_signals() -> Arc<AtomicBool> {
    let (interrupt, seen) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(false)));
    for mut signals in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().flat_map(signal) {
        let (interrupt, seen) = (interrupt.clone(), seen.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                if seen.swap(true, Ordering::Relaxed) {
                    std::process::exit(130);
                }
                interrupt.store(true, Ordering::Relaxed);
            }
        });
    }
    interrupt
}
