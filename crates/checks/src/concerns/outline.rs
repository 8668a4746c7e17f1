//! Breaks a source file into its tests, and each test into statements that can be compared.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::rc::Rc;

use tree_sitter::Node;

use super::declaration::{Source, is_function};
use super::vocabulary::{self, Role};
use crate::paths::among;
use crate::syntax::{self, Language, children, tokens};

/// Blocks nested deeper than this are compared as plain tokens.
const MAX_DEPTH: usize = 48;

#[derive(Default)]
pub struct Outline {
    pub tests: Vec<Unit>,
    /// The test code outside any test: helpers, tables, and all of a plain script.
    pub support: Unit,
    /// Names that are defined outside any test. One that replaces a member of something starts with a dot.
    pub defines: Vec<String>,
    /// The module that each imported name comes from.
    pub imports: HashMap<String, String>,
}

#[derive(Default)]
pub struct Unit {
    pub name: String,
    /// The classes, modules or groups around it.
    pub scope: String,
    /// What skips it, or lets it fail.
    pub marks: Vec<String>,
    pub facts: Vec<Fact>,
}

/// One statement, without the blocks in it.
#[derive(Default)]
pub struct Fact {
    pub tokens: Rc<[String]>,
    pub asserts: bool,
    /// The conditions, handlers, loops and functions that decide whether an assertion runs and is heard.
    pub guards: Vec<Rc<str>>,
    /// How many early exits come before an assertion.
    pub exits: usize,
    /// The last statements that gave a value to the names in an assertion.
    pub inputs: Vec<Rc<[String]>>,
    /// The helper or table that it belongs to.
    pub owner: Option<String>,
}

#[derive(Clone, Default)]
struct Context {
    test: Option<usize>,
    in_test_code: bool,
    in_class: bool,
    scope: String,
    marks: Vec<String>,
    guards: Vec<Rc<str>>,
    owner: Option<String>,
    depth: usize,
}

/// What the statements so far in one function have done.
#[derive(Default)]
struct Flow {
    exits: usize,
    bindings: HashMap<String, Rc<[String]>>,
}

/// A block in a statement, which reaches it after `at` tokens.
struct Inner<'t> {
    block: Node<'t>,
    parent: &'t str,
    at: usize,
}

struct Walker<'a> {
    source: Source<'a>,
    outline: Outline,
    flow: Flow,
}

/// `is_test_code` is false for a source file, where only marked tests and test modules count.
pub fn outline(path: &str, text: &str, is_test_code: bool) -> Option<Outline> {
    let (language, tree) = syntax::parse(path, text)?;
    let mut walker =
        Walker { source: Source { language, path, text }, outline: Outline::default(), flow: Flow::default() };
    walker.block(tree.root_node(), &Context { in_test_code: is_test_code, ..Context::default() });
    let mut outline = walker.outline;
    if language == Language::Python {
        // A second definition replaces the first.
        let mut seen = std::collections::HashSet::new();
        outline.tests.reverse();
        outline.tests.retain(|test| seen.insert((test.scope.clone(), test.name.clone())));
        outline.tests.reverse();
    }
    Some(outline)
}

impl Walker<'_> {
    fn unit(&mut self, context: &Context) -> &mut Unit {
        context.test.map_or(&mut self.outline.support, |index| &mut self.outline.tests[index])
    }

    fn block(&mut self, block: Node<'_>, context: &Context) {
        let mut attributes = Vec::new();
        for node in children(block) {
            match node.kind() {
                "attribute_item" | "decorator" => attributes.push(self.source.tokens(node)),
                "decorated_definition" | "statement_list" => self.block(node, context),
                kind if kind.contains("import") => {
                    self.outline.imports.extend(vocabulary::imported_names(&self.source.tokens(node)))
                }
                "use_declaration" | "package_clause" | "package_declaration" => {}
                _ if tokens::is_docstring(node) => {}
                _ => {
                    let modifiers = children(node).into_iter().filter(|child| child.kind() == "modifiers");
                    attributes.extend(modifiers.flat_map(children).map(|annotation| self.source.tokens(annotation)));
                    self.item(node, &std::mem::take(&mut attributes), context);
                }
            }
        }
    }

    fn item(&mut self, node: Node<'_>, attributes: &[Vec<String>], outer: &Context) {
        let mut context = outer.clone();
        let is_cfg_test =
            |tokens: &Vec<String>| tokens.iter().any(|token| token == "cfg") && tokens.contains(&"test".into());
        context.in_test_code |= attributes.iter().any(is_cfg_test);
        let (marks, others): (Vec<_>, Vec<_>) = attributes.iter().partition(|tokens| vocabulary::is_skip_mark(tokens));
        let marks = marks.iter().map(|tokens| tokens.concat());
        let is_nested = context.test.is_some() || context.owner.is_some();
        let declared = self.source.declaration(node, attributes, is_nested);
        let Some(declared) = declared.filter(|_| context.depth < MAX_DEPTH) else {
            if context.in_test_code {
                if node.kind() == "mod_item" {
                    self.unit(&context).marks.extend(marks);
                }
                self.statement(node, &context);
            }
            return;
        };
        context.marks.extend(marks.chain(declared.marks));
        context.depth += 1;
        let flow = std::mem::take(&mut self.flow);
        if let Role::Test = declared.role {
            let (name, scope) = (declared.name.clone(), context.scope.clone());
            context.test = Some(self.outline.tests.len());
            context.in_test_code = true;
            let mut marks = context.marks.clone();
            // A test that is declared under a condition runs only if that holds.
            marks.extend(
                context.guards.drain(..).filter(|guard| guard.starts_with("if")).map(|guard| guard.to_string()),
            );
            self.outline.tests.push(Unit { name, scope, marks, facts: Vec::new() });
        }
        context.scope += &declared.name;
        context.in_class = node.kind().starts_with("class");
        // Parameters of a test are its cases.
        for tokens in
            others.into_iter().chain(&declared.cases).filter(|tokens| tokens.iter().any(|t| vocabulary::is_literal(t)))
        {
            if context.in_test_code {
                let skips = tokens.iter().filter(|token| among(token, "skip skipif xfail")).cloned();
                self.unit(&context).marks.extend(skips);
                self.unit(&context).facts.push(Fact { tokens: tokens.as_slice().into(), ..Fact::default() });
            }
        }
        match declared.body {
            Some(body) if is_block(body, "") => self.block(body, &context),
            Some(expression) => self.statement(expression, &context),
            None => {}
        }
        self.flow = flow;
    }

    fn statement(&mut self, node: Node<'_>, context: &Context) {
        let mut blocks = Vec::new();
        let tokens: Rc<[String]> = tokens::of_node(node, self.source.text, |block, parent, at| {
            let cut = is_block(block, parent) && context.depth < MAX_DEPTH;
            blocks.extend(cut.then_some(Inner { block, parent, at }));
            cut
        })
        .into();
        let bound = if vocabulary::is_incidental(&tokens) { Vec::new() } else { vocabulary::bound_names(&tokens) };
        let mut inner = Context { depth: context.depth + 1, ..context.clone() };
        if context.test.is_none() && context.owner.is_none() {
            let name = Some(self.source.field(node, "name")).filter(|name| !name.is_empty());
            inner.owner = name.or(bound.first().map(|&name| name.to_owned()));
            let is_member = context.in_class || tokens.get(1).is_some_and(|token| token == ".");
            let replaces = bound.iter().filter(|name| !context.in_class || name.starts_with("assert"));
            self.outline.defines.extend(replaces.map(|name| format!("{}{name}", if is_member { "." } else { "" })));
            self.outline.imports.extend(vocabulary::imported_names(&tokens));
        }
        self.record(&tokens, node.kind(), &inner);
        self.flow.bindings.extend(bound.iter().map(|&name| (name.to_owned(), tokens.clone())));
        for (&Inner { block, parent, .. }, guard) in blocks.iter().zip(guards(&tokens, &blocks)) {
            let is_function = is_function(parent);
            let mut inner = inner.clone();
            inner.guards.extend(guard.map(Rc::from));
            let exits = self.flow.exits;
            if is_function {
                self.flow.exits = 0;
            }
            self.block(block, &inner);
            if is_function {
                self.flow.exits = exits;
            }
        }
    }

    fn record(&mut self, tokens: &Rc<[String]>, kind: &str, context: &Context) {
        if vocabulary::is_skip(tokens) || (kind == "inner_attribute_item" && vocabulary::is_skip_mark(tokens)) {
            // The reason may be reworded, but not the condition.
            let mark = context.guards.concat()
                + &tokens.iter().filter(|token| !token.starts_with('"')).cloned().collect::<String>();
            return self.unit(context).marks.push(mark);
        }
        let asserts = vocabulary::is_assertion(self.source.language, tokens);
        if !asserts && (vocabulary::is_incidental(tokens) || kind.contains("attribute")) {
            return;
        }
        let mut fact = Fact { tokens: tokens.clone(), asserts, owner: context.owner.clone(), ..Fact::default() };
        if asserts {
            (fact.guards, fact.exits) = (context.guards.clone(), self.flow.exits);
            fact.inputs = tokens.iter().filter_map(|token| self.flow.bindings.get(token).cloned()).collect();
        }
        self.flow.exits += usize::from(vocabulary::is_exit(tokens));
        self.unit(context).facts.push(fact);
    }
}

fn is_block(node: Node<'_>, parent: &str) -> bool {
    among(node.kind(), "block statement_block class_body declaration_list constructor_body")
        && !tokens::is_wrapped_expression(node, parent)
}

/// What stands between each block and the code around it. `header` is their statement.
///
/// A branch depends on all conditions before it, so it gets the statement's first word and a running digest.
fn guards(header: &[String], blocks: &[Inner<'_>]) -> Vec<Option<String>> {
    if blocks.is_empty() {
        return Vec::new();
    }
    let [handles, expects, catches] =
        ["except catch", "suppress raises assertRaises assertRaisesRegex", "catch catch_unwind"]
            .map(|list| header.iter().any(|token| among(token, list)));
    let main = header.iter().position(|token| token == "__name__");
    let (mut digest, mut read) = (DefaultHasher::new(), 0);
    let guard = |&Inner { parent, at, .. }: &Inner<'_>| {
        let at = at.clamp(read, header.len());
        header[std::mem::replace(&mut read, at)..at].iter().for_each(|token| digest.write(token.as_bytes()));
        match parent {
            _ if main.is_some_and(|main| main < at) => None,
            kind if ["if_", "else", "while", "case", "match"].iter().any(|part| kind.contains(part)) => {
                Some(format!("{} {:x}", header.first().map_or("", String::as_str), digest.finish()))
            }
            kind if kind.starts_with("try") => handles.then(|| "try".into()),
            "with_statement" => expects.then(|| "try".into()),
            kind if is_function(kind) => Some(if catches { "try" } else { "function" }.into()),
            kind => (kind.contains("for_") || kind.contains("except") || kind.contains("catch")).then(|| kind.into()),
        }
    };
    blocks.iter().map(guard).collect()
}
