//! Estimates token counts from character classes.
//!
//! Every model has its own tokenizer, and loading even one costs more time and memory than a whole task start. The
//! estimate leans high, so a limit that it enforces holds for real tokenizers.

/// Costs are in twelfths of a token, so that they stay integers.
const TOKEN: usize = 12;

#[derive(Default)]
struct Meter {
    previous: u8,
    /// Length of the run of letters or blanks that ends at `previous`.
    run: usize,
    consonants: usize,
}

impl Meter {
    fn cost(&mut self, byte: u8) -> usize {
        let previous = std::mem::replace(&mut self.previous, byte);
        match byte {
            b'a'..=b'z' | b'A'..=b'Z' => {
                let starts = !previous.is_ascii_alphabetic() || (previous.is_ascii_lowercase() && byte < b'a');
                if starts {
                    (self.run, self.consonants) = (0, 0);
                }
                self.run += 1;
                let vowel = matches!(byte | 0x20, b'a' | b'e' | b'i' | b'o' | b'u' | b'y');
                self.consonants = if vowel { 0 } else { self.consonants + 1 };
                match self.run {
                    // A space before a word belongs to it, and has been paid for.
                    1 if previous == b' ' => 0,
                    1 => TOKEN,
                    // What cannot be pronounced is not in a vocabulary.
                    _ if self.consonants > 2 => TOKEN,
                    13.. => 7,
                    _ if byte < b'a' => 6,
                    2..=4 => 1,
                    _ => 3,
                }
            }
            b' ' | b'\t' => {
                self.run = if previous == byte { self.run + 1 } else { 1 };
                if self.run <= 2 { TOKEN } else { 1 }
            }
            b'\n' if previous == b'\r' => 0,
            // Rare scripts and emoji take a token for nearly every byte.
            0x80.. => 10,
            _ if byte.is_ascii_punctuation() && previous == b' ' => 0,
            _ if byte.is_ascii_punctuation() && previous.is_ascii_punctuation() => 9,
            _ => TOKEN,
        }
    }
}

pub fn estimate(text: &str) -> usize {
    let mut meter = Meter::default();
    text.bytes().map(|byte| meter.cost(byte)).sum::<usize>().div_ceil(TOKEN)
}

/// The longest start of `text` within `limit` tokens. It ends at a line break if one fits.
pub fn head(text: &str, limit: usize) -> &str {
    let end = fitting(text.bytes(), limit);
    if end == text.len() {
        return text;
    }
    let start = &text[..text.floor_char_boundary(end)];
    start.rfind('\n').map_or(start, |at| &start[..=at])
}

/// The longest end of `text` within `limit` tokens. It starts at a line if one fits.
pub fn tail(text: &str, limit: usize) -> &str {
    // Read backwards, the meter only approximates; the loop makes the limit exact.
    let mut length = fitting(text.bytes().rev(), limit);
    loop {
        let end = &text[text.ceil_char_boundary(text.len() - length)..];
        let lines = end.split_once('\n').filter(|(_, rest)| end.len() < text.len() && !rest.is_empty());
        let end = lines.map_or(end, |(_, rest)| rest);
        if estimate(end) <= limit {
            return end;
        }
        length = length * 15 / 16;
    }
}

fn fitting(bytes: impl Iterator<Item = u8>, limit: usize) -> usize {
    let (mut meter, mut spent) = (Meter::default(), 0);
    bytes
        .take_while(|&byte| {
            spent += meter.cost(byte);
            spent <= limit.saturating_mul(TOKEN)
        })
        .count()
}
