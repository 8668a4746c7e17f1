//! Chooses the few snippets that a model should see before it starts on a request.

use std::path::Path;

use capstan_text::{DenyList, tokens};
use serde::Serialize;

use crate::rank::{self, NAMED, Ranked};
use crate::request::Request;
use crate::walk::Scope;
use crate::{Error, kinds, related, window};

const FEWEST: usize = 3;
const MOST: usize = 5;
/// Past the first few, a file must reach this share of the best score.
const WORTHWHILE: f32 = 0.2;
/// A repository of at most this many text files is shown even where no word matches.
const TINY: usize = 20;
const MAP_TOKENS: usize = 200;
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

#[derive(Clone, Debug, Default, Serialize)]
pub struct Retrieval {
    /// Best first.
    pub snippets: Vec<Snippet>,
    /// A short list of the repository's files or folders.
    pub map: String,
}

/// The snippets, their paths and the map together stay within `max_tokens`. A snippet that `skip` accepts is left out.
pub fn retrieve(
    root: &Path,
    deny: &DenyList,
    query: &str,
    max_tokens: usize,
    skip: &dyn Fn(&Snippet) -> bool,
) -> Result<Retrieval, Error> {
    let scope = Scope::new(root, deny, "", None)?;
    let request = Request::new(query);
    let listing = rank::candidates(&scope, &request);
    let mut ranking = rank::rank(&scope.root, &listing, &request);
    if request.about_failing_tests {
        related::favour_tests(&scope.root, &mut ranking.files);
    }
    let map = listing.outline(MAP_TOKENS.min(max_tokens / 5));
    let mut room = max_tokens - tokens::estimate(&map);

    let chosen = choose(&ranking.files, ranking.complete);
    let (mut snippets, mut buffer) = (Vec::new(), Vec::new());
    for (tried, path) in chosen.iter().enumerate() {
        // The better of the files that are left gets half a share more.
        let slots = (MOST - snippets.len()).min(chosen.len() - tried);
        let heading = HEADING_TOKENS + tokens::estimate(path);
        let share = (room / (2 * slots + 1) * 3).min(room.div_ceil(2).max(room / slots)).saturating_sub(heading);
        let cut = |text: &str, bytes: &[u8]| snippet(path, text, bytes, &request, &ranking.weights, share);
        if let Some(snippet) = rank::with_text(&scope.root, path, &mut buffer, cut).flatten().filter(|it| !skip(it)) {
            room = room.saturating_sub(heading + tokens::estimate(&snippet.text));
            snippets.push(snippet);
        }
        if snippets.len() == MOST {
            break;
        }
    }
    Ok(Retrieval { snippets, map })
}

/// The files to try, best first, with a few in reserve for those that are skipped.
fn choose<'a>(files: &[Ranked<'a>], complete: bool) -> Vec<&'a str> {
    let bar = files.iter().find(|file| file.score < NAMED).map_or(0.0, |best| best.score * WORTHWHILE);
    let tiny = complete && files.len() <= TINY;
    let wanted = |&(place, file): &(usize, &Ranked)| {
        file.score > 0.0 && (place < FEWEST || file.score >= bar) || tiny && !file.made && kinds::is_source(file.path)
    };
    files.iter().enumerate().filter(wanted).map(|(_, file)| file.path).take(2 * MOST).collect()
}

fn snippet(path: &str, text: &str, bytes: &[u8], request: &Request, weights: &[f32], limit: usize) -> Option<Snippet> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let range = if tokens::head(text, limit).len() == text.len() {
        0..lines.len()
    } else {
        let named = request.names(path).and_then(|(_, line)| line?.checked_sub(1)).filter(|&at| at < lines.len());
        let anchor = named.or_else(|| window::best_line(&lines, request, weights, limit))?;
        window::around(&lines, anchor, limit)?
    };
    Some(Snippet {
        path: path.into(),
        start_line: range.start + 1,
        end_line: range.end,
        total_lines: lines.len(),
        digest: capstan_text::digest(bytes),
        text: lines[range].concat(),
    })
}
