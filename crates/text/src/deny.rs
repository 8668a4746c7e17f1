//! The one list of files that tools, search, retrieval and the sandbox never show.

use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// Templates hold no secret, and test suites need their own certificates.
const BUILT_IN: &str = "\
.env
.env.*
!.env.example
!.env.sample
!.env.template
!.env.dist
.envrc
.netrc
.pgpass
.pypirc
.git-credentials
.ssh/
.aws/
.gnupg/
id_rsa
id_dsa
id_ecdsa
id_ed25519
*.pem
*.key
*.p12
*.pfx
*.jks
!**/{test,tests,testdata,fixtures}/**/*.{pem,key,p12,pfx,jks}";

#[derive(Debug, thiserror::Error)]
#[error("a denied path is not a valid pattern: {0}\n hint: write it like a line of .gitignore")]
pub struct PatternError(#[from] ignore::Error);

/// Patterns in `.gitignore` syntax, matched in any letter case. Cheap to clone.
#[derive(Clone, Debug)]
pub struct DenyList(Arc<Gitignore>);

impl DenyList {
    /// The built-in patterns, then `more`. A later pattern wins, and `!` takes a path off the list.
    pub fn new(more: &[String]) -> Result<Self, PatternError> {
        let mut builder = GitignoreBuilder::new("");
        builder.case_insensitive(true)?;
        for pattern in BUILT_IN.lines().chain(more.iter().map(String::as_str)) {
            builder.add_line(None, pattern)?;
        }
        Ok(Self(Arc::new(builder.build()?)))
    }

    /// Whether `path`, relative to the workspace, or a folder above it is on the list.
    pub fn denies(&self, path: &Path, is_dir: bool) -> bool {
        self.matches(path, is_dir) || path.ancestors().skip(1).any(|folder| self.matches(folder, true))
    }

    /// Like [`Self::denies`], for a walk that has already asked about the folders above.
    pub fn matches(&self, path: &Path, is_dir: bool) -> bool {
        // A folder named `.env` is a Python environment, not a secret.
        let environment = is_dir && path.ends_with(".env");
        !path.as_os_str().is_empty() && !environment && self.0.matched(path, is_dir).is_ignore()
    }
}
