//! What a server offers, as it said so and as the catalogue shows it.

use std::collections::BTreeSet;
use std::path::Path;

use capstan_settings::{Durability, ToolSettings};
use futures::TryFutureExt;
use rmcp::ServiceError;
use rmcp::model::{PaginatedRequestParams, ProtocolVersion, Resource};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::link::Link;
use crate::local::catalogued;
use crate::server::Server;
use crate::transport::write_private;
use crate::{Outside, Tier, Tool};

const MOST_TOOLS: usize = 5_000;
const MOST_RESOURCES: usize = 2_000;
const MOST_PAGES: usize = 1_000;
/// The shortest limit among the providers.
const LONGEST_NAME: usize = 64;
const LONGEST_PREFIX: usize = 32;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub protocol: Option<ProtocolVersion>,
    pub tools: Vec<rmcp::model::Tool>,
    pub resources: Vec<Resource>,
    pub templates: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub tool: Tool,
    /// The name that its server knows it by.
    pub remote: String,
    pub tags: Vec<String>,
    pub fallback: Option<String>,
}

impl Listing {
    pub fn cached(path: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(path).ok()?).ok()
    }

    pub fn cache(&self, path: &Path) {
        // Without it the next start only waits for the server.
        let _ = serde_json::to_vec(self).map(|bytes| write_private(path, &bytes, Durability::Cache));
    }

    /// Trouble with its resources does not cost a server its tools.
    pub async fn of(link: &Link, with_resources: bool) -> Result<Self, ServiceError> {
        let offers = link.service.peer_info().map(|info| info.capabilities.clone()).unwrap_or_default();
        let mut listing = Self { protocol: Some(link.protocol()), ..Self::default() };
        let peer = &link.service;
        let tools = |page| peer.list_tools(page).map_ok(|it| (it.tools, it.next_cursor));
        match gather(&mut listing.tools, MOST_TOOLS, tools).await {
            Err(ServiceError::McpError(_)) if offers.tools.is_none() => {}
            outcome => outcome?,
        }
        if with_resources && offers.resources.is_some() {
            let resources = |page| peer.list_resources(page).map_ok(|it| (it.resources, it.next_cursor));
            let templates = |page| {
                peer.list_resource_templates(page).map_ok(|it| {
                    (it.resource_templates.into_iter().map(|template| template.uri_template).collect(), it.next_cursor)
                })
            };
            let both = futures::future::join(
                gather(&mut listing.resources, MOST_RESOURCES, resources),
                gather(&mut listing.templates, MOST_RESOURCES, templates),
            );
            let _ = tokio::time::timeout(crate::resources::PATIENCE, both).await;
        }
        Ok(listing)
    }

    /// Sorted by name, so that a prompt does not depend on the order in which a server lists.
    pub fn entries(&self, server: &Server) -> Vec<Entry> {
        let mut tools: Vec<_> = self.tools.iter().collect();
        // A name that is valid as it stands is never taken by one that had to be changed.
        tools.sort_by_key(|tool| (plain(&tool.name) != tool.name, &tool.name));
        tools.dedup_by_key(|tool| &tool.name);
        let mut taken = BTreeSet::new();
        let entry = |tool: &rmcp::model::Tool| {
            let name = format!("{}__{}", server.prefix, plain(&tool.name));
            entry(server, tool, unique(name, &tool.name, LONGEST_NAME, &mut taken))
        };
        tools.into_iter().map(entry).collect()
    }
}

/// The first `most` items of a list. Past its number of pages, `rmcp`'s own paging gives none at all.
pub(crate) async fn gather<T, Page: Future<Output = Result<(Vec<T>, Option<String>), ServiceError>>>(
    items: &mut Vec<T>,
    most: usize,
    ask: impl Fn(Option<PaginatedRequestParams>) -> Page,
) -> Result<(), ServiceError> {
    let mut page = None;
    for _ in 0..MOST_PAGES {
        let (listed, cursor) = ask(page).await?;
        items.extend(listed.into_iter().take(most - items.len()));
        let Some(cursor) = cursor.filter(|_| items.len() < most) else { break };
        page = Some(PaginatedRequestParams::default().with_cursor(Some(cursor)));
    }
    Ok(())
}

fn entry(server: &Server, listed: &rmcp::model::Tool, name: String) -> Entry {
    let (settings, remote) = (&server.settings, listed.name.to_string());
    let is_named = |known: &String| *known == remote || *known == name;
    let own = settings.tools.iter().find(|(known, _)| is_named(known)).map(|(_, own)| own.clone());
    let ToolSettings { tier, retryable, tags, fallback } = own.unwrap_or_default();
    let unlisted = settings.enabled_tools.as_ref().is_some_and(|names| !names.iter().any(is_named));
    let tier = match tier.or(settings.tier).unwrap_or(Tier::Confirmed) {
        tier if tier != Tier::Off && !unlisted && !settings.disabled_tools.iter().any(is_named) => tier,
        _ if server.setup.enabled.iter().any(|known| is_named(known) || *known == server.name) => Tier::Confirmed,
        _ => Tier::Off,
    };
    let mut definition = json!([server.identity, remote, listed.description, listed.input_schema, listed.annotations]);
    definition.sort_all_objects();
    let outside = Outside {
        tier,
        retryable: retryable.or(settings.retryable).unwrap_or(false),
        digest: capstan_text::digest(definition.to_string().as_bytes()),
    };
    let tool = Tool { name, outside: Some(outside), ..catalogued(&server.name, listed) };
    Entry { tool, remote, tags: settings.tags.iter().cloned().chain(tags).collect(), fallback }
}

/// What a server's tools start with. It has no `__` of its own, so a name tells its server.
pub(crate) fn prefix(server: &str, taken: &mut BTreeSet<String>) -> String {
    let plain = plain(server);
    let joined = plain.split('_').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_");
    let valid = if joined.starts_with(|c: char| c.is_ascii_alphabetic()) { joined } else { format!("mcp{joined}") };
    unique(valid, server, LONGEST_PREFIX, taken)
}

fn plain(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
}

fn unique(mut name: String, original: &str, longest: usize, taken: &mut BTreeSet<String>) -> String {
    if name.len() > longest || taken.contains(&name) || !original.is_ascii() {
        name.truncate(longest - 7);
        name = format!("{name}-{}", &capstan_text::digest(original.as_bytes())[..6]);
    }
    taken.insert(name.clone());
    name
}

impl Entry {
    pub fn plain(tool: Tool) -> Self {
        Self { remote: tool.name.clone(), tool, tags: Vec::new(), fallback: None }
    }

    pub fn tier(&self) -> Option<Tier> {
        self.tool.outside.as_ref().map(|outside| outside.tier)
    }
}
