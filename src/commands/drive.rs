//! Drives a task to its end, asking the person at the terminal when there is one, and reports the result.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use capstan_core::{Command, Outcome, Reason};
use capstan_host::{Ready, Repository, Result, finish, patch, remember_rules};
use capstan_runtime::Driver;
use console::Style;
use tokio::signal::unix::{SignalKind, signal};

use crate::output::ask::Terminal;
use crate::output::result::{say_next, say_verdict};
use crate::output::{coloured, observer, printable, say, say_json, status};

const MOST_DIFF_LINES: usize = 400;

pub async fn drive(ready: Ready, command: Command, json: bool) -> Result<i32> {
    let observer = observer(json, &ready.journal);
    let (repository, mut driver) = ready.driver(observer, interrupt_on_signals()).await?;
    remember_rules(&repository, driver.state(), &command)?;
    driver.obey(command).await?;
    let driven = converse(&repository, &mut driver).await;
    let (result, journal, files) = finish(&repository, driver, driven).await?;
    status::clear();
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
        say_verdict(&result);
        say_next(&result);
    }
    Ok(result.exit_status())
}

async fn converse(repository: &Repository, driver: &mut Driver) -> Result<()> {
    let terminal = Terminal::find();
    driver.client().on_progress(Arc::new(|line| match line.starts_with(capstan_broker::WAITING) {
        // The status line would cut the link, and is not there without a terminal.
        true => status::above(|| crate::output::complain(crate::output::printable(line))),
        false => status::say(line),
    }));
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
            () = driver.post() => continue,
        };
        let Some(command) = answer else { return Ok(()) };
        remember_rules(repository, driver.state(), &command)?;
        driver.obey(command).await?;
    }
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
