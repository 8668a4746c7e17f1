//! Where a task stands: the last line of `--json`, and the last words to a person.

use std::collections::BTreeMap;
use std::path::PathBuf;

use capstan_core::{Outcome, Question, Reason, Stage, Usage};
use capstan_runtime::Past;
use capstan_settings::Price;
use capstan_text::Redactor;
use console::style;
use serde::Serialize;

pub use super::live::checklist;
use super::{counted, printable, say};

#[derive(Serialize)]
#[serde(tag = "type", rename = "result")]
pub struct TaskResult {
    pub task: String,
    #[serde(serialize_with = "or_running")]
    pub outcome: Option<Outcome>,
    pub reason: Option<Reason>,
    pub answer: String,
    pub workspace: PathBuf,
    pub changed: Vec<String>,
    pub usage: Usage,
    pub detail: String,
    pub question: Option<Question>,
    pub spending: Vec<Spending>,
    #[serde(skip)]
    pub in_place: bool,
}

#[derive(Serialize)]
pub struct Spending {
    pub model: String,
    pub stage: Stage,
    #[serde(flatten)]
    pub usage: Usage,
    /// In the currency of the model's price, if one is set.
    pub money: Option<f64>,
}

fn or_running<S: serde::Serializer>(outcome: &Option<Outcome>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&outcome_name(*outcome))
}

pub fn outcome_name(outcome: Option<Outcome>) -> String {
    outcome.map_or("running".into(), |outcome| outcome.to_string())
}

/// A task with no end and no process was interrupted.
pub fn outcome(recorded: Option<Outcome>, running: impl FnOnce() -> bool) -> Option<Outcome> {
    recorded.or_else(|| (!running()).then_some(Outcome::Cancelled))
}

pub fn label(outcome: Option<Outcome>, reason: Option<Reason>) -> String {
    let text = style(outcome_name(outcome) + &reason.map(|reason| format!(" ({reason})")).unwrap_or_default()).bold();
    match outcome {
        Some(Outcome::Failed) => text.red(),
        Some(outcome) if outcome.is_success() => text.green(),
        _ => text.yellow(),
    }
    .to_string()
}

impl TaskResult {
    pub fn new(task: &str, past: &Past, running: bool, changed: Vec<String>, prices: &BTreeMap<String, Price>) -> Self {
        let Past { state, history } = past;
        let spending = |((model, stage), usage): (&(String, Stage), &Usage)| {
            let money = prices.get(model).map(|price| {
                let fresh = usage.input.saturating_sub(usage.cached) as f64;
                (fresh * price.input + usage.cached as f64 * price.cached + usage.output as f64 * price.output) / 1e6
            });
            Spending { model: model.clone(), stage: *stage, usage: *usage, money }
        };
        let unended = if running { "Another process is running it." } else { "Its process stopped before it ended." };
        Self {
            task: task.into(),
            outcome: outcome(state.end.as_ref().map(|end| end.outcome), || running),
            reason: state.reason(),
            answer: state.full_answer(),
            workspace: state.setup.workspace.clone(),
            changed,
            usage: state.usage,
            detail: state.end.as_ref().map_or(unended, |end| &end.detail).into(),
            question: state.question().map(|(_, question)| question.clone()),
            spending: history.spending.iter().map(spending).collect(),
            in_place: state.setup.in_place,
        }
    }

    /// A running task's state holds the model's words as it wrote them.
    pub fn redact(&mut self, redactor: &Redactor) {
        if let Some(Question::Approval { always, .. }) = &mut self.question {
            always.retain(|rule| redactor.redact(&rule.to_string()) == rule.to_string());
        }
        let question = self.question.as_mut().map(|question| match question {
            Question::Approval { subject: text, .. } | Question::Open { text } => text,
        });
        for text in [&mut self.answer, &mut self.detail].into_iter().chain(question) {
            *text = redactor.redact(text).into_owned();
        }
    }

    pub fn exit_status(&self) -> i32 {
        match self.outcome {
            Some(Outcome::Verified | Outcome::Accepted | Outcome::Answered) | None => 0,
            Some(Outcome::Failed) => 1,
            Some(Outcome::Paused) => 3,
            Some(Outcome::Cancelled) => 130,
        }
    }

    pub fn say_verdict(&self) {
        say(format_args!("{}: {}", label(self.outcome, self.reason), printable(&self.detail)));
        if let Some(question @ Question::Approval { .. }) = &self.question {
            say(super::ask::subject(question, &console::Style::new()));
        }
    }

    /// The commands that make sense now.
    pub fn say_next(&self) {
        if matches!(self.reason, Some(Reason::Preexisting | Reason::Environment)) {
            say(
                " hint: checks run in the sandbox: offline, and without denied files or what lies outside the repository. \
                 Under [sandbox] in capstan.toml, `files`, `ports`, `variables` and `setup` grant more",
            );
        }
        let task = &self.task;
        let mut next = match (self.outcome, self.reason) {
            (_, Some(Reason::Question | Reason::Loop)) => vec![format!("capstan resume {task} \"MESSAGE\"")],
            (_, Some(Reason::Budget)) => vec![format!("capstan resume {task} --budget TOKENS")],
            (_, Some(Reason::Environment)) => vec![format!("capstan resume {task}"), format!("capstan approve {task}")],
            (_, Some(_)) => vec![format!("capstan approve {task}"), format!("capstan deny {task} --why TEXT")],
            (Some(Outcome::Failed | Outcome::Cancelled), _) => vec![format!("capstan resume {task}")],
            _ => Vec::new(),
        };
        if !self.changed.is_empty() {
            let done = self.outcome.is_some_and(Outcome::is_success);
            let verbs = match (self.in_place, done) {
                (true, _) => &["diff", "undo"][..],
                (false, true) => &["diff", "merge", "discard"],
                (false, false) => &["diff", "discard"],
            };
            next.extend(verbs.iter().map(|verb| format!("capstan {verb} {task}")));
            let place = if self.in_place { "in your checkout" } else { "in the task's worktree" };
            say(format_args!("{} changed {place}.", counted(self.changed.len(), "file")));
        }
        if !next.is_empty() {
            say(style(format!("Next: {}", next.join("  |  "))).dim());
        }
    }
}
