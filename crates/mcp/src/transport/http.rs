//! Streamable HTTP, with the user's headers or with the token that `mcp login` stored.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use reqwest::redirect::{Attempt, Policy};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse,
};
use url::Host;

use super::tokens::Tokens;
use crate::address::Endpoint;
use crate::fault::root_cause;
use crate::server::Server;

type Outcome<T> = Result<T, StreamableHttpError<reqwest::Error>>;
type Headers = HashMap<HeaderName, HeaderValue>;

pub fn transport(server: &Server, endpoint: &Endpoint) -> Result<StreamableHttpClientTransport<Signed>, String> {
    let headers = endpoint.headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
    let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str())
        .custom_headers(headers)
        .max_concurrent_requests(server.concurrency() + 4);
    let tokens = (!endpoint.headers.contains_key(AUTHORIZATION))
        .then(|| Tokens::new(&server.setup.home, &endpoint.url, server.shared.clone()));
    Ok(StreamableHttpClientTransport::with_client(Signed { http: client(&endpoint.url)?, tokens }, config))
}

pub fn client(url: &Url) -> Result<reqwest::Client, String> {
    install_cryptography();
    // Any other redirect would carry headers to an address that the user never named, or turn a POST into a GET.
    let redirect = |attempt: Attempt| {
        let same = attempt.previous().iter().all(|from| from.origin() == attempt.url().origin());
        let keeps_method = matches!(attempt.status().as_u16(), 307 | 308);
        if same && keeps_method && attempt.previous().len() < 4 { attempt.follow() } else { attempt.stop() }
    };
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("capstan/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::custom(redirect))
        .connect_timeout(Duration::from_secs(10));
    if is_loopback(url) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            // Reading the system's certificates is slow, and they have no use here.
            builder = builder.tls_certs_only([]);
        }
    }
    builder.build().map_err(|error| root_cause(&error))
}

#[allow(deprecated, reason = "the provider that replaces ring takes minutes to build")]
pub fn install_cryptography() {
    // It fails only when a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// The SDK's own signing client refreshes once for every request that was refused, and each refresh can void the
/// token that the one before it got.
#[derive(Clone)]
pub struct Signed {
    http: reqwest::Client,
    tokens: Option<Tokens>,
}

impl Signed {
    async fn signed<T, F: Future<Output = Outcome<T>>>(&self, send: impl Fn(Option<String>) -> F) -> Outcome<T> {
        let Some(tokens) = &self.tokens else { return send(None).await };
        let token = tokens.current().await?;
        let mut outcome = send(token.clone()).await;
        if let Some(refused) = token.filter(|_| matches!(outcome, Err(StreamableHttpError::AuthRequired(_))))
            && let Some(renewed) = tokens.renew(refused).await?
        {
            outcome = send(Some(renewed)).await;
        }
        if let Some(challenge) = outcome.as_ref().err().and_then(StreamableHttpError::auth_challenge) {
            tokens.note_challenge(challenge);
        }
        outcome
    }
}

impl StreamableHttpClient for Signed {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        self.signed(|token| {
            self.http.post_message(uri.clone(), message.clone(), session.clone(), token, headers.clone())
        })
        .await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.signed(|token| self.http.delete_session(uri.clone(), session.clone(), token, headers.clone())).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<BoxStream<'static, Result<sse_stream::Sse, sse_stream::Error>>> {
        self.signed(|token| {
            self.http.get_stream(uri.clone(), session.clone(), last_event.clone(), token, headers.clone())
        })
        .await
    }
}
