//! A service's token, from its variable, its file or its command, read when it is first needed.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use capstan_secret::LONGEST;
use capstan_settings::{ServiceKind, ServiceSettings};

/// Why there is no token, to follow "the token".
type Read = Result<String, String>;

#[derive(Default)]
pub struct Token {
    /// The last one is in use. Earlier ones may still turn up in a log, so they stay secrets.
    values: Mutex<Vec<String>>,
    reading: tokio::sync::Mutex<()>,
    glanced: OnceLock<()>,
}

impl Token {
    /// `None` if the settings name none. One that was `rejected` is read again, since it may have been renewed.
    pub async fn get(&self, settings: &ServiceSettings, rejected: Option<&str>) -> Result<Option<String>, String> {
        let _one_at_a_time = self.reading.lock().await;
        if let Some(value) = self.values().last().filter(|value| Some(value.as_str()) != rejected) {
            return Ok(Some(value.clone()));
        }
        let value = match &settings.token_command {
            Some(command) => Some(run(command).await?),
            None => stored(settings).transpose()?.or(rejected.map(Into::into)),
        };
        let mut values = self.values();
        values.retain(|old| Some(old) != value.as_ref());
        values.extend(value.clone());
        Ok(value)
    }

    pub fn give(&self, value: String) {
        self.values().push(value);
    }

    /// Every form in which the token could show. No command is run for it.
    pub fn secrets(&self, settings: &ServiceSettings) -> Vec<String> {
        self.glanced.get_or_init(|| drop(self.values().splice(..0, stored(settings).and_then(Result::ok))));
        let forms = |value: &String| [Some(value.clone()), settings.user.as_ref().map(|user| basic(user, value))];
        self.values().iter().flat_map(forms).flatten().collect()
    }

    fn values(&self) -> MutexGuard<'_, Vec<String>> {
        self.values.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The value of the `Authorization` header.
pub fn authorization(settings: &ServiceSettings, token: &str) -> String {
    match (settings.kind.unwrap_or_default(), &settings.user) {
        (ServiceKind::Gitea, None) => format!("token {token}"),
        (kind, Some(user)) if !matches!(kind, ServiceKind::GitHub | ServiceKind::GitLab) => {
            format!("Basic {}", basic(user, token))
        }
        _ => format!("Bearer {token}"),
    }
}

fn basic(user: &str, token: &str) -> String {
    STANDARD.encode(format!("{user}:{token}"))
}

fn stored(settings: &ServiceSettings) -> Option<Read> {
    if let Some(name) = &settings.token_env {
        // Someone may have written the token itself there, so only a name in capitals is repeated.
        let named = !name.contains(|letter: char| letter.is_ascii_lowercase());
        let source = if named { format!("the variable {name}") } else { "the variable in token_env".into() };
        let value = std::env::var(name).map_err(|_| format!("{source} is not set"));
        return Some(value.and_then(|value| checked(value.as_bytes(), &source)));
    }
    let path = settings.token_file.as_ref()?;
    let source = path.display().to_string();
    let bytes = capstan_text::read_file(path, LONGEST as u64).map_err(|error| format!("{source}: {error}"));
    Some(bytes.and_then(|bytes| checked(&bytes, &source)))
}

fn checked(bytes: &[u8], source: &str) -> Read {
    let decoded = capstan_text::decode(source, bytes, None).map_err(|error| error.to_string())?;
    match decoded.text.trim() {
        "" => Err(format!("{source} is empty")),
        token if token.len() <= LONGEST && token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(token.into()),
        _ => Err(format!("{source} holds more than a token")),
    }
}

async fn run(command: &str) -> Read {
    // What it said stays out of the error: that could be the token, which no redactor knows yet.
    let printed = capstan_secret::printed_by(command).await.map_err(|error| format!("token_command {error}"))?;
    checked(&printed, "the output of token_command")
}
