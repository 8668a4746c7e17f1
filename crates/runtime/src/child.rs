//! One child task in its parent's hands: it is started or taken up, driven until it rests, and merged back.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use capstan_core::transcript::{Entry, entries};
use capstan_core::{Attachment, CallId, Command, Event, Outcome, Reason, State, prompt};
use capstan_workspace::Place;
use futures::future::LocalBoxFuture;
use tokio::sync::mpsc::UnboundedSender;

use crate::files::named;
use crate::{Driver, Error, Files, Journal, Observer, Surroundings};

/// Equips children, as the binary wires them.
pub trait Kin: Send + Sync {
    /// The error is for the parent's model.
    fn equip<'a>(&'a self, parent: &'a State, brief: &'a Brief) -> LocalBoxFuture<'a, Result<Equipped, String>>;
}

/// What a parent asks of a child.
pub struct Brief {
    pub parent: String,
    pub call: CallId,
    pub task: String,
    pub duty: Duty,
    pub request: String,
    pub images: Vec<Attachment>,
}

pub enum Duty {
    Role(String),
    /// The parent's whole request, with its checks. The first try is 1.
    Attempt(usize),
}

/// The parent sets the budget in `terms`.
pub struct Equipped {
    pub journal: Journal,
    pub surroundings: Surroundings,
    pub terms: capstan_core::Terms,
}

/// The workspace that a child starts from.
#[derive(Clone)]
pub(crate) struct Origin {
    pub place: Place,
    pub tree: capstan_workspace::Tree,
}

/// A child that has come to rest.
pub(crate) struct Rested {
    pub journal: Journal,
    pub files: Option<Files>,
}

/// What a child gets for one spell of work.
pub(crate) struct Spell {
    pub origin: Origin,
    /// The most that it may spend beyond what its parent has been `charged`.
    pub share: u64,
    pub charged: u64,
    pub answer: Option<(String, Command)>,
    /// All that people have said to the parent since the child started.
    pub said: Vec<(String, String, Vec<Attachment>)>,
    pub interrupt: Arc<AtomicBool>,
    pub news: UnboundedSender<(String, String)>,
}

pub(crate) async fn run(equipped: Equipped, brief: &Brief, spell: Spell) -> Result<Rested, Error> {
    let Equipped { journal, surroundings, mut terms } = equipped;
    terms.budget = spell.charged + spell.share;
    let reporter = Reporter { task: journal.id().into(), news: spell.news };
    let is_new = !journal.is_stored();
    // The first thing that it was told is its request.
    let mut unheard = spell.said.into_iter().skip(journal.earlier_messages.saturating_sub(1)).peekable();
    let mut driver = Driver::new(journal, surroundings, terms, Box::new(reporter), spell.interrupt).await?;
    driver.start_from(spell.origin);
    let state = driver.state();
    if is_new {
        driver.obey(Command::Say { text: brief.request.clone(), images: brief.images.clone() }).await?;
    } else if !is_over(state) {
        let asked = state.question().map(|(call, _)| call);
        match spell.answer {
            // An answer to an earlier question has been used already.
            Some((user, command @ (Command::Approve { call, .. } | Command::Deny { call, .. })))
                if call == asked && state.end.is_some() =>
            {
                driver.obey_as(&user, command).await?;
            }
            // The message takes the place of a call that waits.
            _ if unheard.peek().is_some() => {}
            _ => driver.obey(Command::Resume).await?,
        }
    }
    if !driver.state().discarded {
        for (user, text, images) in unheard {
            let text = if matches!(brief.duty, Duty::Role(_)) { prompt::overheard(&text) } else { text };
            driver.obey_as(&user, Command::Say { text, images }).await?;
        }
    }
    let driven = Box::pin(driver.drive()).await;
    let (journal, files) = driver.close().await;
    driven.map(|()| Rested { journal, files })
}

/// Whether going on needs something that no person can give through the parent.
pub(crate) fn is_over(state: &State) -> bool {
    state.discarded
        || state.end.as_ref().is_some_and(|end| match end.outcome {
            Outcome::Paused => state.awaits_verdict() || end.reason == Some(Reason::Loop),
            outcome => outcome != Outcome::Cancelled,
        })
}

impl Rested {
    pub fn state(&self) -> &State {
        self.journal.state()
    }

    /// Brings the child's changes into `parent`, and returns their paths. Safe to repeat.
    pub fn merge_back(&mut self, parent: &Place, user: &str) -> Result<Vec<String>, Error> {
        let tree = self.state().tree.clone();
        let Some(files) = self.files.as_mut().filter(|_| !tree.is_start()) else { return Ok(Vec::new()) };
        let paths = files.workspace.merge_into(&named(&tree), parent)?;
        self.journal.record(Event::Merged { user: user.into(), tree, commit: None })?;
        self.journal.write().map(|()| paths)
    }
}

/// Tells the parent's observer of each call that the child has made.
struct Reporter {
    task: String,
    news: UnboundedSender<(String, String)>,
}

impl Observer for Reporter {
    fn event(&mut self, event: &Event, _: &State) {
        for entry in entries(event) {
            if let Entry::Call { headline: text, .. } | Entry::Warning { text } = entry {
                let _ = self.news.send((self.task.clone(), text));
            }
        }
    }
}
