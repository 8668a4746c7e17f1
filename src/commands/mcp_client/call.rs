//! `mcp call`: one tool, tried by a person. Typing the command is the confirmation.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use capstan_core::{CallResult, Command, Event, Options, Question, State};
use capstan_mcp::Asker;
use capstan_runtime::{Driver, Models, Observer};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Map, Value, json};

use crate::output::{complain, printable, say, say_json};
use capstan_host::Ready;
use capstan_host::Repository;
use capstan_host::{Failure, Result};

/// For the task to record how an interrupted call ended.
const TIME_TO_CANCEL: Duration = Duration::from_secs(2);
const LARGEST_ARGUMENTS: u64 = 64 << 20;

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
    let bytes = match written {
        "-" => capstan_text::read_bounded(io::stdin(), LARGEST_ARGUMENTS)
            .map_err(|error| Failure::usage(format!("cannot read standard input: {error}\n hint: send less")))?,
        _ => written.into(),
    };
    let text = capstan_text::decode("the input", &bytes, None).map_err(|error| wrong(&error))?.text;
    serde_json::from_str(&text).map_err(|error| wrong(&error))
}

impl Call {
    /// The call is a task of its own, so it passes the gate, is audited, and can be undone.
    pub async fn make(self, repository: Repository, options: &Options, json: bool) -> Result<i32> {
        let terms = repository.terms(options, &Models::default())?;
        let ready = Ready::new(repository, options, Models::default(), terms, |setup| setup.relay = true, true)?;
        let ((watcher, results), interrupt) = (channel(), Arc::<AtomicBool>::default());
        let (_, mut driver) = ready.driver(Box::new(Watcher(watcher)), interrupt.clone()).await?;
        let status = {
            let mut work = std::pin::pin!(self.through(&mut driver, &results, json));
            tokio::select! {
                status = &mut work => status,
                Ok(()) = tokio::signal::ctrl_c() => {
                    interrupt.store(true, Ordering::Relaxed);
                    let _ = tokio::time::timeout(TIME_TO_CANCEL, work).await;
                    Ok(130)
                }
            }
        };
        driver.client().notices().iter().for_each(|notice| complain(printable(notice)));
        driver.close().await;
        status
    }

    async fn through(self, driver: &mut Driver, results: &Receiver<CallResult>, json: bool) -> Result<i32> {
        let unusable = |why| Failure::usage(format!("{why}\n hint: `capstan tools --json` has each tool's schema"));
        let client = driver.client();
        let absent = "`capstan tools` lists the tools that your settings give; --enable switches on one that is off";
        let tool = client.tool(&self.tool).await.map_err(|why| Failure::usage(format!("{why}\n hint: {absent}")))?;
        client.validate(&tool, &self.arguments).map_err(unusable)?;
        if self.defaults || io::stdin().is_terminal() {
            client.on_elicitation(Arc::new(Person { defaults: self.defaults }));
        }
        client.on_progress(Arc::new(|line| complain(printable(line))));
        // The gate lets a file be replaced only by one who has read it.
        let replaced = self.arguments.get("path").and_then(Value::as_str).filter(|_| tool.name == "write_file");
        if let Some(path) = replaced.filter(|path| driver.state().setup.workspace.join(path).exists()) {
            confirmed(driver, "read_file", json!({"path": path})).await?;
        }
        confirmed(driver, &tool.name, self.arguments.into()).await?;
        let result = results.try_iter().last();
        driver.end_relay().await?;
        let CallResult { text, failure, images, .. } = result.ok_or_else(|| {
            Failure::new(format!("the call has no result\n hint: see `capstan show {}`", driver.id()))
        })?;
        if failure == Some(capstan_core::Failure::Denied) {
            return Err(Failure::usage(format!("{} did not run: {text}\n hint: see your [permissions]", tool.name)));
        }
        if json {
            let (ok, task) = (failure.is_none(), driver.id());
            say_json(&json!({
                "tool": tool.name, "ok": ok, "text": text, "images": images, "task": task,
            }));
        } else {
            say(printable(text.trim_end()));
        }
        Ok(failure.is_some().into())
    }
}

/// Makes a call, and says yes if the gate asks about it.
async fn confirmed(driver: &mut Driver, tool: &str, arguments: Value) -> Result<()> {
    driver.relay(tool.into(), arguments.to_string()).await?;
    driver.drive().await?;
    if let Some((call, Question::Approval { .. })) = driver.state().question() {
        driver.obey(Command::Approve { call: Some(call), always: false }).await?;
        driver.drive().await?;
    }
    Ok(())
}

/// Hands on results as the journal has them, so with secrets redacted.
struct Watcher(Sender<CallResult>);

impl Observer for Watcher {
    fn event(&mut self, event: &Event, _: &State) {
        match event {
            Event::Warned { text } | Event::Missed { text } => complain(printable(text)),
            Event::CallFinished { result, .. } => drop(self.0.send(result.clone())),
            _ => {}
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
