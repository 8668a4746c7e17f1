//! Gets a user's command to a task: into its journal if it is at rest, and else into its inbox.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use capstan_core::{Command, Question};
use capstan_host::{Flags, Home};
use capstan_runtime::{Letter, Past};
use capstan_store::Store;
use capstan_text::count_redaction_marks;

use crate::app::App;
use crate::http::guard::Trace;
use crate::http::view::{Row, View};
use crate::problem::{Problem, Result};
use crate::service::{no_task, rules_key};
use crate::tasks::{DUE, Due, FAILURES, Record};
use crate::users::{Can, RULES, User};

/// How long a command waits for a task that has come to rest to be let go.
const PATIENCE: Duration = Duration::from_secs(15);
/// Another command can take a task just after it was found free.
const OPEN_TRIES: usize = 4;

/// Someone who is allowed to do something to a task.
#[derive(Clone)]
pub(super) struct Acting {
    pub app: Arc<App>,
    pub user: User,
    pub record: Record,
    /// The owner's, under the name of `user`.
    pub home: Home,
    /// The snapshot that they were shown, if they say.
    pub shown: Option<u32>,
}

impl Acting {
    pub async fn on(app: Arc<App>, user: User, task: String, may: fn(Can) -> bool) -> Result<Self> {
        let service = app.service.clone();
        let acting = service.with(move |service, store| {
            let record = service.task(store, &user, &task)?;
            if !may(user.can(&service.policy, &record)) {
                return Err(Problem::forbidden("you may not do this to this task", "its `can` tells what you may do"));
            }
            let home = Home { user: user.name.clone(), ..service.home(store, &record.user, &record.repo)? };
            Ok(Self { app, user, record, home, shown: None })
        });
        acting.await
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let acting = self.clone();
        self.app.service.with(move |_, store| work(&acting, store)).await
    }

    pub async fn view(&self) -> Result<Json<View>> {
        self.with(|acting, store| acting.app.service.view(store, &acting.user, &acting.record)).await.map(Json)
    }

    /// Says whether the task is at rest. If it is, this waits until it has no writer.
    pub async fn is_free(&self) -> Result<bool> {
        let began = Instant::now();
        loop {
            let look = self.with(|Self { record, .. }, store| {
                let row = Row::read(store, record)?.ok_or_else(no_task)?;
                let is_at_rest = row.outcome.is_at_rest();
                // Its journal may have ended a moment before its runner says so.
                let is_ending = !is_at_rest && !record.has_work(store)?;
                Ok((is_at_rest, is_ending || (is_at_rest && store.is_running(&record.task))))
            });
            let (is_at_rest, is_held) = look.await?;
            if !is_held || began.elapsed() > PATIENCE {
                return Ok(is_at_rest);
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub async fn command(&self, command: Command, budget: Option<u64>, Trace(trace): Trace) -> Result<Json<View>> {
        let (service, due) = (&self.app.service, self.record.due(trace));
        let (flags, mut tries) = (Flags { budget, ..service.flags() }, 1..OPEN_TRIES);
        let held = loop {
            if !self.is_free().await? {
                break None;
            }
            let _turn = self.app.opening.acquire().await;
            match service.hold(&self.home, &self.record.task, &flags).await {
                Ok(held) => break Some(held),
                Err(failure) if failure.status() == 2 || tries.next().is_none() => {
                    return Err(Problem::refused(failure));
                }
                Err(_) => {}
            }
        };
        match held {
            Some(held) => {
                let queued = self.queue(&held.task, command, due.clone()).await;
                held.task.release().await;
                queued?;
            }
            None => self.with(move |acting, store| acting.post(store, command)).await?,
        }
        let has_work = self.with(move |Self { record, .. }, store| {
            Ok(record.has_work(store)? && DUE.put_new(store, &record.task, &due).map(|_| true)?)
        });
        if has_work.await? {
            self.app.hand_over(&self.record, None).await;
        }
        service.hub.wake(&self.record.task);
        self.view().await
    }

    /// As the writer of a task at rest.
    async fn queue(&self, task: &capstan_host::Task, command: Command, due: Due) -> Result<()> {
        let (always, marked) = (matches!(command, Command::Approve { always: true, .. }), due.clone());
        let rules = self.with(move |Self { app, record, shown, .. }, store| {
            let past = (always || shown.is_some()).then(|| Past::read(store, &record.task)).transpose()?;
            past.iter().try_for_each(|past| check_shown(past, *shown))?;
            app.admission.admit(store, &app.limits, &record.task, &marked)?;
            Ok(match past.as_ref().and_then(|past| past.state.question()) {
                Some((_, Question::Approval { always: rules, .. })) if always => rules.clone(),
                _ => Vec::new(),
            })
        });
        let (rules, queued) = (rules.await?, task.queue(command).await);
        let is_queued = queued.is_ok();
        self.with(move |Self { record, .. }, store| {
            if is_queued {
                FAILURES.remove(store, &record.task)?;
                remember(store, record, rules)?;
            }
            if record.has_work(store)? { record.note_rest(store) } else { record.rest(store, &due).map(drop) }
        })
        .await?;
        queued.map_err(Problem::refused)
    }

    /// For a task that is queued or at work.
    fn post(&self, store: &Store, mut command: Command) -> Result<()> {
        let Self { home, record, .. } = self;
        match command {
            Command::Resume => return Ok(()),
            Command::Say { .. } => {}
            _ => return Err(Problem::conflict("this task is not waiting for an answer", "look at it again")),
        }
        let state = Past::read(store, &record.task)?.state;
        capstan_host::prepare_for_inbox(home, &mut command, &Flags::default(), &state).map_err(Problem::refused)?;
        let redactor = home.repository(&state.setup.checkout)?.redactor(&Default::default());
        Letter { user: home.user.clone(), command }.post(store, &record.task, &redactor)?;
        Ok(())
    }
}

fn remember(store: &Store, record: &Record, mut rules: Vec<capstan_policy::Rule>) -> Result<()> {
    rules.retain(|rule| count_redaction_marks(&rule.to_string()) == 0);
    if rules.is_empty() {
        return Ok(());
    }
    let key = rules_key(&record.user, &record.repo);
    let known = RULES.get(store, &key)?.unwrap_or_default();
    rules.retain(|rule| !known.contains(rule));
    RULES.put(store, &key, &[known, rules].concat())
}

/// A verdict is about the files that its giver has seen.
pub(super) fn check_shown(past: &Past, snapshot: Option<u32>) -> Result<()> {
    let is_current = |number| past.history.snapshots.get(number as usize).is_some_and(|it| it.tree == past.state.tree);
    if snapshot.is_none_or(is_current) {
        return Ok(());
    }
    Err(Problem::conflict("the work has changed since that snapshot", "look at its changes again"))
}
