//! The file that `--webhooks` names: for each served repository, where its secret is and who may start tasks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use capstan_company::Forge;
use capstan_host::{Failure, Home, Result};
use capstan_text::Redactor;
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::event::Kind;
use super::once::Turns;
use crate::Service;

const SHORTEST_SECRET: usize = 16;
const LARGEST_FILE: u64 = 1 << 20;
/// Deliveries that talk to a forge at once.
const PREPARING: usize = 8;

pub struct Webhooks {
    pub(super) hooks: BTreeMap<String, Arc<Hook>>,
    pub(super) turns: Turns,
    pub(super) preparing: Semaphore,
}

pub(super) struct Hook {
    pub repo: String,
    pub root: PathBuf,
    pub forge: Forge,
    pub secret: String,
    /// Users' names, by forge login in lower case.
    pub people: BTreeMap<String, String>,
    pub starts: Vec<Kind>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    secret_env: Option<String>,
    secret_file: Option<PathBuf>,
    people: BTreeMap<String, String>,
    starts: Option<Vec<Kind>>,
}

impl Webhooks {
    /// Without a file there are none.
    pub async fn load(service: &Service, file: Option<&Path>) -> Result<Self> {
        let mut hooks = BTreeMap::new();
        if let Some(file) = file {
            let wrong = |why: String| Failure::usage(format!("cannot use {}: {why}", file.display()));
            let text = read(file).map_err(wrong)?;
            // The parser's full message would repeat the line, which may hold a secret put there by mistake.
            let entries: BTreeMap<String, Entry> = toml::from_str(&text).map_err(|error| {
                let line = text.bytes().take(error.span().unwrap_or_default().start).filter(|it| *it == b'\n').count();
                wrong(format!("line {}: {}\n hint: docs/webhooks.md has an example", line + 1, error.message()))
            })?;
            for (name, entry) in entries {
                let hook = entry.hook(service, &name, file).await.map_err(|why| wrong(format!("[{name}]: {why}")))?;
                hooks.insert(name, Arc::new(hook));
            }
        }
        Ok(Self { hooks, turns: Turns::default(), preparing: Semaphore::new(PREPARING) })
    }
}

impl Entry {
    async fn hook(self, service: &Service, name: &str, file: &Path) -> std::result::Result<Hook, String> {
        let root = service.repos.get(name).ok_or("no --repo has this name\n hint: correct it")?.root.clone();
        let secret = self.secret(&service.base, file)?.trim().to_owned();
        if secret.len() < SHORTEST_SECRET {
            return Err(format!("the secret is under {SHORTEST_SECRET} bytes\n hint: use `openssl rand -hex 32`"));
        }
        let people: BTreeMap<_, _> = self.people.iter().map(|(it, user)| (it.to_lowercase(), user.clone())).collect();
        if people.len() < self.people.len() {
            return Err("two logins differ only in letter case\n hint: keep one".into());
        }
        let services = service.base.repository(&root).map_err(|it| it.message().to_owned())?.company().services;
        let forge = Forge::of_checkout(&root, &services).await.map_err(|error| error.to_string())?;
        let starts = self.starts.unwrap_or_else(|| vec![Kind::Review, Kind::Fix]);
        Ok(Hook { repo: name.into(), root, forge, secret, people, starts })
    }

    /// Only from where no sandbox can see it.
    fn secret(&self, home: &Home, file: &Path) -> std::result::Result<String, String> {
        match (&self.secret_env, &self.secret_file) {
            (Some(name), None) if Redactor::secrets_among([(name.clone(), String::new())]).is_empty() => {
                Err("secret_env must name a variable whose value gets redacted\n hint: end its name in _SECRET".into())
            }
            (Some(name), None) => {
                std::env::var(name).map_err(|_| "the variable in secret_env is not set\n hint: set it".into())
            }
            (None, Some(path)) => {
                let path = file.parent().unwrap_or(file).join(path);
                let (secret, real) = (read(&path)?, path.canonicalize().unwrap_or_default());
                let mut hidden =
                    [&home.folders.home, &home.folders.config].into_iter().flat_map(|it| it.canonicalize());
                let hint = format!("move it into {}", home.folders.config.display());
                let exposed = || format!("commands might read {}\n hint: {hint}", path.display());
                hidden.any(|folder| real.starts_with(folder)).then_some(secret).ok_or_else(exposed)
            }
            _ => Err("it needs exactly one of secret_env and secret_file\n hint: give one".into()),
        }
    }
}

fn read(path: &Path) -> std::result::Result<String, String> {
    let name = path.display().to_string();
    let bytes = capstan_text::read_named(path, LARGEST_FILE)
        .map_err(|error| format!("{name}: {error}\n hint: check the path"))?;
    capstan_text::decode(&name, &bytes, None)
        .map(|it| it.text.to_string())
        .map_err(|error| format!("{error}\n hint: save it as UTF-8"))
}
