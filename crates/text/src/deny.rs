//! The one list of files that tools, search, retrieval and the sandbox never show.

use std::path::{Path, PathBuf};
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
pub enum PatternError {
    #[error("a denied path is not a valid pattern: {0}\n hint: write it like a line of .gitignore")]
    Invalid(#[from] ignore::Error),
    #[error("the denied paths have too many wildcards to compile\n hint: deny whole folders instead")]
    TooMany,
}

/// Patterns in `.gitignore` syntax, matched in any letter case. Cheap to clone.
#[derive(Clone, Debug)]
pub struct DenyList {
    patterns: Arc<Gitignore>,
    /// The list of the repository that the workspace is a part of, and where in it that is.
    outer: Option<Arc<(DenyList, PathBuf)>>,
}

impl DenyList {
    /// The built-in patterns, then `more`. A later pattern wins, and `!` takes a path off the list.
    pub fn new(more: &[String]) -> Result<Self, PatternError> {
        let mut builder = GitignoreBuilder::new("");
        builder.case_insensitive(true)?;
        for pattern in BUILT_IN.lines().chain(more.iter().map(String::as_str)) {
            builder.add_line(None, &as_meant(pattern))?;
        }
        Ok(Self { patterns: Arc::new(builder.build().map_err(|_| PatternError::TooMany)?), outer: None })
    }

    /// For a workspace that is `folder` of a repository, whose own list holds too.
    pub fn inside(self, repository: Self, folder: &Path) -> Self {
        Self { outer: Some(Arc::new((repository, folder.to_owned()))), ..self }
    }

    /// Whether `path`, relative to the workspace, or a folder above it is on the list.
    pub fn denies(&self, path: &Path, is_dir: bool) -> bool {
        self.matches(path, is_dir) || path.ancestors().skip(1).any(|folder| self.matches(folder, true))
    }

    /// Like [`Self::denies`], for a walk that has already asked about the folders above.
    pub fn matches(&self, path: &Path, is_dir: bool) -> bool {
        // A folder named `.env` is a Python environment, not a secret.
        let environment = is_dir && path.ends_with(".env");
        let outer = || self.outer.as_deref().is_some_and(|(list, folder)| list.denies(&folder.join(path), is_dir));
        !path.as_os_str().is_empty() && !environment && (self.patterns.matched(path, is_dir).is_ignore() || outer())
    }
}

/// In `.gitignore`, a pattern that starts with a blank or with `./` matches nothing. Here that would be a leak.
fn as_meant(pattern: &str) -> String {
    let pattern = pattern.trim_start();
    let (sign, path) = pattern.split_at(usize::from(pattern.starts_with('!')));
    path.strip_prefix("./").map_or_else(|| pattern.into(), |path| format!("{sign}/{path}"))
}
