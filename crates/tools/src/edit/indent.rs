//! Lays out a model's new text the way the file is laid out, after a match that differed in whitespace.

use std::collections::BTreeMap;
use std::ops::Range;

use similar::{DiffTag, TextDiff};

use super::loose::squeeze;

/// The columns of a tab, and of a level where the text shows none.
const LEVEL: usize = 4;
/// How much of the file on each side of the match shows how it indents.
const SAMPLE: usize = 8 << 10;

/// The span of `text` to replace and what to put there, given that `matched` stands for `old` trimmed.
pub fn fit(text: &str, matched: Range<usize>, old: &str, new: &str) -> (Range<usize>, String) {
    let line_start = text[..matched.start].rfind('\n').map_or(0, |at| at + 1);
    let starts_line = line_start + indentation(&text[line_start..]).len() == matched.start;
    let ((old_lead, old, old_trail), (new_lead, new, new_trail)) = (margins(old), margins(new));

    let sample =
        text.floor_char_boundary(line_start.saturating_sub(SAMPLE))..text.ceil_char_boundary(matched.end + SAMPLE);
    let found = [indentation(&text[line_start..]), &text[matched.clone()]].concat();
    let body = lay_out(&found, old, new, &text[sample]);
    let (mut start, body) = if starts_line { (line_start, &*body) } else { (matched.start, body.trim_start()) };

    // Blank lines around the text come and go as they did between `old` and `new`.
    let mut end = matched.end;
    for _ in new_lead..old_lead {
        let before = text[..start].trim_end_matches([' ', '\t']);
        start = before.strip_suffix('\n').map_or(start, str::len);
    }
    for _ in new_trail..old_trail {
        let after = text[end..].trim_start_matches([' ', '\t']);
        end = after.strip_prefix('\n').map_or(end, |rest| text.len() - rest.len());
    }
    let more = |new: usize, old: usize| "\n".repeat(new.saturating_sub(old));
    (start..end, [&more(new_lead, old_lead), body, &more(new_trail, old_trail)].concat())
}

/// The line breaks before the text, the text with its first indentation, and the line breaks after it.
fn margins(text: &str) -> (usize, &str, usize) {
    let (rest, trail) = text.split_at(text.trim_end().len());
    let (lead, body) = rest.split_at(rest[..rest.len() - rest.trim_start().len()].rfind('\n').map_or(0, |at| at + 1));
    (lead.matches('\n').count(), body, trail.matches('\n').count())
}

fn lay_out(found: &str, old: &str, new: &str, sample: &str) -> String {
    let [found, old, new] = [found, old, new].map(|text| text.split('\n').collect::<Vec<_>>());
    let twins = twins(&old, &found);
    let pairs = |lines: Range<usize>| lines.filter_map(|line| Some((line, (*twins.get(line)?)?)));
    let mut ruler = Ruler::new(&found, &old, &new, sample);
    for (line, twin) in pairs(0..old.len()).rev().chain([(0, 0)]) {
        ruler.learn(old[line], found[twin]);
    }
    let mut lines = Vec::new();
    for op in TextDiff::configure().timeout(super::DIFF_TIME).diff_slices(&old, &new).ops() {
        let range = op.old_range();
        pairs(range.clone()).for_each(|(line, twin)| ruler.learn(old[line], found[twin]));
        match (op.tag(), pairs(range.clone()).next(), pairs(range.clone()).next_back()) {
            // Lines that the model left alone stay as the file has them.
            (DiffTag::Equal, Some((first, first_twin)), Some((last, last_twin))) => {
                lines.extend((range.start..first).map(|_| String::new()));
                lines.extend(found[first_twin..=last_twin].iter().map(|&line| line.to_owned()));
                lines.extend((last + 1..range.end).map(|_| String::new()));
            }
            _ => lines.extend(new[op.new_range()].iter().map(|line| ruler.indent(line))),
        }
    }
    lines.join("\n")
}

/// For each line of `old` that is not blank, the line of `found` that says the same. Empty if lines break differently.
fn twins(old: &[&str], found: &[&str]) -> Vec<Option<usize>> {
    let mut filled = (0..found.len()).filter(|&at| !found[at].trim().is_empty());
    let twins: Vec<_> = old.iter().map(|line| if line.trim().is_empty() { None } else { filled.next() }).collect();
    let agree = old.iter().zip(&twins).all(|(line, twin)| squeeze(line) == squeeze(twin.map_or("", |at| found[at])));
    if agree { twins } else { Vec::new() }
}

/// Converts the model's indentation to the file's.
struct Ruler<'a> {
    /// The file's indentation for each width that the model's old text has.
    known: BTreeMap<usize, &'a str>,
    /// The width of the model's first line, which models often send without its indentation.
    doubtful: usize,
    model_level: usize,
    file_level: String,
}

impl<'a> Ruler<'a> {
    fn new(found: &[&str], old: &[&str], new: &[&str], sample: &str) -> Self {
        let sample: Vec<&str> = sample.lines().collect();
        let model_level = level(new).or_else(|| level(&[old, new].concat()));
        let file_level = match [found, &sample, new].into_iter().find_map(uses_tabs) {
            Some(true) => "\t".into(),
            _ => " ".repeat(level(&sample).or(model_level).unwrap_or(LEVEL)),
        };
        Self { known: BTreeMap::new(), doubtful: width(old[0]), model_level: model_level.unwrap_or(LEVEL), file_level }
    }

    fn learn(&mut self, sent: &str, real: &'a str) {
        self.known.insert(width(sent), indentation(real));
    }

    fn indent(&self, line: &str) -> String {
        let (wanted, content) = (width(line), line.trim_start_matches([' ', '\t']));
        let neighbours = self.known.range(..=wanted).next_back().into_iter().chain(self.known.range(wanted..).next());
        let nearest = neighbours.min_by_key(|(width, _)| (width.abs_diff(wanted), **width == self.doubtful));
        let Some((&known, &base)) = nearest.filter(|_| !content.is_empty()) else { return content.into() };
        let (levels, columns) = (known.abs_diff(wanted) / self.model_level, known.abs_diff(wanted) % self.model_level);
        // What is not a whole number of levels is alignment, and keeps its columns.
        let step = match columns {
            0 => self.file_level.repeat(levels),
            _ if self.file_level == "\t" => "\t".repeat(levels) + &" ".repeat(columns),
            _ => " ".repeat(known.abs_diff(wanted)),
        };
        if wanted >= known {
            [base, &step, content].concat()
        } else {
            [&base[..base.len().saturating_sub(step.len())], content].concat()
        }
    }
}

/// Whether most indented lines start with a tab. `None` if none is indented.
fn uses_tabs(lines: &[&str]) -> Option<bool> {
    let [tabs, spaces] = ['\t', ' '].map(|blank| lines.iter().filter(|line| line.starts_with(blank)).count());
    (tabs + spaces > 0).then_some(tabs >= spaces)
}

/// The commonest step by which a line is deeper or shallower than the one before.
fn level(lines: &[&str]) -> Option<usize> {
    let (mut steps, mut previous) = ([0_usize; 9], None);
    for width in lines.iter().filter(|line| !line.trim().is_empty()).map(|line| width(line)) {
        let step = previous.replace(width).map_or(0, |previous| width.abs_diff(previous));
        if let Some(count) = steps.get_mut(step) {
            *count += 1;
        }
    }
    [8, 3, 2, 4].into_iter().filter(|&step| steps[step] > 0).max_by_key(|&step| steps[step])
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn width(line: &str) -> usize {
    indentation(line).bytes().map(|byte| if byte == b'\t' { LEVEL } else { 1 }).sum()
}
