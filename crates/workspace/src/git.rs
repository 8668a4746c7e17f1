//! Runs the `git` program, with as much of the user's set-up as each job should see.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::error::{At, Error, Result};
use crate::path::Rel;

/// Where the user's settings and git's own programs are. They may hold `safe.directory`.
const SETTINGS: &[&str] = &["GIT_CONFIG_", "GIT_EXEC_PATH"];
const IDENTITY: &[&str] = &["GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_LFS_"];
/// Also how git reaches a remote and signs in there.
const TRANSPORT: &[&str] = &[
    "GIT_CONFIG_",
    "GIT_EXEC_PATH",
    "GIT_AUTHOR_",
    "GIT_COMMITTER_",
    "GIT_LFS_",
    "GIT_SSH",
    "GIT_SSL_",
    "GIT_HTTP_",
    "GIT_PROXY_",
    "GIT_ASKPASS",
    "GIT_TERMINAL_PROMPT",
    "GIT_ALLOW_PROTOCOL",
];

#[derive(Clone)]
pub struct Git {
    folder: PathBuf,
    /// Prefixes of the `GIT_` variables that are passed on. The others could point git at another repository.
    inherited: &'static [&'static str],
    config: Vec<&'static str>,
    variables: Vec<(&'static str, OsString)>,
}

impl Git {
    /// In the user's repository, running none of their programs.
    pub fn quiet(folder: &Path) -> Self {
        let config = vec!["core.hooksPath=/dev/null", "core.fsmonitor=false"];
        Self { folder: folder.into(), inherited: SETTINGS, config, variables: Vec::new() }
    }

    /// With the user's filters and identity.
    pub fn without_hooks(folder: &Path) -> Self {
        Self { inherited: IDENTITY, ..Self::quiet(folder) }
    }

    /// With the user's hooks, filters and identity.
    pub fn as_user(folder: &Path) -> Self {
        Self { folder: folder.into(), inherited: IDENTITY, config: vec!["core.fsmonitor=false"], variables: Vec::new() }
    }

    /// Like [`Self::as_user`], with their credentials too.
    pub(crate) fn to_remote(folder: &Path) -> Self {
        Self { inherited: TRANSPORT, ..Self::as_user(folder) }
    }

    /// In a folder of ours, with nobody's settings.
    pub fn isolated(folder: &Path) -> Self {
        let config = vec!["core.attributesFile=/dev/null", "core.quotePath=false", "core.fsync=none"];
        Self { folder: folder.into(), inherited: &["GIT_EXEC_PATH"], config, variables: Vec::new() }
            .with("GIT_DIR", folder)
            .with("GIT_CONFIG_GLOBAL", "/dev/null")
            .with("GIT_CONFIG_NOSYSTEM", "1")
            .with("GIT_ATTR_NOSYSTEM", "1")
    }

    pub fn with(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name, value.as_ref().into()));
        self
    }

    /// As `NAME=VALUE`.
    pub(crate) fn setting(mut self, setting: &'static str) -> Self {
        self.config.push(setting);
        self
    }

    /// Standard output of a command that must succeed.
    pub fn run(&self, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        self.feed(arguments, |_| Ok(()))
    }

    /// Like [`Self::run`], while `input` writes standard input.
    pub fn feed(
        &self,
        arguments: &[impl AsRef<OsStr>],
        input: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<Vec<u8>> {
        let (output, fed) = self.spawn(arguments, input)?;
        match fed {
            // A broken pipe only means that git gave up, and its own message says why.
            Err(Error::Io { .. }) | Ok(()) if !output.status.success() => Err(failure(arguments, &output)),
            fed => fed.map(|()| output.stdout),
        }
    }

    /// Runs a short change to the user's repository to its end even if we are killed, so that it leaves no stale lock.
    /// It gets a process group of its own, and holds `lock` until it exits.
    pub fn finish(&self, arguments: &[impl AsRef<OsStr>], lock: &File) -> Result<()> {
        let run = |lock: File| self.command().args(arguments).process_group(0).stdin(lock).output();
        let output = lock.try_clone().and_then(run).map_err(Error::NoGit)?;
        if output.status.success() { Ok(()) } else { Err(failure(arguments, &output)) }
    }

    /// For commands whose exit status is an answer.
    pub fn output(&self, arguments: &[impl AsRef<OsStr>]) -> Result<Output> {
        Ok(self.spawn(arguments, |_| Ok(()))?.0)
    }

    /// The object that `name` stands for, if any.
    pub fn resolve(&self, name: &str) -> Result<Option<String>> {
        let arguments = ["rev-parse", "--quiet", "--verify", name];
        let output = self.output(&arguments)?;
        match output.status.code() {
            Some(0) => Ok(Some(line(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(failure(&arguments, &output)),
        }
    }

    /// For each path in turn, the value of each of these attributes.
    pub(crate) fn attributes<'a>(&self, paths: impl Iterator<Item = &'a Rel>, names: &[&str]) -> Result<Vec<String>> {
        let paths: Vec<u8> = paths.flat_map(|path| [&path.0[..], b"\0"].concat()).collect();
        let arguments = [&["check-attr", "-z", "--stdin"][..], names].concat();
        let listing = self.feed(&arguments, |input| input.write_all(&paths).at("git"))?;
        Ok(listing.split(|&byte| byte == 0).skip(2).step_by(3).map(line).collect())
    }

    fn spawn(
        &self,
        arguments: &[impl AsRef<OsStr>],
        input: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<(Output, Result<()>)> {
        let mut child = self.command().args(arguments).spawn().map_err(Error::NoGit)?;
        let stdin = child.stdin.take();
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| child.wait_with_output());
            let fed = stdin.map_or(Ok(()), |mut stdin| input(&mut stdin));
            let output = waiter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Ok((output.map_err(Error::NoGit)?, fed))
        })
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        for (name, _) in std::env::vars_os() {
            let starts = |prefix: &&str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
            if starts(&"GIT_") && !self.inherited.iter().any(starts) {
                command.env_remove(&name);
            }
        }
        command.envs(self.variables.iter().cloned()).arg("-C").arg(&self.folder);
        command.args(self.config.iter().flat_map(|setting| ["-c", setting]));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

pub(crate) fn failure(arguments: &[impl AsRef<OsStr>], output: &Output) -> Error {
    let message = line(&[output.stderr.as_slice(), &output.stdout[..output.stdout.len().min(2000)]].concat());
    if message.contains("No space left on device") {
        return Error::DiskFull;
    }
    let command = arguments.first().map(|first| first.as_ref().display().to_string()).unwrap_or_default();
    Error::Git { command, message: if message.is_empty() { output.status.to_string() } else { message } }
}

/// Git's output for showing, or an object name.
pub(crate) fn line(bytes: &[u8]) -> String {
    <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes.trim_ascii()).display().to_string()
}

/// A path in the form that git takes wherever it reads a line of them.
pub(crate) fn quoted(path: &[u8]) -> String {
    format!("\"{}\"", path.iter().map(|byte| format!("\\{byte:03o}")).collect::<String>())
}

/// The records of a `-z` listing.
pub(crate) fn records(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}
