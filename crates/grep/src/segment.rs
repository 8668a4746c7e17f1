//! One file of the index: up to 4,096 pieces of text, known by content. It never changes once written.
//!
//! Its records are a filter for each piece, then the trigram rows in blocks, then the table, whose place ends the file.
//! They are read as needed and not mapped, so they take no memory and a file cut short is a mere error.

use std::collections::hash_map::Entry;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::content::Span;
use crate::grams::{self, KEYS, Sketcher};
use crate::need::Need;
use crate::row::{PIECES, Row};
use crate::seal;

const BLOCK_ROWS: usize = 8;
/// Bounds the memory of a build.
const MOST_KEYS: usize = 8 << 20;
const LONGEST_TABLE: usize = 1 << 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Piece {
    pub content: u64,
    /// Nothing if the piece is the whole file.
    pub span: Option<Span>,
}

#[derive(Default, Serialize, Deserialize)]
struct Table {
    pieces: Vec<Piece>,
    /// Where each record ends.
    ends: Vec<u32>,
}

/// A segment in the making.
#[derive(Default)]
pub struct Draft {
    table: Table,
    file: Vec<u8>,
    /// The keys of one piece after another, and how many each has.
    keys: Vec<u16>,
    counts: Vec<usize>,
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub fn has_room(&self, pieces: usize) -> bool {
        self.counts.len() + pieces <= PIECES && self.keys.len() < MOST_KEYS
    }

    pub fn add(&mut self, piece: Piece, folded: &[u8], sketcher: &mut Sketcher) {
        let (keys, filter) = sketcher.sketch(folded);
        self.keys.extend_from_slice(keys);
        self.counts.push(keys.len());
        self.table.pieces.push(piece);
        self.record(&filter);
    }

    fn record(&mut self, record: &[u8]) {
        seal::append(&mut self.file, record);
        self.table.ends.push(self.file.len() as u32);
    }

    pub fn finish(mut self) -> io::Result<Vec<u8>> {
        let (members, ends) = self.invert();
        let mut start = 0;
        for block in ends.chunks(BLOCK_ROWS) {
            let row = |&end: &u32| Row::encode(&members[std::mem::replace(&mut start, end as usize)..end as usize]);
            let rows: Vec<_> = block.iter().map(row).collect();
            self.record(&postcard::to_stdvec(&rows).map_err(io::Error::other)?);
        }
        let place = self.file.len() as u32;
        seal::append_value(&mut self.file, &self.table)?;
        self.file.extend(place.to_le_bytes());
        Ok(self.file)
    }

    /// A counting sort: the pieces of one key after another, and where each key's end.
    fn invert(&self) -> (Vec<u16>, Vec<u32>) {
        let mut next = vec![0u32; KEYS];
        self.keys.iter().for_each(|&key| next[usize::from(key)] += 1);
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let (mut members, mut keys) = (vec![0; self.keys.len()], self.keys.iter());
        for (piece, &count) in self.counts.iter().enumerate() {
            for &key in keys.by_ref().take(count) {
                members[next[usize::from(key)] as usize] = piece as u16;
                next[usize::from(key)] += 1;
            }
        }
        (members, next)
    }
}

pub struct Segment {
    pub path: PathBuf,
    file: File,
    table: Table,
}

impl Segment {
    pub fn open(path: PathBuf) -> io::Result<Self> {
        let file = File::open(&path)?;
        let end = (file.metadata()?.len() as usize).checked_sub(4).ok_or_else(seal::damage)?;
        let mut place = [0; 4];
        file.read_exact_at(&mut place, end as u64)?;
        let place = u32::from_le_bytes(place) as usize;
        let length = end.checked_sub(place).filter(|&length| length <= LONGEST_TABLE).ok_or_else(seal::damage)?;
        let table = seal::open_value(&read(&file, place, length)?, place)?;
        Ok(Self { path, file, table })
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.table.pieces
    }

    /// Reads every record.
    pub fn verify(&self) -> io::Result<()> {
        let ends = &self.table.ends;
        let (all, mut start) = (read(&self.file, 0, ends.last().map_or(0, |&end| end as usize))?, 0);
        for end in ends.iter().map(|&end| end as usize) {
            seal::open(all.get(start..end).ok_or_else(seal::damage)?, start)?;
            start = end;
        }
        Ok(())
    }

    pub fn candidates(&self, need: &Need) -> io::Result<Vec<Piece>> {
        let mut lookup = Lookup { segment: self, rows: HashMap::default(), filters: None };
        // A filter takes a read for each piece, so all the rows have their say first.
        let by_rows = lookup.narrow(need, Row::FULL)?;
        lookup.filters = Some(HashMap::default());
        let found = lookup.narrow(need, by_rows)?;
        Ok(found.members().filter_map(|piece| self.pieces().get(piece).copied()).collect())
    }

    fn record(&self, number: usize) -> io::Result<Vec<u8>> {
        let end = *self.table.ends.get(number).ok_or_else(seal::damage)? as usize;
        let start = number.checked_sub(1).map_or(0, |before| self.table.ends[before] as usize);
        let mut record = read(&self.file, start, end.saturating_sub(start))?;
        record.truncate(seal::open(&record, start)?.len());
        Ok(record)
    }

    fn row(&self, key: usize) -> io::Result<Row> {
        let block = self.record(self.pieces().len() + key / BLOCK_ROWS)?;
        let rows: Vec<&[u8]> = postcard::from_bytes(&block).map_err(|_| seal::damage())?;
        Ok(Row::decode(rows.get(key % BLOCK_ROWS).ok_or_else(seal::damage)?))
    }
}

fn read(file: &File, start: usize, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    file.read_exact_at(&mut bytes, start as u64)?;
    Ok(bytes)
}

/// What one query has read of one segment.
struct Lookup<'a> {
    segment: &'a Segment,
    rows: HashMap<usize, Row>,
    filters: Option<HashMap<usize, Vec<u8>>>,
}

impl Lookup<'_> {
    fn narrow(&mut self, need: &Need, among: Row) -> io::Result<Row> {
        match need {
            _ if among.is_empty() => Ok(among),
            Need::All(parts) => parts.iter().try_fold(among, |left, part| self.narrow(part, left)),
            Need::Any(parts) => parts.iter().try_fold(Row::EMPTY, |mut found, part| {
                let mut open = among.clone();
                open.combine(&found, |open, found| open & !found);
                found.combine(&self.narrow(part, open)?, |found, more| found | more);
                Ok(found)
            }),
            Need::Text { keys, hashes } => {
                let left = self.by_rows(keys, among)?;
                self.by_filters(hashes, left)
            }
        }
    }

    fn by_rows(&mut self, keys: &[u16], mut left: Row) -> io::Result<Row> {
        for &key in keys {
            left.combine(remember(&mut self.rows, key.into(), |key| self.segment.row(key))?, |left, row| left & row);
            if left.is_empty() {
                break;
            }
        }
        Ok(left)
    }

    fn by_filters(&mut self, hashes: &[u32], among: Row) -> io::Result<Row> {
        let Some(filters) = self.filters.as_mut().filter(|_| !hashes.is_empty()) else { return Ok(among) };
        let mut left = Row::EMPTY;
        for piece in among.members() {
            let filter = remember(filters, piece, |piece| self.segment.record(piece))?;
            if hashes.iter().all(|&hash| grams::may_hold(filter, hash)) {
                left.insert(piece);
            }
        }
        Ok(left)
    }
}

fn remember<T>(known: &mut HashMap<usize, T>, key: usize, read: impl Fn(usize) -> io::Result<T>) -> io::Result<&T> {
    Ok(match known.entry(key) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(read(key)?),
    })
}
