//! Talks to a broker: as an agent, which can only ask, or as a person, who answers.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use capstan_company::{Method, Service, ServiceKind, Url};
use capstan_settings::{BrokerSettings, ServiceSettings};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::action::{Filing, Redemption, check_pack};
use crate::users::PERSONAL;
use crate::{Action, Done, Error, Kind, Offer, Request, Result, Standing};

/// How the line starts that tells where to approve.
pub const WAITING: &str = "Waiting for a person to approve it";
const TOKEN_VARIABLE: &str = "CAPSTAN_BROKER_TOKEN";
const USUAL_WAIT: u64 = 600;
const LOOK_AGAIN: Duration = Duration::from_millis(500);
/// The broker's first fetch of a large repository comes before its answer.
const SILENCE: Duration = Duration::from_secs(1_800);

#[derive(Clone)]
pub struct Client {
    service: Service,
    personal: Option<String>,
    wait: Duration,
}

impl Client {
    /// With the agent's token. `None` if no broker is set. Nothing is read or sent yet.
    pub fn of_agent(settings: &BrokerSettings) -> Result<Option<Self>> {
        let named = std::env::var("CAPSTAN_BROKER_URL").ok().filter(|url| !url.trim().is_empty());
        named.as_ref().or(settings.url.as_ref()).map(|url| Self::at(url, settings)).transpose()
    }

    pub fn at(url: &str, settings: &BrokerSettings) -> Result<Self> {
        let is_private = |url: &Url| match url.scheme() {
            "http" => matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")),
            scheme => scheme == "https",
        };
        let Some(url) = Url::parse(url.trim()).ok().filter(|url| is_private(url) && url.password().is_none()) else {
            let hint = "write it as in https://broker.example.com; plain http is only for this machine";
            return Err(Kind::Invalid.because("the broker's address is not one to send a token to", hint));
        };
        let service = ServiceSettings {
            // A kind whose API lies at its own address. Only the token and the connection are taken from it.
            kind: Some(ServiceKind::Jenkins),
            url: Some(url.to_string()),
            token_env: settings.token_file.is_none().then(|| TOKEN_VARIABLE.into()),
            token_file: settings.token_file.clone(),
            ca_file: settings.ca_file.clone(),
            ..ServiceSettings::default()
        };
        let wait = Duration::from_secs(settings.wait_seconds.unwrap_or(USUAL_WAIT));
        Ok(Self { service: Service::new("broker", service)?, personal: None, wait })
    }

    pub fn as_person(self, token: String) -> Self {
        Self { personal: Some(token), ..self }
    }

    pub fn url(&self) -> Url {
        self.service.link(&[])
    }

    pub fn secrets(&self) -> Vec<String> {
        self.service.secrets()
    }

    /// `repository` is a git remote, or a repository's name at the broker.
    pub async fn offer(&self, repository: &str) -> Result<Offer> {
        let mut url = self.service.url(&["v1", "offer"]);
        url.query_pairs_mut().append_pair("repository", &capstan_workspace::without_login(repository));
        self.send(Method::GET, url, None::<&()>, false).await
    }

    pub async fn file(&self, action: Action, claims: Vec<String>, pack: &[u8]) -> Result<Request> {
        check_pack(pack.len())?;
        self.post(&["requests"], &Filing { action, claims, pack: BASE64_STANDARD.encode(pack) }, false).await
    }

    /// Files a request, tells where to approve it, waits for that, and has it carried out.
    pub async fn obtain(
        &self,
        action: Action,
        claims: Vec<String>,
        pack: &[u8],
        tell: &(dyn Fn(&str) + Sync),
    ) -> Result<Done> {
        let (mut request, began) = (self.file(action.clone(), claims, pack).await?, Instant::now());
        let (id, link) = (request.id.clone(), request.link.clone());
        let way = format!("at {link} or with `capstan broker approve {id}`");
        if request.standing == Standing::Waiting {
            tell(&format!("{WAITING} {way}"));
        }
        while request.standing == Standing::Waiting && began.elapsed() < self.wait {
            tokio::time::sleep(LOOK_AGAIN).await;
            request = self.request(&id).await?;
        }
        match request.standing {
            Standing::Approved { approval } => {
                let done = self.post(&["perform"], &Redemption { action, approval }, true).await;
                done.map_err(|error| error.kind.of(format_args!("{error}\nThe broker's record is at {link}")))
            }
            Standing::Waiting => {
                let hint = format!("a person approves it {way}; then ask for the same again");
                Err(Kind::Refused.because("nobody has approved it yet, and nothing was done", hint))
            }
            other => Err(Kind::Refused.because(other, format_args!("see {link}"))),
        }
    }

    pub async fn request(&self, id: &str) -> Result<Request> {
        self.send(Method::GET, self.service.url(&["v1", "requests", id]), None::<&()>, false).await
    }

    pub async fn waiting(&self) -> Result<Vec<Request>> {
        self.send(Method::GET, self.service.url(&["v1", "requests"]), None::<&()>, false).await
    }

    pub async fn approve(&self, id: &str) -> Result<Request> {
        self.post(&["requests", id, "approve"], &json!({}), true).await
    }

    pub async fn deny(&self, id: &str, why: &str) -> Result<Request> {
        self.post(&["requests", id, "deny"], &json!({"why": why}), false).await
    }

    async fn post<T: DeserializeOwned>(&self, path: &[&str], body: &impl Serialize, acts: bool) -> Result<T> {
        self.send(Method::POST, self.service.url(&[&["v1"], path].concat()), Some(body), acts).await
    }

    /// Once, and through no redirect. If it `acts`, a lost answer leaves its outcome unknown.
    async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        url: Url,
        body: Option<&impl Serialize>,
        acts: bool,
    ) -> Result<T> {
        let lost = |sent: bool, why: &dyn std::fmt::Display| {
            let cause = format!("the broker at {} gave no answer: {why}", self.url());
            match acts && sent {
                true => Kind::Unknown.because(cause, "it may have happened: look before asking again"),
                false => Kind::Failed.because(cause, "nothing was done; check that it runs, and broker.url"),
            }
        };
        let broken = |error: reqwest::Error| lost(!error.is_connect(), &self.service.broken(error).cause);
        let mut request = self.service.bare_client(SILENCE)?.request(method, url).bearer_auth(self.token().await?);
        if let Some(body) = body {
            request = request.json(body);
        }
        let response = request.send().await.map_err(broken)?;
        let (status, bytes) =
            (response.status(), self.service.body(response).await.map_err(|error| lost(true, &error.cause))?);
        let foreign = |_| lost(true, &format_args!("something else answered, with {status}"));
        if status.is_success() {
            return serde_json::from_slice(&bytes).map_err(foreign);
        }
        Err(serde_json::from_slice::<Error>(&bytes).map_err(foreign)?)
    }

    async fn token(&self) -> Result<String> {
        if let Some(token) = &self.personal {
            return Ok(token.clone());
        }
        let hint = format!("put a token from `capstan broker user add NAME --role agent` in {TOKEN_VARIABLE}");
        match self.service.token().await.map_err(|error| Kind::Invalid.because(error.cause, &hint))? {
            Some(token) if !token.starts_with(PERSONAL) => Ok(token),
            _ => Err(Kind::Invalid.because("the agent was given a person's broker token: have it replaced", hint)),
        }
    }
}
