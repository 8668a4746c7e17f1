//! Code search and snippet ranking, straight from the files: nothing is stored between calls.

mod index;
mod kinds;
mod map;
mod rank;
mod related;
mod request;
mod retrieve;
mod search;
mod walk;
mod window;
mod words;

use std::path::PathBuf;

pub use index::{Candidates, Embedder, Hit, Hits, Index, Progress};
pub use retrieve::{Retrieval, Snippet, retrieve};
pub use search::{Found, Match, Mode, Search, search};
pub use walk::{Listing, list};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the folder {}: {source}\n hint: check that it exists and may be read", path.display())]
    Root { path: PathBuf, source: std::io::Error },
    #[error("the query is empty\n hint: give a regular expression, a name or a few words")]
    EmptyQuery,
    #[error(
        "the query is not a valid regular expression: {0}\n hint: put a backslash before a literal ( ) [ ] {{ }} . * + \
         ? or |; a match is one line, with no look-around"
    )]
    Pattern(#[from] grep_regex::Error),
    #[error("the glob is not valid: {0}\n hint: write it like \"*.py\" or \"src/**/*.{{ts,tsx}}\"")]
    Glob(#[from] ignore::Error),
}
