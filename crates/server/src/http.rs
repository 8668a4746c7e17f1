//! The HTTP API: its routes and their description. A route needs a login unless it is in `open`.

mod actions;
mod admin;
mod audit;
mod description;
mod diff;
mod events;
mod extract;
mod guard;
mod idempotency;
mod lists;
mod oidc;
mod repos;
mod sign_in;
mod stats;
mod view;
mod webhook;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Extension, Json, Router};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::description::Description;
pub use self::extract::Words;
pub use self::guard::Shares;
pub use self::idempotency::{Key, sweep_keys};
pub use self::oidc::Oidc;
use crate::app::App;
use crate::problem::{Problem, Result};

type Shared = State<Arc<App>>;

pub fn router(app: &Arc<App>) -> Router {
    let open = OpenApiRouter::new()
        .routes(routes!(health))
        .routes(routes!(sign_in::ways, sign_in::sign_in))
        .routes(routes!(webhook::deliver));
    let commands = OpenApiRouter::new()
        .routes(routes!(actions::create))
        .routes(routes!(actions::approve))
        .routes(routes!(actions::deny))
        .routes(routes!(actions::message))
        .routes(routes!(actions::resume))
        .routes(routes!(actions::verdicts::cancel))
        .routes(routes!(actions::verdicts::undo))
        .routes(routes!(actions::verdicts::merge))
        .routes(routes!(actions::verdicts::discard))
        .route_layer(from_fn_with_state(app.clone(), idempotency::once));
    let slow_reads = OpenApiRouter::new()
        .routes(routes!(diff::diff))
        .routes(routes!(diff::patch))
        .routes(routes!(diff::render))
        .routes(routes!(audit::list))
        .routes(routes!(audit::export))
        .routes(routes!(audit::context))
        .routes(routes!(stats::stats))
        .routes(routes!(repos::mcp))
        .route_layer(from_fn_with_state(app.clone(), guard::take_turns));
    let private = OpenApiRouter::new()
        .merge(commands)
        .merge(slow_reads)
        .routes(routes!(lists::tasks))
        .routes(routes!(lists::approvals))
        .routes(routes!(view::task))
        .routes(routes!(events::events))
        .routes(routes!(repos::list))
        .routes(routes!(sign_in::me))
        .routes(routes!(sign_in::sign_out))
        .routes(routes!(admin::users, admin::add_user))
        .routes(routes!(admin::change_user))
        .routes(routes!(admin::tokens, admin::issue_token))
        .routes(routes!(admin::revoke_token))
        .routes(routes!(admin::budgets::budgets))
        .routes(routes!(admin::budgets::set_budget, admin::budgets::lift_budget))
        .routes(routes!(metrics))
        .routes(routes!(description::openapi))
        .route_layer(from_fn(guard::read_body))
        .route_layer(from_fn_with_state(app.clone(), guard::login));
    let (open, open_part) = open.route_layer(from_fn(guard::read_body)).split_for_parts();
    let (private, private_part) = private.split_for_parts();
    (open.merge(private))
        .route("/auth/oidc", get(oidc::leave))
        .route(oidc::CALLBACK, get(oidc::come_back))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route has no such method", "see the Allow header")
        })
        .fallback(async || Problem::absent("there is no such route", "/api/v1/openapi.json lists them"))
        .layer(from_fn_with_state(app.clone(), guard::every_request))
        .layer(Extension(Description::of(open_part, private_part)))
        .merge(crate::page::routes())
        .with_state(app.clone())
}

#[derive(Serialize, ToSchema)]
struct Health {
    ok: bool,
}

/// Liveness. It answers 503 while the server drains.
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = Health)))]
async fn health(State(app): Shared) -> Result<Json<Health>> {
    app.check_open()?;
    Ok(Json(Health { ok: true }))
}

/// Figures for Prometheus.
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String, content_type = "application/openmetrics-text")))]
async fn metrics(State(app): Shared) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], app.service.metrics.text())
}

impl App {
    pub(crate) fn check_open(&self) -> Result<()> {
        if self.draining.load(Ordering::Relaxed) {
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the server is shutting down", "try again soon"));
        }
        Ok(())
    }
}
