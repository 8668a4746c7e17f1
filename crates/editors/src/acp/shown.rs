//! Tells the editor what a task does, as it happens or from its journal.

use std::path::PathBuf;

use capstan_core::transcript::{Edit, Entry};
use capstan_core::{CallId, Outcome, Reason, Step};
use capstan_host::{TaskResult, Update};
use capstan_text::printable;
use serde_json::Value;

use super::asking;
use super::link::Link;
use super::schema::{
    ContentChunk, Diff, MessageId, Plan, PlanEntry, PlanEntryPriority, PlanEntryStatus, SessionUpdate, ToolCall,
    ToolCallLocation, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind, UsageUpdate,
};

pub struct Shown {
    link: Link,
    /// Where the task's paths start, as the editor spells it.
    pub workspace: PathBuf,
    pub window: usize,
    /// The calls that have no result yet, each with whether it shows a diff.
    open: Vec<(CallId, bool)>,
    /// The call that waits for a person.
    pub asked: Option<CallId>,
    running: Option<CallId>,
    streamed: bool,
    /// The chunks of one message share an id.
    messages: usize,
    verdict: String,
    context: usize,
}

impl Shown {
    pub fn new(link: Link, workspace: PathBuf) -> Self {
        let (open, verdict) = Default::default();
        let (asked, running, streamed) = (None, None, false);
        Self { link, workspace, window: 0, open, asked, running, streamed, messages: 0, verdict, context: 0 }
    }

    /// Returns the result if the task has come to rest.
    pub fn update(&mut self, update: Update) -> Option<Box<TaskResult>> {
        match update {
            Update::Text(text) => {
                self.streamed = true;
                self.link.tell(SessionUpdate::AgentMessageChunk(self.chunk(text)));
            }
            Update::Reasoning(text) => self.link.tell(SessionUpdate::AgentThoughtChunk(ContentChunk::new(text.into()))),
            // The protocol cannot take text back.
            Update::Retry { why, wait } => {
                self.say(&format!("The model's reply failed: {}. It starts again in {wait:.0?}.", plain(&why)));
            }
            Update::Progress(line) => match self.running {
                Some(id) => self.revise(id, ToolCallUpdateFields::new().content(vec![fenced("", &line).into()])),
                None => self.say(&plain(&line)),
            },
            Update::Entry(entry) => self.entry(entry),
            Update::Status(status) => {
                self.window = status.window;
                if std::mem::replace(&mut self.context, status.context) != status.context {
                    let usage = UsageUpdate::new(status.context as u64, status.window as u64);
                    self.link.tell(SessionUpdate::UsageUpdate(usage));
                }
            }
            Update::Form { server, message, field, reply } => {
                tokio::spawn(asking::form(self.link.clone(), format!("{server} asks: {message}"), field, reply));
            }
            Update::Rested(result) => {
                // A journal that cannot be written has no end to show.
                if result.outcome == Some(Outcome::Failed) && result.detail != self.verdict {
                    self.conclude(Outcome::Failed, None, result.detail.clone());
                }
                return Some(result);
            }
        }
        None
    }

    pub fn replay(&mut self, entry: Entry) {
        match entry {
            Entry::Said { text, .. } => {
                self.link.tell(SessionUpdate::UserMessageChunk(self.chunk(text)));
                self.messages += 1;
            }
            // Its result follows at once.
            Entry::CallStarted { id, .. } => self.running = Some(id),
            entry => self.entry(entry),
        }
    }

    /// A paragraph of Capstan's own, in Markdown.
    pub fn say(&mut self, text: &str) {
        self.messages += usize::from(std::mem::take(&mut self.streamed));
        self.link.tell(SessionUpdate::AgentMessageChunk(self.chunk(format!("\n\n{text}\n\n"))));
        self.messages += 1;
    }

    fn entry(&mut self, entry: Entry) {
        match entry {
            Entry::Reply { text } => {
                if !std::mem::take(&mut self.streamed) && !text.is_empty() {
                    self.link.tell(SessionUpdate::AgentMessageChunk(self.chunk(text)));
                }
                self.messages += 1;
            }
            Entry::Plan { steps, current } => self.link.tell(SessionUpdate::Plan(plan(steps, current))),
            Entry::Call { id, tool, headline, arguments, edit, .. } => {
                self.call(id, &tool, &headline, &arguments, edit)
            }
            Entry::CallStarted { id, .. } => {
                self.running = Some(id);
                self.revise(id, ToolCallUpdateFields::new().status(ToolCallStatus::InProgress));
            }
            Entry::CallFinished { id, ok, text, .. } => {
                let has_diff = self.open.extract_if(.., |(open, _)| *open == id).any(|(_, has_diff)| has_diff);
                self.running.take_if(|running| *running == id);
                let status = if ok { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
                let content = (!ok || !has_diff).then(|| vec![fenced("", &text).into()]);
                self.revise(id, ToolCallUpdateFields::new().status(status).content(content));
            }
            Entry::Asked { id, .. } => self.asked = Some(id),
            Entry::Warning { text } => self.say(&format!("**Warning:** {}", plain(&text))),
            Entry::Note { text } => {
                let note = ContentChunk::new(format!("{}\n\n", plain(&text)).into());
                self.link.tell(SessionUpdate::AgentThoughtChunk(note));
            }
            Entry::Ended { outcome, reason, detail } => self.conclude(outcome, reason, detail),
            // The editor has shown what the user said or chose.
            _ => {}
        }
    }

    fn call(&mut self, id: CallId, tool: &str, headline: &str, arguments: &str, edit: Option<Edit>) {
        let arguments: Value = serde_json::from_str(arguments).unwrap_or_else(|_| arguments.into());
        // An outside tool's `path` need not be one of ours.
        let path = arguments["path"].as_str().filter(|_| !tool.contains("__"));
        let line = arguments["start_line"].as_u64().and_then(|line| u32::try_from(line).ok());
        let location = path.map(|path| ToolCallLocation::new(self.workspace.join(path)).line(line));
        let diff = edit.map(|edit| Diff::new(self.workspace.join(edit.path), edit.new_text).old_text(edit.old_text));
        self.open.push((id, diff.is_some()));
        let call = ToolCall::new(id.to_string(), printable(headline))
            .name(tool.to_owned())
            .kind(kind(tool))
            .locations(Vec::from_iter(location))
            .content(Vec::from_iter(diff.map(Into::into)))
            .raw_input(arguments);
        self.link.tell(SessionUpdate::ToolCall(call));
    }

    fn conclude(&mut self, outcome: Outcome, reason: Option<Reason>, detail: String) {
        let (first, rest) = detail.split_once('\n').unwrap_or((&detail, ""));
        let label = reason.map_or(outcome.to_string(), |reason| format!("{outcome} ({reason})"));
        let rest = if rest.trim().is_empty() { String::new() } else { format!("\n{}", fenced("", rest)) };
        match reason {
            Some(Reason::Approval) => {}
            Some(Reason::Question) => self.say(&detail),
            _ => self.say(&format!("**{label}**: {}{rest}", plain(first))),
        }
        self.verdict = detail;
    }

    fn revise(&self, id: CallId, fields: ToolCallUpdateFields) {
        self.link.tell(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id.to_string(), fields)));
    }

    fn chunk(&self, text: String) -> ContentChunk {
        ContentChunk::new(text.into()).message_id(MessageId::new(format!("{}-{}", self.link.opened, self.messages)))
    }
}

fn kind(tool: &str) -> ToolKind {
    match tool {
        "read_file" | "list_files" | "read_skill" | "git_log" | "git_diff" | "git_blame" => ToolKind::Read,
        "edit_file" | "write_file" => ToolKind::Edit,
        "delete_file" => ToolKind::Delete,
        "search_code" | "search_docs" | "find_tools" => ToolKind::Search,
        "run_command" => ToolKind::Execute,
        "plan" | "delegate" => ToolKind::Think,
        "read_resource" | "get_requirement" | "get_build_status" | "fetch_build_log" => ToolKind::Fetch,
        _ => ToolKind::Other,
    }
}

fn plan(steps: Vec<Step>, current: usize) -> Plan {
    let entry = |(index, step): (usize, Step)| {
        let status = match index.cmp(&current) {
            std::cmp::Ordering::Less => PlanEntryStatus::Completed,
            std::cmp::Ordering::Equal => PlanEntryStatus::InProgress,
            std::cmp::Ordering::Greater => PlanEntryStatus::Pending,
        };
        PlanEntry::new(step.goal, PlanEntryPriority::Medium, status)
    };
    Plan::new(steps.into_iter().enumerate().map(entry).collect())
}

/// Editors draw Markdown. No text can close this fence, so it stays text.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}{language}\n{}\n{fence}", printable(text.trim_end()))
}

/// Text within a line of Markdown, with no link, image or tag in it.
pub fn plain(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('[', "\\[").replace('<', "\\<")
}
