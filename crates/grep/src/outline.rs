//! Shortens a list of files to a token limit by folding deep folders into counts.

use std::fmt::Write;

use capstan_text::tokens;

const DEEPEST: usize = 8;

/// `files` must be sorted.
pub fn outline(files: &[String], max_tokens: usize) -> String {
    for depth in std::iter::once(usize::MAX).chain((1..=DEEPEST).rev()) {
        if let (text, 0) = fitting(groups(files, depth), files.len(), max_tokens) {
            return text;
        }
    }
    // Too wide even at the top: the first folder of several lines is the most useful level, folders first.
    let shared = files.first().zip(files.last()).map_or(0, |(first, last)| {
        first.split('/').zip(last.split('/')).take_while(|(left, right)| left == right).count()
    });
    let (folders, plain): (Vec<_>, Vec<_>) = groups(files, shared + 1).partition(|(name, _)| name.ends_with('/'));
    let last_line = |left| format!("({left} more files)\n");
    let Some(room) = max_tokens.checked_sub(tokens::estimate(&last_line(files.len()))) else { return String::new() };
    match fitting(folders.into_iter().chain(plain), files.len(), room) {
        (text, 0) => text,
        (text, left) => text + &last_line(left),
    }
}

/// Each file, or its folder at `depth` with the number of files below it.
fn groups(files: &[String], depth: usize) -> impl Iterator<Item = (&str, usize)> {
    let mut rest = files;
    std::iter::from_fn(move || {
        let first = rest.first()?;
        let folder = first.match_indices('/').nth(depth - 1).map(|(at, _)| &first[..=at]);
        let count = folder.map_or(1, |folder| rest.partition_point(|path| path.starts_with(folder)));
        rest = &rest[count..];
        Some((folder.filter(|_| count > 1).unwrap_or(first), count))
    })
}

/// The lines that fit, and how many of `total` files they leave out.
fn fitting<'a>(groups: impl Iterator<Item = (&'a str, usize)>, total: usize, max_tokens: usize) -> (String, usize) {
    let (mut text, mut left, mut spent) = (String::new(), total, 0);
    for (name, count) in groups {
        let start = text.len();
        let _ = if count > 1 { writeln!(text, "{name} ({count} files)") } else { writeln!(text, "{name}") };
        spent += tokens::estimate(&text[start..]);
        if spent > max_tokens {
            text.truncate(start);
            break;
        }
        left -= count;
    }
    (text, left)
}
