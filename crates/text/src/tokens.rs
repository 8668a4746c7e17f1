//! Estimates token counts from character classes.
//!
//! Every model has its own tokenizer, and loading even one costs more time and memory than a whole task start. The
//! estimate leans high, so a limit that it enforces holds for real tokenizers on all but contrived text.

/// Costs are in twelfths of a token, so that they stay integers.
const TOKEN: usize = 12;

/// For each letter, those that often follow it in English and in code. Other pairs are where tokenizers split.
const FOLLOWERS: &[u8] = b"\
    a:bcdfgiklmnprstuvwy b:aeijloruy c:acefhiklmorstu d:adeilorsu e:abcdefgilmnpqrstvwxy f:aefgilnorstu g:ehinrsu \
    h:aeiort i:abcdefglmnoprstvxz j:e k:eis l:adefilostuy m:abeimopsu n:acdefgiklnopstuvy o:bcdfiklmnoprstuvw \
    p:aeiloprstuy q:u r:acdegiklmnorstuy s:acehilopstuy t:acdefhiloprstuy u:abcefgilmnprst v:aei w:aehinor x:acpt \
    y:nopst z:e";

/// [`FOLLOWERS`] as bits, by the low five bits of each letter.
const COMMON_PAIRS: [u32; 32] = {
    let (mut pairs, mut letter, mut at) = ([0; 32], 0, 0);
    while at < FOLLOWERS.len() {
        if at + 1 < FOLLOWERS.len() && FOLLOWERS[at + 1] == b':' {
            letter = (FOLLOWERS[at] & 31) as usize;
        } else if FOLLOWERS[at].is_ascii_lowercase() {
            pairs[letter] |= 1 << (FOLLOWERS[at] & 31);
        }
        at += 1;
    }
    pairs
};

/// No byte costs more than a token.
#[derive(Default)]
struct Meter {
    previous: u8,
    /// Length of the run of letters, digits, blanks or punctuation that ends at `previous`.
    run: usize,
}

impl Meter {
    fn cost(&mut self, byte: u8) -> usize {
        let (previous, before) = (std::mem::replace(&mut self.previous, byte), self.run);
        let continues = match byte {
            b'a'..=b'z' => previous.is_ascii_alphabetic(),
            b'A'..=b'Z' => previous.is_ascii_uppercase(),
            b'0'..=b'9' => previous.is_ascii_digit(),
            _ => previous == byte || byte.is_ascii_punctuation() && previous.is_ascii_punctuation(),
        };
        self.run = if continues { before + 1 } else { 1 };
        match (byte, self.run) {
            // A space before a word or a sign belongs to it, and has been paid for. So, mostly, does a lone joiner.
            (b'!'..=b'/' | b':'..=b'~', 1) if previous == b' ' => 0,
            (b'a'..=b'z', 1) if before == 1 && matches!(previous, b'.' | b'_' | b'(' | b'\t') => 4,
            (b'a'..=b'z' | b'A'..=b'Z', 2..) => self.within_word(previous, byte),
            (b'0'..=b'9', run) if run % 3 != 1 => 0,
            (b' ' | b'\t', 3..) => 1,
            (b'\n', _) if previous == b'\r' => 0,
            (b'\n', 2..) => 3,
            (b'\r' | b'\n', _) if matches!(previous, b';' | b',' | b':' | b'.' | b'{' | b'}' | b')') => 2,
            (b'!'..=b'/' | b':'..=b'~', 2) => 5,
            (b'!'..=b'/' | b':'..=b'~', 3..) => {
                if previous == byte {
                    5
                } else {
                    9
                }
            }
            // Cyrillic takes at most a token a letter. Rare scripts and emoji take one for nearly every byte.
            (0xd0 | 0xd1, _) => 2,
            (0x80.., _) => 10,
            _ => TOKEN,
        }
    }

    fn within_word(&self, previous: u8, letter: u8) -> usize {
        match self.run {
            _ if COMMON_PAIRS[usize::from(previous & 31)] >> (letter & 31) & 1 == 0 => TOKEN,
            13.. => 7,
            _ if letter.is_ascii_uppercase() => 4,
            ..=7 => 1,
            _ => 3,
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
    // The meter reads forwards: measure more than can fit, and drop the excess from the front. A cut changes what the
    // next bytes cost, so the loop makes the limit exact.
    let ample = &text[text.ceil_char_boundary(text.len().saturating_sub(limit.saturating_mul(TOKEN)))..];
    let mut length = match estimate(ample).checked_sub(limit) {
        None | Some(0) => ample.len(),
        Some(excess) => ample.len() - fitting(ample.bytes(), excess + 1),
    };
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
