//! Walks tree-sitter's bash syntax tree.
//!
//! That grammar is made for editors, and reads some text differently from bash. So every byte between its nodes, every
//! word and every here-document is checked again, and a disagreement is a doubt.

use std::collections::HashMap;
use std::slice::SliceIndex;

use tree_sitter::Node;

use super::grammar::{is_blank, is_inert, is_plain_substitution, parse};
use super::{Script, Shape, Word, wrappers};

const EXPANSIONS: [&str; 6] = [
    "simple_expansion",
    "expansion",
    "arithmetic_expansion",
    "command_substitution",
    "process_substitution",
    "ansi_c_string",
];

pub fn read(script: &mut Script, source: &str, depth: usize) {
    let Some(tree) = parse(source) else { return script.doubt(source) };
    let root = tree.root_node();
    let outside = [slice(source, ..root.start_byte()), slice(source, root.end_byte()..)];
    if root.has_error() || source.contains('\0') || !outside.into_iter().all(is_blank) {
        script.doubt(source);
    }
    // A long `a && b && …` is a deep tree, so the walk keeps its own stack.
    let mut walk = Walk { script, source, depth, found: Vec::new(), strays: HashMap::new() };
    let mut stack = vec![(root, depth)];
    while let Some((node, depth)) = stack.pop() {
        if !walk.script.too_deep(depth) {
            walk.depth = depth;
            walk.visit(node);
            stack.extend(walk.found.drain(..).rev().map(|node| (node, walk.depth)));
        }
    }
}

struct Walk<'a> {
    script: &'a mut Script,
    source: &'a str,
    depth: usize,
    /// Nodes inside the current one that still need a visit.
    found: Vec<Node<'a>>,
    /// Arguments that follow a redirection, by their command. The grammar gives them to the redirection.
    strays: HashMap<usize, Vec<Node<'a>>>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, node: Node<'a>) {
        let text = self.text(node);
        let understood = match node.kind() {
            "program" | "list" | "pipeline" | "negated_command" | "do_group" | "elif_clause" | "else_clause" => {
                self.block(node, 0)
            }
            "subshell" | "compound_statement" => self.block(node, 1) && !text.starts_with("(("),
            "if_statement" | "while_statement" | "process_substitution" => self.block(node, 1),
            "command_substitution" => self.block(node, 1) && is_plain_substitution(text.trim_start()),
            "for_statement" => self.for_loop(node),
            "command" | "declaration_command" | "unset_command" => self.command(node),
            "variable_assignments" => self.block(node, 0),
            "variable_assignment" => self.assignment(node),
            "redirected_statement" => self.redirected(node),
            "test_command" => self.test(node),
            "comment" => {
                slice(self.source, ..node.start_byte()).chars().next_back().is_none_or(|c| " \t\n;".contains(c))
            }
            "simple_expansion" | "expansion" | "arithmetic_expansion" | "ansi_c_string" if is_inert(text) => true,
            _ => {
                // Deny rules still see the commands inside.
                self.block(node, 0);
                false
            }
        };
        if !understood {
            self.script.doubt(text);
        }
    }

    fn text(&self, node: Node<'_>) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    fn block(&mut self, node: Node<'a>, levels: usize) -> bool {
        self.depth += levels;
        self.found.extend(children(node).into_iter().filter(Node::is_named));
        self.gaps(node).into_iter().all(is_blank)
    }

    /// The text before, between and after the children.
    fn gaps(&self, node: Node<'_>) -> Vec<&'a str> {
        let inner = children(node).into_iter().flat_map(|child| [child.start_byte(), child.end_byte()]);
        let edges: Vec<_> = [node.start_byte()].into_iter().chain(inner).chain([node.end_byte()]).collect();
        edges.chunks(2).map(|gap| slice(self.source, gap[0]..gap[1])).collect()
    }

    fn is_one_line(&self, node: Node<'_>) -> bool {
        self.gaps(node).into_iter().all(|gap| is_blank(gap) && !gap.replace("\\\n", "").contains('\n'))
    }

    fn word(&mut self, node: Node<'a>) -> Word {
        let (mut holes, mut stack) = (Vec::new(), vec![node]);
        while let Some(inner) = stack.pop() {
            if EXPANSIONS.contains(&inner.kind()) {
                let end = inner.end_byte() - node.start_byte();
                holes.push(end - self.text(inner).trim_start().len()..end);
                self.found.push(inner);
            } else {
                stack.extend(children(inner).into_iter().rev());
            }
        }
        let (text, after) = (self.text(node), slice(self.source, node.end_byte()..));
        let goes_on = after.starts_with(|c| !" \t\n;&|<>)`".contains(c)) || after.starts_with("<(");
        // `{name}>file` sets a variable.
        let opens_file = text.starts_with('{') && after.starts_with(['<', '>']);
        match Word::read(text, &holes) {
            Some((word, "")) if !goes_on && !opens_file && !text.starts_with('#') => word,
            _ => {
                self.script.doubt(text);
                Word::unknown(text, Shape::Any)
            }
        }
    }

    fn command(&mut self, node: Node<'a>) -> bool {
        let (mut variables, mut words) = (Vec::new(), Vec::new());
        for child in children(node) {
            match child.kind() {
                "variable_assignment" if words.is_empty() => variables.push(self.word(child)),
                "file_redirect" | "herestring_redirect" => words.extend(self.redirect(child)),
                "subshell" => {
                    self.script.doubt(self.text(node));
                    self.found.push(child);
                }
                _ => words.push(child),
            }
        }
        words.extend(self.strays.remove(&node.id()).unwrap_or_default());
        words.sort_by_key(Node::start_byte);
        let words = words.into_iter().map(|word| self.word(word)).collect();
        wrappers::add(self.script, variables, words, self.depth);
        self.is_one_line(node)
    }

    fn assignment(&mut self, node: Node<'a>) -> bool {
        let word = self.word(node);
        self.assign(word);
        true
    }

    /// A variable of the script's own reaches no program. One in capitals may be exported already, like `PATH`.
    fn assign(&mut self, word: Word) {
        if !word.text.split_once('=').is_some_and(|(name, _)| super::programs::is_local_name(name)) {
            wrappers::add(self.script, vec![word], Vec::new(), self.depth);
        }
    }

    fn for_loop(&mut self, node: Node<'a>) -> bool {
        self.depth += 1;
        for child in children(node).into_iter().filter(Node::is_named) {
            match child.kind() {
                "variable_name" => self.assign(Word::unknown(&format!("{}=…", self.text(child)), Shape::One)),
                "do_group" | "comment" => self.found.push(child),
                _ => drop(self.word(child)),
            }
        }
        self.gaps(node).into_iter().all(is_blank)
    }

    fn redirected(&mut self, node: Node<'a>) -> bool {
        let body = node.child_by_field_name("body");
        self.found.extend(body);
        let redirects = children(node).into_iter().filter(|child| Some(*child) != body);
        let strays: Vec<_> = redirects.flat_map(|redirect| self.redirect(redirect)).collect();
        if !strays.is_empty() {
            let Some(command) = body.and_then(last_command) else { return false };
            self.strays.entry(command.id()).or_default().extend(strays);
        }
        self.is_one_line(node)
    }

    /// Returns the arguments that follow the redirection.
    fn redirect(&mut self, node: Node<'a>) -> Vec<Node<'a>> {
        if node.kind() == "heredoc_redirect" {
            return self.heredoc(node);
        }
        let mut rest = children(node).into_iter().skip_while(|child| child.kind() == "file_descriptor");
        let operator = rest.next().map_or("", |operator| operator.kind());
        let target = if operator.ends_with('-') { None } else { rest.next().map(|target| self.word(target)) };
        let socket =
            |path: &Word| ["/dev/tcp/", "/dev/udp/"].iter().any(|s| path.may_become(s) || path.text.starts_with(s));
        let understood = match (operator, target) {
            ("<&-" | ">&-" | "<<<", _) => true,
            ("<", Some(source)) => !socket(&source) || source.text.starts_with("<("),
            ("<&" | ">&", Some(target)) if target.text.parse::<u8>().is_ok() => true,
            (">" | ">>" | ">|" | "&>" | "&>>" | ">&", Some(target)) => {
                let discarded = matches!(target.literal(), Some("/dev/null" | "/dev/stdout" | "/dev/stderr"));
                self.script.writes.extend((!discarded).then_some(target));
                true
            }
            _ => false,
        };
        if !understood || !self.is_one_line(node) {
            self.script.doubt(self.text(node));
        }
        rest.collect()
    }

    fn heredoc(&mut self, node: Node<'a>) -> Vec<Node<'a>> {
        let (mut strays, mut start, mut opening_end) = (Vec::new(), "", node.start_byte());
        let mut understood = self.gaps(node).into_iter().all(is_blank);
        let arguments: Vec<_> = node.children_by_field_name("argument", &mut node.walk()).collect();
        let mut arguments = arguments.into_iter().peekable();
        for child in children(node) {
            match child.kind() {
                "heredoc_start" => start = self.text(child),
                "heredoc_body" => understood &= start.contains(['\'', '"', '\\']) || self.expanding_body(child),
                "heredoc_end" => understood &= self.ends_as_in_bash(node, start, opening_end, child),
                "file_redirect" | "herestring_redirect" => strays.extend(self.redirect(child)),
                _ if arguments.next_if_eq(&child).is_some() => strays.push(child),
                kind if child.is_named() && kind != "file_descriptor" => self.found.push(child),
                _ => {}
            }
            if child.kind() != "heredoc_body" {
                opening_end = child.end_byte();
            }
        }
        if !understood {
            self.script.doubt(self.text(node));
        }
        strays
    }

    fn expanding_body(&mut self, body: Node<'a>) -> bool {
        let (holes, content): (Vec<_>, _) = children(body).into_iter().partition(|c| EXPANSIONS.contains(&c.kind()));
        self.found.extend(holes);
        let mut plain = self.gaps(body).into_iter().chain(content.into_iter().map(|child| self.text(child)));
        plain.all(|text| {
            !text.ends_with(['$', '\\']) && !["`", "$(", "${", "$[", "\\\n"].iter().any(|s| text.contains(s))
        })
    }

    /// Whether the first line that is just the delimiter is the one where the grammar ends the text.
    fn ends_as_in_bash(&self, node: Node<'_>, start: &str, opening_end: usize, end: Node<'_>) -> bool {
        let Some((delimiter, "")) = Word::read(start, &[]) else { return false };
        let Some(lines) = slice(self.source, opening_end..).trim_start_matches([' ', '\t']).strip_prefix('\n') else {
            return false;
        };
        let indented = children(node).iter().any(|child| child.kind() == "<<-");
        let mut at = self.source.len() - lines.len();
        for line in lines.split('\n') {
            if line.trim_start_matches(|c| indented && c == '\t') == delimiter.text {
                return at + line.len() == end.end_byte();
            }
            at += line.len() + 1;
        }
        false
    }

    /// Some tests evaluate an operand as arithmetic or as a variable's name, and either can run a command.
    fn test(&mut self, node: Node<'a>) -> bool {
        let double = self.text(node).starts_with("[[");
        let (mut understood, mut stack) = (true, vec![node]);
        while let Some(inner) = stack.pop() {
            match (inner.kind(), self.text(inner)) {
                ("test_command" | "unary_expression" | "binary_expression", _) => {
                    understood &= self.is_one_line(inner);
                    stack.extend(children(inner));
                }
                ("test_operator", "-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge") | ("[" | "]", _) => {
                    understood &= !double
                }
                ("test_operator", operator) => understood &= super::programs::is_plain_test(operator),
                ("&&" | "||" | "[[" | "]]", _) => understood &= double,
                ("!" | "=" | "==" | "!=", _) => {}
                (_, text) => understood &= (self.word(inner).is_single() || double) && !text.starts_with('-'),
            }
        }
        understood
    }
}

/// The grammar sees a stand-in for each byte of a wide character, and so may end a node inside one. Such text reads as
/// a character that no check accepts.
fn slice(source: &str, range: impl SliceIndex<str, Output = str>) -> &str {
    source.get(range).unwrap_or("?")
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

fn last_command(mut node: Node<'_>) -> Option<Node<'_>> {
    loop {
        node = match node.kind() {
            "command" => return Some(node),
            "list" | "pipeline" | "negated_command" => children(node).pop()?,
            "redirected_statement" => node.child_by_field_name("body")?,
            _ => return None,
        };
    }
}
