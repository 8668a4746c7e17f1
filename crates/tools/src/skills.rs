//! The `skills` server: gives a model a skill's instructions and files, a page at a time.

use std::sync::Arc;

use capstan_guidance::{Error, Skills};
use capstan_mcp::meta::Facts;
use capstan_text::tokens;
use futures::future::BoxFuture;
use serde::Deserialize;

use crate::built_in::{Call, Outcome, Tools, blocking};
use crate::cut;
use crate::failure::Failure;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    name: String,
    file: Option<String>,
    start_line: Option<usize>,
}

impl Tools for Skills {
    fn call(self: Arc<Self>, mut call: Call) -> BoxFuture<'static, Outcome> {
        Box::pin(blocking(move || {
            let Arguments { name, file, start_line } = call.arguments()?;
            let text = self.read(&name, file.as_deref()).map_err(|error| match error {
                Error::Outside { .. } | Error::Denied { .. } => Failure::from_error(error).with(Facts::Denied),
                Error::NoSkill { .. } => Failure::from_error(error).with(Facts::Invalid),
                _ => Failure::from_error(error),
            })?;
            page(&text, start_line.unwrap_or(1), call.max_tokens).map(Into::into)
        }))
    }
}

/// As much of `text` from `start_line` on as fits, and a note on how to read on.
pub fn page(text: &str, start_line: usize, max_tokens: usize) -> Result<String, Failure> {
    let start_line = start_line.max(1);
    let total = text.lines().count();
    if start_line > total.max(1) {
        return Err(Failure::invalid(format!("there are only {}", cut::count(total, "line")), "lower start_line"));
    }
    let rest = &text[text.split_inclusive('\n').take(start_line - 1).map(str::len).sum()..];
    if cut::fits(rest, max_tokens) {
        return Ok(rest.into());
    }
    let note = |next| format!("[cut; of {total} lines, read on with start_line {next}]");
    let shown = tokens::head(rest, cut::room(max_tokens, &note(total)));
    Ok(cut::noted(shown, &note(start_line + shown.lines().count())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn following_the_notes_reads_every_line_once() {
        let text: String = (1..=300).map(|n| format!("Step {n} of the skill.\n")).collect();
        let (mut read, mut last) = (String::new(), page(&text, 1, 200).unwrap());
        while let Some((shown, note)) = last.split_once("[cut;") {
            assert!(tokens::estimate(&last) <= 200);
            read += shown;
            last = page(&text, note.trim_end_matches(']').rsplit(' ').next().unwrap().parse().unwrap(), 200).unwrap();
        }
        assert_eq!(read + &last, text);
        assert!(page(&text, 301, 200).is_err());
    }
}
