//! Opens the folder around each of many sorted paths, and keeps the last, which is mostly the next one's too.

use crate::folder::Folder;
use crate::path::Rel;

pub(super) struct Parents<'a> {
    root: &'a Folder,
    last: Option<(Rel, Folder)>,
}

impl<'a> Parents<'a> {
    pub fn new(root: &'a Folder) -> Self {
        Self { root, last: None }
    }

    pub fn around(&mut self, path: &Rel) -> rustix::io::Result<&Folder> {
        let parent = path.parent();
        let folder = match self.last.take() {
            Some((known, folder)) if known == parent => folder,
            _ => self.root.descend(&parent)?,
        };
        Ok(&self.last.insert((parent, folder)).1)
    }
}
