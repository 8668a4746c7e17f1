//! A request's life: filed, approved or denied by a person, and carried out at most once.

mod plan;
mod requests;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::json;

pub use self::plan::Offer;
use crate::action::{Filing, Redemption, check_pack, shortened};
use crate::config::Config;
use crate::signing::{Key, now, random_hex};
use crate::{Action, Approval, Done, Kind, Ledger, Request, Result, Role, Standing, User};

const MOST_OPEN: usize = 100;
const MOST_CLAIMS: usize = 20;
const USED: &str = "used";

pub struct Broker {
    config: Config,
    /// Where people reach it.
    url: String,
    pub(crate) key: Key,
    ledger: Mutex<Ledger>,
    /// When an unknown token was last audited.
    stranger: AtomicU64,
}

impl Broker {
    /// Reads `broker.toml` in `folder`, which is absolute, and checks that each token is there.
    pub async fn open(folder: &Path, listening_at: String) -> Result<Arc<Self>> {
        let config = Config::read(folder).await?;
        let mut ledger = Ledger::open(folder)?;
        ledger.note("started", "", None, json!({"repositories": config.repositories.keys().collect::<Vec<_>>()}))?;
        let url = config.url.clone().unwrap_or(listening_at);
        Ok(Arc::new(Self { config, url, key: Key::new()?, ledger: ledger.into(), stranger: AtomicU64::new(0) }))
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn authenticate(&self, token: Option<&str>) -> Result<User> {
        if let Some(token) = token {
            if let Some(user) = self.ledger().holder(token)? {
                return Ok(user);
            }
            // One a minute, so that nobody fills the disk without a token.
            if self.stranger.swap(now() / 60, Ordering::Relaxed) != now() / 60 {
                self.ledger().note("unknown_token", "", None, json!({}))?;
            }
        }
        let hint = "its operator makes one with `capstan broker user add NAME --role ROLE`";
        Err(Kind::Unauthenticated.because("the broker does not know this token", hint))
    }

    /// Asking again for the same thing finds the request that is still open.
    pub(crate) async fn file(&self, user: &User, filing: Filing) -> Result<Request> {
        let Filing { action, claims, pack } = filing;
        let prepared = async {
            // Base64 may end in two marks of padding.
            check_pack((pack.len() / 4 * 3).saturating_sub(2))?;
            let plan = self.plan(user, &action)?;
            if let Some(same) = self.same_or_room(&self.ledger(), user, &action, &plan)? {
                return Ok(same);
            }
            let changes = self.prepare(user, &action, pack).await?;
            self.enter(user, action, plan, claims, changes)
        };
        self.audited(user, None, prepared.await)
    }

    /// The user's open request for the same thing. If there is none, there must be room for another.
    fn same_or_room(&self, ledger: &Ledger, user: &User, action: &Action, plan: &str) -> Result<Option<Request>> {
        let open: Vec<Request> = self.open_in(ledger)?.into_iter().filter(|it| it.requester == user.name).collect();
        let is_full = open.len() >= MOST_OPEN;
        match open.into_iter().find(|it| it.action == *action && it.plan == plan) {
            None if is_full => {
                let cause = format!("{} has {MOST_OPEN} open requests", user.name);
                Err(Kind::Refused.because(cause, "approve or deny some, or let them expire"))
            }
            same => Ok(same),
        }
    }

    fn enter(
        &self,
        user: &User,
        action: Action,
        plan: String,
        claims: Vec<String>,
        changes: String,
    ) -> Result<Request> {
        let mut ledger = self.ledger();
        if let Some(same) = self.same_or_room(&ledger, user, &action, &plan)? {
            return Ok(same);
        }
        let id = random_hex(12)?;
        let request = Request {
            link: format!("{}/requests/{id}", self.url),
            id,
            requester: user.name.clone(),
            direct: user.role != Role::Agent,
            action,
            plan,
            claims: claims.iter().take(MOST_CLAIMS).map(|it| shortened(it).replace(char::is_control, " ")).collect(),
            changes: String::new(),
            expires: now() + self.config.request_seconds,
            standing: Standing::Waiting,
        };
        let detail = json!({"action": request.action, "plan": request.plan, "claims": request.claims});
        ledger.note("requested", &user.name, Some(&request.id), detail)?;
        requests::keep(&ledger, &request, Some(&changes))?;
        Ok(request)
    }

    pub(crate) async fn approve(self: &Arc<Self>, user: &User, id: &str) -> Result<Request> {
        let approved = self.decide(user, id, "approved", |request| {
            self.may_approve(user, request)?;
            let (digest, expires) = (digest(&request.action, &request.plan)?, now() + self.config.approval_seconds);
            Ok(Standing::Approved { approval: self.key.approve(id, digest, &user.name, expires) })
        });
        let request = self.audited(user, Some(id), approved)?;
        if let (true, Standing::Approved { approval }) = (request.direct, &request.standing) {
            self.carry_out(user, &request.action, approval).await?;
        }
        self.request(user, id)
    }

    pub(crate) fn deny(&self, user: &User, id: &str, why: &str) -> Result<Request> {
        let denial = Standing::Denied { by: user.name.clone(), why: shortened(why.trim()) };
        self.audited(user, Some(id), self.decide(user, id, "denied", |_| Ok(denial)))
    }

    fn decide(
        &self,
        user: &User,
        id: &str,
        event: &str,
        verdict: impl FnOnce(&Request) -> Result<Standing>,
    ) -> Result<Request> {
        if user.role == Role::Agent {
            return Err(Kind::Refused.because("an agent can only ask", "a person answers, with their own token"));
        }
        let mut ledger = self.ledger();
        let mut request = self.find(&ledger, user, id)?;
        // A denial can still stop what was approved and has not begun.
        let revokes = event == "denied" && matches!(request.standing, Standing::Approved { .. });
        if request.standing != Standing::Waiting && !revokes {
            let cause = format!("request {id} waits for no answer. {}", request.standing);
            return Err(Kind::Refused.because(cause, "ask anew if it is still wanted"));
        }
        request.standing = verdict(&request)?;
        ledger.note(event, &user.name, Some(id), json!({"outcome": request.standing.to_string()}))?;
        requests::keep(&ledger, &request, None)?;
        Ok(request)
    }

    pub(crate) fn may_approve(&self, user: &User, request: &Request) -> Result<()> {
        self.config.repository(user, &request.action.repository)?;
        let cause = match user.role {
            Role::Agent => "an agent can only ask",
            _ if !request.action.act.is_production() => return Ok(()),
            Role::Developer => "production needs the approver role",
            Role::Approver if user.name == request.requester => "nobody approves their own request for production",
            Role::Approver => return Ok(()),
        };
        Err(Kind::Refused.because(cause, format_args!("send {} to an approver", request.link)))
    }

    /// An agent uses the approval that its request was given.
    pub(crate) async fn redeem(self: &Arc<Self>, user: &User, redemption: Redemption) -> Result<Done> {
        self.carry_out(user, &redemption.action, &redemption.approval).await
    }

    async fn carry_out(self: &Arc<Self>, user: &User, action: &Action, approval: &Approval) -> Result<Done> {
        let mut request = self.audited(user, Some(&approval.request), self.spend(user, action, approval))?;
        let (broker, user) = (self.clone(), user.clone());
        // Apart from the connection, so that a client that hangs up cannot leave it half done.
        tokio::spawn(async move {
            let outcome = broker.perform(&user, &request.action).await;
            let event = if outcome.is_ok() { "done" } else { "failed" };
            request.standing = match outcome.clone() {
                Ok(done) => Standing::Done { done },
                Err(error) => Standing::Failed { error },
            };
            let mut ledger = broker.ledger();
            let noted =
                ledger.note(event, &user.name, Some(&request.id), json!({"outcome": request.standing.to_string()}));
            noted.and_then(|()| requests::keep(&ledger, &request, None)).map_err(|error| Kind::Unknown.of(error))?;
            outcome
        })
        .await?
    }

    /// Checks an approval and uses it up. That is on disk before anything is done.
    fn spend(&self, user: &User, action: &Action, approval: &Approval) -> Result<Request> {
        let refuse = |cause: &str| Kind::Refused.because(cause, "ask again, and have a person approve it");
        let mut ledger = self.ledger();
        if ledger.store().get(USED, &approval.request)?.is_some() {
            return Err(refuse("the approval has been used"));
        } else if !self.key.made(approval) {
            return Err(refuse("the approval was not signed by this broker since it started"));
        } else if approval.expires <= now() {
            return Err(refuse("the approval has expired"));
        } else if approval.digest != digest(action, &self.plan(user, action)?)? {
            return Err(refuse("the approval is for other arguments"));
        }
        let mut request = self.find(&ledger, user, &approval.request)?;
        let approver = ledger.user(&approval.approver)?.ok_or_else(|| refuse("its approver has been removed"))?;
        self.may_approve(&approver, &request)?;
        if user.name != *if request.direct { &approver.name } else { &request.requester } {
            return Err(refuse("the approval is for another requester"));
        } else if !matches!(request.standing, Standing::Approved { .. }) {
            return Err(refuse("the approval has been withdrawn"));
        } else if !ledger.store().put_new(USED, &request.id, "")? {
            return Err(refuse("the approval has been used"));
        }
        request.standing = Standing::Acting;
        let detail = json!({"approver": approver.name, "digest": approval.digest});
        ledger.note("acting", &user.name, Some(&request.id), detail)?;
        requests::keep(&ledger, &request, None)?;
        Ok(request)
    }

    fn audited<T>(&self, user: &User, request: Option<&str>, result: Result<T>) -> Result<T> {
        result.or_else(|error| {
            let request = request.map(shortened);
            self.ledger().note("refused", &user.name, request.as_deref(), json!({"outcome": error.message}))?;
            Err(error)
        })
    }
}

fn digest(action: &Action, plan: &str) -> Result<String> {
    Ok(blake3::hash(&serde_json::to_vec(&(action, plan))?).to_string())
}
