//! Sets of the pieces of one segment, and how the index stores them.

/// The most pieces in a segment.
pub const PIECES: usize = 4096;
const BITMAP: usize = PIECES / 8;
/// A row with more members is stored as a bitmap: little larger, and far quicker to read.
const MOST_LISTED: usize = PIECES / 4;

#[derive(Clone)]
pub struct Row([u64; PIECES / 64]);

impl Row {
    pub const EMPTY: Self = Self([0; _]);
    pub const FULL: Self = Self([u64::MAX; _]);

    pub fn is_empty(&self) -> bool {
        self.0 == Self::EMPTY.0
    }

    pub fn insert(&mut self, piece: usize) {
        self.0[piece % PIECES / 64] |= 1 << (piece % 64);
    }

    pub fn combine(&mut self, other: &Self, how: impl Fn(u64, u64) -> u64) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word = how(*word, other));
    }

    pub fn members(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(at, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| at * 64 + rest.trailing_zeros() as usize)
        })
    }

    /// A bitmap, or the gaps between the ascending `members` in Elias gamma code, which is shorter.
    pub fn encode(members: &[u16]) -> Vec<u8> {
        if members.len() <= MOST_LISTED
            && let listed = gaps(members)
            && listed.len() < BITMAP
        {
            return listed;
        }
        let mut row = Self::EMPTY;
        members.iter().for_each(|&piece| row.insert(piece.into()));
        row.0.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let mut row = Self::EMPTY;
        if bytes.len() >= BITMAP {
            row.0.iter_mut().zip(bytes.as_chunks().0).for_each(|(word, bytes)| *word = u64::from_le_bytes(*bytes));
            return row;
        }
        let mut padded = [0; BITMAP + 8];
        padded[..bytes.len()].copy_from_slice(bytes);
        let (mut at, mut next) = (0, 0);
        while let Some(word) = padded.get(at / 8..).and_then(<[u8]>::first_chunk) {
            let bits = u64::from_le_bytes(*word) >> (at % 8);
            let width = bits.trailing_zeros();
            if width > PIECES.ilog2() {
                break;
            }
            next += (1 << width | (bits >> (width + 1)) & ((1 << width) - 1)) as usize;
            row.insert(next - 1);
            at += 2 * width as usize + 1;
        }
        row
    }
}

fn gaps(members: &[u16]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(members.len() * 2);
    let (mut bits, mut held, mut last) = (0u64, 0, 0);
    for next in members.iter().map(|&piece| u64::from(piece) + 1) {
        let width = (next - last).ilog2();
        bits |= (((next - last) ^ 1 << width) << 1 | 1) << (width + held);
        (held, last) = (held + 2 * width + 1, next);
        if held >= 32 {
            bytes.extend((bits as u32).to_le_bytes());
            (bits, held) = (bits >> 32, held - 32);
        }
    }
    bytes.extend(&bits.to_le_bytes()[..held.div_ceil(8) as usize]);
    bytes
}
