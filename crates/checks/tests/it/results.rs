//! Reading output. The files in `outputs` are what the real runners printed, with their folder renamed.

use capstan_checks::Status::{CannotStart, Failed, NoTests, Passed, TimedOut};
use capstan_checks::{Check, Kind, Report, read_result};
use capstan_text::tokens;

use crate::none_wrong;

fn read(kind: Kind, command: &str, exit: i32, output: &str) -> Report {
    read_result(&Check { command: command.into(), kind, runner: None }, Some(exit), output, 400)
}

fn recorded(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/it/outputs/{name}.txt", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn each_runner_gives_its_count_and_failures_even_on_exit_zero() {
    let rows: &[(&str, u64, &[&str])] = &[
        ("libtest", 2, &["subtracts (--lib)"]),
        ("nextest", 2, &["calc subtracts"]),
        ("pytest", 2, &["test_a.py::T::test_bad"]),
        ("unittest", 2, &["test_bad (test_a.T.test_bad)"]),
        ("node-tap", 2, &["subtracts"]),
        ("node-spec", 2, &["subtracts"]),
        ("jest", 2, &["j.test.js > subtracts"]),
        ("vitest", 2, &["j.test.js > subtracts"]),
        ("mocha", 2, &["calc > subtracts"]),
        ("ava", 1, &["subtracts"]),
        ("tape", 2, &["subtracts > should be strictly equal"]),
        ("uvu", 2, &["\"subtracts\""]),
        ("go", 2, &["example.com/calc TestSub", "example.com/calc TestSub/neg"]),
        ("ctest", 2, &["subtracts"]),
    ];
    none_wrong(rows.iter().flat_map(|row| [(row, "\n"), (row, "\r\n")]).filter_map(|((name, run, failures), end)| {
        let report = read(Kind::Tests, "x", 0, &recorded(name).replace('\n', end));
        let is_right =
            report.status == Failed && report.tests_run == Some(*run) && report.failures == *failures && report.named;
        let is_short = tokens::estimate(&report.excerpt) <= 400 && !report.excerpt.contains('\x1b');
        (!is_right || !is_short).then(|| format!("{name}: {report:?}"))
    }));
}

#[test]
fn a_detected_runner_must_run_a_test() {
    let rows = [
        (0, "", NoTests),
        (0, "all good", NoTests),
        (0, "test result: ok. 0 passed; 0 failed; 2 ignored; 0 measured; 0 filtered out; finished in 0.00s", NoTests),
        (0, "Ran 2 tests in 0.0s\n\nOK (skipped=2)", NoTests),
        (5, "Ran 0 tests in 0.0s\n\nNO TESTS RAN", NoTests),
        (5, "==== no tests ran in 0.01s ====", NoTests),
        (0, "5 passed, 0 failed\n==== 2 skipped in 0.01s ====", NoTests),
        (1, "No tests found, exiting with code 1", NoTests),
        (0, "?   \tx\t[no test files]\nok  \ty\t0.1s [no tests to run]", NoTests),
        (0, "[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 2", NoTests),
        (0, "ok  \ty\t0.1s", Passed),
        (0, "Ran 2 tests in 0.0s\n\nOK (expected failures=1)", Passed),
        (0, "3 passed, 0 failed", Passed),
        (0, "Results: 3/3 tests passed", Passed),
        (0, "All 3 tests passed!", Passed),
        (0, "# TOTAL: 2\n# PASS:  2\n# XFAIL: 0\n# FAIL:  0", Passed),
        (0, "1 failed\n==== 2 passed, 1 xfailed, 1 warning in 61.01s (0:01:01) ====", Passed),
        (0, "Results: 2/3 tests passed", Failed),
        (0, "3 passed, 1 failed", Failed),
        (1, "3 passed, 0 failed", Failed),
    ];
    none_wrong(rows.into_iter().filter_map(|(exit, output, wanted)| {
        let report = read(Kind::Tests, "x", exit, output);
        (report.status != wanted || (wanted == Failed) == report.failures.is_empty())
            .then(|| format!("{output:?}: {report:?}"))
    }));
}

#[test]
fn a_given_check_is_judged_by_its_exit_code() {
    assert_eq!(read(Kind::Given, "x", 0, "3 passed, 1 failed").status, Passed);
    assert_eq!(read(Kind::Given, "x", 5, "no tests ran in 0.1s").status, Failed);
    let check = Check { command: "x".into(), kind: Kind::Given, runner: None };
    assert_eq!(read_result(&check, None, "3 passed", 100).status, TimedOut);
}

#[test]
fn the_environment_is_told_from_the_code() {
    let rows = [
        ("FOO=1 nope -x", 127, "bash: line 1: nope: command not found", CannotStart),
        ("./t.sh", 126, "/bin/bash: line 1: ./t.sh: Permission denied", CannotStart),
        ("npm test", 127, "> jest\nsh: 1: jest: not found", CannotStart),
        (
            "make test",
            2,
            "make: pytest: No such file or directory\nmake: *** [Makefile:2: test] Error 127",
            CannotStart,
        ),
        ("python3 -m pytest", 1, "/usr/bin/python3: No module named pytest", CannotStart),
        ("npm test", 1, "rm: cannot remove 'dist': Device or resource busy", CannotStart),
        ("npm test", 1, "Error: EBUSY: resource busy or locked, rmdir 'dist'", CannotStart),
        ("gradle test", 1, "Gradle could not start your build.\n> Could not initialize native services.", CannotStart),
        ("bash t.sh", 127, "calc.sh: line 3: ehco: command not found", Failed),
        ("make test", 2, "make: ./calc: No such file or directory\nmake: *** [Makefile:2: test] Error 127", Failed),
        ("python3 t.py", 1, "ModuleNotFoundError: No module named 'calc'", Failed),
        ("npm test", 1, "Error: Cannot find module './calc'", Failed),
        ("exit 127", 127, "", Failed),
    ];
    none_wrong(rows.into_iter().filter_map(|(command, exit, output, wanted)| {
        let status = read(Kind::Given, command, exit, output).status;
        (status != wanted).then(|| format!("{output:?}: {status:?}"))
    }));
}

#[test]
fn a_fingerprint_ignores_where_and_when_but_not_what() {
    let run = |folder: &str, line: u32, time: &str, got: u32| {
        let output = format!(
            "  File \"{folder}/t.py\", line {line}\nAssertionError: {got} != 3 <A at 0x7f{line}00aa10>\ntook {time}\n"
        );
        read(Kind::Given, "x", 1, &output)
    };
    let first = run("/a/b", 3, "0.1s", 1);
    assert!(!first.named);
    assert_eq!(first.failures, run("/tmp/start-9/b", 14, "12.5s", 1).failures);
    assert_ne!(first.failures, run("/a/b", 3, "0.1s", 2).failures);
}

#[test]
fn an_excerpt_keeps_the_failure_and_the_summary_of_a_long_run() {
    let chatter: String = (0..3000).map(|n| format!("test t{n} ... ok\nloading item {n}\n")).collect();
    let output = format!(
        "{chatter}thread 'a' panicked at src/a.rs:3:5:\n  left: 1\n right: 2\n{chatter}test result: FAILED. 9 passed; 1 failed;\n"
    );
    let excerpt = read(Kind::Tests, "x", 101, &output).excerpt;
    assert!(["src/a.rs:3:5", "right: 2", "9 passed"].iter().all(|piece| excerpt.contains(piece)), "{excerpt}");
    let check = Check { command: "x".into(), kind: Kind::Given, runner: None };
    for (output, limit) in [(output.as_str(), 0), (&output, 7), (&output, 90), (&"错".repeat(9000), 50)] {
        let excerpt = read_result(&check, Some(1), output, limit).excerpt;
        assert!(tokens::estimate(&excerpt) <= limit && (limit < 50 || excerpt.len() > 20), "{limit}: {excerpt}");
    }
    assert_eq!(read(Kind::Given, "x", 1, "\x1b[31ma\x1b[0m\n\nb\n").excerpt, "a\n\nb");
}

#[test]
fn a_file_that_does_not_load_is_known_by_its_cause() {
    let failures = |cause: &str, passed: u32| {
        let output = format!("E   {cause}\nERROR tests/test_a.py\n=== {passed} passed, 1 error in 0.1s ===\n");
        read(Kind::Tests, "x", 1, &output).failures
    };
    let missing = "ModuleNotFoundError: No module named 'yaml'";
    assert_eq!(failures(missing, 3), ["tests/test_a.py", missing]);
    assert_eq!(failures(missing, 3), failures(missing, 4));
    assert_ne!(failures(missing, 3), failures("SyntaxError: invalid syntax", 3));
}
