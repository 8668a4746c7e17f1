//! Works out which strings a line must hold for a regular expression to match it.

use regex_syntax::hir::{Class, Hir, HirKind, Repetition};

use crate::grams;

const MOST_STRINGS: usize = 32;
const WIDEST_CLASS: usize = 16;
const MOST_REPEATS: u32 = 8;
/// When a run of strings is cut, the next begins with this many of its bytes, so that no gram is lost.
const OVERLAP: usize = 4;

/// Errs only on the side of letting a line through.
#[derive(Debug)]
pub enum Need {
    /// With no parts, any line may match.
    All(Vec<Need>),
    Any(Vec<Need>),
    /// The grams of one string.
    Text {
        keys: Vec<u16>,
        hashes: Vec<u32>,
    },
}

const NOTHING: Need = Need::All(Vec::new());

/// Every string that an expression can match, folded, if they are few.
type Strings = Vec<Vec<u8>>;

impl Need {
    /// Nothing if the index cannot help.
    pub fn of(hir: &Hir) -> Option<Self> {
        Some(settle(analyse(hir))).filter(|need| !need.is_nothing())
    }

    fn is_nothing(&self) -> bool {
        matches!(self, Self::All(parts) if parts.is_empty())
    }

    fn all(mut parts: Vec<Self>) -> Self {
        parts.retain(|part| !part.is_nothing());
        // A single string is the cheapest to look up, and leaves less for the rest.
        parts.sort_by_key(|part| !matches!(part, Self::Text { .. }));
        Self::All(parts)
    }

    fn any(mut parts: Vec<Self>) -> Self {
        match parts.len() {
            _ if parts.iter().any(Self::is_nothing) => NOTHING,
            1 => parts.remove(0),
            _ => Self::Any(parts),
        }
    }

    fn text(folded: &[u8]) -> Self {
        let (mut keys, mut hashes) = (Vec::new(), Vec::new());
        grams::for_each(folded, |key, hash| {
            keys.extend((key != 0).then_some(key));
            hashes.extend((hash != 0).then_some(hash));
        });
        if keys.is_empty() { NOTHING } else { Self::Text { keys, hashes } }
    }
}

enum Known {
    Exactly(Strings),
    Needs(Need),
}

fn settle(known: Known) -> Need {
    match known {
        Known::Exactly(strings) => Need::any(strings.iter().map(|string| Need::text(string)).collect()),
        Known::Needs(need) => need,
    }
}

fn distinct(strings: impl IntoIterator<Item = Vec<u8>>) -> Strings {
    let mut strings: Strings = strings.into_iter().collect();
    strings.sort_unstable();
    strings.dedup();
    strings
}

fn exactly(strings: impl IntoIterator<Item = String>) -> Known {
    Known::Exactly(distinct(strings.into_iter().map(|string| {
        let mut bytes = string.into_bytes();
        grams::fold(&mut bytes);
        bytes
    })))
}

/// The parser limits the depth. Parts of a character are left out, because folding may remove them from the text.
fn analyse(hir: &Hir) -> Known {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => exactly([String::new()]),
        HirKind::Literal(literal) => {
            str::from_utf8(&literal.0).map_or(Known::Needs(NOTHING), |text| exactly([text.to_owned()]))
        }
        HirKind::Class(class) => members(class).map_or(Known::Needs(NOTHING), exactly),
        HirKind::Capture(capture) => analyse(&capture.sub),
        HirKind::Repetition(repetition) => repeat(repetition),
        HirKind::Concat(parts) => sequence(parts.iter().map(analyse)),
        HirKind::Alternation(parts) => choice(parts.iter().map(analyse).collect()),
    }
}

fn members(class: &Class) -> Option<Vec<String>> {
    let class = match class {
        Class::Unicode(class) => class.clone(),
        Class::Bytes(class) => class.to_unicode_class()?,
    };
    let members = class.iter().flat_map(|range| range.start()..=range.end()).take(WIDEST_CLASS + 1);
    Some(members.map(String::from).collect::<Vec<_>>()).filter(|members| members.len() <= WIDEST_CLASS)
}

fn repeat(Repetition { min, max, sub, .. }: &Repetition) -> Known {
    match (analyse(sub), *min) {
        (once, 0) if *max == Some(1) => choice(vec![once, exactly([String::new()])]),
        (_, 0) => Known::Needs(NOTHING),
        (Known::Exactly(once), _) => {
            let certain = (0..MOST_REPEATS.min(*min)).map(|_| Known::Exactly(once.clone()));
            let is_all = *max == Some(*min) && *min <= MOST_REPEATS;
            sequence(certain.chain((!is_all).then_some(Known::Needs(NOTHING))))
        }
        (needs, _) => needs,
    }
}

fn choice(parts: Vec<Known>) -> Known {
    let listed = parts.iter().map(|part| if let Known::Exactly(strings) = part { Some(strings) } else { None });
    match listed.collect::<Option<Vec<_>>>().map(|lists| distinct(lists.into_iter().flatten().cloned())) {
        Some(strings) if strings.len() <= MOST_STRINGS => Known::Exactly(strings),
        _ => Known::Needs(Need::any(parts.into_iter().map(settle).collect())),
    }
}

fn sequence(parts: impl Iterator<Item = Known>) -> Known {
    let (mut run, mut needs): (Strings, _) = (vec![Vec::new()], Vec::new());
    for part in parts {
        let next = match part {
            Known::Exactly(next) => next,
            Known::Needs(need) => {
                needs.extend([settle(Known::Exactly(std::mem::replace(&mut run, vec![Vec::new()]))), need]);
                continue;
            }
        };
        if run.len() * next.len() > MOST_STRINGS {
            let ends = |bytes| distinct(run.iter().map(|string| string[string.len().saturating_sub(bytes)..].to_vec()));
            let kept = (0..=OVERLAP).rev().map(ends).find(|ends| ends.len() * next.len() <= MOST_STRINGS);
            needs.push(settle(Known::Exactly(std::mem::replace(&mut run, kept.unwrap_or(vec![Vec::new()])))));
        }
        run = match &next[..] {
            [only] => run.into_iter().map(|start| append(start, only)).collect(),
            _ => distinct(run.iter().flat_map(|start| next.iter().map(|end| append(start.clone(), end)))),
        };
    }
    // Nested repeats would otherwise multiply the length.
    if needs.is_empty() && run.iter().all(|string| string.len() <= 256) {
        return Known::Exactly(run);
    }
    needs.push(settle(Known::Exactly(run)));
    Known::Needs(Need::all(needs))
}

fn append(mut start: Vec<u8>, end: &[u8]) -> Vec<u8> {
    start.extend_from_slice(end);
    start
}
