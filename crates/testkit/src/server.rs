//! Accepts connections on loopback and answers each request from the script.

use std::collections::BTreeMap;
use std::io::{self, BufReader};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use serde_json::Value;

use crate::{Request, Turn};

type Script = Box<dyn Fn(usize, &Value) -> Turn + Send + Sync>;

/// A running server. It stops when dropped.
pub struct ScriptedModel {
    address: SocketAddr,
    shared: Arc<Shared>,
}

/// Options of a server that has not started yet.
#[derive(Default)]
pub struct Builder {
    forget_bodies: bool,
    concurrency: Option<usize>,
    pages: BTreeMap<String, Value>,
}

#[derive(Default)]
struct Shared {
    options: Builder,
    received: Mutex<Vec<Request>>,
    turns: AtomicUsize,
    running: AtomicUsize,
    rejected: AtomicUsize,
    connections: AtomicUsize,
    stopped: AtomicBool,
}

impl Builder {
    /// Keeps no requests, so that a long run needs no memory here.
    pub fn forget_bodies(self) -> Builder {
        Builder { forget_bodies: true, ..self }
    }

    /// Answers 429, without advancing the script, while this many turns are in their `delay`.
    pub fn concurrency(self, limit: usize) -> Builder {
        Builder { concurrency: Some(limit), ..self }
    }

    /// Serves this JSON at `path` to any method, without advancing the script.
    pub fn page(mut self, path: &str, body: Value) -> Builder {
        self.pages.insert(path.into(), body);
        self
    }

    /// Plays `turns` in order. The last one repeats.
    pub fn start(self, turns: Vec<Turn>) -> ScriptedModel {
        assert!(!turns.is_empty(), "a script needs at least one turn");
        self.with(move |index, _| turns[index.min(turns.len() - 1)].clone())
    }

    /// Asks `script` for each turn, with the request's number from 0 and its body.
    pub fn with(self, script: impl Fn(usize, &Value) -> Turn + Send + Sync + 'static) -> ScriptedModel {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let address = listener.local_addr().expect("a bound socket has an address");
        let shared = Arc::new(Shared { options: self, ..Shared::default() });
        let (server, script) = (shared.clone(), Arc::<Script>::new(Box::new(script)));
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !server.stopped.load(SeqCst)) {
                server.connections.fetch_add(1, SeqCst);
                let (server, script) = (server.clone(), script.clone());
                thread::spawn(move || server.serve(&stream, &script));
            }
        });
        ScriptedModel { address, shared }
    }
}

impl ScriptedModel {
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// See [`Builder::start`].
    pub fn start(turns: Vec<Turn>) -> ScriptedModel {
        Builder::default().start(turns)
    }

    /// See [`Builder::with`].
    pub fn with(script: impl Fn(usize, &Value) -> Turn + Send + Sync + 'static) -> ScriptedModel {
        Builder::default().with(script)
    }

    /// The base URL, ending in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The body of each model request so far.
    pub fn requests(&self) -> Vec<Value> {
        let received = self.shared.received();
        let asks = received.iter().filter(|r| r.method == "POST" && !self.shared.options.pages.contains_key(&r.path));
        asks.map(Request::json).collect()
    }

    /// Every request of any kind so far, with its path, headers and exact bytes.
    pub fn received(&self) -> Vec<Request> {
        self.shared.received().clone()
    }

    /// How many turns have been played. It also counts when bodies are forgotten.
    pub fn count(&self) -> usize {
        self.shared.turns.load(SeqCst)
    }

    /// How many requests the concurrency limit turned away.
    pub fn rejected(&self) -> usize {
        self.shared.rejected.load(SeqCst)
    }

    pub fn connections(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        // Wakes the accepting thread, which then sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn received(&self) -> MutexGuard<'_, Vec<Request>> {
        self.received.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, mut stream: &TcpStream, script: &Script) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        loop {
            let request = Request::read(&mut reader)?;
            if self.stopped.load(SeqCst) {
                return Ok(());
            }
            let (serial, turn) = self.answer(&request, script);
            if !turn.send(serial, &mut stream)? {
                return Ok(());
            }
        }
    }

    fn answer(&self, request: &Request, script: &Script) -> (usize, Turn) {
        if !self.options.forget_bodies {
            self.received().push(request.clone());
        }
        if let Some(page) = self.options.pages.get(&request.path) {
            return (0, Turn::json(200, page));
        }
        if request.method != "POST" {
            return (0, Turn::status(404, None));
        }
        let limit = self.options.concurrency.unwrap_or(usize::MAX);
        if self.running.fetch_update(SeqCst, SeqCst, |running| (running < limit).then_some(running + 1)).is_err() {
            self.rejected.fetch_add(1, SeqCst);
            return (0, Turn::status(429, None));
        }
        let serial = self.turns.fetch_add(1, SeqCst);
        let turn = script(serial, &request.json());
        turn.wait();
        self.running.fetch_sub(1, SeqCst);
        (serial, turn)
    }
}
