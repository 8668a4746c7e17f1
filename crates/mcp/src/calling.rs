//! Makes a call: again where that is safe, then by a fallback, and else says what could not be learned.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, CallToolResult};
use serde_json::{Map, Value};

use crate::address::Address;
use crate::fault::Fault;
use crate::listing::Entry;
use crate::local::{Local, request_meta};
use crate::meta::{Facts, MAX_RESULT_TOKENS, Terms};
use crate::server::Server;
use crate::{Client, Error, Reply, Tier, Tool, content, resources};

const DEFAULT_RETRIES: u8 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
pub(crate) const LOCAL_SEARCH: &str = "search_code";

type Arguments = Map<String, Value>;

impl Client {
    /// Dropping the future cancels the call. An outside tool has no preview, so one is refused and nothing is sent.
    pub async fn call(&self, name: &str, arguments: Arguments, terms: &Terms) -> Result<Reply, Error> {
        match self.local(name) {
            Some((local @ Local { elsewhere: None, .. }, _)) => local.call(name, arguments, terms).await,
            // Boxed, so that the common call stays small.
            Some((local @ Local { elsewhere: Some(server), .. }, tool)) => {
                Box::pin(call_relocated(local, server, tool, arguments, terms)).await
            }
            None if terms.preview => Ok(Reply::failed(Facts::Unavailable, format!("{name} has no preview."))),
            None if name == resources::TOOL => Ok(Box::pin(self.read_resource(&arguments, terms)).await),
            None => Box::pin(self.call_outside(name, arguments, terms)).await,
        }
    }

    fn local(&self, name: &str) -> Option<(&Local, &Tool)> {
        self.locals
            .iter()
            .find_map(|local| Some((local, local.tools.iter().find(|tool| tool.name == name)?)))
            .filter(|_| !self.is_off(name))
    }

    async fn call_outside(&self, name: &str, arguments: Arguments, terms: &Terms) -> Result<Reply, Error> {
        if self.outside(name).is_none()
            && let Err(why) = self.tool(name).await
        {
            return Ok(Reply::failed(Facts::Unavailable, why));
        }
        let found = self.outside(name).filter(|(_, entry)| entry.tier() != Some(Tier::Off));
        let (server, entry) = found.ok_or_else(|| Error::NoSuchTool(name.into()))?;
        let fault = match send_outside(server, &entry, &arguments, terms).await {
            Ok(reply) => return Ok(reply),
            Err(fault) => fault,
        };
        let repeatable = is_retryable(&entry);
        // After a call that may have had its effect, a fallback could have it a second time.
        if let Some(fallback) = entry.fallback.as_ref().filter(|_| repeatable || !fault.may_have_run()) {
            match self.stand_in(server, fallback, arguments, terms).await {
                Ok(reply) => return Ok(instead(reply, server, name, &fault, fallback, terms)),
                Err(why) => self.shared.notify(format!("{fallback} did not stand in for {name}: {why}.")),
            }
        }
        Ok(unanswered(server, name, &fault, repeatable))
    }

    /// Only a tool that would have run unasked may answer, because the gate has judged another.
    async fn stand_in(&self, from: &Server, name: &str, arguments: Arguments, terms: &Terms) -> Result<Reply, String> {
        if !(from.setup.unruled)(name) {
            return Err("a rule denies it or asks first".into());
        }
        if let Some((local, _)) = self.local(name).filter(|_| name == LOCAL_SEARCH) {
            let query = arguments.get("query").into_iter().chain(arguments.values()).find(|value| value.is_string());
            let query = query.ok_or("the call has no text to search for")?.clone();
            let arguments = Map::from_iter([("query".into(), query), ("mode".into(), "meaning".into())]);
            return local.call(name, arguments, terms).await.map_err(|error| error.to_string());
        }
        self.tool(name).await.map_err(|why| why.trim_end_matches('.').to_owned())?;
        let automatic = self.outside(name).filter(|(_, entry)| entry.tier() == Some(Tier::Automatic));
        let (server, entry) =
            automatic.ok_or("a fallback must be search_code, or an outside tool that is automatic")?;
        self.validate(&entry.tool, &arguments).map_err(|_| "it takes other arguments")?;
        match send_outside(server, &entry, &arguments, terms).await {
            Err(fault) if fault.may_have_run() && !is_retryable(&entry) => Ok(unanswered(server, name, &fault, false)),
            outcome => outcome.map_err(|fault| server.shared.redact(&fault.to_string())),
        }
    }
}

fn is_retryable(entry: &Entry) -> bool {
    entry.tool.outside.as_ref().is_some_and(|outside| outside.retryable)
}

async fn send_outside(
    server: &Arc<Server>,
    entry: &Entry,
    arguments: &Arguments,
    terms: &Terms,
) -> Result<Reply, Fault> {
    let once = || async move {
        if let Ok(Address::Custom(custom)) = &server.address {
            let answer = tokio::time::timeout(server.timeout(), custom.run(arguments, &server.setup)).await;
            return answer.map_err(|_| Fault::TimedOut(server.timeout()))?;
        }
        let link = server.link().await?;
        // What was approved must be what runs, and a restart can bring another definition.
        if server.entry(&entry.tool.name).is_none_or(|now| now.tool.outside != entry.tool.outside) {
            return Err(Fault::Barred("the tool's definition has changed, so call it again".into()));
        }
        let request = CallToolRequestParams::new(entry.remote.clone()).with_arguments(arguments.clone());
        link.within(server.timeout(), link.service.call_tool(request)).await
    };
    let max_tokens = server.result_tokens(terms);
    match server.persist(is_retryable(entry), once).await {
        Ok(result) => {
            resources::remember(server, &result);
            Ok(content::outside(result, max_tokens))
        }
        Err(Fault::Rejected(why)) => {
            Ok(Reply { text: content::cut(why, max_tokens), is_error: true, ..Reply::default() })
        }
        Err(fault) => Err(fault),
    }
}

async fn call_relocated(
    local: &Local,
    server: &Arc<Server>,
    tool: &Tool,
    arguments: Arguments,
    terms: &Terms,
) -> Result<Reply, Error> {
    let mut request = CallToolRequestParams::new(tool.name.clone()).with_arguments(arguments.clone());
    request.meta = Some(request_meta(terms));
    let (request, repeatable) = (&request, terms.preview || (tool.read_only && tool.idempotent));
    let once = || async move {
        let link = server.link().await?;
        link.within(server.timeout(), link.service.call_tool(request.clone())).await
    };
    let outcome: Result<CallToolResult, Fault> = server.persist(repeatable, once).await;
    match outcome {
        Ok(result) => Ok(content::own(&result)),
        Err(fault) if tool.name == LOCAL_SEARCH => {
            let reply = local.call(&tool.name, arguments, terms).await?;
            Ok(instead(reply, server, "Remote search", &fault, "local search", terms))
        }
        Err(fault) => Ok(unanswered(server, &tool.name, &fault, repeatable)),
    }
}

impl Server {
    /// Tries within the server's limits, and again only if nothing can happen twice.
    pub async fn persist<T, F>(&self, repeatable: bool, once: impl Fn() -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let _permit = self.permits.acquire().await;
        self.admit()?;
        let (mut left, mut pause) = (self.settings.retries.unwrap_or(DEFAULT_RETRIES), FIRST_PAUSE);
        loop {
            let outcome = once().await;
            let wait = match &outcome {
                Err(Fault::Unreached(_, named)) => Some(named.unwrap_or(pause)),
                Err(fault) if repeatable && fault.may_have_run() => Some(pause),
                _ => None,
            };
            let Some(wait) = wait.filter(|wait| left > 0 && *wait <= LONGEST_PAUSE) else {
                self.record(outcome.as_ref().err());
                return outcome;
            };
            tokio::time::sleep(wait).await;
            (left, pause) = (left - 1, LONGEST_PAUSE.min(pause * 2));
        }
    }

    pub fn result_tokens(&self, terms: &Terms) -> usize {
        [terms.max_tokens, self.settings.max_result_tokens].into_iter().flatten().fold(MAX_RESULT_TOKENS, usize::min)
    }
}

fn instead(reply: Reply, server: &Server, name: &str, fault: &Fault, fallback: &str, terms: &Terms) -> Reply {
    let why = server.shared.redact(&fault.to_string());
    let notice = format!("{name} gave no answer ({why}), so {fallback} answered instead.");
    let text = content::cut(format!("[{notice}]\n{}", reply.text), server.result_tokens(terms));
    let notice = [Some(notice), reply.notice].into_iter().flatten().collect::<Vec<_>>().join(" ");
    Reply { text, notice: Some(notice), ..reply }
}

pub(crate) fn unanswered(server: &Server, name: &str, fault: &Fault, repeatable: bool) -> Reply {
    let (facts, consequence) = match fault {
        _ if fault.may_have_run() && !repeatable => (Facts::Lost, "It may have run, and was not sent again."),
        Fault::TimedOut(_) => (Facts::Exit { code: None }, "Nothing was learned from it."),
        _ => (Facts::Unavailable, "Nothing was learned from it."),
    };
    let notice = format!("{name} gave no answer: {}. {consequence}", server.shared.redact(&fault.to_string()));
    let text = format!("{notice} Do not guess its result; tell the user what is missing.");
    Reply { notice: Some(notice), ..Reply::failed(facts, text) }
}
