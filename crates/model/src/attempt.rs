//! One try: sends the request, reads the stream under its deadlines, and judges whether the reply is whole.

use std::time::Duration;

use capstan_text::tokens;
use futures::StreamExt;
use reqwest::{RequestBuilder, Response};
use serde::de::IgnoredAny;
use tokio::time::{Instant, timeout};

use crate::events::{Events, document, events};
use crate::fault::{Fault, Flaw, Kind};
use crate::message::Listener;
use crate::wire::{Decoder, Draft, Finish};
use crate::written::{self, Live, MOST_CALLS};
use crate::{Conversation, Reply, ToolCalls, Usage, replay};

/// How long to wait for the usage that follows a finish.
const AFTER_FINISH: Duration = Duration::from_secs(5);
/// How long to wait for the end of the body, which lets the connection be used again.
const AFTER_END: Duration = Duration::from_millis(250);
/// Bounds a reply from a server that ignores the output limit.
const LARGEST_REPLY: usize = 16 << 20;
/// Pings stand in for output while a server buffers a long call, but only for this many silences.
const PINGS_EXCUSE: u32 = 3;

#[derive(Clone, Copy)]
pub(crate) struct Deadlines {
    pub first_byte: Duration,
    pub silence: Duration,
}

pub(crate) struct Attempt<'a> {
    conversation: &'a Conversation,
    decoder: Box<dyn Decoder>,
    live: Live,
    pub draft: Draft,
}

impl<'a> Attempt<'a> {
    pub fn new(conversation: &'a Conversation, decoder: Box<dyn Decoder>, first: bool) -> Self {
        let live = Live::new(conversation.mode, !conversation.tools.is_empty(), first);
        Attempt { conversation, decoder, live, draft: Draft::default() }
    }

    pub async fn run(
        &mut self,
        request: RequestBuilder,
        deadlines: Deadlines,
        listener: &mut Listener<'_>,
    ) -> Result<Reply, Fault> {
        let started = Instant::now();
        let response = timeout(deadlines.first_byte, request.send()).await.map_err(|_| late(deadlines))?;
        let response = response.map_err(Fault::of_transport)?;
        if !response.status().is_success() {
            return Err(rejection(response).await);
        }
        let first = deadlines.first_byte.saturating_sub(started.elapsed());
        self.read(events(response)?, first, deadlines, listener).await?;
        let reply = self.reply()?;
        self.live.finish(&reply.text, listener);
        Ok(reply)
    }

    async fn read(
        &mut self,
        mut events: Events,
        first: Duration,
        deadlines: Deadlines,
        listener: &mut Listener<'_>,
    ) -> Result<(), Fault> {
        let (mut heard, mut grew) = (false, (0, Instant::now()));
        loop {
            let wait = match self.draft.finish {
                _ if self.draft.ended => AFTER_END,
                Some(_) => AFTER_FINISH.min(deadlines.silence),
                None if heard => deadlines.silence,
                None => first,
            };
            match timeout(wait, events.next()).await {
                Ok(Some(Ok(data))) if !self.draft.ended => self.take(data.trim(), listener)?,
                _ if self.draft.finish.is_some() => return Ok(()),
                Ok(Some(Err(fault))) => return Err(fault),
                Err(_) if !heard => return Err(late(deadlines)),
                Err(_) if !self.draft.ended => {
                    return Err(Fault::unavailable(format!("the reply went silent for {} s", wait.as_secs())));
                }
                _ => return Err(Fault::unavailable("the reply was cut off")),
            }
            heard = true;
            // Closing the connection stops the model.
            if self.draft.finish.is_none()
                && self.conversation.begun.as_ref().is_some_and(|it| (it.is_enough)(&self.draft.text))
            {
                return Ok(());
            }
            if self.draft.size() != grew.0 {
                grew = (self.draft.size(), Instant::now());
            } else if grew.1.elapsed() > deadlines.silence * PINGS_EXCUSE && self.draft.finish.is_none() {
                return Err(Fault::unavailable(format!("only empty events came for {} s", grew.1.elapsed().as_secs())));
            }
        }
    }

    fn take(&mut self, data: &str, listener: &mut Listener<'_>) -> Result<(), Fault> {
        let draft = &mut self.draft;
        if data == "[DONE]" {
            draft.ended = true;
        } else if data.starts_with('{') {
            let event = match serde_json::from_str(data) {
                Ok(event) => event,
                Err(_) if draft.finish.is_some() => return Ok(()),
                // Skipping it could drop a piece from the middle of a command.
                Err(_) => return Err(Fault::unavailable("the reply was cut off inside an event")),
            };
            let outcome = self.decoder.event(&event, draft);
            self.live.show(draft, listener);
            outcome?;
        }
        if draft.calls.len() > MOST_CALLS || draft.size() > LARGEST_REPLY {
            return Err(Fault::spoiled(Flaw::Capped, "the reply is over 16 MiB or 1,000 calls"));
        }
        if self.live.is_looping(draft) {
            return Err(Fault::spoiled(Flaw::Repeats, "the reply kept repeating itself"));
        }
        Ok(())
    }

    fn reply(&mut self) -> Result<Reply, Fault> {
        self.check_prompt_was_whole()?;
        self.decoder.end(&mut self.draft);
        let (conversation, draft) = (self.conversation, &mut self.draft);
        let words = written::after_thinking(&draft.text);
        let read = if draft.calls.is_empty() {
            written::read(conversation.mode, words, &conversation.tools)
        } else {
            Ok((words.into(), draft.calls.clone()))
        };
        // Plain words are of use as far as they go. Calls are not: the last may be cut, or more were to follow.
        let usable = |(text, calls): &(String, Vec<_>)| calls.is_empty() && !text.trim().is_empty();
        let closed = conversation.mode == ToolCalls::Schema && serde_json::from_str::<IgnoredAny>(words).is_ok();
        if draft.finish == Some(Finish::Capped) && !closed && !read.as_ref().is_ok_and(usable) {
            return Err(Fault::spoiled(Flaw::Capped, "the output limit cut the reply short"));
        }
        let (text, mut calls) = read?;
        for call in calls.iter_mut().filter(|call| call.arguments.trim().is_empty()) {
            call.arguments = "{}".into();
        }
        let replay = replay::pack(|| conversation.origin(), std::mem::take(&mut draft.blocks));
        Ok(Reply { text, calls, replay, usage: Usage::default() })
    }

    fn check_prompt_was_whole(&self) -> Result<(), Fault> {
        let (read, sent) = (self.draft.usage.map_or(0, |usage| usage.input), self.conversation.tokens as u64);
        // The estimate leans high, and no window is smaller than this.
        if self.draft.may_cut_prompt && sent > 2_048 && (1..sent / 2).contains(&read) {
            let hint = "name the model as ollama/NAME, so that Capstan sets the window itself";
            return Err(Fault::new(
                Kind::Refused(hint),
                format!("Ollama read only {read} of about {sent} prompt tokens"),
            ));
        }
        Ok(())
    }

    /// What this try cost: as reported, else estimated.
    pub fn usage(&self, succeeded: bool) -> Usage {
        let written = || self.draft.output().map(tokens::estimate).sum::<usize>() as u64;
        match self.draft.usage {
            Some(usage) if self.draft.finish.is_some() => usage,
            Some(usage) => Usage { output: usage.output.max(written()), ..usage },
            None if succeeded || self.draft.produced() => {
                Usage { input: self.conversation.tokens as u64, cached: 0, output: written() }
            }
            None => Usage::default(),
        }
    }
}

fn late(deadlines: Deadlines) -> Fault {
    Fault::unavailable(format!("no answer came within {} s", deadlines.first_byte.as_secs()))
}

pub(crate) async fn rejection(response: Response) -> Fault {
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let body = timeout(AFTER_FINISH, document(response)).await.ok().and_then(Result::ok);
    Fault::of_response(status, &headers, &body.unwrap_or_default())
}
