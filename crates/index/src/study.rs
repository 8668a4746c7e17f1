//! The second pass: reads the best files, and scores them by their best function and by the phrases that they hold.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use crate::kinds::{self, Kind};
use crate::outline::{self, Section};
use crate::rank::{self, Ranked};
use crate::request::Request;
use crate::tree;

const SECTION: f32 = 3.2;
const PHRASE: f32 = 2.0;
/// In bytes.
const USUAL_SECTION: f32 = 1_000.0;
const BYTES_PER_THREAD: u64 = 128 << 10;
const READ_FOR_QUOTE: usize = 100;

pub struct Studied {
    pub path: String,
    pub text: String,
    pub digest: String,
    pub score: f32,
    /// What the file's kind leaves of any evidence.
    pub share: f32,
    /// The line that the request names, from 1.
    pub line: Option<usize>,
    /// In the order of the text, each with its score.
    pub sections: Vec<(Section, f32)>,
    pairs: HashSet<(usize, usize)>,
}

impl Studied {
    pub fn best_section(&self) -> Option<&(Section, f32)> {
        self.sections.iter().rev().max_by(|left, right| left.1.total_cmp(&right.1))
    }
}

/// Best first. Files that have no text any more are left out.
pub fn study(root: &Path, files: &[Ranked], request: &Request, weights: &[f32]) -> Vec<Studied> {
    let threads = files.iter().map(|it| it.file.size).sum::<u64>() / BYTES_PER_THREAD;
    let work =
        |turns: &mut dyn Iterator<Item = &Ranked>| turns.filter_map(|it| read(root, it, request, weights)).collect();
    let (mut studied, _): (Vec<Studied>, _) = tree::spread(files, threads, None, work);
    let mut holders = HashMap::<_, f32>::default();
    studied.iter().flat_map(|file| &file.pairs).for_each(|&pair| *holders.entry(pair).or_default() += 1.0);
    for file in &mut studied {
        // Each term counts once, by the rarest pair that it is in.
        let mut rarest = vec![0.0_f32; weights.len()];
        for pair in &file.pairs {
            [pair.0, pair.1].into_iter().for_each(|place| rarest[place] = rarest[place].max(holders[pair].powf(-0.5)));
        }
        let phrases: f32 = rarest.iter().zip(weights).map(|(rarity, weight)| rarity * weight).sum();
        file.score += file.share * (SECTION * file.best_section().map_or(0.0, |best| best.1) + PHRASE * phrases);
    }
    sort(&mut studied);
    studied
}

pub fn sort(files: &mut [Studied]) {
    files.sort_by(|left, right| right.score.total_cmp(&left.score).then_with(|| left.path.cmp(&right.path)));
}

/// The likeliest source file that has the request's quoted message to the letter, pointing at its line.
pub fn quoted(root: &Path, ranked: &[Ranked], request: &Request, weights: &[f32]) -> Option<Studied> {
    let quote = request.quote.as_deref()?;
    ranked.iter().filter(|it| it.kind == Kind::Source && it.score > 0.0).take(READ_FOR_QUOTE).find_map(|it| {
        let bytes = tree::bytes(root, it.file)?;
        let at = memchr::memmem::find(&bytes, quote.as_bytes())?;
        let line = 1 + memchr::memchr_iter(b'\n', &bytes[..at]).count();
        read(root, it, request, weights).map(|file| Studied { line: file.line.or(Some(line)), ..file })
    })
}

/// One file with its sections scored.
pub fn read(root: &Path, ranked: &Ranked, request: &Request, weights: &[f32]) -> Option<Studied> {
    let bytes = tree::bytes(root, ranked.file)?;
    let text = Some(tree::text(&bytes).into_owned()).filter(|text| !text.trim_start().is_empty())?;
    let (mut pairs, mut counts, mut held) = (HashSet::default(), vec![0.0_f32; weights.len()], Vec::new());
    let score = |section: Section| {
        request.each_hit(&text[section.bytes.clone()], |place, before| {
            held.extend((counts[place] == 0.0).then_some(place));
            counts[place] += 1.0;
            pairs.extend(before.and_then(|before| request.pairs.get(&(before, place))));
        });
        let length = section.bytes.len() as f32 / USUAL_SECTION;
        let term = |place: usize| weights[place] * rank::saturated(std::mem::take(&mut counts[place]), length, 1.2);
        (section, held.drain(..).map(term).sum())
    };
    let path = ranked.file.path.clone();
    let sections = outline::sections(&text, kinds::is_code(&path)).into_iter().map(score).collect();
    let (digest, share, line) = (capstan_text::digest(&bytes), ranked.kind.share(), ranked.named.line);
    Some(Studied { path, text, digest, score: ranked.score, share, line, sections, pairs })
}
