//! A folder's standing instructions: `AGENTS.md`, else `CLAUDE.md` with its imports.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use capstan_text::{DenyList, tokens};

use crate::Error;
use crate::fence::{Fence, names_in, spelling};

/// The strongest first, each with whether it has imports.
pub(crate) const FILES: [(&str, bool); 2] = [("AGENTS.md", false), ("CLAUDE.md", true)];
const MAX_IMPORT_DEPTH: usize = 5;
const MAX_IMPORTS: usize = 64;
/// Each `@word` costs a look at the disk.
const MAX_LOOKS: usize = 2_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Instructions {
    pub path: String,
    pub text: String,
}

/// The instructions of that one `folder`, where `""` is the root. An empty file counts as none.
pub fn instructions_in(
    root: &Path,
    folder: &str,
    deny: &DenyList,
    max_tokens: usize,
) -> Result<Option<Instructions>, Error> {
    let folder = Path::new(folder.trim_matches('/'));
    let names = names_in(&root.join(folder));
    for (name, has_imports) in FILES {
        let Some(name) = spelling(&names, name) else { continue };
        let (fence, path) = (Fence::repository(root, deny)?, folder.join(name));
        let mut text = fence.read(&path)?;
        if has_imports {
            text = with_imports(&fence, &fence.resolve(&path)?, &text);
        }
        if !text.trim().is_empty() {
            let path = path.display().to_string();
            return Ok(Some(Instructions { text: cut(text.trim_end(), &path, max_tokens), path }));
        }
    }
    Ok(None)
}

fn cut(text: &str, path: &str, max_tokens: usize) -> String {
    if tokens::head(text, max_tokens).len() == text.len() {
        return text.into();
    }
    let note = format!("[Cut here for length. Read {path} for the rest.]");
    format!("{}\n{note}", tokens::head(text, max_tokens.saturating_sub(tokens::estimate(&note) + 2)).trim_end())
}

/// Where imports come from.
pub(crate) trait Shelf {
    /// The one name of the file at `path`, if it may be read.
    fn place(&self, path: &Path) -> Option<PathBuf>;

    fn text(&self, path: &Path) -> Option<String>;
}

impl Shelf for Fence {
    fn place(&self, path: &Path) -> Option<PathBuf> {
        self.resolve(path).ok()
    }

    fn text(&self, path: &Path) -> Option<String> {
        self.read(path).ok()
    }
}

pub(crate) fn with_imports(shelf: &dyn Shelf, file: &Path, text: &str) -> String {
    Imports { shelf, seen: HashSet::from([file.into()]), looks: 0 }.expand(file, text, 0)
}

struct Imports<'a> {
    shelf: &'a dyn Shelf,
    seen: HashSet<PathBuf>,
    looks: usize,
}

impl Imports<'_> {
    /// Puts the file that an `@path` names after its line, or in the place of a line that says nothing else.
    fn expand(&mut self, file: &Path, text: &str, depth: usize) -> String {
        let (mut expanded, mut in_code) = (String::new(), false);
        for line in text.lines() {
            in_code ^= line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~");
            let prose = line.split('`').step_by(2).filter(|_| !in_code && depth < MAX_IMPORT_DEPTH);
            let names = prose.flat_map(str::split_whitespace).filter_map(|word| word.strip_prefix('@'));
            let imported: String = names.filter_map(|name| self.import(file, name, depth)).collect();
            if imported.is_empty() || line.split_whitespace().count() > 1 {
                expanded.extend([line, "\n"]);
            }
            expanded.push_str(&imported);
        }
        expanded
    }

    /// What is no readable file of the repository stays text: it may be a person's or a package's name.
    fn import(&mut self, from: &Path, name: &str, depth: usize) -> Option<String> {
        let name = name.trim_end_matches(['.', ',', ';', ':', ')', '。', '，']);
        self.looks += 1;
        (self.looks <= MAX_LOOKS).then_some(())?;
        let path = self.shelf.place(&from.parent()?.join(name))?;
        (self.seen.len() <= MAX_IMPORTS && self.seen.insert(path.clone())).then_some(())?;
        Some(self.expand(&path, &self.shelf.text(&path)?, depth + 1))
    }
}
