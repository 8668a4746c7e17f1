//! Which version of each file the model has before it, and how much of it.

use std::collections::BTreeMap;

use crate::{FileChange, Span};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Seen {
    files: BTreeMap<String, Version>,
    /// The files that the calls of the last reply read or changed.
    latest: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
struct Version {
    digest: String,
    /// Sorted; they may overlap.
    ranges: Vec<(usize, usize)>,
    total: usize,
}

impl Version {
    fn covers(&self, first: usize, last: usize) -> bool {
        let next =
            self.ranges.iter().fold(first, |next, &(from, to)| if from <= next { next.max(to + 1) } else { next });
        next > last
    }
}

impl Seen {
    pub fn replied(&mut self) {
        self.latest.clear();
    }

    pub fn compacted(&mut self, keeps_latest: bool) {
        self.files.retain(|path, _| keeps_latest && self.latest.contains(path));
    }

    pub fn read(&mut self, span: &Span) {
        self.latest.push(span.path.clone());
        let fresh = || Version { digest: span.digest.clone(), ranges: Vec::new(), total: span.total };
        let version = self.files.entry(span.path.clone()).or_insert_with(fresh);
        if version.digest != span.digest {
            *version = fresh();
        }
        if let Err(at) = version.ranges.binary_search(&(span.first, span.last)) {
            version.ranges.insert(at, (span.first, span.last));
        }
    }

    /// The model knows a file that it wrote, or edited while it knew it whole.
    pub fn changed(&mut self, change: &FileChange) {
        self.latest.push(change.path.clone());
        let known = change.whole || change.before.as_ref().is_some_and(|before| self.whole(&change.path, before));
        match change.after.clone().filter(|_| known) {
            // No ranges: the text is known, but has not been shown as it stands.
            Some(digest) => self.files.insert(change.path.clone(), Version { digest, ranges: Vec::new(), total: 0 }),
            None => self.files.remove(&change.path),
        };
    }

    pub fn whole(&self, path: &str, digest: &str) -> bool {
        self.version(path, digest).is_some_and(|version| version.covers(1, version.total))
    }

    pub fn shown(&self, span: &Span) -> bool {
        self.version(&span.path, &span.digest).is_some_and(|version| version.covers(span.first, span.last))
    }

    pub fn another_version(&self, path: &str, digest: &str) -> bool {
        self.files.get(path).is_some_and(|version| version.digest != digest)
    }

    fn version(&self, path: &str, digest: &str) -> Option<&Version> {
        self.files.get(path).filter(|version| version.digest == digest)
    }
}

impl super::State {
    /// Whether these very lines are already in the conversation.
    pub fn has_shown(&self, span: &Span) -> bool {
        self.seen.shown(span)
    }
}
