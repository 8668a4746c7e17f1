//! The loop that drives a task until it pauses or ends.

mod at_rest;
mod inbox;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, SystemTime};

use capstan_core::{Command, Effect, Event, Input, Intent, Spent, Stage, State, Terms, Usage, pending};

use self::inbox::{TICK, cancelled};
use crate::child::Origin;
use crate::world::{Sight, World};
use crate::{Error, Files, Journal, Observer, Surroundings};

pub struct Driver {
    journal: Journal,
    world: World,
    observer: Box<dyn Observer>,
    user: String,
    interrupt: Arc<AtomicBool>,
    /// Until the first drive: whether the journal's system prompt and tools are out of date.
    reframe: Option<bool>,
    /// Those that the journal's redactor has been given.
    secrets: Vec<String>,
}

impl Driver {
    /// Setting `interrupt` cancels the task.
    pub async fn new(
        mut journal: Journal,
        surroundings: Surroundings,
        terms: Terms,
        observer: Box<dyn Observer>,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self, Error> {
        let world = Self::world(&mut journal, surroundings).await?;
        Self::with(journal, world, terms, observer, interrupt)
    }

    async fn world(journal: &mut Journal, surroundings: Surroundings) -> Result<World, Error> {
        let files = journal.files(&surroundings.home, &surroundings.deny)?;
        World::new(surroundings, journal.id(), journal.state(), files).await
    }

    fn with(
        mut journal: Journal,
        world: World,
        terms: Terms,
        observer: Box<dyn Observer>,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self, Error> {
        let (user, reframe) = (world.around.user.clone(), Some(frames_differently(&journal.state().terms, &terms)));
        if terms != journal.state().terms {
            journal.record(Event::Configured { terms })?;
        }
        Ok(Self { journal, world, observer, user, interrupt, reframe, secrets: Vec::new() })
    }

    pub fn id(&self) -> &str {
        self.journal.id()
    }

    pub fn state(&self) -> &State {
        self.journal.state()
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn files(&self) -> Option<&Files> {
        self.world.files.as_ref()
    }

    /// Takes a person's command; [`Self::drive`] then acts on it.
    pub async fn obey(&mut self, command: Command) -> Result<(), Error> {
        self.obey_as(&self.user.clone(), command).await
    }

    pub(crate) fn start_from(&mut self, origin: Origin) {
        self.world.origin = Some(origin);
    }

    pub(crate) async fn obey_as(&mut self, user: &str, mut command: Command) -> Result<(), Error> {
        if let Command::Say { text, .. } = &mut command
            && let Some(prompt) = self.client().prompt(text).await?
        {
            *text = prompt;
        }
        self.learn_secrets();
        self.catch_up()?;
        self.journal.obey(user, command)
    }

    /// Queues an MCP client's call in a relay. [`Self::drive`] takes it through the gate.
    pub async fn relay(&mut self, tool: String, arguments: String) -> Result<(), Error> {
        self.frame().await?;
        if self.state().end.is_some() {
            self.obey(Command::Resume).await?;
        }
        let spent = Spent { model: self.state().terms.model.clone(), stage: Stage::Execute, usage: Usage::default() };
        self.journal.feed(Input::Replied { text: String::new(), calls: vec![(tool, arguments)], replay: None, spent })
    }

    /// Ends a relay whose client has gone.
    pub async fn end_relay(&mut self) -> Result<(), Error> {
        if self.state().open_calls().next().is_some() {
            self.interrupt.store(true, Ordering::Relaxed);
        } else if self.state().end.is_none() {
            self.journal.feed(Input::RelayEnded)?;
        }
        self.drive().await
    }

    pub fn client(&self) -> &capstan_mcp::Client {
        self.world.client()
    }

    pub fn warn(&mut self, text: String) -> Result<(), Error> {
        self.journal.record(Event::Warned { text })
    }

    /// Puts what has been obeyed on disk, without acting on it.
    pub async fn commit(&mut self) -> Result<(), Error> {
        self.frame().await?;
        self.journal.commit(&mut *self.observer)
    }

    /// Runs the task until it pauses or ends. An error means that the journal could not be written.
    pub async fn drive(&mut self) -> Result<(), Error> {
        self.frame().await?;
        self.journal.write()?;
        self.observer.begin(self.journal.state());
        let (mut is_cancelled, mut beaten) = (false, None);
        loop {
            self.charge_loan()?;
            // A message matters only where the model or the task could otherwise go on without it.
            let between_turns = match pending(self.state()) {
                None | Some(Intent::Ask { .. } | Intent::Rewrite(_)) => true,
                Some(Intent::Inspect { .. }) => !self.state().is_trying_a_rewrite(),
                Some(_) => false,
            };
            if std::mem::take(&mut is_cancelled) || between_turns || self.interrupt.load(Ordering::Relaxed) {
                self.read_inbox().await?;
            }
            let Some(intent) = pending(self.journal.state()).or_else(|| self.world.unfinished()) else {
                return self.journal.commit(&mut *self.observer);
            };
            if reaches_outside(&intent) {
                self.journal.commit(&mut *self.observer)?;
                if beaten.is_none_or(|beaten: Instant| beaten.elapsed() > TICK) {
                    self.journal.writer.beat();
                    beaten = Some(Instant::now());
                }
            }
            let intent = pending(self.journal.state()).unwrap_or(Intent::Open);
            let (sight, cancelled) = (Sight::of(&self.journal), cancelled(&self.journal, &self.interrupt));
            let inputs = if let Intent::Delegate(jobs) = &intent {
                // Children are not dropped: they stop in good order, and the inbox then tells why.
                is_cancelled = true;
                Box::pin(self.world.delegate(sight, jobs, cancelled, &mut *self.observer)).await
            } else {
                tokio::select! {
                    biased;
                    done = self.world.carry_out(intent, sight, &mut *self.observer) => done,
                    () = cancelled => {
                        is_cancelled = true;
                        continue;
                    }
                }
            };
            let inputs = inputs.unwrap_or_else(|error| vec![Input::Broke { account: error.to_string() }]);
            self.learn_secrets();
            self.charge_loan()?;
            let notices = self.client().notices().into_iter().map(|text| Input::Record(Event::Missed { text }));
            let window = self.state().window();
            // Notices go last, so that none comes between a request and its reply.
            inputs.into_iter().chain(notices).try_for_each(|input| self.journal.feed(input))?;
            // Standing instructions take a share of the window, which a provider or a fallback can shrink.
            if self.state().window() < window {
                self.reframe = Some(true);
                self.frame().await?;
            }
        }
    }

    /// Returns once nothing that the task started is running.
    pub async fn close(mut self) -> (Journal, Option<Files>) {
        self.wind_down().await;
        (self.journal, self.world.files)
    }

    async fn wind_down(&mut self) {
        // If this fails, whoever next takes the task up finds those changes.
        if let Ok(Some(captured)) = self.world.stop_commands().await {
            let _ = self.journal.feed(captured).and_then(|()| self.journal.commit(&mut *self.observer));
        }
        self.client().close().await;
    }

    /// Like [`Self::close`], but it records nothing.
    pub async fn abandon(self) {
        self.world.stop().await;
        self.client().close().await;
    }

    /// What a tool has spent counts also if its call was cancelled.
    fn charge_loan(&mut self) -> Result<(), Error> {
        self.world.tools.lender.loan().map_or(Ok(()), |loan| self.journal.charge(&loan.funds))
    }

    fn learn_secrets(&mut self) {
        let secrets = self.world.secrets();
        if secrets != self.secrets {
            self.journal.redactor = self.journal.redactor.with(secrets.clone());
            self.secrets = secrets;
        }
    }

    async fn frame(&mut self) -> Result<(), Error> {
        let Some(again) = self.reframe.take() else { return Ok(()) };
        let events = self.world.frame(Sight::of(&self.journal), &self.journal.past().history.request, again).await;
        events.into_iter().try_for_each(|event| self.journal.record(event))
    }

    /// A person may have edited the workspace while the task waited for them.
    fn catch_up(&mut self) -> Result<(), Error> {
        let state = self.journal.state();
        let captured = match &mut self.world.files {
            None => return Ok(()),
            // Just after a crash the journal has caught up already, and knows better when the call stopped.
            Some(_) if state.started_call().is_some() && self.reframe.is_some() => return Ok(()),
            Some(files) if state.started_call().is_some() => files.catch_up(state, SystemTime::now())?,
            Some(_) => self.world.capture_meanwhile()?,
        };
        self.journal.feed(captured)
    }
}

fn frames_differently(before: &Terms, after: &Terms) -> bool {
    let (old, new) = (&before.options, &after.options);
    (&old.context, old.read_only, &old.mcp_configs, &old.enabled)
        != (&new.context, new.read_only, &new.mcp_configs, &new.enabled)
        || after.window < before.window
}

/// Commit, then act. What only reads rides with the next commit, so a read step costs one.
fn reaches_outside(intent: &Intent<'_>) -> bool {
    match intent {
        Intent::Perform(jobs) => {
            jobs.iter().any(|job| *job.effect != Effect::Read || capstan_policy::is_draft(&job.call.name))
        }
        Intent::Prepare(_) | Intent::Examine { .. } | Intent::Locate(_) => false,
        Intent::Open | Intent::Retrieve { .. } | Intent::Compact | Intent::Ask { .. } | Intent::Rewrite(_) => true,
        Intent::Inspect { .. } | Intent::Check { .. } | Intent::Restore(_) | Intent::Delegate(_) => true,
    }
}
