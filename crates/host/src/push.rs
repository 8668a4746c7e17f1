//! A person's writes to a forge: a task's branch, its pull request, and a review. With a broker they go through it.

mod memory;
mod outgoing;
mod story;
pub(crate) mod tools;

pub use capstan_broker::WAITING;
use capstan_broker::{Act, Action, Client, Done, Kind, Review, forge};
use capstan_company::{Forge, Services};
use capstan_core::Refusal;
use capstan_runtime::Journal;
use capstan_text::Redactor;
use capstan_workspace::{Place, Remote, Tree};
use serde::Serialize;

use self::memory::Memory;
use self::outgoing::Source;
pub use self::outgoing::{PullWish, Wish};
use crate::{Failure, Home, Repository, Result};

const TOKEN_VARIABLE: &str = "CAPSTAN_PUSH_TOKEN";

/// Hears where a request waits for approval.
pub type Tell<'a> = &'a (dyn Fn(&str) + Sync);

#[derive(Debug, Serialize)]
pub struct Pushed {
    pub task: String,
    pub remote: String,
    pub branch: String,
    pub commit: String,
    /// Whether the branch moved. It did not if it held this work already.
    pub moved: bool,
    pub pull_request: Option<String>,
    /// Why the pull request that was asked for is not open.
    pub problem: Option<String>,
    pub warnings: Vec<String>,
}

impl From<capstan_broker::Error> for Failure {
    fn from(error: capstan_broker::Error) -> Self {
        if error.kind == Kind::Invalid { Self::usage(error) } else { Self::new(error) }
    }
}

/// With `direct`, the person's own credentials are used although there is a broker.
pub async fn push(home: &Home, task: &str, wish: Wish, direct: bool, tell: Tell<'_>) -> Result<Pushed> {
    let mut journal = Journal::take(home.store()?, task)?;
    if journal.state().discarded {
        return Err(Failure::usage(Refusal::Discarded));
    }
    let repository = home.repository(&journal.state().setup.checkout)?;
    journal.files(home.path(), &repository.deny)?;
    let (state, broker) = (journal.state(), Client::of_agent(&repository.settings.broker)?);
    let place = place(&repository, task, state.setup.in_place);
    let redactor = redactor(&repository, broker.as_ref());
    let source = Source::open(home, place, Tree(state.tree.0.clone()), wish, redactor.clone())?;
    let sent = match broker.filter(|_| !direct) {
        Some(broker) => async { source.offered(&broker).await?.through(&broker, tell).await }.await,
        None => by_person(&repository, source).await,
    };
    // Git's errors can quote a remote's address, password and all.
    let pushed = sent.map_err(|error| error.kind.of(redactor.redact(&error.message)))?;
    let Pushed { remote, branch, commit, pull_request, .. } = &pushed;
    journal.pushed(&home.user, remote, branch, commit, pull_request.clone())?;
    Ok(pushed)
}

async fn by_person(repository: &Repository, source: Source) -> capstan_broker::Result<Pushed> {
    // Found first, so that a missing token does not leave the job half done.
    let forge = source.wish.pull_request.as_ref().map(|_| persons_forge(repository, &source.remote)).transpose()?;
    let heads = source.remote.heads()?;
    let mut outgoing = source.outgoing(heads, None)?;
    let commit = outgoing.commit()?;
    outgoing.source.remote.push(&commit, &outgoing.branch)?;
    let done = match forge.zip(outgoing.pull_request.as_ref()) {
        Some((forge, wanted)) => Done::after_push(forge::open_pull_request(&forge, &outgoing.branch, wanted).await),
        None => Done::default(),
    };
    outgoing.arrived(commit, done)
}

/// Returns the review's address.
pub async fn post_review(
    repository: &Repository,
    remote: Option<&str>,
    review: Review,
    direct: bool,
    tell: Tell<'_>,
) -> Result<Option<String>> {
    let remote = Remote::find(&repository.root, remote).map_err(Failure::usage)?;
    let broker = Client::of_agent(&repository.settings.broker)?;
    let redactor = redactor(repository, broker.as_ref());
    let texts = review.comments.iter().map(|comment| &comment.body).chain([&review.body]);
    if texts.into_iter().any(|text| redactor.redact(text) != **text) {
        return Err(Failure::new("the review holds what looks like a secret\n hint: take it out of the file"));
    }
    let act = Act::Review(review.clone());
    act.check()?;
    let Some(broker) = broker.filter(|_| !direct) else {
        return Ok(forge::post_review(&persons_forge(repository, &remote)?, &review).await?);
    };
    let action = Action { repository: broker.offer(&remote.url).await?.repository, act };
    Ok(broker.obtain(action, Vec::new(), &[], tell).await?.url)
}

/// The remote's forge, with the person's own token in the place of the agent's read-only one.
fn persons_forge(repository: &Repository, remote: &Remote) -> capstan_broker::Result<Forge> {
    let services = Services::new(&repository.settings.services);
    let named = services.iter().find_map(|service| Some((service, service.settings().repository.as_ref()?)));
    let forge = Forge::infer(&remote.url, &services)
        .or_else(|error| named.map_or(Err(error), |(service, name)| Forge::new(service.clone(), name)))
        .map_err(|error| Kind::Invalid.of(error))?;
    let (user, token) = match std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.trim().is_empty()) {
        Some(token) => (None, token.trim().to_owned()),
        None => {
            // Git is asked about the forge's own host, so that no other host's password goes there.
            let home = forge.service.link(&[]);
            let is_there = remote.url.parse::<capstan_company::Url>().is_ok_and(|url| url.origin() == home.origin());
            let (user, password) =
                remote.credential(if is_there { &remote.url } else { home.as_str() }).ok_or_else(|| {
                    let hint = format!("put a token that may write there in {TOKEN_VARIABLE}, for this command alone");
                    Kind::Invalid.because(format_args!("git has no credential for {home}"), hint)
                })?;
            (Some(user), password)
        }
    };
    Ok(Forge { service: forge.service.signed_in(user, token)?, ..forge })
}

/// The branch that the task was last pushed to, and the latest commit that was made for it.
pub(crate) fn last_push(repository: &Repository, task: &str) -> Option<(String, String)> {
    let mut memory = Memory::read(&place(repository, task, false)).ok()?;
    Some((memory.last?.1, memory.made.pop()?.commit))
}

/// On a team server many people share one agent's token.
fn claim(task: &str, user: &str) -> String {
    format!("It is for task {task}, of {user}.")
}

pub(crate) fn place(repository: &Repository, task: &str, in_place: bool) -> Place {
    let (home, checkout, deny) = (repository.home.path().into(), repository.root.clone(), repository.deny.clone());
    Place { home, task: task.into(), checkout, in_place, deny }
}

fn redactor(repository: &Repository, broker: Option<&Client>) -> Redactor {
    let services = Services::new(&repository.settings.services).secrets();
    repository
        .redactor(&Default::default())
        .with(services.into_iter().chain(broker.into_iter().flat_map(Client::secrets)))
}
