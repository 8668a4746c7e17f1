//! `mcp call`: one tool, tried by a person. Typing the command is the confirmation.

use std::io::{self, IsTerminal, Read};
use std::sync::Arc;

use capstan_mcp::meta::{Facts, Terms};
use capstan_mcp::{Asker, Client, Reply, Tool};
use capstan_policy::{Act, Verdict};
use capstan_text::Redactor;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Map, Value, json};

use crate::failure::{Failure, Result};
use crate::output::{complain, printable, say, say_json};
use crate::wiring::servers::BuiltIn;

pub struct Call {
    pub tool: String,
    pub arguments: Map<String, Value>,
    pub defaults: bool,
}

pub fn arguments(written: &str) -> Result<Map<String, Value>> {
    let wrong = |why: &dyn std::fmt::Display| {
        Failure::usage(format!(
            "the arguments are no JSON object: {why}\n hint: write them as '{{\"path\": \"a.py\"}}'"
        ))
    };
    let mut bytes = written.as_bytes().to_vec();
    if written == "-" {
        bytes.clear();
        io::stdin().read_to_end(&mut bytes).map_err(|error| wrong(&error))?;
    }
    let text = capstan_text::decode("the input", &bytes, None).map_err(|error| wrong(&error))?.text;
    serde_json::from_str(&text).map_err(|error| wrong(&error))
}

impl Call {
    pub async fn make(self, servers: &BuiltIn, client: &Client, json: bool) -> Result<i32> {
        let unusable = |why| Failure::usage(format!("{why}\n hint: `capstan tools --json` has each tool's schema"));
        let tool = client.tool(&self.tool).await.map_err(unusable)?;
        client.validate(&tool, &self.arguments).map_err(unusable)?;
        if let Verdict::Deny { why } = self.verdict(servers, client, &tool).await? {
            return Err(Failure::usage(format!("{} did not run: {why}\n hint: see your [permissions]", tool.name)));
        }
        if self.defaults || io::stdin().is_terminal() {
            client.on_elicitation(Arc::new(Person { defaults: self.defaults }));
        }
        client.on_progress(Arc::new(|line| complain(printable(line))));
        let reply = client.call(&tool.name, self.arguments, &Terms::default()).await.map_err(Failure::new)?;
        let Reply { text, is_error, images, notice, .. } = reply;
        let text = Redactor::from_environment(client.secrets()).redact(&text).into_owned();
        if json {
            let images: Vec<_> =
                images.iter().map(|(kind, data)| json!({"media_type": kind, "base64": data})).collect();
            say_json(&json!({"tool": tool.name, "ok": !is_error, "text": text, "images": images, "notice": notice}));
        } else {
            say(printable(text.trim_end()));
        }
        Ok(is_error.into())
    }

    async fn verdict(&self, servers: &BuiltIn, client: &Client, tool: &Tool) -> Result<Verdict> {
        let judge = |act| Ok(servers.policy.judge(&tool.name, &act));
        if tool.outside.is_some() {
            return judge(Act::Read { path: None });
        }
        let preview = Terms { preview: true, ..Terms::default() };
        let facts = client.call(&tool.name, self.arguments.clone(), &preview).await.map_err(Failure::new)?.facts;
        match &facts {
            Some(Facts::Command { command, network, .. }) => judge(Act::Command { command, network: *network }),
            Some(Facts::Change { change, .. }) => judge(Act::Write { path: &change.path, undoable: false }),
            Some(Facts::Read { path, .. }) => judge(Act::Read { path: Some(path) }),
            _ => judge(Act::Read { path: self.arguments.get("path").and_then(Value::as_str) }),
        }
    }
}

struct Person {
    defaults: bool,
}

impl Asker for Person {
    fn ask(&self, server: &str, message: &str, field: Option<&str>) -> BoxFuture<'static, Option<String>> {
        if self.defaults {
            return std::future::ready(Some(String::new())).boxed();
        }
        complain(printable(&format!("{server} asks: {message}\n{}:", field.unwrap_or("yes or no"))));
        tokio::task::spawn_blocking(|| io::stdin().lines().next()?.ok()).map(|line| line.ok()?).boxed()
    }
}
