//! Runs `git` outside the sandbox, where a repository's settings can name programs: none of them may start.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use capstan_workspace::Checkout;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::failure::Failure;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const LARGEST_OUTPUT: u64 = 16 << 20;

const VARIABLES: [(&str, &str); 5] = [
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", ""),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("LC_ALL", "C"),
];
const SETTINGS: [(&str, &str); 5] = [
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("core.quotePath", "false"),
    ("log.showSignature", "false"),
    ("mailmap.file", "/dev/null"),
];

/// A workspace and the repository that it belongs to.
pub struct Repository {
    workspace: PathBuf,
    /// Whether the workspace is a task's worktree.
    linked: bool,
    /// Found before any command could put a `.git` of its own there.
    checkout: Option<Checkout>,
}

impl Repository {
    pub fn new(workspace: &Path, checkout: &Path) -> Self {
        Self { workspace: workspace.into(), linked: workspace != checkout, checkout: Checkout::find(checkout).ok() }
    }

    pub fn git(&self) -> Result<Git, Failure> {
        let (git_dir, top) = self.folders().ok_or_else(|| {
            Failure::new("the workspace is not in a git repository", "history needs a repository with a commit")
        })?;
        let settings = SETTINGS.iter().map(|&(key, value)| (key.into(), value)).collect();
        Ok(Git { folder: self.workspace.clone(), git_dir, top, settings })
    }

    /// A worktree is looked up from the repository's side, because commands can rewrite its `.git`.
    fn folders(&self) -> Option<(PathBuf, PathBuf)> {
        let Checkout { root, git } = self.checkout.clone()?;
        if !self.linked {
            return Some((git?.git_dir, root));
        }
        let top = self.workspace.canonicalize().ok()?;
        let registered_at = |folder: &Path| {
            let line = std::fs::read(folder.join("gitdir")).ok()?;
            folder.join(OsStr::from_bytes(line.trim_ascii_end())).parent()?.canonicalize().ok()
        };
        let mut folders = git?.common_dir.join("worktrees").read_dir().ok()?.flatten().map(|entry| entry.path());
        Some((folders.find(|folder| registered_at(folder).as_ref() == Some(&top))?, top))
    }
}

pub struct Git {
    folder: PathBuf,
    git_dir: PathBuf,
    top: PathBuf,
    settings: Vec<(OsString, &'static str)>,
}

pub struct Output {
    pub bytes: Vec<u8>,
    /// Git had more to say.
    pub cut: bool,
}

impl Output {
    /// The whole records of a `-z` listing.
    pub fn records(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.split_inclusive(|&byte| byte == 0).filter_map(|record| record.strip_suffix(b"\0"))
    }
}

impl Git {
    /// Whether the workspace is the whole repository.
    pub fn is_at_top(&self) -> bool {
        self.folder.canonicalize().is_ok_and(|folder| folder == self.top)
    }

    /// For whatever reads the working files. Git has no one switch for filters, so each is emptied by name.
    pub async fn without_filters(mut self) -> Result<Self, Failure> {
        let keys = self.run(&["config", "--list", "--name-only", "-z"]).await?;
        if keys.cut {
            return Err(failed("the repository's settings are too long"));
        }
        for key in keys.records().filter(|key| key.starts_with(b"filter.")) {
            self.settings.push((OsStr::from_bytes(key).into(), ""));
        }
        Ok(self)
    }

    /// The hash of a commit. No other kind of object passes, since a blob or tree would come without its path.
    pub async fn commit(&self, revision: &str) -> Result<String, Failure> {
        let named = format!("{revision}^{{commit}}");
        let output = self.run(&["rev-parse", "--verify", "--quiet", "--end-of-options", &named]).await;
        let hash = output.map(|output| String::from_utf8_lossy(output.bytes.trim_ascii()).into_owned());
        match hash {
            Ok(hash) if !hash.is_empty() && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) => Ok(hash),
            Err(failure) if failure.facts.is_some() => Err(failure),
            _ => Err(Failure::new(
                format!("{revision} names no commit"),
                "give a branch, a tag or a hash, such as HEAD~2, in a repository with a commit",
            )),
        }
    }

    pub async fn run(&self, arguments: &[impl AsRef<OsStr>]) -> Result<Output, Failure> {
        self.feed(arguments, &[]).await
    }

    pub async fn feed(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Output, Failure> {
        let unavailable = |error| {
            let failure = Failure::new(format!("cannot start git: {error}"), "install git, and put it on the PATH");
            failure.with(capstan_mcp::meta::Facts::Unavailable)
        };
        let mut child = self.command().args(arguments).spawn().map_err(unavailable)?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let write = async move { stdin?.write_all(input).await.ok() };
        // Closing a pipe at its limit ends git.
        let finish = async {
            let (_, bytes, complaint) = tokio::join!(write, read(stdout), read(stderr));
            (bytes, complaint, child.wait().await)
        };
        let late = |_| failed(format_args!("no answer in {} s", TIME_LIMIT.as_secs()));
        let (bytes, complaint, status) = tokio::time::timeout(TIME_LIMIT, finish).await.map_err(late)?;
        let cut = bytes.len() as u64 == LARGEST_OUTPUT;
        if cut || status.map_err(failed)?.success() {
            return Ok(Output { bytes, cut });
        }
        Err(failed(String::from_utf8_lossy(&complaint).lines().last().unwrap_or("no reason given")))
    }

    fn command(&self) -> Command {
        let mut git = Command::new("git");
        let inherited = ["PATH", "HOME", "XDG_CONFIG_HOME"].map(|name| Some((name, std::env::var_os(name)?)));
        git.env_clear().envs(inherited.into_iter().flatten()).envs(VARIABLES);
        git.env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.top);
        // Unlike `-c`, these take any key: a filter's name may hold `=`.
        git.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (index, (key, value)) in self.settings.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        git.arg("--no-pager").current_dir(&self.folder).kill_on_drop(true);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        git
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        let _ = pipe.take(LARGEST_OUTPUT).read_to_end(&mut bytes).await;
    }
    bytes
}

fn failed(why: impl Display) -> Failure {
    Failure::new(format!("git failed: {why}"), "check the path, the revision and the lines")
}
