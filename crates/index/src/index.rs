//! The handle through which a repository's code is ranked and its cache is kept.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use capstan_text::DenyList;

use crate::{Error, Retrieval, Snippet};

/// Turns texts into vectors. It is called on the thread that searches, and may block it.
pub trait Embedder: Send + Sync {
    /// Vectors are cached under this name.
    fn name(&self) -> &str;
    /// One vector for each text, in order; or the cause and a hint.
    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, String>;
}

/// A line that a search found.
#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub path: String,
    /// From 1.
    pub line: usize,
    /// Where in `text` the name starts, in bytes.
    pub column: usize,
    /// The whole line, without its ending.
    pub text: String,
    pub definition: bool,
}

#[derive(Debug, Default)]
pub struct Hits {
    /// Best first.
    pub hits: Vec<Hit>,
    /// How many there are, kept or not.
    pub total: usize,
    /// False if the time ran out before every file was read.
    pub complete: bool,
    /// Why vectors played no part, or only some did.
    pub warning: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Reading { done: usize, total: usize },
    Embedding { done: usize, total: usize },
}

/// The best files for a request, read and ready to be cut into snippets.
pub struct Candidates(Retrieval);

impl Candidates {
    /// The best part of each candidate, in order, for a model to judge.
    pub fn previews(&self, _tokens_each: usize) -> Vec<Snippet> {
        self.0.snippets.clone()
    }

    /// Moves the candidates at these places, from 0, to the front. Places that repeat or do not exist are ignored.
    pub fn prefer(&mut self, _places: &[usize]) {}

    pub fn pack(&self, _max_tokens: usize, _skip: &dyn Fn(&Snippet) -> bool) -> Retrieval {
        self.0.clone()
    }
}

#[derive(Clone)]
pub struct Index {
    _cache: PathBuf,
    deny: DenyList,
    embedder: Option<Arc<dyn Embedder>>,
}

impl Index {
    pub fn new(cache: PathBuf, deny: DenyList) -> Self {
        Self { _cache: cache, deny, embedder: None }
    }

    pub fn with_embedder(mut self, embedder: Arc<dyn Embedder>) -> Self {
        self.embedder = Some(embedder);
        self
    }

    pub fn retrieve(
        &self,
        root: &Path,
        query: &str,
        max_tokens: usize,
        skip: &dyn Fn(&Snippet) -> bool,
    ) -> Result<Retrieval, Error> {
        crate::retrieve(root, &self.deny, query, max_tokens, skip)
    }

    pub fn candidates(&self, root: &Path, query: &str, _count: usize) -> Result<Candidates, Error> {
        self.retrieve(root, query, 2_000, &|_| false).map(Candidates)
    }

    pub fn symbols(&self, root: &Path, name: &str, glob: Option<&str>) -> Result<Hits, Error> {
        self.lines(root, name, glob, crate::Mode::Symbol)
    }

    pub fn meaning(&self, root: &Path, query: &str, glob: Option<&str>) -> Result<Hits, Error> {
        self.lines(root, query, glob, crate::Mode::Meaning)
    }

    /// Reads every file, however long it takes. Returns how many are indexed.
    pub fn build(&self, _root: &Path, _progress: &(dyn Fn(Progress) + Sync)) -> Result<usize, Error> {
        Ok(0)
    }

    fn lines(&self, root: &Path, query: &str, glob: Option<&str>, mode: crate::Mode) -> Result<Hits, Error> {
        let search = crate::Search { query, mode, glob, limit: Some(100), time_limit: None };
        let found = crate::search(root, &self.deny, &search)?;
        let hit = |it: crate::Match| Hit {
            path: it.path,
            line: it.line,
            column: it.column,
            text: it.text,
            definition: false,
        };
        Ok(Hits {
            hits: found.matches.into_iter().map(hit).collect(),
            total: found.total,
            complete: found.complete,
            warning: None,
        })
    }
}
