//! `capstan acp`: the Agent Client Protocol, version 1, on standard input and output. A session is a task.

mod agent;
mod asking;
mod buffers;
mod commands;
mod context;
mod earlier;
mod link;
mod mode;
mod servers;
mod session;
mod shown;

use std::io;
use std::sync::Arc;

use agent_client_protocol::v1::schema::{self, CancelNotification, ClientRequest};
use agent_client_protocol::{Error, ErrorCode, Lines, on_receive_notification, on_receive_request};
use capstan_host::{Failure, Flags, Home, Result};
use clap::Args;
use futures::channel::mpsc;
use futures::{SinkExt, Stream, StreamExt, future};
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use self::agent::Agent;

const LONGEST_MESSAGE: usize = 128 << 20;
const LINES_AT_ONCE: usize = 128;

type Connection = agent_client_protocol::v1::ConnectionTo<agent_client_protocol::Client>;
type Responder = agent_client_protocol::v1::Responder;

#[derive(Args, Clone)]
pub struct Acp {
    /// Work in a worktree instead of the folder that the editor has open
    #[arg(long)]
    pub worktree: bool,
    /// A check that must exit 0. Repeatable. Replaces the detected checks
    #[arg(long = "check", value_name = "COMMAND")]
    pub checks: Vec<String>,
    #[command(flatten)]
    pub flags: Flags,
}

/// Returns the exit status, once nothing of any session runs.
pub async fn serve(home: &Home, options: &Acp) -> Result<i32> {
    let agent = Arc::new(Agent::new(home.clone(), options.clone()));
    let (asked, told, ended) = (agent.clone(), agent.clone(), agent.clone());
    let (sent, lines) = mpsc::channel::<String>(LINES_AT_ONCE);
    let serving = agent_client_protocol::Agent
        .v1()
        .on_receive_request(
            async move |request: ClientRequest, responder: Responder, connection: Connection| {
                asked.take(request, responder, connection);
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |cancel: CancelNotification, _: Connection| {
                told.cancel(&cancel.session_id);
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_close(async move |_| {
            ended.close().await;
            Ok(())
        })
        .connect_to(Lines::new(sent.sink_map_err(io::Error::other), input()));
    let stopped = async |kind| signal(kind).ok()?.recv().await;
    let status = tokio::select! {
        served = future::try_join(serving, output(lines)) => served.map(|_| 0),
        Some(()) = stopped(SignalKind::interrupt()) => Ok(130),
        Some(()) = stopped(SignalKind::terminate()) => Ok(0),
    };
    agent.close().await;
    status.map_err(|error| {
        Failure::new(format!("the link to the editor broke: {error}\n hint: start the agent again and load the task"))
    })
}

fn input() -> impl Stream<Item = io::Result<String>> {
    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), LONGEST_MESSAGE);
    let lines = FramedRead::new(tokio::io::stdin(), codec).map(|line| {
        let line = line.map_err(|error| io::Error::other(format!("{error} (a message holds at most 128 MiB)")))?;
        // What is not text is not JSON either, and gets the answer for that.
        Ok(capstan_text::decode("a message", &line, None).map_or("?".into(), |line| line.text.trim().to_owned()))
    });
    lines.filter(|line| future::ready(!line.as_ref().is_ok_and(String::is_empty)))
}

/// Each write waits for another thread, so lines that are ready, as the thousands of a replay are, go in one.
async fn output(lines: mpsc::Receiver<String>) -> std::result::Result<(), Error> {
    let (mut batches, mut out) = (lines.ready_chunks(LINES_AT_ONCE), tokio::io::stdout());
    while let Some(batch) = batches.next().await {
        out.write_all((batch.join("\n") + "\n").as_bytes()).await.map_err(Error::into_internal_error)?;
        out.flush().await.map_err(Error::into_internal_error)?;
    }
    Ok(())
}

fn respond(responder: Responder, answer: Result<impl serde::Serialize>) {
    let answer = answer.map_err(|failure| {
        let code = if failure.status() == 2 { ErrorCode::INVALID_PARAMS } else { ErrorCode::INTERNAL_ERROR };
        Error::new(code, failure.message())
    });
    let answer = answer.and_then(|answer| serde_json::to_value(answer).map_err(Error::into_internal_error));
    // This fails only once the editor has gone.
    let _ = responder.respond_with_result(answer);
}
