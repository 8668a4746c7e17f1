//! Parses source files, and reports the syntax errors that a change brought.

mod indentation;
pub mod tokens;

use std::borrow::Cow;
use std::collections::HashSet;

use tree_sitter::{Node, Parser, Tree};

use crate::{Change, paths};

/// Larger files are generated or data, and are not parsed.
pub const MAX_BYTES: usize = 2 << 20;
/// A grammar scans all the remaining text for each `/*` that is never closed. So it gets the text in pieces, and only
/// this many. Python's scans a block of comments for each line of it, and has enough for a thousand lines.
const MAX_PIECES: usize = 1 << 18;
const PIECE: usize = 256;
const MAX_ERRORS_PER_FILE: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    /// JavaScript and TypeScript, whose grammars share their node names.
    Script,
    Go,
    Java,
}

pub fn parse(path: &str, text: &str) -> Option<(Language, Tree)> {
    let (language, grammar) = match paths::extension(path).as_str() {
        _ if text.len() > MAX_BYTES => return None,
        "rs" => (Language::Rust, tree_sitter_rust::LANGUAGE),
        "py" | "pyi" => (Language::Python, tree_sitter_python::LANGUAGE),
        "js" | "jsx" | "mjs" | "cjs" => (Language::Script, tree_sitter_javascript::LANGUAGE),
        "ts" | "mts" | "cts" => (Language::Script, tree_sitter_typescript::LANGUAGE_TYPESCRIPT),
        "tsx" => (Language::Script, tree_sitter_typescript::LANGUAGE_TSX),
        "go" => (Language::Go, tree_sitter_go::LANGUAGE),
        "java" => (Language::Java, tree_sitter_java::LANGUAGE),
        _ => return None,
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).ok()?;
    // Go's grammar wants a line break after the last declaration.
    let text = if text.ends_with('\n') { Cow::Borrowed(text) } else { Cow::Owned(format!("{text}\n")) };
    let mut pieces = 0;
    let mut piece = |at: usize, _| {
        pieces += 1;
        text.as_bytes().get(at..text.len().min(at + PIECE)).filter(|_| pieces <= MAX_PIECES).unwrap_or_default()
    };
    let tree = parser.parse_with_options(&mut piece, None, None)?;
    (pieces <= MAX_PIECES).then_some((language, tree))
}

/// Visits `root` and its descendants in order, without recursion. `enter` says whether to visit a node's children.
///
/// It gets the kind of the node's parent, or `""` for `root`, because `Node::parent` searches from the top of the tree.
pub fn visit<'t>(root: Node<'t>, mut enter: impl FnMut(Node<'t>, &'t str) -> bool) {
    let (mut cursor, mut above) = (root.walk(), Vec::new());
    loop {
        let node = cursor.node();
        if enter(node, above.last().copied().unwrap_or_default()) && cursor.goto_first_child() {
            above.push(node.kind());
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
            above.pop();
        }
    }
}

/// The named children of `node`, without comments.
pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra() || child.is_error()).collect()
}

struct Fault {
    /// Counted from 0.
    row: usize,
    message: String,
}

/// Each is "path:line: message". Grammars lag behind their languages, so a file counts only if it has more errors than
/// it had.
pub fn syntax_errors(changed: &[Change<'_>]) -> Vec<String> {
    let moved: HashSet<_> =
        changed.iter().filter(|change| change.after.is_none()).filter_map(|change| change.before).collect();
    let mut errors = Vec::new();
    // Test inputs are often broken on purpose.
    for change in changed.iter().filter(|change| !paths::has_folder(change.path, paths::FIXTURE_FOLDERS)) {
        let Some(after) = change.after.filter(|after| !moved.contains(after)).and_then(crate::text) else { continue };
        let new = faults(change.path, &after);
        if new.is_empty() {
            continue;
        }
        let before = change.before.and_then(crate::text).unwrap_or_default();
        let old = faults(change.path, &before);
        if new.len() <= old.len() {
            continue;
        }
        let (old_lines, new_lines): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
        let known: HashSet<_> = old.iter().map(|fault| old_lines.get(fault.row)).collect();
        let brought = new.iter().filter(|fault| !known.contains(&new_lines.get(fault.row))).take(MAX_ERRORS_PER_FILE);
        errors.extend(brought.map(|fault| format!("{}:{}: {}", change.path, fault.row + 1, fault.message)));
    }
    errors
}

fn faults(path: &str, text: &str) -> Vec<Fault> {
    match paths::extension(path).as_str() {
        _ if text.trim().is_empty() || text.len() > MAX_BYTES => Vec::new(),
        "json" => json_fault(path, text).into_iter().collect(),
        "toml" => toml_fault(text).into_iter().collect(),
        // The grammars know too little of Flow, and of the types that declaration files use.
        "js" | "jsx" if text.contains("@flow") => Vec::new(),
        "ts" | "mts" | "cts" if paths::stem(path).ends_with(".d") => Vec::new(),
        _ => match parse(path, text) {
            Some((_, tree)) if tree.root_node().has_error() => grammar_faults(tree.root_node(), text),
            Some((Language::Python, tree)) => indentation::faults(tree.root_node(), text),
            _ => Vec::new(),
        },
    }
}

fn json_fault(path: &str, text: &str) -> Option<Fault> {
    let allows_comments = paths::name_has(path, "tsconfig jsconfig devcontainer deno biome turbo settings")
        || path.split('/').any(|part| part.starts_with('.'));
    if allows_comments {
        // JSON with comments and trailing commas is a JavaScript expression.
        let wrapped = format!("({text}\n)");
        return grammar_faults(parse(".js", &wrapped)?.1.root_node(), &wrapped).into_iter().next();
    }
    let error = serde_json::from_str::<serde::de::IgnoredAny>(text).err()?;
    let message = error.to_string().split(" at line ").next()?.to_owned();
    Some(Fault { row: error.line().saturating_sub(1), message })
}

fn toml_fault(text: &str) -> Option<Fault> {
    let error = text.parse::<toml::Table>().err()?;
    let row = text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&byte| byte == b'\n').count();
    Some(Fault { row, message: error.message().replace('\n', "; ") })
}

fn grammar_faults(root: Node<'_>, text: &str) -> Vec<Fault> {
    let mut faults = Vec::new();
    visit(root, |node, _| {
        // The innermost error is nearest to the cause.
        let is_cause = node.has_error() && !node.children(&mut node.walk()).any(|child| child.has_error());
        if is_cause {
            let rest = text.get(node.start_byte()..).unwrap_or_default();
            let near = rest[..rest.floor_char_boundary(60)].lines().next().unwrap_or_default().trim();
            let message = match node.is_missing() {
                true => format!("missing `{}`", node.kind()),
                false => format!("syntax error near `{near}`"),
            };
            faults.push(Fault { row: node.start_position().row, message });
        }
        node.has_error() && !is_cause
    });
    faults
}
