//! Runs a user's command that prints a key or a token, within limits of time and size.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::timeout;

/// In bytes.
pub const LONGEST: usize = 16 << 10;
const TIMEOUT: Duration = Duration::from_secs(60);
const LAST_WORDS: Duration = Duration::from_secs(1);

/// It reads as what follows the command's name, and holds nothing that the command printed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("did not run: {0}")]
    Io(#[from] io::Error),
    #[error("did not end within {} s", TIMEOUT.as_secs())]
    TimedOut,
    #[error("printed over {} KiB", LONGEST >> 10)]
    TooLong,
    /// `said` is the start of its standard error.
    #[error("failed ({status})")]
    Failed { status: ExitStatus, said: Vec<u8> },
}

/// What `sh -c command` prints.
pub async fn printed_by(command: &str) -> Result<Vec<u8>, Error> {
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-c", command]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = shell.spawn()?;
    let (mut output, mut errors) =
        child.stdout.take().zip(child.stderr.take()).ok_or_else(|| io::Error::other("no pipe"))?;
    // Apart, because an agent that the command starts may keep standard error open.
    let said = tokio::spawn(async move {
        let said = start_of(&mut errors).await;
        // A full pipe would stop the command.
        _ = tokio::io::copy(&mut errors, &mut tokio::io::sink()).await;
        said.unwrap_or_default()
    });
    let ended = async {
        let printed = start_of(&mut output).await?;
        if printed.len() > LONGEST { Err(Error::TooLong) } else { Ok((child.wait().await?, printed)) }
    };
    let (status, printed) = timeout(TIMEOUT, ended).await.map_err(|_| Error::TimedOut)??;
    if status.success() {
        return Ok(printed);
    }
    Err(Error::Failed { status, said: timeout(LAST_WORDS, said).await.ok().and_then(Result::ok).unwrap_or_default() })
}

async fn start_of(source: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(LONGEST as u64 + 1).read_to_end(&mut bytes).await?;
    Ok(bytes)
}
