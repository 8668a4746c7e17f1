//! Carries out the core's intents, and reports what happened as inputs.

pub(crate) mod asking;
mod briefing;
mod calling;
mod checking;
mod delegating;
mod editor;
mod hooks;
mod rewriting;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use capstan_checks::Project;
use capstan_core::{Conversation, Event, Input, Intent, State};
use capstan_index::Index;
use capstan_mcp::Client;
use capstan_model::Model;
use capstan_settings::Hook;
use capstan_text::{DenyList, Redactor};
use capstan_workspace::{By, Place, Workspace};
use futures::future::BoxFuture;
use tokio::task::JoinHandle;

pub use self::editor::Unsaved;
use crate::child::Origin;
use crate::{Error, Files, Journal, Kin, Lender, Observer, Purse, files};

/// The first request waits this long for the workspace. In a larger repository they overlap.
const WORKSPACE_HEAD_START: Duration = Duration::from_millis(150);

/// Everything outside the journal that a task needs, as the binary wires it.
pub struct Surroundings {
    pub home: PathBuf,
    pub user: String,
    pub deny: DenyList,
    pub models: Models,
    pub servers: Box<dyn Servers>,
    pub index: Index,
    /// The skills and roles, as the system prompt lists them.
    pub skills: String,
    pub check_timeout: Duration,
    pub hooks: Vec<Hook>,
    pub kin: Box<dyn Kin>,
    pub purse: Option<Arc<dyn Purse>>,
    pub unsaved: Option<Unsaved>,
}

/// A relay has none.
#[derive(Default)]
pub struct Models {
    pub main: Option<Model>,
    pub fallback: Option<Model>,
    pub cheap: Option<Model>,
}

impl Models {
    pub fn all(&self) -> impl Iterator<Item = &Model> {
        [&self.main, &self.fallback, &self.cheap].into_iter().flatten()
    }
}

pub trait Servers: Send + Sync {
    /// Connects to servers that work in `workspace` and keep their own files in `scratch`. Neither need exist yet.
    /// Without `outside`, only to the built-in ones.
    fn connect(
        &self,
        workspace: &Path,
        scratch: &Path,
        outside: bool,
    ) -> BoxFuture<'_, Result<Tools, capstan_mcp::Error>>;
}

pub struct Tools {
    pub client: Client,
    /// Shared with the tools that draft.
    pub lender: Lender,
    /// Finishes once no command runs any more.
    pub stop: Box<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>,
}

/// What the world may see of the journal.
#[derive(Clone, Copy)]
pub(crate) struct Sight<'a> {
    state: &'a State,
    conversation: &'a Conversation,
    redactor: &'a Redactor,
}

impl<'a> Sight<'a> {
    pub fn of(journal: &'a Journal) -> Self {
        Self { state: journal.state(), conversation: &journal.conversation, redactor: &journal.redactor }
    }
}

type Opening = JoinHandle<Result<(Files, String), Error>>;

pub(crate) struct World {
    pub around: Surroundings,
    place: Place,
    pub tools: Tools,
    /// The built-in servers on a shared tree, for the reads that come before the workspace.
    shared: Option<Tools>,
    /// Set in a child.
    pub origin: Option<Origin>,
    pub files: Option<Files>,
    opening: Option<Opening>,
    wire: Option<asking::Wire>,
    /// Folders whose instructions have been looked for.
    reached: BTreeSet<String>,
    /// The source and text of each snippet and resource that has been injected since the last compaction.
    injected: Vec<(String, String)>,
    background: calling::Background,
    editor: editor::Editor,
    trials: rewriting::Trials,
    lost_a_change: bool,
    /// The model has refused a request with a tool's images in it.
    sees_no_images: bool,
}

impl World {
    pub async fn new(around: Surroundings, task: &str, state: &State, files: Option<Files>) -> Result<Self, Error> {
        let place = files::place(&around.home, task, state, &around.deny);
        let tools = around.servers.connect(&place.folder(), &place.scratch().join("sandbox"), true).await?;
        let is_new = state.project.is_none() && state.setup.parent.is_none();
        let earlier = if is_new { &[] } else { &state.terms.options.enabled[..] };
        tools.client.check_enabled(earlier).await?;
        Ok(Self {
            around,
            place,
            tools,
            shared: None,
            origin: None,
            files,
            opening: None,
            wire: None,
            reached: BTreeSet::new(),
            injected: Vec::new(),
            background: Default::default(),
            editor: Default::default(),
            trials: Default::default(),
            lost_a_change: false,
            sees_no_images: false,
        })
    }

    pub fn client(&self) -> &Client {
        &self.tools.client
    }

    /// Every credential that the models and servers hold now. Refreshing a key or a token adds one.
    pub fn secrets(&self) -> Vec<String> {
        self.around.models.all().flat_map(Model::secrets).chain(self.tools.client.secrets()).collect()
    }

    /// Work that must be recorded even though the task has ended.
    pub fn unfinished(&self) -> Option<Intent<'static>> {
        self.opening.as_ref().map(|_| Intent::Open)
    }

    pub async fn stop(&self) {
        (self.tools.stop)().await;
    }

    /// Returns what background commands changed before they stopped.
    pub async fn stop_commands(&mut self) -> Result<Option<Input>, Error> {
        self.stop().await;
        let last = self.background.running().map(|_| self.capture_meanwhile()).transpose();
        self.background = Default::default();
        last
    }

    pub async fn carry_out(
        &mut self,
        intent: Intent<'_>,
        sight: Sight<'_>,
        observer: &mut dyn Observer,
    ) -> Result<Vec<Input>, Error> {
        let state = sight.state;
        match intent {
            Intent::Open => self.open(state).await,
            Intent::Retrieve { query, max_tokens, first } => {
                if self.files.is_some() || state.terms.options.shares_tree {
                    return self.retrieve(sight, query, max_tokens, first).await;
                }
                let deadline = tokio::time::Instant::now() + WORKSPACE_HEAD_START;
                self.start_opening(state);
                let retrieved = self.retrieve(sight, query, max_tokens, first).await?;
                let opened = tokio::time::timeout_at(deadline, self.open(state)).await;
                Ok([opened.unwrap_or(Ok(Vec::new()))?, retrieved].concat())
            }
            Intent::Compact => self.compact(sight).await,
            Intent::Ask { max_output } => Ok(self.ask(sight, max_output, observer).await),
            Intent::Prepare(call) => self.prepare(sight, call).await,
            Intent::Perform(jobs) => self.perform(sight, &jobs).await,
            Intent::Delegate(jobs) => Box::pin(self.delegate(sight, &jobs, std::future::pending(), observer)).await,
            Intent::Check { call, check, on_start } => self.check(state, call, check, on_start).await,
            Intent::Examine { call, effect, tree } => {
                Ok(vec![self.workspace()?.examine(state, call.id, effect, tree, state.tree.clone())?])
            }
            Intent::Inspect { last_step, always } => self.inspect(sight, last_step, always).await,
            Intent::Locate(evidence) => self.locate(sight, evidence),
            Intent::Rewrite(rewriting) => Ok(Box::pin(self.rewrite(sight, rewriting)).await),
            Intent::Restore(to) => {
                let restored = self.workspace().and_then(|files| files.restore(&state.tree, to));
                Ok(vec![Input::Restored(restored.map_err(|error| error.to_string()))])
            }
        }
    }

    fn start_opening(&mut self, state: &State) -> &mut Opening {
        let (place, given, origin) = (self.place.clone(), state.setup.checks.clone(), self.origin.clone());
        let commit = state.terms.options.commit.clone();
        self.opening.get_or_insert_with(|| {
            tokio::task::spawn_blocking(move || {
                let workspace = match (origin, &commit) {
                    (Some(origin), _) => Workspace::open(&origin.place, &origin.tree)?.create_child(&place)?,
                    (None, Some(commit)) => Workspace::create_at(&place, commit)?,
                    (None, None) => Workspace::create(&place)?,
                };
                // A commit has tests of its own, and nothing has run in its workspace yet.
                let root = if commit.is_some() { place.folder() } else { place.checkout };
                let project = serde_json::to_string(&Project::detect(&root, &given))?;
                Ok((Files { workspace }, project))
            })
        })
    }

    async fn open(&mut self, state: &State) -> Result<Vec<Input>, Error> {
        let opened = self.start_opening(state).await;
        self.opening = None;
        let (files, project) = opened??;
        (self.files, self.shared) = (Some(files), None);
        Ok(vec![Input::Record(Event::Opened { project })])
    }

    /// The folder that reads go to now.
    fn root(&self) -> PathBuf {
        match &self.origin {
            _ if self.files.is_some() => self.place.folder(),
            Some(origin) => origin.place.folder(),
            None => self.place.checkout.clone(),
        }
    }

    /// The core asks for nothing that needs the workspace before it is open.
    fn workspace(&mut self) -> Result<&mut Files, Error> {
        self.files.as_mut().ok_or_else(|| Error::NoStart(self.place.task.clone()))
    }

    /// What has changed since our last call: a person's doing, unless a background command is running.
    pub fn capture_meanwhile(&mut self) -> Result<Input, Error> {
        let call = self.background.running();
        Ok(Input::Captured { tree: self.workspace()?.capture(call.map_or(By::Others, |_| By::Task))?, call })
    }
}
