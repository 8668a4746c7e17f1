//! One spell of work: a task that is due is opened, driven until it rests, and let go.

use std::sync::Arc;

use capstan_core::Command;
use capstan_host::{Failure, Flags, Home, Task, TaskResult, Update};
use capstan_runtime::now;
use capstan_store::Store;
use futures::future::BoxFuture;
use tokio::sync::mpsc;

use crate::Service;
use crate::live::{Channel, Live};
use crate::problem::{Problem, Result, log};
use crate::tasks::{DUE, Due, FAILURES, Record, TASKS, summary};

/// After this many failures that are not the journal's own, a task waits for a person.
const MOST_SETBACKS: u32 = 5;
/// A task that is still not on disk after a minute was lost before its request was answered.
pub(crate) const BIRTH: i64 = 60_000_000;

/// Has tasks driven, here or elsewhere.
pub trait Runner: Send + Sync {
    /// The task's command is in its journal or inbox already.
    fn drive(&self, job: Job) -> BoxFuture<'_, capstan_host::Result<()>>;

    /// Called for as long as the task is due and has no writer, so it must be idempotent, and a lost call heals itself.
    fn remind(&self, job: Job) -> BoxFuture<'_, capstan_host::Result<()>> {
        self.drive(job)
    }

    /// Starts nothing more, and returns when the tasks at work in this process have stopped.
    fn drain(&self) -> BoxFuture<'_, ()>;
}

#[derive(Clone, Debug)]
pub struct Job {
    pub task: String,
    /// The owner, among whom work is shared fairly.
    pub user: String,
}

/// A task whose writer this process is.
pub(crate) struct Held {
    pub task: Task,
    pub channel: Channel,
    pub rests: mpsc::UnboundedReceiver<Box<TaskResult>>,
}

pub(crate) fn relay(channel: &Channel) -> (impl Fn(Update) + use<>, mpsc::UnboundedReceiver<Box<TaskResult>>) {
    let (channel, (rested, rests)) = (channel.clone(), mpsc::unbounded_channel());
    let updates = move |update| match update {
        Update::Rested(result) => drop(rested.send(result)),
        Update::Status(_) | Update::Reasoning(_) => {}
        update => channel.send_modify(|live| live.apply(update)),
    };
    (updates, rests)
}

impl Service {
    /// Drives a task until it rests, if it is due. When `stop` resolves the task is abandoned, and stays due.
    /// An error means that it should be tried again.
    pub async fn work(self: &Arc<Self>, job: Job, stop: impl Future<Output = ()> + Send) -> capstan_host::Result<()> {
        Ok(self.work_on(&job.task, None, stop).await?)
    }

    pub(crate) async fn work_on(
        self: &Arc<Self>,
        task: &str,
        held: Option<Held>,
        stop: impl Future<Output = ()> + Send,
    ) -> Result<()> {
        let id = task.to_owned();
        let found = self.with(move |_, store| find_due(store, &id)).await?;
        let Some((record, due)) = found else { return Ok(()) };
        self.metrics.began(now() - due.since);
        let worked = self.spell(&record, &due, held, stop).await;
        self.metrics.running.dec();
        let settled = match worked {
            Ok(true) => Ok(()),
            Ok(false) => Err(Problem::fault(format!("task {task} was stopped, and resumes later"))),
            Err(failure) => self.with(move |_, store| set_back(store, &record, due, failure)).await,
        };
        self.hub.wake(task);
        settled
    }

    pub(crate) async fn hold(&self, home: &Home, task: &str, flags: &Flags) -> capstan_host::Result<Held> {
        let channel = self.hub.channel(task);
        let (updates, rests) = relay(&channel);
        Ok(Held { task: Task::open(home, task, flags, updates).await?, channel, rests })
    }

    /// Says whether the task came to rest before `stop`.
    async fn spell(
        self: &Arc<Self>,
        record: &Record,
        due: &Due,
        held: Option<Held>,
        stop: impl Future<Output = ()> + Send,
    ) -> capstan_host::Result<bool> {
        let mut held = match held {
            Some(held) => held,
            None => {
                let Record { user, repo, .. } = record.clone();
                let home = self.with(move |service, store| service.home(store, &user, &repo)).await?;
                self.hold(&home, &record.task, &self.flags()).await?
            }
        };
        let driven = tokio::select! {
            driven = self.drive(record, due, &mut held) => driven.map(|()| true),
            () = stop => Ok(false),
        };
        if matches!(driven, Ok(true)) {
            held.task.release().await;
        } else {
            held.task.abandon().await;
        }
        held.channel.send_modify(Live::start_afresh);
        driven
    }

    async fn drive(self: &Arc<Self>, record: &Record, due: &Due, held: &mut Held) -> capstan_host::Result<()> {
        loop {
            let (asked, its_due) = (record.clone(), due.clone());
            if self.with(move |_, store| is_done(store, &asked, &its_due)).await? {
                return Ok(());
            }
            while held.rests.try_recv().is_ok() {}
            let began = now();
            held.task.send(Command::Resume).await?;
            let result = held.rests.recv().await.ok_or_else(|| Failure::new("the task's thread has ended"))?;
            let (record, due) = (record.clone(), due.clone());
            self.with(move |service, store| match summary(store, &record.task)? {
                Some((summary, _)) if summary.outcome.is_some() => service.observe(store, &record, &due, began),
                _ => Err(Problem::fault(result.detail)),
            })
            .await?;
        }
    }
}

/// A task is due a moment before it is on disk. The request that is making it hands it over itself.
fn find_due(store: &Store, task: &str) -> Result<Option<(Record, Due)>> {
    let Some((record, due)) = TASKS.get(store, task)?.zip(DUE.get(store, task)?) else { return Ok(None) };
    if summary(store, task)?.is_some() {
        return Ok(Some((record, due)));
    }
    if now() - record.created > BIRTH {
        record.forget(store)?;
    }
    Ok(None)
}

/// The task was due, but may have ended or been cancelled since.
fn is_done(store: &Store, record: &Record, due: &Due) -> Result<bool> {
    Ok(DUE.get(store, &record.task)?.is_none() || (!record.has_work(store)? && record.rest(store, due)?))
}

/// While the store is down nothing is counted here, so an outage fails no task.
fn set_back(store: &Store, record: &Record, mut due: Due, failure: Failure) -> Result<()> {
    let (task, again) = (&record.task, Err(Problem::fault(failure.message())));
    if store.is_running(task) {
        return again;
    }
    log(format_args!("task {task}: {}", failure.message()));
    due.setbacks += 1;
    if failure.status() != 2 && due.setbacks < MOST_SETBACKS {
        DUE.put(store, task, &due)?;
        return again;
    }
    FAILURES.put(store, task, &failure.message().into())?;
    DUE.remove(store, task).map(drop)
}
