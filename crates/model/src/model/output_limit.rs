//! Finds an output limit that a server accepts, after it has refused a request for its limit.

/// With less than this, a shorter prompt helps more than a shorter reply.
const SMALLEST: usize = 1_024;

const NAMES: [&str; 7] = [
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "max_new_tokens",
    "maxoutputtokens",
    "maximum tokens you requested",
    "output tokens must be reduced",
];

/// Half of the limit that was `sent`, if the server's words blame it.
pub(crate) fn halved(why: &str, sent: usize) -> Option<usize> {
    Some(sent / 2).filter(|half| *half >= SMALLEST && blames(why))
}

/// The highest number below `sent` in words that blame it, else half.
pub(crate) fn named(why: &str, sent: usize) -> Option<usize> {
    let numbers = why.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    numbers.filter(|limit| (SMALLEST..sent).contains(limit) && blames(why)).max().or_else(|| halved(why, sent))
}

fn blames(why: &str) -> bool {
    let why = why.to_lowercase();
    NAMES.iter().any(|name| why.contains(name)) && !why.contains("unsupported parameter")
}
