//! Picks the lines of one file that best answer a request.

use std::ops::Range;

use capstan_text::tokens;

use crate::outline::{self, Section};
use crate::request::Request;
use crate::study::Studied;

/// What a term in a function's name adds to the function's score.
const NAME: f32 = 1.0;

/// A section's score when the question is which one to show.
pub fn merit(file: &Studied, (section, score): &(Section, f32), request: &Request, weights: &[f32]) -> f32 {
    let name = section.head.clone().filter(|_| *score > 0.0).map_or("", |(_, name)| &file.text[name]);
    score + NAME * weight_of(name, request, weights)
}

fn weight_of(text: &str, request: &Request, weights: &[f32]) -> f32 {
    request.places_in(text).into_iter().map(|place| weights[place]).sum()
}

/// Of these lines, the first that matches best.
pub fn best_line(
    among: impl Iterator<Item = usize>,
    lines: &[&str],
    request: &Request,
    weights: &[f32],
) -> Option<usize> {
    let scored = among.map(|at| (weight_of(lines[at], request, weights), at));
    scored.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, at)| at)
}

/// The best line of the best section, among those that fit `max_tokens`.
pub fn anchor(file: &Studied, lines: &[&str], request: &Request, weights: &[f32], max_tokens: usize) -> Option<usize> {
    let scored = file.sections.iter().rev().map(|it| (merit(file, it, request, weights), &it.0));
    let (_, section) = scored.max_by(|left, right| left.0.total_cmp(&right.0))?;
    let fits = |&at: &usize| lines[at].len() <= max_tokens || tokens::estimate(lines[at]) <= max_tokens;
    best_line(section.lines.clone().filter(fits), lines, request, weights)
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
    let holds = |&at: &usize| {
        outline::defined_name(lines[at]).is_some() && (at == anchor || depth(lines[at]) < depth(lines[anchor]))
    };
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
