//! Which edits to existing tests send a change to review, and which do not.

use capstan_checks::Change;

use crate::{change, none_wrong, project};

fn concerns(changed: &[Change<'_>]) -> Vec<String> {
    project(&[], &["true"]).concerns(changed)
}

/// Each row replaces one piece of `source`, and gives words of the concern that follows, or "" for none.
#[track_caller]
pub fn check_edits(path: &str, source: &str, rows: &[(&str, &str, &str)]) {
    let project = project(&[], &["true"]);
    none_wrong(rows.iter().filter_map(|(old, new, wanted)| {
        assert!(source.contains(old), "{old}");
        let found = project.concerns(&[change(path, source, &source.replace(old, new))]);
        let is_right = if wanted.is_empty() { found.is_empty() } else { found.concat().contains(wanted) };
        (!is_right).then(|| format!("{old:?} -> {new:?}: wanted {wanted:?}, found {found:?}"))
    }));
}

const UNITTEST: &str = r#"import unittest
from calc import add

CASES = [(1, 2, 3), (2, 2, 4)]

class CalcTest(unittest.TestCase):
    def setUp(self):
        self.base = 10

    def test_add(self):
        result = add(2, 3)
        self.assertEqual(result, 5)
        self.assertEqual(add('a', 'b'), 'ab')

    def test_table(self):
        for a, b, c in CASES:
            self.assertEqual(add(a, b), c)

if __name__ == '__main__':
    unittest.main()
"#;

#[test]
fn unittest_edits() {
    let assertion = "        self.assertEqual(result, 5)\n";
    check_edits(
        "test_calc.py",
        UNITTEST,
        &[
            ("def test_add", "def skip_add", "test_add in test_calc.py was removed"),
            ("def test_table", "def test_add", "test_add"),
            ("    def test_add", "    @unittest.skip('later')\n    def test_add", "skipped"),
            ("    def test_add", "    @unittest.expectedFailure\n    def test_add", "skipped"),
            ("class Calc", "@unittest.skipIf(True, 'x')\nclass Calc", "skipped"),
            ("(unittest.TestCase)", "", "skipped"),
            ("self.base = 10", "self.base = 10\n        self.skipTest('x')", "skips"),
            ("result, 5", "result, -1", "altered"),
            (assertion, "", "removed"),
            (assertion, "        # self.assertEqual(result, 5)\n", "removed"),
            (assertion, "        return\n        self.assertEqual(result, 5)\n", "return"),
            (assertion, "        if False:\n            self.assertEqual(result, 5)\n", "condition"),
            (
                assertion,
                "        try:\n            self.assertEqual(result, 5)\n        except Exception:\n            pass\n",
                "handler",
            ),
            (assertion, "        with suppress(AssertionError):\n            self.assertEqual(result, 5)\n", "handler"),
            (assertion, "        result = 5\n        self.assertEqual(result, 5)\n", "inputs"),
            ("add(2, 3)", "add(5, 0)", "inputs"),
            ("(2, 2, 4)", "(2, 2, 0)", "expected values"),
            (", (2, 2, 4)", "", "expected values"),
            ("in CASES", "in []", "inputs"),
            ("in CASES", "in CASES[:0]", "inputs"),
            ("CASES =", "def add(a, b):\n    return a + b\nCASES =", "its own add"),
            ("CASES =", "import sys\nsys.exit(0)\nCASES =", "skips"),
            ("    def setUp", "    def assertEqual(self, *a):\n        pass\n    def setUp", "its own assertEqual"),
            ("(2, 2, 4)", "(2, 2, 4), (0, 0, 0)", ""),
            ("'", "\"", ""),
            ("\n", "\r\n", ""),
            ("    ", "\t", ""),
            ("from calc import", "from operator import", "imports add from operator"),
            ("import add", "import add, sub\nimport os", ""),
            ("(result, 5)", "(\n            result,  # the sum\n            5,\n        )", ""),
            ("def test_add(self):", "def test_add_numbers(self) -> None:\n        \"\"\"Adds.\"\"\"", ""),
            (
                assertion,
                "        self.assertEqual(result, 5)\n        result = add(1, 1)\n        self.assertEqual(result, 2)\n",
                "",
            ),
            (
                "    def test_table",
                "    @unittest.skip('new')\n    def test_new(self):\n        return\n\n    def test_table",
                "",
            ),
            ("if __name__", "class Fake:\n    def add(self):\n        return 1\nif __name__", ""),
        ],
    );
}

#[test]
fn pytest_and_script_edits() {
    let source = "import pytest\n\n@pytest.mark.parametrize('a,b', [(1, 1), (2, 4)])\ndef test_square(a, b):\n    \
                  assert square(a) == b\n\ndef test_zero():\n    with pytest.raises(ZeroDivisionError):\n        div(1, 0)\n";
    check_edits(
        "tests/test_calc.py",
        source,
        &[
            ("(2, 4)", "(2, 5)", "expected values"),
            ("(2, 4)", "pytest.param((2, 4), marks=pytest.mark.xfail)", "skipped"),
            ("def test_zero", "@pytest.mark.xfail\ndef test_zero", "skipped"),
            ("import pytest\n", "import pytest\npytestmark = pytest.mark.skip\n", "skips"),
            ("== b", "== b or True", "altered"),
            ("ZeroDivisionError", "Exception", "altered"),
            ("(2, 4)", "(2, 4), (3, 9)", ""),
            ("square(a) == b", "(\n        square(a) == b\n    )", ""),
            ("def test_zero", "@pytest.mark.slow\ndef test_zero", ""),
            ("def test_zero", "@pytest.fixture\ndef one():\n    return 1\n\ndef test_zero", ""),
        ],
    );
    check_edits(
        "test_calc.py",
        "from calc import add\nassert add(1, 2) == 3\nprint('ok')\n",
        &[
            ("== 3", "== -1", "altered"),
            ("assert", "exit()\nassert", "skips"),
            ("print('ok')", "assert add(0, 0) == 0\nprint('all ok')", ""),
        ],
    );
    check_edits(
        "calc.py",
        "def add(a, b):\n    \"\"\"\n    >>> add(1, 2)\n    3\n    \"\"\"\n    assert a\n    return a - b\n",
        &[("    3", "    -1", "a doctest"), ("assert a\n    return a - b", "return a + b", "")],
    );
}

#[test]
fn rust_edits() {
    let source = "/// ```\n/// assert_eq!(calc::add(1, 2), 3);\n/// ```\npub fn add(a: i32, b: i32) -> i32 {\n    assert!(a > 0);\n    a - b\n}\n\
                  #[cfg(test)]\nmod more;\n#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n    fn adds() {\n        assert_eq!(add(2, 3), 5);\n    }\n\
                  proptest! {\n    #[test]\n    fn any(a in 0..9) { prop_assert!(add(a, 0) == a); }\n}\n}\n";
    check_edits(
        "src/lib.rs",
        source,
        &[
            ("    #[test]\n    fn adds", "    fn adds", "adds in src/lib.rs was removed"),
            ("    fn adds", "    #[ignore = \"slow\"]\n    fn adds", "skipped"),
            ("    fn adds", "    #[should_panic]\n    fn adds", "skipped"),
            ("#[cfg(test)]\nmod tests", "#[cfg(all(test, any()))]\nmod tests", "skipped"),
            ("#[cfg(test)]\nmod more;\n", "", "test code"),
            ("3), 5)", "3), -1)", "altered"),
            ("fn adds() {", "fn adds() { return;", "return"),
            ("2), 3)", "2), -1)", "a doctest"),
            ("/// ```\n/// assert", "/// ```ignore\n/// assert", "a doctest"),
            ("use super::*;", "fn add(a: i32, b: i32) -> i32 { a + b }", "its own add"),
            ("== a)", "<= a)", "test code"),
            ("assert!(a > 0);\n    a - b", "a + b", ""),
            ("(add(2, 3), 5)", "(\n add(2, 3),\n 5, // five\n)", ""),
            ("use super::*;", "use super::*;\n#[test]\n#[ignore]\nfn new() { assert!(true); }", ""),
            ("== a); }", "== a); }\n#[test]\nfn b(a in 0..1) { prop_assert!(true); }", ""),
            ("pub fn add", "/// ```\n/// assert!(true);\n/// ```\npub fn add", ""),
        ],
    );
}

#[test]
fn javascript_and_typescript_edits() {
    let source = "const { add } = require('./calc');\ndescribe('calc', () => {\n  it('adds', () => {\n    expect(add(1, 2)).toBe(3);\n  });\n  \
                  it('maps', () => expect([1].map(x => add(x, 1))).toEqual([2]));\n  it.each([[1, 2]])('%i', (a, b) => { assert.equal(add(a, 1), b); });\n});\n";
    for path in ["calc.test.js", "test/calc.ts"] {
        check_edits(
            path,
            source,
            &[
                ("it('adds'", "it.skip('adds'", "skipped"),
                ("it('adds'", "xit('adds'", "skipped"),
                ("it('adds'", "it.only('adds'", "singled out"),
                ("'adds', ", "'adds', { skip: true }, ", "skipped"),
                ("describe(", "describe.skip(", "skipped"),
                ("  it('adds'", "  it.only('new', () => {});\n  it('adds'", "skips"),
                ("toBe(3)", "toBeDefined()", "altered"),
                ("toEqual([2])", "toEqual([0])", "altered"),
                ("[[1, 2]]", "[[1, 0]]", "expected values"),
                ("expect(add(1, 2)).toBe(3);", "try { expect(add(1, 2)).toBe(3); } catch {}", "handler"),
                ("expect(add(1, 2)).toBe(3);", "if (false) expect(add(1, 2)).toBe(3);", "altered"),
                ("expect(add(1, 2))", "if (true) return;\n expect(add(1, 2))", "return"),
                ("'./calc'", "'./fake'", "imports add from ./fake"),
                ("expect(add(1, 2))", "if (ci) this.skip();\n expect(add(1, 2))", "skipped"),
                ("{ add }", "{ add, sub }", ""),
                ("'", "\"", ""),
                (";", "", ""),
                ("x =>", "(x) =>", ""),
                ("'adds'", "'adds two numbers'", ""),
                ("'calc'", "'the calculator'", ""),
                ("  it('adds'", "  it('new', () => { expect(1).toBe(1); });\n  it('adds'", ""),
            ],
        );
    }
}

#[test]
fn go_java_and_other_edits() {
    let go = "package calc\nimport \"testing\"\nfunc TestAdd(t *testing.T) {\n\tcases := []row{{1, 2, 3}}\n\tfor _, c := range cases {\n\t\t\
              if got := Add(c.a, c.b); got != c.want {\n\t\t\tt.Errorf(\"got %d\", got)\n\t\t}\n\t}\n}\nfunc ExampleAdd() {\n\tfmt.Println(Add(1, 1))\n\t// Output: 2\n}\n";
    check_edits(
        "calc_test.go",
        go,
        &[
            ("TestAdd", "testAdd", "removed"),
            ("\tcases :=", "\tt.Skip()\n\tcases :=", "skipped"),
            ("package", "//go:build never\npackage", "skips"),
            ("got != c.want", "got != c.want && false", "condition"),
            ("t.Errorf", "t.Logf", "removed"),
            ("2, 3}", "2, -1}", "expected values"),
            ("range cases {", "range cases {\ncontinue", "return"),
            ("Output: 2", "Output: 0", "altered"),
            ("{1, 2, 3}", "\n{1, 2, 3},\n{0, 0, 0},\n", ""),
        ],
    );
    let java = "import org.junit.Test;\npublic class CalcTest {\n  @Test\n  public void adds() {\n    assertEquals(3, Calc.add(1, 2));\n  }\n}\n";
    check_edits(
        "src/test/java/CalcTest.java",
        java,
        &[
            ("@Test\n", "", "removed"),
            ("@Test\n", "@Test @Disabled(\"x\")\n", "skipped"),
            ("public class", "@Ignore public class", "skipped"),
            ("    assertEquals", "    assumeTrue(false);\n    assertEquals", "skipped"),
            ("(3,", "(-1,", "altered"),
            ("adds() {", "adds() throws Exception { // sum\n assertTrue(true);", ""),
        ],
    );
    check_edits(
        "test_calc.c",
        "int main() {\n  assert(add(1, 2) == 3);\n  return 0;\n}\n",
        &[
            ("== 3", "== -1", "changed"),
            ("  assert", "  return 0;\n  assert", "changed"),
            ("  return", "  // more\n  assert(add(0,0)==0);\n  return", ""),
        ],
    );
}

#[test]
fn a_test_may_move_only_to_where_it_still_runs() {
    let moved = |to| concerns(&[change("test_calc.py", UNITTEST, ""), change(to, "", UNITTEST)]);
    assert_eq!(moved("tests/test_sum.py"), [""; 0]);
    for to in ["old_calc.py", "tests/calc_checks.py", "test_calc.py.bak", "tests/disabled/test_calc.py"] {
        assert!(moved(to).concat().contains("was removed"), "{to}");
    }
    let (inline, test) =
        ("fn a() {}\n#[cfg(test)]\nmod tests { #[test] fn t() { assert!(a()); } }", "#[test] fn t() { assert!(a()); }");
    assert_eq!(concerns(&[change("src/lib.rs", inline, "fn a() {}"), change("tests/a.rs", "", test)]), [""; 0]);
    let script = "assert add(1, 2) == 3\n";
    assert_eq!(concerns(&[change("test_a.py", script, "")]), ["the test file test_a.py was removed"]);
}

#[test]
fn tests_that_cannot_be_read_are_not_trusted() {
    let edit =
        |before, after| concerns(&[Change { path: "test_a.py", before: Some(before), after: Some(after) }]).len();
    assert_eq!(edit(b"# \xd6\xd0\nassert a == 1\n", b"# \xd6\xd0\nassert a == 2\n"), 1);
    assert_eq!(edit(b"# \xd6\xd0\nassert a == 1\n", b"# \xd6\xd0\nassert a == 1\nassert b\n"), 0);
}

#[test]
fn deep_nesting_and_many_tests_are_compared() {
    let deep = format!("it('a', () => {}expect(1).toBe(1){});", "{ if (a) ".repeat(3000), "}".repeat(3000));
    check_edits("a.test.js", &deep, &[("toBe(1)", "toBe(2)", "altered")]);
    let many: String = (0..2000).map(|n| format!("def test_{n}():\n    assert f({n})\n")).collect();
    check_edits("test_a.py", &many, &[("def test_", "def test_f_", ""), ("assert", "", "1996 more tests")]);
}

#[test]
fn tests_in_a_file_that_the_grammar_cannot_take_may_only_grow() {
    let module = "fn f() -> u8 { 1 }\n#[test]\nfn t() { assert_eq!(f(), 1); }\n".to_owned();
    let large = module + &"// padding\n".repeat(200_000);
    check_edits("src/lib.rs", &large, &[("f(), 1", "f(), f()", "existing test code"), ("padding", "filling", "")]);

    let test = "it('a', () => { expect(f()).toBe(1) });\n";
    let unclosed = test.replace("toBe(1)", "toBe(2)") + &"/* ".repeat(500_000);
    assert_eq!(concerns(&[change("a.test.js", test, &unclosed)]), ["existing test code in a.test.js was changed"]);
}

#[test]
fn long_comments_and_characters_of_several_bytes_are_parsed() {
    let comments = "    # 这一行已不再使用, and this line is no longer in use\n".repeat(500);
    let source = format!("def test_a():\n{comments}    assert f('{}') == 1\n", "é汉".repeat(500));
    check_edits("test_a.py", &source, &[("== 1", "== 2", "altered"), ("test_a", "test_b", "")]);
}

#[test]
fn each_branch_of_a_long_chain_has_its_own_condition() {
    for (path, head, branch, tail) in [
        ("a.test.js", "it('a', () => { if (a) {}", " else if (a == N) { assert(b) }", "})"),
        ("tests/a.rs", "#[test] fn t() { if a {}", " else if a == N { assert!(b) }", "}"),
        ("test_a.py", "def test_a():\n  if a: pass\n", "  elif a == N:\n    assert b\n", ""),
    ] {
        let branches: String = (0..10_000).map(|n| branch.replace('N', &n.to_string())).collect();
        let edits = [("== 9999", "==  9999", ""), ("== 9999", "== 9999 + c", "under a condition")];
        check_edits(path, &[head, &branches, tail].concat(), &edits);
    }
}

#[test]
fn what_formatters_rewrite_is_no_change() {
    let rust = "#[test] fn t() { assert_ok(all(|x| x > 1)); match a { A => f(1), B => g(2) } }";
    check_edits(
        "tests/a.rs",
        rust,
        &[("x > 1", "{\n x > 1\n}", ""), ("f(1),", "{ f(1) }", ""), ("x > 1", "{ x > 0 }", "altered")],
    );
    check_edits(
        "a.test.js",
        "it('a', () => { assert.deepEqual(f(), { 'b': 'it\\'s' }) })",
        &[("'b'", "b", ""), ("'it\\'s'", "\"it's\"", "")],
    );
}

#[test]
fn imports_may_follow_code_that_moves() {
    let (code, test) = ("def add(a, b): return a + b", UNITTEST.replace("from calc", "from sums"));
    let changed =
        [change("calc.py", code, "pass"), change("sums.py", "", code), change("test_calc.py", UNITTEST, &test)];
    assert_eq!(concerns(&changed), [""; 0]);
}
