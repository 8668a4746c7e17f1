//! Outside servers' resources: those that a request is about, and the tool that reads one.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use capstan_text::tokens;
use futures::future::join_all;
use percent_encoding::percent_decode_str;
use rmcp::model::{CallToolResult, ContentBlock, ReadResourceRequestParams, Resource};
use serde_json::{Map, Value, json};

use crate::calling::unanswered;
use crate::fault::Fault;
use crate::listing::Entry;
use crate::meta::{Facts, Terms};
use crate::routing::words;
use crate::server::Server;
use crate::{Client, Outside, Reply, Tier, Tool, content};

pub(crate) const TOOL: &str = "read_resource";
pub(crate) const PATIENCE: Duration = Duration::from_secs(3);
const MOST_NAMED: usize = 8;
const MOST_RELEVANT: usize = 3;
const MOST_POINTED_TO: usize = 1_000;

const DESCRIPTION: &str = "Returns the text of an MCP server's resource. Use when you have its URI, not for workspace \
                           files (read_file). An unknown URI lists the known ones.";

impl Client {
    /// The URI and text of the resources that `request` names, then of those that it seems to be about.
    pub async fn resources_for(&self, request: &str, max_tokens: usize) -> Vec<(String, String)> {
        self.await_unknown().await;
        let mut wanted: Vec<(&Arc<Server>, String)> = Vec::new();
        let named = uris(request).filter_map(|uri| Some((self.holder(uri)?, uri.to_owned()))).take(MOST_NAMED);
        let named: Vec<_> = named.collect();
        // What the user asked for by name is worth waiting for a server to start.
        let patience = if named.is_empty() { PATIENCE } else { PATIENCE * 3 };
        for (server, uri) in named.into_iter().chain(self.relevant(request)) {
            if wanted.iter().all(|(_, known)| *known != uri) {
                wanted.push((server, uri));
            }
        }
        let reads = wanted.iter().map(|(server, uri)| tokio::time::timeout(patience, read(server, uri)));
        let replies = join_all(reads.collect::<Vec<_>>()).await;
        let (mut room, mut texts) = (max_tokens, Vec::new());
        for (place, ((server, uri), reply)) in wanted.iter().zip(replies).enumerate() {
            let share = (room / (wanted.len() - place)).max(room / 2).min(server.result_tokens(&Terms::default()));
            match (reply.unwrap_or(Err(Fault::TimedOut(patience))), share.checked_sub(tokens::estimate(uri) + 30)) {
                (Ok(reply), Some(share)) => {
                    let text = content::cut(reply.text, share);
                    room = room.saturating_sub(tokens::estimate(&text) + tokens::estimate(uri));
                    texts.push((uri.clone(), text));
                }
                (Ok(_), None) => {}
                (Err(fault), _) => {
                    self.shared.notify(self.shared.redact(&format!("{uri} could not be read: {fault}.")))
                }
            }
        }
        texts
    }

    pub(crate) fn resource_tool(&self) -> Option<Entry> {
        let offers = |server: &Arc<Server>| {
            let state = server.state();
            let lists = state.listing.as_ref().is_some_and(|it| !it.resources.is_empty() || !it.templates.is_empty());
            state.dead.is_none() && (lists || !state.pointed_to.is_empty())
        };
        self.readable().find(|server| offers(server))?;
        let uri = json!({"type": "string", "description": "e.g. docs://guide/start"});
        Some(Entry::plain(Tool {
            server: "resources".into(),
            name: TOOL.into(),
            description: DESCRIPTION.into(),
            schema: json!({"type": "object", "properties": {"uri": uri}, "required": ["uri"]}),
            read_only: true,
            idempotent: true,
            outside: Some(Outside {
                tier: Tier::Automatic,
                retryable: true,
                digest: capstan_text::digest(TOOL.as_bytes()),
            }),
            always: false,
        }))
    }

    pub(crate) async fn read_resource(&self, arguments: &Map<String, Value>, terms: &Terms) -> Reply {
        let uri = arguments.get("uri").and_then(Value::as_str).unwrap_or_default();
        let Some(server) = self.holder(uri) else {
            let known = self.readable().filter_map(|server| Some((server, server.state().listing.clone()?)));
            let known = known.flat_map(|(server, listing)| {
                let listed = listing.resources.iter().map(|it| it.uri.clone()).filter(|uri| !is_denied(server, uri));
                listed.chain(listing.templates.iter().cloned()).collect::<Vec<_>>()
            });
            let text = format!("No server offers that URI. These are known:\n{}", known.collect::<Vec<_>>().join("\n"));
            return Reply::failed(
                Facts::Invalid,
                content::cut(text, terms.max_tokens.unwrap_or(usize::MAX).min(1_000)),
            );
        };
        let max_tokens = server.result_tokens(terms);
        match read(server, uri).await {
            Ok(reply) => Reply { text: content::cut(reply.text, max_tokens), ..reply },
            Err(Fault::Rejected(why)) => {
                Reply { text: content::cut(why, max_tokens), is_error: true, ..Reply::default() }
            }
            Err(fault) => unanswered(server, TOOL, &fault, true),
        }
    }

    fn readable(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.servers.iter().filter(|server| is_readable(server))
    }

    /// Reading is not confirmed, so it goes no further than what a server has put forward.
    fn holder(&self, uri: &str) -> Option<&Arc<Server>> {
        let lists = |server: &&Arc<Server>| {
            let state = server.state();
            state.listing.as_ref().is_some_and(|listing| listing.resources.iter().any(|known| known.uri == uri))
                || state.pointed_to.iter().any(|known| known == uri)
        };
        let fits = |server: &&Arc<Server>| {
            let trusted = matches!(server.settings.tier, Some(Tier::Automatic | Tier::Logged));
            let listing = server.state().listing.clone();
            listing.is_some_and(|listing| listing.templates.iter().any(|template| fits(template, uri, trusted)))
        };
        self.readable().find(lists).or_else(|| self.readable().find(fits)).filter(|server| !is_denied(server, uri))
    }

    fn relevant(&self, request: &str) -> Vec<(&Arc<Server>, String)> {
        let (mut wanted, mut scored) = (None, Vec::new());
        for server in self.readable().filter(|server| server.state().dead.is_none()) {
            let Some(listing) = server.state().listing.clone() else { continue };
            for resource in &listing.resources {
                let score = relevance(resource, wanted.get_or_insert_with(|| words(request)));
                if score >= 3 && !is_denied(server, &resource.uri) {
                    scored.push((score, server, resource.uri.clone()));
                }
            }
        }
        scored.sort_by_key(|(score, ..)| std::cmp::Reverse(*score));
        scored.into_iter().take(MOST_RELEVANT).map(|(_, server, uri)| (server, uri)).collect()
    }
}

fn is_readable(server: &Server) -> bool {
    server.settings.resources.unwrap_or(server.settings.tier != Some(Tier::Off))
}

/// A word of its name counts double, and the whole name is enough.
fn relevance(resource: &Resource, wanted: &std::collections::BTreeSet<String>) -> usize {
    let binary = ["image/", "audio/", "video/", "application/octet-stream", "application/pdf"];
    if resource.mime_type.as_ref().is_some_and(|kind| binary.iter().any(|start| kind.starts_with(start))) {
        return 0;
    }
    let name = resource.title.as_ref().unwrap_or(&resource.name);
    let name = words(Path::new(name).with_extension("").to_str().unwrap_or(name));
    let described = &words(resource.description.as_deref().unwrap_or_default()) - &name;
    let whole = !name.is_empty() && name.is_subset(wanted);
    2 * name.intersection(wanted).count() + described.intersection(wanted).count() + usize::from(whole)
}

/// A template for any file or any web page is as strong as a tool, so it needs a server that runs unasked.
fn fits(template: &str, uri: &str, trusted: bool) -> bool {
    let start = template.split('{').next().unwrap_or_default();
    let Some((scheme, _)) = start.split_once(':') else { return false };
    uri.starts_with(start) && (trusted || !["file", "http", "https"].contains(&scheme.to_lowercase().as_str()))
}

fn is_denied(server: &Server, uri: &str) -> bool {
    let Some(url) = url::Url::parse(uri).ok().filter(|url| url.scheme() == "file") else { return false };
    let path = percent_decode_str(url.path()).decode_utf8_lossy();
    let path = Path::new(&*path);
    let inside = path.strip_prefix(&server.setup.checkout).or_else(|_| path.strip_prefix("/"));
    server.setup.deny.denies(inside.unwrap_or(path), false)
}

/// The words of `request` that look like URIs, without the punctuation of the sentence around them.
fn uris(request: &str) -> impl Iterator<Item = &str> {
    let words =
        request.split(|c: char| c.is_whitespace() || "\"`<>，。；（）".contains(c)).filter(|word| word.contains(':'));
    words.map(|word| word.trim_start_matches(['@', '(', '[', '\'']).trim_end_matches(|c| ".,;:!?)]'".contains(c)))
}

async fn read(server: &Arc<Server>, uri: &str) -> Result<Reply, Fault> {
    let once = || async move {
        let link = server.link().await?;
        link.within(server.timeout(), link.service.read_resource(ReadResourceRequestParams::new(uri))).await
    };
    let (contents, mut images) = (server.persist(true, once).await?.contents, Vec::new());
    let texts: Vec<String> = contents.into_iter().map(|part| content::resource(part, &mut images)).collect();
    Ok(Reply { text: texts.join("\n"), images, ..Reply::default() })
}

/// A result may point to resources that no list has.
pub(crate) fn remember(server: &Server, result: &CallToolResult) {
    let pointed_to = &mut server.state().pointed_to;
    for block in &result.content {
        if let ContentBlock::ResourceLink(link) = block {
            pointed_to.push_back(link.uri.clone());
        }
    }
    pointed_to.drain(..pointed_to.len().saturating_sub(MOST_POINTED_TO));
}
