//! `mcp serve agent`: whole tasks for an MCP client. A task is held only during a call, so a person can take it over.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use capstan_core::{Command, Event, Options, Outcome, Question, Reason, Refusal, State};
use capstan_mcp::meta::MAX_RESULT_TOKENS;
use capstan_runtime::{Driver, Journal, Models, Observer, Past};
use capstan_text::Redactor;
use capstan_tools::{AGENT, Answer, Caller, Definition, Request, Server, Service};
use capstan_workspace::Checkout;
use futures::FutureExt;
use futures::future::ready;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::asking::{self, Answer as Said};
use super::jobs::{Reply, Waiting, submit, work_while};
use crate::args::Serve;
use capstan_host::{Failure, Result};
use capstan_host::{Home, Ready, Repository, TaskResult, retention};

pub async fn serve(home: &Home, folder: &Path, serve: &Serve, listen: Option<SocketAddr>) -> Result<i32> {
    let checkout = Checkout::find(folder).map_err(Failure::usage)?.root;
    let options = serve.flags.over(Options::default(), None)?;
    let desk = Desk { home, folder, checkout: &checkout, serve, options };
    let (jobs, queue) = unbounded_channel();
    let work = async |(tool, request, reply): Job, closing| {
        let mut waiting = Waiting { caller: request.caller, reply, closing };
        let result = desk.call(tool, request.arguments, &mut waiting).await;
        waiting.answer(result);
    };
    work_while(super::transport(Server::of("agent", Agent(jobs)), listen), queue, work).await
}

type Job = (&'static Definition, Request, Reply<CallToolResult>);

struct Agent(UnboundedSender<Job>);

impl Service for Agent {
    fn tools(self: Arc<Self>) -> Answer<Vec<Tool>> {
        ready(Ok(AGENT.iter().map(Definition::tool).collect())).boxed()
    }

    fn call(self: Arc<Self>, request: Request) -> Answer<CallToolResult> {
        match Definition::find(AGENT, &request.name) {
            Ok(tool) => submit(&self.0, |reply| (tool, request, reply)),
            Err(unknown) => ready(Err(unknown)).boxed(),
        }
    }

    fn another(&self) -> Option<Arc<dyn Service>> {
        Some(Arc::new(Self(self.0.clone())))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Start {
    request: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Continue {
    task: String,
    message: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Look {
    task: String,
    start_line: Option<usize>,
}

struct Desk<'a> {
    home: &'a Home,
    folder: &'a Path,
    checkout: &'a Path,
    serve: &'a Serve,
    options: Options,
}

impl Desk<'_> {
    async fn call(&self, tool: &Definition, arguments: JsonObject, waiting: &mut Waiting) -> Result<CallToolResult> {
        let Serve { checks, in_place, flags, .. } = self.serve;
        match tool.name {
            "start_task" => {
                let Start { request } = tool.parse(arguments).map_err(Failure::usage)?;
                if request.trim().is_empty() {
                    return Err(Failure::usage("the request is empty\n hint: say what to do"));
                }
                let mut command = Command::Say { text: request, images: Vec::new() };
                let ready =
                    capstan_host::start(self.home, self.folder, &mut command, checks.clone(), *in_place, flags).await?;
                let days = ready.repository.settings.retention_days;
                let result = work(ready, command, waiting).await;
                retention::sweep(self.home, days);
                result
            }
            "continue_task" => {
                let Continue { task, message } = tool.parse(arguments).map_err(Failure::usage)?;
                self.may_drive(&task, &self.state_of(&task)?)?;
                let message = message.filter(|text| !text.trim().is_empty());
                let mut command = message.map_or(Command::Resume, |text| Command::Say { text, images: Vec::new() });
                let journal = Journal::take(self.home.store()?, &task)?;
                work(capstan_host::take_up(self.home, journal, &mut command, flags).await?, command, waiting).await
            }
            name => self.look(name == "diff_task", tool.parse(arguments).map_err(Failure::usage)?),
        }
    }

    fn state_of(&self, task: &str) -> Result<State> {
        let state = Past::read(&self.home.store()?, task)?.state;
        if state.setup.checkout != self.checkout {
            let hint = "use a server that was started in that one";
            return Err(Failure::usage(format!("task {task} belongs to another repository\n hint: {hint}")));
        }
        Ok(state)
    }

    /// A client never gets to use what a person granted some other run.
    fn may_drive(&self, task: &str, state: &State) -> Result<()> {
        let (its, ours) = (&state.terms.options, &self.options);
        let wider = (its.auto && !ours.auto)
            || (its.no_sandbox && !ours.no_sandbox)
            || (state.setup.in_place && !self.serve.in_place)
            || its.enabled.iter().any(|tool| !ours.enabled.contains(tool))
            || its.mcp_configs.iter().any(|file| !ours.mcp_configs.contains(file));
        let why = match (state.reason(), state.question()) {
            _ if wider => "has options that allow more than this server's",
            (Some(Reason::Question), None) => "waits for a person to check a call that was interrupted",
            _ => return Ok(()),
        };
        Err(Failure::usage(format!("task {task} {why}\n hint: a person can go on with `capstan resume {task}`")))
    }

    fn look(&self, at_patch: bool, Look { task, start_line }: Look) -> Result<CallToolResult> {
        self.state_of(&task)?;
        let found = capstan_host::find(self.home, &task)?;
        if !at_patch {
            return Ok(report(&found.result(&task)?, &found.past.state.missed));
        }
        let capstan_host::Found { repository, past, files, .. } = found;
        if past.state.discarded {
            return Err(Failure::usage(Refusal::Discarded));
        }
        let patch = capstan_host::patch(files.as_ref(), &past.state)?;
        let patch =
            repository.redactor(&Models::default()).redact(if patch.is_empty() { "[no changes]" } else { &patch });
        let page = capstan_tools::page(&patch, start_line.unwrap_or(1), MAX_RESULT_TOKENS).map_err(Failure::usage)?;
        Ok(CallToolResult::success(vec![ContentBlock::text(page)]))
    }
}

async fn work(ready: Ready, command: Command, waiting: &mut Waiting) -> Result<CallToolResult> {
    let (interrupt, redactor) = (Arc::<AtomicBool>::default(), ready.journal.redactor().clone());
    let progress = Progress { caller: waiting.caller.clone(), task: ready.journal.id().into() };
    let (repository, mut driver) = ready.driver(Box::new(progress), interrupt.clone()).await?;
    asking::pass_on(&driver, &waiting.caller);
    driver.obey(command).await?;
    let driven = converse(&repository, &mut driver, &redactor, &interrupt, waiting).await;
    let (result, journal, _) = capstan_host::finish(&repository, driver, driven).await?;
    let notices: Vec<String> = journal.state().missed.iter().map(|it| journal.redactor().redact(it).into()).collect();
    let mut report = report(&result, &notices);
    report.is_error = Some(matches!(result.outcome, Some(Outcome::Failed | Outcome::Cancelled)));
    Ok(report)
}

async fn converse(
    repository: &Repository,
    driver: &mut Driver,
    redactor: &Redactor,
    interrupt: &Arc<AtomicBool>,
    waiting: &mut Waiting,
) -> Result<()> {
    loop {
        waiting.watch(interrupt, driver.drive()).await?;
        if driver.state().reason() != Some(Reason::Approval) && !driver.state().awaits_verdict() {
            return Ok(());
        }
        match asking::ask(driver, redactor, waiting).await? {
            Said::Posted => {}
            // Work that is turned down with no reason gives the model nothing to go on.
            Said::Missing | Said::Given(Command::Deny { call: None, why: None }) => return Ok(()),
            Said::Given(command) => {
                capstan_host::remember_rules(repository, driver.state(), &command)?;
                driver.obey(command).await?;
            }
        }
    }
}

/// The result as `--json` gives it, with what can be done next.
fn report<'a>(result: &TaskResult, notices: impl IntoIterator<Item = &'a String>) -> CallToolResult {
    let task = &result.task;
    let next = match (result.outcome, result.reason) {
        (None, _) => "Wait, then call show_task again.".into(),
        (_, Some(Reason::Question | Reason::Loop)) => "Answer with continue_task.".into(),
        (_, Some(Reason::Budget)) => format!("A person can go on with `capstan resume {task} --budget TOKENS`."),
        (_, Some(_)) => format!("Only a person can decide: `capstan approve {task}` or `capstan deny {task}`."),
        (Some(Outcome::Failed | Outcome::Cancelled), _) => "continue_task tries again.".into(),
        _ if result.changed.is_empty() => "Nothing changed.".into(),
        _ if result.in_place => "The changes are in the checkout. diff_task shows them.".into(),
        _ => format!("diff_task shows the changes. A person takes them with `capstan merge {task}`."),
    };
    let mut value = json!(result);
    (value["notices"], value["next"]) = (notices.into_iter().cloned().collect(), next.into());
    CallToolResult::structured(value)
}

struct Progress {
    caller: Caller,
    task: String,
}

impl Observer for Progress {
    fn begin(&mut self, _: &State) {
        self.caller.progress(format!("Task {} is running", self.task));
    }

    fn event(&mut self, event: &Event, _: &State) {
        match event {
            Event::Planned { steps, .. } => {
                steps.iter().for_each(|it| self.caller.progress(format!("Plan: {}", it.goal)))
            }
            Event::StepStarted { index, .. } => self.caller.progress(format!("Step {}", index + 1)),

            Event::CheckQueued { call, .. } => self.caller.progress(format!("Check: {}", call.headline())),
            Event::Asked { question: Question::Approval { why, .. }, .. } => {
                self.caller.progress(format!("Asks: {why}"))
            }
            Event::Warned { text } | Event::Missed { text } => self.caller.progress(text),
            _ => event.calls().iter().for_each(|call| self.caller.progress(call.headline())),
        }
    }
}
