//! Drives a task's children side by side, and turns where they stop into the parent's inputs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use capstan_core::{
    CallId, CallResult, ChildJob, Delegation, Event, Failure, Input, Message, Outcome, Question, Reason, Spent, Stage,
    State, Usage, child_id, prompt,
};
use capstan_text::tokens;
use capstan_workspace::By;
use futures::{StreamExt, stream};
use tokio::sync::mpsc::unbounded_channel;

use super::{Sight, World};
use crate::child::{self, Brief, Duty, Origin, Rested, Spell};
use crate::files::named;
use crate::{Error, Files, Observer};

/// More wait their turn.
const CHILDREN_AT_ONCE: usize = 16;

/// A call, and where its child stopped or why it could not run.
type Stop<'a> = (&'a ChildJob<'a>, Result<Rested, CallResult>);

impl World {
    /// One spell of work for each child. When `cancelled` finishes they are interrupted, and their work is kept.
    pub async fn delegate(
        &mut self,
        sight: Sight<'_>,
        jobs: &[ChildJob<'_>],
        cancelled: impl Future<Output = ()>,
        observer: &mut dyn Observer,
    ) -> Result<Vec<Input>, Error> {
        let state = sight.state;
        if let captured @ Input::Captured { tree, .. } = &self.capture_meanwhile()?
            && *tree != state.tree
        {
            return Ok(vec![captured.clone()]);
        }
        let (stops, interrupted) = self.run_children(sight, jobs, cancelled, observer).await;
        let mut inputs: Vec<Input> = stops.iter().filter_map(charge).collect();
        let has_spent = !inputs.is_empty();
        inputs.push(self.capture_meanwhile()?);
        let waits =
            |stop: &Stop<'_>| !interrupted && stop.1.as_ref().is_ok_and(|rested| !child::is_over(rested.state()));
        let holds = if jobs.iter().any(|job| job.ward.attempt.is_some()) {
            // Unfinished tries cannot be judged, so they stay open and go on with the task.
            if interrupted && !stops.iter().any(is_verified) {
                return Ok(inputs);
            }
            let holds = holds(stops.iter().filter(|stop| waits(stop)), has_spent);
            if stops.iter().any(is_verified) || !stops.iter().any(waits) {
                inputs.extend(self.keep_best(state, stops)?);
                return Ok(inputs);
            }
            holds
        } else {
            let (waiting, over): (Vec<_>, Vec<_>) = stops.into_iter().partition(waits);
            let holds = holds(waiting.iter(), has_spent || !over.is_empty());
            for (job, stop) in over {
                inputs.extend(self.take_back(state, job.call.id, stop)?.0);
            }
            holds
        };
        Ok([inputs, holds].concat())
    }

    async fn run_children<'a>(
        &self,
        sight: Sight<'_>,
        jobs: &'a [ChildJob<'a>],
        cancelled: impl Future<Output = ()>,
        observer: &mut dyn Observer,
    ) -> (Vec<Stop<'a>>, bool) {
        let state = sight.state;
        // Equal shares can never add up to more than the parent has. What one leaves, the next spell shares out.
        let share = state.terms.budget.saturating_sub(state.spent()) / jobs.len() as u64;
        let interrupts: Vec<Arc<AtomicBool>> = jobs.iter().map(|_| Arc::default()).collect();
        let interrupt_all = || interrupts.iter().for_each(|flag| flag.store(true, Ordering::Relaxed));
        let (news, mut lines) = unbounded_channel();
        let runs = jobs.iter().zip(&interrupts).map(|(job, interrupt)| {
            let spell = Spell {
                origin: Origin { place: self.place.clone(), tree: named(&state.tree) },
                share,
                charged: job.ward.charged.cost(),
                answer: job.ward.answer.clone(),
                said: job.ward.said.clone(),
                interrupt: interrupt.clone(),
                news: news.clone(),
            };
            async move { (job, self.run_child(sight, job, spell).await) }
        });
        let mut running = stream::iter(runs).buffer_unordered(CHILDREN_AT_ONCE);
        let (mut stops, mut interrupted) = (Vec::new(), false);
        tokio::pin!(cancelled);
        loop {
            tokio::select! {
                biased;
                Some((task, line)) = lines.recv() => observer.child(&task, &line),
                () = &mut cancelled, if !interrupted => {
                    interrupted = true;
                    interrupt_all();
                }
                stop = running.next() => {
                    let Some(stop) = stop else { break };
                    if is_verified(&stop) {
                        interrupt_all();
                    }
                    stops.push(stop);
                }
            }
        }
        stops.sort_by_key(|(job, _)| job.call.id);
        (stops, interrupted)
    }

    async fn run_child(&self, sight: Sight<'_>, job: &ChildJob<'_>, spell: Spell) -> Result<Rested, CallResult> {
        let brief = self.brief(sight, job).map_err(|why| CallResult::failed(Failure::InvalidArguments, why))?;
        let equipped = self.around.kin.equip(sight.state, &brief).await;
        let equipped = equipped.map_err(|why| CallResult::failed(Failure::ToolError, why))?;
        let rested = child::run(equipped, &brief, spell).await;
        rested.map_err(|error| CallResult::failed(Failure::Unavailable, error.to_string()))
    }

    fn brief(&self, sight: Sight<'_>, job: &ChildJob<'_>) -> Result<Brief, String> {
        let (duty, request, images) = match (job.ward.attempt, sight.conversation.messages().first()) {
            (Some(number), Some(Message::Pinned { text, images })) => {
                (Duty::Attempt(number), text.clone(), images.clone())
            }
            _ => {
                let Delegation { role, request } = Delegation::of(job.call)?;
                let changes =
                    if role.trim().eq_ignore_ascii_case("review") { self.patch(sight.state) } else { String::new() };
                (Duty::Role(role), prompt::with_changes(&request, &changes), Vec::new())
            }
        };
        let (parent, call) = (self.place.task.clone(), job.call.id);
        Ok(Brief { task: child_id(&parent, call), parent, call, duty, request, images })
    }

    fn patch(&self, state: &State) -> String {
        let patch = self.files.as_ref().and_then(|files| files.patch(&state.tree).ok()).unwrap_or_default();
        prompt::cut(&String::from_utf8_lossy(&patch), state.window() / 4)
    }

    /// Merges a child's work and frees its workspace. Also says whether all of it arrived.
    fn take_back(
        &mut self,
        state: &State,
        call: CallId,
        stop: Result<Rested, CallResult>,
    ) -> Result<(Vec<Input>, bool), Error> {
        let mut rested = match stop {
            Ok(rested) => rested,
            Err(result) => return Ok((vec![Input::Finished { call, result }], false)),
        };
        // The mode may have become stricter while the child waited.
        let is_frozen = state.terms.policy.read_only || state.awaits_plan();
        let merged = if is_frozen && !rested.state().tree.is_start() {
            Err("this task may not change files now".to_owned())
        } else {
            rested.merge_back(&self.place, &self.around.user).map_err(|error| error.to_string())
        };
        let captured = Input::Captured { tree: self.workspace()?.capture(By::Task)?, call: Some(call) };
        let room = state.result_tokens();
        let result = match &merged {
            Ok(paths) => prompt::child_result(rested.state(), paths, room),
            Err(error) => {
                let patch = rested.files.as_ref().map(|files| files.patch(&rested.state().tree)).transpose()?;
                let patch = String::from_utf8_lossy(&patch.unwrap_or_default()).into_owned();
                let why = error.lines().next().unwrap_or_default();
                let answer = tokens::head(&rested.state().answer, room / 4);
                CallResult::failed(Failure::ToolError, prompt::not_merged(answer, why, &prompt::cut(&patch, room / 2)))
            }
        };
        let mut inputs = vec![captured, Input::Finished { call, result }];
        inputs.extend(prompt::left_behind(rested.state()).map(|text| Input::Record(Event::Missed { text })));
        let unheld = rested.files.as_mut().map(Files::unheld).transpose()?.unwrap_or_default();
        if !unheld.is_empty() {
            let names = prompt::some_of(&unheld);
            let text = format!("A child's commands changed files that git ignores, and those are not merged: {names}.");
            inputs.push(Input::Record(Event::Missed { text }));
        }
        if merged.is_ok() {
            self.free(rested);
        }
        Ok((inputs, merged.is_ok()))
    }

    /// What cannot be freed now goes with the parent.
    fn free(&self, Rested { mut journal, files }: Rested) {
        drop(files);
        let _ = crate::discard(&mut journal, &self.around.home, &self.around.deny, &self.around.user);
    }

    /// The best try becomes the task's own work, which is then verified like any other.
    fn keep_best(&mut self, state: &State, stops: Vec<Stop<'_>>) -> Result<Vec<Input>, Error> {
        let rank = |stop: &Stop<'_>| match stop.1.as_ref().ok().map(Rested::state) {
            _ if is_verified(stop) => Some(0),
            Some(its) if its.awaits_verdict() => Some(1),
            Some(its) if its.end.as_ref().is_some_and(|end| end.outcome == Outcome::Answered) => Some(2),
            _ => None,
        };
        let best = stops.iter().filter_map(|stop| Some((rank(stop)?, stop.0.call.id))).min().map(|(_, call)| call);
        let (mut inputs, mut answer, mut accounts) = (Vec::new(), None, Vec::new());
        for (job, stop) in stops {
            let call = job.call.id;
            if Some(call) == best {
                let said = stop.as_ref().map(|rested| rested.state().full_answer()).unwrap_or_default();
                let (taken, whole) = self.take_back(state, call, stop)?;
                answer = whole.then_some(said);
                inputs.extend(taken);
                continue;
            }
            let result = stop.as_ref().map_or_else(Clone::clone, |rested| prompt::attempt_not_kept(rested.state()));
            accounts.push(format!("{}: {}", child_id(&self.place.task, call), result.text));
            inputs.push(Input::Finished { call, result });
            // With no winner, each try's work stays for a person to look at.
            if let (Ok(rested), Some(_)) = (stop, best) {
                self.free(rested);
            }
        }
        let spent = Spent { model: state.terms.model.clone(), stage: Stage::Execute, usage: Usage::default() };
        inputs.push(match (answer, best.map(|call| child_id(&self.place.task, call))) {
            (Some(text), _) => Input::Replied { text, calls: Vec::new(), replay: None, spent },
            (None, Some(best)) => Input::Broke {
                account: format!(
                    "The best attempt could not be merged: the files or the task's mode have changed since it \
                     started. `capstan diff {best}` shows its work."
                ),
            },
            (None, None) => Input::Broke { account: format!("No attempt was verified.\n{}", accounts.join("\n")) },
        });
        Ok(inputs)
    }
}

fn is_verified((_, stop): &Stop<'_>) -> bool {
    stop.as_ref().is_ok_and(|rested| rested.state().end.as_ref().is_some_and(|end| end.outcome == Outcome::Verified))
}

/// Puts on the parent's books what the child has spent since they were last made up.
fn charge((job, stop): &Stop<'_>) -> Option<Input> {
    let child = stop.as_ref().ok()?.state();
    let usage = child.usage - job.ward.charged;
    let spent = Spent { model: child.terms.model.clone(), stage: Stage::Execute, usage };
    (usage != Usage::default()).then_some(Input::Record(Event::Charged { call: job.call.id, spent }))
}

/// Pauses the parent for the first child that needs a person. After `progress`, one that ran out of its share of the
/// budget gets another.
fn holds<'a>(waiting: impl Iterator<Item = &'a Stop<'a>>, progress: bool) -> Vec<Input> {
    let hold = |(job, stop): &Stop<'_>| {
        let (call, rested) = (job.call.id, stop.as_ref().ok()?);
        let (task, end) = (rested.journal.id(), rested.state().end.as_ref()?);
        Some(match rested.state().question() {
            Some((asking, Question::Approval { tool, subject, why, always, digest })) => {
                let [tool, subject, digest] = [tool, subject, digest].map(String::clone);
                let why = format!("child {task} calls {tool}, and {why}");
                let question = Question::Approval { tool, subject, why, always: always.clone(), digest };
                [Event::Relayed { call, asking }, Event::Asked { call, question }].map(Input::Record).into()
            }
            _ if end.reason == Some(Reason::Budget) && progress => return None,
            // One that somebody cancelled by itself waits for them.
            _ => vec![Input::Held {
                reason: end.reason.unwrap_or(Reason::Question),
                detail: format!("Child {task}: {}", end.detail),
            }],
        })
    };
    waiting.filter_map(hold).next().unwrap_or_default()
}
