//! Names failures so that two runs can be compared, even in different copies of the tree.

use std::collections::{BTreeMap, BTreeSet};

use crate::pattern;

/// The failed tests, and one entry for each thing that did not build or load.
pub fn names(output: &str) -> Vec<String> {
    let mut names = BTreeSet::new();
    names.extend(self_contained(output));
    names.extend(libtest(output));
    names.extend(go(output));
    names.extend(mocha(output));
    names.extend(numbered(tap(output)));
    names.extend(numbered(jest(output)));
    let names: BTreeSet<_> = names.iter().map(|name| without_run_details(name)).collect();
    let mut names = Vec::from_iter(names);
    // A file that fails to load has the same name whatever the cause, and a new cause is a new failure.
    let broken = pattern!(
        r"(?m)\[(?:build|setup) failed\]|_FailedTest|^ERROR [^ :\n]+(?: - .*)?$|Test suite failed to run|Failed Suites|^error: could not compile|COMPILATION ERROR|Compilation failed|^  exitCode: |^ *'test failed'|process didn't exit successfully.*signal"
    );
    if !names.is_empty() && broken.is_match(output) {
        let causes = pattern!(concat!(
            r"(?m)(?:Import|ModuleNotFound|Syntax|Indentation|Name|Reference|Type|Attribute)Error: .*|Cannot find (?:module|package) .*",
            r"|^error(?:\[E[0-9]+\].*|: could not compile .*)|^[^ \n]+\.(?:go|java|kt):\[?[0-9]+[:,].*|error TS.*|\(signal: .*",
        ));
        names.extend(causes.find_iter(output).map(|cause| steady(cause.as_str())).collect::<BTreeSet<_>>());
    }
    names
}

/// Failures that one line names in full.
fn self_contained(output: &str) -> impl Iterator<Item = String> {
    let lines = pattern!(concat!(
        r"(?m)^(?:FAILED|ERROR|SUBFAIL[^ \n]*) ([^ (\n].*?\.(?:py|txt|rst|md)(?:::[^\[\n]*?(?:\[.*?\])?)?)(?: - .*)?$", // pytest
        r"|^(?:FAIL|ERROR|UNEXPECTED SUCCESS): ([^ \n]+ \([^ \n]+\).*)$", // unittest
        r"|^FAIL: ([^ \n]+)$",                                            // automake
        r"|^ +(?:FAIL|SIG[A-Z]+|TIMEOUT) \[[^\]\n]*\] (?:\([^)\n]*\) )?(.+)$", // nextest
        r"|^ +FAIL  (.+)$",                                               // vitest, uvu
        r"|^ *✖ (.+) \([0-9.]+m?s\)$",                                    // node:test
        r"|^ *✘ \[fail\]: (.+)$",                                         // ava
        r"|^\(fail\) (.+?)(?: \[[0-9.]+m?s\])?$",                         // bun
        r"|^(?:\[ERROR\] )?([^ \n]+?) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!$", // Surefire
        r"|^([^ >\n].* > .+) FAILED$",                                    // Gradle
        r"|^\t *[0-9]+ - (.+) \((?:Failed|Timeout|SEGFAULT|Subprocess aborted|Not Run)\)", // ctest
    ));
    lines.captures_iter(output).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str().to_owned()))
}

/// Two test binaries may each have a test of the same name, so Cargo's name for the binary is added.
fn libtest(output: &str) -> Vec<String> {
    let lines = pattern!(
        r"(?m)^test (.+) \.\.\. FAILED$|^---- (.+) stdout ----$|^error: (?:doc)?test failed, to rerun pass `(.*)`"
    );
    let (mut names, mut waiting) = (Vec::new(), Vec::new());
    for found in lines.captures_iter(output) {
        if let Some(binary) = found.get(3) {
            names.extend(waiting.drain(..).map(|name| format!("{name} ({})", binary.as_str())));
        } else if let Some(name) = found.get(1).or(found.get(2)) {
            waiting.push(pattern!(r" \(line [0-9]+\)| - should panic$").replace_all(name.as_str(), "").into_owned());
        }
    }
    names.extend(waiting);
    names
}

fn go(output: &str) -> Vec<String> {
    // Packages that failed outside any test.
    let mut whole = Vec::new();
    let (mut names, mut waiting) = (Vec::new(), Vec::new());
    for found in pattern!(r"(?m)--- FAIL: ([^ \n]+) \(|^FAIL\t([^ \t\n]+)").captures_iter(output) {
        match (found.get(1), found.get(2).map(|package| package.as_str())) {
            (Some(name), _) => waiting.push(name.as_str()),
            (_, Some(package)) if waiting.is_empty() => whole.push(package.to_owned()),
            (_, Some(package)) => names.extend(waiting.drain(..).map(|name| format!("{package} {name}"))),
            _ => {}
        }
    }
    names.extend(waiting.into_iter().map(str::to_owned));
    if !names.is_empty() {
        names.extend(whole);
    }
    names
}

fn mocha(output: &str) -> Vec<String> {
    let Some((_, details)) = output.split_once(" failing\n") else { return Vec::new() };
    let titles = pattern!(r"(?m)^  [0-9]+\) ((?:.+\n)*?.*):$").captures_iter(details);
    titles.map(|found| found[1].lines().map(str::trim).collect::<Vec<_>>().join(" > ")).collect()
}

fn jest(output: &str) -> Vec<String> {
    let output = output.split("Summary of all failing tests").next().unwrap_or(output);
    let (mut file, mut names) = ("", Vec::new());
    for found in pattern!(r"(?m)^ ?FAIL +(.+?)(?: \([0-9.]+ m?s\))?$|^  ● (.+)$").captures_iter(output) {
        match (found.get(1), found.get(2).map(|title| title.as_str())) {
            (Some(path), _) => file = path.as_str().trim_start_matches("./"),
            (_, Some(title)) if title != "Console" && !file.is_empty() => names.push(format!("{file} > {title}")),
            _ => {}
        }
    }
    names
}

fn tap(output: &str) -> Vec<String> {
    let (mut title, mut names) = (None, Vec::new());
    for found in pattern!(r"(?m)^# (.+)$|^ *not ok(?: [0-9]+)?( - | )(.*)$").captures_iter(output) {
        let Some(name) = found.get(3).map(|name| name.as_str()) else {
            title = found.get(1).map(|title| title.as_str());
            continue;
        };
        let name = name.split(" # time=").next().unwrap_or(name);
        match title {
            _ if name.to_lowercase().contains("# todo") => {}
            // tape names the assertion here, and the test in the comment above.
            Some(title) if &found[2] == " " => names.push(format!("{title} > {name}")),
            _ => names.push(name.to_owned()),
        }
    }
    names
}

/// Titles need not be unique, and a second failure under an old title is a new one.
fn numbered(names: Vec<String>) -> impl Iterator<Item = String> {
    let mut seen = BTreeMap::new();
    names.into_iter().map(move |name| match *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
        1 => name,
        count => format!("{name} #{count}"),
    })
}

/// Drops what differs between runs and copies: the folders of absolute paths, addresses and temporary names.
fn without_run_details(text: &str) -> String {
    // Between quotes or parentheses, a path may hold spaces.
    let text = pattern!(r#"(['"(])(?:file://)?/[^:'"()\n]*/"#).replace_all(text, "$1");
    let text = pattern!(r#"(^|[ '"`(=\[]|file://)/(?:[^ /:'"`()\n]+/)+"#).replace_all(&text, "$1");
    pattern!(r"0x[0-9a-fA-F]{6,}|(?-u:\b)[0-9a-f]{12,}(?-u:\b)|(?-u:\b)\.?tmp\.?[A-Za-z0-9_]{6,}")
        .replace_all(&text, "_")
        .into_owned()
}

/// Stands for output that names no failure. Times, line numbers, progress and the order of lines do not change it.
pub fn fingerprint(output: &str) -> String {
    let lines = output.lines().filter(|line| !line.trim().is_empty() && !super::excerpt::is_noise(line));
    let lines = lines.filter(|line| {
        !pattern!(r"^(?:rootdir|Test project |npm (?:error|ERR!) |\[INFO\]| *RUN |make.*(?:Entering|Leaving))")
            .is_match(line)
    });
    let lines: Vec<_> = lines.map(steady).collect::<BTreeSet<_>>().into_iter().collect();
    format!("output {}", &capstan_text::digest(lines.join("\n").as_bytes())[..12])
}

/// A line without its times, positions and spacing.
fn steady(line: &str) -> String {
    let varying = pattern!(concat!(
        r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ]?[0-9:._+Z-]*|[0-9]+:[0-9]{2}:[0-9]{2}[0-9.]*",
        r"|[0-9][0-9.]* ?(?:[mµn]?s|secs?|seconds?|min)(?-u:\b)|duration_ms:? [0-9.]+",
        r"|:[0-9]+(?::[0-9]+)?|(?i-u:line|pid|process|seed|port|goroutine)[ =:]+[0-9]+|[\[(][0-9]+(?:, ?[0-9]+)?[\])]",
        r"|^[ >]*[0-9]+ +\||[-=_^~]{3,}",
    ));
    without_run_details(&varying.replace_all(line, "")).split_whitespace().collect::<Vec<_>>().join(" ")
}
