//! One server's OAuth tokens: a private file that every Capstan process shares, refreshed by one at a time.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use capstan_settings::Durability;
use oauth2::TokenResponse;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde::{Deserialize, Serialize};

use super::http::install_cryptography;
use super::{make_folder_of, write_private};
use crate::context::Shared;

/// A token counts as spent this long before its end, or half-way if it lives shorter.
const MARGIN_SECONDS: u64 = 30;
const REFRESH_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub credentials: StoredCredentials,
    pub client_secret: Option<String>,
    pub redirect_uri: String,
}

/// They are filed under the server's URL, not its name, so no other address can be given them.
#[derive(Clone)]
pub struct Tokens {
    file: PathBuf,
    url: Url,
    shared: Arc<Shared>,
}

impl Tokens {
    pub fn new(home: &Path, url: &Url, shared: Arc<Shared>) -> Self {
        let file = home.join("mcp/tokens").join(capstan_text::digest(url.as_str().as_bytes())).with_extension("json");
        Self { file, url: url.clone(), shared }
    }

    pub fn load(&self) -> Option<Saved> {
        let saved: Saved = serde_json::from_slice(&std::fs::read(&self.file).ok()?).ok()?;
        let secrets = saved.access_token().into_iter().chain(saved.client_secret.clone());
        secrets.for_each(|secret| self.shared.keep_secret(secret));
        Some(saved)
    }

    pub fn save(&self, saved: &Saved) -> Result<(), AuthError> {
        let bytes = serde_json::to_vec(saved).map_err(io::Error::other);
        bytes
            .and_then(|bytes| write_private(&self.file, &bytes, Durability::Synced))
            .map_err(|error| self.unwritable(&error))
    }

    pub async fn current(&self) -> Result<Option<String>, AuthError> {
        let Some(saved) = self.load() else { return Ok(None) };
        match saved.access_token() {
            Some(token) if saved.is_spent() => self.renew(token).await,
            token => Ok(token),
        }
    }

    /// A token other than `spent`, or `None` if that takes a new login. It runs to its end even if the call that
    /// needed it is cancelled, because a refresh token that was used and not replaced would sign the user out.
    pub async fn renew(&self, spent: String) -> Result<Option<String>, AuthError> {
        let tokens = self.clone();
        let refreshing = self.shared.refreshing.clone().read_owned().await;
        let renewal = tokio::spawn(async move {
            let _refreshing = refreshing;
            let _turn = tokens.turn().await?;
            match tokens.load() {
                Some(saved) if saved.access_token().as_ref() == Some(&spent) => {
                    let late = |_| AuthError::TokenRefreshFailed("the sign-in server did not answer".into());
                    tokio::time::timeout(REFRESH_TIMEOUT, tokens.refresh(saved)).await.map_err(late)?
                }
                newer => Ok(newer.and_then(|saved| saved.access_token())),
            }
        });
        renewal.await.map_err(|error| AuthError::InternalError(error.to_string()))?
    }

    async fn refresh(&self, mut saved: Saved) -> Result<Option<String>, AuthError> {
        let (mut manager, store) = self.manager().await?;
        store.save(saved.credentials.clone()).await?;
        let mut client = OAuthClientConfig::new(&saved.credentials.client_id, &saved.redirect_uri);
        client.client_secret.clone_from(&saved.client_secret);
        manager.configure_client(client)?;
        match manager.refresh_token().await {
            Ok(_) => saved.credentials = store.load().await?.ok_or(AuthError::AuthorizationRequired)?,
            Err(AuthError::TokenRefreshRejected(_)) => saved.credentials.token_response = None,
            Err(AuthError::AuthorizationRequired) => return Ok(None),
            Err(error) => return Err(error),
        }
        self.save(&saved)?;
        Ok(self.load().and_then(|saved| saved.access_token()))
    }

    /// A manager that has found the sign-in server, and the store where it leaves what it gets.
    pub async fn manager(&self) -> Result<(AuthorizationManager, InMemoryCredentialStore), AuthError> {
        install_cryptography();
        // A company's sign-in server often has a private address.
        let mut manager = AuthorizationManager::new_allowing_private_addresses(self.url.clone()).await?;
        let store = InMemoryCredentialStore::new();
        manager.set_credential_store(store.clone());
        let found = manager.resolve_metadata_from_challenge(self.challenge().as_deref()).await?;
        manager.set_metadata(found.metadata);
        Ok((manager, store))
    }

    /// Holds off other writers, in any process, until the result is dropped.
    pub async fn turn(&self) -> Result<File, AuthError> {
        let path = self.file.with_extension("lock");
        let lock = move || {
            let file = make_folder_of(&path).and_then(|()| File::create(&path))?;
            file.lock().map(|()| file)
        };
        let locked = tokio::task::spawn_blocking(lock).await.unwrap_or_else(|error| Err(io::Error::other(error)));
        locked.map_err(|error| self.unwritable(&error))
    }

    /// The server's last refusal says where to sign in, and for which scopes.
    pub fn challenge(&self) -> Option<String> {
        std::fs::read_to_string(self.file.with_extension("challenge")).ok()
    }

    pub fn note_challenge(&self, challenge: &str) {
        // Without it a login asks the server again.
        let _ = write_private(&self.file.with_extension("challenge"), challenge.as_bytes(), Durability::Cache);
    }

    fn unwritable(&self, error: &io::Error) -> AuthError {
        AuthError::InternalError(format!("cannot write {}: {error}", self.file.display()))
    }
}

impl Saved {
    fn access_token(&self) -> Option<String> {
        Some(self.credentials.token_response.as_ref()?.access_token().secret().clone())
    }

    fn is_spent(&self) -> bool {
        let renewable = self.credentials.token_response.as_ref().filter(|token| token.refresh_token().is_some());
        let life = renewable.and_then(TokenResponse::expires_in).map(|life| life.as_secs());
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let age = self.credentials.token_received_at.map(|received| now.saturating_sub(received));
        life.zip(age).is_some_and(|(life, age)| age >= life - MARGIN_SECONDS.min(life / 2))
    }
}
