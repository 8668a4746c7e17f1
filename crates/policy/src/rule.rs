//! A permission rule: `TOOL` or `TOOL(PATTERN)`.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::pattern::{PathPattern, Words, name_matches};
use crate::shell::excerpt;

pub const COMMAND_TOOL: &str = "run_command";
const PATH_TOOLS: [&str; 5] = ["read_file", "list_files", "edit_file", "write_file", "delete_file"];
const MAX_PATH_PATTERN: usize = 8 * 1024;
/// globset accepts more nesting than its regular expressions do, and then panics on first use.
const MAX_BRACES: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rule {
    text: String,
    pub(crate) scope: Arc<Scope>,
    /// The rule is about commands that ask for the network.
    pub(crate) network: bool,
}

#[derive(Debug)]
pub enum Scope {
    Everything,
    Path(Box<PathPattern>),
    /// One part of a command.
    Words(Words, String),
    /// A whole command, letter for letter.
    Exactly(String),
    /// An outside tool, for as long as its definition has this digest.
    Definition(String),
}

#[derive(Debug, thiserror::Error)]
#[error("the rule {rule} {problem}\n hint: {hint}")]
pub struct RuleError {
    rule: String,
    problem: String,
    hint: &'static str,
}

const FORM: &str = "write TOOL or TOOL(PATTERN), as in delete_file, edit_file(docs/**) or run_command(cargo test *)";
const ONE_COMMAND: &str = "write one rule for each part, or run_command(exactly: COMMAND) for a whole command line";

impl Rule {
    pub(crate) fn names(&self, tool: &str) -> bool {
        name_matches(self.text.split('(').next().unwrap_or_default(), tool)
    }
}

/// Blanks around a command mean nothing to the shell.
pub fn trim(command: &str) -> &str {
    command.trim_matches([' ', '\t', '\n'])
}

impl FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let text = text.trim();
        let error = |problem: &str, hint| RuleError { rule: excerpt(text), problem: problem.into(), hint };
        let rule = |scope, network| Ok(Self { text: text.into(), scope: Arc::new(scope), network });
        let (tool, pattern) = text.split_once('(').map_or((text, None), |(tool, rest)| (tool, Some(rest)));
        // Only an outside server's tool has capitals, so `Bash` is a mistake that would never match.
        let outside = tool.contains("__") || tool.contains('*');
        let fits = |c: char| {
            c.is_ascii_lowercase() || c == '_' || (outside && (c.is_ascii_alphanumeric() || "*-.".contains(c)))
        };
        if tool.is_empty() || !tool.chars().all(fits) {
            return Err(error("does not start with the name of a tool", FORM));
        }
        let Some(pattern) = pattern else { return rule(Scope::Everything, false) };
        let pattern = pattern.strip_suffix(')').ok_or_else(|| error("does not end with `)`", FORM))?;
        if trim(pattern).is_empty() {
            Err(error("has an empty pattern", FORM))
        } else if tool == COMMAND_TOOL {
            let networked = trim(pattern).strip_prefix("network:");
            let scope = command_scope(trim(networked.unwrap_or(pattern)));
            rule(scope.ok_or_else(|| error("is not one simple command", ONE_COMMAND))?, networked.is_some())
        } else if let Some(digest) = trim(pattern).strip_prefix("definition:").filter(|_| outside) {
            rule(Scope::Definition(trim(digest).into()), false)
        } else if !PATH_TOOLS.iter().any(|known| name_matches(tool, known)) {
            Err(error("has a pattern, which only run_command and the file tools take", FORM))
        } else if pattern.len() > MAX_PATH_PATTERN {
            Err(error("is longer than 8 KiB", "use a shorter pattern"))
        } else if pattern.matches('{').count() > MAX_BRACES {
            Err(error("has more than 64 `{`", "write several rules"))
        } else {
            // An anchored path is taken as it stands: a file's name may end with a space.
            let pattern = PathPattern::new(if pattern.starts_with('/') { pattern } else { pattern.trim() });
            let invalid = |cause: globset::Error| error(&format!("is not a valid pattern: {}", cause.kind()), FORM);
            rule(Scope::Path(Box::new(pattern.map_err(invalid)?)), false)
        }
    }
}

fn command_scope(pattern: &str) -> Option<Scope> {
    match pattern.strip_prefix("exactly:") {
        Some(command) => Some(Scope::Exactly(trim(command).into())),
        None => Words::new(pattern).filter(|_| !pattern.is_empty()).map(|words| Scope::Words(words, pattern.into())),
    }
}

impl TryFrom<String> for Rule {
    type Error = RuleError;

    fn try_from(text: String) -> Result<Self, RuleError> {
        text.parse()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.text
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Rule {}

impl Hash for Rule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}
