//! Finds the tests that live in comments and strings: doctests, and Go's expected output and build constraints.

use super::outline::{Fact, Outline, Unit, outline};
use crate::paths::{self, among};

pub fn add(path: &str, text: &str, into: &mut Outline) {
    match paths::extension(path).as_str() {
        "rs" => into.tests.extend(rust(text)),
        "py" => into.tests.extend(python(text)),
        "go" if paths::has_test_name(path) => go(text, &mut into.support),
        _ => {}
    }
}

fn assertion<'a>(lines: impl IntoIterator<Item = &'a str>) -> Fact {
    let tokens = lines.into_iter().flat_map(str::split_whitespace).map(str::to_owned).collect();
    Fact { tokens, asserts: true, ..Fact::default() }
}

fn rust(text: &str) -> Vec<Unit> {
    let mut docs = text
        .lines()
        .map(str::trim)
        .filter_map(|line| line.strip_prefix("///").or(line.strip_prefix("//!")))
        .map(str::trim);
    let mut source = String::new();
    while let Some(fence) = docs.find_map(|line| line.strip_prefix("```")) {
        let code = docs.by_ref().take_while(|line| !line.starts_with("```"));
        let code: Vec<_> =
            code.filter(|line| *line != "#").map(|line| line.strip_prefix("# ").unwrap_or(line)).collect();
        if fence
            .split([',', ' '])
            .all(|word| word.is_empty() || among(word, "rust should_panic") || word.starts_with("edition"))
        {
            let mark = if fence.contains("should_panic") { "#[should_panic]" } else { "" };
            source += &format!("#[test] {mark} fn doctest() {{\n{}\n}}\n", code.join("\n"));
        }
    }
    let mut tests = outline(".rs", &source, true).map(|outline| outline.tests).unwrap_or_default();
    // An example without assertions only shows how to call the code, and changes with it.
    tests.retain(|test| test.facts.iter().any(|fact| fact.asserts));
    tests
}

fn python(text: &str) -> Vec<Unit> {
    let (mut lines, mut tests) = (text.lines().map(str::trim).peekable(), Vec::new());
    while let Some(prompt) = lines.find(|line| line.starts_with(">>> ")) {
        let is_output =
            |line: &&str| !line.is_empty() && ![">>> ", "\"\"\"", "'''"].iter().any(|end| line.starts_with(end));
        let output: Vec<_> = std::iter::from_fn(|| lines.next_if(is_output)).collect();
        if !output.is_empty() {
            let facts =
                vec![assertion([prompt].into_iter().chain(output.iter().map(|line| line.trim_end_matches("\"\"\""))))];
            tests.push(Unit { name: "doctest".into(), facts, ..Unit::default() });
        }
    }
    tests
}

fn go(text: &str, support: &mut Unit) {
    let mut lines = text.lines().map(str::trim).peekable();
    while let Some(line) = lines.next() {
        if line.starts_with("//go:build") {
            support.marks.push(line.to_owned());
        } else if line.starts_with("// Output:") || line.starts_with("// Unordered output:") {
            let output = std::iter::from_fn(|| lines.next_if(|line| line.starts_with("//")));
            support.facts.push(assertion([line].into_iter().chain(output)));
        }
    }
}
