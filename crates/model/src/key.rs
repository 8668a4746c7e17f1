//! The key for a provider, from its variable or from a command that prints a fresh one.

use std::sync::{Mutex, MutexGuard, PoisonError};

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use crate::provider::{Provider, variable};
use crate::{Endpoint, SetupError};

pub(crate) struct Key {
    provider: Provider,
    command: Option<String>,
    /// The last one is in use. The one before may still turn up in an error, so it stays a secret.
    values: Mutex<Vec<String>>,
    refreshing: tokio::sync::Mutex<()>,
}

impl Key {
    pub async fn new(provider: Provider, endpoint: &Endpoint) -> Result<Key, SetupError> {
        let variables = provider.key_variables();
        let value = match &endpoint.key_command {
            Some(command) => Some(run(command).await?),
            None => variables.iter().find_map(|name| variable(name).map(|key| checked(key, name))).transpose()?,
        };
        // A gateway at another address may sign requests itself, or take its key in a header.
        let gateway = endpoint.base_url.is_some() && provider != Provider::Azure;
        if value.is_none() && !provider.is_self_hosted() && !gateway && endpoint.headers.is_empty() {
            return Err(SetupError::NoKey { provider: provider.name(), variable: variables[0] });
        }
        let values = Mutex::new(value.into_iter().collect());
        Ok(Key { provider, command: endpoint.key_command.clone(), values, refreshing: tokio::sync::Mutex::new(()) })
    }

    pub fn values(&self) -> MutexGuard<'_, Vec<String>> {
        self.values.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn current(&self) -> Option<String> {
        self.values().last().cloned()
    }

    pub fn headers(&self) -> HeaderMap {
        let Some(key) = self.current() else { return HeaderMap::new() };
        // Entra ID and Google access tokens go in `Authorization`, not where those providers' keys go.
        let token = key.starts_with("eyJ") || key.starts_with("ya29.");
        let (name, value) = match self.provider.key_header().filter(|_| !token) {
            Some(name) => (HeaderName::from_static(name), key),
            None => (AUTHORIZATION, format!("Bearer {key}")),
        };
        HeaderValue::from_str(&value).into_iter().map(|value| (name.clone(), sensitive(value))).collect()
    }

    /// Replaces a rejected key, and says whether there is another to try. Callers that wait share one run.
    pub async fn refresh(&self, rejected: Option<&str>) -> Result<bool, SetupError> {
        let Some(command) = &self.command else { return Ok(false) };
        let _one_at_a_time = self.refreshing.lock().await;
        if self.current().as_deref() == rejected {
            let fresh = run(command).await?;
            *self.values() = rejected.map(String::from).into_iter().chain([fresh]).collect();
        }
        Ok(self.current().as_deref() != rejected)
    }

    pub fn hint(&self) -> String {
        match self.command {
            Some(_) => "check what key_command prints, and that the key may use this model".into(),
            None => format!("check {}, and that the key may use this model", self.provider.key_variables()[0]),
        }
    }
}

pub(crate) fn sensitive(mut value: HeaderValue) -> HeaderValue {
    value.set_sensitive(true);
    value
}

fn checked(key: String, source: &str) -> Result<String, SetupError> {
    let printable = key.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ');
    if printable { Ok(key) } else { Err(SetupError::BadKey(source.into())) }
}

async fn run(command: &str) -> Result<String, SetupError> {
    let text = |bytes: &[u8]| {
        capstan_text::decode("the output", bytes, None)
            .map(|decoded| decoded.text.trim().to_owned())
            .unwrap_or_default()
    };
    let why = match capstan_secret::printed_by(command).await.map(|printed| text(&printed)) {
        Ok(key) if !key.is_empty() => return checked(key, "the key command"),
        Ok(_) => "printed no key".into(),
        Err(ref error @ capstan_secret::Error::Failed { ref said, .. }) => {
            format!("{error}: {}", capstan_text::tokens::tail(&text(said), 100))
        }
        Err(error) => error.to_string(),
    };
    Err(SetupError::KeyCommand(why))
}
