//! The record of calls, over the tasks that the caller may see.

use std::io;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use capstan_host::audit::{self, Filter, Line, Part};
use capstan_store::Store;
use serde::Deserialize;
use utoipa::IntoParams;

use super::Shared;
use super::extract::{FailureClass, List, Page, Paging, Path, Query};
use super::guard::Caller;
use super::lists::Among;
use crate::Service;
use crate::problem::{Problem, Result, log};
use crate::tasks::{LISTED, Record, summary};
use crate::users::User;

/// How many journals one page reads.
const MOST_TASKS: usize = 500;
const EXPORT_BATCH: usize = 1_000;

#[derive(Clone, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Wanted {
    #[param(nullable = false)]
    task: Option<String>,
    #[param(nullable = false)]
    repo: Option<String>,
    #[param(nullable = false)]
    user: Option<String>,
    #[param(nullable = false)]
    tool: Option<String>,
    /// A date, or an age such as `2h`, is taken too.
    #[param(nullable = false, format = DateTime)]
    since: Option<String>,
    #[param(nullable = false, format = DateTime)]
    until: Option<String>,
    #[param(inline, value_type = FailureClass, required = false)]
    failure: Option<FailureClass>,
}

#[derive(Clone)]
struct Search {
    user: User,
    task: Option<String>,
    among: Among,
    filter: Filter,
}

impl Search {
    fn new(caller: User, Wanted { task, repo, user, tool, since, until, failure }: Wanted) -> Result<Self> {
        let period = audit::period(since.as_deref(), until.as_deref());
        let period = period.map_err(|failure| Problem::told(StatusCode::BAD_REQUEST, failure.message()))?;
        let filter = Filter { user, tool, failure: failure.map(|class| class.to_string()), period };
        Ok(Self { user: caller, task, among: Among { repo, user: None }, filter })
    }

    /// The calls of a task and its children, each with a number that new calls do not shift. The highest comes first.
    fn calls(&self, store: &Store, task: &str) -> Result<Vec<(u64, Line)>> {
        let (mut calls, mut members) = (Vec::new(), 0_u64);
        audit::each_member(store, task, &mut |member| {
            let first = members << 32;
            members += 1;
            self.filter.each_call(store, member, |it| calls.push((first + it.call.id.0, Line::new(member, it))))
        })?;
        calls.sort_by_key(|(number, _)| std::cmp::Reverse(*number));
        Ok(calls)
    }

    /// A cursor is a task's position and the number of the call below which to go on.
    fn page(&self, service: &Service, store: &Store, after: Option<String>, limit: usize) -> Result<Page<Line>> {
        let cursor = after.as_deref().and_then(|after| after.split_once('.'));
        let (position, before) = cursor.map_or(("", u64::MAX), |(at, call)| (at, call.parse().unwrap_or(0)));
        let (mut page, mut read) = (Page { items: Vec::new(), next: None }, 0);
        let mut visit = |record: Record| {
            let (here, room) = (record.position(), limit - page.items.len());
            if here.as_str() < position || summary(store, &record.task)?.is_none() {
                return Ok(true);
            }
            let mut calls = self.calls(store, &record.task)?;
            calls.retain(|(number, _)| here != position || *number < before);
            let rest = calls.get(room).map(|(number, _)| number + 1);
            page.items.extend(calls.into_iter().take(room).map(|(_, line)| line));
            read += 1;
            page.next = rest.or((read == MOST_TASKS).then_some(0)).map(|before| format!("{here}.{before}"));
            Ok(page.next.is_none())
        };
        match &self.task {
            Some(task) => drop(visit(service.task(store, &self.user, task)?)?),
            // Just before the position, since its task may have more.
            None => {
                let from = position.get(..position.len().saturating_sub(1)).map(String::from);
                service.each_task((store, &LISTED), (&self.user, &self.among), from, visit)?;
            }
        }
        Ok(page)
    }
}

/// Calls: the newest task first, and within it the newest call.
#[utoipa::path(get, path = "/api/v1/audit", operation_id = "audit", params(Wanted, Paging), responses((status = 200, body = Page<Line>)))]
pub async fn list(
    State(app): Shared,
    Extension(user): Caller,
    Query(wanted): Query<Wanted>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Line>>> {
    let (search, limit) = (Search::new(user, wanted)?, paging.limit()?);
    app.service.slowly(move |service, store| search.page(service, store, paging.after(), limit)).await.map(Json)
}

/// Every matching call, a line of JSON each. If it cannot be finished, the connection is cut.
#[utoipa::path(get, path = "/api/v1/audit/export", params(Wanted), responses((status = 200, content_type = "application/x-ndjson")))]
pub async fn export(
    State(app): Shared,
    Extension(user): Caller,
    Query(wanted): Query<Wanted>,
) -> Result<impl IntoResponse> {
    let search = Search::new(user, wanted)?;
    let fetch = move |after: Option<String>| {
        let (service, search) = (app.service.clone(), search.clone());
        async move { service.slowly(move |service, store| search.page(service, store, after, EXPORT_BATCH)).await }
    };
    // The first page is read before the answer starts, so that it can still be refused.
    let first = fetch(None).await?;
    let lines = futures::stream::unfold(Some(Ok(first)), move |page: Option<Result<Page<Line>>>| {
        let fetch = fetch.clone();
        async move {
            let Ok(Page { items, next }) = page?.inspect_err(|problem| log(problem)) else {
                return Some((Err(io::Error::other("the export broke off")), None));
            };
            let text: String =
                items.iter().map(|line| serde_json::to_string(line).unwrap_or_default() + "\n").collect();
            Some((Ok(text), if next.is_some() { Some(fetch(next).await) } else { None }))
        }
    });
    let headers = [
        (header::CONTENT_TYPE, "application/x-ndjson"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"capstan-audit.jsonl\""),
    ];
    Ok((headers, axum::body::Body::from_stream(lines)))
}

/// Exactly what the model had been sent when it made a call. The position is the end of the call's `context`.
#[utoipa::path(get, path = "/api/v1/tasks/{task}/context/{position}",
    params(("task" = String, Path), ("position" = u64, Path)), responses((status = 200, body = List<Part>)))]
pub async fn context(
    State(app): Shared,
    Extension(user): Caller,
    Path((task, position)): Path<(String, u64)>,
) -> Result<Json<List<Part>>> {
    let parts = app.service.slowly(move |service, store| {
        let root = service.task(store, &user, task.split('-').next().unwrap_or_default())?.task;
        if !audit::family(store, &root)?.contains(&task) {
            return Err(crate::service::no_task());
        }
        if !(1..=store.last_seq(&task)?).contains(&position) {
            return Err(Problem::absent(format!("the task has no event {position}"), "take a call's `context`"));
        }
        Ok(List { items: audit::context(store, &task, position)? })
    });
    parts.await.map(Json)
}
