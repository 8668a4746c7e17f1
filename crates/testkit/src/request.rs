//! Reads one HTTP request from a connection.

use std::collections::BTreeMap;
use std::io::{self, BufRead};

use serde_json::Value;

/// A request as the server received it.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    /// The body as JSON, or null if it is none.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub(crate) fn read(reader: &mut impl BufRead) -> io::Result<Request> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if reader.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut slots = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut slots);
        parsed.parse(&head).map_err(io::Error::other)?;
        let headers: BTreeMap<_, _> =
            parsed.headers.iter().map(|h| (h.name.to_lowercase(), h.value.escape_ascii().to_string())).collect();
        let mut body = vec![0; headers.get("content-length").and_then(|n| n.parse().ok()).unwrap_or(0)];
        reader.read_exact(&mut body)?;
        let (method, path) = (parsed.method.unwrap_or_default().into(), parsed.path.unwrap_or_default().into());
        Ok(Request { method, path, headers, body })
    }
}
