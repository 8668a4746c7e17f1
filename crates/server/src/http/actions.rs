//! Commands that set a task going. Each is on disk before it is answered, under the name of whoever gave it.

mod acting;
pub mod verdicts;

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use capstan_core::{CallId, Command, Step};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::acting::Acting;
use super::extract::{Body, Path, Words};
use super::guard::{Caller, Trace};
use super::view::View;
use super::{Key, Shared};
use crate::problem::Result;
use crate::start::{Wanted, check_words};
use crate::users::Role;

#[derive(Serialize, ToSchema)]
pub struct Created {
    task: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// The `call` of the question that was shown. With it, a late answer never covers another.
    #[schema(format = Int64, maximum = 4294967295u32)]
    call: Option<u32>,
    /// The number of the latest snapshot that was shown. With it, this covers no later change.
    #[schema(format = Int64, maximum = 4294967295u32)]
    snapshot: Option<u32>,
    /// Also grant the question's rules, for this task's owner in this repository.
    always: Option<bool>,
    /// Goals that replace those of the plan that waits.
    #[schema(value_type = Option<Vec<Words>>)]
    steps: Option<Vec<String>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Refusal {
    #[schema(format = Int64, maximum = 4294967295u32)]
    call: Option<u32>,
    /// For the model.
    why: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    #[schema(pattern = r"\S")]
    #[serde(alias = "message")]
    text: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Resumption {
    /// The task's new cap in tokens. Only an admin may give it.
    #[schema(value_type = Option<u32>, minimum = 1, format = Int64, maximum = 4294967295u32)]
    budget: Option<std::num::NonZeroU32>,
}

fn shown(call: Option<u32>) -> Option<CallId> {
    call.map(|call| CallId(call.into()))
}

/// Start a task. It is on disk when this answers, and goes on whatever becomes of the client.
#[utoipa::path(post, path = "/api/v1/tasks", request_body = Wanted, responses((status = 201, body = Created)))]
pub async fn create(
    State(app): Shared,
    Extension(user): Caller,
    Extension(Trace(trace)): Extension<Trace>,
    key: Option<Extension<Key>>,
    Body(wanted): Body<Wanted>,
) -> Result<(StatusCode, Json<Created>)> {
    let task =
        app.start(&user, wanted, trace, |store, task| key.map_or(Ok(()), |key| key.0.promise(store, task))).await?;
    Ok((StatusCode::CREATED, Json(Created { task })))
}

/// Say yes to what a task waits for: a call, a plan, or the review of its work.
#[utoipa::path(post, path = "/api/v1/tasks/{task}/approve", params(("task" = String, Path)),
    request_body = Option<Approval>, responses((status = 200, body = View)))]
pub async fn approve(
    State(app): Shared,
    Extension(user): Caller,
    Extension(trace): Extension<Trace>,
    Path(task): Path<String>,
    Body(Approval { call, snapshot, always, steps }): Body<Approval>,
) -> Result<Json<View>> {
    steps.iter().flatten().try_for_each(|goal| check_words("a step", goal))?;
    let command = match steps {
        Some(goals) => {
            let steps = goals.into_iter().map(|goal| Step { goal, check: None }).collect();
            Command::Replan { call: shown(call), steps }
        }
        None => Command::Approve { call: shown(call), always: always == Some(true) },
    };
    let acting = Acting::on(app, user, task, |can| can.approve).await?;
    Acting { shown: snapshot, ..acting }.command(command, None, trace).await
}

/// Say no to what a task waits for. The model is told, and goes on.
#[utoipa::path(post, path = "/api/v1/tasks/{task}/deny", params(("task" = String, Path)),
    request_body = Option<Refusal>, responses((status = 200, body = View)))]
pub async fn deny(
    State(app): Shared,
    Extension(user): Caller,
    Extension(trace): Extension<Trace>,
    Path(task): Path<String>,
    Body(Refusal { call, why }): Body<Refusal>,
) -> Result<Json<View>> {
    let acting = Acting::on(app, user, task, |can| can.approve || can.steer).await?;
    acting.command(Command::Deny { call: shown(call), why }, None, trace).await
}

/// Steer a task at work, answer its question, or give a finished one more to do.
#[utoipa::path(post, path = "/api/v1/tasks/{task}/messages", params(("task" = String, Path)),
    request_body = Message, responses((status = 200, body = View)))]
pub async fn message(
    State(app): Shared,
    Extension(user): Caller,
    Extension(trace): Extension<Trace>,
    Path(task): Path<String>,
    body: Result<Body<Message>>,
) -> Result<Json<View>> {
    let (acting, Body(Message { text })) = (Acting::on(app, user, task, |can| can.steer).await?, body?);
    check_words("the message", &text)?;
    acting.command(Command::Say { text, images: Vec::new() }, None, trace).await
}

/// Go on after a cancel, a failure, or a pause for the budget.
#[utoipa::path(post, path = "/api/v1/tasks/{task}/resume", params(("task" = String, Path)),
    request_body = Option<Resumption>, responses((status = 200, body = View)))]
pub async fn resume(
    State(app): Shared,
    Extension(user): Caller,
    Extension(trace): Extension<Trace>,
    Path(task): Path<String>,
    Body(Resumption { budget }): Body<Resumption>,
) -> Result<Json<View>> {
    let acting = Acting::on(app, user, task, |can| can.steer).await?;
    budget.iter().try_for_each(|_| acting.user.require(Role::Admin))?;
    acting.command(Command::Resume, budget.map(|budget| budget.get().into()), trace).await
}
