//! Reads the model requests and calls out of a journal, with their times, for metrics, traces and charts.

use capstan_core::audit::{Audit, Entry};
use capstan_core::history::History;
use capstan_core::{Event, Outcome, Spent};
use capstan_host::audit::{each_member, skim};
use capstan_store::Store;

use crate::Service;
use crate::problem::Result;
use crate::tasks::{Due, Record, summary};

pub enum Measure<'a> {
    /// From the event before it, so with its retries and its wait in the provider's queue.
    Request {
        spent: &'a Spent,
        began: i64,
        ended: i64,
    },
    Call {
        entry: &'a Entry,
        ended: i64,
    },
}

/// Those of a task and its children that ended after the time `from`. Returns the task's own history.
pub fn each(store: &Store, task: &str, from: i64, mut visit: impl FnMut(Measure<'_>)) -> Result<History> {
    let history = each_member(store, task, &mut |member| {
        let (mut audit, mut before) = (Audit::default(), 0);
        skim(store, member, |position, time, event| {
            let (entry, began) = (audit.apply(position, time, event), std::mem::replace(&mut before, time));
            // A parent is charged for what its child's journal holds too.
            if time >= from && !matches!(event, Event::Charged { .. }) {
                event.spent().into_iter().for_each(|spent| visit(Measure::Request { spent, began, ended: time }));
                entry.iter().for_each(|entry| visit(Measure::Call { entry, ended: time }));
            }
        })
    });
    Ok(history?)
}

impl Service {
    /// Counts and traces a spell of work. Doing it afterwards costs the steps nothing.
    pub(crate) fn observe(&self, store: &Store, record: &Record, due: &Due, began: i64) -> Result<()> {
        let outcome: Option<Outcome> = summary(store, &record.task)?.and_then(|(summary, _)| summary.outcome);
        let spell = self.traces.spell(record, due, began);
        each(store, &record.task, began, |measure| {
            self.metrics.add(&measure);
            spell.iter().for_each(|spell| self.traces.add(spell, &measure));
        })?;
        self.metrics.rested(outcome);
        spell.iter().for_each(|spell| crate::traces::end_spell(spell, outcome));
        Ok(())
    }
}
