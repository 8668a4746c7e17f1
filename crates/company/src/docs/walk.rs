//! Lists the documents in the configured folders, less those on the deny list.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use capstan_text::walk;
use capstan_workspace::Stamp;

use crate::Company;

const MOST_FILES: usize = 100_000;
const MOST_TEXT: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Markdown,
    Text,
    Html,
    Pdf,
}

#[derive(Clone)]
pub struct File {
    pub path: PathBuf,
    /// How it is cited: as `read_file` takes it if it is in the repository, else in full.
    pub name: String,
    pub format: Format,
    pub stamp: Stamp,
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_lowercase().as_str() {
            "md" | "markdown" | "mdx" => Self::Markdown,
            "txt" | "text" | "rst" | "adoc" => Self::Text,
            "html" | "htm" | "xhtml" => Self::Html,
            "pdf" => Self::Pdf,
            _ => return None,
        })
    }
}

/// A folder to search, and the one that nothing in it may lead out of.
struct Folder {
    path: PathBuf,
    bound: PathBuf,
    is_in_repository: bool,
}

pub fn files(company: &Company, missed: &mut Vec<String>) -> Vec<File> {
    let (mut files, mut seen, mut text) = (Vec::new(), BTreeSet::new(), 0);
    for named in &company.folders {
        let Ok(folder) = Folder::find(company, named).map_err(|why| missed.push(format!("{}: {why}", named.display())))
        else {
            continue;
        };
        for path in folder.documents(missed) {
            let file = folder.file(company, &path, missed);
            let Some(file) = file.filter(|file| seen.insert(file.path.clone())) else { continue };
            text += if file.format == Format::Pdf { 0 } else { file.stamp.size.min(super::shelf::LARGEST_TEXT) };
            if files.len() == MOST_FILES || text > MOST_TEXT {
                missed
                    .push(format!("the documents from {} on are past the limit of 100,000 files or 1 GiB", file.name));
                return files;
            }
            files.push(file);
        }
    }
    files
}

impl Folder {
    /// A folder of the repository is read as the task has it. A worktree lacks those that git ignores.
    fn find(company: &Company, named: &Path) -> Result<Self, String> {
        let real = |path: &Path| path.canonicalize().map_err(|error| error.to_string());
        let leaves = |path: &&Path| path.components().any(|part| part == std::path::Component::ParentDir);
        let Some(inner) = named.strip_prefix(&company.checkout).ok().filter(|inner| !leaves(inner)) else {
            let path = real(named)?;
            let bound = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) }.to_owned();
            return Ok(Self { path, bound, is_in_repository: false });
        };
        let root = if company.workspace.join(inner).exists() { &company.workspace } else { &company.checkout };
        let (path, bound) = (real(&root.join(inner))?, real(root)?);
        // Such a folder needs no trust, so a link must not make it another.
        match path.starts_with(&bound) {
            true => Ok(Self { path, bound, is_in_repository: true }),
            false => Err("it is a link out of the repository; name the real folder".into()),
        }
    }

    /// The paths that have a document's extension, sorted.
    fn documents(&self, missed: &mut Vec<String>) -> Vec<PathBuf> {
        let (mut all, mut paths) = (walk::builder(&self.path, &[".gitignore", ".ignore"], |_| true), Vec::new());
        // A folder that was named is searched even if git ignores it.
        walk::in_turn(all.parents(false).git_global(false).git_exclude(false).require_git(false), |entry| {
            match entry {
                Ok(entry) => paths.extend(Format::of(entry.path()).map(|_| entry.into_path())),
                Err(error) => missed.push(error.to_string()),
            }
            true
        });
        paths.sort_unstable();
        paths
    }

    fn file(&self, company: &Company, found: &Path, missed: &mut Vec<String>) -> Option<File> {
        let format = Format::of(found)?;
        let path = if found.is_symlink() { found.canonicalize().ok()? } else { found.to_owned() };
        let is_denied = |path: &Path| {
            // A folder that was named from outside may still lie in the checkout, or be denied by its own name.
            let bounds = [&self.bound, &company.checkout, Path::new(if self.is_in_repository { "" } else { "/" })];
            let inner = bounds.into_iter().filter_map(|bound| path.strip_prefix(bound).ok());
            inner.filter(|inner| inner.is_relative()).any(|inner| company.deny.denies(inner, false))
        };
        if is_denied(found) || (path != found && is_denied(&path)) || company.token_files.contains(&path) {
            return None;
        }
        let name = found.strip_prefix(&self.bound).ok().filter(|_| self.is_in_repository).unwrap_or(found).display();
        if !path.starts_with(&self.bound) {
            missed.push(format!("{name}: it is a link out of {}", self.bound.display()));
            return None;
        }
        let stat = rustix::fs::stat(&path).ok()?;
        let is_plain = rustix::fs::FileType::from_raw_mode(stat.st_mode).is_file();
        is_plain.then(|| File { name: name.to_string(), format, stamp: Stamp::of(&stat), path })
    }
}
