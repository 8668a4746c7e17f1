//! `merge`, `undo`, `cancel` and `discard`: a person's verdict on the work.

use std::time::{Duration, Instant};

use capstan_core::Command;
use capstan_runtime::{Journal, Letter};
use capstan_text::{DenyList, Redactor};
use console::style;
use serde_json::json;

use crate::failure::{Failure, Result};
use crate::output::result::{outcome, outcome_name};
use crate::output::{counted, printable, say, say_json};
use crate::wiring::Home;

const CANCEL_PATIENCE: Duration = Duration::from_secs(30);

fn take(home: &Home, task: &str) -> Result<(Journal, DenyList)> {
    let journal = Journal::take(home.store()?, task)?;
    let deny = home.repository(&journal.state().setup.checkout)?.deny;
    Ok((journal, deny))
}

fn names(paths: &[String]) -> String {
    printable(&capstan_core::prompt::some_of(paths)).into_owned()
}

pub fn merge(home: &Home, task: &str, commit: bool, message: Option<String>, json: bool) -> Result<i32> {
    let (mut journal, deny) = take(home, task)?;
    let message = commit.then(|| message.unwrap_or_else(|| journal.past().history.request.clone()));
    let merge = capstan_runtime::merge(&mut journal, home.path(), &deny, &home.user, message.as_deref())?;
    let state = journal.state();
    let outcome = outcome(state.end.as_ref().map(|end| end.outcome), || false);
    let mut warnings = Vec::new();
    if !merge.files.is_empty() && !outcome.is_some_and(|outcome| outcome.is_success()) {
        warnings.push(format!("This work is not verified: the task is {}.", outcome_name(outcome)));
    }
    if !merge.moved.is_empty() {
        let moved = names(&merge.moved);
        warnings.push(format!("Your checkout has moved since the checks ran, so run them again. Changed: {moved}"));
    }
    if !merge.install.is_empty() {
        warnings.push(format!("Dependencies changed. Install them with: {}", printable(&merge.install.join("; "))));
    }
    if json {
        say_json(&json!({
            "task": task, "merged": merge.files, "commit": merge.commit, "moved": merge.moved, "install": merge.install,
            "warnings": warnings,
        }));
        return Ok(0);
    }
    let files = format!("{}: {}", counted(merge.files.len(), "file"), names(&merge.files));
    say(match &merge.commit {
        Some(commit) => format!("Merged and committed as {} {files}", &commit[..commit.len().min(12)]),
        None if state.tree.is_start() => "Nothing to merge: the task changed no file.".into(),
        None if state.setup.in_place || merge.files.is_empty() => "The changes are in your checkout already.".into(),
        None => format!("Merged, uncommitted, {files}"),
    });
    warnings.iter().for_each(|warning| say(style(warning).yellow()));
    Ok(0)
}

pub fn undo(home: &Home, task: &str, to: Option<usize>, json: bool) -> Result<i32> {
    let (mut journal, deny) = take(home, task)?;
    let (number, restored) = capstan_runtime::undo(&mut journal, home.path(), &deny, &home.user, to)?;
    if json {
        say_json(&json!({"task": task, "snapshot": number, "restored": restored}));
    } else if restored.is_empty() {
        say(format_args!("Already at snapshot {number}."));
    } else {
        say(format_args!("Back at snapshot {number}. Restored: {}", names(&restored)));
    }
    Ok(0)
}

pub fn cancel(home: &Home, task: &str, json: bool) -> Result<i32> {
    let store = home.store()?;
    if store.is_running(task) {
        Letter { user: home.user.clone(), command: Command::Cancel }.post(&store, task, &Redactor::new([]))?;
        let posted = Instant::now();
        while store.is_running(task) {
            if posted.elapsed() > CANCEL_PATIENCE {
                let hint = "it stops once its current work lets it; killing its process is safe too";
                return Err(Failure::new(format!("task {task} has not stopped yet\n hint: {hint}")));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
    let (mut journal, deny) = take(home, task)?;
    journal.cancel(home.path(), &deny, &home.user)?;
    if json {
        say_json(&json!({"task": task, "outcome": "cancelled"}));
    } else {
        say(format_args!("Cancelled. `capstan resume {task}` goes on."));
    }
    Ok(0)
}

pub fn discard(home: &Home, task: &str, json: bool) -> Result<i32> {
    let (mut journal, deny) = take(home, task)?;
    let discarded = capstan_runtime::discard(&mut journal, home.path(), &deny, &home.user)?;
    if json {
        say_json(&json!({"task": task, "discarded": true, "kept_branch": discarded.kept_branch}));
        return Ok(0);
    }
    let state = journal.state();
    let stays = if state.setup.in_place && !state.tree.is_start() { " Its changes stay in your checkout." } else { "" };
    say(format_args!("Discarded task {task}.{stays}"));
    if let Some(branch) = discarded.kept_branch {
        say(format_args!("The branch {branch} stays, because it has commits of its own."));
    }
    Ok(0)
}
