//! The servers `docs`, `requirements` and `pipeline`: which of them the settings call for, and what they share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use capstan_mcp::meta::Facts;
use capstan_settings::{Credential, ServiceKind, Settings};
use capstan_text::{DenyList, Redactor};
use capstan_tools::{Call, Failure, Outcome, Reply, Server};
use serde::{Deserialize, Deserializer};

use crate::docs::Docs;
use crate::pipeline::Pipeline;
use crate::requirements::Requirements;
use crate::{Error, ErrorKind, Forge, Result, Service, Services, definitions};

/// From a task to the branch that it was last pushed to, and the commit.
type LastPush = Arc<dyn Fn(&str) -> Option<(String, String)> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Pushed {
    pub branch: String,
    pub commit: String,
}

/// The company systems as seen from one checkout. Making it reads no token.
#[derive(Clone)]
pub struct Company {
    pub services: Services,
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) checkout: PathBuf,
    pub(crate) workspace: PathBuf,
    pub(crate) deny: DenyList,
    pub(crate) token_files: Vec<PathBuf>,
    pub(crate) cache: PathBuf,
    /// The secrets among the sandbox's variables.
    granted: Vec<String>,
    last_push: LastPush,
    /// Where the calling task was last pushed.
    pub(crate) pushed: Option<Pushed>,
}

impl Company {
    pub const SERVERS: [&str; 3] = ["docs", "requirements", "pipeline"];

    /// `home` is Capstan's state folder.
    pub fn new(settings: &Settings, checkout: &Path, home: &Path, deny: DenyList) -> Self {
        Self {
            services: Services::new(&settings.services),
            folders: settings.docs.folders.clone(),
            checkout: checkout.into(),
            workspace: checkout.into(),
            deny,
            token_files: settings.token_files().collect(),
            cache: home.join("docs"),
            granted: Redactor::secrets_among(settings.sandbox.variables.clone()),
            last_push: Arc::new(|_| None),
            pushed: None,
        }
    }

    /// `last_push` gives the branch and the commit of a task's last push, whose builds are then the task's own.
    pub fn following(self, last_push: impl Fn(&str) -> Option<(String, String)> + Send + Sync + 'static) -> Self {
        Self { last_push: Arc::new(last_push), ..self }
    }

    pub(crate) fn for_call(&self, call: &Call) -> Self {
        let pushed = call.terms.work.as_ref().and_then(|work| (self.last_push)(&work.task));
        Self { pushed: pushed.map(|(branch, commit)| Pushed { branch, commit }), ..self.clone() }
    }

    /// `None` if nothing is configured for it.
    pub fn server(&self, name: &str, workspace: &Path) -> Option<Server> {
        let has_folders = name == "docs" && !self.folders.is_empty();
        if !has_folders && self.used_by(name).next().is_none() {
            return None;
        }
        let company = Self { workspace: workspace.into(), ..self.clone() };
        Some(match name {
            "docs" => Server::new("docs", definitions::DOCS, Docs::new(company)),
            "requirements" => Server::new("requirements", definitions::REQUIREMENTS, Requirements(company)),
            _ => Server::new("pipeline", definitions::PIPELINE, Pipeline(company)),
        })
    }

    /// These servers only ever read with their tokens.
    pub fn credential(&self, server: &str) -> Credential {
        if self.used_by(server).any(Service::has_token) { Credential::Read } else { Credential::None }
    }

    fn used_by(&self, server: &str) -> impl Iterator<Item = &Service> {
        self.services.iter().filter(move |service| match (server, service.kind()) {
            ("docs", kind) => kind == ServiceKind::Confluence,
            ("requirements", kind) => kind.is_forge() || kind == ServiceKind::Jira,
            ("pipeline", kind) => kind.is_forge() || kind == ServiceKind::Jenkins,
            _ => false,
        })
    }

    pub(crate) async fn forge(&self) -> Result<Forge> {
        Forge::of_checkout(&self.checkout, &self.services).await
    }

    /// Every value that is known to be a secret now.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let variables = std::env::vars_os();
        let variables = variables.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        [self.services.secrets(), self.granted.clone(), Redactor::secrets_among(variables)].concat()
    }

    pub(crate) fn redactor(&self) -> Redactor {
        Redactor::new(self.secrets())
    }

    /// Redacts here, because a client other than the gate would not. `shape` then cuts the text to the room that is left.
    pub(crate) fn reply(
        &self,
        call: &Call,
        learned: Result<Learned>,
        shape: impl FnOnce(&str, usize) -> std::result::Result<String, Failure>,
    ) -> Outcome {
        let (redactor, tool) = (self.redactor(), call.tool.name);
        let Learned { text, missed } = learned.map_err(|error| failure(tool, &error, &redactor))?;
        let gaps: String = missed.iter().map(|gap| format!("[{gap}]\n")).collect();
        let gaps = redactor.redact(&gaps);
        let gaps = capstan_tools::cut::end(&gaps, call.max_tokens / 4, "[and more]\n");
        let text = shape(&redactor.redact(&text), capstan_tools::cut::room(call.max_tokens, &gaps))?;
        let notice = format!("{tool} answered in part: {}.", redactor.redact(&missed.join("; ")));
        Ok(Reply { text: format!("{gaps}{text}"), facts: None, notice: (!missed.is_empty()).then_some(notice) })
    }
}

/// A tool's answer, and what is missing from it.
#[derive(Default)]
pub struct Learned {
    pub text: String,
    pub missed: Vec<String>,
}

/// The items, or none and a word on why not.
pub fn or_missed<T>(items: Result<Vec<T>>, what: &str, missed: &mut Vec<String>) -> Vec<T> {
    items.unwrap_or_else(|error| {
        missed.push(format!("{what} could not be read: {}", error.cause));
        Vec::new()
    })
}

fn failure(tool: &str, error: &Error, redactor: &Redactor) -> Failure {
    let failure = Failure::from_error(redactor.redact(&error.to_string()));
    let notice = Some(format!("{tool} gave no answer: {}.", redactor.redact(error.cause.trim_end_matches('.'))));
    match error.kind {
        ErrorKind::Invalid => failure.with(Facts::Invalid),
        ErrorKind::Status(404 | 410) => Failure { notice, ..failure },
        _ => Failure { notice, ..failure.with(Facts::Unavailable) },
    }
}

/// Models write an issue's or a job's number with or without quotes, and an empty text for what they leave out.
pub fn text_or_number<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Option<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "it must be text")]
    enum Given {
        Text(String),
        Number(u64),
    }
    Ok(match Option::deserialize(from)? {
        Some(Given::Text(text)) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Some(Given::Number(number)) => Some(number.to_string()),
        None => None,
    })
}

/// `text` as a link, if it is one.
pub fn link(text: &str) -> Option<reqwest::Url> {
    let url = reqwest::Url::parse(text.trim_matches(['<', '>'])).ok()?;
    matches!(url.scheme(), "http" | "https").then_some(url)
}
