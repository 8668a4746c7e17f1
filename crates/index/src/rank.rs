//! The first pass: scores every file from its tally and its path.

use crate::kinds::{self, Kind};
use crate::mentions::Named;
use crate::request::Request;
use crate::tally::Tally;
use crate::tree::{Entry, Tree};

// What each kind of evidence is worth, beside those of the second pass.
const TEXT: f32 = 3.1;
const DEFINITION: f32 = 1.25;
const FILE_NAME: f32 = 1.6;
const FOLDER_NAME: f32 = 3.7;
const MENTION: f32 = 3.15;
const MODULE: f32 = 1.7;
/// For each factor of e in a file's length: more code has more to change.
const LENGTH: f32 = 0.16;
/// Above what any text can score.
pub const OUTRIGHT: f32 = 1_000.0;

#[derive(Clone, Copy)]
pub struct Ranked<'a> {
    pub file: &'a Entry,
    /// Unlike the entry's, this takes the text into account.
    pub kind: Kind,
    /// Zero means no match.
    pub score: f32,
    pub named: Named,
}

pub struct Ranking<'a> {
    /// Every file that has text or is named, best first.
    pub files: Vec<Ranked<'a>>,
    /// For each term, its weight in the request times its rarity in the code. As a vector, they have length 1.
    pub weights: Vec<f32>,
}

/// BM25's measure, from 0 to 1, of `count` uses in a text that is `length` times as long as is usual.
pub fn saturated(count: f32, length: f32, slowness: f32) -> f32 {
    count / (count + slowness * (0.25 + 0.75 * length))
}

pub fn sort(files: &mut [Ranked]) {
    files.sort_by(|left, right| right.score.total_cmp(&left.score));
}

pub fn rank<'a>(tree: &'a Tree, tallies: &[Option<Tally>], request: &Request) -> Ranking<'a> {
    let named = request.mentions.named(&tree.files);
    let texts = tree.files.iter().zip(tallies).enumerate().filter_map(|(at, (file, tally))| {
        let tally = tally.as_ref().filter(|tally| tally.summary.length > 0);
        (tally.is_some() || named.contains_key(&at)).then(|| Evidence::new(file, tally, named.get(&at), request))
    });
    let texts: Vec<Evidence> = texts.collect();
    let scales = weigh(&texts, request);
    let mut files: Vec<Ranked> = texts.iter().map(|it| it.score(request, &scales)).collect();
    sort(&mut files);
    Ranking { files, weights: scales.in_text }
}

struct Evidence<'a, 't> {
    ranked: Ranked<'a>,
    length: f32,
    tally: Option<&'t Tally>,
    in_name: Vec<usize>,
    in_folders: Vec<usize>,
}

/// What each term is worth, by its place.
struct Scales {
    in_text: Vec<f32>,
    /// By its rarity among paths: a word that all the code uses may name one folder, and the reverse.
    in_path: Vec<f32>,
    usual_length: f32,
}

/// Rarity is judged in the product's own code, where there is some: tests and manuals repeat its words.
fn weigh(texts: &[Evidence], request: &Request) -> Scales {
    let own = texts.iter().map(|it| it.ranked.kind).min();
    let (mut holders, mut present) = (vec![0.0_f32; request.terms.len()], vec![false; request.terms.len()]);
    let (mut paths, mut total, mut length) = (holders.clone(), 0.0, 0.0);
    for text in texts {
        let counts = f32::from(Some(text.ranked.kind) == own);
        (total, length) = (total + counts, length + counts * text.length);
        for &(place, _) in text.tally.iter().flat_map(|tally| &tally.marks) {
            holders[usize::from(place)] += counts;
            present[usize::from(place)] = true;
        }
        for &place in text.in_name.iter().chain(&text.in_folders) {
            paths[place] += counts;
            present[place] = true;
        }
    }
    let rarity = |holders: f32| (1.0 + (total - holders + 0.5) / (holders + 0.5)).ln();
    let weight = |(place, holders): (usize, f32)| f32::from(present[place]) * request.weights[place] * rarity(holders);
    let squares = holders.iter().copied().enumerate().map(|it| weight(it).powi(2));
    let norm = squares.sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    let scale = |holders: Vec<f32>| holders.into_iter().enumerate().map(|it| weight(it) / norm).collect();
    Scales { in_text: scale(holders), in_path: scale(paths), usual_length: (length / total).max(1.0) }
}

impl<'a, 't> Evidence<'a, 't> {
    fn new(file: &'a Entry, tally: Option<&'t Tally>, named: Option<&Named>, request: &Request) -> Self {
        let summary = tally.map(|tally| tally.summary).unwrap_or_default();
        let kind = if summary.made { Kind::Made } else { file.kind };
        let (folders, name) = kinds::module(&file.path);
        let (in_name, mut in_folders) = (request.places_in(name), request.places_in(folders));
        in_folders.retain(|place| !in_name.contains(place));
        let ranked = Ranked { file, kind, score: 0.0, named: named.copied().unwrap_or_default() };
        Self { ranked, length: summary.length as f32, tally, in_name, in_folders }
    }

    fn score(&self, request: &Request, scales: &Scales) -> Ranked<'a> {
        let Ranked { file, kind, named, .. } = self.ranked;
        let sum = |places: &[usize]| places.iter().fold(0.0, |sum, &place| sum + scales.in_path[place]);
        let mut score = FILE_NAME * sum(&self.in_name) + FOLDER_NAME * sum(&self.in_folders);
        for &(place, mark) in self.tally.iter().flat_map(|tally| &tally.marks) {
            let text = saturated(mark.count().into(), self.length / scales.usual_length, 2.0);
            score += scales.in_text[usize::from(place)] * (TEXT * text + DEFINITION * f32::from(mark.is_defined()));
        }
        if score > 0.0 {
            let module = !self.in_name.is_empty() && request.mentions.names_module(&file.path);
            score += LENGTH * self.length.ln_1p() + MODULE * f32::from(module);
        }
        score = (score + MENTION * named.certainty) * kind.share() + OUTRIGHT * f32::from(named.outright);
        Ranked { score, ..self.ranked }
    }
}
