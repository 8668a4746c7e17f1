//! Notices when a model says that the tests pass, and when a person asks that they do.

const SUBJECTS: &[&str] = &["test", "tests", "check", "checks", "suite", "everything"];
const VERDICTS: &[&str] = &["pass", "passed", "passing", "green", "succeed", "succeeds", "fixed"];
/// After "passes" any other word is an object, as in "the test passes 2 to add".
const AFTER_PASSES: &[&str] = &["now", "again", "with", "without", "on", "in", "as", "cleanly", "successfully"];
/// These take back a whole sentence, and a negation only its own clause.
const CONDITIONS: &[&str] = &["if", "whether", "would", "until", "except"];
const NEGATIONS: &[&str] = &["not", "t", "cannot", "never"];
const CONJUNCTIONS: &[&str] = &["and", "but", "so", "because", "since"];
const TESTS: &[&str] = &["test", "tests", "pytest", "unittest", "check", "checks", "suite"];
const POLITE: &[&str] = &["please", "can", "could", "you"];
const REPAIRS: &[&str] = &["fix", "repair", "mend", "make", "get"];
const STATES: &[&str] =
    &["pass", "passes", "passing", "green", "fail", "fails", "failing", "failed", "failure", "failures", "broken"];
/// These ask for other work too, which passing tests would not show to be done.
const OTHER_WORK: &[&str] = &[
    "and",
    "sure",
    "ensure",
    "keep",
    "still",
    "also",
    "then",
    "implement",
    "refactor",
    "rename",
    "create",
    "write",
    "remove",
    "update",
    "upgrade",
    "support",
    "document",
];
const OTHER_WORK_IN_CHINESE: &[&str] =
    &["确保", "保证", "并", "然后", "添加", "新增", "实现", "重构", "重命名", "删除", "更新"];
/// A longer request is likely to ask for more than that.
const MOST_WORDS: usize = 40;

fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

fn has(words: &[&str], wanted: &[&str]) -> bool {
    words.iter().any(|word| wanted.contains(word))
}

fn affirms(clause: &[&str]) -> bool {
    let passes = clause.iter().position(|word| *word == "passes");
    let passes = passes.is_some_and(|at| clause.get(at + 1).is_none_or(|next| AFTER_PASSES.contains(next)));
    (passes || has(clause, VERDICTS)) && !has(clause, NEGATIONS)
}

pub(crate) fn says_tests_pass(text: &str) -> bool {
    text.to_lowercase().replace(". ", "\n").split(['\n', ';', '!', '。']).any(|sentence| {
        let all = words(sentence);
        let in_english = has(&all, SUBJECTS) && !has(&all, CONDITIONS);
        sentence.split([',', ':', '—', '，']).any(|part| {
            let english = in_english && words(part).split(|word| CONJUNCTIONS.contains(word)).any(affirms);
            english || (sentence.contains("测试") && part.contains("通过") && !part.contains(['不', '未', '没']))
        })
    })
}

/// Whether passing tests are all that a request asks for. In doubt they are not.
pub(crate) fn asks_for_a_pass(text: &str) -> bool {
    let text = text[..text.floor_char_boundary(32 * MOST_WORDS)].to_lowercase();
    let all = words(&text);
    let repairs = all.iter().find(|word| !POLITE.contains(word)).is_some_and(|verb| REPAIRS.contains(verb));
    let in_english = repairs && has(&all, TESTS) && has(&all, STATES) && !has(&all, OTHER_WORK);
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let in_chinese =
        says(&["测试"]) && says(&["通过", "失败"]) && says(&["修复", "修好", "让"]) && !says(OTHER_WORK_IN_CHINESE);
    all.len() <= MOST_WORDS && (in_english || in_chinese)
}
