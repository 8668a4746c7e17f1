//! Expands a request such as `/github__review 12` into the prompt that a server has under that name.

use futures::TryFutureExt;
use rmcp::model::{GetPromptRequestParams, Prompt, Role};
use serde_json::{Map, Value};

use crate::fault::Fault;
use crate::listing::gather;
use crate::{Client, Error, content};

const MOST_PROMPTS: usize = 2_000;

impl Client {
    /// `None` if the request does not start with a configured server's prompt.
    pub async fn prompt(&self, request: &str) -> Result<Option<String>, Error> {
        let Some(request) = request.trim().strip_prefix('/') else { return Ok(None) };
        let (command, rest) = request.split_once(char::is_whitespace).unwrap_or((request, ""));
        let named = self.servers.iter().filter(|server| !server.is_custom()).find_map(|server| {
            let after =
                [&server.name, &server.prefix].into_iter().filter_map(|known| command.strip_prefix(known.as_str()));
            Some((server, after.filter_map(|after| after.strip_prefix("__").or(after.strip_prefix(':'))).next()?))
        });
        let Some((server, name)) = named else { return Ok(None) };
        let failed = |cause: String, hint: String| Error::Prompt { name: format!("/{command}"), cause, hint };
        let unreached = |fault: Fault| failed(self.shared.redact(&fault.to_string()), "see `capstan mcp list`".into());
        let link = server.link().await.map_err(unreached)?;
        let mut prompts = Vec::new();
        let page = |page| link.service.list_prompts(page).map_ok(|it| (it.prompts, it.next_cursor));
        link.within(server.timeout(), gather(&mut prompts, MOST_PROMPTS, page)).await.map_err(unreached)?;
        let prompt = prompts.iter().find(|prompt| prompt.name == name).ok_or_else(|| {
            let names: Vec<&str> = prompts.iter().map(|prompt| prompt.name.as_str()).collect();
            failed(format!("{} has none of that name", server.name), format!("it has: {}", names.join(", ")))
        })?;
        let (arguments, surplus) = arguments(prompt, rest.trim())
            .map_err(|missing| failed(format!("it needs `{missing}`"), format!("write /{command} {missing}=VALUE")))?;
        let asked = link.service.get_prompt(GetPromptRequestParams::new(name).with_arguments(arguments));
        let messages = link.within(server.timeout(), asked).await.map_err(unreached)?.messages;
        let texts = messages.into_iter().map(|message| {
            let text = content::block(message.content, &mut Vec::new());
            if message.role == Role::Assistant { format!("Assistant: {text}") } else { text }
        });
        Ok(Some(texts.chain(surplus).collect::<Vec<_>>().join("\n\n")))
    }
}

/// Arguments by `name=value` or in order, the last taking what is left; and the text that none has taken.
fn arguments(prompt: &Prompt, text: &str) -> Result<(Map<String, Value>, Option<String>), String> {
    let declared = prompt.arguments.as_deref().unwrap_or_default();
    let is_declared = |name: &str| declared.iter().any(|argument| argument.name == name);
    // To a shell, the rest after ` #12` would be a comment.
    let words = shlex::split(text).filter(|_| !text.contains('#'));
    let words: Vec<String> = words.unwrap_or_else(|| text.split_whitespace().map(String::from).collect());
    let (mut given, mut loose) = (Map::new(), Vec::new());
    for word in &words {
        match word.split_once('=').filter(|(name, _)| is_declared(name)) {
            Some((name, value)) => drop(given.insert(name.into(), value.into())),
            None => loose.push(word.as_str()),
        }
    }
    // Free text for a single place keeps its quotes and line breaks.
    if given.is_empty() && declared.len() < 2 && words.len() > 1 {
        loose = vec![text];
    }
    let open: Vec<_> = declared.iter().filter(|argument| !given.contains_key(&argument.name)).collect();
    for (place, argument) in open.iter().enumerate() {
        if !loose.is_empty() {
            let taken: Vec<&str> = loose.drain(..if place + 1 == open.len() { loose.len() } else { 1 }).collect();
            given.insert(argument.name.clone(), taken.join(" ").into());
        } else if argument.required == Some(true) {
            return Err(argument.name.clone());
        }
    }
    Ok((given, (!loose.is_empty()).then(|| loose.join(" "))))
}
