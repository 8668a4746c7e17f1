//! Tells from a syntax tree where text can be cut, and whether a name is being defined, used, or only mentioned.
//!
//! The grammars name their nodes alike, so one set of rules serves all. Compiling a query for each would take longer
//! than most searches.

use std::ops::{ControlFlow, Range};
use std::time::Instant;

use capstan_grep::threads::is_past;
use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser, Tree};

use crate::kinds::{self, among};

const FUNCTIONS: &str = "function_definition function_declaration function_expression arrow_function func_literal \
                         method_declaration method_definition constructor_declaration lambda_expression";
const OTHER_DEFINITIONS: &str = "enum_variant enumerator enum_constant enum_assignment preproc_def preproc_function_def \
                                 method_elem type_spec type_alias internal_module local_function_statement class \
                                 function_expression";
/// How far up the tree a rule looks. Each step up costs a walk down from the root.
const MOST_ANCESTORS: usize = 12;

fn language(path: &str) -> Option<Language> {
    let language = match &*kinds::extension(path) {
        "rs" => tree_sitter_rust::LANGUAGE,
        "py" | "pyi" => tree_sitter_python::LANGUAGE,
        "js" | "jsx" | "mjs" | "cjs" => tree_sitter_javascript::LANGUAGE,
        "ts" | "mts" | "cts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        "tsx" => tree_sitter_typescript::LANGUAGE_TSX,
        "go" => tree_sitter_go::LANGUAGE,
        "java" => tree_sitter_java::LANGUAGE,
        "c" => tree_sitter_c::LANGUAGE,
        // A header may be either, and the grammar of C++ reads both.
        "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => tree_sitter_cpp::LANGUAGE,
        "cs" => tree_sitter_c_sharp::LANGUAGE,
        _ => return None,
    };
    Some(language.into())
}

/// `None` for a language with no grammar here, or if the time runs out.
pub fn parse(path: &str, text: &str, deadline: Option<Instant>) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&language(path)?).ok()?;
    let mut go_on = |_: &ParseState| if is_past(deadline) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let options = ParseOptions::new().progress_callback(&mut go_on);
    parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
}

/// For each of the first `lines`, how many constructs start above it and go on into it.
pub fn open_above(tree: &Tree, lines: usize) -> Vec<usize> {
    let (mut steps, mut cursor) = (vec![0_isize; lines + 1], tree.walk());
    'nodes: loop {
        let node = cursor.node();
        let (first, end) = (node.start_position().row, node.end_position());
        let last = end.row.saturating_sub(usize::from(end.column == 0)).min(lines.saturating_sub(1));
        // A bare list of statements starts with its first, which would then seem less deep than the others.
        if first < last && cursor.depth() > 0 && !matches!(node.kind(), "block" | "statement_list" | "ERROR") {
            steps[first + 1] += 1;
            steps[last + 1] -= 1;
        }
        if first < last && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                break 'nodes;
            }
        }
    }
    let open = steps.into_iter().scan(0_isize, |open, step| {
        *open += step;
        Some(open.unsigned_abs())
    });
    open.collect()
}

/// Whether the name at `range` is being defined; `None` where it is not code.
pub fn is_definition(tree: &Tree, range: Range<usize>) -> Option<bool> {
    let node = tree.root_node().descendant_for_byte_range(range.start, range.end)?;
    let is_text = ["comment", "string", "jsx_text"].iter().any(|kind| node.kind().contains(kind));
    (!is_text).then(|| node.parent().is_some_and(|parent| defines(node, parent)))
}

fn is_field(node: Node, parent: Node, field: &str) -> bool {
    parent.children_by_field_name(field, &mut parent.walk()).any(|child| child == node)
}

fn ancestors(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(node.parent(), Node::parent).take(MOST_ANCESTORS)
}

pub fn is_function(node: Node) -> bool {
    node.kind() == "function_item" || among(FUNCTIONS, node.kind())
}

fn is_local(node: Node) -> bool {
    ancestors(node).any(|it| among(FUNCTIONS, it.kind()))
}

fn holds_function(node: Node, field: &str) -> bool {
    node.child_by_field_name(field).is_some_and(|value| among(FUNCTIONS, value.kind()))
}

fn defines(node: Node, parent: Node) -> bool {
    let named = is_field(node, parent, "name");
    match parent.kind() {
        "variable_declarator" | "var_spec" | "const_spec" => {
            named && (!is_local(parent) || holds_function(parent, "value"))
        }
        "assignment" => is_field(node, parent, "left") && !is_local(parent),
        "field_definition" => is_field(node, parent, "property"),
        "pair" => is_field(node, parent, "key") && holds_function(parent, "value"),
        "member_expression" => {
            let assigns = |it: Node| is_field(parent, it, "left") && holds_function(it, "right");
            is_field(node, parent, "property") && parent.parent().is_some_and(assigns)
        }
        kind if kind.contains("parameter") => false,
        kind if kind.ends_with("_specifier") => named && parent.child_by_field_name("body").is_some(),
        kind if named && kind != "qualified_identifier" => {
            ["_item", "_definition", "_declaration", "_signature"].iter().any(|ending| kind.ends_with(ending))
                || among(OTHER_DEFINITIONS, kind)
        }
        _ => declares(node, parent),
    }
}

/// In C and C++ the name is at the bottom of a chain of declarators. A prototype is no definition.
fn declares(mut node: Node, parent: Node) -> bool {
    for above in ancestors(node) {
        let wraps = among("reference_declarator parenthesized_declarator", above.kind())
            || above.kind() == "qualified_identifier" && is_field(node, above, "name");
        if !wraps && !is_field(node, above, "declarator") {
            return false;
        }
        match above.kind() {
            "function_definition" | "type_definition" => return true,
            "declaration" | "field_declaration" => return parent.kind() != "function_declarator" && !is_local(above),
            _ => node = above,
        }
    }
    false
}
