//! What a small model is told when it is to write a function anew.

use capstan_text::tokens;

use crate::Suspect;

pub const REWRITER: &str = "You are an expert programmer.";
pub(crate) const STARTED_AFRESH: &str = "Your changes did not help, so they were rolled back.";

/// The old body is left out, because a small model copies what it sees, fault and all.
pub fn rewrite(name: &str, failure: &str) -> String {
    format!("Write the function `{name}` correctly. An earlier version failed with:\n{failure}")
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

/// The end of a check's output, without the lines that only underline or divide.
pub(crate) fn brief_failure(excerpt: &str, max_tokens: usize) -> String {
    let lines = excerpt.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
    tokens::tail(&lines.collect::<Vec<_>>().join("\n"), max_tokens).trim().into()
}

pub(crate) fn rewritten(Suspect { path, name, .. }: &Suspect, tries: usize, afresh: bool, answer: &str) -> String {
    let what = format!("`{name}` in {path} was written anew, and try {tries} passed the checks.");
    if afresh {
        format!("The first changes did not help and were rolled back. {what}")
    } else {
        format!("{answer}\n\nThe checks then failed. {what}").trim_start().into()
    }
}
