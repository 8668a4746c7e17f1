//! What a small model is told when it is to write a function anew.

use capstan_text::tokens;

use crate::Suspect;

/// A small model is led astray by more of a failure than this.
const FAILURE_TOKENS: usize = 160;
/// Lines of a failure that say where it happened, and not what.
const PLUMBING: [&str; 5] = ["Traceback (", "File \"", "at ", "note: run with", "[exit code"];

pub const REWRITER: &str = "You are an expert programmer.";
pub(crate) const STARTED_AFRESH: &str = "Your changes did not help, so they were rolled back.";

/// The old body is left out, because a small model copies what it sees, fault and all.
pub fn rewrite(name: &str, old_body: &str, failure: &str) -> String {
    let is_quoted = |line: &&str| old_body.lines().any(|old| old.trim() == *line);
    let tells = |line: &&str| line.contains(char::is_alphanumeric) && !PLUMBING.iter().any(|it| line.starts_with(it));
    let lines: Vec<_> = failure.lines().map(str::trim).filter(|line| tells(line) && !is_quoted(line)).collect();
    let all = lines.join("\n");
    let end = tokens::tail(&all, FAILURE_TOKENS);
    // The last of several failures may be another function's.
    let own = all.find(name).filter(|_| !end.contains(name));
    let failure = own.map_or(end, |at| tokens::head(&all[at..], FAILURE_TOKENS));
    format!(
        "Write the function `{name}` correctly, as short code with no comments. An earlier version failed with:\n{failure}"
    )
}

/// The start of the model's reply, which it goes on from.
pub fn rewrite_begun(path: &str, code: &str) -> String {
    let language = match path.rsplit('.').next().unwrap_or_default() {
        "py" => "python",
        "rs" => "rust",
        "js" => "javascript",
        "ts" => "typescript",
        "cs" => "csharp",
        extension => extension,
    };
    format!("```{language}\n{}", code.trim_start_matches('\n').trim_end())
}

pub(crate) fn rewritten(Suspect { path, name, .. }: &Suspect, tries: usize, afresh: bool, answer: &str) -> String {
    let what = format!(
        "`{name}` in {path} was written anew; try {tries} mended a test. Only the tests chose it, so read the diff."
    );
    if afresh {
        format!("The first changes did not help and were rolled back. {what}")
    } else {
        format!("{answer}\n\nA test still failed, so {what}").trim_start().into()
    }
}
