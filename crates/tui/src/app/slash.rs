//! The commands that start with `/`.

use capstan_core::Command;
use capstan_host::{Failure, Flags, Repository, Result, outcome, outcome_name};
use capstan_runtime::Summary;
use console::{Alignment, pad_str};

use super::App;
use crate::input::Item;
use crate::session::Job;
use crate::text::{bold, dim, hanging};
use crate::view::said;

/// Name, arguments and meaning.
const COMMANDS: [(&str, &str, &str); 17] = [
    ("/help", "", "List the keys and commands"),
    ("/model", "[PROVIDER/NAME]", "Use another model in this task"),
    ("/plan", "[MESSAGE]", "Plan mode: nothing changes until you approve a plan"),
    ("/auto", "", "Auto mode: ask only for what the sandbox cannot contain"),
    ("/diff", "", "Show all that the task has changed"),
    ("/undo", "[N]", "Take back the last change, or go to snapshot N; 0 is the start"),
    ("/merge", "[MESSAGE]", "Bring the work into your checkout; with a message, commit it"),
    ("/compact", "", "Shorten what the model remembers"),
    ("/continue", "", "Go on after an interruption"),
    ("/budget", "TOKENS", "Set what each message may cost"),
    ("/mcp", "", "List the MCP servers and their tools"),
    ("/enable", "TOOL", "Switch on a tool that is off by default"),
    ("/skills", "", "List the skills and command templates"),
    ("/resume", "[TASK]", "Go to an earlier task"),
    ("/new", "", "Start a new task"),
    ("/setup", "", "Choose a provider, a key and your default model"),
    ("/quit", "", "Leave"),
];

const KEYS: [(&str, &str); 12] = [
    ("Enter", "Send; while it works, steer"),
    ("Ctrl-J", "New line; also Shift-Enter, Alt-Enter, or \\ then Enter"),
    ("Esc", "Interrupt"),
    ("@  /  Tab", "Complete a file or a command. A mentioned image is attached"),
    ("↑ ↓  Ctrl-R", "Earlier messages; search them"),
    ("Shift-Tab", "Plan mode on or off"),
    ("Ctrl-O", "Whole output of the last call; again for the one before"),
    ("Ctrl-S", "Skip the checks that are running"),
    ("Ctrl-G", "Edit the draft in $EDITOR"),
    ("Ctrl-V", "Attach the clipboard's image"),
    ("Ctrl-C", "Clear the draft, or interrupt; twice to leave"),
    ("Ctrl-D", "Leave"),
];

/// Ours, then the repository's and the user's.
pub fn commands(repository: &Repository) -> Vec<Item> {
    let own = COMMANDS.iter().map(|(name, _, about)| Item::new(*name, *about));
    let is_free = |item: &Item| COMMANDS.iter().all(|(name, ..)| !item.name.eq_ignore_ascii_case(name));
    own.chain(templates(repository).into_iter().filter(is_free)).collect()
}

fn templates(Repository { root, home, deny, .. }: &Repository) -> Vec<Item> {
    let found = capstan_guidance::Skills::commands(root, home.folders.user_home.as_deref(), &home.folders.config, deny);
    found.into_iter().map(|(name, about)| Item::new(format!("/{name}"), about)).collect()
}

fn usage(name: &str) -> Failure {
    let arguments = COMMANDS.iter().find(|(known, ..)| *known == name).map_or("", |(_, arguments, _)| arguments);
    Failure::usage(format!("{name} does not take that\n hint: write {}", format!("{name} {arguments}").trim_end()))
}

impl App {
    pub(super) async fn command_or_message(&mut self, text: &str) -> Result<()> {
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let name = word.to_lowercase();
        if let Some((name, arguments, _)) = COMMANDS.iter().find(|(known, ..)| *known == name) {
            said(&mut self.terminal.screen, text, 0);
            let argument = Some(rest.trim().to_owned()).filter(|rest| !rest.is_empty());
            return if arguments.is_empty() && argument.is_some() {
                Err(usage(name))
            } else {
                self.command(name, argument).await
            };
        }
        // A message may start with a path.
        let is_command = name.strip_prefix('/').is_some_and(|name| !name.contains(['/', '.']))
            && !std::path::Path::new(word).exists();
        if is_command && !templates(&self.repository).iter().any(|item| item.name.to_lowercase() == name) {
            self.editor.set(text);
            return Err(Failure::usage(format!("there is no command {word}\n hint: /help lists them")));
        }
        self.say(text.into(), Vec::new());
        Ok(())
    }

    async fn command(&mut self, name: &str, argument: Option<String>) -> Result<()> {
        if self.working.is_some() && !["/help", "/diff", "/skills", "/compact", "/quit"].contains(&name) {
            return Err(Failure::usage("the task is working\n hint: wait for it, or press Esc first"));
        }
        match (name, argument) {
            ("/help", _) => self.help(),
            ("/model", Some(model)) => self.use_model(model),
            ("/model", None) => self.choose_model().await?,
            ("/plan", None) => self.switch_plan_mode(),
            ("/plan", Some(message)) => {
                self.configure(|flags| flags.plan = Some(true));
                self.say(message, Vec::new());
            }
            ("/auto", _) => self.configure(|flags| flags.auto = !flags.auto),
            ("/diff" | "/undo" | "/merge" | "/compact" | "/continue", _)
                if self.task.is_none() && self.working.is_none() =>
            {
                self.terminal.screen.paragraph("This task has not begun. Say what to do.");
            }
            ("/diff", _) => self.order(Job::Diff),
            ("/undo", to) => {
                let to = to.map(|to| to.parse()).transpose().map_err(|_| usage(name))?;
                // The work that was up for review is about to change.
                if self.pause.take_if(|pause| pause.awaits_verdict).is_some() {
                    self.prompts.clear();
                }
                self.order(Job::Undo(to));
            }
            ("/merge", message) => self.order(Job::Merge(message)),
            ("/compact", _) => {
                self.only_compacts = self.working.is_none();
                self.send(Command::Compact);
            }
            ("/continue", _) => self.send(Command::Resume),
            ("/budget", Some(tokens)) => {
                let budget = tokens.replace([',', '_'], "").parse().ok().filter(|tokens| *tokens > 0);
                let budget = budget.ok_or_else(|| usage(name))?;
                self.configure(move |flags| flags.budget = Some(budget));
            }
            ("/mcp", _) => self.order(Job::Servers),
            ("/enable", Some(tool)) => self.order(Job::Enable(tool)),
            ("/skills", _) => self.list_templates(),
            ("/resume", task) => _ = self.resume(task).await?,
            ("/new", _) => {
                self.forget_task();
                self.order(Job::New);
            }
            ("/setup", _) => _ = self.set_up().await?,
            ("/quit", _) => self.leaving = true,
            _ => return Err(usage(name)),
        }
        Ok(())
    }

    pub(super) fn configure(&self, change: impl FnOnce(&mut Flags) + Send + 'static) {
        self.order(Job::Configure(Box::new(change)));
    }

    pub(super) fn switch_plan_mode(&mut self) {
        match self.working {
            Some(_) => self.notify("The mode can change once the task rests"),
            None => self.configure(|flags| flags.plan = Some(flags.plan != Some(true))),
        }
    }

    /// False if the person backed out.
    pub(super) async fn resume(&mut self, task: Option<String>) -> Result<bool> {
        let chosen = match task {
            Some(task) => Some(task),
            None => self.terminal.pick("Which task?", &self.earlier_tasks()?).await,
        };
        let Some(task) = chosen.as_deref().and_then(|line| line.split(' ').next()) else { return Ok(false) };
        if self.task.as_deref() != Some(task) {
            self.order(Job::Open(task.into()));
        }
        Ok(true)
    }

    fn earlier_tasks(&self) -> Result<Vec<Item>> {
        let store = self.repository.home.store()?;
        let rows = store.tasks()?.into_iter().filter(|row| Some(&row.id) != self.task.as_ref());
        let items: Vec<Item> = (rows
            .filter_map(|row| Some((row.id, serde_json::from_str::<Summary>(&row.summary).ok()?))))
        .filter(|(_, summary)| {
            summary.checkout == self.repository.root && !summary.discarded && summary.parent.is_none()
        })
        .map(|(id, summary)| {
            let request = console::truncate_str(summary.request.lines().next().unwrap_or_default(), 50, "…");
            Item::new(format!("{id}  {request}"), outcome_name(outcome(summary.outcome, || store.is_running(&id))))
        })
        .collect();
        if items.is_empty() {
            return Err(Failure::usage(
                "this repository has no earlier task\n hint: `capstan list` shows those of all",
            ));
        }
        Ok(items)
    }

    fn list(&mut self, title: &str, rows: impl Iterator<Item = (String, String)>) {
        let screen = &mut self.terminal.screen;
        screen.gap();
        screen.say(&bold(title));
        for (name, about) in rows {
            let name = capstan_text::printable(&name);
            let name = format!("  {} ", pad_str(&name, 22.min(screen.width / 3), Alignment::Left, None));
            screen.print(hanging(&name, &dim(&about), screen.width));
        }
        screen.gap();
    }

    fn help(&mut self) {
        self.list("Keys", KEYS.iter().map(|(key, about)| ((*key).into(), (*about).into())));
        let commands = COMMANDS.iter().map(|(name, arguments, about)| (format!("{name} {arguments}"), (*about).into()));
        self.list("Commands", commands);
    }

    fn list_templates(&mut self) {
        let items = templates(&self.repository);
        let title = if items.is_empty() {
            "None. Skills go in .capstan/skills/NAME/SKILL.md, and templates in .capstan/commands/NAME.md"
        } else {
            "Skills and templates"
        };
        self.list(title, items.into_iter().map(|item| (item.name, item.about)));
    }
}
