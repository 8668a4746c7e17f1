//! The snapshot store: one SQLite file for each checkout, with chunks by content and each task's notes.

use std::cell::Cell;
use std::collections::{BTreeMap, HashSet};
use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::content::{Blob, CHUNK, Id, split};
use crate::error::{At, Error, Result};
use crate::path::Rel;
use crate::place::Place;

const SCHEMA: &str = "
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE chunks (id BLOB NOT NULL UNIQUE, data BLOB NOT NULL);
CREATE TABLE notes (task TEXT NOT NULL, kind INTEGER NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, UNIQUE (kind, task, key));
PRAGMA user_version = 1;
COMMIT;";
/// A long write commits this often, so that other tasks get their turn and the log stays small.
const BATCH_BYTES: usize = 16 << 20;

/// What a task remembers, by path unless said otherwise. The numbers are stored.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Note {
    /// One blob: the checkout at the start.
    Start = 0,
    /// One blob: the stamps of the worktree's copies.
    Copies = 1,
    /// A blob for each tree, by its name.
    Tree = 2,
    /// One tree: where the last restore was going.
    Aim = 3,
    /// In place, what the path would hold without the task.
    Base = 4,
    /// The task changed it at some time.
    Touched = 5,
    /// It stays ignored whatever the rules become.
    Shunned = 6,
    /// The edit that was last merged.
    Merged = 7,
    /// The edit that was last committed.
    Committed = 8,
    /// For an edit with the user's mixed in, by its bytes: the edit before that.
    Unmixed = 9,
    /// One commit: where the worktree began, on the machine that made it.
    Head = 10,
    /// A command changed it, and no snapshot holds it.
    Unheld = 11,
    /// In place, an edit: what checks did to a file of the user's.
    Overwritten = 12,
}

pub(crate) struct Store {
    db: Connection,
    /// Shared by writers. Held alone by whoever removes chunks, which may have no note yet while a writer works.
    lock: File,
    task: String,
    unsaved: Cell<usize>,
}

impl Store {
    pub fn file(place: &Place) -> PathBuf {
        let name = capstan_text::digest(place.checkout.as_os_str().as_encoded_bytes());
        place.home.join("snapshots").join(name).with_extension("db")
    }

    pub fn open(place: &Place) -> Result<Self> {
        let file = Self::file(place);
        private_folder(&place.home.join("snapshots"))?;
        let lock = private_file(&file.with_extension("lock"))?;
        // SQLite does not wait for another process that is switching the journal mode.
        let opening = private_file(&file.with_extension("open"))?;
        opening.lock().at(&file)?;
        // Closing any descriptor of the file would drop the locks of this process's other connections.
        if !file.exists() {
            private_file(&file)?;
        }
        let db = Connection::open(&file)?;
        db.busy_timeout(Duration::from_secs(600))?;
        match db.query_row("PRAGMA user_version", [], |row| row.get::<_, i64>(0))? {
            0 => db.execute_batch(SCHEMA)?,
            1 => {}
            _ => return Err(Error::Store(format!("{} is from a newer Capstan", file.display()))),
        }
        db.execute_batch("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 1048576; PRAGMA cache_size = -1024;")?;
        // A child that another thread is starting may hold a copy of the descriptor.
        opening.unlock().at(&file)?;
        Ok(Self { db, lock, task: place.task.clone(), unsaved: Cell::new(0) })
    }

    /// Every change to the store happens inside this, and is durable once it returns.
    pub fn writing<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.begin()?;
        self.finish(work())
    }

    /// The first half of [`Self::writing`]. [`Self::finish`] must follow.
    pub fn begin(&self) -> Result<()> {
        self.lock.lock_shared().map_err(broken)
    }

    /// Like [`Self::writing`], with no other writer anywhere.
    pub fn writing_alone(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.lock.lock().map_err(broken)?;
        self.finish(work())
    }

    pub fn finish<T>(&self, result: Result<T>) -> Result<T> {
        let result = result.and_then(|value| self.commit().map(|()| value));
        if !self.db.is_autocommit() {
            let _ = self.db.execute_batch("ROLLBACK");
        }
        self.lock.unlock().map_err(broken)?;
        result
    }

    pub fn commit(&self) -> Result<()> {
        self.unsaved.set(0);
        if !self.db.is_autocommit() {
            self.db.execute_batch("COMMIT")?;
        }
        Ok(())
    }

    fn change(&self, sql: &str, values: impl rusqlite::Params) -> Result<()> {
        if self.db.is_autocommit() {
            self.db.execute_batch("BEGIN IMMEDIATE")?;
        }
        self.db.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    pub fn has_chunk(&self, id: Id) -> Result<bool> {
        Ok(self.db.prepare_cached("SELECT 1 FROM chunks WHERE id = ?")?.exists([id])?)
    }

    pub fn put_chunk(&self, id: Id, bytes: &[u8]) -> Result<()> {
        if self.has_chunk(id)? {
            return Ok(());
        }
        self.put_packed(id, &Packer::new()?.pack(bytes)?)
    }

    pub fn put_packed(&self, id: Id, packed: &[u8]) -> Result<()> {
        self.change("INSERT OR IGNORE INTO chunks VALUES (?, ?)", params![id, packed])?;
        self.unsaved.set(self.unsaved.get() + packed.len());
        if self.unsaved.get() > BATCH_BYTES { self.commit() } else { Ok(()) }
    }

    pub fn put(&self, mut bytes: &[u8]) -> Result<Blob> {
        let size = bytes.len() as u64;
        split(&Rel::default(), &mut bytes, size, &mut std::io::sink(), &mut |id, chunk| self.put_chunk(id, chunk))
    }

    pub fn packed(&self, id: Id) -> Result<Vec<u8>> {
        Ok(self.db.prepare_cached("SELECT data FROM chunks WHERE id = ?")?.query_row([id], |row| row.get(0))?)
    }

    fn chunk(&self, id: Id) -> Result<Vec<u8>> {
        let packed = self.packed(id)?;
        let size = zstd::zstd_safe::get_frame_content_size(&packed).ok().flatten().unwrap_or(CHUNK);
        let bytes = zstd::bulk::decompress(&packed, size.min(1 << 30) as usize).map_err(broken)?;
        if crate::content::id_of(&bytes) == id { Ok(bytes) } else { Err(broken("a snapshot is damaged")) }
    }

    /// The chunks that hold a blob's bytes.
    pub fn parts(&self, blob: Blob) -> Result<Vec<Id>> {
        Ok(if blob.size > CHUNK { self.chunk(blob.id)?.as_chunks().0.to_vec() } else { vec![blob.id] })
    }

    pub fn copy(&self, blob: Blob, to: &mut dyn Write, path: &Rel) -> Result<()> {
        self.parts(blob)?.into_iter().try_for_each(|id| to.write_all(&self.chunk(id)?).at(path))
    }

    pub fn read(&self, blob: Blob) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(blob.size as usize);
        self.copy(blob, &mut bytes, &Rel::default())?;
        Ok(bytes)
    }

    pub fn load<T: DeserializeOwned>(&self, blob: Blob) -> Result<T> {
        decode(&self.read(blob)?)
    }

    pub fn set(&self, note: Note, key: &[u8], value: &impl Serialize) -> Result<()> {
        self.set_stored(note as u8, key, &encode(value)?)
    }

    pub fn set_stored(&self, kind: u8, key: &[u8], value: &[u8]) -> Result<()> {
        self.change("INSERT OR REPLACE INTO notes VALUES (?, ?, ?, ?)", params![self.task, kind, key, value])
    }

    pub fn get<T: DeserializeOwned>(&self, note: Note, key: &[u8]) -> Result<Option<T>> {
        let mut query = self.db.prepare_cached("SELECT value FROM notes WHERE kind = ? AND task = ? AND key = ?")?;
        let value: Option<Vec<u8>> =
            query.query_row(params![note as i64, self.task, key], |row| row.get(0)).optional()?;
        value.as_deref().map(decode).transpose()
    }

    pub fn all<T: DeserializeOwned>(&self, note: Note) -> Result<BTreeMap<Rel, T>> {
        self.all_stored(note)?.into_iter().map(|(key, value)| Ok((Rel(key), decode(&value)?))).collect()
    }

    pub fn all_stored(&self, note: Note) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let mut query = self.db.prepare_cached("SELECT key, value FROM notes WHERE kind = ? AND task = ?")?;
        query.query_and_then(params![note as i64, self.task], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
    }

    /// The distinct values of this note in every task, newest first.
    pub fn everyones<T: DeserializeOwned>(&self, note: Note) -> Result<Vec<T>> {
        let mut query =
            self.db.prepare("SELECT value FROM notes WHERE kind = ? GROUP BY value ORDER BY max(rowid) DESC")?;
        let rows = query.query_and_then([note as i64], |row| decode(&row.get::<_, Vec<u8>>(0)?))?;
        rows.collect()
    }

    pub fn forget_task(&self) -> Result<()> {
        self.change("DELETE FROM notes WHERE task = ?", [&self.task])
    }

    /// Removes every other chunk and gives the space back.
    pub fn keep_only(&self, used: &HashSet<Id>) -> Result<()> {
        let ids: rusqlite::Result<Vec<Id>> =
            self.db.prepare("SELECT id FROM chunks")?.query_map([], |row| row.get(0))?.collect();
        for id in ids?.iter().filter(|id| !used.contains(*id)) {
            self.change("DELETE FROM chunks WHERE id = ?", [id])?;
        }
        self.commit()?;
        // It frees one page for each row that is stepped over.
        self.db.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.try_for_each(|row| row)?;
        Ok(self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?)
    }
}

/// Compresses chunks for [`Store::put_packed`], on any thread.
pub(crate) struct Packer(zstd::bulk::Compressor<'static>);

impl Packer {
    pub fn new() -> Result<Self> {
        zstd::bulk::Compressor::new(1).map(Self).map_err(broken)
    }

    pub fn pack(&mut self, bytes: &[u8]) -> Result<Vec<u8>> {
        self.0.compress(bytes).map_err(broken)
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(broken)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(broken)
}

fn broken(error: impl ToString) -> Error {
    Error::Store(error.to_string())
}

pub(crate) fn private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).at(path)
}

fn private_file(path: &Path) -> Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path).at(path)
}
