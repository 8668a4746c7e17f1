//! A checkout and a state folder, and ways to change and compare them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use capstan_text::DenyList;
use capstan_workspace::{By, Error, Place, Tree, Workspace};

pub struct Fixture {
    _temp: tempfile::TempDir,
    pub top: PathBuf,
    pub root: PathBuf,
}

impl Fixture {
    /// A folder with no git, after `script`.
    pub fn plain(script: &str) -> Self {
        let temp = tempfile::tempdir().unwrap();
        let top = temp.path().canonicalize().unwrap();
        let root = top.join("my 项目");
        fs::create_dir(&root).unwrap();
        sh(&root, script);
        Self { _temp: temp, top, root }
    }

    /// A repository with one commit of what `script` makes.
    pub fn new(script: &str) -> Self {
        Self::plain(&format!("{INIT}\n{script}\ngit add -A; git commit -q --allow-empty -m first"))
    }

    pub fn sh(&self, script: &str) -> String {
        sh(&self.root, script)
    }

    pub fn place(&self, task: &str, in_place: bool) -> Place {
        let deny = DenyList::new(&[]).unwrap();
        Place { home: self.top.join("state 状态"), task: task.into(), checkout: self.root.clone(), in_place, deny }
    }

    pub fn task(&self, in_place: bool) -> Task {
        Task::create(self.place("t1", in_place))
    }

    /// All that is the user's: files, index bytes, HEAD and stash.
    pub fn users(&self) -> (Picture, Vec<u8>, String) {
        (
            picture(&self.root),
            fs::read(self.root.join(".git/index")).unwrap(),
            self.sh("git rev-parse HEAD; git stash list"),
        )
    }
}

pub const INIT: &str = "git init -q -b main; git config user.name Tester; git config user.email t@example.com; git config commit.gpgsign false";

pub struct Task {
    pub place: Place,
    pub ws: Workspace,
}

impl Task {
    pub fn create(place: Place) -> Self {
        Self { ws: Workspace::create(&place).unwrap(), place }
    }

    pub fn sh(&self, script: &str) -> String {
        sh(&self.place.folder(), script)
    }

    /// A command of the task's, between the two captures that the driver makes.
    pub fn does(&mut self, script: &str) -> Tree {
        self.ws.capture(By::Others).unwrap();
        self.after(script, By::Task)
    }

    pub fn after(&mut self, script: &str, by: By) -> Tree {
        self.sh(script);
        self.ws.capture(by).unwrap()
    }

    pub fn reopen(&mut self, at: &Tree) {
        self.ws = Workspace::open(&self.place, at).unwrap();
    }

    pub fn paths(&self, tree: &Tree) -> Vec<String> {
        self.ws.changed(&Tree::start(), tree).unwrap()
    }

    pub fn picture(&self) -> Picture {
        picture(&self.place.folder())
    }
}

pub fn sh(folder: &Path, script: &str) -> String {
    let mut command = Command::new("bash");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    let output = command.args(["-ec", &format!("umask 022\n{script}")]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Mode and bytes of every file, symlink and folder outside `.git`.
pub type Picture = BTreeMap<PathBuf, (u32, String)>;

pub fn picture(root: &Path) -> Picture {
    let (mut found, mut folders) = (Picture::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git") {
            let (path, about) = (entry.path(), entry.metadata().unwrap());
            let contents = match about.file_type() {
                kind if kind.is_symlink() => fs::read_link(&path).unwrap().display().to_string(),
                kind if kind.is_file() && about.len() > 200 => capstan_text::digest(&fs::read(&path).unwrap()),
                kind if kind.is_file() => fs::read(&path).unwrap().escape_ascii().to_string(),
                _ => String::new(),
            };
            // Folders that are made anew follow the umask of whoever runs the tests.
            let mode = if about.is_dir() { 0 } else { about.permissions().mode() };
            found.insert(path.strip_prefix(root).unwrap().to_owned(), (mode, contents));
            folders.extend(about.is_dir().then_some(path));
        }
    }
    found
}

pub fn conflict<T: std::fmt::Debug>(result: Result<T, Error>) -> Vec<String> {
    match result {
        Err(Error::Conflict(files)) => files,
        other => panic!("expected a conflict, got {other:?}"),
    }
}

/// Files as people save them, and a task that changes each in an awkward way.
pub const AWKWARD: &str = r#"
printf 'one\r\ntwo\r\n' > crlf.txt; printf '\xb1\xa8\xbc\xdb\n' > gbk.txt; printf 'a\0b' > blob.bin; printf 'no end' > '报 价.txt'
printf '\xef\xbb\xbfbom\n' > bom.txt; echo run > run.sh; ln -s crlf.txt link; echo f > becomes-dir; mkdir becomes-file; echo g > becomes-file/g
echo l > becomes-link; echo gone > gone; : > empty; yes 0123456789abcde | head -c 5000000 > large; head -c 2097152 large > one-chunk"#;
pub const AWKWARD_EDITS: &str = r#"
printf 'three\nfour\r\n' >> crlf.txt; printf '\xd6\xd0\n' >> gbk.txt; printf '\0\xff' >> blob.bin; printf ' yet' >> '报 价.txt'; echo x >> bom.txt
chmod +x run.sh; ln -sfn nowhere link; rm becomes-dir; mkdir -p becomes-dir/deep; echo d > becomes-dir/deep/d; rm -r becomes-file; echo h > becomes-file
rm becomes-link; ln -s gbk.txt becomes-link; rm gone empty; : > new-empty; echo tail >> large; echo more >> one-chunk
echo q > $'odd "name\\\t\n'; echo dash > ./-rf; mkdir -p a/b/c; echo deep > a/b/c/d"#;
