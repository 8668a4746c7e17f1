//! The journal on SQLite or Postgres: append-only, chained, with one writer per task. It does not know what an event
//! means.
//!
//! Every call blocks, and may be made from inside an async runtime.

mod chain;
mod commit;
mod copy;
mod database;
mod error;
mod inbox;
mod key;
mod lock;
mod open;
mod postgres;
mod records;
mod retention;
mod shipments;
mod sql;
mod sqlite;
mod writer;

use std::cell::RefCell;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use self::chain::{Head, Integrity};
pub use self::error::Error;
pub use self::inbox::Letter;
pub use self::open::{choose, chosen};
pub use self::postgres::Postgres;
pub use self::shipments::{ChunkId, Shipment};
use self::sql::{Row, sql};
pub use self::writer::{Batch, Writer};

/// Rows are read this many at a time, so that no reader holds a connection or much memory for long.
const PAGE: i64 = 256;

/// One event. Times are microseconds since the Unix epoch.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub time: i64,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TaskRow {
    pub id: String,
    pub created: i64,
    /// When the summary was last written.
    pub updated: i64,
    /// The writer's own digest of the task, so that a list need not read journals.
    pub summary: String,
}

/// A handle on the connections that this process has to one database.
#[derive(Clone)]
pub struct Store(Arc<open::Shared>);

impl Store {
    pub fn home(&self) -> &Path {
        &self.0.home
    }

    /// Whether other machines may use this journal too.
    pub fn is_shared(&self) -> bool {
        self.0.presence.is_some()
    }

    /// Newest first.
    pub fn tasks(&self) -> Result<Vec<TaskRow>, Error> {
        let rows = self.query(sql!("SELECT id, created, updated, summary FROM tasks ORDER BY number DESC"))?;
        rows.iter().map(task_row).collect()
    }

    pub fn task(&self, id: &str) -> Result<TaskRow, Error> {
        let rows = self.query(sql!("SELECT id, created, updated, summary FROM tasks WHERE id = ?1", id))?;
        task_row(rows.first().ok_or_else(|| Error::NoSuchTask(id.into()))?)
    }

    /// The number of a task's newest event.
    pub fn last_seq(&self, id: &str) -> Result<u64, Error> {
        let rows = self.query(writer::standing(id))?;
        Ok(rows.first().ok_or_else(|| Error::NoSuchTask(id.into()))?.int(1)? as u64)
    }

    /// Hands `visit` each of a task's events in order, with its sequence number. The first is 1.
    pub fn read<E: From<Error>>(&self, id: &str, visit: impl FnMut(u64, Record) -> Result<(), E>) -> Result<(), E> {
        self.read_after(id, 0, visit)
    }

    pub fn first(&self, id: &str) -> Result<Record, Error> {
        self.task(id)?;
        let rows = self.events_after(id, 0, 1)?;
        let first = rows.first().filter(|row| row.int(0).ok() == Some(1));
        first.and_then(record).ok_or_else(|| Error::Damaged { task: id.into(), seq: 1 })
    }

    /// Like [`Self::read`], for the events after number `seq`.
    pub fn read_after<E: From<Error>>(
        &self,
        id: &str,
        mut seq: u64,
        mut visit: impl FnMut(u64, Record) -> Result<(), E>,
    ) -> Result<(), E> {
        loop {
            let rows = self.events_after(id, seq, PAGE)?;
            if rows.is_empty() {
                return Ok(self.task(id).map(drop)?);
            }
            for row in &rows {
                seq += 1;
                let Some(record) = record(row).filter(|_| row.int(0).ok() == Some(seq as i64)) else {
                    // An expired task has events without bodies.
                    self.task(id)?;
                    return Err(Error::Damaged { task: id.into(), seq }.into());
                };
                visit(seq, record)?;
            }
            if rows.len() < PAGE as usize {
                return Ok(());
            }
        }
    }

    fn events_after(&self, id: &str, seq: u64, most: i64) -> Result<Vec<Row>, Error> {
        let text = "SELECT seq, time, body, data FROM events LEFT JOIN blobs ON blob = blobs.digest
                    WHERE task = ?1 AND seq > ?2 ORDER BY seq LIMIT ?3";
        self.query(sql!(text, id, i64::try_from(seq).unwrap_or(i64::MAX), most))
    }

    fn query(&self, statement: sql::Statement) -> Result<Vec<Row>, Error> {
        Ok(self.0.database.read(vec![statement])?.pop().unwrap_or_default())
    }
}

fn task_row(row: &Row) -> Result<TaskRow, Error> {
    Ok(TaskRow { id: row.text(0)?.into(), created: row.int(1)?, updated: row.int(2)?, summary: row.text(3)?.into() })
}

/// From the columns `time, body, data` at positions 1 to 3.
fn record(row: &Row) -> Option<Record> {
    let body = match row.bytes(2) {
        Ok(body) => body.to_vec(),
        Err(_) => unpacked(row.bytes(3).ok()?)?,
    };
    Some(Record { time: row.int(1).ok()?, body })
}

/// Nearly every task begins with the same long event, so a thread that reads many journals keeps its last short blob.
fn unpacked(packed: &[u8]) -> Option<Vec<u8>> {
    const MOST_KEPT: usize = 32 << 10;
    thread_local!(static LAST: RefCell<Option<(Vec<u8>, Vec<u8>)>> = const { RefCell::new(None) });
    LAST.with_borrow_mut(|last| {
        if let Some((_, body)) = last.as_ref().filter(|(known, _)| known == packed) {
            return Some(body.clone());
        }
        let body = zstd::decode_all(packed).ok()?;
        if body.len() <= MOST_KEPT {
            *last = Some((packed.to_vec(), body.clone()));
        }
        Some(body)
    })
}

/// No lock here guards a state that a panic could leave half-changed.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
