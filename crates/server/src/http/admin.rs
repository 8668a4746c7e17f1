//! Users and their tokens.

pub mod budgets;

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use capstan_store::Store;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use super::extract::{Body, List, Page, Paging, Path, Query};
use super::guard::Caller;
use crate::problem::{Problem, Result, log};
use crate::table::Table;
use crate::tokens::{Issued, Token};
use crate::users::{Role, USERS, User};

#[derive(Deserialize, ToSchema)]
#[schema(pattern = "^[0-9A-Za-zÀ-ԯぁ-ヺ一-鿿가-힣][0-9A-Za-zÀ-ԯぁ-ヺ一-鿿가-힣._@-]*$", max_length = 64)]
pub struct Name(String);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewUser {
    name: Name,
    role: Role,
    team: Option<Name>,
    #[schema(pattern = r"^[^\x00-\x20\x7f-\x9f]*@[^\x00-\x20\x7f-\x9f]*$", max_length = 254)]
    email: Option<String>,
    /// Without it, every repository that is not restricted.
    repos: Option<Vec<Name>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    role: Role,
    team: Option<Name>,
    #[schema(pattern = r"^[^\x00-\x20\x7f-\x9f]*@[^\x00-\x20\x7f-\x9f]*$", max_length = 254)]
    email: Option<String>,
    repos: Option<Vec<Name>>,
    disabled: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub struct Added {
    user: User,
    /// It is never shown again.
    token: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    #[schema(max_length = 200)]
    label: Option<String>,
    /// Without it, the token lasts until it is revoked.
    #[schema(maximum = 65535)]
    days: Option<u16>,
}

impl Change {
    fn user(self, name: String) -> User {
        let Self { role, team, email, repos, disabled } = self;
        let repos = repos.map(|repos| repos.into_iter().map(|name| name.0).collect());
        User { name, role, team: team.map(|name| name.0), email, repos, disabled: disabled == Some(true) }
    }
}

fn page<T: Serialize + DeserializeOwned>(store: &Store, table: &Table<T>, paging: &Paging) -> Result<Page<T>> {
    let limit = paging.limit()?;
    let rows = table.scan(store, "", paging.after().as_deref(), limit + 1)?;
    let next = (rows.len() > limit).then(|| rows[limit - 1].0.clone());
    Ok(Page { items: rows.into_iter().take(limit).map(|(_, item)| item).collect(), next })
}

/// The caller, or for an admin anyone.
fn holder(store: &Store, caller: &User, name: &str) -> Result<User> {
    if name.to_lowercase() != caller.name.to_lowercase() {
        caller.require(Role::Admin)?;
    }
    User::named(store, name)
}

/// Users, by name. For admins.
#[utoipa::path(get, path = "/api/v1/users", params(Paging), responses((status = 200, body = Page<User>)))]
pub async fn users(
    State(app): Shared,
    Extension(caller): Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<User>>> {
    caller.require(Role::Admin)?;
    app.service.with(move |_, store| page(store, &USERS, &paging)).await.map(Json)
}

/// Add a user, with a first token. For admins.
#[utoipa::path(post, path = "/api/v1/users", request_body = NewUser, responses((status = 201, body = Added)))]
pub async fn add_user(
    State(app): Shared,
    Extension(caller): Caller,
    Body(NewUser { name, role, team, email, repos }): Body<NewUser>,
) -> Result<(StatusCode, Json<Added>)> {
    caller.require(Role::Admin)?;
    let user = Change { role, team, email, repos, disabled: None }.user(name.0);
    let added = app.service.with(move |_, store| {
        user.add(store)?;
        log(format_args!("{} added {}", caller.name, serde_json::json!(user)));
        Ok(Added { token: user.issue_token(store, "", None)?.token, user })
    });
    Ok((StatusCode::CREATED, Json(added.await?)))
}

/// Replace a user's role, team, address and repositories, or disable them. For admins.
#[utoipa::path(put, path = "/api/v1/users/{user}", params(("user" = String, Path)), request_body = Change,
    responses((status = 200, body = User)))]
pub async fn change_user(
    State(app): Shared,
    Extension(caller): Caller,
    Path(name): Path<String>,
    Body(change): Body<Change>,
) -> Result<Json<User>> {
    caller.require(Role::Admin)?;
    let changed = app.service.with(move |_, store| {
        let user = change.user(User::named(store, &name)?.name);
        if user.name == caller.name && (user.disabled || user.role != Role::Admin) {
            return Err(Problem::conflict("you would lock yourself out", "have another admin do it"));
        }
        user.save(store)?;
        log(format_args!("{} saved {}", caller.name, serde_json::json!(user)));
        Ok(user)
    });
    changed.await.map(Json)
}

/// A user's tokens, without their secrets. For that user and admins.
#[utoipa::path(get, path = "/api/v1/users/{user}/tokens", params(("user" = String, Path)),
    responses((status = 200, body = List<Token>)))]
pub async fn tokens(
    State(app): Shared,
    Extension(caller): Caller,
    Path(name): Path<String>,
) -> Result<Json<List<Token>>> {
    let items = app.service.with(move |_, store| holder(store, &caller, &name)?.tokens(store)).await?;
    Ok(Json(List { items }))
}

/// Make another token. For that user and admins.
#[utoipa::path(post, path = "/api/v1/users/{user}/tokens", params(("user" = String, Path)),
    request_body = Option<NewToken>, responses((status = 201, body = Issued)))]
pub async fn issue_token(
    State(app): Shared,
    Extension(caller): Caller,
    Path(name): Path<String>,
    Body(NewToken { label, days }): Body<NewToken>,
) -> Result<(StatusCode, Json<Issued>)> {
    let issued = app.service.with(move |_, store| {
        let user = holder(store, &caller, &name)?;
        let issued = user.issue_token(store, &label.unwrap_or_default(), days.map(u32::from))?;
        log(format_args!("{} made token {} for {}", caller.name, issued.id, user.name));
        Ok(issued)
    });
    Ok((StatusCode::CREATED, Json(issued.await?)))
}

/// Revoke a token, and end the sessions that came from it. For that user and admins.
#[utoipa::path(delete, path = "/api/v1/users/{user}/tokens/{id}", params(("user" = String, Path), ("id" = String, Path)),
    responses((status = 204, description = "Revoked")))]
pub async fn revoke_token(
    State(app): Shared,
    Extension(caller): Caller,
    Path((name, id)): Path<(String, String)>,
) -> Result<StatusCode> {
    let revoked = app.service.with(move |_, store| {
        holder(store, &caller, &name)?.revoke(store, Some(&id))?;
        log(format_args!("{} revoked token {id} of {name}", caller.name));
        Ok(StatusCode::NO_CONTENT)
    });
    revoked.await
}
