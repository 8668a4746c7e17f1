//! A user's machine in a temporary folder: a home, a checkout with an awkward name, and a task's worktree.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use capstan_sandbox::{Backend, Config, Sandbox, probe};
use capstan_text::DenyList;
use capstan_workspace::{Place, Workspace};
use serde_json::{Value, json};

pub const LONG: Duration = Duration::from_secs(300);

pub struct Bench {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub config: Config,
}

pub fn write(path: impl AsRef<Path>, text: &str) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// Runs a script outside any sandbox, as the user would.
pub fn host(folder: &Path, script: &str) -> String {
    let mut command = Command::new("bash");
    command
        .env_clear()
        .envs(std::env::vars().filter(|(name, _)| ["PATH", "HOME", "RUSTUP_HOME", "CARGO_HOME"].contains(&&**name)));
    for (name, value) in [("NAME", "Test"), ("EMAIL", "test@example.invalid")] {
        command.env(format!("GIT_AUTHOR_{name}"), value).env(format!("GIT_COMMITTER_{name}"), value);
    }
    let output =
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").args(["-ec", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

impl Bench {
    pub fn in_place(backend: Backend) -> Self {
        Self::named(backend, "my 项目,v1:a")
    }

    pub fn named(backend: Backend, name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let home = root.join("home");
        let checkout = home.join(name);
        for (path, text) in [
            (".gitignore", "deps/\n*.log\n.env\n__pycache__/\n"),
            ("code.txt", "original\n"),
            ("deps/lib.txt", "library\n"),
            ("deps/deep/server.key", "SECRET\n"),
            ("notes.log", "precious\n"),
            (".env", "SECRET\n"),
        ] {
            write(checkout.join(path), text);
        }
        host(&checkout, "git init -q -b main; git add .; git commit -qm first");
        let (scratch, deny) = (root.join("state/tasks/one"), DenyList::new(&[]).unwrap());
        let mut config =
            Config::new(capstan_testkit::example("sandbox-driver"), checkout.clone(), checkout, scratch, deny);
        config.backend = backend;
        config.hidden.push(root.join("state"));
        config.image = (backend == Backend::Container).then(crate::counterparts::image);
        write(root.join("state/journal"), "SECRET\n");
        Self { _folder: folder, root, home, config }
    }

    pub fn new(backend: Backend) -> Self {
        Self::in_place(backend).with_worktree().0
    }

    pub fn with_worktree(mut self) -> (Self, Workspace) {
        let (checkout, deny) = (self.config.checkout.clone(), self.config.deny.clone());
        let place = Place { home: self.root.join("state"), task: "one".into(), checkout, in_place: false, deny };
        self.config.workspace = place.folder();
        (self, Workspace::create(&place).unwrap())
    }

    pub fn sandbox(&self) -> Sandbox {
        Sandbox::new(self.config.clone())
    }

    /// The output of one command in a sandbox of its own.
    pub async fn once(&self, command: &str) -> String {
        let sandbox = self.sandbox();
        let text = run(&sandbox, command).await;
        sandbox.close().await;
        text
    }

    pub fn checkout(&self, path: &str) -> PathBuf {
        self.config.checkout.join(path)
    }

    /// Whether the backend says that it cannot enforce `topic`.
    pub fn disclaims(&self, topic: &str) -> bool {
        probe(&self.config).unwrap().unenforced.iter().any(|line| line.split(':').next().unwrap().contains(topic))
    }

    /// An owner in a process of its own, whose home is ours and whose environment holds nothing else but `PATH`.
    pub fn owner(&self, commands: &[&str]) -> Command {
        let Config { workspace, checkout, scratch, backend, image, hidden, limits, program, .. } = &self.config;
        let settings = json!({
            "workspace": workspace, "checkout": checkout, "scratch": scratch, "backend": backend.to_string(),
            "image": image, "hidden": hidden[0], "memory_mb": limits.memory_mb, "processes": limits.processes,
            "files": self.config.files,
        });
        let mut command = Command::new(program);
        command.env_clear().env("PATH", system_path()).env("HOME", &self.home).arg(settings.to_string()).args(commands);
        if *backend == Backend::Container {
            // The engine must still find its images.
            command.env("XDG_DATA_HOME", std::env::home_dir().unwrap().join(".local/share"));
            command.envs(std::env::var("XDG_RUNTIME_DIR").map(|folder| ("XDG_RUNTIME_DIR", folder)));
        }
        command
    }
}

/// The system's folders, after that of the `bwrap` under test.
pub fn system_path() -> String {
    let bwrap = host(Path::new("/"), "dirname \"$(command -v bwrap || echo /usr/bin/bwrap)\"");
    format!("{}:/usr/local/bin:/usr/bin:/bin:/usr/sbin", bwrap.trim())
}

/// For each of an owner's commands, its output or else the whole result.
pub fn results(owner: &mut Command) -> Vec<String> {
    let output = owner.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map(Result::unwrap);
    lines.map(|result| result["text"].as_str().map_or_else(|| result.to_string(), Into::into)).collect()
}

pub async fn run(sandbox: &Sandbox, command: &str) -> String {
    sandbox.run(command, LONG, false).await.unwrap().text
}

pub fn quoted(path: impl AsRef<Path>) -> String {
    format!("'{}'", path.as_ref().display())
}

/// A command that sleeps for good, and that no other test runs.
pub fn sleeper() -> String {
    use std::hash::BuildHasher;
    format!("sleep 600.{}", std::hash::RandomState::new().hash_one(0))
}

pub fn is_running(command: &str) -> bool {
    #[cfg(target_os = "linux")]
    let all: Vec<_> = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .map(|entry| read(entry.path().join("cmdline")).replace('\0', " "))
        .collect();
    #[cfg(not(target_os = "linux"))]
    let all: Vec<_> = host(Path::new("/"), "ps -axo command").lines().map(String::from).collect();
    all.iter().any(|line| line.trim() == command)
}

pub async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("gave up waiting until {what}");
}

/// A server on the host's loopback that says `hello` to each client. Returns its port.
pub fn greeter() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|mut client| drop(client.write_all(b"hello\n"))));
    port
}

pub fn greet(port: u16) -> String {
    format!("cat </dev/tcp/127.0.0.1/{port}")
}
