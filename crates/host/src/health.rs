//! Each MCP server's state now, and how its calls have fared.

use std::collections::HashMap;

use capstan_core::Decision;
use capstan_core::audit::Audit;
use capstan_mcp::Status;
use capstan_settings::Settings;
use capstan_store::Store;
use serde::Serialize;
use utoipa::ToSchema;

use crate::Result;
use crate::report::{Tally, percentiles};

/// The figures are about now, and reading every journal would take ever longer.
pub const LATEST_TASKS: usize = 200;

#[derive(Default, Serialize, ToSchema)]
#[schema(as = ServerHealth)]
pub struct Health {
    pub server: String,
    /// `ready`, `dead` or `disabled`.
    pub state: &'static str,
    pub problem: Option<String>,
    pub transport: Option<&'static str>,
    pub protocol: Option<String>,
    pub tools: Vec<String>,
    pub calls: usize,
    pub failures: usize,
    pub p50_ms: Option<f64>,
    pub p95_ms: Option<f64>,
}

/// The servers that were started, with their calls in `tasks`, and then those that are switched off.
pub fn of(store: &Store, tasks: &[String], settings: &Settings, statuses: Vec<Status>) -> Result<Vec<Health>> {
    let started = |name: &String| statuses.iter().any(|status| status.server == *name && status.prefix.is_some());
    let disabled = settings.mcp_servers.iter().filter(|(name, server)| !server.is_enabled() && !started(name));
    let disabled: Vec<_> =
        disabled.map(|(name, _)| Health { server: name.clone(), state: "disabled", ..Health::default() }).collect();
    let tallies = tallies(store, tasks, &statuses)?;
    let health = |(Status { server, transport, protocol, problem, tools, .. }, mut tally): (Status, Tally)| {
        let [p50_ms, p95_ms] = percentiles(&mut tally.durations, [50, 95]);
        let state = if problem.is_some() { "dead" } else { "ready" };
        let (calls, failures, transport) = (tally.calls, tally.failures.values().sum(), Some(transport));
        Health { server, state, problem, transport, protocol, tools, calls, failures, p50_ms, p95_ms }
    };
    Ok(statuses.into_iter().zip(tallies).map(health).chain(disabled).collect())
}

/// From the audit, for each status in turn. A dead server lists no tools, so its calls are known by their prefix.
fn tallies(store: &Store, tasks: &[String], statuses: &[Status]) -> Result<Vec<Tally>> {
    let names =
        statuses.iter().enumerate().flat_map(|(at, it)| it.tools.iter().chain(&it.prefix).map(move |n| (n, at)));
    let places: HashMap<&str, usize> = names.map(|(name, at)| (name.as_str(), at)).collect();
    let mut tallies = vec![Tally::default(); statuses.len()];
    for task in tasks {
        let mut audit = Audit::default();
        crate::audit::skim(store, task, |position, time, event| {
            let Some(entry) = audit.apply(position, time, event) else { return };
            let name = entry.call.name.as_str();
            let place = places.get(name).or_else(|| places.get(name.split_inclusive("__").next()?));
            if let Some(at) = place.filter(|_| !matches!(entry.decision, Decision::Denied | Decision::Asked)) {
                tallies[*at].add(&entry);
            }
        })?;
    }
    Ok(tallies)
}
