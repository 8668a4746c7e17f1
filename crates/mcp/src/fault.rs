//! The ways a request to a server can fail, told apart by whether it may have had an effect.

use std::error::Error;
use std::io;
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::transport::auth::AuthError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Fault {
    /// Nothing was sent or accepted, and a new try may work: after this wait, if the server named one.
    #[error("{0}")]
    Unreached(String, Option<Duration>),
    /// Nothing was sent or accepted, and trying again at once is of no use.
    #[error("{0}")]
    Barred(String),
    #[error("it did not answer within {} ms", .0.as_millis())]
    TimedOut(Duration),
    /// It was sent, and no answer came back.
    #[error("{0}")]
    Broken(String),
    /// The server answered with a protocol error.
    #[error("{0}")]
    Rejected(String),
}

impl Fault {
    pub fn may_have_run(&self) -> bool {
        matches!(self, Self::TimedOut(_) | Self::Broken(_))
    }

    pub fn signed_out(server: &str) -> Self {
        let name = shlex::try_quote(server).unwrap_or_default();
        Self::Barred(format!("it wants a sign-in; run `capstan mcp login {name}`, or check the token in its headers"))
    }

    pub fn of_service(server: &str, error: ServiceError) -> Self {
        match error {
            _ if error.is_authorization_required() || error.auth_challenge().is_some() => Self::signed_out(server),
            ServiceError::McpError(error) => Self::Rejected(error.message.into()),
            ServiceError::TransportSend(error) => Self::of_transport(&*error.error),
            ServiceError::TransportClosed => Self::Broken("the connection closed".into()),
            error => Self::Rejected(error.to_string()),
        }
    }

    pub fn of_transport(error: &(dyn Error + 'static)) -> Self {
        // A child that had already died never got the whole line.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return Self::Unreached("it no longer reads its input".into(), None);
        }
        match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::Client(error)) => Self::of_request(error),
            Some(StreamableHttpError::HttpStatus(error)) => Self::of_status(error.status, error.retry_after.as_deref()),
            Some(StreamableHttpError::Auth(error @ AuthError::TokenRefreshFailed(_))) => {
                Self::Unreached(error.to_string(), None)
            }
            Some(StreamableHttpError::Auth(error)) => Self::Barred(error.to_string()),
            _ => Self::Broken(root_cause(error).chars().take(300).collect()),
        }
    }

    pub fn of_request(error: &reqwest::Error) -> Self {
        if error.is_connect() {
            Self::Unreached(format!("cannot connect: {}", root_cause(error)), None)
        } else {
            Self::Broken(root_cause(error))
        }
    }

    pub fn of_status(status: u16, retry_after: Option<&str>) -> Self {
        let wait = retry_after.and_then(|seconds| seconds.trim().parse().ok()).map(Duration::from_secs);
        match status {
            429 => Self::Unreached("it is refusing requests as too many (HTTP 429)".into(), wait),
            _ => Self::Broken(format!("it answered HTTP {status}")),
        }
    }
}

/// The innermost message, which also leaves out a URL and any secret in it.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}
