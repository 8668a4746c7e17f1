//! A child that ends with us however we end, and takes its own children along.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::address::Program;

/// It leads the child's process group and reads a pipe from us, which closes even on `kill -9`. A first line, or the
/// pipe's end, asks the group to stop; a second, or half a second, makes it. Whatever left the group is known by the
/// mark in its environment, where there is a `/proc`.
const KEEPER: &str = r#"trap '' HUP INT TERM
read -r _; kill -TERM 0; read -r _ || sleep 0.5
for file in $(grep -lsF "$1" /proc/[0-9]*/environ); do pid=${file#/proc/}; kill -KILL "${pid%/*}"; done
kill -KILL 0"#;

const MARK: &str = "CAPSTAN_CHILD";

/// For ending by itself once its input closes, and again after it is asked to.
const GRACE: Duration = Duration::from_millis(300);

/// Dropping it stops the child.
pub struct Process {
    stop: Arc<Notify>,
    ended: Shared<BoxFuture<'static, Option<ExitStatus>>>,
}

pub struct Pipes {
    pub input: ChildStdin,
    pub output: ChildStdout,
    pub errors: ChildStderr,
}

impl Process {
    pub fn start(program: &Program) -> Result<(Self, Pipes), String> {
        Self::spawn(program).map_err(|error| match error.kind() {
            _ if !program.folder.is_dir() => format!("its folder {} does not exist", program.folder.display()),
            io::ErrorKind::NotFound => {
                format!("the program {} is not installed or not on PATH", program.path.display())
            }
            _ => format!("cannot run {}: {error}", program.path.display()),
        })
    }

    fn spawn(program: &Program) -> io::Result<(Self, Pipes)> {
        let mark = format!("{}-{:032x}", std::process::id(), fastrand::u128(..));
        let keeper = Command::new("/bin/sh")
            .args(["-c", KEEPER, "capstan-keeper", &format!("{MARK}={mark}")])
            .env_clear()
            .env("PATH", std::env::var("PATH").map_or("/usr/bin:/bin".into(), |path| format!("/usr/bin:/bin:{path}")))
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let group = keeper.id().and_then(|id| i32::try_from(id).ok()).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut command = Command::new(&program.path);
        if let Some(environment) = &program.environment {
            command.env_clear().envs(environment);
        }
        command.args(&program.args).env(MARK, mark).current_dir(&program.folder).process_group(group);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((input, output), errors) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let stop = Arc::new(Notify::new());
        let ended = tokio::spawn(watch(child, keeper, stop.clone())).map(|ended| ended.ok().flatten()).boxed().shared();
        Ok((Self { stop, ended }, Pipes { input, output, errors }))
    }

    /// Finishes once nothing of it runs.
    pub async fn ended(&self) -> Option<ExitStatus> {
        self.ended.clone().await
    }

    /// For a child whose input was closed. It has a status only if it ended by itself.
    pub async fn stop(&self) -> Option<ExitStatus> {
        let status = timeout(GRACE, self.ended()).await;
        self.stop.notify_one();
        let late = self.ended().await;
        status.unwrap_or(late)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop.notify_one();
    }
}

async fn watch(mut child: Child, mut keeper: Child, stop: Arc<Notify>) -> Option<ExitStatus> {
    let status = tokio::select! {
        biased;
        status = child.wait() => status.ok(),
        () = stop.notified() => None,
    };
    // A keeper that cannot be written to has been killed along with its group.
    let mut line = keeper.stdin.take()?;
    let _ = line.write_all(b"\n").await;
    let _ = timeout(GRACE, child.wait()).await;
    let _ = line.write_all(b"\n").await;
    let _ = keeper.wait().await;
    let _ = child.kill().await;
    status
}
