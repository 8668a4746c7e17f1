//! Puts full paths on the deny list, whose patterns start at the repository's root.

use std::path::Path;

use crate::{Folders, Settings};

impl Settings {
    /// Puts the token files that lie in the repository on the deny list.
    pub(crate) fn deny_token_files(&mut self, repository: &Path) {
        let escaped = |letter: char| "\\*?[]{} ".contains(letter).then_some('\\').into_iter().chain([letter]);
        let pattern =
            |path: &Path| format!("/{}", path.to_string_lossy().chars().flat_map(escaped).collect::<String>());
        let inner: Vec<_> = self.token_files().filter_map(|it| it.strip_prefix(repository).ok().map(pattern)).collect();
        self.deny_paths.extend(inner);
    }

    /// A pattern that is a full path into the repository, or starts with `~/`, also denies what it names there.
    pub(crate) fn anchor_deny_paths(&mut self, folders: &Folders, repository: &Path) {
        let anchored = |pattern: &str| {
            let path = folders.resolve(Path::new(pattern), Path::new(""));
            let inner = path.strip_prefix(repository).ok()?.to_str().filter(|inner| !inner.is_empty())?;
            Some(format!("/{inner}"))
        };
        let with_anchored = |pattern: String| anchored(&pattern).into_iter().chain([pattern]);
        self.deny_paths = std::mem::take(&mut self.deny_paths).into_iter().flat_map(with_anchored).collect();
    }
}
