//! Relative paths as bytes, because file names need not be UTF-8.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// Names joined by `/`. The empty path is the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Rel(pub Vec<u8>);

impl Rel {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn join(&self, name: &[u8]) -> Self {
        Self(if self.is_root() { name.to_vec() } else { [&self.0, b"/".as_slice(), name].concat() })
    }

    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.iter().rposition(|&byte| byte == b'/').unwrap_or(0)].to_vec())
    }

    /// The folders above, nearest first, without the root.
    pub fn parents(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.parent()), |path| Some(path.parent())).take_while(|path| !path.is_root())
    }

    pub fn name(&self) -> &[u8] {
        self.names().next_back().unwrap_or_default()
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
    }

    /// What is left below `folder`, which must lie above this path.
    pub fn below(&self, folder: &Self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0[folder.0.len() + usize::from(!folder.is_root())..]))
    }

    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub fn text(&self) -> String {
        self.path().display().to_string()
    }

    /// The keys of `map` that are this path or lie below it.
    pub fn within<'a, V>(&self, map: &'a BTreeMap<Self, V>) -> impl Iterator<Item = &'a Self> + use<'a, V> {
        let prefix = if self.is_root() { Vec::new() } else { [&self.0, b"/".as_slice()].concat() };
        let itself = map.get_key_value(self).filter(|_| !self.is_root());
        let below = map.range(Self(prefix.clone())..).take_while(move |(key, _)| key.0.starts_with(&prefix));
        itself.into_iter().chain(below).map(|(key, _)| key)
    }
}

impl From<&Path> for Rel {
    fn from(path: &Path) -> Self {
        Self(path.as_os_str().as_bytes().to_vec())
    }
}

impl AsRef<Path> for Rel {
    fn as_ref(&self) -> &Path {
        self.path()
    }
}

/// Whether some file system would take `name` for `.git`: in any case, or with the marks that HFS+ skips.
pub(crate) fn is_git(name: &[u8]) -> bool {
    let skipped = |c: &char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    str::from_utf8(name)
        .is_ok_and(|name| name.chars().filter(|c| !skipped(c)).map(|c| c.to_ascii_lowercase()).eq(".git".chars()))
}
