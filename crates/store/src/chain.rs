//! The keyed hash chain over all events, and its verification.
//!
//! Each event's code covers the seal of the one before. A seal needs the key and only the newest is stored, so a cut
//! tail cannot be sealed again, and later appends keep the break in view.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Record, Store, record};

pub(crate) type Code = [u8; 32];

pub(crate) struct Key(Code);

impl Key {
    pub fn from_secret(secret: &[u8]) -> Self {
        Self(blake3::derive_key("capstan journal chain, format 1", secret))
    }

    pub fn first_seal(&self) -> Code {
        self.seal(0, &[0; 32])
    }

    pub fn seal(&self, position: i64, mac: &Code) -> Code {
        blake3::Hasher::new_keyed(&self.0).update(b"seal").update(&position.to_le_bytes()).update(mac).finalize().into()
    }

    pub fn mac(&self, previous_seal: &[u8], task: &str, seq: i64, record: &Record) -> Code {
        let mut hasher = blake3::Hasher::new_keyed(&self.0);
        hasher.update(b"event").update(previous_seal);
        for number in [seq, record.time, task.len() as i64] {
            hasher.update(&number.to_le_bytes());
        }
        hasher.update(task.as_bytes()).update(&record.body).finalize().into()
    }
}

/// A point in the chain, to keep somewhere that the journal's owner cannot write.
#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    pub events: i64,
    mac: blake3::Hash,
}

impl fmt::Display for Head {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.events, self.mac)
    }
}

impl FromStr for Head {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.trim().split_once(':');
        let head = parts.and_then(|(events, mac)| Some(Self { events: events.parse().ok()?, mac: mac.parse().ok()? }));
        head.ok_or("give a head as `capstan audit verify` printed it: a number, a colon and 64 hex digits")
    }
}

#[derive(Debug, PartialEq)]
pub enum Integrity {
    Intact(Head),
    /// Says where and how.
    Broken(String),
}

impl Store {
    /// Checks the whole chain, and that it passes through `kept`.
    pub fn verify(&self, kept: Option<&Head>) -> Result<Integrity, Error> {
        let broken = |how: String| Ok(Integrity::Broken(how));
        // One read transaction, so that running tasks do not move the head meanwhile.
        let snapshot = self.connection.unchecked_transaction()?;
        let mut query = snapshot.prepare(
            "SELECT seq, time, body, data, position, task, mac, task IN (SELECT id FROM tasks)
             FROM events LEFT JOIN blobs ON blob = digest ORDER BY position",
        )?;
        let mut rows = query.query([])?;
        let (mut head, mut seal) = (Head { events: 0, mac: [0; 32].into() }, self.key.first_seal());
        while let Some(row) = rows.next()? {
            let (position, task, seq) = (head.events + 1, row.get(5).unwrap_or(String::new()), row.get(0).unwrap_or(0));
            if row.get(4) != Ok(position) {
                return broken(format!("record {position} has been removed"));
            }
            let mac = record(row).map(|record| self.key.mac(&seal, &task, seq, &record));
            let Some(mac) = mac.filter(|mac| row.get(6) == Ok(*mac)) else {
                let key = if position == 1 { ", or audit.key is not this journal's" } else { "" };
                return broken(format!("record {position} (event {seq} of task {task}) was edited or moved{key}"));
            };
            if row.get(7) != Ok(true) {
                return broken(format!("task {task} has been removed from the list of tasks"));
            }
            (head, seal) = (Head { events: position, mac: mac.into() }, self.key.seal(position, &mac));
            if kept.is_some_and(|kept| kept.events == position && *kept != head) {
                return broken(format!("record {position} is not the one that the given head names"));
            }
        }
        let sealed = snapshot.prepare("SELECT 1 FROM head WHERE seal = ?")?.exists([seal])?;
        if !sealed || kept.is_some_and(|kept| kept.events > head.events) {
            return broken(format!("the records after record {} have been cut off", head.events));
        }
        Ok(Integrity::Intact(head))
    }
}
