//! A task's journal in the hands of its one writer: it feeds the core and keeps the views current.

use std::time::{SystemTime, UNIX_EPOCH};

use capstan_core::history::History;
use capstan_core::transcript::Transcript;
use capstan_core::{Command, Conversation, Event, Input, Setup, State, Terms, handle};
use capstan_store::{Batch, Record, Store, Writer};
use capstan_text::Redactor;
use capstan_workspace::Luggage;
use serde::{Deserialize, Serialize};

use crate::redact::redacted;
use crate::{Error, Observer, Past, Summary, travel};

/// No vowels, so no words; no letter that looks like a digit.
const ID_LETTERS: &[u8] = b"bcdfghjkmnpqrstvwxz23456789";

/// Microseconds since the Unix epoch.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as i64)
}

/// A command in a task's inbox.
#[derive(Debug, Serialize, Deserialize)]
pub struct Letter {
    pub user: String,
    pub command: Command,
}

impl Letter {
    pub fn post(mut self, store: &Store, task: &str, redactor: &Redactor) -> Result<i64, Error> {
        if let Command::Say { text, .. } | Command::Deny { why: Some(text), .. } = &mut self.command {
            *text = redactor.redact(text).into_owned();
        }
        Ok(store.post(task, &serde_json::to_string(&self)?)?)
    }
}

pub struct Journal {
    pub(crate) writer: Writer,
    /// Its state alone has seen this process's events unredacted, so that a call runs as the model wrote it.
    past: Past,
    pub(crate) conversation: Conversation,
    pub(crate) redactor: Redactor,
    batch: Batch,
    unshown: Vec<Event>,
    summary: Option<Summary>,
    /// Whether this process has set the task going.
    running: bool,
    stored: bool,
    /// How many messages the task had got when this writer took it.
    pub(crate) earlier_messages: usize,
    /// Of a task that travels, from its first commit with a workspace.
    luggage: Option<Luggage>,
    /// Whether this writer has opened the workspace before.
    pub(crate) has_arrived: bool,
}

impl Journal {
    /// Starts a task. `describe` gets its id. Nothing is on disk until it is first driven.
    pub fn create(
        store: Store,
        redactor: Redactor,
        user: &str,
        describe: impl FnOnce(&str) -> (Setup, Terms),
    ) -> Result<Self, Error> {
        let letter = || char::from(ID_LETTERS[fastrand::usize(..ID_LETTERS.len())]);
        let writer = store.create(|| std::iter::repeat_with(letter).take(5).collect())?;
        let (setup, terms) = describe(writer.id());
        Self::begin(writer, redactor, user, setup, terms)
    }

    /// Like [`Self::create`], for an id that is known to be unused.
    pub fn create_as(
        store: Store,
        id: &str,
        redactor: Redactor,
        user: &str,
        setup: Setup,
        terms: Terms,
    ) -> Result<Self, Error> {
        Self::begin(store.create(|| id.into())?, redactor, user, setup, terms)
    }

    fn begin(writer: Writer, redactor: Redactor, user: &str, mut setup: Setup, terms: Terms) -> Result<Self, Error> {
        setup.clone = travel::clone_name(writer.store(), &setup);
        let started = Event::Started { user: user.into(), setup, terms };
        let state = State::begin(&started).ok_or_else(|| Error::NoStart(writer.id().into()))?;
        let mut journal =
            Self::new(writer, Past { state, history: History::default() }, Conversation::default(), redactor);
        journal.keep(started)?;
        journal.running = true;
        Ok(journal)
    }

    /// Becomes the writer of a task, unless another process is.
    pub fn take(store: Store, task: &str) -> Result<Self, Error> {
        Self::open(store.take(task)?)
    }

    /// Like [`Self::take`], for a short look that others wait for.
    pub fn visit(store: Store, task: &str) -> Result<Self, Error> {
        Self::open(store.visit(task)?)
    }

    fn open(writer: Writer) -> Result<Self, Error> {
        let letters = writer.inbox()?;
        let (mut conversation, mut messages) = (Conversation::default(), 0);
        let past = Past::read_with(writer.store(), writer.id(), |event| {
            messages += usize::from(matches!(event, Event::Said { .. }));
            conversation.apply(event);
        })?;
        let mut journal = Self::new(writer, past, conversation, Redactor::from_environment([]));
        (journal.stored, journal.earlier_messages) = (true, messages);
        // A cancel that is still in the inbox was meant for a writer that has stopped.
        for letter in letters {
            if serde_json::from_str::<Letter>(&letter.body)?.command == Command::Cancel {
                journal.answered(letter.number);
            }
        }
        Ok(journal)
    }

    fn new(writer: Writer, past: Past, conversation: Conversation, redactor: Redactor) -> Self {
        let (batch, unshown) = (Batch::default(), Vec::new());
        Self {
            writer,
            past,
            conversation,
            redactor,
            batch,
            unshown,
            summary: None,
            running: false,
            stored: false,
            earlier_messages: 0,
            luggage: None,
            has_arrived: false,
        }
    }

    pub fn id(&self) -> &str {
        self.writer.id()
    }

    /// A new task is not on disk until its first commit.
    pub fn is_stored(&self) -> bool {
        self.stored
    }

    pub fn state(&self) -> &State {
        &self.past.state
    }

    /// For the events that a driver's observer will get. Ask before anything is recorded.
    pub fn transcript(&self) -> Transcript {
        // The observer of a new task gets its start too.
        if self.stored { Transcript::after(self.state()) } else { Transcript::default() }
    }

    pub fn past(&self) -> &Past {
        &self.past
    }

    pub fn into_past(self) -> Past {
        self.past
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    pub fn store(&self) -> &Store {
        self.writer.store()
    }

    /// Secrets that were learned after the journal was opened, such as a model's key.
    pub fn redact_with(&mut self, redactor: Redactor) {
        self.redactor = redactor;
    }

    pub(crate) fn feed(&mut self, input: Input) -> Result<(), Error> {
        handle(&mut self.past.state, input)?.into_iter().try_for_each(|event| self.keep(event))
    }

    pub(crate) fn record(&mut self, event: Event) -> Result<(), Error> {
        self.feed(Input::Record(event))
    }

    pub(crate) fn obey(&mut self, user: &str, command: Command) -> Result<(), Error> {
        self.feed(Input::Command { user: user.into(), command, running: self.running })?;
        self.running = true;
        Ok(())
    }

    fn keep(&mut self, event: Event) -> Result<(), Error> {
        let (event, body) = redacted(&self.redactor, event)?;
        // Nothing compacts a relay's conversation, and nothing reads it.
        if !self.past.state.setup.relay || matches!(event, Event::Framed { .. }) {
            self.conversation.apply(&event);
        }
        self.past.history.apply(&event);
        self.batch.records.push(Record { time: now(), body });
        self.unshown.push(event);
        Ok(())
    }

    /// The inbox, oldest first, less the letters that have been answered.
    pub(crate) fn letters(&self) -> Result<Vec<(i64, Letter)>, Error> {
        let unread = self.writer.inbox()?.into_iter().filter(|letter| !self.batch.letters.contains(&letter.number));
        unread.map(|letter| Ok((letter.number, serde_json::from_str(&letter.body)?))).collect()
    }

    pub(crate) fn answered(&mut self, letter: i64) {
        self.batch.letters.push(letter);
    }

    /// Puts everything so far on disk, and then shows it.
    pub(crate) fn commit(&mut self, observer: &mut dyn Observer) -> Result<(), Error> {
        self.write()?;
        self.unshown.drain(..).for_each(|event| observer.event(&event, &self.past.state));
        Ok(())
    }

    pub(crate) fn write(&mut self) -> Result<(), Error> {
        if self.batch.records.is_empty() && self.batch.letters.is_empty() {
            return Ok(());
        }
        let summary = Summary::of(&self.past);
        if self.summary.as_ref() != Some(&summary) {
            self.batch.summary = Some(serde_json::to_string(&summary)?);
        }
        if self.luggage.is_none() {
            self.luggage = travel::luggage(self.store(), self.id(), self.state())?;
        }
        // Whoever reads an event can then fetch the tree that it names.
        if let Some(luggage) = &mut self.luggage {
            travel::ship(&self.writer, luggage)?;
        }
        self.writer.append(&self.batch)?;
        (self.batch, self.summary, self.stored) = (Batch::default(), Some(summary), true);
        Ok(())
    }
}
