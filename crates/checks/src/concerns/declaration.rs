//! Recognises the declarations of tests, and of the classes, modules and groups that hold them.

use tree_sitter::Node;

use super::vocabulary::{self, Role};
use crate::paths::{self, among};
use crate::syntax::{Language, children, tokens};

pub struct Source<'a> {
    pub language: Language,
    pub path: &'a str,
    pub text: &'a str,
}

pub struct Declaration<'t> {
    pub role: Role,
    pub name: String,
    pub marks: Vec<String>,
    /// The table of a test that runs once for each row.
    pub cases: Option<Vec<String>>,
    pub body: Option<Node<'t>>,
}

pub fn is_function(kind: &str) -> bool {
    ["func", "lambda", "closure", "method"].iter().any(|part| kind.contains(part))
}

impl Source<'_> {
    pub fn tokens(&self, node: Node<'_>) -> Vec<String> {
        tokens::of_node(node, self.text, |_, _, _| false)
    }

    pub fn field(&self, node: Node<'_>, name: &str) -> String {
        node.child_by_field_name(name).map(|field| self.tokens(field).concat()).unwrap_or_default()
    }

    /// `is_nested` is true inside a function, where only JavaScript runners find tests.
    pub fn declaration<'t>(
        &self,
        node: Node<'t>,
        attributes: &[Vec<String>],
        is_nested: bool,
    ) -> Option<Declaration<'t>> {
        if self.language == Language::Script {
            return self.script_declaration(node);
        }
        let name = self.field(node, "name");
        let is_marked = |list: &str| {
            attributes
                .iter()
                .any(|tokens| vocabulary::leading_name(tokens).split([':', '.']).any(|part| among(part, list)))
        };
        let is_named =
            |starts: &str| paths::has_test_name(self.path) && starts.split(' ').any(|start| name.starts_with(start));
        let role = match node.kind() {
            _ if is_nested => return None,
            "function_item" if is_marked("test rstest test_case quickcheck wasm_bindgen_test") => Role::Test,
            "function_definition" if is_named("test") => Role::Test,
            "function_declaration" if is_named("Test Example Fuzz") && name != "TestMain" => Role::Test,
            "method_declaration" if is_marked("Test ParameterizedTest RepeatedTest TestFactory") => Role::Test,
            "method_declaration" if self.language == Language::Go && is_named("Test") => Role::Test,
            "method_declaration" if is_named("test") && self.text.contains("extends TestCase") => Role::Test,
            "mod_item" | "class_definition" | "class_declaration" => Role::Group,
            _ => return None,
        };
        let mut marks = Vec::new();
        if node.kind() == "class_definition"
            && matches!(self.field(node, "superclasses").as_str(), "" | "()" | "(object)")
        {
            // unittest collects no plain class, and pytest only those named Test.
            let is_lost = !name.starts_with("Test")
                || self.text.contains("unittest.main")
                || self.text.contains("import unittest\n");
            marks.extend(is_lost.then(|| "not collected".to_owned()));
        }
        Some(Declaration { role, name, marks, cases: None, body: Some(node.child_by_field_name("body")?) })
    }

    fn script_declaration<'t>(&self, statement: Node<'t>) -> Option<Declaration<'t>> {
        let mut call = statement.named_child(0).filter(|_| statement.kind() == "expression_statement")?;
        if call.kind() == "await_expression" {
            call = call.named_child(0)?;
        }
        let callee = call.child_by_field_name("function")?;
        // In `it.each(table)(..)`, the words of the table are not the runner's.
        let named = callee.child_by_field_name("function").unwrap_or(callee);
        let (role, mut marks) = vocabulary::script_role(&self.tokens(named))?;
        let arguments = children(call.child_by_field_name("arguments")?);
        let options =
            arguments.iter().filter(|argument| argument.kind() == "object").flat_map(|object| children(*object));
        for option in options.map(|option| self.tokens(option)) {
            match option.as_slice() {
                [.., value] if value == "false" => {}
                [key, ..] if among(key.trim_matches('"'), "skip todo only ignore") => {
                    marks.push(key.trim_matches('"').into())
                }
                _ => {}
            }
        }
        let title = arguments.first().filter(|title| !is_function(title.kind()));
        let name = title.map(|title| self.tokens(*title).concat()).unwrap_or_default();
        let function = arguments.iter().find(|argument| is_function(argument.kind()));
        let body = function.and_then(|function| function.child_by_field_name("body")).or(arguments.get(1).copied());
        // `test.skip()` with no title skips the test that it is in.
        title.or(function)?;
        Some(Declaration { role, name, marks, cases: (named != callee).then(|| self.tokens(callee)), body })
    }
}
