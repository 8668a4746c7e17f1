//! Decides which checks vouch for a change, and reads what they print. It runs no command itself.

mod builds;
mod commands;
mod concerns;
mod detect;
mod makefile;
mod paths;
mod project;
mod result;
mod select;
mod syntax;
mod tampering;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub use builds::only_builds;
pub use commands::{install_hints, is_test_command, with_honest_status};
pub use project::Project;
pub use result::{Report, Status, plain, read_result, useful_lines};
pub use syntax::syntax_errors;
pub use tampering::{decides_results, edits_installed_package};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// One bash line, run from the workspace root.
    pub command: String,
    pub kind: Kind,
    /// The tool that a detected check starts, such as `cargo` or `pytest`.
    pub runner: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Given,
    Tests,
    Lint,
}

/// One file's contents at the start and now. `None` means that there is no such file.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    pub path: &'a str,
    pub before: Option<&'a [u8]>,
    pub after: Option<&'a [u8]>,
}

/// A file's text with LF line ends, or `None` if it does not decode.
pub fn text(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let text = capstan_text::decode("", bytes, None).ok()?.text;
    Some(if text.contains('\r') { text.replace("\r\n", "\n").into() } else { text })
}

/// A literal pattern, compiled on first use.
macro_rules! pattern {
    ($pattern:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("the literal is a valid pattern"));
        &*COMPILED
    }};
}
use pattern;
