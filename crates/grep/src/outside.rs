//! Keeps an eye on what decides the files of a tree from where no watch reaches: ignore rules above it and in git.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use capstan_workspace::{Checkout, Stamp};
use foldhash::HashMap;

pub const RULE_FILES: [&str; 3] = [".gitignore", ".ignore", ".rgignore"];

pub struct Outside {
    root: (PathBuf, Option<(u64, u64)>),
    files: HashMap<PathBuf, Option<Stamp>>,
}

impl Outside {
    /// Must be made before the rules are read.
    pub fn new(root: &Path) -> Self {
        let mut outside = Self { root: (root.into(), identity(root)), files: HashMap::default() };
        for folder in root.ancestors().skip(1) {
            RULE_FILES.iter().for_each(|name| outside.note(folder.join(name)));
            // The folder of a repository changes with every git command.
            let git = folder.join(".git");
            outside.note(if git.is_dir() { git.join("HEAD") } else { git });
            outside.note_repository(folder);
        }
        let home = std::env::home_dir().unwrap_or_default();
        let config = std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
        [home.join(".gitconfig"), config.join("git/config")].into_iter().for_each(|path| outside.note(path));
        ignore::gitignore::gitconfig_excludes_path().into_iter().for_each(|path| outside.note(path));
        outside
    }

    /// Notes the excludes of the repository whose top is `folder`, if there is one.
    pub fn note_repository(&mut self, folder: &Path) {
        if folder.join(".git").exists() {
            let git = Checkout::find(folder).ok().filter(|found| found.root == folder).and_then(|found| found.git);
            self.note(git.map_or(folder.join(".git"), |git| git.common_dir).join("info/exclude"));
        }
    }

    fn note(&mut self, path: PathBuf) {
        self.files.entry(path).or_insert_with_key(|path| stamp(path));
    }

    pub fn has_changed(&self) -> bool {
        let is_same = |(path, was): (&PathBuf, &Option<Stamp>)| match (was, stamp(path)) {
            (Some(was), Some(now)) => was.vouches_for(&now),
            (was, now) => was.is_none() && now.is_none(),
        };
        identity(&self.root.0) != self.root.1 || !self.files.iter().all(is_same)
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    rustix::fs::stat(path).ok().map(|stat| Stamp::of(&stat))
}

fn identity(folder: &Path) -> Option<(u64, u64)> {
    folder.metadata().ok().map(|found| (found.dev(), found.ino()))
}

/// Whether files may change with no word from this kernel: NFS, SMB, CIFS, SMB2, FUSE, 9P, Ceph, AFS, Lustre, vboxsf.
#[allow(clippy::unnecessary_cast)] // The width differs between platforms.
pub fn is_remote(root: &Path) -> bool {
    const KINDS: [u32; 10] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x6573_5546,
        0x0102_1997,
        0x00c3_6400,
        0x5346_414f,
        0x0bd0_0bd0,
        0x786f_4256,
    ];
    rustix::fs::statfs(root).is_ok_and(|found| KINDS.contains(&(found.f_type as u32)))
}
