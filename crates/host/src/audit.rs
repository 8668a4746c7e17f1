//! The record of calls as people ask for it: filtered, as JSON, and with what the model had been sent.

use std::ops::RangeInclusive;

use capstan_core::audit::{Audit, Entry};
use capstan_core::history::History;
use capstan_core::{Decision, Event, Message, child_id};
use capstan_store::Store;
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{Failure, Result};

/// How the event that holds the system prompt and the tools' schemas begins. To parse it takes longer than the whole
/// rest of a short task.
const FRAMED: &[u8] = br#"{"type":"framed","#;

#[derive(Clone)]
pub struct Filter {
    pub user: Option<String>,
    pub tool: Option<String>,
    /// A class of failure, or `any`.
    pub failure: Option<String>,
    pub period: RangeInclusive<i64>,
}

/// One call.
#[derive(Serialize, ToSchema)]
#[schema(as = AuditLine)]
pub struct Line {
    time: String,
    user: String,
    task: String,
    /// The task that delegated to this one.
    parent: Option<String>,
    call: u64,
    /// `TASK:POSITION`
    context: String,
    tool: String,
    /// An object, or the model's text where that is no JSON.
    arguments: Value,
    #[schema(value_type = String)]
    decision: Decision,
    decided_by: Option<String>,
    sandboxed: bool,
    result: Option<String>,
    duration_ms: f64,
    ok: bool,
    #[schema(value_type = Option<String>)]
    failure: Option<capstan_core::Failure>,
}

/// One message of a request to the model.
#[derive(Serialize, ToSchema)]
#[schema(as = ContextPart)]
pub struct Part {
    pub role: &'static str,
    pub text: String,
    /// Tools, images, calls or a call's id; else null.
    pub more: Value,
}

/// Replays a journal for its calls and costs, so perhaps without [`Event::Framed`].
pub fn skim(store: &Store, task: &str, mut visit: impl FnMut(u64, i64, &Event)) -> Result<History> {
    let mut history = History::default();
    store.read::<capstan_runtime::Error>(task, |position, record| {
        if !record.body.starts_with(FRAMED) {
            let event = serde_json::from_slice(&record.body)?;
            history.apply(&event);
            visit(position, record.time, &event);
        }
        Ok(())
    })?;
    Ok(history)
}

/// Hands `read` a task, and then those of its children that came to exist, oldest first. Only a journal names its
/// children, so `read` gives back the history that it found, and none is read twice. Returns the task's own.
pub fn each_member(store: &Store, task: &str, read: &mut dyn FnMut(&str) -> Result<History>) -> Result<History> {
    let history = read(task)?;
    for child in history.children.iter().map(|call| child_id(task, *call)) {
        match store.task(&child) {
            Ok(_) => drop(each_member(store, &child, read)?),
            Err(capstan_store::Error::NoSuchTask(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(history)
}

/// The names of what [`each_member`] visits.
pub fn family(store: &Store, task: &str) -> Result<Vec<String>> {
    let mut family = Vec::new();
    each_member(store, task, &mut |member| {
        family.push(member.to_owned());
        skim(store, member, |_, _, _| {})
    })?;
    Ok(family)
}

/// Each end is a date, a time or an age.
pub fn period(since: Option<&str>, until: Option<&str>) -> Result<RangeInclusive<i64>> {
    Ok(since.map_or(Ok(i64::MIN), moment)?..=until.map_or(Ok(i64::MAX), moment)?)
}

fn moment(text: &str) -> Result<i64> {
    let now = ZonedDateTime::now();
    let local =
        || text.parse::<civil::DateTime>()?.to_zoned_datetime(now.time_zone().clone()).map(|time| time.timestamp());
    let age = || now.checked_sub(text.parse::<Span>()?.abs()).map(|time| time.timestamp());
    let moment = text.parse::<Timestamp>().or_else(|_| local()).or_else(|_| age());
    moment.map(|moment| moment.as_microsecond()).map_err(|_| {
        Failure::usage(format!(
            "{text:?} is not a time\n hint: write 2027-01-31, 2027-01-31T09:00:00Z, or an age such as 2h"
        ))
    })
}

impl Filter {
    /// Hands `visit` a task's matching calls in the order that they ended, and then those that are open.
    pub fn each_call(&self, store: &Store, task: &str, mut visit: impl FnMut(Entry)) -> Result<History> {
        let mut audit = Audit::default();
        let history = skim(store, task, |position, time, event| {
            audit.apply(position, time, event).filter(|entry| self.wants(entry)).into_iter().for_each(&mut visit);
        })?;
        audit.into_open().filter(|entry| self.wants(entry)).for_each(visit);
        Ok(history)
    }

    fn wants(&self, entry: &Entry) -> bool {
        let is_class = |class: &String| entry.failure.is_some_and(|it| class == "any" || *class == it.to_string());
        self.period.contains(&entry.time)
            && self.user.as_ref().is_none_or(|user| *user == entry.user)
            && self.tool.as_ref().is_none_or(|tool| *tool == entry.call.name)
            && self.failure.as_ref().is_none_or(is_class)
    }
}

impl Line {
    pub fn new(task: &str, entry: Entry) -> Self {
        let Entry { call, user, decision, decided_by, sandboxed, result, failure, .. } = entry;
        Self {
            time: Timestamp::from_microsecond(entry.time).unwrap_or_default().to_string(),
            task: task.into(),
            parent: task.rsplit_once('-').map(|(parent, _)| parent.into()),
            call: call.id.0,
            context: format!("{task}:{}", entry.context),
            arguments: call.parsed().map_or_else(|_| json!(call.arguments), Value::Object),
            tool: call.name,
            duration_ms: entry.duration as f64 / 1e3,
            ok: result.is_some() && failure.is_none(),
            user,
            decision,
            decided_by,
            sandboxed,
            result,
            failure,
        }
    }
}

/// What the model had been sent just before the event at `position`.
pub fn context(store: &Store, task: &str, position: u64) -> Result<Vec<Part>> {
    let conversation = capstan_runtime::context(store, task, position)?;
    let mut parts = Vec::new();
    let mut part = |role, text: &str, more| parts.push(Part { role, text: text.into(), more });
    part("system", &conversation.system, json!({"tools": conversation.tools}));
    for message in conversation.messages() {
        match message {
            Message::Pinned { text, images } => {
                part("user", text, json!((!images.is_empty()).then(|| json!({"images": images}))))
            }
            Message::Note(text) | Message::Retrieved(text) => part("user", text, Value::Null),
            Message::Exchange { text, calls, replay } => {
                let made: Vec<_> = calls.iter().map(|(call, _)| call).collect();
                part("assistant", text, json!({"calls": made, "reasoning": replay}));
                calls.iter().for_each(|(call, answer)| part("tool", &answer.text, json!({"id": call.id})));
            }
        }
    }
    Ok(parts)
}
