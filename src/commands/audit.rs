//! `audit`: the record of calls, what the model saw, and the integrity of both.

use std::io::{self, Write};

use capstan_core::audit::Entry;
use capstan_host::audit::{self, Line, Part};
use capstan_host::report::Tallies;
use capstan_host::{Failure, Home, Result};
use capstan_store::{Head, Integrity, Store};
use console::style;
use serde_json::json;

use super::report::say_report;
use crate::args::{self, AuditCommand, Filter};
use crate::output::{local_time, printable, say, say_json};

pub fn audit(home: &Home, arguments: args::Audit, json: bool) -> Result<i32> {
    let store = home.store()?;
    match arguments.command {
        Some(AuditCommand::Verify { head }) => return verify(&store, head.as_ref(), json),
        Some(AuditCommand::Context { context: name }) => context(&store, &name, json)?,
        Some(AuditCommand::Report(filter)) => {
            let mut tallies = Tallies::default();
            each_call(&store, filter, |_, entry| tallies.add(&entry))?;
            say_report(&tallies.report(), json);
        }
        None => {
            let mut out = io::BufWriter::new(io::stdout().lock());
            each_call(&store, arguments.filter, |task, entry| {
                let line = if json {
                    serde_json::to_string(&Line::new(task, entry)).unwrap_or_default()
                } else {
                    as_text(task, &entry)
                };
                let _ = writeln!(out, "{line}");
            })?;
        }
    }
    Ok(0)
}

/// Task by task, oldest first.
fn each_call(store: &Store, filter: Filter, mut visit: impl FnMut(&str, Entry)) -> Result<()> {
    let Filter { task, user, tool, since, until, failure } = filter;
    let filter = audit::Filter { user, tool, failure, period: audit::period(since.as_deref(), until.as_deref())? };
    let mut read = |task: &str| filter.each_call(store, task, |entry| visit(task, entry));
    match task {
        Some(task) => audit::each_member(store, &task, &mut read).map(drop),
        None => store.tasks()?.iter().rev().try_for_each(|task| read(&task.id).map(drop)),
    }
}

fn as_text(task: &str, entry: &Entry) -> String {
    let end = match (entry.failure, &entry.result) {
        (Some(failure), _) => style(failure.to_string()).red(),
        (None, Some(_)) => style("ok".into()).green(),
        (None, None) => style("open".into()).yellow(),
    };
    format!(
        "{}  {}  {:<11} {:<9} {end:<17} {:>9.1} ms  {}{}",
        local_time(entry.time),
        printable(&entry.user),
        format!("{task}:{}", entry.context),
        entry.decision.to_string(),
        entry.duration as f64 / 1e3,
        printable(&entry.call.headline()),
        if entry.sandboxed { "" } else { "  (no sandbox)" },
    )
}

fn verify(store: &Store, kept: Option<&Head>, json: bool) -> Result<i32> {
    match store.verify(kept)? {
        Integrity::Intact(head) if json => say_json(
            &json!({"ok": true, "records": head.events, "head": head.to_string(), "expired": store.expired()?}),
        ),
        Integrity::Intact(head) => {
            let expired = match store.expired()? {
                0 => String::new(),
                tasks => format!(" Expired tasks: {tasks}."),
            };
            let records = head.events;
            say(format_args!("The journal is intact: {records} records.{expired} Keep this head elsewhere:\n{head}"));
        }
        Integrity::Broken(how) => {
            if json {
                say_json(&json!({"ok": false, "problem": how}));
            }
            let hint = "keep a copy of the state folder as it is, and `capstan restore` a backup into another";
            return Err(Failure::new(format!("the journal has been altered: {how}\n hint: {hint}")));
        }
    }
    Ok(0)
}

fn context(store: &Store, name: &str, json: bool) -> Result<()> {
    let (task, position) = (name.split_once(':').and_then(|(task, position)| Some((task, position.parse().ok()?))))
        .ok_or_else(|| {
            Failure::usage(format!(
                "{name:?} is not a context\n hint: `capstan audit` gives each call's, as TASK:POSITION"
            ))
        })?;
    for part in audit::context(store, task, position)? {
        if json {
            say_json(&part);
            continue;
        }
        let Part { role, text, more } = part;
        let more = if more.is_null() { String::new() } else { more.to_string() };
        let text = format!("{text}\n{more}");
        say(format_args!("{}\n{}\n", style(format!("── {role}")).bold(), printable(text.trim())));
    }
    Ok(())
}
