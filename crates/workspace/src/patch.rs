//! Writes a tree as a patch, through a throwaway repository that holds only the changed files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use crate::checkout::GitDirs;
use crate::content::{Blob, State};
use crate::error::{At, Result};
use crate::git::{Git, quoted};
use crate::path::Rel;
use crate::three_way::temporary;
use crate::tree::{Edits, Tree};
use crate::workspace::Workspace;

/// Contents at a path, and the pointer that stands for them.
type Pointers = BTreeMap<Rel, (Blob, Vec<u8>)>;

impl Workspace {
    /// Byte-exact whatever the user's git settings are. `git apply` takes it.
    pub fn patch(&self, tree: &Tree) -> Result<Vec<u8>> {
        let edits = self.edits_of(tree)?;
        if edits.is_empty() {
            return Ok(Vec::new());
        }
        let folder = temporary(&self.place)?;
        // Otherwise git compresses every file, and then again as it unpacks a small import.
        let git = Git::isolated(folder.path()).setting("pack.compression=0").setting("fastimport.unpackLimit=0");
        git.run(&["init", "--quiet", "--bare", "--template="])?;
        let pointers = self.lfs_pointers(&edits, folder.path())?;
        git.feed(&["fast-import", "--quiet", "--depth=0"], |input| {
            let mut input = BufWriter::new(input);
            self.import(&mut input, "before", edits.iter().map(|(path, edit)| (path, edit.before)), &pointers)?;
            self.import(&mut input, "after", edits.iter().map(|(path, edit)| (path, edit.after)), &pointers)?;
            input.flush().at("git")
        })?;
        git.run(&["diff-tree", "-r", "--patch", "--binary", "--no-renames", "before", "after"])
    }

    fn import<'a>(
        &self,
        to: &mut dyn Write,
        branch: &str,
        files: impl Iterator<Item = (&'a Rel, State)>,
        pointers: &Pointers,
    ) -> Result<()> {
        writeln!(to, "commit refs/heads/{branch}\ncommitter capstan <> 0 +0000\ndata 0").at("git")?;
        for (path, entry) in files.filter_map(|(path, state)| Some((path, state?))) {
            let pointer = pointers.get(path).filter(|(blob, _)| *blob == entry.blob).map(|(_, pointer)| pointer);
            let size = pointer.map_or(entry.blob.size, |pointer| pointer.len() as u64);
            writeln!(to, "M {} inline {}\ndata {size}", entry.git_mode(), quoted(&path.0)).at("git")?;
            match pointer {
                Some(pointer) => to.write_all(pointer).at("git")?,
                None => self.store.copy(entry.blob, to, path)?,
            }
            writeln!(to).at("git")?;
        }
        Ok(())
    }

    /// `git apply` turns a file in Git LFS into its pointer before it compares, so the old side must be that pointer.
    /// The new side stays whole, because no LFS store has it.
    fn lfs_pointers(&self, edits: &Edits, folder: &Path) -> Result<Pointers> {
        let (git, mut pointers) = (Git::quiet(&self.place.checkout), Pointers::new());
        let has_lfs = GitDirs::of(&self.place.checkout).is_some_and(|git| git.common_dir.join("lfs").exists());
        if !has_lfs || !git.output(&["config", "filter.lfs.clean"])?.status.success() {
            return Ok(pointers);
        }
        let filters = git.attributes(edits.keys(), &["filter"])?;
        for ((path, edit), _) in edits.iter().zip(filters).filter(|(_, filter)| filter == "lfs") {
            let Some(old) = edit.before.filter(|old| !old.is_link() && old.blob.size > 0) else { continue };
            if old.blob.size < 1024 && self.store.read(old.blob)?.starts_with(b"version https://git-lfs") {
                continue;
            }
            let file = folder.join("contents");
            self.store.copy(old.blob, &mut File::create(&file).at(&file)?, path)?;
            let pointer = git.run(&["lfs".as_ref(), "pointer".as_ref(), "--file".as_ref(), file.as_os_str()])?;
            pointers.insert(path.clone(), (old.blob, pointer));
        }
        Ok(pointers)
    }
}
