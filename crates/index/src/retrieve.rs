//! Chooses the few snippets that a model should see before it starts on a request.

use capstan_grep::Listing;
use capstan_grep::threads::share;
use capstan_text::tokens;
use serde::Serialize;

use crate::kinds::{self, Kind};
use crate::rank::{self, OUTRIGHT, Ranked};
use crate::request::Request;
use crate::snippet::{Pack, Snippet, heading, portion};
use crate::study::{self, Studied};
use crate::survey::Survey;
use crate::tree::Tree;
use crate::{Source, bounds, message, outline, related, window};

const FEWEST: usize = 3;
const MOST: usize = 5;
/// How many files the second pass reads, at least.
const STUDIED: usize = 20;
/// How many parts of a long file are tried when too few files are left to show.
const MOST_PARTS: usize = 8;
/// Past the first few, a file must reach this share of the best score.
const WORTHWHILE: f32 = 0.2;
/// A repository of at most this many text files is shown even where no word matches.
const TINY: usize = 20;
const MAP_TOKENS: usize = 200;
const CUT_SHORT: &str = "(time ran out before every file was ranked: search for what is missing)\n";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Retrieval {
    /// Best first.
    pub snippets: Vec<Snippet>,
    /// A short list of the repository's files or folders.
    pub map: String,
}

/// The best files for a request, read and ready to be cut into snippets.
pub struct Candidates {
    /// Best first.
    files: Vec<Studied>,
    /// How many of them are worth showing. The others stand in for those that the model has seen.
    wanted: usize,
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
            let linked = related::linked(&first.path, &first.imports, &ranked).into_iter().map(|at| ranked[at]);
            let unmatched: Vec<Ranked> = linked.filter(|it| it.score == 0.0).take(FEWEST - files.len()).collect();
            files.extend(study::study(&tree.root, &unmatched, &request, &weights));
        }
        // The links of failing tests have been followed already.
        if !request.about_failing_tests {
            related::follow_links(&mut files);
        }
        let bar = files.iter().find(|file| file.score < OUTRIGHT).map_or(0.0, |best| best.score * WORTHWHILE);
        let mut wanted = if tiny { files.len() } else { files.partition_point(|file| file.score >= bar).max(FEWEST) };
        // A table of messages ranks low by its words. It is shown, but the fault is more often in the files above it.
        if let Some((source, line)) = message::source(&tree.root, &ranked, &request, &weights) {
            let place = files.iter().position(|file| file.path == source.file.path);
            let file =
                place.map(|at| files.remove(at)).or_else(|| study::read(&tree.root, &source, &request, &weights));
            let at = place.unwrap_or(files.len()).min(FEWEST - 1);
            files.splice(at..at, file.map(|file| file.pointing_at(line)));
            wanted += usize::from(place.is_none_or(|place| place >= wanted));
        }
        let wanted = wanted.min(count).min(files.len());
        let listing =
            Listing { files: tree.files.into_iter().map(|file| file.path).collect(), complete: tree.complete };
        Self { files, wanted, request, weights, listing, complete: survey.complete }
    }

    /// False if the time ran out before every file was read. The next request goes on from there.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// The whole files, best first, as if the task had changed none.
    pub fn sources(&self) -> impl Iterator<Item = Source<'_>> {
        let files = self.files[..self.wanted].iter();
        files.map(|file| Source { path: &file.path, before: &file.text, now: &file.text, line: file.line })
    }

    /// The best part of each candidate, in order, for a model to judge. Its text is empty if no line fits.
    pub fn previews(&self, tokens_each: usize) -> Vec<Snippet> {
        self.files[..self.wanted].iter().map(|file| self.snippet(file, tokens_each, None)).collect()
    }

    /// Moves the candidates at these places, from 0, to the front. Places that repeat or do not exist are ignored.
    pub fn prefer(&mut self, places: &[usize]) {
        let mut files: Vec<Option<Studied>> = self.files.drain(..).map(Some).collect();
        self.files.extend(places.iter().filter(|&&at| at < self.wanted).filter_map(|&at| files.get_mut(at)?.take()));
        self.files.extend(files.into_iter().flatten());
    }

    /// The snippets, their paths and the map together stay within `max_tokens`. One that `skip` accepts is left out,
    /// and so is any single line that it accepts.
    pub fn pack(&self, max_tokens: usize, skip: &dyn Fn(&Snippet) -> bool) -> Retrieval {
        let (limit, note) = (MAP_TOKENS.min(max_tokens / 5), if self.complete { "" } else { CUT_SHORT });
        let map =
            limit.checked_sub(tokens::estimate(note)).map(|room| self.listing.outline(room) + note).unwrap_or_default();
        let mut pack = Pack { snippets: Vec::new(), room: max_tokens.saturating_sub(tokens::estimate(&map)), skip };
        let first = self.wanted.min(MOST);
        self.cut(&self.files[..first], pack.room).into_iter().for_each(|snippet| pack.offer(snippet));
        for (tried, file) in self.files.iter().enumerate().skip(first) {
            if pack.snippets.len() >= if tried < self.wanted { MOST } else { FEWEST } {
                break;
            }
            // One that stands in for another does not get all the room that is left.
            pack.offer(self.snippet(file, portion(pack.room, MOST - pack.snippets.len(), &file.path), None));
        }
        self.files.iter().for_each(|file| self.add_parts(file, &mut pack));
        Retrieval { snippets: pack.snippets, map }
    }

    /// A snippet of each file, all within `room`. Their limits are settled first, so that they can be parsed at once.
    fn cut(&self, files: &[Studied], mut room: usize) -> Vec<Snippet> {
        let (mut limits, mut long) = (Vec::new(), 0);
        for (at, file) in files.iter().enumerate() {
            let limit = portion(room, files.len() - at, &file.path);
            let fits = tokens::head(&file.text, limit).len() == file.text.len();
            room = room.saturating_sub(heading(&file.path) + if fits { tokens::estimate(&file.text) } else { limit });
            limits.push((at, limit));
            long += usize::from(!fits);
        }
        let (mut cut, _) = share(&limits, long, 1, None, |turns| {
            turns.map(|&(at, limit)| (at, self.snippet(&files[at], limit, None))).collect()
        });
        cut.sort_by_key(|(at, _)| *at);
        cut.into_iter().map(|(_, snippet)| snippet).collect()
    }

    /// While there are too few snippets, adds the other good parts of a file.
    fn add_parts(&self, file: &Studied, pack: &mut Pack) {
        let limit = |pack: &Pack| portion(pack.room, MOST - pack.snippets.len(), &file.path);
        if pack.snippets.len() >= FEWEST {
            return;
        }
        let lines: Vec<&str> = outline::lines(&file.text).collect();
        for anchor in window::anchors(file, &lines, &self.request, &self.weights, limit(pack)).take(MOST_PARTS) {
            if pack.snippets.len() < FEWEST && !pack.has(&Snippet::of(file, &lines, anchor..anchor + 1)) {
                pack.offer(self.snippet(file, limit(pack), Some(anchor)));
            }
        }
    }

    /// The whole file if it fits and no `anchor` is given. Else the lines around that, or around its best line.
    fn snippet(&self, file: &Studied, limit: usize, anchor: Option<usize>) -> Snippet {
        let lines: Vec<&str> = outline::lines(&file.text).collect();
        if anchor.is_none() && tokens::head(&file.text, limit).len() == file.text.len() {
            return Snippet::of(file, &lines, 0..lines.len());
        }
        let named = file.line.and_then(|line| line.checked_sub(1)).filter(|&at| at < lines.len());
        let anchor =
            anchor.or(named).or_else(|| window::anchors(file, &lines, &self.request, &self.weights, limit).next());
        Snippet::of(file, &lines, anchor.and_then(|at| bounds::around(file, &lines, at, limit)).unwrap_or_default())
    }
}
