//! One scripted answer, and its bytes on the wire.

use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Value, json};

/// What the server answers to one request.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    text: String,
    calls: Vec<(String, String)>,
    /// Sent in place of the events that `text` and `calls` would make.
    body: Option<Vec<u8>>,
    status: Option<u16>,
    headers: Vec<(String, String)>,
    finish: Option<String>,
    usage: Option<[u64; 3]>,
    cut: Option<Cut>,
    delay: Duration,
    stall: Duration,
    pace: Duration,
    chunks: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cut {
    Dropped,
    Clean,
}

impl Turn {
    /// A final answer. Like every reply it reports 100 input and 10 output tokens unless told otherwise.
    pub fn text(text: impl Into<String>) -> Turn {
        Turn { text: text.into(), usage: Some([100, 0, 10]), ..Turn::default() }
    }

    pub fn call(name: &str, arguments: Value) -> Turn {
        Turn::calls([(name, arguments)])
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Turn {
        Turn {
            calls: calls.into_iter().map(|(name, args)| (name.into(), args.to_string())).collect(),
            ..Turn::text("")
        }
    }

    /// A call whose arguments are sent as written, valid JSON or not.
    pub fn raw_call(name: &str, arguments: &str) -> Turn {
        Turn { calls: vec![(name.into(), arguments.into())], ..Turn::text("") }
    }

    /// A 200 answer with exactly this event stream.
    pub fn raw(body: impl Into<Vec<u8>>) -> Turn {
        Turn { body: Some(body.into()), ..Turn::default() }
    }

    /// Any status with this JSON body.
    pub fn json(status: u16, body: &Value) -> Turn {
        Turn { status: Some(status), ..Turn::raw(body.to_string()) }.header("content-type", "application/json")
    }

    /// An HTTP error, with `Retry-After` in seconds.
    pub fn status(code: u16, retry_after: Option<u64>) -> Turn {
        let turn = Turn::json(code, &json!({"error": {"message": "scripted fault"}}));
        retry_after.into_iter().fold(turn, |turn, seconds| turn.header("retry-after", &seconds.to_string()))
    }

    /// The error for a prompt that does not fit a window of this many tokens.
    pub fn too_long(window: usize) -> Turn {
        let message = format!("This model's maximum context length is {window} tokens.");
        Turn::json(400, &json!({"error": {"message": message, "code": "context_length_exceeded"}}))
    }

    /// Text that comes before the calls.
    pub fn saying(self, text: impl Into<String>) -> Turn {
        Turn { text: text.into(), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Turn {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Another finish reason, such as `length`.
    pub fn finish(self, reason: &str) -> Turn {
        Turn { finish: Some(reason.into()), ..self }
    }

    pub fn usage(self, input: u64, cached: u64, output: u64) -> Turn {
        Turn { usage: Some([input, cached, output]), ..self }
    }

    pub fn without_usage(self) -> Turn {
        Turn { usage: None, ..self }
    }

    /// Drops the connection half-way through the reply.
    pub fn cut(self) -> Turn {
        Turn { cut: Some(Cut::Dropped), ..self }
    }

    /// Ends the HTTP body properly half-way through the reply.
    pub fn cut_cleanly(self) -> Turn {
        Turn { cut: Some(Cut::Clean), ..self }
    }

    /// Waits before the first byte.
    pub fn delay(self, delay: Duration) -> Turn {
        Turn { delay, ..self }
    }

    /// Goes silent after the first chunk.
    pub fn stall(self, stall: Duration) -> Turn {
        Turn { stall, ..self }
    }

    /// Waits after every chunk.
    pub fn pace(self, pace: Duration) -> Turn {
        Turn { pace, ..self }
    }

    /// Sends the body in HTTP chunks of these sizes, over and over.
    pub fn chunks(self, sizes: impl IntoIterator<Item = usize>) -> Turn {
        Turn { chunks: sizes.into_iter().map(|size| size.max(1)).collect(), ..self }
    }

    pub(crate) fn wait(&self) {
        std::thread::sleep(self.delay);
    }

    /// Writes the answer, and says whether the connection stays open.
    pub(crate) fn send(&self, serial: usize, out: &mut impl Write) -> io::Result<bool> {
        let mut wire = Vec::new();
        write!(wire, "HTTP/1.1 {} Scripted\r\ntransfer-encoding: chunked\r\n", self.status.unwrap_or(200))?;
        if !self.headers.iter().any(|(name, _)| name == "content-type") {
            wire.extend(b"content-type: text/event-stream\r\n");
        }
        for (name, value) in &self.headers {
            write!(wire, "{name}: {value}\r\n")?;
        }
        wire.extend(b"\r\n");
        let pieces = self.pieces(serial);
        let count = if self.cut.is_some() { 1 } else { pieces.len() };
        for (index, piece) in pieces.iter().take(count).filter(|piece| !piece.is_empty()).enumerate() {
            write!(wire, "{:x}\r\n", piece.len())?;
            wire.extend(piece);
            wire.extend(b"\r\n");
            let pause = if index == 0 { self.stall + self.pace } else { self.pace };
            if !pause.is_zero() {
                out.write_all(&std::mem::take(&mut wire))?;
                std::thread::sleep(pause);
            }
        }
        let stays_open = self.cut != Some(Cut::Dropped);
        if stays_open {
            wire.extend(b"0\r\n\r\n");
        }
        out.write_all(&wire).map(|()| stays_open)
    }

    fn pieces(&self, serial: usize) -> Vec<Vec<u8>> {
        let pieces = match &self.body {
            Some(body) => body.chunks(body.len().div_ceil(2).max(1)).map(<[u8]>::to_vec).collect(),
            None => self.events(serial),
        };
        if self.chunks.is_empty() {
            return pieces;
        }
        let mut bytes = pieces.into_iter().flatten();
        let chunks = self.chunks.iter().cycle().map(|&size| bytes.by_ref().take(size).collect::<Vec<_>>());
        chunks.take_while(|chunk| !chunk.is_empty()).collect()
    }

    fn events(&self, serial: usize) -> Vec<Vec<u8>> {
        let chunk = |delta: Value, finish: Option<&str>| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
        let mut events = Vec::new();
        if !self.text.is_empty() {
            let (head, tail) = halves(&self.text);
            events.extend([head, tail].map(|half| chunk(json!({"content": half}), None)));
        }
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let ((head, tail), id) = (halves(arguments), format!("call_{serial}_{index}"));
            let first =
                json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": head}});
            let second = json!({"index": index, "function": {"arguments": tail}});
            events.extend([first, second].map(|call| chunk(json!({"tool_calls": [call]}), None)));
        }
        let usual = if self.calls.is_empty() { "stop" } else { "tool_calls" };
        events.push(chunk(json!({}), Some(self.finish.as_deref().unwrap_or(usual))));
        if let Some([input, cached, output]) = self.usage {
            let details = json!({"cached_tokens": cached});
            let usage = json!({"prompt_tokens": input, "completion_tokens": output, "prompt_tokens_details": details});
            events.push(json!({"choices": [], "usage": usage}));
        }
        let data = events.iter().map(Value::to_string).chain(["[DONE]".to_owned()]);
        data.map(|data| format!("data: {data}\n\n").into_bytes()).collect()
    }
}

fn halves(text: &str) -> (&str, &str) {
    text.split_at(text.floor_char_boundary(text.len() / 2))
}
