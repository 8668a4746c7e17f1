//! A running task for a person: the plan, each call, the model's words, and a status line on a terminal.

use std::collections::BTreeMap;
use std::fmt::Display;

use capstan_core::transcript::{Entry, entries};
use capstan_core::{CallId, CallResult, Event, Finding, State};
use capstan_runtime::{Observer, Progress};
use capstan_tui::shown::{check_remark, checklist, finished_call};
use console::style;

use super::{printable, say, status};

pub struct Live {
    task: String,
    begun: bool,
    /// What to call each open call.
    calls: BTreeMap<CallId, String>,
    /// The part of the reply's current line that has arrived; `None` before its first text.
    partial: Option<String>,
}

impl Live {
    /// `state` is from before the person's answer, which may end a waiting call before driving begins.
    pub fn new(task: &str, state: &State) -> Self {
        let calls = state.open_calls().map(|call| (call.id, call.headline())).collect();
        Self { task: task.into(), begun: false, calls, partial: None }
    }

    fn line(&self, line: impl Display) {
        status::above(|| say(line));
    }

    fn notice(&self, text: &str) {
        self.line(style(printable(text)).yellow());
    }

    fn show_entries(&mut self, event: &Event) {
        for entry in entries(event) {
            match entry {
                Entry::Reply { text } => self.finish_text(&text),
                Entry::Call { id, headline, .. } => drop(self.calls.insert(id, headline)),
                Entry::Note { text } => self.line(style(format!("  · {}", printable(&text))).dim()),
                Entry::Warning { text } => self.notice(&text),
                _ => {}
            }
        }
    }

    fn finish_text(&mut self, whole: &str) {
        let rest = self.partial.take().unwrap_or_else(|| whole.trim().to_owned());
        if !rest.trim().is_empty() {
            self.line(printable(&rest));
        }
    }

    fn finish_call(&mut self, call: CallId, result: &CallResult) {
        let headline = self.calls.remove(&call).unwrap_or_else(|| "the waiting call".into());

        let (good, remark): (bool, String) = match (&result.finding, result.failure) {
            (Some(Finding::Check(report)), _) => check_remark(report),
            (_, Some(_)) => (false, cause(&result.text)),
            (Some(Finding::Exit(code @ 1..)), _) => (false, format!("exit {code}")),
            _ => (true, String::new()),
        };
        self.line(finished_call(good, &headline, &remark));
    }

    fn show_status(&self, state: &State) {
        if state.end.is_some() {
            return status::clear();
        }
        let (spent, budget) = (state.spent() as f64 / 1e3, state.terms.budget as f64 / 1e3);
        status::show(|| format!("{} · {spent:.1}k of {budget:.0}k tokens", state.stage()));
        status::say(self.calls.values().next().map_or("", String::as_str));
    }
}

/// The first line of a failure, with the next if the first only announces it.
fn cause(text: &str) -> String {
    let mut lines = text.trim().lines();
    let first = lines.next().unwrap_or_default();
    let next = lines.next().filter(|_| first.ends_with(':')).map(|line| format!(" {}", line.trim()));
    first.chars().chain(next.unwrap_or_default().chars()).take(160).collect()
}

impl Observer for Live {
    fn begin(&mut self, state: &State) {
        self.calls.extend(state.open_calls().map(|call| (call.id, call.headline())));
        if !std::mem::replace(&mut self.begun, true) {
            let place = if state.setup.in_place { "in place" } else { "in a worktree" };
            let sandbox = if state.terms.policy.sandboxed { "" } else { " · NO SANDBOX" };
            let about = format!("· {} · {place}{sandbox}", printable(&state.terms.model));
            self.line(format_args!("{} {}", style(format!("Task {}", self.task)).bold(), style(about).dim()));
        }
    }

    fn event(&mut self, event: &Event, state: &State) {
        match event {
            Event::Planned { from: index, .. } | Event::StepStarted { index, .. } => {
                self.line(format_args!("{}\n{}", style("Plan").bold(), checklist(&state.plan, *index)));
            }
            Event::CallFinished { call, result } => self.finish_call(*call, result),
            Event::Reflected { text, .. } => {
                self.line(style(printable(text)).dim());
                self.show_entries(event);
            }
            // Its note is worded for the model.
            Event::Restored { .. } => {}
            _ => self.show_entries(event),
        }
        self.show_status(state);
    }

    fn child(&mut self, task: &str, line: &str) {
        self.line(style(format!("    {task} {}", printable(line))).dim());
    }

    fn progress(&mut self, progress: Progress<'_>) {
        match progress {
            Progress::Text(text) => {
                let mut partial = self.partial.take().unwrap_or_default() + text;
                if let Some(end) = partial.rfind('\n') {
                    self.line(printable(partial.drain(..=end).as_str().trim_end_matches(['\r', '\n'])));
                }
                status::say(&partial);
                self.partial = Some(partial);
            }
            Progress::Reasoning(_) => status::say("thinking"),
            Progress::Retry { why, wait } => {
                self.partial = None;
                self.notice(&format!("Asking again in {:.1} s: {why}", wait.as_secs_f64()));
            }
        }
    }
}
