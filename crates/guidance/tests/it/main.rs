//! Instructions, skills, templates and drafts, through real files.
#![allow(clippy::unwrap_used)]

mod commands;
mod draft;
mod instructions;
mod roles;
mod skills;

use std::path::PathBuf;

use capstan_guidance::Skills;
use capstan_text::DenyList;

/// Holds `repo`, `home` and `config`.
struct Disk(tempfile::TempDir);

impl Disk {
    /// A text that starts with `->` makes a link.
    fn new(files: &[(&str, &str)]) -> Self {
        let disk = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            let path = disk.at(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            match text.strip_prefix("->") {
                Some(target) => std::os::unix::fs::symlink(disk.at(target), path).unwrap(),
                None => std::fs::write(path, text).unwrap(),
            }
        }
        disk
    }

    fn at(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn skills(&self) -> Skills {
        Skills::find(&self.at("repo"), Some(&self.at("home")), &self.at("config"), &deny())
    }
}

fn deny() -> DenyList {
    DenyList::new(&["/.agents/skills/*/private.md".into()]).unwrap()
}
