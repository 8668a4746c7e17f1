//! Tells HTTP clients apart where the protocol has no sessions: by `?client=NAME` in the address.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use axum::http::request::Parts;
use rmcp::ErrorData;
use rmcp::model::ProtocolVersion;
use tokio::time::Instant;

use crate::server::{Context, Service};

/// How long a client's state outlives its last request.
pub const IDLE: Duration = Duration::from_secs(3600);
const MOST_NAMED: usize = 256;

pub fn name(context: &Context) -> Option<&str> {
    let query = context.extensions.get::<Parts>()?.uri.query()?;
    query.split('&').find_map(|pair| pair.strip_prefix("client=")).filter(|name| !name.is_empty())
}

/// From this date on there are no sessions, and a server sends no requests of its own.
pub fn is_stateless(context: &Context) -> bool {
    context.protocol_version().is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

/// Whether the client's next request will find what this one leaves.
pub fn is_remembered(context: &Context) -> bool {
    context.extensions.get::<Parts>().is_none() || !is_stateless(context) || name(context).is_some()
}

/// Each client's service, and when it was last wanted.
type Table = HashMap<String, (Arc<dyn Service>, Instant)>;

#[derive(Default)]
pub struct Named(Mutex<Table>);

impl Named {
    pub fn get(self: &Arc<Self>, name: &str, like: &Arc<dyn Service>) -> Result<Arc<dyn Service>, ErrorData> {
        let mut table = self.lock();
        if let Some((service, wanted)) = table.get_mut(name) {
            *wanted = Instant::now();
            return Ok(service.clone());
        }
        let Some(service) = like.another() else { return Ok(like.clone()) };
        if table.len() >= MOST_NAMED {
            let text = format!("{MOST_NAMED} named clients are here already\n hint: keep one name for each client");
            return Err(ErrorData::invalid_request(text, None));
        }
        table.insert(name.into(), (service.clone(), Instant::now()));
        tokio::spawn(forget_when_idle(Arc::downgrade(self), name.into()));
        Ok(service)
    }

    fn lock(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn forget_when_idle(named: Weak<Named>, name: String) -> Option<()> {
    loop {
        let until = named.upgrade()?.lock().get(&name)?.1 + IDLE;
        if until <= Instant::now() {
            return named.upgrade()?.lock().remove(&name).map(drop);
        }
        tokio::time::sleep_until(until).await;
    }
}
