//! Finds the indentation errors that the Python grammar accepts.

use tree_sitter::Node;

use super::{Fault, children, visit};

pub fn faults(root: Node<'_>, text: &str) -> Vec<Fault> {
    // The blanks before a node, if it is the first thing on its logical line.
    let indent = |node: Node<'_>| {
        let start = node.start_byte().checked_sub(node.start_position().column)?;
        let blanks = text.get(start..node.start_byte())?;
        let is_first = blanks.bytes().all(|byte| byte == b' ' || byte == b'\t');
        (is_first && !text.get(..start)?.ends_with("\\\n")).then_some(blanks)
    };
    let mut faults = Vec::new();
    let mut report = |node: Node<'_>, message: &str| {
        faults.push(Fault { row: node.start_position().row, message: message.to_owned() });
    };
    visit(root, |node, _| {
        let parts = children(node);
        let aligned = |part: &&Node<'_>| match node.kind() {
            "module" | "block" | "decorated_definition" => true,
            _ => matches!(part.kind(), "elif_clause" | "else_clause" | "except_clause" | "finally_clause"),
        };
        let expected = match node.kind() {
            "module" => Some(""),
            "block" => parts.first().copied().and_then(indent),
            _ if parts.iter().any(|part| aligned(&part)) => indent(node),
            _ => None,
        };
        let strays = |part: &&Node<'_>| expected.zip(indent(**part)).is_some_and(|(wanted, found)| wanted != found);
        if let Some(stray) = parts.iter().filter(aligned).find(strays) {
            report(*stray, "the indentation does not match the lines before it");
        }
        if parts.iter().any(|part| part.kind() == "block" && children(*part).is_empty()) {
            report(node, "expected an indented block");
        }
        true
    });
    faults
}
