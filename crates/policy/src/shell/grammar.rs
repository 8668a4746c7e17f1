//! Runs tree-sitter's bash grammar, and checks the text where it is known to differ from bash.

use tree_sitter::{Parser, Tree};

/// The grammar's time grows with the square of their number.
const MAX_HEREDOCS_IN_A_LINE: usize = 64;
/// After some syntax errors the grammar scans all the remaining text for each word, and in a here-document the whole
/// line for each expansion. So it gets the text in pieces, and only this many times over.
const MAX_PASSES: usize = 64;
const PIECE: usize = 256;

pub fn parse(source: &str) -> Option<Tree> {
    if source.lines().any(|line| line.matches("<<").count() > MAX_HEREDOCS_IN_A_LINE) {
        return None;
    }
    // The grammar's scanner hands code points to C's `isdigit`, which reads out of bounds past 255. Bash gives no
    // meaning to any of them, so an ordinary character stands in for each byte.
    let ascii: Vec<u8> = source.bytes().map(|byte| if byte.is_ascii() { byte } else { b'%' }).collect();
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut pieces_left = MAX_PASSES * (ascii.len() / PIECE + 16);
    let mut piece = |at: usize, _| {
        pieces_left = pieces_left.saturating_sub(1);
        ascii.get(at..ascii.len().min(at + PIECE)).filter(|_| pieces_left > 0).unwrap_or_default()
    };
    let tree = parser.parse_with_options(&mut piece, None, None);
    tree.filter(|_| pieces_left > 0)
}

/// The grammar also skips `\r`, `\ ` and a line continuation inside a word, which bash does not.
pub fn is_blank(gap: &str) -> bool {
    let joined = gap.replace("\\\n", "");
    joined.chars().all(|c| " \t\n".contains(c)) && joined.is_empty() == gap.is_empty()
}

/// Bash ends backticks at the next one, whatever the quotes, and reads their text twice.
pub fn is_plain_substitution(text: &str) -> bool {
    match text.strip_prefix('`').and_then(|text| text.strip_suffix('`')) {
        Some(inner) => !inner.contains(['`', '\\']),
        None => text.starts_with("$(") && !text.starts_with("$(("),
    }
}

/// Whether an expansion can neither run a command nor set a variable. Arithmetic on a variable can do both.
pub fn is_inert(text: &str) -> bool {
    let text = text.trim_start();
    let inside = |open, close| text.strip_prefix(open).and_then(|rest: &str| rest.strip_suffix(close));
    let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if let Some(sum) = inside("$((", "))") {
        sum.chars().all(|c| c.is_ascii_digit() || " +-*/%()".contains(c))
    } else if let Some(body) = inside("${", "}") {
        let rest = body.trim_start_matches('#').trim_start_matches(in_name);
        let known = rest.is_empty() || [":-", ":+", "-", "#", "%", "/"].iter().any(|start| rest.starts_with(start));
        known && rest.chars().all(|c| in_name(c) || ":-+#%/.*, ".contains(c))
    } else if let Some(body) = inside("$'", "'") {
        !body.replace("\\\\", "").replace("\\'", "").ends_with('\\') && !body.contains('\'')
    } else {
        text.strip_prefix('$')
            .is_some_and(|name| name.chars().all(in_name) || (name.len() == 1 && "?#@*!$-".contains(name)))
    }
}
