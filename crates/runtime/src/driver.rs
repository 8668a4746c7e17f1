//! The loop that drives a task until it pauses or ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use capstan_core::{Command, Effect, Event, Input, Intent, State, Terms, pending};

use crate::world::{Sight, World};
use crate::{Error, Files, Journal, Observer, Surroundings};

/// How soon a long call or request notices a cancel.
const TICK: Duration = Duration::from_millis(50);

pub struct Driver {
    journal: Journal,
    world: World,
    observer: Box<dyn Observer>,
    user: String,
    interrupt: Arc<AtomicBool>,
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
        let user = surroundings.user.clone();
        let files = journal.files(&surroundings.home, &surroundings.deny)?;
        let world = World::new(surroundings, journal.id(), journal.state(), files).await?;
        let before = &journal.state().terms.options;
        let reframe = (&before.context, before.read_only) != (&terms.options.context, terms.options.read_only);
        let mut driver = Self { journal, world, observer, user, interrupt };
        if terms != driver.state().terms {
            driver.journal.record(Event::Configured { terms })?;
        }
        let sight = Sight::of(&driver.journal);
        for event in driver.world.frame(sight, reframe) {
            driver.journal.record(event)?;
        }
        Ok(driver)
    }

    pub fn id(&self) -> &str {
        self.journal.id()
    }

    pub fn state(&self) -> &State {
        self.journal.state()
    }

    pub fn files(&self) -> Option<&Files> {
        self.world.files.as_ref()
    }

    /// Takes a person's command; [`Self::drive`] then acts on it.
    pub fn obey(&mut self, command: Command) -> Result<(), Error> {
        self.catch_up()?;
        self.journal.obey(&self.user, command)
    }

    pub fn warn(&mut self, text: String) -> Result<(), Error> {
        self.journal.record(Event::Warned { text })
    }

    /// Whether another process has left a command, or the task was interrupted.
    pub fn has_post(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed) || self.journal.letters().is_ok_and(|letters| !letters.is_empty())
    }

    /// Runs the task until it pauses or ends. An error means that the journal could not be written.
    pub async fn drive(&mut self) -> Result<(), Error> {
        self.journal.write()?;
        self.observer.begin(self.journal.state());
        loop {
            self.read_inbox().await?;
            let Some(intent) = pending(self.journal.state()).or_else(|| self.world.unfinished()) else {
                return self.journal.commit(&mut *self.observer);
            };
            if reaches_outside(&intent) {
                self.journal.commit(&mut *self.observer)?;
            }
            let intent = pending(self.journal.state()).unwrap_or(Intent::Open);
            let inputs = tokio::select! {
                biased;
                done = self.world.carry_out(intent, Sight::of(&self.journal), &mut *self.observer) => done,
                () = cancelled(&self.journal, &self.interrupt) => continue,
            };
            let inputs = inputs.unwrap_or_else(|error| vec![Input::Broke { account: error.to_string() }]);
            inputs.into_iter().try_for_each(|input| self.journal.feed(input))?;
        }
    }

    /// Returns once nothing that the task started is running.
    pub async fn close(self) -> (Journal, Option<Files>) {
        self.world.stop_commands().await;
        (self.journal, self.world.files)
    }

    async fn read_inbox(&mut self) -> Result<(), Error> {
        let interrupted = self.interrupt.swap(false, Ordering::Relaxed);
        let own = interrupted.then(|| (None, self.user.clone(), Command::Cancel));
        let letters =
            self.journal.letters()?.into_iter().map(|(number, letter)| (Some(number), letter.user, letter.command));
        for (number, user, command) in letters.chain(own) {
            if command == Command::Cancel {
                self.world.stop_commands().await;
            }
            if self.state().end.is_some() {
                self.catch_up()?;
            }
            match self.journal.obey(&user, command) {
                Err(Error::Refused(refusal)) => self.journal.record(Event::Warned { text: refusal.to_string() })?,
                other => other?,
            }
            number.into_iter().for_each(|number| self.journal.answered(number));
        }
        Ok(())
    }

    /// A person may have edited the workspace while the task waited for them.
    fn catch_up(&mut self) -> Result<(), Error> {
        let Some(files) = &mut self.world.files else { return Ok(()) };
        let captured = files.catch_up(self.journal.state())?;
        self.journal.feed(captured)
    }
}

/// Commit, then act. What only reads rides with the next commit, so a read step costs one.
fn reaches_outside(intent: &Intent<'_>) -> bool {
    match intent {
        Intent::Perform(jobs) => jobs.iter().any(|job| *job.effect != Effect::Read),
        Intent::Prepare(_) | Intent::Inspect { .. } | Intent::Examine { .. } => false,
        Intent::Open | Intent::Retrieve { .. } | Intent::Compact | Intent::Ask { .. } => true,
        Intent::Check { .. } | Intent::Restore(_) => true,
    }
}

async fn cancelled(journal: &Journal, interrupt: &AtomicBool) {
    loop {
        tokio::time::sleep(TICK).await;
        journal.writer.beat();
        let letters = journal.letters().unwrap_or_default();
        if interrupt.load(Ordering::Relaxed) || letters.iter().any(|(_, letter)| letter.command == Command::Cancel) {
            return;
        }
    }
}
