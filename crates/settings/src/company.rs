//! A company's systems as settings describe them: folders of documents, forges, trackers and build servers.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::de::{Deserializer, Error};
use serde::{Deserialize, Serialize};

use crate::layer::{add_new, overlay};
use crate::values::one_of;
use crate::{Folders, Settings};

const KINDS: &[&str] = &["github", "gitlab", "gitea", "jira", "confluence", "jenkins"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DocsSettings {
    pub folders: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ServiceKind {
    #[default]
    GitHub,
    GitLab,
    Gitea,
    Jira,
    Confluence,
    Jenkins,
}

/// It says where a token is, and never holds one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServiceSettings {
    /// Without it, the table's name.
    pub kind: Option<ServiceKind>,
    /// What a browser opens, with any path prefix.
    #[serde(deserialize_with = "address")]
    pub url: Option<String>,
    /// Only where the API is not at its usual place under `url`.
    #[serde(deserialize_with = "address")]
    pub api_url: Option<String>,
    /// With a user, the token goes as the password of basic authentication.
    pub user: Option<String>,
    pub token_env: Option<String>,
    pub token_file: Option<PathBuf>,
    pub token_command: Option<String>,
    pub ca_file: Option<PathBuf>,
    /// Other names that a forge has in SSH remotes.
    pub ssh_hosts: Vec<String>,
    /// A forge's `OWNER/NAME`, in the place of the git remote's.
    pub repository: Option<String>,
    /// Jenkins' `FOLDER/NAME`.
    pub job: Option<String>,
    /// The keys of the Confluence spaces to search. Without any, all.
    pub spaces: Vec<String>,
}

impl ServiceKind {
    fn named<E: Error>(name: &str) -> Result<Self, E> {
        Ok(match one_of::<E>(name, KINDS)?.as_deref() {
            Some("gitlab") => Self::GitLab,
            Some("gitea") => Self::Gitea,
            Some("jira") => Self::Jira,
            Some("confluence") => Self::Confluence,
            Some("jenkins") => Self::Jenkins,
            _ => Self::GitHub,
        })
    }

    pub fn is_forge(self) -> bool {
        matches!(self, Self::GitHub | Self::GitLab | Self::Gitea)
    }
}

impl<'de> Deserialize<'de> for ServiceKind {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::named(&String::deserialize(from)?)
    }
}

impl ServiceSettings {
    /// `None` for an entry that only adjusts one that this user does not have.
    pub fn address(&self) -> Option<&str> {
        self.url.as_deref().or(match self.kind? {
            ServiceKind::GitHub => Some("https://github.com"),
            ServiceKind::GitLab => Some("https://gitlab.com"),
            _ => None,
        })
    }

    fn token_sources(&self) -> usize {
        let sources = [self.token_env.is_some(), self.token_file.is_some(), self.token_command.is_some()];
        sources.into_iter().filter(|given| *given).count()
    }

    /// Another address replaces the whole entry, so that no token passes to a host that it was not meant for.
    fn overlay(&mut self, higher: Self) {
        let moved = higher.url.is_some() && self.address().is_some() && higher.address() != self.address();
        let api_moved = higher.api_url.is_some() && higher.api_url != self.api_url;
        if higher.kind != self.kind || moved {
            *self = Self::default();
        } else if api_moved || higher.token_sources() > 0 {
            (self.token_env, self.token_file, self.token_command) = (None, None, None);
        }
        overlay!(self, higher: kind url api_url user token_env token_file token_command ca_file repository job);
        add_new(&mut self.ssh_hosts, higher.ssh_hosts);
        if !higher.spaces.is_empty() {
            self.spaces = higher.spaces;
        }
    }
}

/// Reads `[services.NAME]` tables. Each gets its kind here, so that even an empty one has a value to be trusted.
pub fn services<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, ServiceSettings>, D::Error> {
    let mut services = BTreeMap::<String, ServiceSettings>::deserialize(from)?;
    for (name, service) in &mut services {
        let wrong = |problem: &str, hint: &str| Error::custom(format!("services.{name} {problem}\n hint: {hint}"));
        service.kind = service.kind.or_else(|| ServiceKind::named::<D::Error>(name).ok());
        match (service.kind, service.token_sources()) {
            (None, _) => return Err(wrong("has no kind", &format!("set kind to one of {}", KINDS.join(", ")))),
            (_, 2..) => return Err(wrong("has two tokens", "keep one of token_env, token_file and token_command")),
            // Otherwise the token of a company's own server would go to the public one.
            (_, 1) if service.url.is_none() && (service.address().is_none() || !is_kind(name)) => {
                return Err(wrong("has a token but no url", "add the url of the service that the token is for"));
            }
            _ => {}
        }
    }
    Ok(services)
}

fn is_kind(name: &str) -> bool {
    KINDS.iter().any(|kind| kind.eq_ignore_ascii_case(name))
}

fn address<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(from)?;
    let url = url::Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    match url {
        None => Err(Error::custom("this is no web address\n hint: write it as in \"https://git.example.com\"")),
        Some(url) if !url.username().is_empty() || url.password().is_some() || url.query().is_some() => {
            Err(Error::custom("the address holds a sign-in or a query\n hint: remove it, and set user and token_env"))
        }
        Some(url) => Ok(Some(url.as_str().trim_end_matches('/').to_owned())),
    }
}

impl DocsSettings {
    /// Takes the folders that lie in the repository, which a task can read anyway.
    pub(crate) fn take_inner(&mut self) -> Self {
        let plain = |part: Component| matches!(part, Component::Normal(_) | Component::CurDir);
        let inner = self.folders.extract_if(.., |path| !path.starts_with("~") && path.components().all(plain));
        Self { folders: inner.collect() }
    }
}

impl Settings {
    pub(crate) fn overlay_company(
        &mut self,
        docs: DocsSettings,
        services: BTreeMap<String, ServiceSettings>,
        file: &Path,
        folders: &Folders,
    ) {
        add_new(&mut self.docs.folders, docs.folders.iter().map(|path| folders.resolve(path, file)));
        for (name, mut service) in services {
            for path in service.token_file.iter_mut().chain(&mut service.ca_file) {
                *path = folders.resolve(path, file);
            }
            self.services.entry(name).or_default().overlay(service);
        }
    }

    /// The files that hold tokens, with links resolved.
    pub fn token_files(&self) -> impl Iterator<Item = PathBuf> {
        let files = self.services.values().map(|service| &service.token_file).chain([&self.broker.token_file]);
        files.filter_map(|file| file.as_ref()?.canonicalize().ok())
    }
}
