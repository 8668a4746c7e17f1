//! One session: it holds a task, shows its updates, and takes the editor's orders in turn.

mod turn;

use std::collections::VecDeque;
use std::future::pending;
use std::path::PathBuf;

use capstan_host::{Failure, Flags, Home, NewTask, Result, Task, TaskResult, Update};
use capstan_workspace::Place;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::buffers::Buffers;
use super::context::Context;
use super::link::Link;
use super::mode::Mode;
use super::schema::{
    ContentBlock, CurrentModeUpdate, McpServer, PromptResponse, SessionId, SessionModeState, SessionUpdate,
    SetSessionModeResponse, StopReason,
};
use super::shown::{Shown, plain};
use super::{Acp, Responder, commands, earlier, respond, servers};

pub struct Opening {
    pub folder: PathBuf,
    pub servers: Vec<McpServer>,
    pub earlier: Option<SessionId>,
    pub replay: bool,
}

pub enum Order {
    Prompt(Vec<ContentBlock>, Responder),
    Mode(Mode, Responder),
    Cancel,
    Close,
}

/// What ends a wait.
enum Woken<T> {
    Done(T),
    Rested(Box<TaskResult>),
    /// An order has changed the session.
    Ordered,
}

pub struct Session {
    task: Task,
    link: Link,
    shown: Shown,
    context: Context,
    flags: Flags,
    in_place: bool,
    /// The one in force, and the one that the user has chosen.
    mode: Mode,
    chosen: Mode,
    orders: UnboundedReceiver<Order>,
    updates: UnboundedReceiver<Update>,
    prompts: VecDeque<(Vec<ContentBlock>, Responder)>,
    cancelled: bool,
    closing: bool,
}

impl Session {
    pub async fn open(
        home: &Home,
        Acp { worktree, checks, flags }: &Acp,
        Opening { folder, servers, earlier, replay }: Opening,
        link: Link,
        orders: UnboundedReceiver<Order>,
    ) -> Result<Self> {
        let repository = home.repository(&earlier::checkout(&folder)?.root)?;
        crate::require_project(home, &repository.root, "open one in the editor")?;
        let buffers = Buffers::new(link.clone(), &repository.root, &folder);
        let home = Home { tailor: Some(servers::tailor(servers)), unsaved: buffers.guard(), ..home.clone() };
        let (sender, updates) = unbounded_channel();
        let hear = move |update| drop(sender.send(update));
        let wished = Mode::of(flags.read_only, flags.plan == Some(true), flags.auto || repository.settings.auto);
        let (task, mode, workspace, past) = match &earlier {
            None => {
                let real = folder.canonicalize().map_err(Failure::usage)?;
                let new = NewTask { folder: real, checks: checks.clone(), in_place: !worktree };
                let task = Task::new(&home, new, &wished.over(flags), hear).await?;
                let (checkout, deny) = (repository.root.clone(), repository.deny.clone());
                let place =
                    Place { home: home.path().into(), task: task.id().into(), checkout, in_place: !worktree, deny };
                (task, wished, place.folder(), Vec::new())
            }
            Some(id) => {
                let (state, past) = earlier::read(&home, &id.0, replay)?;
                if state.setup.checkout != repository.root {
                    let place = state.setup.checkout.display();
                    return Err(Failure::usage(format!("task {id} belongs to {place}\n hint: open that project")));
                }
                let (was, plan) = (&state.terms.policy, flags.plan.unwrap_or(state.terms.options.plan));
                let mode = Mode::of(flags.read_only || was.read_only, plan, flags.auto || was.auto);
                (Task::open(&home, &id.0, &mode.over(flags), hear).await?, mode, state.setup.workspace, past)
            }
        };
        link.name(task.id());
        let mut shown = Shown::new(link.clone(), buffers.spelt(&workspace));
        past.into_iter().for_each(|entry| shown.replay(entry));
        Ok(Self {
            in_place: workspace == repository.root,
            context: Context { redactor: repository.redactor(&Default::default()), repository, buffers },
            flags: flags.clone(),
            task,
            link,
            shown,
            mode,
            chosen: mode,
            orders,
            updates,
            prompts: VecDeque::new(),
            cancelled: false,
            closing: false,
        })
    }

    pub fn modes(&self) -> SessionModeState {
        self.mode.among_all()
    }

    pub async fn run(mut self) {
        self.link.tell(commands::available(&self.context.repository, self.in_place));
        while !self.closing {
            let Some((blocks, responder)) = self.prompts.pop_front() else {
                self.wait(pending::<()>()).await;
                if let Err(failure) = self.apply_mode().await {
                    self.shown.say(&plain(failure.message()));
                }
                continue;
            };
            self.cancelled = false;
            let stop = self.turn(blocks).await;
            self.catch_up();
            let stop = if self.cancelled { Ok(StopReason::Cancelled) } else { stop };
            respond(responder, stop.map(PromptResponse::new));
        }
        self.task.close().await;
    }

    /// Shows updates until `work` is done, the task rests, or an order comes.
    async fn wait<T>(&mut self, work: impl Future<Output = T>) -> Woken<T> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                order = self.orders.recv(), if !self.closing => {
                    self.take(order.unwrap_or(Order::Close));
                    return Woken::Ordered;
                }
                update = self.updates.recv() => match update.map(|update| self.shown.update(update)) {
                    Some(Some(result)) => return Woken::Rested(result),
                    Some(None) => {}
                    None => {
                        self.take(Order::Close);
                        return Woken::Ordered;
                    }
                },
                done = &mut work => return Woken::Done(done),
            }
        }
    }

    fn take(&mut self, order: Order) {
        match order {
            Order::Prompt(blocks, responder) => self.prompts.push_back((blocks, responder)),
            Order::Mode(mode, responder) => {
                self.chosen = mode;
                respond(responder, Ok(SetSessionModeResponse::new()));
            }
            Order::Cancel | Order::Close => {
                (self.cancelled, self.closing) = (true, matches!(order, Order::Close));
                for (_, responder) in self.prompts.drain(..) {
                    respond(responder, Ok(PromptResponse::new(StopReason::Cancelled)));
                }
            }
        }
    }

    /// The editor hears which mode is in force, since the system's policy may refuse one.
    async fn apply_mode(&mut self) -> Result<()> {
        if self.chosen == self.mode {
            return Ok(());
        }
        let configured = self.task.configure(self.chosen.over(&self.flags)).await;
        let mode = if configured.is_ok() { self.chosen } else { self.mode };
        (self.mode, self.chosen) = (mode, mode);
        self.link.tell(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(mode.id())));
        configured
    }

    fn catch_up(&mut self) {
        while let Ok(update) = self.updates.try_recv() {
            self.shown.update(update);
        }
    }
}
