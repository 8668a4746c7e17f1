//! Notices when a model says that the tests pass, so that they are run even though nothing changed.

const SUBJECTS: &[&str] = &["test", "tests", "check", "checks", "suite", "everything"];
const VERDICTS: &[&str] = &["pass", "passed", "passing", "green", "succeed", "succeeds", "fixed"];
/// After "passes" any other word is an object, as in "the test passes 2 to add".
const AFTER_PASSES: &[&str] = &["now", "again", "and", "with", "without", "on", "in", "cleanly", "successfully"];
const HEDGES: &[&str] = &["not", "t", "cannot", "never", "if", "whether", "would", "until", "except", "but"];

pub(crate) fn says_tests_pass(text: &str) -> bool {
    text.to_lowercase().replace(". ", "\n").split(['\n', ';', '!', '。']).any(|sentence| {
        let words: Vec<&str> = sentence.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
        let passes = words.iter().position(|word| *word == "passes");
        let passes = passes.is_some_and(|at| words.get(at + 1).is_none_or(|next| AFTER_PASSES.contains(next)));
        let english = has(SUBJECTS) && (passes || has(VERDICTS)) && !has(HEDGES);
        english || (sentence.contains("测试") && sentence.contains("通过") && !sentence.contains(['不', '未', '没']))
    })
}
