//! Stores, with one run of git, all the files that git would store unchanged.
//!
//! Git converts standard input by a path's attributes only for one file a run, which is slow for a large change.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;

use super::Commit;
use crate::content::{CHUNK, Id};
use crate::error::{At, Result};
use crate::git::{line, quoted};
use crate::path::Rel;
use crate::three_way::temporary;

/// The attributes that can change any file on its way into git, and those that change only one with a CR.
const CONVERT: [&str; 3] = ["filter", "ident", "working-tree-encoding"];
const CONVERT_ENDINGS: [&str; 3] = ["text", "eol", "crlf"];
/// Up to this many files, asking about them takes more runs than it saves.
const FEW: usize = 2;

/// Git's name for these contents at this path.
pub(super) type Ids = BTreeMap<(Rel, Id), String>;

impl Commit<'_> {
    pub(super) fn store_plain(&self) -> Result<Ids> {
        if self.edits.len() <= FEW {
            return Ok(Ids::new());
        }
        let autocrlf = self.git.output(&["config", "core.autocrlf"])?;
        let is_automatic = autocrlf.status.success() && line(&autocrlf.stdout) != "false";
        let (folder, mut keys, mut list) = (temporary(&self.workspace.place)?, Vec::new(), String::new());
        let attributes = self.have_any(CONVERT)?.into_iter().zip(self.have_any(CONVERT_ENDINGS)?);
        for ((path, edit), (_, has_endings)) in self.edits.iter().zip(attributes).filter(|(_, (converts, _))| !converts)
        {
            // A larger file costs more than a run of git, and stays out of memory.
            for entry in [edit.before, edit.after].into_iter().flatten().filter(|entry| entry.blob.size <= CHUNK) {
                let bytes = self.workspace.store.read(entry.blob)?;
                if !((is_automatic || has_endings) && bytes.contains(&b'\r')) {
                    let file = folder.path().join(keys.len().to_string());
                    std::fs::write(&file, bytes).at(&file)?;
                    list.extend([&quoted(file.as_os_str().as_bytes()), "\n"]);
                    keys.push((path.clone(), entry.blob.id));
                }
            }
        }
        let arguments = ["hash-object", "-w", "--no-filters", "--stdin-paths"];
        let ids = self.git.feed(&arguments, |input| input.write_all(list.as_bytes()).at("git"))?;
        Ok(keys.into_iter().zip(line(&ids).lines().map(String::from)).collect())
    }

    /// For each edit in turn, whether its path has one of these attributes.
    fn have_any(&self, names: [&str; 3]) -> Result<Vec<bool>> {
        let values = self.git.attributes(self.edits.keys(), &names)?;
        let is_given = |value: &String| !matches!(value.as_str(), "unspecified" | "unset");
        Ok(values.chunks(names.len()).map(|values| values.iter().any(is_given)).collect())
    }
}
