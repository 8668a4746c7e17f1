//! The record of calls, as a view of the journal.

use std::collections::BTreeMap;

use crate::{Call, CallId, Decision, Event, Failure};

/// One call. Times are microseconds since the Unix epoch.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub call: Call,
    pub time: i64,
    /// Whoever last set the task going.
    pub user: String,
    /// The position in the journal of the reply or stage that made the call.
    pub context: u64,
    pub decision: Decision,
    /// Who approved or declined it.
    pub decided_by: Option<String>,
    pub sandboxed: bool,
    /// `None` while the call is open.
    pub result: Option<String>,
    pub failure: Option<Failure>,
    pub duration: i64,
    started: Option<i64>,
}

/// Folds one task's events into entries.
#[derive(Default)]
pub struct Audit {
    user: String,
    sandboxed: bool,
    open: BTreeMap<CallId, Entry>,
}

impl Audit {
    /// Returns the entry that this event completes.
    pub fn apply(&mut self, position: u64, time: i64, event: &Event) -> Option<Entry> {
        match event {
            Event::Started { user, terms, .. } => (self.user, self.sandboxed) = (user.clone(), terms.policy.sandboxed),
            Event::Configured { terms } => self.sandboxed = terms.policy.sandboxed,
            Event::Resumed { user } => self.user = user.clone(),

            Event::CheckQueued { call, .. } => self.queue(call, position, time),
            Event::Planned { call, .. } | Event::Asked { call, question: crate::Question::Open { .. } } => {
                self.open.get_mut(call)?.decision = Decision::Automatic;
            }
            Event::Asked { call, .. } => self.open.get_mut(call)?.decision = Decision::Asked,
            Event::Approved { call, user, .. } | Event::Declined { call, user, .. } => {
                self.open.get_mut(call)?.decided_by = Some(user.clone());
            }
            Event::CallStarted { call, decision, .. } => {
                let entry = self.open.get_mut(call)?;
                (entry.decision, entry.started, entry.sandboxed) = (*decision, Some(time), self.sandboxed);
            }
            Event::Consulted { tool, arguments, decision, result, micros } => {
                // No call of the conversation has this id.
                let call = Call { id: CallId(0), name: tool.clone(), arguments: arguments.clone() };
                self.queue(&call, position, time - micros);
                let (entry, failure, result) = (self.open.remove(&call.id)?, result.failure, Some(result.text.clone()));
                return Some(Entry { decision: *decision, result, failure, duration: *micros, ..entry });
            }
            Event::CallFinished { call, result } => {
                let mut entry = self.open.remove(call)?;
                entry.failure = result.failure.or((!result.is_ok()).then_some(Failure::ToolError));
                entry.result = Some(result.text.clone());
                entry.duration = entry.started.map_or(0, |started| (time - started).max(0));
                if result.failure == Some(Failure::Denied) {
                    entry.decision = Decision::Denied;
                }
                return Some(entry);
            }
            _ => event.calls().iter().for_each(|call| self.queue(call, position, time)),
        }
        None
    }

    /// The calls that have no result yet.
    pub fn into_open(self) -> impl Iterator<Item = Entry> {
        self.open.into_values()
    }

    fn queue(&mut self, call: &Call, context: u64, time: i64) {
        let entry = Entry {
            call: call.resolved(),
            time,
            user: self.user.clone(),
            context,
            decision: Decision::NotRun,
            decided_by: None,
            sandboxed: self.sandboxed,
            result: None,
            failure: None,
            duration: 0,
            started: None,
        };
        self.open.insert(call.id, entry);
    }
}
