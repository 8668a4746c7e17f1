//! Writes a tree as a patch, through a throwaway repository that holds only the changed files.

use std::io::{BufWriter, Write};

use crate::content::State;
use crate::error::{At, Result};
use crate::git::Git;
use crate::path::Rel;
use crate::three_way::temporary;
use crate::tree::Tree;
use crate::workspace::Workspace;

impl Workspace {
    /// Byte-exact whatever the user's git settings are. `git apply` takes it.
    pub fn patch(&self, tree: &Tree) -> Result<Vec<u8>> {
        let edits = self.edits_of(tree)?;
        if edits.is_empty() {
            return Ok(Vec::new());
        }
        let folder = temporary(&self.place)?;
        let git = Git::isolated(folder.path());
        git.run(&["init", "--quiet", "--bare", "--template="])?;
        git.feed(&["fast-import", "--quiet", "--depth=0"], |input| {
            let mut input = BufWriter::new(input);
            self.import(&mut input, "before", edits.iter().map(|(path, edit)| (path, edit.before)))?;
            self.import(&mut input, "after", edits.iter().map(|(path, edit)| (path, edit.after)))?;
            input.flush().at("git")
        })?;
        git.run(&["diff-tree", "-r", "--patch", "--binary", "--no-renames", "before", "after"])
    }

    fn import<'a>(
        &self,
        to: &mut dyn Write,
        branch: &str,
        files: impl Iterator<Item = (&'a Rel, State)>,
    ) -> Result<()> {
        writeln!(to, "commit refs/heads/{branch}\ncommitter capstan <> 0 +0000\ndata 0").at("git")?;
        for (path, entry) in files.filter_map(|(path, state)| Some((path, state?))) {
            let quoted: String = path.0.iter().map(|byte| format!("\\{byte:03o}")).collect();
            writeln!(to, "M {} inline \"{quoted}\"\ndata {}", entry.git_mode(), entry.blob.size).at("git")?;
            self.store.copy(entry.blob, to, path)?;
            writeln!(to).at("git")?;
        }
        Ok(())
    }
}
