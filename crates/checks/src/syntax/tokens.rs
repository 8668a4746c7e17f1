//! Reduces code to the tokens that formatters leave alone, so that two versions can be compared.

use tree_sitter::Node;

use super::{parse, visit};
use crate::pattern;

/// The tokens of `root`. Where `cut` says so, a node is left out; it is told the parent's kind, and how many
/// tokens came before.
pub fn of_node<'t>(root: Node<'t>, text: &str, mut cut: impl FnMut(Node<'t>, &'t str, usize) -> bool) -> Vec<String> {
    let mut tokens: Vec<String> = Vec::new();
    // Where the brackets, commas and quotes are that formatters add and remove.
    let mut optional = std::collections::HashSet::new();
    visit(root, |node, parent| {
        let source = text.get(node.byte_range()).unwrap_or_default();
        match node.kind() {
            kind if kind.ends_with("comment") || kind == "line_continuation" || cut(node, parent, tokens.len()) => {}
            "string" | "string_literal" | "interpreted_string_literal" | "raw_string_literal" | "template_string"
                if node.is_named() =>
            {
                let is_key = optional.contains(&node.start_byte());
                tokens.push(if is_key { source.trim_matches(['"', '\'']).to_owned() } else { string(source) });
            }
            "parenthesized_expression" | "formal_parameters" => {
                optional.extend([node.start_byte(), node.end_byte().saturating_sub(1)]);
                return true;
            }
            "block" if is_wrapped_expression(node, parent) => {
                optional.extend([node.start_byte(), node.end_byte().saturating_sub(1)]);
                return true;
            }
            "pair" | "match_arm" => {
                let last = source.ends_with(',').then(|| node.end_byte() - 1);
                optional.extend(if node.kind() == "pair" && source.starts_with(['"', '\'']) {
                    Some(node.start_byte())
                } else {
                    last
                });
                return true;
            }
            _ if node.child_count() > 0 => return true,
            "(" | ")" | "{" | "}" | "," if optional.contains(&node.start_byte()) => {}
            "integer" | "float" | "number" => tokens.push(source.to_ascii_lowercase()),
            _ if source.trim().is_empty() || source == ";" => {}
            _ => {
                if matches!(source, ")" | "]" | "}") {
                    tokens.pop_if(|last| last == ",");
                }
                tokens.push(source.to_owned());
            }
        }
        false
    });
    tokens
}

/// One spelling for a string, whichever quotes it has. It always starts with `"`.
fn string(source: &str) -> String {
    let (prefix, quoted) = source.split_at(source.find(['"', '\'', '`']).unwrap_or(0));
    let width = if quoted.len() >= 6 && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''")) { 3 } else { 1 };
    let content = quoted.get(width..quoted.len().saturating_sub(width)).unwrap_or(quoted);
    let escape = |found: &regex::Captures<'_>| match &found[0] {
        "\\'" | "\\\"" => found[0][1..].to_owned(),
        other => other.to_ascii_lowercase(),
    };
    let content = pattern!(r#"\\(?:['"\\]|[ux][0-9A-Fa-f]{2,4})"#).replace_all(content, escape);
    format!("\"{content}\"{}", prefix.to_ascii_lowercase().replace('u', ""))
}

/// Whether this block is one that rustfmt puts around a long closure body or match arm.
pub fn is_wrapped_expression(block: Node<'_>, parent: &str) -> bool {
    let is_expression = |only: Node<'_>| !only.kind().ends_with("statement") && only.kind() != "let_declaration";
    block.named_child_count() == 1
        && block.named_child(0).is_some_and(is_expression)
        && matches!(parent, "closure_expression" | "match_arm")
}

/// The tokens of a whole file, in any language. Without a grammar, only comments on lines of their own are dropped.
pub fn of_file(path: &str, text: &str) -> Vec<String> {
    if let Some((_, tree)) = parse(path, text) {
        return of_node(tree.root_node(), text, |node, _, _| is_docstring(node));
    }
    let comment = pattern!(r"^[ \t]*(?:#(?:$|[ #])|//|/\*.*\*/$|;)");
    let words = pattern!(r"[0-9A-Za-z_]+|[^ \t]");
    let lines = text.lines().filter(|line| !comment.is_match(line));
    lines.flat_map(|line| words.find_iter(line)).map(|word| word.as_str().to_owned()).collect()
}

pub fn is_docstring(node: Node<'_>) -> bool {
    node.kind() == "expression_statement" && node.named_child(0).is_some_and(|only| only.kind() == "string")
}

/// Whether `new` is `old` with nothing but insertions.
pub fn only_adds<T: PartialEq>(old: &[T], new: &[T]) -> bool {
    let mut new = new.iter();
    old.iter().all(|wanted| new.any(|token| token == wanted))
}
