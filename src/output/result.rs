//! The last words to a person: where a task stands, and what to do next.

use capstan_core::{Outcome, Question, Reason};
use capstan_host::TaskResult;
use capstan_tui::shown::subject;
pub use capstan_tui::shown::{checklist, label};
use console::style;

use super::{counted, printable, say};

pub fn say_verdict(result: &TaskResult) {
    say(format_args!("{}: {}", label(result.outcome, result.reason), printable(&result.detail)));
    if let Some(question @ Question::Approval { .. }) = &result.question {
        say(subject(question, &console::Style::new()));
    }
}

/// The commands that make sense now.
pub fn say_next(result: &TaskResult) {
    if matches!(result.reason, Some(Reason::Preexisting | Reason::Environment)) {
        say(
            " hint: checks run in the sandbox: offline, and without denied files or what lies outside the repository. \
                 Under [sandbox] in capstan.toml, `files`, `ports`, `variables` and `setup` grant more",
        );
    }
    let task = &result.task;
    let mut next = match (result.outcome, result.reason) {
        (_, Some(Reason::Question | Reason::Loop)) => vec![format!("capstan resume {task} \"MESSAGE\"")],
        (_, Some(Reason::Budget)) => vec![format!("capstan resume {task} --budget TOKENS")],
        (_, Some(Reason::Environment)) => vec![format!("capstan resume {task}"), format!("capstan approve {task}")],
        (_, Some(_)) => vec![format!("capstan approve {task}"), format!("capstan deny {task} --why TEXT")],
        (Some(Outcome::Failed | Outcome::Cancelled), _) => vec![format!("capstan resume {task}")],
        _ => Vec::new(),
    };
    if matches!(&result.question, Some(Question::Approval { always, .. }) if !always.is_empty()) {
        next.insert(next.len().min(1), format!("capstan approve {task} --always"));
    }
    if !result.changed.is_empty() {
        let done = result.outcome.is_some_and(Outcome::is_success);
        let verbs = match (result.in_place, done) {
            (true, _) => &["diff", "undo"][..],
            (false, true) => &["diff", "merge", "discard"],
            (false, false) => &["diff", "discard"],
        };
        next.extend(verbs.iter().map(|verb| format!("capstan {verb} {task}")));
        let place = if result.in_place { "in your checkout" } else { "in the task's worktree" };
        say(format_args!("{} changed {place}.", counted(result.changed.len(), "file")));
    }
    if !next.is_empty() {
        say(style(format!("Next: {}", next.join("  |  "))).dim());
    }
}
