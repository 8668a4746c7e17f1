//! Sets, lists and lifts the budgets of users and teams.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Name, page};
use crate::budgets::{Account, Budget, CAPS, Period, Scope};
use crate::http::Shared;
use crate::http::extract::{Body, Page, Paging, Path, Query};
use crate::http::guard::Caller;
use crate::problem::{Result, log};
use crate::users::Role;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBudget {
    /// Cached input counts a tenth.
    #[schema(maximum = 9007199254740991u64)]
    tokens: u64,
}

/// Every budget, with what is spent of it. For admins.
#[utoipa::path(get, path = "/api/v1/budgets", params(Paging), responses((status = 200, body = Page<Budget>)))]
pub async fn budgets(
    State(app): Shared,
    Extension(caller): Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Budget>>> {
    caller.require(Role::Admin)?;
    let budgets = app.service.with(move |service, store| {
        service.ledger.flush(store)?;
        let Page { items, next } = page(store, &CAPS, &paging)?;
        Ok(Page { items: items.into_iter().map(|cap| cap.with_spending(store)).collect::<Result<_>>()?, next })
    });
    budgets.await.map(Json)
}

/// Set a budget. What has been spent in this period already counts against it. For admins.
#[utoipa::path(put, path = "/api/v1/budgets/{scope}/{name}/{period}",
    params(("scope" = Scope, Path), ("name" = Name, Path), ("period" = Period, Path)),
    request_body = NewBudget, responses((status = 200, body = Budget)))]
pub async fn set_budget(
    State(app): Shared,
    Extension(caller): Caller,
    Path(account): Path<Account>,
    Body(NewBudget { tokens }): Body<NewBudget>,
) -> Result<Json<Budget>> {
    caller.require(Role::Admin)?;
    let budget =
        app.service.with(move |service, store| service.ledger.flush(store).and_then(|()| account.set(store, tokens)));
    let budget = budget.await?;
    log(format_args!("{} set {} to {tokens}", caller.name, budget.account));
    Ok(Json(budget))
}

/// Remove a budget. For admins.
#[utoipa::path(delete, path = "/api/v1/budgets/{scope}/{name}/{period}",
    params(("scope" = Scope, Path), ("name" = String, Path), ("period" = Period, Path)),
    responses((status = 204, description = "Removed")))]
pub async fn lift_budget(
    State(app): Shared,
    Extension(caller): Caller,
    Path(account): Path<Account>,
) -> Result<StatusCode> {
    caller.require(Role::Admin)?;
    let lifted = account.clone();
    app.service.with(move |_, store| lifted.lift(store)).await?;
    log(format_args!("{} removed {account}", caller.name));
    Ok(StatusCode::NO_CONTENT)
}
