//! A person's verdict on the work: cancel, undo, merge and discard. None of them needs a model.

use std::path::PathBuf;

use axum::extract::State;
use axum::{Extension, Json};
use capstan_host::{Home, verdict};
use capstan_runtime::Journal;
use capstan_text::DenyList;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::acting::{Acting, check_shown};
use crate::http::Shared;
use crate::http::extract::{Body, Path};
use crate::http::guard::Caller;
use crate::http::view::View;
use crate::problem::{Problem, Result};
use crate::tasks::DUE;
use crate::users::Role;

/// A runner can take a queued task up just as it is being cancelled.
const CANCEL_TRIES: usize = 3;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Undo {
    /// A snapshot's number; 0 is the start. Without it, the last change is taken back.
    #[schema(format = Int64, maximum = 4294967295u32)]
    to: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct Undone {
    task: String,
    snapshot: usize,
    restored: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    /// Commit the changes, with the identity of the server's checkout and without its git hooks.
    commit: Option<bool>,
    /// The commit's message. The default is the request.
    message: Option<String>,
    /// The number of the latest snapshot that was shown. With it, this covers no later change.
    #[schema(format = Int64, maximum = 4294967295u32)]
    snapshot: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct Merged {
    task: String,
    merged: Vec<String>,
    commit: Option<String>,
    warnings: Vec<String>,
}

impl Acting {
    /// As the writer of a task at rest.
    async fn judge<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Journal, &Home, &DenyList) -> std::result::Result<T, capstan_runtime::Error> + Send + 'static,
    ) -> Result<T> {
        if !self.is_free().await? {
            return Err(Problem::conflict("the task is queued or at work", "wait for it, or cancel it first"));
        }
        let Self { home, record, .. } = self.clone();
        let judged = self.app.service.slowly(move |service, store| {
            let (mut journal, deny) = verdict::take(&home, &record.task).map_err(Problem::refused)?;
            let done = work(&mut journal, &home, &deny).map_err(|error| Problem::refused(error.into()));
            record.note_rest(store)?;
            service.hub.wake(&record.task);
            done
        });
        judged.await
    }
}

/// Stop a task. It can be resumed.
#[utoipa::path(post, path = "/api/v1/tasks/{task}/cancel", params(("task" = String, Path)),
    responses((status = 200, body = View)))]
pub async fn cancel(State(app): Shared, Extension(user): Caller, Path(task): Path<String>) -> Result<Json<View>> {
    let acting = Acting::on(app, user, task, |can| can.steer).await?;
    let Acting { home, record, .. } = acting.clone();
    let cancelled = acting.app.service.slowly(move |service, store| {
        let mut tries = 1..CANCEL_TRIES;
        while let Err(failure) = verdict::cancel(&home, &record.task) {
            if !store.is_running(&record.task) || tries.next().is_none() {
                return Err(Problem::refused(failure));
            }
        }
        // A message that is still in the inbox waits for a resume.
        DUE.remove(store, &record.task)?;
        service.hub.wake(&record.task);
        record.note_rest(store)
    });
    cancelled.await?;
    acting.view().await
}

/// Take back the last change, or go to a snapshot.
#[utoipa::path(post, path = "/api/v1/tasks/{task}/undo", params(("task" = String, Path)),
    request_body = Option<Undo>, responses((status = 200, body = Undone)))]
pub async fn undo(
    State(app): Shared,
    Extension(user): Caller,
    Path(task): Path<String>,
    Body(Undo { to }): Body<Undo>,
) -> Result<Json<Undone>> {
    let (acting, to) = (Acting::on(app, user, task.clone(), |can| can.steer).await?, to.map(|to| to as usize));
    let undone =
        acting.judge(move |journal, home, deny| capstan_runtime::undo(journal, home.path(), deny, &home.user, to));
    let (snapshot, restored) = undone.await?;
    Ok(Json(Undone { task, snapshot, restored }))
}

/// Bring a task's changes into the server's checkout.
#[utoipa::path(post, path = "/api/v1/tasks/{task}/merge", params(("task" = String, Path)),
    request_body = Option<Merge>, responses((status = 200, body = Merged)))]
pub async fn merge(
    State(app): Shared,
    Extension(user): Caller,
    Path(task): Path<String>,
    Body(Merge { commit, message, snapshot }): Body<Merge>,
) -> Result<Json<Merged>> {
    let acting = Acting::on(app, user, task.clone(), |can| can.merge).await?;
    let _turn = acting.app.merging.lock().await;
    let is_admin = acting.user.role == Role::Admin;
    let service = acting.app.service.clone();
    let merged = acting.judge(move |journal, home, deny| {
        journal.files(home.path(), deny)?;
        if let Err(problem) = check_shown(journal.past(), snapshot) {
            return Ok(Err(problem));
        }
        if !is_admin && let Some(path) = changed_settings(journal, home, deny)? {
            let error = format!("this task changes {path}, which holds settings for everyone's tasks");
            return Ok(Err(Problem::forbidden(error, "ask an admin to merge it")));
        }
        if !is_admin && let Some(files) = journal.files(home.path(), deny)? {
            let (paths, root) = (files.to_merge(&journal.state().tree)?, &journal.state().setup.checkout);
            if let Err(problem) = service.spare_programs(root, &paths) {
                return Ok(Err(problem));
            }
        }
        let message = message.filter(|message| !message.trim().is_empty());
        let request = || journal.past().history.request.clone();
        let message = commit.unwrap_or(message.is_some()).then(|| message.unwrap_or_else(request));
        // A hook would run the task's code with the server's rights.
        let merge = capstan_runtime::merge_with(journal, home.path(), deny, &home.user, message.as_deref(), false)?;
        let warnings = verdict::merge_warnings(journal.state(), &merge);
        Ok(Ok(Merged { task, merged: merge.files, commit: merge.commit, warnings }))
    });
    merged.await?.map(Json)
}

/// A path that a merge would write, and that is or leads to a file of settings. Any change there can loosen the policy,
/// if only by ending the trust in the repository's hooks.
fn changed_settings(
    journal: &mut Journal,
    home: &Home,
    deny: &DenyList,
) -> std::result::Result<Option<String>, capstan_runtime::Error> {
    let Some(files) = journal.files(home.path(), deny)? else { return Ok(None) };
    let root = &journal.state().setup.checkout;
    let folded = |path: PathBuf| PathBuf::from(path.to_string_lossy().to_lowercase());
    let named = capstan_settings::files_in_repository().map(|name| root.join(name));
    let settings: Vec<_> = named.flat_map(|path| path.canonicalize().into_iter().chain([path])).map(folded).collect();
    let leads_to_one = |path: &String| settings.iter().any(|file| file.starts_with(folded(root.join(path))));
    Ok(files.to_merge(&journal.state().tree)?.into_iter().find(leads_to_one))
}

/// Free a task's workspace and snapshots. Its journal stays, for the audit.
#[utoipa::path(post, path = "/api/v1/tasks/{task}/discard", params(("task" = String, Path)),
    responses((status = 200, body = View)))]
pub async fn discard(State(app): Shared, Extension(user): Caller, Path(task): Path<String>) -> Result<Json<View>> {
    let acting = Acting::on(app, user, task, |can| can.steer).await?;
    acting.judge(|journal, home, deny| capstan_runtime::discard(journal, home.path(), deny, &home.user)).await?;
    acting.view().await
}
