//! The one HTTP client for company systems: who gets the token, what is sent again, and which redirects are followed.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Certificate, Client, Method, Response, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::refusal::{Refusal, header};
use crate::{Error, ErrorKind, Result, Service, token};

const CONNECTING: Duration = Duration::from_secs(15);
const SILENCE: Duration = Duration::from_secs(60);
const WHOLE_REPLY: Duration = Duration::from_secs(180);
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const RETRIES: u32 = 2;
const MOST_REDIRECTS: usize = 8;
const LARGEST_REPLY: usize = 64 << 20;
const JSON: &str = "application/json";

struct Request<'a> {
    method: Method,
    url: Url,
    accept: &'a str,
    body: Option<&'a Value>,
}

impl Service {
    pub async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        Ok(self.send(Method::GET, url, None).await?.0)
    }

    /// Sends JSON and reads JSON; an empty reply reads as `null`. A write goes again only after a refusal that shows
    /// it was not done: a rate limit, or a token that has been renewed since.
    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        url: Url,
        body: Option<&Value>,
    ) -> Result<(T, HeaderMap)> {
        let response = self.exchange(Request { method, url, accept: JSON, body }).await?;
        let (headers, path) = (response.headers().clone(), response.url().path().to_owned());
        let bytes = self.body(response).await?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        match serde_json::from_slice(if bytes.is_empty() { b"null" } else { bytes }) {
            Ok(value) => Ok((value, headers)),
            Err(_) if bytes.starts_with(b"<") => Err(self.sign_in_page()),
            Err(error) => {
                let what =
                    if bytes.is_empty() { "nothing".into() } else { format!("something else than its API ({error})") };
                let hint = format!("check the url and kind of services.{}, then try again", self.name());
                Err(self.error(ErrorKind::Lost, format_args!("answered {path} with {what}"), hint))
            }
        }
    }

    /// A reply that is no JSON, such as a log or a patch, before its body is read.
    pub(crate) async fn open(&self, url: Url, accept: &str) -> Result<Response> {
        let response = self.exchange(Request { method: Method::GET, url, accept, body: None }).await?;
        let is_page = header(response.headers(), CONTENT_TYPE.as_str()).is_some_and(|it| it.starts_with("text/html"));
        if is_page { Err(self.sign_in_page()) } else { Ok(response) }
    }

    /// Within limits of size and time.
    pub async fn body(&self, mut response: Response) -> Result<Vec<u8>> {
        let (mut bytes, began) = (Vec::new(), Instant::now());
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broken(error))? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > LARGEST_REPLY || began.elapsed() > WHOLE_REPLY {
                let what = format_args!("sent more than {} MiB, or took over 3 minutes", LARGEST_REPLY >> 20);
                return Err(self.error(ErrorKind::Lost, what, "open it in a browser"));
            }
        }
        Ok(bytes)
    }

    /// A successful response, after any retries.
    async fn exchange(&self, request: Request<'_>) -> Result<Response> {
        let limited_until = || self.0.limited_until.lock().unwrap_or_else(PoisonError::into_inner);
        let left = limited_until().and_then(|until| until.checked_duration_since(Instant::now()));
        if let Some(left) = left {
            return Err(self.rate_limited(left));
        }
        let (mut token, mut tries) = (self.token().await?, 0);
        loop {
            let (last, pause) = (tries == RETRIES, FIRST_PAUSE * 4_u32.pow(tries));
            let repeatable = request.method == Method::GET && !last;
            tries += 1;
            let refusal = match self.follow(&request, token.as_deref()).await? {
                Ok(response) if Refusal::is_absent(&response) => return Ok(response),
                Ok(response) => Refusal::read(self, response).await,
                Err(error) if repeatable && !error.is_timeout() => {
                    tokio::time::sleep(pause).await;
                    continue;
                }
                Err(error) => return Err(self.broken(error)),
            };
            match (refusal.rate_limit(self.kind()), refusal.status.as_u16()) {
                (Some(wait), _) if last || wait > LONGEST_WAIT => {
                    *limited_until() = Some(Instant::now() + wait);
                    return Err(self.rate_limited(wait));
                }
                (Some(wait), _) => tokio::time::sleep(wait.max(pause)).await,
                (None, 500 | 502..=504) if repeatable && refusal.named_wait() <= Some(LONGEST_WAIT) => {
                    tokio::time::sleep(refusal.named_wait().unwrap_or(pause)).await;
                }
                (None, 401) if !last && token.is_some() => match self.token_other_than(token.as_deref()).await? {
                    renewed if renewed != token => token = renewed,
                    _ => return Err(refusal.explain(self, true)),
                },
                _ => return Err(refusal.explain(self, token.is_some())),
            }
        }
    }

    /// One try, through its redirects. Once it has left the API's origin, it goes on without the token.
    async fn follow(&self, request: &Request<'_>, mut token: Option<&str>) -> Result<reqwest::Result<Response>> {
        let mut url = request.url.clone();
        for _ in 0..=MOST_REDIRECTS {
            token = token.filter(|_| self.is_own(&url));
            let response = match self.once(request, &url, token)?.send().await {
                Ok(response) if matches!(response.status().as_u16(), 301..=303 | 307 | 308) => response,
                other => return Ok(other),
            };
            let next = header(response.headers(), LOCATION.as_str()).and_then(|location| url.join(location).ok());
            let Some(next) = next else { return Ok(Ok(response)) };
            let keeps_method = matches!(response.status().as_u16(), 307 | 308) && self.is_own(&next);
            if request.method != Method::GET && !keeps_method {
                // Some services answer a write that they have done with the address of its result.
                let done = matches!(response.status(), StatusCode::FOUND | StatusCode::SEE_OTHER);
                return Err(self.moved(if done { ErrorKind::Lost } else { ErrorKind::Unavailable }, &next));
            }
            if next.scheme() != "https" && (url.scheme(), next.scheme()) != ("http", "http") {
                return Err(self.moved(ErrorKind::Unavailable, &next));
            }
            url = next;
        }
        Err(self.error(ErrorKind::Unavailable, "redirects in a circle", self.check_sign_in()))
    }

    fn once(&self, request: &Request<'_>, url: &Url, token: Option<&str>) -> Result<reqwest::RequestBuilder> {
        let secure = url.scheme() == "https";
        let client = self.0.clients[usize::from(secure)].get_or_init(|| self.client(secure, SILENCE)).clone()?;
        let mut builder = client.request(request.method.clone(), url.clone()).header(ACCEPT, request.accept);
        if let Some(mut value) =
            token.and_then(|it| HeaderValue::try_from(token::authorization(self.settings(), it)).ok())
        {
            value.set_sensitive(true);
            builder = builder.header(AUTHORIZATION, value);
        }
        Ok(match request.body {
            Some(body) => builder.json(body),
            None => builder,
        })
    }

    /// The API's origin, or its move from HTTP to HTTPS.
    fn is_own(&self, url: &Url) -> bool {
        let api = &self.0.api;
        let upgraded = url.scheme() == "https" && url.host() == api.host() && url.port().or(api.port()).is_none();
        url.origin() == api.origin() || upgraded
    }

    /// For a caller with a protocol of its own: it follows no redirect, and adds no token.
    pub fn bare_client(&self, silence: Duration) -> Result<Client> {
        let secure = self.0.api.scheme() == "https";
        self.0.clients[usize::from(secure)].get_or_init(|| self.client(secure, silence)).clone()
    }

    fn client(&self, secure: bool, silence: Duration) -> Result<Client> {
        // It fails only when a provider is installed already.
        #[allow(deprecated, reason = "the provider with post-quantum key exchange takes minutes to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("capstan/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECTING)
            .read_timeout(silence);
        if matches!(self.0.api.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            builder = builder.no_proxy();
        }
        let builder = if secure { builder.tls_certs_merge(self.certificates()?) } else { builder.tls_certs_only([]) };
        builder.build().map_err(|error| self.broken(error))
    }

    fn certificates(&self) -> Result<Vec<Certificate>> {
        let Some(path) = &self.settings().ca_file else { return Ok(Vec::new()) };
        let wrong = |why: &dyn std::fmt::Display| {
            let hint = format!("set services.{}.ca_file to certificates in PEM form", self.name());
            Error::unavailable(format!("cannot use {}: {why}", path.display()), hint)
        };
        let bytes = capstan_text::read_named(path, 4 << 20).map_err(|error| wrong(&error))?;
        let pem = capstan_text::decode("it", &bytes, None).map_err(|error| wrong(&error))?;
        let found = Certificate::from_pem_bundle(pem.text.as_bytes()).ok().filter(|found| !found.is_empty());
        found.ok_or_else(|| wrong(&"it holds no certificate"))
    }
}
