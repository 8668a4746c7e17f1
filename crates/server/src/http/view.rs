//! A task as the API shows it.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::{Extension, Json};
use capstan_core::{Outcome, Question, Reason, Stage};
use capstan_host::{Spending, TaskResult};
use capstan_runtime::{Files, Past, Summary};
use capstan_settings::Price;
use capstan_store::Store;
use serde::Serialize;
use utoipa::ToSchema;

use super::Shared;
use super::extract::{Path, Standing};
use super::guard::Caller;
use crate::Service;
use crate::problem::Result;
use crate::tasks::{DUE, FAILURES, Record, summary, time};
use crate::users::{Can, User};

#[derive(Serialize, ToSchema)]
pub struct Row {
    task: String,
    repo: String,
    user: String,
    /// In a list, only the start of its first line.
    pub request: String,
    created: String,
    updated: String,
    pub outcome: Standing,
    /// Why it is paused: `approval`, `question`, `budget`, `loop`, `environment`, `review` or `preexisting`.
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
    merged: bool,
    pub discarded: bool,
    #[serde(skip)]
    failure: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Task)]
pub struct View {
    /// Always `result`.
    r#type: &'static str,
    #[serde(flatten)]
    pub row: Row,
    answer: String,
    detail: String,
    workspace: String,
    changed: Vec<String>,
    usage: Usage,
    /// In the currency of the prices in the settings, if there are any.
    money: Option<f64>,
    budget: u64,
    model: String,
    #[schema(value_type = String)]
    stage: Stage,
    plan: Vec<Step>,
    /// The steps before this one are done.
    step: usize,
    question: Option<Asked>,
    snapshots: Vec<Snapshot>,
    can: Can,
}

#[derive(Serialize, ToSchema)]
struct Usage {
    /// Includes `cached`.
    input: u64,
    cached: u64,
    output: u64,
}

#[derive(Serialize, ToSchema)]
struct Step {
    goal: String,
    check: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Snapshot {
    number: usize,
    cause: String,
}

#[derive(Serialize, ToSchema)]
struct Asked {
    /// `approval` or `open`.
    kind: &'static str,
    call: u64,
    tool: Option<String>,
    /// The command, the diff, the plan, or the question's text.
    subject: String,
    why: Option<String>,
    /// The rules that `always` would grant.
    always: Vec<String>,
}

impl Standing {
    pub fn is_at_rest(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    fn of(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Verified => Self::Verified,
            Outcome::Accepted => Self::Accepted,
            Outcome::Answered => Self::Answered,
            Outcome::Failed => Self::Failed,
            Outcome::Paused => Self::Paused,
            Outcome::Cancelled => Self::Cancelled,
        }
    }
}

impl Row {
    /// A task is at work until its runner has let it go, so whoever sees an outcome can act on it.
    pub fn read(store: &Store, record: &Record) -> Result<Option<Self>> {
        let Record { task, user, repo, created } = record.clone();
        let is_due = DUE.get(store, &task)?.is_some();
        let Some((Summary { request, outcome, reason, merged, discarded, .. }, updated)) = summary(store, &task)?
        else {
            return Ok(None);
        };
        let failure = if is_due || outcome.is_some() { None } else { FAILURES.get(store, &task)? };
        let standing = match outcome.filter(|_| !is_due) {
            Some(outcome) => Standing::of(outcome),
            None if failure.is_some() => Standing::Failed,
            None if outcome.is_some() || store.is_running(&task) => Standing::Running,
            None => Standing::Queued,
        };
        let (created, updated, reason) = (time(created), time(updated), reason.filter(|_| !is_due));
        Ok(Some(Self {
            task,
            repo,
            user,
            request,
            created,
            updated,
            outcome: standing,
            reason,
            merged,
            discarded,
            failure,
        }))
    }
}

impl Asked {
    fn of(call: u64, question: Question) -> Self {
        match question {
            Question::Approval { tool, subject, why, always, .. } => {
                let always = always.iter().map(ToString::to_string).collect();
                Self { kind: "approval", call, tool: Some(tool), subject, why: Some(why), always }
            }
            Question::Open { text } => {
                Self { kind: "open", call, tool: None, subject: text, why: None, always: Vec::new() }
            }
        }
    }
}

pub fn money(spending: &[Spending]) -> Option<f64> {
    spending.iter().filter_map(|spent| spent.money).reduce(|sum, money| sum + money)
}

impl Service {
    /// `None` if the task has changed nothing, or its workspace is gone. It takes no lock, so it never holds a task up.
    pub(super) fn files(&self, task: &str, past: &Past) -> Result<Option<Files>> {
        if past.state.tree.is_start() || past.state.discarded {
            return Ok(None);
        }
        let deny = self.base.repository(&past.state.setup.checkout)?.deny;
        Ok(Files::open(self.base.path(), task, &past.state, &deny)?)
    }

    pub(super) fn prices(&self, record: &Record) -> &BTreeMap<String, Price> {
        static NONE: BTreeMap<String, Price> = BTreeMap::new();
        self.repos.get(&record.repo).map_or(&NONE, |repo| &repo.prices)
    }

    pub(super) fn view(&self, store: &Store, user: &User, record: &Record) -> Result<View> {
        let mut row = Row::read(store, record)?.ok_or_else(crate::service::no_task)?;
        let past = Past::read(store, &record.task)?;
        let (Past { state, history }, files) = (&past, self.files(&record.task, &past)?);
        let changed = files.map(|files| files.changed(&state.tree)).transpose()?.unwrap_or_default();
        let result = TaskResult::new(&record.task, &past, true, changed, self.prices(record));
        let is_at_rest = row.outcome.is_at_rest();
        let question = state.question().filter(|_| is_at_rest);
        let snapshots = history.snapshots.iter().enumerate();
        row.request.clone_from(&history.request);
        Ok(View {
            r#type: "result",
            money: money(&result.spending),
            detail: row.failure.take().unwrap_or(if is_at_rest { result.detail } else { String::new() }),
            answer: result.answer,
            workspace: result.workspace.to_string_lossy().into(),
            changed: result.changed,
            usage: Usage { input: state.usage.input, cached: state.usage.cached, output: state.usage.output },
            budget: state.terms.budget,
            model: state.terms.model.clone(),
            stage: state.stage(),
            plan: state.plan.iter().map(|step| Step { goal: step.goal.clone(), check: step.check.clone() }).collect(),
            step: state.step,
            question: question.map(|(call, question)| Asked::of(call.0, question.clone())),
            snapshots: snapshots.map(|(number, snapshot)| Snapshot { number, cause: snapshot.cause.clone() }).collect(),
            can: user.can(&self.policy, record),
            row,
        })
    }
}

/// Where a task stands.
#[utoipa::path(get, path = "/api/v1/tasks/{task}", params(("task" = String, Path)), responses((status = 200, body = View)))]
pub async fn task(State(app): Shared, Extension(user): Caller, Path(task): Path<String>) -> Result<Json<View>> {
    app.service
        .with(move |service, store| service.view(store, &user, &service.task(store, &user, &task)?))
        .await
        .map(Json)
}
