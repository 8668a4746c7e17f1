//! Recognises assertions, skips and exits in the tokens of one statement.

use crate::paths::among;
use crate::syntax::Language;
use crate::syntax::tokens::only_adds;

fn first(tokens: &[String]) -> &str {
    tokens.first().map_or("", String::as_str)
}

/// The dotted name that a statement starts with, such as `self.skipTest`.
pub fn leading_name(tokens: &[String]) -> String {
    let rest = tokens.iter().skip_while(|token| among(token, "raise await return @ # ! ["));
    rest.take_while(|token| !among(token, "( [ ] = { ! , : <") && !is_literal(token)).map(String::as_str).collect()
}

fn last_part(name: &str) -> &str {
    name.rsplit(['.', ':']).next().unwrap_or(name)
}

pub fn is_literal(token: &str) -> bool {
    token.starts_with(|first: char| first == '"' || first.is_ascii_digit())
        || among(token, "true false True False None null nil")
}

pub fn is_assertion(language: Language, tokens: &[String]) -> bool {
    const ON_TESTER: &str = "Error Errorf Fatal Fatalf Fail FailNow is not ok notOk true false truthy falsy equal equals \
        notEqual deepEqual strictEqual same match regex like throws throwsAsync rejects snapshot plan fail";
    // A macro that holds whole tests grows when one is added.
    if language == Language::Rust && tokens.windows(2).any(|pair| pair[0] == "fn" && pair[1] != "(") {
        return false;
    }
    if is_definition(tokens) {
        return false;
    }
    let at = |index: usize| tokens.get(index).map_or("", String::as_str);
    among(first(tokens), "assert raise throw")
        || tokens.iter().enumerate().any(|(index, token)| match at(index + 1) {
            _ if is_literal(token) => false,
            "." if among(token, "t tb") => among(at(index + 2), ON_TESTER),
            "." => among(token, "assert require should expect Assert Assertions"),
            "(" | "!" if token.to_ascii_lowercase().contains("assert") => true,
            "!" => among(token, "panic unreachable"),
            "(" if language == Language::Rust => false,
            "(" => {
                among(token, "expect Expect raises warns fail verify ok equal strictEqual deepEqual deepStrictEqual")
            }
            _ => false,
        })
}

/// Whether a decorator, attribute or annotation stops a test from running or from failing.
pub fn is_skip_mark(tokens: &[String]) -> bool {
    const MARKS: &str =
        "skip skipIf skipUnless skipif xfail expectedFailure flaky fixture property ignore should_panic Ignore";
    let name = leading_name(tokens);
    let name = last_part(&name);
    let has = |list: &str| tokens.iter().any(|token| among(token, list));
    match name {
        "cfg" => tokens.concat().trim_start_matches(['#', '!']) != "[cfg(test)]",
        "cfg_attr" => has("ignore should_panic"),
        "Test" => has("enabled expected expectedExceptions"),
        "parametrize" => false,
        _ => among(name, MARKS) || name.starts_with("Disabled") || name.starts_with("Enabled"),
    }
}

/// Whether a statement skips the test or the file that it is in, or ends the run as a success.
pub fn is_skip(tokens: &[String]) -> bool {
    // An `if` without braces holds its statement after the condition.
    let mut inner = (2..tokens.len().min(64)).filter(|&at| tokens[0] == "if" && tokens[at - 1] != ".");
    starts_with_skip(tokens) || inner.any(|at| starts_with_skip(&tokens[at..]))
}

fn starts_with_skip(tokens: &[String]) -> bool {
    const CALLS: &str = "pytest.skip pytest.xfail pytest.importorskip pytest.exit skip xfail importorskip t.skip t.todo \
        this.skip ctx.skip context.skip pending";
    const EXITS: &str =
        "sys.exit os._exit exit quit SystemExit process.exit os.Exit System.exit std::process::exit process::exit";
    let name = leading_name(tokens);
    let arguments = tokens.iter().skip_while(|token| *token != "(").map(String::as_str).collect::<String>();
    (among(&name, CALLS) && (name.contains('.') || tokens.get(1).is_some_and(|token| token == "(")))
        || among(last_part(&name), "skipTest SkipTest Skip Skipf SkipNow __test__ __unittest_skip__ load_tests")
        || last_part(&name).strip_prefix("assume").is_some_and(|rest| rest.starts_with(char::is_uppercase))
        || (among(&name, EXITS) && among(&arguments, "() (0)"))
        || (name == "pytestmark" && tokens.iter().any(|token| among(token, "skip skipif xfail")))
}

/// Whether a statement leaves a test or a loop early.
pub fn is_exit(tokens: &[String]) -> bool {
    tokens.iter().any(|token| among(token, "return continue break"))
}

/// Whether a statement only imports or prints.
pub fn is_incidental(tokens: &[String]) -> bool {
    const PRINTS: &str = "print console.log console.error println eprintln dbg fmt.Println fmt.Printf t.Log t.Logf \
        System.out.println sys.path.insert sys.path.append pass unittest.main";

    tokens.is_empty() || is_require(tokens) || among(&leading_name(tokens), PRINTS)
}

/// The names that a statement gives a value, with `calc.add = ..` naming `add`.
pub fn bound_names(tokens: &[String]) -> Vec<&str> {
    if let Some(at) = tokens.iter().take(3).position(|token| among(token, "def function fn func class macro_rules!")) {
        return tokens.get(at + 1).map(String::as_str).into_iter().collect();
    }
    let end = tokens.iter().position(|token| among(token, "= := ("));
    let Some(end) = end.filter(|&end| tokens[end] != "(") else { return Vec::new() };
    let is_name = |token: &str| token.starts_with(char::is_alphabetic) && !among(token, "let mut const var static");
    let named = tokens[..=end].windows(2).take_while(|pair| pair[0] != ":").filter(|pair| pair[1] != ".");
    named.map(|pair| pair[0].as_str()).filter(|token| is_name(token)).collect()
}

fn is_require(tokens: &[String]) -> bool {
    tokens.windows(3).any(|three| three[0] == "=" && three[1] == "require" && three[2] == "(")
}

/// The names that a Python or JavaScript import brings in, each with its module.
pub fn imported_names(tokens: &[String]) -> Vec<(String, String)> {
    let at = |word: &str| tokens.iter().position(|token| token == word);
    let quoted = tokens.iter().position(|token| token.starts_with('"'));
    let (module, names) = match (at("from"), at("import"), quoted) {
        (Some(0), Some(import), _) => (tokens[1..import].concat(), &tokens[import..]),
        (_, import, Some(module)) if import == Some(0) || is_require(tokens) => {
            (tokens[module].clone(), &tokens[..module])
        }
        _ => return Vec::new(),
    };
    names.iter().map(|name| (name.clone(), module.trim_matches('"').to_owned())).collect()
}

/// Whether `new` is `old` with more inside its brackets, as a table with another row or a call with another argument.
pub fn only_grows(old: &[String], new: &[String]) -> bool {
    // Type annotations may come before `=`, and anywhere in the head of a function.
    let outside_brackets = |tokens: &[String]| {
        let (mut depth, mut count) = (0usize, 0);
        for token in tokens {
            match token.as_str() {
                "=" if depth == 0 => count = 0,
                _ if depth == 0 => count += 1,
                _ => {}
            }
            depth = (depth + usize::from(among(token, "( [ {"))).saturating_sub(usize::from(among(token, ") ] }")));
        }
        count
    };
    only_adds(old, new) && (is_definition(old) || outside_brackets(old) == outside_brackets(new))
}

fn is_definition(tokens: &[String]) -> bool {
    among(first(tokens), "def async class function func fn pub public private static void")
}

pub enum Role {
    Test,
    Group,
}

/// What a JavaScript call such as `it.skip` or `describe.each` declares, and its marks.
pub fn script_role(callee: &[String]) -> Option<(Role, Vec<String>)> {
    let has = |list: &str| callee.iter().any(|token| among(token, list));
    let role = match first(callee) {
        _ if has("before after beforeEach afterEach beforeAll afterAll extend use step run") => return None,
        name if among(name, "describe xdescribe fdescribe context xcontext suite") || has("describe") => Role::Group,
        name if among(name, "it xit fit test xtest specify") => Role::Test,
        name if among(name, "t tap Deno") && has("test") => Role::Test,
        _ => return None,
    };
    let marks = callee.iter().filter_map(|token| match token.as_str() {
        "only" | "fit" | "fdescribe" => Some("only".to_owned()),
        other => among(other, "skip todo failing fails fixme skipIf runIf xit xtest xdescribe xcontext")
            .then(|| other.to_owned()),
    });
    Some((role, marks.collect()))
}
