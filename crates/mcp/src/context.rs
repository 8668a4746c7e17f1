//! What all the servers of one client share.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use capstan_text::{DenyList, Redactor};

use crate::Asker;

/// Where and on what terms servers run.
#[derive(Clone)]
pub struct Setup {
    /// Servers start here, because the workspace may not exist yet.
    pub checkout: PathBuf,
    /// Custom commands run here once it exists.
    pub workspace: PathBuf,
    /// Capstan's state, for tool lists and tokens.
    pub home: PathBuf,
    pub deny: DenyList,
    /// The tools and servers that `--enable` names.
    pub enabled: Vec<String>,
    /// Use nothing that was cached.
    pub refresh: bool,
    /// Whether the rules let this tool run unasked. Only then may it answer in another's place.
    pub unruled: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

pub(crate) type Listener = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Shared {
    pub asker: Mutex<Option<Arc<dyn Asker>>>,
    /// A person answers one server at a time.
    pub dialogue: tokio::sync::Mutex<()>,
    /// Read-locked while a token is being refreshed.
    pub refreshing: Arc<tokio::sync::RwLock<()>>,
    pub listener: Mutex<Option<Listener>>,
    pub notices: Mutex<Vec<String>>,
    pub secrets: Mutex<Vec<String>>,
}

impl Shared {
    pub fn notify(&self, notice: String) {
        add_new(&self.notices, notice);
    }

    pub fn keep_secret(&self, secret: String) {
        add_new(&self.secrets, secret);
    }

    /// A server's last words and a transport's errors can quote what they were given.
    pub fn redact(&self, text: &str) -> String {
        Redactor::from_environment(locked(&self.secrets).clone()).redact(text).into_owned()
    }
}

fn add_new(list: &Mutex<Vec<String>>, item: String) {
    let mut list = locked(list);
    if !list.contains(&item) {
        list.push(item);
    }
}

/// No value here is left half-changed by a panic.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
