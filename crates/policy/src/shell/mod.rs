//! Takes a bash command apart into everything that it would run and write.

mod git;
mod grammar;
mod programs;
mod syntax;
mod word;
mod wrappers;

pub use word::{Shape, Word};

/// Linux passes no longer argument to a shell.
pub const MAX_BYTES: usize = 128 * 1024;
/// Of subshells, substitutions, blocks and wrappers inside each other.
const MAX_NESTING: usize = 32;

#[derive(Debug, Default)]
pub struct Script {
    /// Every simple command. A wrapper and what it runs are two parts.
    pub parts: Vec<Part>,
    /// The targets of redirections to files.
    pub writes: Vec<Word>,
    /// The first thing that was not understood, which may hide more parts.
    pub doubt: Option<String>,
}

#[derive(Debug)]
pub struct Part {
    /// The `NAME=value` words before the program.
    pub variables: Vec<Word>,
    pub words: Vec<Word>,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Changes nothing itself. What it runs is another part.
    ReadOnly,
    Other,
    /// Runs a command that is somewhere among its arguments.
    Launcher,
    /// What it runs is not in the command's text.
    Hidden,
}

impl Script {
    pub fn parse(command: &str) -> Self {
        let mut script = Self::default();
        syntax::read(&mut script, command, 0);
        script
    }

    fn doubt(&mut self, what: &str) {
        self.doubt.get_or_insert_with(|| format!("{} cannot be judged before it runs", excerpt(what)));
    }

    fn too_deep(&mut self, depth: usize) -> bool {
        if depth > MAX_NESTING {
            self.doubt.get_or_insert_with(|| format!("the command nests more than {MAX_NESTING} levels deep"));
        }
        depth > MAX_NESTING
    }
}

impl Part {
    pub fn is_read_only(&self) -> bool {
        self.role == Role::ReadOnly && self.has_harmless_variables()
    }

    pub fn has_harmless_variables(&self) -> bool {
        self.variables.iter().all(programs::is_harmless_variable)
    }

    pub fn plainly_writes(&self) -> bool {
        programs::plainly_writes(&self.words)
    }

    pub fn may_push(&self) -> bool {
        let has = |name| self.loose_words().any(|word| word == name);
        match self.role {
            Role::Hidden if has("push") => true,
            Role::Launcher if has("git") && has("push") => true,
            _ => git::may_push(&self.words),
        }
    }

    /// The arguments without the options that git takes before its subcommand.
    pub fn main_arguments(&self) -> &[Word] {
        match self.words.split_first() {
            Some((program, arguments)) if program.name() == "git" => git::split(arguments).1,
            Some((_, arguments)) => arguments,
            None => &[],
        }
    }

    /// Every name in the part, also those inside a quoted command.
    pub fn loose_words(&self) -> impl Iterator<Item = &str> {
        let words = self.words.iter().flat_map(|word| word.text.split(|c| " \t\n;&|()`'\"/=!".contains(c)));
        words.filter(|word| !word.is_empty())
    }

    pub fn excerpt(&self) -> String {
        let words: Vec<_> = self.variables.iter().chain(&self.words).map(|word| word.text.as_str()).collect();
        excerpt(&words.join(" "))
    }
}

/// Whether writing to `path` stays in the sandbox's own temporary folder.
pub fn is_temporary(path: &Word) -> bool {
    (path.prefix().starts_with("/tmp/") || path.text == "/tmp") && !path.text.contains("..")
}

/// The start of `text` on one line, in backticks.
pub fn excerpt(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(80)];
    let more = if start.len() < text.len() { "…" } else { "" };
    format!("`{}{more}`", start.replace(char::is_control, " "))
}
