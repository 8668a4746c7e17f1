//! The one writer of a task: it holds the task's lock and appends to its journal.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Transaction, TransactionBehavior, params};

use crate::database::private_file;
use crate::error::at;
use crate::{Error, Record, Store};

/// Longer events go to compressed blobs, which also shares the ones that every task repeats.
const LONGEST_INLINE: usize = 1_500;

/// A child that a killed writer was just starting shares its lock, until that child has loaded its own program.
const LINGER: Duration = Duration::from_millis(250);

pub struct Writer {
    store: Store,
    id: String,
    /// 0 until a new task's first append.
    epoch: i64,
    seq: i64,
    /// The kernel frees it however the process ends, so a killed task resumes at once.
    lock: File,
    /// Held during a visit. It comes after `lock`, so that it is dropped after it.
    _door: Option<File>,
}

/// What one commit carries.
#[derive(Debug, Default)]
pub struct Batch {
    pub records: Vec<Record>,
    pub summary: Option<String>,
    /// Letters that the records answer. They leave the inbox in the same commit.
    pub letters: Vec<i64>,
}

#[derive(Debug, PartialEq)]
pub struct Letter {
    pub number: i64,
    pub body: String,
}

impl Store {
    /// Starts a journal under an unused id from `ids`. The task exists from its first append.
    pub fn create(self, mut ids: impl FnMut() -> String) -> Result<Writer, Error> {
        loop {
            let id = ids();
            if let Some(lock) = self.lock(&id)?
                && matches!(self.task(&id), Err(Error::NoSuchTask(_)))
            {
                return Ok(Writer { store: self, id, epoch: 0, seq: 0, lock, _door: None });
            }
        }
    }

    /// Becomes the writer of a task. A writer from before can append no more.
    pub fn take(self, id: &str) -> Result<Writer, Error> {
        Ok(Writer { _door: None, ..self.enter(id, LINGER)? })
    }

    /// Like [`Self::take`], for a moment only: others wait for this writer instead of finding the task busy.
    pub fn visit(self, id: &str) -> Result<Writer, Error> {
        self.enter(id, Duration::ZERO)
    }

    fn enter(self, id: &str, patience: Duration) -> Result<Writer, Error> {
        self.task(id)?;
        let (door, began) = (Some(self.door(id)?), Instant::now());
        let lock = loop {
            match self.lock(id)? {
                Some(lock) => break lock,
                None if began.elapsed() >= patience => return Err(Error::Busy(id.into())),
                None => std::thread::sleep(Duration::from_millis(2)),
            }
        };
        let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let sql = "UPDATE tasks SET epoch = epoch + 1 WHERE id = ?1
                   RETURNING epoch, (SELECT coalesce(max(seq), 0) FROM events WHERE task = ?1)";
        let (epoch, seq) = transaction.query_row(sql, [id], |row| Ok((row.get(0)?, row.get(1)?)))?;
        transaction.commit()?;
        Ok(Writer { store: self, id: id.into(), epoch, seq, lock, _door: door })
    }

    pub fn is_running(&self, id: &str) -> bool {
        let _door = self.task(id).and_then(|_| self.door(id));
        File::open(self.lock_path(id)).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn lock_path(&self, id: &str) -> PathBuf {
        self.home.join("locks").join(format!("task-{id}"))
    }

    /// Whoever tries a task's lock passes here first.
    fn door(&self, id: &str) -> Result<File, Error> {
        let path = self.lock_path(id).with_extension("door");
        let door = private_file(&path)?;
        door.lock().map_err(at(&path))?;
        Ok(door)
    }

    fn lock(&self, id: &str) -> Result<Option<File>, Error> {
        let path = self.lock_path(id);
        let file = private_file(&path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(at(&path)(error)),
        }
    }
}

impl Writer {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// When a writer last called [`Self::beat`]: after a crash, about when it died.
    pub fn last_beat(&self) -> Option<SystemTime> {
        self.lock.metadata().and_then(|metadata| metadata.modified()).ok()
    }

    pub fn beat(&self) {
        // Without it a crash only looks earlier than it was.
        let _ = self.lock.set_modified(SystemTime::now());
    }

    pub fn inbox(&self) -> Result<Vec<Letter>, Error> {
        let sql = "SELECT number, body FROM inbox WHERE task = ? ORDER BY number";
        let mut query = self.store.connection.prepare_cached(sql)?;
        let letters = query.query_map([&self.id], |row| Ok(Letter { number: row.get(0)?, body: row.get(1)? }))?;
        Ok(letters.collect::<Result<_, _>>()?)
    }

    /// All of `batch` is on disk when this returns, or none of it.
    pub fn append(&mut self, batch: &Batch) -> Result<(), Error> {
        let transaction = Transaction::new_unchecked(&self.store.connection, TransactionBehavior::Immediate)?;
        let time = batch.records.last().map(|record| record.time);
        let epoch = self.epoch.max(1);
        if self.epoch == 0 {
            let sql = "INSERT INTO tasks (id, epoch, created, updated, summary) VALUES (?1, 1, ?2, ?2, '')";
            transaction.execute(sql, params![self.id, time])?;
        }
        let current = "SELECT 1 FROM tasks WHERE id = ?1 AND epoch = ?2
                       AND ?3 = (SELECT coalesce(max(seq), 0) FROM events WHERE task = ?1)";
        if !transaction.prepare_cached(current)?.exists(params![self.id, epoch, self.seq])? {
            return Err(Error::Fenced(self.id.clone()));
        }
        self.insert(&transaction, &batch.records)?;
        if let Some(summary) = &batch.summary {
            let sql = "UPDATE tasks SET summary = ?, updated = coalesce(?, updated) WHERE id = ?";
            transaction.prepare_cached(sql)?.execute(params![summary, time, self.id])?;
        }
        for letter in &batch.letters {
            transaction.execute("DELETE FROM inbox WHERE number = ?", [letter])?;
        }
        transaction.commit()?;
        (self.epoch, self.seq) = (epoch, self.seq + batch.records.len() as i64);
        Ok(())
    }

    fn insert(&self, transaction: &Transaction<'_>, records: &[Record]) -> Result<(), Error> {
        let mut head = transaction.prepare_cached("SELECT position, seal FROM head")?;
        let (mut position, mut seal): (i64, Vec<u8>) = head.query_row([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let mut insert = transaction.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)")?;
        for (record, seq) in records.iter().zip(self.seq + 1..) {
            let blob =
                (record.body.len() > LONGEST_INLINE).then(|| self.put_blob(transaction, &record.body)).transpose()?;
            let body = blob.is_none().then_some(ToSqlOutput::Borrowed(ValueRef::Text(&record.body)));
            let mac = self.store.key.mac(&seal, &self.id, seq, record);
            position += 1;
            insert.execute(params![position, self.id, seq, record.time, body, blob, mac])?;
            seal = self.store.key.seal(position, &mac).to_vec();
        }
        transaction.prepare_cached("UPDATE head SET position = ?, seal = ?")?.execute(params![position, seal])?;
        Ok(())
    }

    fn put_blob(&self, transaction: &Transaction<'_>, bytes: &[u8]) -> Result<[u8; 32], Error> {
        let digest = blake3::hash(bytes).into();
        let data = zstd::bulk::compress(bytes, 1).map_err(at(&self.store.home))?;
        transaction.prepare_cached("INSERT OR IGNORE INTO blobs VALUES (?, ?)")?.execute(params![digest, data])?;
        Ok(digest)
    }
}
