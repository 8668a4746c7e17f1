//! A folder, a server on it and a client of that server.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use capstan_mcp::meta::{self, Facts, Terms};
use capstan_sandbox::{Config, Sandbox};
use capstan_text::DenyList;
use capstan_tools::Server;
use rmcp::model::{CallToolRequestParams, MetaObject, RequestMetaObject};
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;
use tempfile::TempDir;

pub static PROGRAM: std::sync::LazyLock<String> =
    std::sync::LazyLock::new(|| capstan_testkit::example("test-server").display().to_string());

#[derive(Debug)]
pub struct Answer {
    pub text: String,
    pub failed: bool,
    pub facts: Option<Facts>,
}

impl Answer {
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(!self.failed, "{self:?}");
        self.text
    }

    #[track_caller]
    pub fn refused(self, saying: &str) -> Self {
        assert!(self.failed && self.text.contains(saying) && self.text.contains("\n hint: "), "{saying}: {self:?}");
        self
    }
}

pub struct Bench {
    pub client: RunningService<RoleClient, ()>,
    pub root: PathBuf,
    /// Holds `root`, with room for neighbours.
    pub outer: TempDir,
}

impl Bench {
    pub async fn new(server: impl FnOnce(PathBuf, DenyList) -> Server) -> Self {
        let outer = tempfile::tempdir().unwrap();
        let root = outer.path().join("work 区");
        let server = server(root.clone(), DenyList::new(&[]).unwrap());
        std::fs::create_dir_all(&root).unwrap();
        let (near, far) = tokio::io::duplex(1 << 16);
        tokio::spawn(async move { server.serve(far).await.unwrap().waiting().await });
        Self { client: ().serve(near).await.unwrap(), root, outer }
    }

    pub async fn in_repository(server: impl FnOnce(PathBuf, DenyList) -> Server) -> Self {
        Self::new(|root, deny| {
            git_in(root.parent().unwrap(), &["init", "-q", root.to_str().unwrap()]);
            server(root, deny)
        })
        .await
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        git_in(&self.root, arguments)
    }

    pub async fn files() -> Self {
        Self::new(capstan_tools::files).await
    }

    pub async fn search() -> Self {
        Self::new(|root, deny| {
            let index = capstan_index::Index::new(root.with_file_name("words"), deny.clone());
            capstan_tools::search(capstan_grep::Grep::new(root.clone(), deny, root.with_file_name("grams")), index)
        })
        .await
    }

    pub async fn shell(program: &str) -> Self {
        Self::new(|root, deny| {
            let config = Config::new(program.into(), root.clone(), root.clone(), root.with_file_name("scratch"), deny);
            capstan_tools::shell(Arc::new(Sandbox::new(config)))
        })
        .await
    }

    pub fn put(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    pub fn link(&self, path: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.root.join(path)).unwrap();
    }

    pub fn get(&self, path: &str) -> Vec<u8> {
        std::fs::read(self.root.join(path)).unwrap()
    }

    pub fn text(&self, path: &str) -> String {
        String::from_utf8(self.get(path)).unwrap()
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Answer {
        self.call_on(tool, arguments, &Terms::default()).await
    }

    pub async fn call_on(&self, tool: &str, arguments: Value, terms: &Terms) -> Answer {
        let result = self.client.call_tool(request(tool, arguments, terms)).await.unwrap();
        Answer {
            text: result.content[0].as_text().unwrap().text.clone(),
            failed: result.is_error.unwrap(),
            facts: result.meta.and_then(|facts| meta::read(&facts)),
        }
    }
}

pub fn git_in(folder: &Path, arguments: &[&str]) -> String {
    let mut git = std::process::Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(folder);
    let output =
        git.args(["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn request(tool: &str, arguments: Value, terms: &Terms) -> CallToolRequestParams {
    let mut request = CallToolRequestParams::new(tool.to_owned());
    request.arguments = serde_json::from_value(arguments).unwrap();
    request.meta = Some(RequestMetaObject(MetaObject(meta::write(terms))));
    request
}

pub fn within(max_tokens: usize) -> Terms {
    Terms { max_tokens: Some(max_tokens), ..Terms::default() }
}

pub fn preview() -> Terms {
    Terms { preview: true, ..Terms::default() }
}
