//! Earlier tasks: the list of them, and the past of one.

use std::path::Path;

use capstan_core::State;
use capstan_core::transcript::{Entry, Transcript};
use capstan_host::{Failure, Home, Result};
use capstan_runtime::{Error, Past, Summary};
use capstan_workspace::Checkout;

use super::schema::{ListSessionsRequest, ListSessionsResponse, SessionInfo};

const PAGE: usize = 100;

pub fn checkout(folder: &Path) -> Result<Checkout> {
    if !folder.is_absolute() || !folder.is_dir() {
        let hint = "open a project, whose absolute path is the session's cwd";
        return Err(Failure::usage(format!("{} is not a folder's absolute path\n hint: {hint}", folder.display())));
    }
    Checkout::find(folder).map_err(Failure::usage)
}

/// Newest first. A cursor is the last task of the page before.
pub fn list(home: &Home, request: &ListSessionsRequest) -> Result<ListSessionsResponse> {
    let root = request.cwd.as_ref().map(|folder| checkout(folder).map_or(folder.clone(), |checkout| checkout.root));
    let mut tasks = home.store()?.tasks()?.into_iter();
    if request.cursor.as_ref().is_some_and(|cursor| !tasks.any(|task| task.id == *cursor)) {
        return Err(Failure::usage("this cursor names no task\n hint: list from the start"));
    }
    let mut sessions = Vec::<SessionInfo>::new();
    for task in tasks {
        let summary: Summary = serde_json::from_str(&task.summary).map_err(Error::from)?;
        // An MCP client's calls come with no request, and there is no conversation to go on with.
        let is_conversation = !summary.request.is_empty() && !summary.discarded && summary.parent.is_none();
        if !is_conversation || root.as_ref().is_some_and(|root| *root != summary.checkout) {
            continue;
        }
        if sessions.len() == PAGE {
            let cursor = sessions.last().map(|last| last.session_id.to_string());
            return Ok(ListSessionsResponse::new(sessions).next_cursor(cursor));
        }
        let updated = jiff::Timestamp::from_microsecond(task.updated).unwrap_or_default().to_string();
        let folder = request.cwd.clone().unwrap_or(summary.checkout);
        sessions.push(SessionInfo::new(task.id, folder).title(summary.request).updated_at(updated));
    }
    Ok(ListSessionsResponse::new(sessions))
}

/// The task's state and, if `with_entries`, all that it has shown.
pub fn read(home: &Home, task: &str, with_entries: bool) -> Result<(State, Vec<Entry>)> {
    let (mut transcript, mut entries) = (with_entries.then(Transcript::default), Vec::new());
    let past = Past::read_with(&home.store()?, task, |event| {
        entries.extend(transcript.iter_mut().flat_map(|transcript| transcript.apply(event)));
    })?;
    Ok((past.state, entries))
}
