//! The HTTP client for the sign-in provider and the trace collector, whose libraries bring none.

use std::io;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{Request, Response};
use capstan_host::Failure;
use opentelemetry_http::HttpError;

const LARGEST_ANSWER: usize = 4 << 20;

#[derive(Clone, Debug)]
pub struct Outbound {
    client: reqwest::Client,
    runtime: tokio::runtime::Handle,
}

impl Outbound {
    pub fn new() -> capstan_host::Result<Self> {
        // It fails only when a provider is installed already.
        #[allow(deprecated, reason = "the provider with post-quantum key exchange takes minutes to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect would carry a secret to an address that nobody named.
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let client = builder.timeout(Duration::from_secs(10)).build();
        let client = client.map_err(|error| Failure::new(format!("{error}\n hint: install the CA certificates")))?;
        Ok(Self { client, runtime: tokio::runtime::Handle::current() })
    }

    /// Works from any thread.
    pub async fn send<B: Into<reqwest::Body>>(self, request: Request<B>) -> io::Result<Response<Vec<u8>>> {
        let request = reqwest::Request::try_from(request).map_err(io::Error::other)?;
        let sent = self.runtime.spawn(async move {
            let mut answer = self.client.execute(request).await.map_err(io::Error::other)?;
            let mut response = Response::new(Vec::new());
            (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
            while let Some(chunk) = answer.chunk().await.map_err(io::Error::other)? {
                response.body_mut().extend_from_slice(&chunk);
                if response.body().len() > LARGEST_ANSWER {
                    return Err(io::Error::other("its answer is over 4 MiB"));
                }
            }
            Ok(response)
        });
        sent.await?
    }
}

#[async_trait::async_trait]
impl opentelemetry_http::HttpClient for Outbound {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        Ok(self.clone().send(request).await?.map(Bytes::from))
    }
}
