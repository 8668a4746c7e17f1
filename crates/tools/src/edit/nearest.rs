//! Shows a model the part of a file that its `old_text` was likeliest meant to be.

use crate::cut;
use crate::failure::Failure;

const MOST_LINES: usize = 40;
const LINE_WIDTH: usize = 400;
/// A shorter `new_text` may be in the file by chance.
const TELLING: usize = 12;

pub fn refusal(path: &str, text: &str, old: &str, new: &str) -> Failure {
    let hint = if new.trim().len() >= TELLING && text.contains(new) {
        "new_text is already in the file, so this edit may be done; if not, copy old_text exactly from the file"
    } else {
        "copy old_text exactly from the file; read_file shows it as it is now"
    };
    let Some((first, count)) = nearest(text, old.trim()) else {
        return Failure::new(format!("old_text is not in {path}, nor is anything like it"), hint);
    };
    let lines = text.lines().skip(first).take(count.min(MOST_LINES));
    let shown: Vec<_> = lines.map(|line| cut::clip(line, 0, LINE_WIDTH)).collect();
    Failure::new(
        format!("old_text is not in {path}. The nearest text, at line {}:\n{}", first + 1, shown.join("\n")),
        hint,
    )
}

/// The first line and length of the run of lines, as long as `old`, that shares the most letter triples with it.
fn nearest(text: &str, old: &str) -> Option<(usize, usize)> {
    let mut wanted = vec![false; 1 << 16];
    old.lines().flat_map(triples).for_each(|triple| wanted[triple] = true);
    let score = |line: &str| {
        let mut shared = Vec::new();
        let mut foreign = 0;
        triples(line).for_each(|triple| if wanted[triple] { shared.push(triple) } else { foreign += 1 });
        shared.sort_unstable();
        shared.dedup();
        // Extra text counts against a line, but never cancels what it shares.
        64 * shared.len() * shared.len() / (shared.len() + foreign).max(1)
    };
    let scores: Vec<usize> = text.lines().map(score).collect();
    let count = old.lines().count().clamp(1, scores.len().max(1));
    let (mut sum, mut best) = (0, (0, 0));
    for (at, score) in scores.iter().enumerate() {
        sum = sum + score - at.checked_sub(count).map_or(0, |left| scores[left]);
        if sum > best.0 {
            best = (sum, (at + 1).saturating_sub(count));
        }
    }
    (best.0 > 0).then_some((best.1, count))
}

/// Hashes of 16 bits.
fn triples(line: &str) -> impl Iterator<Item = usize> {
    line.trim().as_bytes().windows(3).map(|triple| {
        (u32::from_le_bytes([triple[0], triple[1], triple[2], 0]).wrapping_mul(0x9e37_79b1) >> 16) as usize
    })
}
