//! Sums up a text as its trigrams, which the index lists, and a Bloom filter of its five-byte grams.
//!
//! Trigrams alone let through most files that hold every word of a name; the longer grams span the joints.

pub const KEYS: usize = 1 << 16;
/// A filter is halved as long as no more than this percentage of its bits is set.
const FULLEST: usize = 52;
const LARGEST_FILTER: usize = 1 << 20;
/// The Kelvin sign and the long s, which `(?i)` takes for ASCII letters.
const ODD_LETTERS: [(&str, u8); 2] = [("\u{212a}", b'k'), ("\u{17f}", b's')];

/// Removes ASCII letter case, so that one index serves both kinds of query.
pub fn fold(text: &mut Vec<u8>) {
    text.make_ascii_lowercase();
    if text.is_ascii() {
        return;
    }
    for (odd, plain) in ODD_LETTERS {
        let (mut folded, mut from) = (Vec::new(), 0);
        for at in memchr::memmem::find_iter(text, odd) {
            folded.extend_from_slice(&text[from..at]);
            folded.push(plain);
            from = at + odd.len();
        }
        if from > 0 {
            folded.extend_from_slice(&text[from..]);
            *text = folded;
        }
    }
}

/// Calls `each` at every byte with the key of the trigram and the hash of the long gram that end there.
/// Zero stands for none: no match spans a line end.
#[inline(always)]
pub fn for_each(folded: &[u8], mut each: impl FnMut(u16, u32)) {
    let (mut window, mut run) = (0u64, 0usize);
    for &byte in folded {
        window = window << 8 | u64::from(byte);
        run = std::hint::select_unpredictable(byte == b'\n', 0, run + 1);
        let key = (((window as u32) << 8).wrapping_mul(0x0035_a7bd) >> 16) as u16;
        let hash = ((window << 24).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 44) as u32;
        each(std::hint::select_unpredictable(run >= 3, key, 0), std::hint::select_unpredictable(run >= 5, hash, 0));
    }
}

/// `filter` is a power of two long.
pub fn may_hold(filter: &[u8], hash: u32) -> bool {
    filter[(hash as usize >> 3) & (filter.len() - 1)] >> (hash & 7) & 1 == 1
}

/// Scratch space for summing up one text after another.
pub struct Sketcher {
    seen: Box<[u8; KEYS]>,
    keys: Box<[u16; KEYS]>,
    /// A byte for each bit of the filter: storing a byte is much faster than setting a bit.
    marks: Vec<u8>,
}

impl Sketcher {
    pub fn new() -> Self {
        Self { seen: Box::new([0; KEYS]), keys: Box::new([0; KEYS]), marks: Vec::new() }
    }

    /// The distinct trigram keys, and the filter.
    pub fn sketch(&mut self, folded: &[u8]) -> (&[u16], Vec<u8>) {
        let size = folded.len().next_power_of_two().clamp(64, LARGEST_FILTER);
        self.marks.clear();
        self.marks.resize(size, 0);
        let (seen, keys, marks, mut count) = (&mut *self.seen, &mut *self.keys, &mut self.marks[..size], 0u16);
        seen[0] = 1;
        for_each(folded, |key, hash| {
            keys[usize::from(count)] = key;
            count = count.wrapping_add(u16::from(seen[usize::from(key)] ^ 1));
            seen[usize::from(key)] = 1;
            marks[hash as usize & (size - 1)] = 1;
        });
        let keys = &keys[..usize::from(count)];
        keys.iter().for_each(|&key| seen[usize::from(key)] = 0);
        (keys, shrink(marks))
    }
}

fn shrink(marks: &[u8]) -> Vec<u8> {
    // The product gathers the low bit of each of eight bytes in its top byte.
    let pack = |eight: &[u8; 8]| (u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    let mut filter: Vec<u8> = marks.as_chunks().0.iter().map(pack).collect();
    while filter.len() > 8 {
        let (low, high) = filter.split_at(filter.len() / 2);
        let halved: Vec<u8> = low.iter().zip(high).map(|(low, high)| low | high).collect();
        let set: u32 = halved.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word).count_ones()).sum();
        if set as usize * 100 > halved.len() * 8 * FULLEST {
            break;
        }
        filter = halved;
    }
    filter
}
