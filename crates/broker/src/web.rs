//! The broker's HTTP side: an API for agents and the command line, and a page for people.

mod page;

use std::sync::Arc;

use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use tokio::net::TcpListener;

use crate::action::{Filing, Redemption};
use crate::{Broker, Done, Error, Kind, MOST_PACK_BYTES, Offer, Request, Result, User};

/// The largest review, with every byte escaped.
const LARGEST_WITHOUT_PACK: usize = 16 << 20;

type Shared = State<Arc<Broker>>;
type Body<T> = std::result::Result<Json<T>, JsonRejection>;

impl Broker {
    /// Once `stop` resolves, finishes the requests under way.
    pub async fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> std::io::Result<()> {
        let routes = Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/v1/offer", get(offer))
            .route("/v1/requests", get(waiting).post(file).layer(DefaultBodyLimit::max(MOST_PACK_BYTES / 2 * 3)))
            .route("/v1/requests/{id}", get(request))
            .route("/v1/requests/{id}/approve", post(approve))
            .route("/v1/requests/{id}/deny", post(deny))
            .route("/v1/perform", post(perform))
            .route("/", get(page::list))
            .route("/requests/{id}", get(page::show).post(page::answer))
            .layer(DefaultBodyLimit::max(LARGEST_WITHOUT_PACK))
            .layer(axum::middleware::map_response(guarded));
        axum::serve(listener, routes.with_state(self)).with_graceful_shutdown(stop).await
    }
}

async fn guarded(mut response: Response) -> Response {
    let policy = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'";
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn credential<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, rest) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then_some(rest.trim())
}

fn password(headers: &HeaderMap) -> Option<String> {
    let login = String::from_utf8(BASE64_STANDARD.decode(credential(headers, "Basic")?).ok()?).ok()?;
    Some(login.rsplit_once(':')?.1.into())
}

/// The API takes only a bearer token, which no browser sends by itself. This runs before a body is read.
impl FromRequestParts<Arc<Broker>> for User {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, broker: &Arc<Broker>) -> Result<Self> {
        broker.authenticate(credential(&parts.headers, "Bearer"))
    }
}

impl Kind {
    fn status(self) -> StatusCode {
        match self {
            Self::Invalid => StatusCode::BAD_REQUEST,
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Refused => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Failed | Self::Unknown => StatusCode::BAD_GATEWAY,
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.kind.status(), Json(self)).into_response()
    }
}

fn parsed<T>(body: Body<T>) -> Result<T> {
    body.map(|body| body.0).map_err(|error| Kind::Invalid.because(error.body_text(), "send what docs/broker.md lists"))
}

#[derive(Deserialize)]
struct Wanted {
    repository: String,
}

#[derive(Deserialize)]
struct Denial {
    #[serde(default)]
    why: String,
}

async fn offer(State(broker): Shared, user: User, Query(wanted): Query<Wanted>) -> Result<Json<Offer>> {
    broker.offer(&user, &wanted.repository).await.map(Json)
}

async fn waiting(State(broker): Shared, user: User) -> Result<Json<Vec<Request>>> {
    broker.waiting(&user).map(Json)
}

async fn file(State(broker): Shared, user: User, body: Body<Filing>) -> Result<Json<Request>> {
    broker.file(&user, parsed(body)?).await.map(Json)
}

async fn request(State(broker): Shared, user: User, Path(id): Path<String>) -> Result<Json<Request>> {
    broker.request(&user, &id).map(Json)
}

async fn approve(State(broker): Shared, user: User, Path(id): Path<String>) -> Result<Json<Request>> {
    broker.approve(&user, &id).await.map(Json)
}

async fn deny(State(broker): Shared, user: User, Path(id): Path<String>, body: Body<Denial>) -> Result<Json<Request>> {
    broker.deny(&user, &id, &parsed(body)?.why).map(Json)
}

async fn perform(State(broker): Shared, user: User, body: Body<Redemption>) -> Result<Json<Done>> {
    broker.redeem(&user, parsed(body)?).await.map(Json)
}
