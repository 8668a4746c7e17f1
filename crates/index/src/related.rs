//! Follows the code's own links: from tests to what they exercise, and along imports and calls.

use std::cmp::Reverse;
use std::path::Path;

use foldhash::HashSet;

use crate::kinds::{self, Kind};
use crate::rank::{self, OUTRIGHT, Ranked};
use crate::study::{self, Studied};
use crate::{tree, words};

const TESTS: usize = 2;
const FILES_PER_TEST: usize = 2;
/// Makes up for a test's usual share, and more.
const TEST_GAIN: f32 = 3.75;
/// The share of a test's score that a file which it exercises gets.
const EXERCISED: f32 = 0.8;
/// How many of the best files pass something on.
const LEADERS: usize = 5;
const LINK: f32 = 0.14;

/// For a request about failing tests, lifts the tests and the files that they exercise. `files` stay best first.
pub fn favour_tests(root: &Path, files: &mut [Ranked]) {
    let is_test = |it: &Ranked| it.kind == Kind::Test && kinds::is_code(&it.file.path);
    for test in files.iter_mut().filter(|it| it.score < OUTRIGHT && is_test(it)) {
        test.score = test.score * TEST_GAIN + 1.0;
    }
    rank::sort(files);
    let tests: Vec<Ranked> = files.iter().filter(|it| is_test(it)).take(TESTS).copied().collect();
    for test in tests {
        let bytes = tree::bytes(root, test.file).unwrap_or_default();
        for at in linked(&test.file.path, &tree::text(&bytes), files).into_iter().take(FILES_PER_TEST) {
            files[at].score = files[at].score.max(test.score * EXERCISED);
        }
    }
    rank::sort(files);
}

/// The places of the source files that the file at `from` imports or is the test of, surest and nearest first.
pub fn linked(from: &str, text: &str, files: &[Ranked]) -> Vec<usize> {
    let imported = imports(text);
    let subject = ["Tests", "Test", "tests", "test", "_spec"]
        .iter()
        .fold(kinds::stem(from).to_owned(), |name, mark| name.replace(mark, ""));
    let subject = (Kind::of(from) == Kind::Test).then(|| words::term(subject));
    let link = |path: &str| {
        let name = kinds::module(path).1;
        let namesake = !name.is_empty() && subject == Some(words::term(name));
        // The entry file at the top has its name in a manifest.
        let imported = imported.contains(&words::term(name.replace('-', "_"))) || name.is_empty() && subject.is_some();
        let strength = 4 * u8::from(namesake) + u8::from(imported) * if name == kinds::stem(path) { 2 } else { 1 };
        (strength > 0).then(|| (strength, from.split('/').zip(path.split('/')).take_while(|(a, b)| a == b).count()))
    };
    let sources = files.iter().enumerate().filter(|(_, it)| it.kind == Kind::Source && it.file.path != from);
    let mut links: Vec<_> = sources.filter_map(|(at, it)| Some((Reverse(link(&it.file.path)?), at))).collect();
    links.sort_unstable();
    links.into_iter().map(|(_, at)| at).collect()
}

/// Lifts the files that the best ones import, or whose functions their best sections call.
pub fn follow_links(files: &mut [Studied]) {
    let mut gains = vec![0.0; files.len()];
    for (place, leader) in files.iter().enumerate().take(LEADERS) {
        let Some((best, _)) = leader.best_section().filter(|_| leader.score > 0.0) else { continue };
        let imported = imports(&leader.text);
        let calls =
            leader.text[best.bytes.clone()].split('(').filter_map(|it| it.rsplit(|c| !words::is_word(c)).next());
        let called: HashSet<&str> = calls.collect();
        for (_, (file, gain)) in files.iter().zip(&mut gains).enumerate().filter(|&(at, _)| at != place) {
            let mut defined = file.sections.iter().filter_map(|(it, _)| Some(&file.text[it.head.clone()?.1]));
            let links = [
                imported.contains(&words::term(kinds::module(&file.path).1.replace('-', "_"))),
                defined.any(|name| called.contains(name)),
            ];
            *gain += LINK * file.share * f32::from(links.contains(&true));
        }
    }
    files.iter_mut().zip(gains).for_each(|(file, gain)| file.score += gain);
    study::sort(files);
}

/// The names on the lines that import something.
fn imports(text: &str) -> HashSet<words::Term> {
    let imports = |line: &&str| {
        let line = line.strip_prefix("pub ").unwrap_or(line);
        let first = line.split(' ').next().unwrap_or_default();
        matches!(first, "import" | "from" | "use" | "mod" | "#include" | "using" | "require" | "require_relative")
            || matches!(first, "const" | "let" | "var") && line.contains("require(")
            || line.starts_with("} from")
    };
    let lines = text.lines().map(str::trim_ascii_start).filter(imports);
    let names = lines.flat_map(|line| line.split(|letter| !words::is_word(letter) && letter != '-'));
    names.filter(|name| !name.is_empty()).map(|name| words::term(name.replace('-', "_"))).collect()
}
