//! Talks to the task, one job after another, so that the screen never waits for it.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use capstan_core::transcript::{Entry, Transcript};
use capstan_core::{Command, Options};
use capstan_host::{Failure, Flags, Home, NewTask, Result, Task, TaskResult, Update, find, message};
use capstan_runtime::Past;
use capstan_text::{counted, printable};
use console::Style;
use tokio::sync::mpsc;

use crate::shown::{coloured, finished_call, merged, undone};
use crate::text::{dim, warning};

/// How much of an earlier task is shown again.
const MOST_REPLAYED: usize = 400;

pub enum Job {
    /// Starts a task, in the place of the one that is open.
    New,
    Open(String),
    Say {
        text: String,
        images: Vec<PathBuf>,
    },
    Send(Command),
    Interrupt,
    /// Asks for [`News::Redacted`].
    Redact(String),
    Configure(Box<dyn FnOnce(&mut Flags) + Send>),
    Enable(String),
    Diff,
    Undo(Option<usize>),
    Merge(Option<String>),
    Servers,
    Close,
}

pub enum News {
    Update(Update),
    /// The task has taken a message, so it is on disk under this id.
    Stored(String),
    Opened(Box<Opened>),
    Redacted(String),
    /// Rows to print, and whether the terminal should wrap them itself.
    Rows(String, bool),
    Failed(Failure),
    /// A command did not reach the task. With a message's text.
    Refused(Failure, Option<String>),
    Closed,
}

/// An earlier task, taken up.
pub struct Opened {
    pub checkout: PathBuf,
    pub options: Options,
    pub left_out: bool,
    pub entries: VecDeque<Entry>,
    pub result: TaskResult,
}

pub struct Session {
    home: Home,
    new: NewTask,
    /// As they were typed, and as commands have changed them since.
    launch: Flags,
    flags: Flags,
    task: Option<Task>,
    news: mpsc::UnboundedSender<News>,
    /// An undo is answered in rows, so the note that tells the model of it is not shown too.
    undoing: Arc<AtomicBool>,
}

impl Session {
    pub fn start(
        home: Home,
        new: NewTask,
        flags: Flags,
    ) -> (mpsc::UnboundedSender<Job>, mpsc::UnboundedReceiver<News>) {
        let ((jobs, mut queue), (news, heard)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let flags = Flags { conversation: true, ..flags };
        let mut session = Self { home, new, launch: flags.clone(), flags, task: None, news, undoing: Arc::default() };
        tokio::spawn(async move {
            while let Some(job) = queue.recv().await {
                let done = session.take(job).await.unwrap_or_else(|failure| Some(News::Failed(failure)));
                done.into_iter().for_each(|news| _ = session.news.send(news));
            }
        });
        (jobs, heard)
    }

    async fn take(&mut self, job: Job) -> Result<Option<News>> {
        Ok(match job {
            Job::New => {
                self.close().await;
                self.task().await.map(|_| None)?
            }
            Job::Open(id) => Some(News::Opened(Box::new(self.open(id).await?))),
            Job::Say { text, images } => Some(match self.say(&text, &images).await {
                Ok(task) => News::Stored(task),
                Err(failure) => News::Refused(failure, Some(text)),
            }),
            Job::Send(command) => self.send(command).await.err().map(|failure| News::Refused(failure, None)),
            // The task may have come to its end meanwhile.
            Job::Interrupt => self.send(Command::Cancel).await.ok().and(None),
            Job::Enable(tool) => Some(News::Rows(self.enable(tool).await?, false)),
            // With no task, the model's key is unknown and could not be taken out.
            Job::Redact(text) => match &self.task {
                Some(task) => task.redactor().await.ok().map(|redactor| News::Redacted(redactor.redact(&text).into())),
                None => None,
            },
            Job::Configure(change) => self.configure(change).await.map(|()| None)?,
            Job::Diff => Some(match self.task().await?.patch().await? {
                patch if patch.is_empty() => News::Rows("Nothing has changed.".into(), false),
                patch => News::Rows(coloured(&patch, usize::MAX, &Style::new()), true),
            }),
            Job::Undo(to) => {
                let undoing = self.undoing.clone();
                let task = self.task().await?;
                undoing.store(true, Ordering::Release);
                let outcome = task.undo(to).await;
                undoing.store(false, Ordering::Release);
                let (snapshot, restored) = outcome?;
                Some(News::Rows(undone(snapshot, &restored), false))
            }
            Job::Merge(commit) => Some(News::Rows(self.merge(commit).await?, false)),
            Job::Servers => Some(News::Rows(self.servers().await?, false)),
            Job::Close => {
                self.close().await;
                Some(News::Closed)
            }
        })
    }

    fn updates(&self) -> impl Fn(Update) + Send + Sync + 'static {
        let (news, undoing) = (self.news.clone(), self.undoing.clone());
        move |update| match update {
            Update::Entry(Entry::Note { .. } | Entry::Warning { .. }) if undoing.load(Ordering::Acquire) => {}
            update => _ = news.send(News::Update(update)),
        }
    }

    /// If the task could not start, each job tries again.
    async fn task(&mut self) -> Result<Task> {
        if let Some(task) = &self.task {
            return Ok(task.clone());
        }
        let task = Task::new(&self.home, self.new.clone(), &self.flags, self.updates()).await?;
        Ok(self.task.insert(task).clone())
    }

    async fn close(&mut self) {
        if let Some(task) = self.task.take() {
            task.close().await;
        }
    }

    async fn send(&mut self, command: Command) -> Result<()> {
        self.task().await?.send(command).await
    }

    async fn say(&mut self, text: &str, images: &[PathBuf]) -> Result<String> {
        // With the line break, a lone `-` is text and not a request to read standard input.
        let (_, images) = message::read(&format!("{text}\n"), images)?;
        self.send(Command::Say { text: text.into(), images }).await?;
        Ok(self.task().await?.id().into())
    }

    async fn open(&mut self, id: String) -> Result<Opened> {
        let (home, task) = (self.home.clone(), id.clone());
        let mut opened = tokio::task::spawn_blocking(move || look_back(&home, &task)).await.map_err(Failure::new)??;
        let model = opened.options.model.clone();
        opened.options = self.launch.over(opened.options, model.as_deref())?;
        let task = Task::open(&self.home, &id, &self.launch, self.updates()).await?;
        self.close().await;
        let Options { auto, read_only, plan, .. } = opened.options;
        (self.task, self.flags) = (Some(task), Flags { auto, read_only, plan: Some(plan), ..self.launch.clone() });
        Ok(opened)
    }

    async fn configure(&mut self, change: Box<dyn FnOnce(&mut Flags) + Send>) -> Result<()> {
        let mut flags = self.flags.clone();
        change(&mut flags);
        match &self.task {
            Some(task) => task.configure(flags.clone()).await?,
            None => self.task = Some(Task::new(&self.home, self.new.clone(), &flags, self.updates()).await?),
        }
        self.flags = flags;
        Ok(())
    }

    async fn enable(&mut self, tool: String) -> Result<String> {
        let name = tool.clone();
        self.configure(Box::new(|flags| flags.enabled.push(name))).await?;
        Ok(format!("{} is on for this task.", printable(&tool)))
    }

    async fn merge(&mut self, commit: Option<String>) -> Result<String> {
        let task = self.task().await?;
        let (merge, warnings) = task.merge(commit).await?;
        let home = self.home.clone();
        let read = move || Ok::<_, Failure>(Past::read(&home.store()?, task.id())?);
        let past = tokio::task::spawn_blocking(read).await.map_err(Failure::new)??;
        let warnings = warnings.iter().map(|text| format!("\n{}", warning(text)));
        Ok(merged(&merge, &past.state) + &warnings.collect::<String>())
    }

    async fn servers(&mut self) -> Result<String> {
        let servers = self.task().await?.servers().await?;
        let rows = servers.iter().map(|server| match &server.problem {
            Some(problem) => format!("{}  {}", finished_call(false, &server.server, ""), printable(problem)),
            None => {
                let tools = format!("{}: {}", counted(server.tools.len(), "tool"), server.tools.join(", "));
                finished_call(true, &server.server, &tools)
            }
        });
        let more = dim("`capstan tools` also lists those that are off, and /enable TOOL switches one on");
        Ok(rows.chain([more]).collect::<Vec<_>>().join("\n"))
    }
}

fn look_back(home: &Home, task: &str) -> Result<Opened> {
    let found = find(home, task)?;
    let (mut transcript, mut entries, mut left_out) = (Transcript::default(), VecDeque::new(), false);
    capstan_runtime::replay(&home.store()?, task, |_, _, event| {
        entries.extend(transcript.apply(event));
        left_out |= entries.drain(..entries.len().saturating_sub(MOST_REPLAYED)).count() > 0;
    })?;
    let (checkout, options) = (found.repository.root.clone(), found.past.state.terms.options.clone());
    Ok(Opened { checkout, options, left_out, entries, result: found.result(task)? })
}
