//! Reads files without leaving a folder or touching a denied one. A repository's links are not to be trusted.

use std::io;
use std::path::{Path, PathBuf};

use capstan_text::DenyList;

use crate::Error;

const MAX_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub struct Fence {
    /// Canonical.
    pub root: PathBuf,
    name: &'static str,
    deny: DenyList,
}

impl Fence {
    /// `name` stands for the folder in errors.
    pub fn new(root: &Path, name: &'static str, deny: &DenyList) -> Result<Self, Error> {
        Ok(Self { root: root.canonicalize().map_err(unreadable(root))?, name, deny: deny.clone() })
    }

    pub fn repository(root: &Path, deny: &DenyList) -> Result<Self, Error> {
        Self::new(root, "the repository", deny)
    }

    /// Where `path` really is, relative to the root.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf, Error> {
        let real = self.root.join(path).canonicalize().map_err(unreadable(path))?;
        let outside = |_| Error::Outside { path: path.display().to_string(), within: self.name };
        let inside = real.strip_prefix(&self.root).map_err(outside)?;
        // The settings of a git remote may hold a token.
        if inside.iter().any(|name| name.eq_ignore_ascii_case(".git")) || self.deny.denies(inside, real.is_dir()) {
            return Err(Error::Denied { path: path.display().to_string() });
        }
        Ok(inside.into())
    }

    /// The text of the file, with `\n` line endings.
    pub fn read(&self, path: &Path) -> Result<String, Error> {
        let real = self.root.join(self.resolve(path)?);
        let bytes = capstan_text::read_file(&real, MAX_BYTES).map_err(unreadable(path))?;
        let text = capstan_text::decode(&path.to_string_lossy(), &bytes, None)?.text;
        Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
    }
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Read { path: path.display().to_string(), cause }
}

/// The names in `folder`, sorted; none if it cannot be listed.
pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// How `name` is spelt among `names`. The exact spelling wins.
pub fn spelling<'a>(names: &'a [String], name: &str) -> Option<&'a String> {
    names.iter().find(|other| *other == name).or_else(|| names.iter().find(|other| other.eq_ignore_ascii_case(name)))
}

/// A folder of skills or of templates.
pub struct Source {
    pub folder: PathBuf,
    /// The fence around a repository's folder. The user's own may link anywhere.
    pub repository: Option<Fence>,
}

/// The folders named `kind` that exist, the strongest first.
pub fn sources(kind: &str, root: &Path, user_home: Option<&Path>, config: &Path, deny: &DenyList) -> Vec<Source> {
    let inside = |folder: &Path| folder.join(spelling(&names_in(folder), kind).map_or(kind, String::as_str));
    let under = |base: &Path| [".capstan", ".agents", ".claude"].map(|tool| inside(&base.join(tool)));
    let shared = under(root).into_iter().filter(|folder| folder.is_dir()).filter_map(|folder| {
        let repository = Fence::repository(root, deny).ok()?;
        Some(Source { folder: folder.strip_prefix(root).ok()?.into(), repository: Some(repository) })
    });
    let own = [inside(config)].into_iter().chain(user_home.into_iter().flat_map(under));
    shared.chain(own.filter(|folder| folder.is_dir()).map(|folder| Source { folder, repository: None })).collect()
}

impl Source {
    /// Where `path`, which starts with this source's folder, is on disk.
    pub fn locate(&self, path: &Path) -> PathBuf {
        self.repository.as_ref().map_or_else(|| path.into(), |fence| fence.root.join(path))
    }

    pub fn read(&self, path: &Path, deny: &DenyList) -> Result<String, Error> {
        match &self.repository {
            Some(fence) => fence.read(path),
            None => {
                let real = path.canonicalize().map_err(unreadable(path))?;
                Fence::new(real.parent().unwrap_or(&real), "its folder", deny)?.read(&real)
            }
        }
    }
}
