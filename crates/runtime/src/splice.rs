//! Where a function is cut for a rewrite, and how the model's lines go back into it.

use std::ops::Range;

use capstan_index::Function;

/// More than this is not written anew in one go. Only the line at the cut is.
const LONGEST_REST: usize = 25;

/// A function of which some lines are to be replaced.
pub(crate) struct Cut<'a> {
    lines: Vec<&'a str>,
    function: Function,
    gap: Range<usize>,
}

impl<'a> Cut<'a> {
    /// Of five samples, one starts from nothing and two keep the first lines, which hold the function's approach. The
    /// other two replace a single line, which costs little and is all that some functions allow.
    pub fn new(text: &'a str, function: Function, sample: usize) -> Self {
        let (lines, body): (Vec<&str>, _) = (text.split_inclusive('\n').collect(), function.body.clone());
        let starts: Vec<usize> = body.clone().filter(|&at| lines[at].contains(char::is_alphanumeric)).collect();
        // Multiples of the golden ratio spread evenly, however many there turn out to be.
        let place = ((sample as f64 * 0.618_034).fract() * starts.len() as f64) as usize;
        let start = starts.get(place).copied().unwrap_or(body.start);
        let gap = match sample % 5 {
            0 if body.len() <= LONGEST_REST => body,
            0 | 1 | 3 if body.end - start <= LONGEST_REST => start..body.end,
            _ => start..start + 1,
        };
        Self { lines, function, gap }
    }

    /// The file above the function, and the function above the gap.
    pub fn above(&self) -> (String, String) {
        let start = self.function.lines.start;
        (self.lines[..start].concat(), self.lines[start..self.gap.start].concat())
    }

    pub fn old_text(&self) -> String {
        self.lines[self.function.lines.clone()].concat()
    }

    pub fn old_body(&self) -> String {
        self.lines[self.function.body.clone()].concat()
    }

    pub fn reader(&self) -> Reader {
        Reader { depth: depth(self.lines[self.function.lines.start]), one_line: self.gap.end < self.function.body.end }
    }

    /// The function with `filling` in its gap.
    pub fn new_text(&self, filling: &str) -> String {
        let lines = &self.function.lines;
        [&self.lines[lines.start..self.gap.start], &[filling], &self.lines[self.gap.end..lines.end]].concat().concat()
    }

    pub fn new_file(&self, new_text: &str) -> String {
        let lines = &self.function.lines;
        [&self.lines[..lines.start], &[new_text], &self.lines[lines.end..]].concat().concat()
    }
}

/// Takes the lines for a gap from a reply.
#[derive(Clone, Copy)]
pub(crate) struct Reader {
    /// The indentation of the function's head. A line that is no deeper lies outside its body.
    depth: usize,
    one_line: bool,
}

impl Reader {
    /// `None` until the reply has gone past them.
    pub fn filling(self, reply: &str) -> Option<String> {
        // What comes before the first line break goes on with the last line that the model was given.
        let lines: Vec<&str> = reply.split_once('\n')?.1.split_inclusive('\n').collect();
        let is_outside = |line: &&str| {
            !line.trim().is_empty() && (depth(line) <= self.depth || line.trim_start().starts_with("```"))
        };
        let is_code = |line: &&str| line.ends_with('\n') && !line.trim().is_empty() && !is_comment(line);
        let end = lines.iter().position(is_outside);
        match lines[..end.unwrap_or(lines.len())].iter().copied().find(is_code) {
            Some(line) if self.one_line => Some(line.into()),
            Some(_) => Some(format!("{}\n", lines[..end?].concat().trim_end())),
            None => end.map(|_| String::new()),
        }
    }
}

fn depth(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn is_comment(line: &str) -> bool {
    ["# ", "//"].iter().any(|mark| line.trim_start().starts_with(mark))
}

/// The same for two texts that differ only in comments and blank lines.
pub(crate) fn gist(code: &str) -> String {
    let lines = code.lines().map(str::trim_end).filter(|line| !line.is_empty() && !is_comment(line));
    capstan_text::digest(lines.collect::<Vec<_>>().join("\n").as_bytes())
}
