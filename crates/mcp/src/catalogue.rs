//! Looks tools up, for the prompt, the gate and people.

use std::sync::Arc;
use std::time::Duration;

use capstan_settings::Credential;
use futures::future::join_all;
use serde_json::{Map, Value};

use crate::address::Address;
use crate::enabling::switched_off;
use crate::listing::Entry;
use crate::server::Server;
use crate::{Client, Tier, Tool, routing};

/// How long the first model request waits for servers whose tools are not known yet.
const FIRST_WAIT: Duration = Duration::from_secs(3);
const SEARCH_WAIT: Duration = Duration::from_secs(10);

/// A tool as a team reviews it.
pub struct Listed {
    pub tool: Tool,
    /// `None` if the settings do not say.
    pub credential: Option<Credential>,
    pub tags: Vec<String>,
}

pub struct Status {
    pub server: String,
    /// What the names of an outside server's tools start with.
    pub prefix: Option<String>,
    pub transport: &'static str,
    pub protocol: Option<String>,
    /// Why it cannot be used.
    pub problem: Option<String>,
    pub tools: Vec<String>,
}

impl Client {
    /// The tools that can be called now, in a stable order.
    pub fn tools(&self) -> Vec<Tool> {
        self.entries().into_iter().map(|entry| entry.tool).collect()
    }

    /// The tools for a request's fixed prompt. The others wait behind [`Self::find`].
    pub async fn offered(&self, request: &str) -> Vec<Tool> {
        self.await_unknown().await;
        routing::offered(self.entries(), request)
    }

    /// The best matches for `query` with their schemas, as text for a model.
    pub async fn find(&self, query: &str, max_tokens: usize) -> String {
        let _ = tokio::time::timeout(SEARCH_WAIT, self.settle()).await;
        let absent = self.servers.iter().filter_map(|server| {
            let state = server.state();
            let why = state.dead.as_deref().or(state.listing.is_none().then_some("it is still starting"))?;
            Some(format!("{} is unavailable: {why}.", server.name))
        });
        routing::found(self.entries(), query, &absent.collect::<Vec<_>>(), max_tokens)
    }

    /// The current definition. It waits for the tool's server; an error is a message for the model.
    pub async fn tool(&self, name: &str) -> Result<Tool, String> {
        if let Some(tool) = self.locals.iter().flat_map(|local| &local.tools).find(|tool| tool.name == name) {
            return if self.is_off(name) { Err(switched_off(name)) } else { Ok(tool.clone()) };
        }
        if name == crate::resources::TOOL {
            let _ = tokio::time::timeout(SEARCH_WAIT, self.settle()).await;
            return self.resource_tool().map(|entry| entry.tool).ok_or_else(|| self.unknown(name));
        }
        for server in self.servers_of(name) {
            // The last known definition will do for a call that a fallback can answer.
            let has_fallback = || server.entry(name).is_some_and(|entry| entry.fallback.is_some());
            if has_fallback() {
                server.settle().await;
            } else if let Err(why) = server.revive().await
                && !has_fallback()
            {
                return Err(format!("{name} is unavailable, because {} is: {why}.", server.name));
            }
        }
        match self.outside(name) {
            Some((_, entry)) if entry.tier() == Some(Tier::Off) => Err(switched_off(name)),
            Some((_, entry)) => Ok(entry.tool),
            None => Err(self.unknown(name)),
        }
    }

    /// A schema that cannot be compiled, as with a remote `$ref`, leaves the judgement to the server.
    pub fn validate(&self, tool: &Tool, arguments: &Map<String, Value>) -> Result<(), String> {
        // Models write null for what they leave out, and many servers take it so.
        let required =
            |name: &str| tool.schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        let mut given = arguments.clone();
        given.retain(|name, value| !value.is_null() || required(name));
        let wrong = mismatch(&tool.schema, &given.into());
        wrong.map_or(Ok(()), |wrong| Err(format!("Invalid arguments: {wrong}.")))
    }

    /// Every tool, those that are off too, once all servers have started or failed to.
    pub async fn catalogue(&self) -> Vec<Listed> {
        self.settle().await;
        let levels = self.locals.iter().flat_map(|local| local.tools.iter().map(|_| Some(local.credential)));
        let built_in = self.built_in().zip(levels).chain(self.resource_tool().map(|it| (it, Some(Credential::None))));
        let outside = self.servers.iter().flat_map(|server| living(server).map(|it| (it, server.settings.credential)));
        built_in
            .chain(outside)
            .map(|(Entry { tool, tags, .. }, credential)| Listed { tool, credential, tags })
            .collect()
    }

    /// Every server, once all have started or failed to.
    pub async fn statuses(&self) -> Vec<Status> {
        let relocated = join_all(self.locals.iter().filter_map(|local| Some(local.elsewhere.as_ref()?.link())));
        tokio::join!(self.settle(), relocated);
        // The tools that ask the broker are attached apart, under the name of the server that they belong to.
        let mut seen = std::collections::BTreeSet::new();
        let built_in = self.locals.iter().filter(|local| seen.insert(&local.name)).map(|local| {
            let parts = self.locals.iter().filter(|part| part.name == local.name).flat_map(|part| &part.tools);
            let (server, tools) = (local.name.clone(), parts.map(|tool| tool.name.clone()).collect());
            match &local.elsewhere {
                Some(elsewhere) => Status { tools, ..status(elsewhere) },
                None => Status { server, prefix: None, transport: "built in", protocol: None, problem: None, tools },
            }
        });
        built_in.chain(self.servers.iter().map(|server| status(server))).collect()
    }

    pub(crate) async fn await_unknown(&self) {
        let unknown = self.servers.iter().filter(|server| server.state().listing.is_none());
        let starts = unknown.map(|server| tokio::time::timeout_at(server.began + FIRST_WAIT, server.settle()));
        join_all(starts.collect::<Vec<_>>()).await;
    }

    async fn settle(&self) {
        join_all(self.servers.iter().map(|server| server.settle())).await;
    }

    fn built_in(&self) -> impl Iterator<Item = Entry> {
        self.locals.iter().flat_map(|local| &local.tools).cloned().map(Entry::plain)
    }

    fn entries(&self) -> Vec<Entry> {
        let outside = self.servers.iter().flat_map(|server| answerable(server));
        let on = outside.filter(|entry| entry.tier() != Some(Tier::Off));
        self.built_in().filter(|entry| !self.is_off(&entry.tool.name)).chain(self.resource_tool()).chain(on).collect()
    }

    pub(crate) fn servers_of(&self, name: &str) -> Vec<&Arc<Server>> {
        let Some((prefix, tool)) = name.split_once("__") else { return Vec::new() };
        let serves = |server: &&Arc<Server>| server.prefix == prefix && (!server.is_custom() || server.name == tool);
        self.servers.iter().filter(serves).collect()
    }

    pub(crate) fn outside(&self, name: &str) -> Option<(&Arc<Server>, Entry)> {
        self.servers.iter().find_map(|server| Some((server, server.entry(name)?)))
    }

    fn unknown(&self, name: &str) -> String {
        let wanted: String = name.to_lowercase().chars().take(100).collect();
        let likeness = |entry: &Entry| {
            let [whole, bare] = [&entry.tool.name, &entry.remote].map(|known| known.to_lowercase());
            let last = wanted.rsplit("__").next().unwrap_or_default();
            strsim::normalized_levenshtein(&wanted, &whole).max(strsim::normalized_levenshtein(last, &bare))
        };
        let mut near: Vec<_> = self.entries().into_iter().map(|entry| (likeness(&entry), entry.tool.name)).collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0));
        let near: Vec<String> =
            near.into_iter().take(3).filter(|(like, _)| *like > 0.5).map(|(_, name)| name).collect();
        let advice = if near.is_empty() { String::new() } else { format!(" The nearest: {}.", near.join(", ")) };
        format!("There is no tool named {:?}.{advice}", name.chars().take(100).collect::<String>())
    }
}

fn living(server: &Server) -> impl Iterator<Item = Entry> + use<> {
    let state = server.state();
    if state.dead.is_some() { Vec::new() } else { state.entries.to_vec() }.into_iter()
}

/// With those of a dead server for which a fallback answers.
fn answerable(server: &Server) -> Vec<Entry> {
    let state = server.state();
    state.entries.iter().filter(|entry| state.dead.is_none() || entry.fallback.is_some()).cloned().collect()
}

fn status(server: &Server) -> Status {
    let tools = living(server).map(|entry| entry.tool.name).collect();
    let transport = match &server.address {
        _ if server.is_custom() => "custom",
        Ok(Address::Http(_)) => "http",
        Err(_) if server.settings.url.is_some() => "http",
        _ => "stdio",
    };
    let state = server.state();
    let protocol = state.listing.as_ref().and_then(|listing| Some(listing.protocol.as_ref()?.to_string()));
    let prefix = (!server.own && !server.is_custom()).then(|| format!("{}__", server.prefix));
    Status { server: server.name.clone(), prefix, transport, protocol, problem: state.dead.clone(), tools }
}

/// The first few ways in which `value` does not fit.
pub(crate) fn mismatch(schema: &Value, value: &Value) -> Option<String> {
    let validator = jsonschema::validator_for(schema).ok()?;
    let describe = |error: jsonschema::ValidationError| {
        let (place, what) = (error.instance_path().to_string(), error.masked_with("the value").to_string());
        let what: String = what.chars().take(300).collect();
        if place.is_empty() { what } else { format!("{}: {what}", place.trim_start_matches('/')) }
    };
    let wrong: Vec<String> = validator.iter_errors(value).take(5).map(describe).collect();
    (!wrong.is_empty()).then(|| wrong.join("; "))
}
