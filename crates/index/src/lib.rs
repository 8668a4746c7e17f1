//! Finds code by name, by meaning, and for a request.
//!
//! Ranking has two passes. The first scores every file from a tally of its words, which a cache keeps by content. The
//! second reads the best few files as they are now, so that nothing shown ever comes from the cache.

mod bounds;
mod cache;
mod comments;
mod functions;
mod glossary;
mod grammar;
mod index;
mod kinds;
mod likeness;
mod meaning;
mod mentions;
mod message;
mod outline;
mod rank;
mod related;
mod request;
mod retrieve;
mod segment;
mod snippet;
mod study;
mod survey;
mod suspects;
mod symbols;
mod tally;
mod tree;
mod vectors;
mod watch;
mod window;
mod words;

use std::path::PathBuf;

pub use cache::CACHES;
pub use functions::{Function, functions};
pub use index::{Hit, Hits, Index, Progress};
pub use rank::saturated;
pub use request::Request;
pub use retrieve::{Candidates, Retrieval};
pub use snippet::Snippet;
pub use suspects::{Source, Suspect, suspects};
pub use vectors::Embedder;
pub use words::{Term, each as each_term, is_unspaced};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Root(capstan_grep::Error),
    #[error(transparent)]
    Glob(capstan_grep::Error),
    #[error("the query is empty\n hint: give a name or a few words")]
    EmptyQuery,
    #[error("cannot write the index in {}: {source}\n hint: check its permissions and the free space", path.display())]
    Cache { path: PathBuf, source: std::io::Error },
    #[error("{0}")]
    Embedding(String),
}

impl From<capstan_grep::Error> for Error {
    fn from(error: capstan_grep::Error) -> Self {
        if matches!(error, capstan_grep::Error::Root { .. }) { Self::Root(error) } else { Self::Glob(error) }
    }
}
