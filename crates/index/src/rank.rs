//! Scores files against a request: BM25 over their text, plus their definitions and paths.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::kinds;
use crate::request::{Request, members};
use crate::walk::{Listing, Scope};

const WALK_TIME: Duration = Duration::from_millis(1000);
const READ_TIME: Duration = Duration::from_millis(1000);
const MOST_BYTES: usize = 256 << 20;
const LARGEST_FILE: usize = 2 << 20;
/// Fewer files are read sooner than a thread starts.
const FILES_PER_THREAD: usize = 64;
const MOST_THREADS: usize = 8;

const SATURATION: f32 = 1.2;
const LENGTH_SHARE: f32 = 0.75;
const DEFINITION: f32 = 2.0;
const FILE_NAME: f32 = 2.5;
const FOLDER_NAME: f32 = 0.7;
const MADE: f32 = 0.05;
/// Above what any text can score.
pub const NAMED: f32 = 100_000.0;

/// Folders of installed or cached files, which a folder with no git has nothing to ignore by.
const INSTALLED: &str = "node_modules __pycache__ site-packages venv";

#[derive(Clone, Copy)]
pub struct Ranked<'a> {
    pub path: &'a str,
    pub score: f32,
    /// A lock, generated, minified or vendored file.
    pub made: bool,
}

pub struct Ranking<'a> {
    /// Every text file that was read, best first. A score of zero means no match.
    pub files: Vec<Ranked<'a>>,
    /// By term: its weight in the request times its rarity in the files.
    pub weights: Vec<f32>,
    pub complete: bool,
}

/// What one pass learns of a file.
struct Counts<'a> {
    path: &'a str,
    length: usize,
    in_text: Vec<(usize, u32)>,
    defined: u128,
    in_path: u128,
    made: bool,
}

/// The files worth ranking. Of the hidden folders, only workflows and those that the request names.
pub fn candidates(scope: &Scope, request: &Request) -> Listing {
    let named: Vec<String> = request.paths.iter().flat_map(|(path, _)| path.split('/')).map(String::from).collect();
    let walker = scope.clone().with_hidden().walker(move |name| {
        let aside = name.starts_with('.') && name != ".github" || kinds::among(INSTALLED, name);
        !aside || named.iter().any(|part| part == name)
    });
    scope.collect(&walker, WALK_TIME, |kind| kind.is_file())
}

pub fn rank<'a>(root: &Path, listing: &'a Listing, request: &Request) -> Ranking<'a> {
    let (counts, all_read) = count_all(root, &listing.files, request);
    let mut holders = vec![0.0_f32; request.weights.len()];
    for file in &counts {
        let held = file.in_text.iter().fold(file.in_path, |set, &(term, _)| set | 1 << term);
        members(held).for_each(|term| holders[term] += 1.0);
    }
    let total = counts.len() as f32;
    let rarity = |holders: f32| (1.0 + (total - holders + 0.5) / (holders + 0.5)).ln();
    let weights: Vec<f32> = holders.into_iter().zip(&request.weights).map(|(n, weight)| weight * rarity(n)).collect();
    let mean_length = counts.iter().map(|file| file.length).sum::<usize>() as f32 / total;

    let mut files: Vec<Ranked> = counts.iter().map(|file| score(file, request, &weights, mean_length)).collect();
    sort(&mut files);
    Ranking { files, weights, complete: listing.complete && all_read }
}

pub fn sort(files: &mut [Ranked]) {
    files.sort_by(|left, right| right.score.total_cmp(&left.score).then(left.path.cmp(right.path)));
}

fn score<'a>(file: &Counts<'a>, request: &Request, weights: &[f32], mean_length: f32) -> Ranked<'a> {
    let sum = |set| members(set).map(|term| weights[term]).sum::<f32>();
    let damping = SATURATION * (1.0 - LENGTH_SHARE + LENGTH_SHARE * file.length as f32 / mean_length);
    let saturated = |count: u32| count as f32 * (SATURATION + 1.0) / (count as f32 + damping);
    let mut score = file.in_text.iter().fold(0.0, |score, &(term, count)| score + weights[term] * saturated(count));
    score += DEFINITION * sum(file.defined);
    if file.in_path != 0 {
        let in_name = request.terms_in(kinds::stem(file.path));
        score += FILE_NAME * sum(in_name) + FOLDER_NAME * sum(file.in_path & !in_name);
    }
    let made = file.made || kinds::is_made_path(file.path);
    score *= if made { MADE } else { 1.0 };
    score += request.names(file.path).map_or(0.0, |(parts, _)| NAMED * parts as f32);
    Ranked { path: file.path, score, made }
}

/// Reads the files on several threads, likeliest paths first, until they or the limits run out.
fn count_all<'a>(root: &Path, files: &'a [String], request: &Request) -> (Vec<Counts<'a>>, bool) {
    let deadline = Instant::now() + READ_TIME;
    let without_extension = |path: &'a str| path.rsplit_once('.').map_or(path, |(start, _)| start);
    let texts = files.iter().map(String::as_str).filter(|path| kinds::may_be_text(path));
    let mut queue: Vec<(&str, u128)> = texts.map(|path| (path, request.terms_in(without_extension(path)))).collect();
    queue.sort_by_cached_key(|&(path, terms)| (request.names(path).is_none(), terms.count_zeros()));

    let (next, bytes) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        let (mut buffer, mut found) = (Vec::with_capacity(16 << 10), Vec::new());
        while bytes.load(Relaxed) < MOST_BYTES && Instant::now() < deadline {
            let Some(&(path, in_path)) = queue.get(next.fetch_add(1, Relaxed)) else { break };
            found.extend(with_text(root, path, &mut buffer, |text, _| count(path, in_path, text, request)));
            bytes.fetch_add(buffer.len(), Relaxed);
        }
        found
    };
    let threads = match queue.len() / FILES_PER_THREAD {
        0 | 1 => 1,
        wanted => std::thread::available_parallelism().map_or(1, usize::from).min(wanted).min(MOST_THREADS),
    };
    let counts = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).flat_map(|_| std::thread::Builder::new().spawn_scoped(scope, work)).collect();
        let mut counts = work();
        counts.extend(others.into_iter().flat_map(|thread| thread.join().unwrap_or_default()));
        counts
    });
    (counts, next.into_inner() >= queue.len())
}

fn count<'a>(path: &'a str, in_path: u128, text: &str, request: &Request) -> Counts<'a> {
    let (mut counts, mut seen, mut defined) = ([0_u32; u128::BITS as usize], 0_u128, 0_u128);
    request.each_hit(text, |term, start, end| {
        counts[term] += 1;
        seen |= 1 << term;
        if defined & 1 << term == 0 && kinds::defines(text, start, end) {
            defined |= 1 << term;
        }
    });
    let in_text = members(seen).map(|term| (term, counts[term])).collect();
    Counts { path, length: text.len(), in_text, defined, in_path, made: kinds::is_made_text(text) }
}

/// Calls `with` on a file's text and bytes, unless it is unreadable, blank, too large or not text.
pub fn with_text<T>(root: &Path, path: &str, buffer: &mut Vec<u8>, with: impl FnOnce(&str, &[u8]) -> T) -> Option<T> {
    buffer.clear();
    File::open(root.join(path)).ok()?.take(LARGEST_FILE as u64 + 1).read_to_end(buffer).ok()?;
    let text = capstan_text::decode(path, buffer, None).ok()?.text;
    (buffer.len() <= LARGEST_FILE && !text.trim_start().is_empty() && !text.contains('\0')).then(|| with(&text, buffer))
}
