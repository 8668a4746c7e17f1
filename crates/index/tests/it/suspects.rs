//! Which functions a failure points at, and where their bodies lie.

use capstan_index::{Source, functions, suspects};

#[test]
fn a_body_leaves_out_the_head_the_docstring_and_the_closing_brace() {
    let cases = [
        ("a.py", "class A:\n    def f(\n        self,\n    ):\n        '''Doc.\n        '''\n        BODY\n\n"),
        ("a.py", "def f():\n    # Doc.\n    def inner():  # BODY\n        BODY\n    return 'BODY'"),
        ("a.py", "def f():\n    return 'BODY'\ndef one_line(): pass\n"),
        ("a.rs", "impl A {\n    pub fn f(&self) -> u8 {\n        BODY\n    }\n}\nfn one_line() {}\n"),
        ("a.js", "export const f = (a) => {\n  return BODY;\n};\n"),
        ("a.ts", "class A {\n  f(a: number): number {\n    return BODY;\n  }\n}\n"),
        ("a.go", "package a\n\nfunc (a A) f() int {\n\treturn BODY\n}\n"),
        ("A.java", "class A {\n  int f() {\n    return BODY;\n  }\n}\n"),
        ("a.c", "static int f(int a)\n{\n\treturn BODY;\n}\n"),
        ("A.cs", "class A\n{\n  int f()\n  {\n    return BODY;\n  }\n}\n"),
    ];
    for (path, text) in cases {
        let body: Vec<usize> = text.lines().zip(0..).filter(|(line, _)| line.contains("BODY")).map(|it| it.1).collect();
        let found: Vec<_> = functions(path, text).into_iter().map(|it| (it.name, it.body.collect())).collect();
        assert_eq!(found, [("f".to_owned(), body)], "{text}");
    }
}

#[test]
fn the_named_function_comes_first_then_what_it_uses_and_never_a_test() {
    let code = "def other():\n    pass\ndef round_up(a):\n    return a\ndef total(a):\n    return round_up(a)\n";
    let unchanged = |path, text| Source { path, before: text, now: text, line: None };
    let sources = [unchanged("test_bill.py", "def test_total():\n    assert total(1)\n"), unchanged("bill.py", code)];
    let cases: [(&str, &[&str]); 3] = [
        ("assert total(1) == 2", &["total", "round_up"]),
        ("FAIL: TestRoundUp", &["round_up", "total"]),
        ("exit status 1", &["total"]),
    ];
    for (failure, expected) in cases {
        let names: Vec<_> = suspects(&sources, failure, |_| true).into_iter().map(|it| it.function.name).collect();
        assert_eq!(names, expected, "{failure}");
    }
}

#[test]
fn what_a_test_measures_by_is_no_suspect() {
    let code = "def value(x):\n    return x\ndef root():\n    return value(0)\ndef pack(a):\n    return a\ndef undo(a):\n    return a\n";
    let test = "assert value(root()) == 0\npacked = pack(1)\nassert undo(packed) == 1\n";
    let unchanged = |path, text| Source { path, before: text, now: text, line: None };
    let sources = [unchanged("test_a.py", test), unchanged("a.py", code)];
    for (failure, expected) in [("assert value(root()) == 0", "root"), ("assert undo(it) == 1", "undo")] {
        let names: Vec<_> = suspects(&sources, failure, |_| true).into_iter().map(|it| it.function.name).collect();
        assert_eq!(names, [expected], "{failure}");
    }
}
