//! `list`, `show` and `diff`.

use std::io::{self, IsTerminal, Write};

use capstan_core::Refusal;
use capstan_runtime::{Error, Past, Summary};
use console::{Style, style};
use serde_json::json;

use crate::output::result::{checklist, label, say_next, say_verdict};
use crate::output::{coloured, local_time, printable, say, say_json, table, timestamp};
use capstan_host::{Failure, Result};
use capstan_host::{Found, Home, TaskResult, find, outcome, outcome_name};

const MOST_SNAPSHOTS_SHOWN: usize = 30;

pub fn list(home: &Home, all: bool, json: bool) -> Result<i32> {
    let store = home.store()?;
    let mut rows = vec![["TASK", "STARTED", "OUTCOME", "REPOSITORY", "REQUEST"].map(String::from).to_vec()];
    for task in store.tasks()? {
        let summary: Summary = serde_json::from_str(&task.summary).map_err(Error::from)?;
        let Summary { request, checkout, reason, merged, discarded, parent, .. } = &summary;
        let outcome = outcome(summary.outcome, || store.is_running(&task.id));
        if (*discarded || parent.is_some()) && !all {
            continue;
        } else if json {
            say_json(&json!({
                "task": task.id, "outcome": outcome_name(outcome), "reason": reason, "request": request,
                "started": timestamp(task.created).to_string(), "repository": checkout, "merged": merged,
                "discarded": discarded, "parent": parent,
            }));
        } else {
            let standing = match (*merged, *discarded) {
                // Its parent's checks judge a child's work, so its own pause waits for nobody.
                (true, _) if parent.is_some() => "merged into its parent".into(),
                (true, true) => label(outcome, *reason) + ", merged, discarded",
                (true, false) => label(outcome, *reason) + ", merged",
                (false, true) => label(outcome, *reason) + ", discarded",
                (false, false) => label(outcome, *reason),
            };
            let repository = printable(&checkout.file_name().unwrap_or_default().to_string_lossy()).into_owned();
            let request = console::truncate_str(&printable(request), 60, "…").into_owned();
            rows.push(vec![task.id, local_time(task.created), standing, repository, request]);
        }
    }
    match rows.len() {
        _ if json => {}
        1 => say("No tasks. Start one with: capstan run \"fix the failing test\""),
        _ => table(&rows),
    }
    Ok(0)
}

pub fn show(home: &Home, task: &str, json: bool) -> Result<i32> {
    let found = find(home, task)?;
    let (Past { state, history }, result) = (&found.past, found.result(task)?);
    if json {
        say_json(&result);
        return Ok(0);
    }
    let section = |title: &str, body: &str| {
        if !body.trim().is_empty() {
            say(format_args!("{}\n{}\n", style(title).bold(), body.trim_end()));
        }
    };
    let indented = |text: &str| printable(text).lines().map(|line| format!("  {line}\n")).collect::<String>();
    section(&format!("Task {task}"), &indented(&history.request));
    let discarded = if state.discarded { " (discarded)" } else { "" };
    section("Workspace", &indented(&format!("{}{discarded}", state.setup.workspace.display())));
    section("Plan", &checklist(&state.plan, state.step));
    section("Answer", &indented(&result.answer));
    section("Changed", &indented(&result.changed.join("\n")));
    let hidden = history.snapshots.len().saturating_sub(MOST_SNAPSHOTS_SHOWN);
    let snapshots = history.snapshots.iter().enumerate().skip(hidden);
    let snapshots: String = snapshots.map(|(number, snapshot)| format!("{number:>3}  {}\n", snapshot.cause)).collect();
    section("Snapshots", &indented(&snapshots));
    say_spending(&result, state.terms.budget);
    say_verdict(&result);
    if !state.discarded {
        say_next(&result);
    }
    Ok(0)
}

fn say_spending(result: &TaskResult, budget: u64) {
    let mut rows = vec![["  MODEL", "STAGE", "INPUT", "CACHED", "OUTPUT", "MONEY"].map(String::from).to_vec()];
    rows.extend(result.spending.iter().map(|spent| {
        let tokens = [spent.usage.input, spent.usage.cached, spent.usage.output].map(|count| count.to_string());
        let money = spent.money.map_or("-".into(), |money| format!("{money:.4}"));
        [format!("  {}", printable(&spent.model)), spent.stage.to_string()]
            .into_iter()
            .chain(tokens)
            .chain([money])
            .collect()
    }));
    say(style("Tokens").bold());
    table(&rows);
    let hit_rate = 100.0 * result.usage.cached as f64 / result.usage.input.max(1) as f64;
    let money = result.spending.iter().filter_map(|spent| spent.money).reduce(|sum, money| sum + money);
    let money = money.map(|money| format!("; money {money:.4}")).unwrap_or_default();
    say(format_args!("  {} of a budget of {budget}; cache hit rate {hit_rate:.0}%{money}\n", result.usage.cost()));
}

pub fn diff(home: &Home, task: &str, json: bool) -> Result<i32> {
    let Found { past: Past { state, .. }, files, .. } = find(home, task)?;
    if state.discarded {
        return Err(Failure::usage(Refusal::Discarded));
    }
    let (patch, changed) = match files {
        Some(files) => (files.patch(&state.tree)?, files.changed(&state.tree)?),
        None => Default::default(),
    };
    if json {
        say_json(&json!({"task": task, "changed": changed, "patch": String::from_utf8_lossy(&patch)}));
    } else if io::stdout().is_terminal() {
        say(coloured(&String::from_utf8_lossy(&patch), usize::MAX, &Style::new()));
    } else if let Err(error) = io::stdout().write_all(&patch).and_then(|()| io::stdout().flush())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        return Err(Failure::new(format!("cannot write the patch: {error}\n hint: check where the output goes")));
    }
    Ok(0)
}
