//! Finds a file's functions, and where the body of each lies.

use std::ops::Range;
use std::time::{Duration, Instant};

use tree_sitter::Node;

use crate::{grammar, outline};

const PARSE_TIME: Duration = Duration::from_secs(1);

/// Lines count from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: String,
    /// Its place among the file's functions of that name.
    pub place: usize,
    pub lines: Range<usize>,
    /// The statements: without the head, a docstring or a closing brace.
    pub body: Range<usize>,
}

/// The named functions and methods whose bodies have lines of their own, but none that is inside another.
pub fn functions(path: &str, text: &str) -> Vec<Function> {
    let Some(tree) = grammar::parse(path, text, Some(Instant::now() + PARSE_TIME)) else { return Vec::new() };
    let lines: Vec<&str> = outline::lines(text).collect();
    let (mut found, mut open) = (Vec::<Function>::new(), vec![tree.root_node()]);
    while let Some(node) = open.pop() {
        match function(node, text, &lines) {
            Some(function) => {
                let place = found.iter().rfind(|it| it.name == function.name).map_or(0, |it| it.place + 1);
                found.push(Function { place, ..function });
            }
            None => open.extend(node.named_children(&mut node.walk()).collect::<Vec<_>>().into_iter().rev()),
        }
    }
    found
}

fn function(node: Node, text: &str, lines: &[&str]) -> Option<Function> {
    let block = node.child_by_field_name("body").filter(|_| grammar::is_function(node))?;
    let (first, end) = (node.start_position().row, node.end_position());
    let last = end.row - usize::from(end.column == 0);
    let name = match node.child_by_field_name("name") {
        Some(name) => &text[name.byte_range()],
        None => lines.get(first).and_then(|head| Some(&head[outline::defined_name(head)?]))?,
    };
    let body = if text[block.byte_range()].starts_with('{') && block.child(0)?.kind() == "{" {
        block.start_position().row + 1..last
    } else {
        let opening = block.named_child(0).filter(|_| block.kind() == "block")?;
        let is_docstring = opening.kind() == "string" || opening.named_child(0).is_some_and(|it| it.kind() == "string");
        let head_end = block.prev_sibling()?.end_position().row;
        1 + if is_docstring && opening.kind() != "return_statement" { opening.end_position().row } else { head_end }
            ..last + 1
    };
    (!body.is_empty() && last < lines.len()).then(|| Function {
        name: name.into(),
        place: 0,
        lines: first..last + 1,
        body,
    })
}
