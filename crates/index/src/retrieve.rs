//! Chooses the few snippets that a model should see before it starts on a request.

use capstan_grep::Listing;
use capstan_text::tokens;
use serde::Serialize;

use crate::kinds::{self, Kind};
use crate::rank::{self, OUTRIGHT, Ranked};
use crate::request::Request;
use crate::study::{self, Studied};
use crate::survey::Survey;
use crate::tree::Tree;
use crate::{related, window};

const FEWEST: usize = 3;
const MOST: usize = 5;
/// How many files the second pass reads, at least.
const STUDIED: usize = 20;
/// Past the first few, a file must reach this share of the best score.
const WORTHWHILE: f32 = 0.2;
/// A repository of at most this many text files is shown even where no word matches.
const TINY: usize = 20;
const MAP_TOKENS: usize = 200;
const CUT_SHORT: &str = "(time ran out before every file was ranked: search for what is missing)\n";
/// Left for the caller's heading over each snippet, besides its path.
const HEADING_TOKENS: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Snippet {
    pub path: String,
    /// From 1, inclusive.
    pub start_line: usize,
    pub end_line: usize,
    pub total_lines: usize,
    /// Of the whole file.
    pub digest: String,
    pub text: String,
}

impl Snippet {
    /// Its longest run of lines that are not skipped. Less than half of it is a scrap, not worth its room.
    fn without(self, skip: &dyn Fn(&Snippet) -> bool) -> Option<Snippet> {
        if skip(&self) {
            return None;
        }
        let lines: Vec<&str> = self.text.split_inclusive('\n').collect();
        let (mut probe, mut start, mut longest) = (self.clone(), 0, 0..0);
        for (at, &line) in lines.iter().enumerate() {
            (probe.start_line, probe.end_line) = (self.start_line + at, self.start_line + at);
            line.clone_into(&mut probe.text);
            if skip(&probe) {
                start = at + 1;
            } else if at + 1 - start > longest.len() {
                longest = start..at + 1;
            }
        }
        (!longest.is_empty() && 2 * longest.len() >= lines.len()).then(|| Snippet {
            start_line: self.start_line + longest.start,
            end_line: self.start_line + longest.end - 1,
            text: lines[longest].concat(),
            ..probe
        })
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Retrieval {
    /// Best first.
    pub snippets: Vec<Snippet>,
    /// A short list of the repository's files or folders.
    pub map: String,
}

/// The best files for a request, read and ready to be cut into snippets.
pub struct Candidates {
    files: Vec<Studied>,
    request: Request,
    weights: Vec<f32>,
    listing: Listing,
    complete: bool,
}

impl Candidates {
    pub(crate) fn choose(tree: Tree, survey: &Survey, request: Request, count: usize) -> Self {
        let rank::Ranking { files: mut ranked, weights } = rank::rank(&tree, &survey.tallies, &request);
        if request.about_failing_tests {
            related::favour_tests(&tree.root, &mut ranked);
        }
        let tiny = survey.complete && ranked.len() <= TINY;
        let is_wanted = |it: &&Ranked| it.score > 0.0 || tiny && it.kind < Kind::Made && kinds::is_code(&it.file.path);
        let best: Vec<Ranked> = ranked.iter().filter(is_wanted).take(STUDIED.max(count)).copied().collect();
        let mut files = study::study(&tree.root, &best, &request, &weights);
        if let Some(first) = files.first().filter(|_| files.len() < FEWEST && !tiny) {
            let linked = related::linked(&first.path, &first.text, &ranked).into_iter().map(|at| ranked[at]);
            let unmatched: Vec<Ranked> = linked.filter(|it| it.score == 0.0).take(FEWEST - files.len()).collect();
            files.extend(study::study(&tree.root, &unmatched, &request, &weights));
        }
        related::follow_links(&mut files);
        let bar = files.iter().find(|file| file.score < OUTRIGHT).map_or(0.0, |best| best.score * WORTHWHILE);
        let worthwhile = if tiny { files.len() } else { files.partition_point(|file| file.score >= bar).max(FEWEST) };
        files.truncate(worthwhile);
        // A table of messages ranks low by its words. It is shown, but the fault is more often in the files above it.
        if let Some(source) = study::quoted(&tree.root, &ranked, &request, &weights)
            && files.iter().take(FEWEST).all(|file| file.path != source.path)
        {
            files.retain(|file| file.path != source.path);
            files.insert(files.len().min(FEWEST - 1), source);
        }
        files.truncate(count);
        let listing =
            Listing { files: tree.files.into_iter().map(|file| file.path).collect(), complete: tree.complete };
        Self { files, request, weights, listing, complete: survey.complete }
    }

    /// False if the time ran out before every file was read. The next request goes on from there.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// The best part of each candidate, in order, for a model to judge. Its text is empty if no line fits.
    pub fn previews(&self, tokens_each: usize) -> Vec<Snippet> {
        self.files.iter().map(|file| self.snippet(file, tokens_each)).collect()
    }

    /// Moves the candidates at these places, from 0, to the front. Places that repeat or do not exist are ignored.
    pub fn prefer(&mut self, places: &[usize]) {
        let mut files: Vec<Option<Studied>> = self.files.drain(..).map(Some).collect();
        self.files.extend(places.iter().filter_map(|&at| files.get_mut(at)?.take()));
        self.files.extend(files.into_iter().flatten());
    }

    /// The snippets, their paths and the map together stay within `max_tokens`. One that `skip` accepts is left out,
    /// and so is any single line that it accepts.
    pub fn pack(&self, max_tokens: usize, skip: &dyn Fn(&Snippet) -> bool) -> Retrieval {
        let (limit, note) = (MAP_TOKENS.min(max_tokens / 5), if self.complete { "" } else { CUT_SHORT });
        let map =
            limit.checked_sub(tokens::estimate(note)).map(|room| self.listing.outline(room) + note).unwrap_or_default();
        let mut room = max_tokens.saturating_sub(tokens::estimate(&map));
        let mut snippets: Vec<Snippet> = Vec::new();
        for (tried, file) in self.files.iter().enumerate() {
            // The better of the files that are left gets half a share more.
            let slots = (MOST - snippets.len()).min(self.files.len() - tried);
            let heading = HEADING_TOKENS + tokens::estimate(&file.path);
            let share = (room / (2 * slots + 1) * 3).min(room.div_ceil(2).max(room / slots)).saturating_sub(heading);
            let snippet = self.snippet(file, share).without(skip);
            if let Some(snippet) = snippet.filter(|new| snippets.iter().all(|it| it.text != new.text)) {
                room = room.saturating_sub(heading + tokens::estimate(&snippet.text));
                snippets.push(snippet);
            }
            if snippets.len() == MOST {
                break;
            }
        }
        Retrieval { snippets, map }
    }

    fn snippet(&self, file: &Studied, limit: usize) -> Snippet {
        let lines: Vec<&str> = file.text.split_inclusive('\n').collect();
        let range = if tokens::head(&file.text, limit).len() == file.text.len() {
            0..lines.len()
        } else {
            let named = file.line.and_then(|line| line.checked_sub(1)).filter(|&at| at < lines.len());
            let anchor = named.or_else(|| window::anchor(file, &lines, &self.request, &self.weights, limit));
            anchor.and_then(|anchor| window::around(&lines, anchor, limit)).unwrap_or_default()
        };
        Snippet {
            path: file.path.clone(),
            start_line: range.start + 1,
            end_line: range.end,
            total_lines: lines.len(),
            digest: file.digest.clone(),
            text: lines[range].concat(),
        }
    }
}
