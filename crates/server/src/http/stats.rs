//! Figures for charts of cost, latency and failures, summed from the journals that the caller may see.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::{Extension, Json};
use capstan_core::Usage;
use capstan_host::Spending;
use capstan_host::report::{Report, Tallies, percentiles};
use capstan_runtime::now;
use capstan_store::Store;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::extract::{Query, Standing};
use super::guard::Caller;
use super::lists::Among;
use super::view::{Row, money};
use crate::Service;
use crate::measures::{self, Measure};
use crate::problem::{Problem, Result};
use crate::table::DAY;
use crate::tasks::{LISTED, Record, time};
use crate::users::User;

const MOST_DAYS: i64 = 366;
const MOST_TASKS: usize = 5_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Span {
    #[param(minimum = 1, maximum = 366, default = 30, nullable = false)]
    days: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct Stats {
    /// Every day, oldest first. A task counts on the day that it started, in UTC.
    days: Vec<Day>,
    #[schema(value_type = BTreeMap<String, usize>)]
    outcomes: BTreeMap<Standing, usize>,
    report: Report,
    /// There were over 5,000 tasks, and only the newest were read.
    truncated: bool,
}

#[derive(Default, Serialize, ToSchema)]
struct Day {
    day: String,
    tasks: usize,
    failed: usize,
    /// As budgets count them.
    tokens: u64,
    money: Option<f64>,
    calls: usize,
    failed_calls: usize,
    model_p50_ms: Option<f64>,
    model_p95_ms: Option<f64>,
    #[serde(skip)]
    model_times: Vec<i64>,
}

impl Day {
    fn add(&mut self, service: &Service, store: &Store, record: &Record, tallies: &mut Tallies) -> Result<()> {
        let history = measures::each(store, &record.task, 0, |measure| match measure {
            Measure::Request { began, ended, .. } => self.model_times.push(ended - began),
            Measure::Call { entry, .. } => {
                self.calls += 1;
                self.failed_calls += usize::from(entry.failure.is_some());
                tallies.add(entry);
            }
        })?;
        let mut usage = Usage::default();
        history.spending.values().for_each(|spent| usage += *spent);
        (self.tasks, self.tokens) = (self.tasks + 1, self.tokens.saturating_add(usage.cost()));
        let money = money(&Spending::of(&history, service.prices(record)));
        self.money = self.money.into_iter().chain(money).reduce(|sum, money| sum + money);
        Ok(())
    }
}

fn sum(service: &Service, store: &Store, whose: (&User, &Among), count: i64) -> Result<Stats> {
    let first = now() / DAY + 1 - count;
    let day = |number| Day { day: time(number * DAY).chars().take(10).collect(), ..Day::default() };
    let mut days: Vec<Day> = (first..first + count).map(day).collect();
    let (mut outcomes, mut tallies, mut read) = (BTreeMap::new(), Tallies::default(), 0);
    service.each_task((store, &LISTED), whose, None, |record| {
        let Ok(index) = usize::try_from(record.created / DAY - first) else { return Ok(false) };
        read += 1;
        if let (Some(day), Some(row), true) = (days.get_mut(index), Row::read(store, &record)?, read <= MOST_TASKS) {
            *outcomes.entry(row.outcome).or_default() += 1;
            day.failed += usize::from(row.outcome == Standing::Failed);
            day.add(service, store, &record, &mut tallies)?;
        }
        Ok(read <= MOST_TASKS)
    })?;
    for day in &mut days {
        [day.model_p50_ms, day.model_p95_ms] = percentiles(&mut day.model_times, [50, 95]);
    }
    Ok(Stats { days, outcomes, report: tallies.report(), truncated: read > MOST_TASKS })
}

/// Cost, latency and failures by day and by tool.
#[utoipa::path(get, path = "/api/v1/stats", params(Span, Among), responses((status = 200, body = Stats)))]
pub async fn stats(
    State(app): Shared,
    Extension(user): Caller,
    Query(Span { days }): Query<Span>,
    Query(among): Query<Among>,
) -> Result<Json<Stats>> {
    let days = Some(days.unwrap_or(30)).filter(|days| (1..=MOST_DAYS).contains(days));
    let days =
        days.ok_or_else(|| Problem::invalid(format!("figures cover 1 to {MOST_DAYS} days"), "correct `days`"))?;
    app.service.slowly(move |service, store| sum(service, store, (&user, &among), days)).await.map(Json)
}
