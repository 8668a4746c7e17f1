//! The tools of a server that has never started, as far as its settings give them a fallback.

use rmcp::model::{JsonObject, Tool};
use serde_json::json;

use crate::calling::LOCAL_SEARCH;
use crate::listing::{Entry, Listing};
use crate::server::Server;

/// Their own definitions are unknown, so each is described by what answers for it.
pub(crate) fn with_fallbacks(server: &Server) -> Vec<Entry> {
    let prefix = format!("{}__", server.prefix);
    let tools = server.settings.tools.iter().filter_map(|(name, settings)| {
        let fallback = settings.fallback.as_ref()?;
        let mut schema = JsonObject::from_iter([("type".into(), json!("object"))]);
        let takes = if fallback == LOCAL_SEARCH {
            schema.insert("properties".into(), json!({"query": {"type": "string"}}));
            "a query"
        } else {
            "that tool's arguments"
        };
        let description = format!("Its server is unavailable, so {fallback} answers for it. Give it {takes}.");
        Some(Tool::new(name.strip_prefix(&prefix).unwrap_or(name).to_owned(), description, schema))
    });
    Listing { tools: tools.collect(), ..Listing::default() }.entries(server)
}
