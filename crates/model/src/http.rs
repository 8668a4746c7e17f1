//! The HTTP client for one endpoint: certificates, proxy, headers and key.

use std::path::Path;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Method, NoProxy, Proxy, RequestBuilder, Url};

use crate::error::root_cause;
use crate::key::{Key, sensitive};
use crate::provider::{Provider, Target, http_url, variable};
use crate::{Endpoint, SetupError};

const LARGEST_CA_FILE: u64 = 4 << 20;

pub(crate) struct Http {
    client: Client,
    /// They go on after the key's header, so that the user's own win.
    headers: HeaderMap,
    secrets: Vec<String>,
    pub key: Key,
}

impl Http {
    pub async fn new(target: &Target, endpoint: &Endpoint) -> Result<Http, SetupError> {
        let proxy = endpoint.proxy.as_deref().map(|proxy| http_url(proxy, "proxy", "")).transpose()?;
        let passwords = proxy.iter().chain([&target.base]).filter_map(|url| url.password().map(String::from));
        let secrets = secret_values(endpoint).chain(passwords).collect();
        let headers = headers(target, endpoint)?;
        let key = Key::new(target.provider, endpoint).await?;
        Ok(Http { client: client(target, endpoint, proxy)?, headers, secrets, key })
    }

    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.client.request(method, url).headers(self.key.headers()).headers(self.headers.clone())
    }

    pub fn secrets(&self) -> Vec<String> {
        self.secrets.iter().chain(self.key.values().iter()).cloned().collect()
    }
}

fn client(target: &Target, endpoint: &Endpoint, proxy: Option<Url>) -> Result<Client, SetupError> {
    // It fails only when a provider is installed already.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but the provider that has takes minutes to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder()
        .user_agent(concat!("capstan/", env!("CARGO_PKG_VERSION")))
        // A redirect would carry the key and the code to an address that the user never named.
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(20));
    let mut tls = target.base.scheme() == "https";
    if target.is_loopback() {
        builder = builder.no_proxy();
    } else if let Some(proxy) = proxy {
        tls |= proxy.scheme() == "https";
        let wrong = |error| SetupError::Url { what: "proxy", path: "", why: root_cause(&error) };
        builder = builder.proxy(Proxy::all(proxy).map_err(wrong)?.no_proxy(NoProxy::from_env()));
    } else {
        let proxies = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"].into_iter().filter_map(variable);
        tls |= proxies.into_iter().any(|proxy| proxy.starts_with("https:"));
    }
    let own = endpoint.ca_file.as_deref().map(certificates).transpose()?.unwrap_or_default();
    // Reading the system's certificates takes longer than the rest of a start, and plain HTTP needs none.
    let builder = if tls { builder.tls_certs_merge(own) } else { builder.tls_certs_only(own) };
    builder.build().map_err(|error| SetupError::Tls(root_cause(&error)))
}

fn certificates(path: &Path) -> Result<Vec<Certificate>, SetupError> {
    let wrong = |why: String| SetupError::CaFile { path: path.into(), why };
    let bytes = capstan_text::read_named(path, LARGEST_CA_FILE).map_err(|error| wrong(error.to_string()))?;
    let pem = capstan_text::decode("ca_file", &bytes, None).map_err(|_| wrong("it is not text".into()))?;
    let found = Certificate::from_pem_bundle(pem.text.as_bytes()).map_err(|error| wrong(root_cause(&error)))?;
    if found.is_empty() { Err(wrong("it holds none".into())) } else { Ok(found) }
}

fn headers(target: &Target, endpoint: &Endpoint) -> Result<HeaderMap, SetupError> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if target.provider == Provider::Anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    for (name, value) in &endpoint.headers {
        let header = HeaderName::try_from(name.trim()).ok().zip(HeaderValue::from_str(value.trim()).ok());
        let (name, value) = header.ok_or_else(|| SetupError::Header(name.clone()))?;
        headers.insert(name, sensitive(value));
    }
    Ok(headers)
}

/// Only headers that look like credentials: redacting a value such as `production` would spoil every text.
fn secret_values(endpoint: &Endpoint) -> impl Iterator<Item = String> {
    let words = ["auth", "key", "token", "secret", "cookie", "password", "signature", "credential"];
    let secret = endpoint.headers.iter().filter(move |(name, _)| words.iter().any(|w| name.to_lowercase().contains(w)));
    secret.filter_map(|(_, value)| value.split_whitespace().last().map(String::from))
}
