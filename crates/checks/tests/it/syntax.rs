//! Syntax errors that a change brought.

use capstan_checks::syntax_errors;

use crate::{change, none_wrong};

#[test]
fn new_errors_are_reported_with_their_line() {
    let rows = [
        ("a.rs", "fn a() {}\nfn b() { let x = ; }", 2),
        ("a.py", "x = 1\ndef f(:\n    pass\n", 2),
        ("a.py", "def f():\nreturn 1\n", 1),
        ("a.py", "def f():\n    a = 1\n      b = 2\n", 3),
        ("a.py", "def f():\n    a = 1\n  b = 2\n", 3),
        ("a.py", "a = 1\n  b = 2\n", 2),
        ("a.py", "def f():\n    if a:\n        b()\n      else:\n        c()\n", 4),
        ("a.js", "let a = 1;\r\nlet b = (2;\r\n", 2),
        ("a.tsx", "const a: = 1;", 1),
        ("a.go", "package a\nfunc f( {}\n", 2),
        ("A.java", "class A {\n int a = 1\n}", 2),
        ("a.json", "{\n\"a\": 1,,\n}", 2),
        ("tsconfig.json", "{\n\"a\": [1 2]\n}", 2),
        ("a.toml", "a = 1\nb = \n", 2),
    ];
    none_wrong(rows.into_iter().filter_map(|(path, text, line)| {
        let found = syntax_errors(&[change(path, "", text)]);
        (!found.first().is_some_and(|error| error.starts_with(&format!("{path}:{line}: "))))
            .then(|| format!("{text:?}: {found:?}"))
    }));
}

#[test]
fn valid_files_and_old_errors_are_not_reported() {
    let python = "\u{feff}import a; import b\r\n@d\r\nclass A:\r\n    # note\r\n    def f(self): return 1\r\n# low\r\n    x = (1,\r\n  2)\r\n\
                  try:\r\n\tpass\r\nexcept E:\r\n  y = 1 if a \\\r\n else 2\r\nmatch a:\r\n    case 1: pass\r\n";
    let changed = [
        change("a.py", "", python),
        change("a.go", "", "package a\ntype A struct{}"),
        change("a.jsx", "", "const a = <b>c</b>;"),
        change("a.json", "", "\u{feff}{}"),
        change("tsconfig.json", "", "{ // why\n\"a\": 1, }"),
        change("a.rs", "fn a() { ?? }\n", "fn b() {}\nfn a() { ?? }\n"),
        change("tests/fixtures/bad.py", "", "def ("),
        change("gone.py", "def (", ""),
        change("notes.md", "", "def ("),
    ];
    assert_eq!(syntax_errors(&changed), [""; 0]);
}
