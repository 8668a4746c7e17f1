//! The task's own thread: it holds the driver, and carries out orders at rest and while the task works.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use capstan_core::{Command, Options, Refusal};
use capstan_runtime::{Driver, Letter, Merge};
use capstan_text::Redactor;
use tokio::sync::{mpsc, oneshot};

use super::updates::{Update, Updates, Watcher};
use crate::start::{Equipment, expanded};
use crate::verdict::merge_warnings;
use crate::{Failure, Flags, Ready, Repository, Result, TaskResult, find, patch, remember_rules};

pub(super) type Reply<T> = oneshot::Sender<Result<T>>;

pub(super) enum Order {
    Send { command: Command, drive: bool, reply: Reply<()> },
    Patch(Reply<String>),
    Redactor(Reply<Redactor>),
    Undo(Option<usize>, Reply<(usize, Vec<String>)>),
    Merge(Option<String>, Reply<(Merge, Vec<String>)>),
    Configure(Box<Flags>, Reply<()>),
    Servers(Reply<Vec<capstan_mcp::Status>>),
    Close(Reply<()>),
    Release(Reply<()>),
    Abandon(Reply<()>),
}

type Orders = mpsc::UnboundedReceiver<Order>;

/// Why the keeping ends. Whoever asked for it waits until `waiting` is dropped.
struct Parting {
    in_good_order: bool,
    waiting: Option<Reply<()>>,
}

pub(super) struct Keeper {
    repository: Repository,
    driver: Driver,
    watcher: Watcher,
    interrupt: Arc<AtomicBool>,
}

impl Keeper {
    pub async fn new(ready: Ready, updates: Updates) -> Result<Self> {
        let (watcher, interrupt) = (Watcher::new(updates, ready.journal.transcript()), Arc::<AtomicBool>::default());
        let (repository, driver) = ready.driver(Box::new(watcher.clone()), interrupt.clone()).await?;
        let keeper = Self { repository, driver, watcher, interrupt };
        keeper.watch();
        Ok(keeper)
    }

    fn watch(&self) {
        let updates = self.watcher.updates.clone();
        self.driver.client().on_progress(Arc::new(move |line| updates(Update::Progress(line.into()))));
        self.driver.client().on_elicitation(Arc::new(self.watcher.clone()));
        self.watcher.show_status(self.driver.state());
    }

    pub fn id(&self) -> &str {
        self.driver.id()
    }

    /// Returns whoever waits for the task to be closed.
    pub async fn keep(mut self, mut orders: Orders) -> Option<Reply<()>> {
        let Parting { in_good_order, waiting } = loop {
            let order = tokio::select! {
                biased;
                order = orders.recv() => order,
                () = self.driver.post() => match self.work(&mut orders).await {
                    ControlFlow::Continue(()) => continue,
                    ControlFlow::Break(parting) => break parting,
                },
            };
            match order {
                Some(Order::Send { command, drive, reply }) => {
                    let obeyed = self.obey(command).await;
                    let goes_on = drive && obeyed.is_ok();
                    let _ = reply.send(obeyed);
                    if goes_on && let ControlFlow::Break(parting) = self.work(&mut orders).await {
                        break parting;
                    }
                }
                Some(Order::Patch(reply)) => drop(reply.send(self.patch())),
                Some(Order::Redactor(reply)) => drop(reply.send(Ok(self.driver.journal().redactor().clone()))),
                Some(Order::Undo(to, reply)) => drop(reply.send(self.driver.undo(to).map_err(Failure::from))),
                Some(Order::Merge(commit, reply)) => drop(reply.send(self.merge(commit))),
                Some(Order::Servers(reply)) => drop(reply.send(Ok(self.driver.client().statuses().await))),
                Some(Order::Configure(flags, reply)) => self = self.configure(&flags, reply).await?,
                Some(Order::Close(reply) | Order::Release(reply)) => {
                    break Parting { in_good_order: true, waiting: Some(reply) };
                }
                Some(Order::Abandon(reply)) => break Parting { in_good_order: false, waiting: Some(reply) },
                None => break Parting { in_good_order: true, waiting: None },
            }
        };
        if in_good_order {
            self.driver.close().await;
        } else {
            self.driver.abandon().await;
        }
        waiting
    }

    async fn obey(&mut self, mut command: Command) -> Result<()> {
        let state = self.driver.state();
        match &mut command {
            Command::Say { text, .. } => *text = expanded(&self.repository, std::mem::take(text), state.window())?,
            _ if !self.driver.journal().is_stored() => {
                return Err(Failure::usage("this task has no request yet\n hint: say what to do"));
            }
            _ => remember_rules(&self.repository, state, &command)?,
        }
        self.driver.obey(command).await?;
        Ok(self.driver.commit().await?)
    }

    /// Drives the task until it rests.
    async fn work(&mut self, orders: &mut Orders) -> ControlFlow<Parting> {
        let desk = Desk {
            repository: &self.repository,
            task: self.driver.id().to_owned(),
            window: self.driver.state().window(),
            redactor: self.driver.journal().redactor().clone(),
        };
        let (mut parting, driver) = (None, &mut self.driver);
        let driven = loop {
            let mut driving = Box::pin(driver.drive());
            let driven = loop {
                let order = tokio::select! {
                    biased;
                    order = orders.recv(), if parting.is_none() => order,
                    driven = &mut driving => break driven,
                };
                let waiting = match order {
                    Some(Order::Abandon(reply) | Order::Release(reply)) => {
                        return ControlFlow::Break(Parting { in_good_order: false, waiting: Some(reply) });
                    }
                    Some(Order::Close(reply)) => Some(reply),
                    None => None,
                    Some(order) => {
                        desk.take(order, &self.interrupt);
                        continue;
                    }
                };
                parting = Some(Parting { in_good_order: true, waiting });
                self.interrupt.store(true, Ordering::Relaxed);
            };
            drop(driving);
            // An interruption that came too late must not meet the next command.
            self.interrupt.store(false, Ordering::Relaxed);
            if driven.is_err() || parting.is_some() || !driver.has_post() {
                break driven.map_err(Failure::from);
            }
        };
        let result =
            TaskResult::after(&self.repository, self.driver.journal(), self.driver.files(), driven.as_ref().err());
        (self.watcher.updates)(Update::Rested(Box::new(result)));
        // After a failed commit, only the journal on disk knows where the task stands.
        let broken = driven.is_err().then_some(Parting { in_good_order: false, waiting: None });
        parting.or(broken).map_or(ControlFlow::Continue(()), ControlFlow::Break)
    }

    fn patch(&mut self) -> Result<String> {
        self.driver.refresh()?;
        patch(self.driver.files(), self.driver.state())
    }

    fn merge(&mut self, commit: Option<String>) -> Result<(Merge, Vec<String>)> {
        let request = &self.driver.journal().past().history.request;
        let message = commit.map(|message| if message.trim().is_empty() { request.clone() } else { message });
        let merge = self.driver.merge(message.as_deref())?;
        let warnings = merge_warnings(self.driver.state(), &merge);
        Ok((merge, warnings))
    }

    /// Options that are refused leave the old ones in force. Nothing if the task could not be taken up under those either.
    async fn configure(mut self, flags: &Flags, reply: Reply<()>) -> Option<Self> {
        let state = self.driver.state();
        let (before, home) = (state.terms.options.clone(), self.repository.home.clone());
        let remembered = Options { auto: false, read_only: false, ..before.clone() };
        let equipment = match Equipment::gather(&home, state, remembered, flags).await {
            Ok(equipment) => equipment,
            Err(failure) => return Some((self, reply.send(Err(failure))).0),
        };
        // Where only the gate's terms change, the servers and the background commands can stay.
        let Options { auto, plan, budget, typed, .. } = equipment.terms.options.clone();
        if (Options { auto, plan, budget, typed, ..before }) == equipment.terms.options {
            let _ = reply.send(self.driver.configure(equipment.terms).map_err(Failure::from));
            self.watcher.show_status(self.driver.state());
            return Some(self);
        }
        let Equipment { repository, terms, redactor, surroundings: (surroundings, warnings) } = equipment;
        let refusal;
        (self.driver, refusal) = match self.driver.refit(surroundings, terms, redactor).await {
            Ok(refitted) => refitted,
            Err(error) => return reply.send(Err(error.into())).ok().and(None),
        };
        self.watch();
        let configured = refusal.map_or(Ok(()), Err).and_then(|()| {
            self.repository = repository;
            warnings.into_iter().try_for_each(|warning| self.driver.warn(warning))?;
            self.driver.refresh()
        });
        let _ = reply.send(configured.map_err(Failure::from));
        Some(self)
    }
}

/// Answers orders while the driver is busy.
struct Desk<'a> {
    repository: &'a Repository,
    task: String,
    window: usize,
    redactor: Redactor,
}

impl Desk<'_> {
    fn take(&self, order: Order, interrupt: &AtomicBool) {
        let busy = || Failure::usage("the task is working\n hint: wait for it, or interrupt it first");
        match order {
            Order::Send { command: Command::Cancel, reply, .. } => {
                interrupt.store(true, Ordering::Relaxed);
                let _ = reply.send(Ok(()));
            }
            Order::Send { command, reply, .. } => drop(reply.send(self.post(command))),
            Order::Patch(reply) => {
                let found = find(&self.repository.home, &self.task);
                let _ = reply.send(found.and_then(|found| patch(found.files.as_ref(), &found.past.state)));
            }
            Order::Redactor(reply) => drop(reply.send(Ok(self.redactor.clone()))),
            Order::Undo(_, reply) => drop(reply.send(Err(busy()))),
            Order::Merge(_, reply) => drop(reply.send(Err(busy()))),
            Order::Servers(reply) => drop(reply.send(Err(busy()))),
            Order::Configure(_, reply) | Order::Close(reply) | Order::Release(reply) | Order::Abandon(reply) => {
                drop(reply.send(Err(busy())));
            }
        }
    }

    fn post(&self, mut command: Command) -> Result<()> {
        match &mut command {
            Command::Resume => return Ok(()),
            Command::Say { text, .. } => *text = expanded(self.repository, std::mem::take(text), self.window)?,
            // An answer must not land on a question that nobody has seen yet.
            Command::Approve { .. } | Command::Deny { .. } | Command::Replan { .. } => {
                return Err(Failure::usage(Refusal::NotWaiting));
            }
            Command::SkipChecks | Command::Compact | Command::Cancel => {}
        }
        let home = &self.repository.home;
        Letter { user: home.user.clone(), command }.post(&home.store()?, &self.task, &self.redactor)?;
        Ok(())
    }
}
