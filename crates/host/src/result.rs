//! Where a task stands, as every front end reports it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use capstan_core::history::History;
use capstan_core::{Outcome, Question, Reason, Stage, Usage};
use capstan_runtime::{Files, Journal, Past};
use capstan_settings::Price;
use capstan_text::Redactor;
use serde::Serialize;

use crate::{Failure, Repository};

#[derive(Clone, Debug, Serialize)]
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
    /// An approval now would accept the work as it is.
    #[serde(skip)]
    pub awaits_verdict: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Spending {
    pub model: String,
    pub stage: Stage,
    #[serde(flatten)]
    pub usage: Usage,
    /// In the currency of the model's price, if one is set.
    pub money: Option<f64>,
}

impl Spending {
    pub fn of(history: &History, prices: &BTreeMap<String, Price>) -> Vec<Self> {
        let priced = |((model, stage), usage): (&(String, Stage), &Usage)| {
            let money = prices.get(model).map(|price| {
                let fresh = usage.input.saturating_sub(usage.cached) as f64;
                (fresh * price.input + usage.cached as f64 * price.cached + usage.output as f64 * price.output) / 1e6
            });
            Self { model: model.clone(), stage: *stage, usage: *usage, money }
        };
        history.spending.iter().map(priced).collect()
    }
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

impl TaskResult {
    pub fn new(task: &str, past: &Past, running: bool, changed: Vec<String>, prices: &BTreeMap<String, Price>) -> Self {
        let Past { state, history } = past;
        let shares = state.terms.options.shares_tree && state.project.is_none();
        let unended = if running { "Another process is running it." } else { "Its process stopped before it ended." };
        Self {
            task: task.into(),
            outcome: outcome(state.end.as_ref().map(|end| end.outcome), || running),
            reason: state.reason(),
            answer: state.full_answer(),
            workspace: if shares { &state.setup.checkout } else { &state.setup.workspace }.clone(),
            changed,
            usage: state.usage,
            detail: state.end.as_ref().map_or(unended, |end| &end.detail).into(),
            question: state.question().map(|(_, question)| question.clone()),
            spending: Spending::of(history, prices),
            in_place: state.setup.in_place,
            awaits_verdict: state.awaits_verdict(),
        }
    }

    /// Where a task that this process has been driving stands. `failure` is what stopped the driving, if anything.
    pub(crate) fn after(
        repository: &Repository,
        journal: &Journal,
        files: Option<&Files>,
        failure: Option<&Failure>,
    ) -> Self {
        let changed = files.map(|files| files.changed(&journal.state().tree)).transpose().map_err(Failure::from);
        let paths = changed.as_ref().ok().cloned().flatten().unwrap_or_default();
        let mut result = Self::new(journal.id(), journal.past(), false, paths, &repository.settings.prices);
        if let Some(failure) = failure.or(changed.as_ref().err()) {
            (result.outcome, result.reason, result.detail) = (Some(Outcome::Failed), None, failure.message().into());
        }
        result.redact(journal.redactor());
        result
    }

    /// A running task's state holds the model's words as it wrote them.
    fn redact(&mut self, redactor: &Redactor) {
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
}
