//! Decides whether and when to try again, and words the account when not.

use std::time::Duration;

use tokio::time::Instant;

use crate::fault::{Fault, Flaw, Kind};
use crate::{Failure, Usage};

const FIRST_WAIT: Duration = Duration::from_millis(400);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// These tries cost tokens, so they are counted and not only timed.
const MOST_CUT: u32 = 6;
const MOST_SPOILED: u32 = 3;
/// A try is not worth making with less room for the reply.
const LEAST_REPLY: u64 = 256;

/// The tries of one request.
#[derive(Default)]
pub(crate) struct Tries {
    patience: Duration,
    /// When the first try was sent, or the server last made progress.
    since: Option<Instant>,
    failed: u32,
    /// Failures since the last progress.
    in_a_row: u32,
    cut: u32,
    pub spoiled: u32,
    /// What was wrong with the last spoiled reply.
    pub flaw: Option<Flaw>,
    /// Whether the model wrote anything in the last try.
    pub produced: bool,
    pub refreshed_key: bool,
    pub usage: Usage,
    /// The size of the prompt, as the tries so far were charged for it.
    prompt: u64,
}

impl Tries {
    pub fn new(patience: Duration) -> Tries {
        Tries { patience, ..Tries::default() }
    }

    /// Time in the queue before the first try does not count against patience.
    pub fn start(&mut self) {
        self.since.get_or_insert_with(Instant::now);
    }

    pub fn note_progress(&mut self, at: Option<Instant>) {
        if at > self.since {
            (self.since, self.in_a_row) = (at, 0);
        }
    }

    /// What `allowance` leaves for the reply of one more try, if that is enough. The caller vouches for the first.
    pub fn affordable(&self, allowance: u64, prompt: usize) -> Option<usize> {
        let Usage { input, cached, output } = self.usage;
        if self.usage == Usage::default() {
            return Some(usize::MAX);
        }
        let left =
            allowance.checked_sub(input - cached + cached.div_ceil(10) + output + self.prompt.max(prompt as u64))?;
        (left >= LEAST_REPLY).then(|| left.try_into().unwrap_or(usize::MAX))
    }

    pub fn count(&mut self, usage: Usage) {
        self.usage += usage;
        self.prompt = self.prompt.max(usage.input);
    }

    /// How long to wait before the next try, or `None` to give up.
    pub fn after(&mut self, fault: &Fault) -> Option<Duration> {
        self.failed += 1;
        match fault.kind {
            Kind::TooLong(_) | Kind::Unauthorized | Kind::Refused(_) => None,
            Kind::Spoiled(flaw) => {
                self.note_progress(Some(Instant::now()));
                (self.spoiled, self.flaw) = (self.spoiled + 1, Some(flaw));
                (self.spoiled < MOST_SPOILED).then_some(Duration::ZERO)
            }
            Kind::Unavailable | Kind::RateLimited if self.produced => {
                self.note_progress(Some(Instant::now()));
                self.cut += 1;
                self.backoff(fault, self.cut - 1).filter(|_| self.cut < MOST_CUT)
            }
            Kind::Unavailable | Kind::RateLimited => {
                self.in_a_row += 1;
                self.backoff(fault, self.in_a_row - 1)
            }
        }
    }

    fn backoff(&self, fault: &Fault, doublings: u32) -> Option<Duration> {
        let left = self.patience.checked_sub(self.elapsed())?;
        let own = (FIRST_WAIT * (1 << doublings.min(8))).min(LONGEST_WAIT).mul_f64(0.5 + fastrand::f64() / 2.0);
        match fault.wait {
            Some(asked) if asked > left => None,
            // Never sooner than asked, and never in a tight loop when a server keeps asking for no wait.
            Some(asked) => Some((asked + FIRST_WAIT.mul_f64(fastrand::f64() / 4.0)).max(own / 4)),
            None => Some(own.min(left)),
        }
    }

    fn elapsed(&self) -> Duration {
        self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// The account of a request that ends with `fault`. `who` names the model and its address.
    pub fn failure(&self, fault: &Fault, who: &str, key_hint: &str) -> Failure {
        let (why, usage) = (&fault.why, self.usage);
        let tries = if self.failed == 1 { "1 try".into() } else { format!("{} tries", self.failed) };
        let refused =
            |what: &str, hint: &str| Failure::Refused { account: format!("{who} {what}: {why}\n hint: {hint}"), usage };
        match fault.kind {
            Kind::TooLong(window) => {
                let hint = "set --context-window to the model's real window, or use a model with a larger one";
                let account = format!("the conversation is too long for {who}: {why}\n hint: {hint}");
                Failure::TooLong { window, account, usage }
            }
            Kind::Unauthorized => refused("denied access", key_hint),
            Kind::Refused(hint) => refused("cannot serve the request", hint),
            Kind::Spoiled(flaw) => {
                let hint = match flaw {
                    Flaw::Capped => "raise max_output_tokens, or ask for a smaller change",
                    Flaw::Repeats | Flaw::Malformed => "resume to try again, or use a stronger model",
                };
                refused(&format!("gave no usable reply in {tries}"), hint)
            }
            Kind::Unavailable | Kind::RateLimited => {
                let detail = match fault.wait {
                    _ if self.cut >= MOST_CUT => format!("broke off its reply {} times", self.cut),
                    Some(wait) if wait > self.patience => format!("asks for a wait of {} s", wait.as_secs()),
                    _ => format!("stayed out of reach for {} s ({tries})", self.elapsed().as_secs()),
                };
                let hint = "check the server and the network, then resume; --model switches to another model";
                Failure::Unreachable { account: format!("{who} {detail}: {why}\n hint: {hint}"), usage }
            }
        }
    }
}
