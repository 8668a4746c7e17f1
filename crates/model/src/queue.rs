//! One queue for each provider, shared by the whole process.
//!
//! Requests leave in the order that they came. A 429 holds the whole queue for a while and lowers the number of
//! requests in flight; successes raise it again.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::Endpoint;

const DEFAULT_CONCURRENCY: usize = 64;
/// Full rounds without a 429 before one more request may be in flight.
const ROUNDS_PER_RAISE: usize = 4;

static QUEUES: Mutex<BTreeMap<String, Arc<Queue>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
pub(crate) struct Queue {
    /// Held by the request at the front. Tokio's mutex is first in, first out.
    front: tokio::sync::Mutex<()>,
    state: Mutex<State>,
    freed: Notify,
    requests: OnceLock<DefaultDirectRateLimiter>,
    tokens: OnceLock<(DefaultDirectRateLimiter, NonZeroU32)>,
}

#[derive(Default)]
struct State {
    running: usize,
    /// The lowest limit in any settings.
    configured: Option<usize>,
    /// The limit that 429s have taught.
    learned: Option<usize>,
    streak: usize,
    held_until: Option<Instant>,
    last_success: Option<Instant>,
}

impl State {
    fn limit(&self) -> usize {
        self.configured.unwrap_or(DEFAULT_CONCURRENCY).min(self.learned.unwrap_or(usize::MAX))
    }
}

/// The right to have one request in flight.
pub(crate) struct Slot<'a>(&'a Queue);

impl Queue {
    /// The queue of the provider at `address`. The first endpoint that names a rate sets it.
    pub fn shared(address: String, endpoint: &Endpoint) -> Arc<Queue> {
        let queue = QUEUES.lock().unwrap_or_else(PoisonError::into_inner).entry(address).or_default().clone();
        if let Some(limit) = endpoint.concurrency {
            let mut state = queue.state();
            state.configured = Some(state.configured.map_or(limit, |known| known.min(limit)));
        }
        if let Some(rate) = endpoint.requests_per_minute.and_then(NonZeroU32::new) {
            // Providers also enforce a minute's allowance by the second, so it is not spent in one burst.
            let burst = NonZeroU32::new(rate.get() / 60).unwrap_or(NonZeroU32::MIN);
            queue.requests.get_or_init(|| RateLimiter::direct(Quota::per_minute(rate).allow_burst(burst)));
        }
        if let Some(rate) = endpoint.tokens_per_minute.and_then(NonZeroU32::new) {
            queue.tokens.get_or_init(|| (RateLimiter::direct(Quota::per_minute(rate)), rate));
        }
        queue
    }

    /// Waits until a request of about this many tokens may go.
    pub async fn enter(&self, tokens: usize) -> Slot<'_> {
        let _front = self.front.lock().await;
        self.until_open().await;
        if let Some((limiter, rate)) = self.tokens.get() {
            // A request above the whole allowance waits for all of it, so the limiter has no reason to refuse.
            let cost = u32::try_from(tokens).ok().and_then(NonZeroU32::new).map_or(*rate, |cost| cost.min(*rate));
            let _ = limiter.until_n_ready(cost).await;
        }
        if let Some(limiter) = self.requests.get() {
            limiter.until_ready().await;
        }
        // A 429 may have come while the rates held this request.
        self.until_open().await;
        self.state().running += 1;
        Slot(self)
    }

    async fn until_open(&self) {
        loop {
            let (held_until, full) = {
                let state = self.state();
                (state.held_until.filter(|until| *until > Instant::now()), state.running >= state.limit())
            };
            match held_until {
                Some(until) => tokio::time::sleep_until(until).await,
                None if full => self.freed.notified().await,
                None => return,
            }
        }
    }

    /// When any request last got its reply.
    pub fn last_success(&self) -> Option<Instant> {
        self.state().last_success
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Slot<'_> {
    pub fn succeeded(self) {
        let mut state = self.0.state();
        state.last_success = Some(Instant::now());
        state.streak += 1;
        if let Some(learned) = state.learned.filter(|learned| state.streak >= learned * ROUNDS_PER_RAISE) {
            (state.learned, state.streak) = (Some(learned + 1), 0);
        }
    }

    /// The server said 429: nobody goes for `wait`, and then no more at once than it was serving.
    pub fn rate_limited(self, wait: Duration) {
        let mut state = self.0.state();
        state.held_until = state.held_until.max(Instant::now().checked_add(wait));
        (state.learned, state.streak) = (Some(state.limit().min(state.running - 1).max(1)), 0);
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.state().running -= 1;
        self.0.freed.notify_one();
    }
}
