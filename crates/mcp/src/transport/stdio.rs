//! Takes a child's messages out of whatever else it prints.

use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::process::{ChildStderr, ChildStdout};

use crate::context::locked;

const PIECE: usize = 1 << 20;
const LAST_BYTES: usize = 2_048;

/// The lines that are JSON-RPC. The SDK would answer a JSON log line with an error, which the server logs in turn.
pub fn messages(output: ChildStdout) -> DuplexStream {
    let (mut to, from) = tokio::io::duplex(1 << 16);
    tokio::spawn(async move {
        let (mut output, mut piece, mut passing) = (BufReader::new(output), Vec::new(), None);
        while (&mut output).take(PIECE as u64).read_until(b'\n', &mut piece).await.ok()? > 0 {
            let ends = piece.ends_with(b"\n");
            // A longer line is judged by its start, and the SDK holds it to its own limit.
            let start = match passing {
                None if ends => message_start(&piece),
                None => piece.starts_with(b"{").then_some(0),
                Some(passing) => bool::then_some(passing, 0),
            };
            to.write_all(start.map_or(&[][..], |start| &piece[start..])).await.ok()?;
            passing = (!ends).then_some(start.is_some());
            piece.clear();
        }
        Some(())
    });
    from
}

fn message_start(line: &[u8]) -> Option<usize> {
    #[derive(Deserialize)]
    struct Envelope {
        jsonrpc: Option<IgnoredAny>,
        method: Option<IgnoredAny>,
    }
    let start = line.iter().position(|byte| *byte == b'{')?;
    let Envelope { jsonrpc, method } = serde_json::from_slice(&line[start..]).ok()?;
    // After other text, a response is one that followed a log with no line end, but a request is ours, echoed.
    let alone = line[..start].trim_ascii().is_empty();
    (jsonrpc.is_some() && (alone || method.is_none())).then_some(start)
}

/// The end of what a child wrote to standard error. It is read all the time, so that the child never blocks on it.
#[derive(Clone, Default)]
pub struct LastWords(Arc<Mutex<Vec<u8>>>);

impl LastWords {
    pub fn of(mut errors: ChildStderr) -> Self {
        let words = Self::default();
        let kept = words.0.clone();
        tokio::spawn(async move {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = errors.read(&mut buffer).await {
                let mut kept = locked(&kept);
                kept.extend_from_slice(&buffer[count.saturating_sub(LAST_BYTES)..count]);
                let surplus = kept.len().saturating_sub(LAST_BYTES);
                kept.drain(..surplus);
            }
        });
        words
    }

    /// The last line that names an error, or else the last of all.
    pub fn line(&self) -> String {
        let kept = locked(&self.0);
        let lines = kept.split(|byte| *byte == b'\n').filter_map(|line| capstan_text::decode("", line, None).ok());
        let lines: Vec<String> = lines.map(|line| line.text.trim().to_owned()).filter(|l| !l.is_empty()).collect();
        let error = lines.iter().rfind(|line| line.to_lowercase().contains("error"));
        error.or(lines.last()).map(|line| line.chars().take(300).collect()).unwrap_or_default()
    }
}
