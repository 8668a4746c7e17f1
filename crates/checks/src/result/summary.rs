//! Reads how many tests passed and failed from the closing lines of test runners.

use crate::paths::among;
use crate::pattern;

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub passed: u64,
    pub failed: u64,
}

impl Counts {
    fn plus(self, other: Counts) -> Counts {
        Counts { passed: self.passed.saturating_add(other.passed), failed: self.failed.saturating_add(other.failed) }
    }

    fn of(total: u64, failed: u64, skipped: u64) -> Counts {
        Counts { passed: total.saturating_sub(failed).saturating_sub(skipped), failed }
    }
}

type Reader = fn(&str) -> Option<Counts>;

/// Tests may print anything, summaries of other runs included, so looser forms count only where no stricter one occurs.
const TIERS: [&[Reader]; 4] = [
    &[libtest, pytest, unittest, node, jest_and_vitest, mocha_and_ava, uvu, go, surefire, ctest, automake, bun],
    &[plain],
    &[go_packages],
    &[tap],
];

pub fn read(output: &str) -> Option<Counts> {
    TIERS.iter().find_map(|readers| total(readers.iter().filter_map(|read| read(output))))
}

/// Whether a runner's failing exit code only says that it found nothing to run.
pub fn found_no_tests(exit: i32, output: &str) -> bool {
    let python =
        exit == 5 && pattern!(r"no tests ran|NO TESTS RAN|[0-9] (?:skipped|deselected|warnings?)").is_match(output);
    python
        || pattern!(
            r"No tests found|No test files found|Couldn.t find any files to test|error: no tests to run|No tests were (?:found|executed)|no packages to test|did not discover any tests"
        )
        .is_match(output)
}

fn total(counts: impl Iterator<Item = Counts>) -> Option<Counts> {
    counts.reduce(Counts::plus)
}

fn number(digits: &str) -> u64 {
    digits.parse().unwrap_or(0)
}

fn words(line: &str) -> Vec<&str> {
    line.split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !among(word, "test tests") && !word.is_empty())
        .collect()
}

/// The sum of the numbers that stand before one of `labels`, as in "3 passed".
fn before(line: &str, labels: &str) -> u64 {
    let words = words(line);
    words.windows(2).filter(|pair| among(pair[1], labels)).map(|pair| number(pair[0])).fold(0, u64::saturating_add)
}

/// The sum of the numbers that follow one of `labels`, as in "Failures: 3".
fn after(line: &str, labels: &str) -> u64 {
    let words = words(line);
    words.windows(2).filter(|pair| among(pair[0], labels)).map(|pair| number(pair[1])).fold(0, u64::saturating_add)
}

/// Adds up every match of `lines`, each in the form "3 passed, 1 failed".
fn labelled(lines: &regex::Regex, output: &str) -> Option<Counts> {
    total(lines.find_iter(output).map(|line| tally(line.as_str())))
}

fn tally(line: &str) -> Counts {
    Counts {
        passed: before(line, "passed passing pass xpassed"),
        failed: before(line, "failed failing fail failures failure error errors timed"),
    }
}

fn libtest(output: &str) -> Option<Counts> {
    // nextest repeats the libtest summary of each failed test.
    labelled(pattern!(r"(?m)^ *Summary \[.*\] .* run: .*"), output)
        .or_else(|| labelled(pattern!(r"(?m)^test result: .*"), output))
}

fn pytest(output: &str) -> Option<Counts> {
    let summary = pattern!(
        r"(?m)^(?:=+ )?(?:no tests ran|[0-9]+ (?:passed|failed|skipped|errors?|deselected|xfailed|xpassed|warnings?)(?:, [0-9]+ [a-z ]+)*) in [0-9.]+ ?s(?:econds)?(?: \([0-9:]+\))?(?: =+)?$"
    );
    labelled(summary, output)
}

fn unittest(output: &str) -> Option<Counts> {
    let summaries = pattern!(r"(?m)^Ran ([0-9]+) tests? in .*\n+((?:OK|FAILED|NO TESTS RAN).*)").captures_iter(output);
    total(summaries.map(|found| {
        let verdict = found[2].replace("expected failures", "skipped");
        Counts::of(number(&found[1]), after(&verdict, "failures errors successes"), after(&verdict, "skipped"))
    }))
}

/// node:test in both of its formats, tape, and tap.
fn node(output: &str) -> Option<Counts> {
    let lines = pattern!(r"(?m)^(?:#|ℹ) (?:(?:pass|fail|cancelled) +[0-9]+|\{ total: .*\})$").find_iter(output);
    let counts = total(
        lines
            .map(|line| line.as_str())
            .map(|line| Counts { passed: after(line, "pass"), failed: after(line, "fail cancelled") }),
    )?;
    // tape counts a skipped assertion as passed.
    let is_tape = output.contains("\n# pass  ");
    Some(if is_tape {
        Counts { passed: tap(output).map_or(counts.passed, |lines| lines.passed), ..counts }
    } else {
        counts
    })
}

fn jest_and_vitest(output: &str) -> Option<Counts> {
    labelled(pattern!(r"(?m)^(?:Tests: +[0-9].* total| +Tests +(?:[0-9].*\([0-9]+\)|no tests))$"), output)
}

fn mocha_and_ava(output: &str) -> Option<Counts> {
    labelled(pattern!(r"(?m)^  [0-9]+ (?:passing \(.*\)|failing|tests? (?:passed|failed|skipped))$"), output)
}

fn bun(output: &str) -> Option<Counts> {
    labelled(pattern!(r"(?m)^ +[0-9]+ (?:pass|fail)$"), output)
}

fn uvu(output: &str) -> Option<Counts> {
    let summaries = pattern!(r"(?m)^ +Total: +([0-9]+)\n +Passed: +([0-9]+)$").captures_iter(output);
    total(summaries.map(|found| Counts::of(number(&found[1]), number(&found[1]).saturating_sub(number(&found[2])), 0)))
}

fn go(output: &str) -> Option<Counts> {
    let results = pattern!(r"(?m)--- (PASS|FAIL|SKIP): [^ /]+ \([0-9.]+s\)$").captures_iter(output);
    total(results.map(|found| Counts { passed: (&found[1] == "PASS").into(), failed: (&found[1] == "FAIL").into() }))
}

/// Without -v, Go says only that a package passed.
fn go_packages(output: &str) -> Option<Counts> {
    let packages = pattern!(r"(?m)^(?:ok  |\?   )\t.*").find_iter(output);
    total(packages.map(|line| Counts { passed: (!line.as_str().contains("[no test")).into(), failed: 0 }))
}

/// The line for each class goes on with its time, so only totals match.
fn surefire(output: &str) -> Option<Counts> {
    let lines =
        pattern!(r"(?m)Tests run: [0-9]+, Failures: [0-9]+, Errors: [0-9]+, Skipped: [0-9]+(?:, Flakes: [0-9]+)?$");
    let read = |line| Counts::of(after(line, "run"), after(line, "Failures Errors"), after(line, "Skipped"));
    total(lines.find_iter(output).map(|line| read(line.as_str())))
}

fn ctest(output: &str) -> Option<Counts> {
    let lines =
        pattern!(r"(?m)^[0-9]+% tests passed(?:, ([0-9]+) tests? failed)? out of ([0-9]+)").captures_iter(output);
    let skipped = output.matches(" (Skipped)\n").count() as u64;
    total(lines.map(|found| Counts::of(number(&found[2]), found.get(1).map_or(0, |n| number(n.as_str())), skipped)))
}

fn automake(output: &str) -> Option<Counts> {
    let lines = pattern!(r"(?m)^# (?:PASS|FAIL|XPASS|ERROR): +[0-9]+$").find_iter(output).map(|line| line.as_str());
    total(lines.map(|line| Counts { passed: after(line, "PASS"), failed: after(line, "FAIL XPASS ERROR") }))
}

fn plain(output: &str) -> Option<Counts> {
    let lines = pattern!(
        r"(?mi-u)^(?:[a-z =*#\[\]-]{0,30}:? )?(?:[0-9]+ tests?[,:] )?([0-9]+/)?[0-9]+ (?:tests? )?(?:passed|failed)\b[ -~]*$"
    );
    let read = |found: regex::Captures<'_>| {
        let line = found[0].to_lowercase();
        let counts = tally(&line);
        // "3/4 passed"
        let passed = found.get(1).map(|passed| number(passed.as_str().trim_end_matches('/')));
        passed.map_or(counts, |passed| Counts { passed, failed: counts.passed.saturating_sub(passed) })
    };
    let examples = pattern!(
        r"(?mi-u)^([0-9]+) (?:tests?|examples?|specs?|runs?), (?:[0-9]+ assertions?, )?[0-9]+ failures?[ -~]*$"
    );
    let examples = examples.captures_iter(output).map(|found| {
        let line = found[0].to_lowercase();
        Counts::of(number(&found[1]), tally(&line).failed, before(&line, "pending skips skipped ignored"))
    });
    total(examples).or_else(|| total(lines.captures_iter(output).map(read)))
}

fn tap(output: &str) -> Option<Counts> {
    let lines = pattern!(r"(?m)^(?:not )?ok [0-9]+.*").find_iter(output).map(|line| line.as_str().to_lowercase());
    total(lines.map(|line| match line.contains("# skip") || line.contains("# todo") {
        true => Counts::default(),
        false => Counts { passed: line.starts_with("ok").into(), failed: line.starts_with("not").into() },
    }))
}
