//! `audit report`: how the tools fare.

use std::collections::BTreeMap;

use capstan_core::audit::Entry;
use capstan_core::{Decision, Failure};
use console::style;
use serde_json::json;

use crate::output::{printable, say, say_json, table};

const PERCENTILES: [usize; 3] = [50, 95, 99];

#[derive(Default)]
pub struct Report {
    tools: BTreeMap<String, Tally>,
    failures: BTreeMap<Failure, usize>,
    denials: BTreeMap<String, usize>,
}

#[derive(Default)]
struct Tally {
    calls: usize,
    failures: BTreeMap<Failure, usize>,
    /// Of the calls that ran, in microseconds.
    durations: Vec<i64>,
}

impl Tally {
    /// By nearest rank, in milliseconds.
    fn percentiles(&mut self) -> [Option<f64>; 3] {
        self.durations.sort_unstable();
        let rank = |percent: usize| (self.durations.len() * percent).div_ceil(100).checked_sub(1);
        PERCENTILES.map(|percent| Some(self.durations[rank(percent)?] as f64 / 1e3))
    }
}

impl Report {
    pub fn add(&mut self, entry: &Entry) {
        let tally = self.tools.entry(entry.call.name.clone()).or_default();
        tally.calls += 1;
        if let Some(failure) = entry.failure {
            *tally.failures.entry(failure).or_default() += 1;
            *self.failures.entry(failure).or_default() += 1;
        }
        match entry.decision {
            Decision::Denied => *self.denials.entry(entry.call.headline()).or_default() += 1,
            Decision::Asked | Decision::NotRun => {}
            _ => tally.durations.extend(entry.result.as_ref().map(|_| entry.duration)),
        }
    }

    pub fn say(mut self, json: bool) {
        let mut denials: Vec<_> = self.denials.into_iter().filter(|(_, count)| *count > 1).collect();
        denials.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let calls: usize = self.tools.values().map(|tally| tally.calls).sum();
        if json {
            let tools = self.tools.iter_mut().map(|(tool, tally)| {
                let [p50, p95, p99] = tally.percentiles();
                json!({"tool": tool, "calls": tally.calls, "failures": tally.failures, "p50_ms": p50, "p95_ms": p95, "p99_ms": p99})
            });
            let denials = denials.iter().map(|(call, count)| json!({"call": call, "count": count}));
            let (tools, denials): (Vec<_>, Vec<_>) = (tools.collect(), denials.collect());
            return say_json(
                &json!({"calls": calls, "failures": self.failures, "tools": tools, "repeated_denials": denials}),
            );
        }
        say(format_args!("{calls} calls; failures: {}\n", by_class(&self.failures)));
        let mut rows = vec![["TOOL", "CALLS", "P50 MS", "P95 MS", "P99 MS", "FAILURES"].map(String::from).to_vec()];
        for (tool, tally) in &mut self.tools {
            let times = tally.percentiles().map(|time| time.map_or("-".into(), |time| format!("{time:.1}")));
            let start = [printable(tool).into_owned(), tally.calls.to_string()];
            rows.push(start.into_iter().chain(times).chain([by_class(&tally.failures)]).collect());
        }
        table(&rows);
        if !denials.is_empty() {
            say(style("\nRepeated denials").bold());
            denials.iter().for_each(|(call, count)| say(format_args!("{count:>5}  {}", printable(call))));
        }
    }
}

fn by_class(failures: &BTreeMap<Failure, usize>) -> String {
    let classes: Vec<_> = failures.iter().map(|(failure, count)| format!("{count} {failure}")).collect();
    if classes.is_empty() { "none".into() } else { classes.join(", ") }
}
