//! Picks the lines of a check's output that help to repair the failure.

use capstan_text::tokens;

use crate::pattern;

const MAX_LINE_BYTES: usize = 400;
/// How many lines after an error are likely to explain it.
const CONTEXT: usize = 14;
const CLOSING_LINES: usize = 6;
const GAP: &str = "[…]\n";

/// Progress, passed tests, and stack frames outside the project.
pub fn is_noise(line: &str) -> bool {
    pattern!(concat!(
        r"^ +(?:Compiling|Checking|Downloading|Downloaded|Finished|Blocking|Locking|Adding|Updating|PASS) ",
        r"|^test .* \.\.\. (?:ok|ignored.*)$|^=== (?:RUN|PAUSE|CONT|NAME) |^ *--- (?:PASS|SKIP)|^(?:ok  |\?   )\t|^PASS",
        r"|^ *(?:ok [0-9]+|# Subtest:|duration_ms:|✔|✓|---$|\.\.\.$)| \.\.\. ok$| PASSED +\[|^(?:[^ ]+\.py )?[.sx]+ *(?:\[ *[0-9]+%\])?$",
        r"|node:internal|\(node:|node_modules/.*:[0-9]+|/(?:site-packages|lib/python[0-9.]+)/.*(?:line |:)[0-9]+|<frozen |at /rustc/",
        r"|^ +[0-9]+: (?:core::|std::|__rustc::|<.* as core::)|^note: Some details are omitted|^ *Nextest run ID",
        r"|^[ \t]+at (?:[a-z.]+/)?(?:java|jdk|sun|junit|org\.(?:junit|gradle|apache\.maven|opentest4j))\.",
        r"|^\[INFO\](?: -.*| Scanning.*)?$|^npm (?:notice|warn)|^note: run with `RUST_BACKTRACE|^> Task .*(?:UP-TO-DATE|NO-SOURCE)$",
    ))
    .is_match(line)
}

fn is_error(line: &str) -> bool {
    pattern!(concat!(
        r"^(?:error|fatal|panic|Traceback|Caused by|Exception|E  |---- .* ----$|_+ .* _+$|\* What went wrong)",
        r"|FAIL|ERROR|panicked at|(?:Error|Exception)(?::|$| \[)|[: ]error(?::| TS)|[Aa]ssertion.* failed|^ *not ok|[✖✘✕×●]",
        r"|^ +[0-9]+\) |^ *[^ ]+\.go:[0-9]+:|\*\*\* ",
    ))
    .is_match(line)
}

pub fn useful_lines(output: &str, max_tokens: usize) -> String {
    let output = output.trim_matches('\n');
    if tokens::estimate(output) <= max_tokens {
        return output.to_owned();
    }
    let lines: Vec<_> = output.lines().filter(|line| !line.is_empty() && !is_noise(line)).map(shortened).collect();
    if lines.is_empty() {
        return tokens::tail(output, max_tokens).to_owned();
    }
    let kept = choose(&lines, max_tokens);
    if !kept.contains(&true) {
        let first = lines.iter().find(|line| is_error(line)).or(lines.last());
        return tokens::head(first.map_or("", String::as_str), max_tokens).to_owned();
    }
    let mut excerpt = String::new();
    for (index, line) in lines.iter().enumerate() {
        if kept[index] {
            excerpt.extend([line, "\n"]);
        } else if index == 0 || kept[index - 1] {
            excerpt += GAP;
        }
    }
    tokens::tail(excerpt.trim_end(), max_tokens).to_owned()
}

fn shortened(line: &str) -> String {
    match line.len() > MAX_LINE_BYTES {
        true => format!("{}…", &line[..line.floor_char_boundary(MAX_LINE_BYTES)]),
        false => line.to_owned(),
    }
}

/// Spends the budget on the summary, then on the first errors in full, then on naming the others, then on the end.
fn choose(lines: &[String], max_tokens: usize) -> Vec<bool> {
    let errors: Vec<_> = (0..lines.len()).filter(|&index| is_error(&lines[index])).collect();
    // A bare list of failed tests explains nothing, and the details follow it.
    let explained = errors.iter().filter(|&&index| !lines[index].ends_with("... FAILED"));
    let in_full = explained.flat_map(|&index| (index..lines.len().min(index + CONTEXT)).chain(index.checked_sub(1)));
    let (mut kept, mut spent) = (vec![false; lines.len()], tokens::estimate(GAP));
    let mut keep = |wanted: &mut dyn Iterator<Item = usize>, limit: usize| {
        for index in wanted {
            if kept[index] {
                continue;
            }
            let joins = (index > 0 && kept[index - 1]) || kept.get(index + 1) == Some(&true);
            let cost = tokens::estimate(&lines[index]) + 1 + if joins { 0 } else { tokens::estimate(GAP) };
            if spent + cost > limit {
                break;
            }
            (kept[index], spent) = (true, spent + cost);
        }
    };
    keep(&mut (0..lines.len()).rev().take(CLOSING_LINES), max_tokens / 4);
    keep(&mut in_full.clone(), max_tokens / 5 * 4);
    keep(&mut errors.iter().copied(), max_tokens);
    keep(&mut in_full.clone(), max_tokens);
    keep(&mut (0..lines.len()).rev().take(if errors.is_empty() { usize::MAX } else { 2 * CONTEXT }), max_tokens);
    kept
}
