//! Picks the lines of one file that best answer a request.

use std::ops::Range;

use capstan_text::tokens;

use crate::kinds;
use crate::request::{Request, members};

/// How many lines on each side count as a line's surroundings.
const NEARBY: usize = 4;

/// The line that fits `max_tokens` and matches best. Its own words count most, above all where it defines them.
pub fn best_line(lines: &[&str], request: &Request, weights: &[f32], max_tokens: usize) -> Option<usize> {
    let sum = |set| members(set).map(|term| weights[term]).sum::<f32>();
    let hits = lines.iter().map(|line| {
        let (mut held, mut defined) = (0_u128, 0_u128);
        request.each_hit(line, |term, start, end| {
            held |= 1 << term;
            defined |= u128::from(kinds::defines(line, start, end)) << term;
        });
        (held, defined)
    });
    let hits: Vec<_> = hits.collect();
    let score = |at: usize| {
        let around = hits[at.saturating_sub(NEARBY)..].iter().take(2 * NEARBY + 1);
        sum(hits[at].0) + 3.0 * sum(hits[at].1) + sum(around.fold(0, |set, (held, _)| set | held))
    };
    let fitting =
        (0..lines.len()).filter(|&at| lines[at].len() <= max_tokens || tokens::estimate(lines[at]) <= max_tokens);
    fitting.map(|at| (score(at), at)).reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, at)| at)
}

/// The lines around `anchor` that fit, from the definition or paragraph that holds it to the end of a later one.
pub fn around(lines: &[&str], anchor: usize, max_tokens: usize) -> Option<Range<usize>> {
    let cost = |range: Range<usize>| lines[range].iter().map(|line| tokens::estimate(line)).sum::<usize>();
    let spare = max_tokens.checked_sub(cost(anchor..anchor + 1))?;
    let highest = anchor - fitting(lines[..anchor].iter().rev(), spare / 2);
    let start = opening(lines, highest..anchor + 1);
    let limit = start + fitting(lines[start..].iter(), max_tokens);
    if limit == lines.len() {
        return Some(start..limit);
    }
    let gaps = || (anchor + 1..=limit).rev().filter(|&at| is_blank(lines[at]) && !is_blank(lines[at - 1]));
    let closes = |&at: &usize| {
        let next = lines[at..].iter().find(|line| !is_blank(line));
        next.is_none_or(|line| depth(line) <= depth(lines[start]))
    };
    Some(start..gaps().find(closes).or_else(|| gaps().next()).unwrap_or(limit))
}

/// The first line, within `reach`, of the definition that holds the last line of `reach`, with its comments.
fn opening(lines: &[&str], reach: Range<usize>) -> usize {
    let anchor = reach.end - 1;
    let holds =
        |&at: &usize| kinds::opens_definition(lines[at]) && (at == anchor || depth(lines[at]) < depth(lines[anchor]));
    let definition = reach.clone().rev().find(holds);
    let paragraph = (reach.start..=definition.unwrap_or(anchor)).rev().find(|&at| at == 0 || is_blank(lines[at - 1]));
    paragraph.or(definition).unwrap_or(reach.start)
}

fn fitting<'a>(lines: impl Iterator<Item = &'a &'a str>, max_tokens: usize) -> usize {
    let mut spent = 0;
    lines
        .take_while(|line| {
            spent += tokens::estimate(line);
            spent <= max_tokens
        })
        .count()
}

fn is_blank(line: &str) -> bool {
    line.trim_start().is_empty()
}

fn depth(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
