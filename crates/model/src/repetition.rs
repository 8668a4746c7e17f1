//! Notices when a growing text has fallen into a loop.

/// Blocks of up to a quarter of this many bytes are found.
const TAIL: usize = 32 * 1024;
/// Looking only after this much growth keeps the cost linear.
const STRIDE: usize = 512;

#[derive(Default)]
pub(crate) struct Watch {
    seen: usize,
}

impl Watch {
    /// Two copies of the block that `text` ends by repeating, so that whatever the block holds is in them whole.
    pub fn looping<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        if text.len() < self.seen + STRIDE {
            return None;
        }
        self.seen = text.len();
        let period = period(text.as_bytes())?;
        Some(&text[text.floor_char_boundary(text.len() - 2 * period)..])
    }
}

/// The prefix function of the reversed tail gives the shortest period of every ending in one pass.
fn period(text: &[u8]) -> Option<usize> {
    let tail: Vec<u8> = text.iter().rev().take(TAIL).copied().collect();
    let mut borders = vec![0; tail.len()];
    for at in 1..tail.len() {
        let mut border = borders[at - 1];
        while border > 0 && tail[at] != tail[border] {
            border = borders[border - 1];
        }
        borders[at] = border + usize::from(tail[at] == tail[border]);
        let (length, period) = (at + 1, at + 1 - borders[at]);
        if (length >= 2_000 && length >= 8 * period) || (length >= 4_000 && length >= 4 * period) {
            return Some(period);
        }
    }
    None
}
