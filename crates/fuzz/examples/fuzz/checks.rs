//! What checks print, and changes to tests.

use capstan_checks::{Change, Check, Kind, Project, Status, read_result, syntax_errors};
use capstan_text::tokens;

use crate::Input;

const MAX_TOKENS: usize = 60;

/// A failing exit never passes, a failure has a name, the excerpt fits, and CRLF changes nothing.
pub fn output(input: &Input<'_>) {
    let [output] = input.texts();
    let check = Check { command: "make test".into(), kind: Kind::Tests, runner: None };
    let exit = input.pick(&[1, 0, 5, 127]);
    let report = read_result(&check, Some(exit), &output, MAX_TOKENS);
    assert!(exit == 0 || report.status != Status::Passed, "{report:?}");
    assert_eq!(report.failures.is_empty(), report.status != Status::Failed, "{report:?}");
    assert!(report.status == Status::CannotStart || tokens::estimate(&report.excerpt) <= MAX_TOKENS, "{report:?}");
    if input.choice.is_multiple_of(3) {
        assert_eq!(read_result(&check, Some(exit), &output.replace('\n', "\r\n"), MAX_TOKENS), report);
    }
}

/// Any two versions of a file can be compared, and a blank line at the end of one weakens nothing.
pub fn weakening(input: &Input<'_>) {
    let [before, after] = input.texts();
    let path = input.pick(&[
        "tests/test_a.py",
        "tests/a.rs",
        "a.test.ts",
        "a_test.go",
        "src/test/java/ATest.java",
        "Makefile",
        "package.json",
        "pyproject.toml",
    ]);
    let project = Project::detect(&crate::FOLDER, &["true".into()]);
    let (before, spaced) = (format!("{before}\n"), format!("{before}\n\n"));
    let change = |before, after| [Change { path, before, after: Some(after) }];
    if !after.is_empty() {
        project.concerns(&change(Some(before.as_bytes()), after.as_bytes()));
        syntax_errors(&change(Some(before.as_bytes()), after.as_bytes()));
    } else if syntax_errors(&change(None, before.as_bytes())).is_empty() {
        assert_eq!(project.concerns(&change(Some(before.as_bytes()), spaced.as_bytes())), [""; 0]);
    }
}
