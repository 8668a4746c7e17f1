//! Repeats a piece of an input, and checks that a target's time grows no faster than its size.

use std::hash::{DefaultHasher, Hasher};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::{Input, Target};

const SMALL: usize = 4 << 10;
const TIMES: u32 = 8;
/// Halfway between linear and square, which would be 64.
const MOST_SLOWER: u32 = 24;
/// Shorter times are mostly noise.
const NOTICEABLE: Duration = Duration::from_millis(200);

pub fn stays_linear(target: Target, input: &Input<'_>) {
    if input.bytes.is_empty() {
        return;
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(input.bytes);
    let [start, length] = [0, 32].map(|shift| (hasher.finish() >> shift) as u32 as usize);
    let (before, rest) = input.bytes.split_at(start % input.bytes.len());
    let (piece, after) = rest.split_at(1 + length % rest.len().min(24));
    let time = |size: usize| {
        let bytes = [before, &piece.repeat(size / piece.len()), after].concat();
        let started = processor_time();
        target(&Input { choice: input.choice, bytes: &bytes });
        processor_time() - started
    };
    let (small, large) = (time(SMALL), time(SMALL * TIMES as usize));
    let [before, piece] = [before, piece].map(String::from_utf8_lossy);
    assert!(large < NOTICEABLE.max(small * MOST_SLOWER), "{small:?}, then {large:?}, for {piece:?} after {before:?}");
}

/// Other work on the machine does not count.
fn processor_time() -> Duration {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
