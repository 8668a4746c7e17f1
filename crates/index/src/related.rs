//! For a request about failing tests, lifts the tests together with the files that they exercise.

use std::path::Path;

use foldhash::HashSet;

use crate::rank::{self, NAMED, Ranked};
use crate::{kinds, words};

const TESTS: usize = 2;
const FILES_PER_TEST: usize = 2;
const TEST_BONUS: f32 = 1.5;

/// `files` come and leave best first.
pub fn favour_tests(root: &Path, files: &mut [Ranked]) {
    let is_test = |file: &Ranked| !file.made && kinds::is_test(file.path);
    for test in files.iter_mut().filter(|file| file.score < NAMED && is_test(file)) {
        test.score = test.score * TEST_BONUS + 1.0;
    }
    rank::sort(files);
    let tests: Vec<Ranked> = files.iter().filter(|file| is_test(file)).take(TESTS).copied().collect();
    for test in tests {
        let imported = rank::with_text(root, test.path, &mut Vec::new(), |text, _| imports(text)).unwrap_or_default();
        let sources = files.iter_mut().filter(|file| !file.made && kinds::is_source(file.path));
        let linked = sources.filter_map(|file| Some((link(test.path, &imported, file.path)?, file)));
        let mut linked: Vec<_> = linked.filter(|(_, file)| !kinds::is_test(file.path)).collect();
        linked.sort_by_key(|(link, _)| std::cmp::Reverse(*link));
        for (_, file) in linked.into_iter().take(FILES_PER_TEST) {
            file.score = file.score.max(test.score * 0.95);
        }
    }
    rank::sort(files);
}

/// The names on the lines that import something.
fn imports(text: &str) -> HashSet<String> {
    let imports = |line: &&str| {
        kinds::among(
            "import from use mod #include using require require_relative",
            line.split(' ').next().unwrap_or(""),
        ) || line.contains("require(")
            || line.starts_with("} from")
    };
    let names = text
        .lines()
        .map(str::trim_start)
        .filter(imports)
        .flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric() && letter != '_' && letter != '-'));
    names.filter(|name| !name.is_empty()).map(String::from).collect()
}

/// How surely `test` exercises `path`, and how many folders they share.
fn link(test: &str, imported: &HashSet<String>, path: &str) -> Option<(u8, usize)> {
    let stem = kinds::stem(path);
    // The entry file of a package goes by the package's name.
    let entry = kinds::among("__init__ index mod lib", stem);
    let name = if entry { path.rsplit('/').skip(1).find(|&folder| folder != "src").unwrap_or("") } else { stem };
    let subject = kinds::stem(test).replace("Test", "").replace("tests", "").replace("test", "").replace("_spec", "");
    let namesake = !name.is_empty() && words::normal(&subject, |subject| words::normal(name, |name| subject == name));
    let imported = imported.contains(name) || entry && (name.is_empty() || imported.contains(&name.replace('-', "_")));
    let strength = 4 * u8::from(namesake) + u8::from(imported) * if entry { 1 } else { 2 };
    (strength > 0).then(|| (strength, test.split('/').zip(path.split('/')).take_while(|(a, b)| a == b).count()))
}
