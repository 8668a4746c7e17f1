//! Keeps the queue within its bounds.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use capstan_store::Store;

use crate::options::Limits;
use crate::problem::{Problem, Result};
use crate::table::locked;
use crate::tasks::{DUE, Due};

/// How long the tasks of other server processes can go uncounted.
const FRESH: Duration = Duration::from_secs(1);

/// While the queue is full, refusals share a count for this long for each task in it.
const FRESH_PER_TASK: Duration = Duration::from_micros(10);

/// Its counts never fall by themselves. The store is asked again only when they are old or reach a limit.
#[derive(Default)]
pub struct Admission(Mutex<Load>);

#[derive(Default)]
struct Load {
    counted: Option<Instant>,
    total: usize,
    users: HashMap<String, usize>,
}

impl Load {
    fn add(&mut self, user: String) {
        self.total += 1;
        *self.users.entry(user).or_default() += 1;
    }

    fn room(&self, limits: &Limits, user: &str) -> Result<()> {
        let own = self.users.get(user).copied().unwrap_or(0);
        if own >= limits.max_pending_per_user {
            let error = format!("{user} has {own} tasks queued or at work, which is the limit");
            return Err(Problem::too_many(error, "wait for some to finish, or cancel some"));
        }
        if self.total >= limits.max_pending {
            return Err(Problem::too_many("the server's queue is full", "try again later"));
        }
        Ok(())
    }

    fn check(&mut self, store: &Store, limits: &Limits, user: &str) -> Result<()> {
        let is_full = self.room(limits, user).is_err();
        let fresh = if is_full { FRESH_PER_TASK.mul_f64(self.total as f64).min(FRESH) } else { FRESH };
        if self.counted.is_none_or(|counted| counted.elapsed() > fresh) {
            let mut load = Self { counted: Some(Instant::now()), ..Self::default() };
            DUE.each(store, "", None, |_, due| {
                load.add(due.user);
                Ok(true)
            })?;
            *self = load;
        }
        self.room(limits, user)
    }
}

impl Admission {
    /// Refuses early, before anything is set up for a task.
    pub fn check(&self, store: &Store, limits: &Limits, user: &str) -> Result<()> {
        locked(&self.0).check(store, limits, user)
    }

    pub fn admit(&self, store: &Store, limits: &Limits, task: &str, due: &Due) -> Result<()> {
        let mut load = locked(&self.0);
        load.check(store, limits, &due.user)?;
        DUE.put(store, task, due)?;
        load.add(due.user.clone());
        Ok(())
    }
}
