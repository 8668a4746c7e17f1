//! Signs in to a server: OAuth's code flow with PKCE, through the user's browser and a port on loopback.

use std::sync::Arc;
use std::time::Duration;

use axum::http::Uri;
use capstan_settings::{OAuthSettings, ServerSettings};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialStore,
};
use tokio::net::TcpListener;

use super::tokens::{Saved, Tokens};
use crate::address::{Resolver, http_url};
use crate::{Error, Setup};

const PATIENCE: Duration = Duration::from_secs(300);
const CLIENT_NAME: &str = "Capstan";

/// `open` gets the address where the user agrees. It returns once the tokens are stored.
pub async fn login(name: &str, settings: &ServerSettings, setup: &Setup, open: impl FnOnce(&str)) -> Result<(), Error> {
    let shared = Arc::default();
    let resolver = Resolver::new(&setup.checkout, &shared);
    let failed = |cause: &str, hint| {
        // The SDK's errors can quote a whole web page.
        let cause = shared.redact(cause.lines().next().unwrap_or_default()).chars().take(300).collect();
        Error::Login { server: name.into(), cause, hint }
    };
    let unusable = |cause: String| failed(&cause, "correct the server's settings");
    let url = settings.url.as_ref().ok_or_else(|| failed("it has no url", "give a program its secret under `env`"))?;
    let url = resolver.endpoint(url, settings).map_err(unusable)?.url;
    let mut oauth = settings.oauth.clone();
    for value in [&mut oauth.client_id, &mut oauth.client_secret].into_iter().flatten() {
        *value = resolver.variables.value(value).map_err(unusable)?;
    }
    let listener = TcpListener::bind(("127.0.0.1", oauth.callback_port.unwrap_or(0))).await;
    let listener = listener.map_err(|error| failed(&error.to_string(), "choose another oauth.callback_port"))?;
    let tokens = Tokens::new(&setup.home, &url, shared.clone());
    sign_in(&tokens, oauth, listener, open).await.map_err(|error| match error {
        AuthError::RegistrationFailed(_) => failed(&error.to_string(), "register a client and set oauth.client_id"),
        _ => failed(&error.to_string(), "check the url and try again, or give the server a token in `headers`"),
    })
}

async fn sign_in(
    tokens: &Tokens,
    oauth: OAuthSettings,
    listener: TcpListener,
    open: impl FnOnce(&str),
) -> Result<(), AuthError> {
    let address = listener.local_addr().map_err(|error| AuthError::InternalError(error.to_string()))?;
    let (mut manager, store) = tokens.manager().await?;
    let mut request = AuthorizationRequest::new(format!("http://{address}/callback")).with_client_name(CLIENT_NAME);
    request.scopes = scopes(&manager, tokens, oauth.scopes).await;
    (request.client_id, request.client_secret) = (oauth.client_id, oauth.client_secret);
    request.client_metadata_url = oauth.client_metadata_url;
    // The session could register too, but would not tell the secret that a later refresh needs.
    if request.client_id.is_none() && request.client_metadata_url.is_none() {
        let scopes: Vec<&str> = request.scopes.iter().map(String::as_str).collect();
        let client = manager.register_client(CLIENT_NAME, &request.redirect_uri, &scopes).await?;
        (request.client_id, request.client_secret) = (Some(client.client_id), client.client_secret);
    }
    let (client_secret, redirect_uri) = (request.client_secret.clone(), request.redirect_uri.clone());
    let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
    // The address goes to a program that would open any kind.
    open(http_url(session.get_authorization_url()).map_err(AuthError::AuthorizationFailed)?.as_str());
    let late = |_| AuthError::AuthorizationFailed("nobody agreed within five minutes".into());
    let came_back = tokio::time::timeout(PATIENCE, callback(listener)).await.map_err(late)?;
    session.handle_callback_url(&format!("http://{address}{}", came_back.unwrap_or_default())).await?;
    let credentials = store.load().await?.ok_or(AuthError::AuthorizationRequired)?;
    let _turn = tokens.turn().await?;
    tokens.save(&Saved { credentials, client_secret, redirect_uri })
}

/// When a server asks for more, what it granted before is asked for again.
async fn scopes(manager: &AuthorizationManager, tokens: &Tokens, named: Vec<String>) -> Vec<String> {
    let mut scopes = if named.is_empty() { manager.select_initial_scopes(&[]).await } else { named };
    if tokens.challenge().is_some_and(|challenge| challenge.contains("insufficient_scope")) {
        scopes.extend(tokens.load().into_iter().flat_map(|saved| saved.credentials.granted_scopes));
        scopes.sort();
        scopes.dedup();
    }
    scopes
}

/// The path and query that the browser comes back with.
async fn callback(listener: TcpListener) -> Option<String> {
    let (sender, mut arrivals) = tokio::sync::mpsc::channel(1);
    let arrive = move |uri: Uri| async move {
        let _ = sender.try_send(uri.to_string());
        "Capstan has the answer. You can close this page."
    };
    let routes = axum::Router::new().route("/callback", axum::routing::get(arrive));
    let (_serving, done) = tokio::sync::oneshot::channel::<()>();
    tokio::spawn(axum::serve(listener, routes).with_graceful_shutdown(async { drop(done.await) }).into_future());
    arrivals.recv().await
}
