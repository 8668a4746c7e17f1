//! The conversation's loop: it takes keys and news in turn, and draws.

mod keys;
mod models;
mod news;
mod slash;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use capstan_core::Options;
use capstan_host::{
    Failure, Home, NewTask, Repository, Result, TaskResult, current_checkout, current_folder, retention,
};
use tempfile::NamedTempFile;
use tokio::sync::mpsc;

use crate::Chat;
use crate::input::{Completer, Editor, History};
use crate::prompt::Prompt;
use crate::screen::{Frame, Screen};
use crate::session::{Job, News, Session};
use crate::terminal::{Input, Terminal};
use crate::text::{bold, dim, fit};
use crate::view::{View, status_line};

/// News is drawn at most this often. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(16);
const TICK: Duration = Duration::from_millis(50);
const NOTICE: Duration = Duration::from_secs(2);
const CLOSING: Duration = Duration::from_secs(10);
const INVITATION: &str = "Ask anything · @ for files · / for commands";

struct App {
    terminal: Terminal,
    repository: Repository,
    /// What the flags and variables say of the model.
    options: Options,
    jobs: mpsc::UnboundedSender<Job>,
    news: mpsc::UnboundedReceiver<News>,
    view: View,
    editor: Editor,
    completer: Completer,
    history: History,
    /// The first is on the screen.
    prompts: VecDeque<Prompt>,
    /// Messages that the task has not taken in yet.
    unheard: VecDeque<String>,
    /// Since when the task has been working.
    working: Option<Instant>,
    /// Whether the task itself has shown that it works, and so will say when it rests.
    driven: bool,
    /// Its next rest will repeat the last one, which need not be said again.
    only_compacts: bool,
    /// Why the task has paused, until it goes on.
    pause: Option<TaskResult>,
    /// Once it is on disk.
    task: Option<String>,
    /// Stands in for the status line for a moment.
    notice: Option<(&'static str, Instant)>,
    clipboard_images: Vec<NamedTempFile>,
    leaving: bool,
}

pub async fn run(home: &Home, chat: Chat) -> Result<i32> {
    let cannot_open = |error| Failure::new(format!("cannot use the terminal: {error}\n hint: use `capstan run`"));
    let (folder, mut terminal) = (current_folder()?, Terminal::open().map_err(cannot_open)?);
    first_frame(&mut terminal.screen, home, &folder, &chat);
    let Chat { request, worktree, resume, checks, images, flags } = chat;
    let checkout = current_checkout()?;
    if worktree {
        checkout.require_commit().map_err(Failure::usage)?;
    }
    let (repository, options) = (home.repository(&checkout.root)?, flags.over(Options::default(), None)?);
    let (jobs, news) = Session::start(home.clone(), NewTask { folder, checks, in_place: !worktree }, flags);
    let mut app = App {
        history: History::of(&repository),
        terminal,
        repository,
        options,
        jobs,
        news,
        view: View::default(),
        editor: Editor::new(),
        completer: Completer::default(),
        prompts: VecDeque::new(),
        unheard: VecDeque::new(),
        working: None,
        driven: false,
        only_compacts: false,
        pause: None,
        task: None,
        notice: None,
        clipboard_images: Vec::new(),
        leaving: false,
    };
    app.begin(resume, request, images).await?;
    app.converse().await;
    Ok(app.end().await)
}

/// Before the settings, the store or the model are looked at.
fn first_frame(screen: &mut Screen, home: &Home, folder: &Path, chat: &Chat) {
    let inside = home.folders.user_home.as_ref().and_then(|user_home| folder.strip_prefix(user_home).ok());
    let folder = inside.map_or(folder.into(), |inside| Path::new("~").join(inside));
    let place = match chat {
        Chat { resume: Some(_), .. } => "",
        Chat { worktree: true, .. } => " · in a worktree",
        _ => " · in place",
    };
    let about = dim(&format!("{} · {}{place}", env!("CARGO_PKG_VERSION"), folder.display()));
    screen.paragraph(&format!("{} {about}", bold("Capstan")));
    let mut frame = Frame::default();
    Editor::new().show(&mut frame, screen, INVITATION);
    frame.rows.extend(status_line(None, None, screen.width - 1));
    screen.draw(frame);
}

impl App {
    async fn begin(
        &mut self,
        resume: Option<Option<String>>,
        request: Option<String>,
        images: Vec<PathBuf>,
    ) -> Result<()> {
        let ready = match resume {
            Some(task) => self.open_at_start(task).await?,
            None if self.options.model.is_none() && self.repository.settings.model.name.is_none() => {
                self.set_up().await?
            }
            None => {
                // With a request, one error is enough.
                request.is_none().then(|| self.order(Job::New));
                true
            }
        };
        self.leaving = !ready;
        if let Some(request) = request.filter(|request| ready && !request.trim().is_empty()) {
            self.say(request, images);
        }
        Ok(())
    }

    /// A message for a task that cannot be opened must not start another.
    async fn open_at_start(&mut self, task: Option<String>) -> Result<bool> {
        if !self.resume(task).await? {
            return Ok(false);
        }
        while self.task.is_none() {
            match self.terminal.wait("Opening the task", self.news.recv()).await.flatten() {
                Some(News::Failed(failure)) => return Err(failure),
                Some(news) => self.hear(news),
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    async fn converse(&mut self) {
        let (mut drawn, mut stale) = (Instant::now(), true);
        while !self.leaving && self.terminal.stopped.is_none() {
            if stale && drawn.elapsed() >= FRAME {
                self.draw();
                (drawn, stale) = (Instant::now(), false);
            }
            let moving = self.working.is_some()
                || self.notice.is_some()
                || self.completer.is_listing()
                || self.prompts.front().is_some_and(Prompt::is_waiting);
            let due = drawn + if stale { FRAME } else { TICK };
            tokio::select! {
                biased;
                input = self.terminal.next() => {
                    self.input(input).await;
                    self.draw();
                    (drawn, stale) = (Instant::now(), false);
                    continue;
                }
                () = tokio::time::sleep_until(due.into()), if stale || moving => self.tick(),
                Some(news) = self.news.recv() => self.hear(news),
            }
            stale = true;
        }
    }

    async fn input(&mut self, input: Input) {
        match input {
            Input::Key(key) => self.key(key).await.unwrap_or_else(|failure| self.complain(&failure)),
            Input::Paste(text) => self.paste(&text),
            Input::Redraw | Input::Stop => return,
        }
        let repository = &self.repository;
        self.completer.follow(&self.editor, repository, || slash::commands(repository));
        if self.prompts.front().is_some_and(Prompt::is_writing) {
            self.completer.menu = None;
        }
    }

    fn tick(&mut self) {
        self.completer.tick();
        self.notice.take_if(|(_, since)| since.elapsed() > NOTICE);
        self.forget_closed_forms();
        if let Some(key) = self.prompts.front_mut().and_then(Prompt::tick) {
            self.answer(key);
        }
    }

    fn draw(&mut self) {
        let screen = &mut self.terminal.screen;
        let (mut frame, width) = (Frame::default(), screen.width - 1);
        match self.working {
            Some(since) => frame.rows = self.view.live(screen, since, screen.height.saturating_sub(8).min(20)),
            None => frame.rows.extend((!screen.is_after_gap()).then(String::new)),
        }
        let waiting = |text: &String| dim(&fit(&format!("  ↳ {}", &text[..text.floor_char_boundary(1_000)]), width));
        frame.rows.extend(self.unheard.iter().map(waiting));
        frame.rows.extend(self.working.map(|_| String::new()));
        let placeholder = match self.prompts.front_mut() {
            Some(prompt) => {
                frame.rows.extend(prompt.rows(&self.editor.visible(), width));
                prompt.placeholder()
            }
            None if self.working.is_some() => "Type to steer it",
            None => INVITATION,
        };
        self.editor.show(&mut frame, screen, placeholder);
        let rest = if self.pause.is_some() { "paused" } else { "ready" };
        frame.rows.extend(match (&self.completer.menu, self.notice) {
            (Some(menu), _) => menu.rows(),
            (_, Some((notice, _))) => vec![format!("  {notice}")],
            _ => status_line(self.view.status.as_ref(), self.working.is_none().then_some(rest), width),
        });
        screen.draw(frame);
    }

    fn order(&self, job: Job) {
        let _ = self.jobs.send(job);
    }

    fn notify(&mut self, notice: &'static str) {
        self.notice = Some((notice, Instant::now()));
    }

    /// Returns the exit status. A task that does not stop in time survives the exit like any crash.
    async fn end(mut self) -> i32 {
        self.order(Job::Close);
        let deadline = tokio::time::Instant::now() + CLOSING;
        loop {
            let news = tokio::time::timeout_at(deadline, self.news.recv());
            match self.terminal.wait("Stopping", news).await {
                Some(Ok(Some(News::Closed) | None) | Err(_)) | None => break,
                Some(Ok(Some(news))) => self.hear(news),
            }
        }
        if let Some(task) = &self.task {
            self.terminal.screen.gap();
            self.terminal.screen.say(&dim(&format!("Go on with: capstan --resume {task}")));
        }
        let status = self.terminal.stopped.unwrap_or(0);
        drop(self.terminal);
        if self.task.is_some() {
            retention::sweep(&self.repository.home, self.repository.settings.retention_days);
        }
        status
    }
}
