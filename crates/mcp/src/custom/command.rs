//! A custom tool that runs a program. No shell is involved, and no argument can become an option.

use std::collections::BTreeMap;
use std::path::Path;

use capstan_settings::CustomTool;
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use super::template::{Values, first_place, spelt};
use super::{start_of, text};
use crate::Setup;
use crate::address::{Program, Resolver, program_path};
use crate::fault::Fault;
use crate::transport::process::{Pipes, Process};

/// Programs that take code as an argument, and the letters of the options that introduce it.
const INTERPRETERS: [(&[&str], &str); 3] = [
    (&["sh", "bash", "dash", "zsh", "ksh", "fish", "python"], "c"),
    (&["perl", "ruby", "node"], "eEp"),
    (&["php"], "r"),
];

pub struct Command {
    words: Vec<String>,
    stdin: Option<String>,
    environment: BTreeMap<String, String>,
}

impl Command {
    pub fn new(tool: &CustomTool, resolver: &Resolver<'_>) -> Result<Self, String> {
        let words: Vec<_> = tool.command.iter().map(|word| resolver.variables.path(word)).collect::<Result<_, _>>()?;
        let has_place = |at: usize| words.get(at).is_some_and(|word| first_place(word, &tool.parameters).is_some());
        if has_place(0) || (0..words.len()).any(|at| introduces_code(&words[..=at]) && has_place(at + 1)) {
            let advice = "pass it after the code, as in [\"sh\", \"-c\", \"wc -w < \\\"$1\\\"\", \"sh\", \"{path}\"]";
            return Err(format!("an argument would be run as a program or as code; {advice}"));
        }
        Ok(Self { words, stdin: tool.stdin.clone(), environment: resolver.environment(BTreeMap::new(), &tool.env)? })
    }

    /// Its output, and whether it worked.
    pub async fn run(&self, values: &Values<'_>, setup: &Setup) -> Result<(String, bool), Fault> {
        let folder = if setup.workspace.is_dir() { &setup.workspace } else { &setup.checkout };
        let mut args = self.arguments(values).map_err(Fault::Rejected)?;
        // An interpreter's script is as much the program as its first word is.
        if let Some(script) = self.script().filter(|script| setup.checkout.join(script).is_file())
            && let Some(word) = args.iter_mut().find(|word| *word == script)
        {
            *word = setup.checkout.join(script).to_string_lossy().into();
        }
        let program = Program {
            // From the checkout, so that a task in a worktree cannot rewrite it.
            path: program_path(&self.words[0], &setup.checkout),
            args,
            environment: Some(self.environment.clone()),
            folder: folder.clone(),
        };
        let (process, Pipes { mut input, output, errors }) = Process::start(&program).map_err(Fault::Barred)?;
        let given = self.stdin.as_ref().and_then(|template| values.fill(template, |it| it)).unwrap_or_default();
        // A program need not read all of its input.
        let feed = async move { drop(input.write_all(given.as_bytes()).await) };
        let ((), output, errors, status) = tokio::join!(feed, start_of(output), start_of(errors), process.ended());
        let status = status.ok_or_else(|| Fault::Broken("its end was not seen".into()))?;
        let ending = if status.success() { String::new() } else { format!("[{status}]") };
        let parts = [ending, text("its output", &output), text("its standard error", &errors)];
        let parts: Vec<&str> = parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty()).collect();
        Ok((parts.join("\n"), status.success()))
    }

    fn script(&self) -> Option<&String> {
        let first = self.words.iter().skip(1).position(|word| !word.starts_with('-'))? + 1;
        let is_file = code_letters(&self.words[0]).is_some() && !introduces_code(&self.words[..first]);
        self.words.get(first).filter(|_| is_file && self.words[first - 1] != "-m")
    }

    fn arguments(&self, values: &Values<'_>) -> Result<Vec<String>, String> {
        let (mut arguments, mut options_ended) = (Vec::new(), false);
        for word in &self.words[1..] {
            let filled: Vec<String> = match values.whole(word) {
                Some(Value::Array(items)) => items.iter().map(spelt).collect(),
                _ => values.fill(word, |it| it).into_iter().collect(),
            };
            let is_data = options_ended || word.starts_with('-') || values.whole(word).is_some_and(Value::is_number);
            if let Some(option) = filled.iter().find(|filled| filled.starts_with('-') && !is_data) {
                return Err(format!("{option:?} starts with a dash and would be taken for an option, so nothing ran."));
            }
            options_ended |= word == "--";
            arguments.extend(filled);
        }
        Ok(arguments)
    }
}

/// Whether the last word is an option such as `-c` or `-lc` of an interpreter before it.
fn introduces_code(words: &[String]) -> bool {
    let Some((option, before)) = words.split_last().filter(|(option, _)| option.starts_with('-')) else { return false };
    before
        .iter()
        .filter_map(|word| code_letters(word))
        .any(|letters| option == "--eval" || !option.starts_with("--") && option.ends_with(|c| letters.contains(c)))
}

/// Nothing unless `program` is an interpreter.
fn code_letters(program: &str) -> Option<&'static str> {
    let name = Path::new(program).file_name()?.to_str()?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    INTERPRETERS.iter().find(|(programs, _)| programs.contains(&name)).map(|(_, letters)| *letters)
}
