//! A running task as JSON Lines, for scripts.

use capstan_core::{Event, State};
use capstan_runtime::{Observer, Progress};
use serde_json::json;

use super::say_json;

pub struct Lines {
    /// Until the first line has named it.
    task: Option<String>,
}

impl Lines {
    pub fn new(task: &str) -> Self {
        Self { task: Some(task.into()) }
    }
}

impl Observer for Lines {
    fn begin(&mut self, _: &State) {
        if let Some(task) = self.task.take() {
            say_json(&json!({"type": "started", "task": task}));
        }
    }

    fn event(&mut self, event: &Event, _: &State) {
        let line = match event {
            Event::Planned { from, steps, .. } => json!({"type": "plan", "from": from + 1, "steps": steps}),
            Event::StepStarted { index, .. } => json!({"type": "step", "number": index + 1}),
            Event::Replied { text, calls, .. } => json!({"type": "reply", "text": text, "calls": calls}),
            Event::AttemptsQueued { calls } => json!({"type": "attempts", "calls": calls}),
            Event::CheckQueued { call, run, .. } => json!({"type": "check", "call": call, "run": run}),
            Event::CallFinished { call, result } => {
                json!({"type": "call_result", "id": call, "failure": result.failure, "text": result.text})
            }
            Event::Asked { call, question } => json!({"type": "question", "id": call, "question": question}),
            Event::Reflected { choice, text, .. } => json!({"type": "reflect", "choice": choice, "text": text}),
            Event::Rewriting { rewrite } => json!({"type": "rewrite", "rewrite": rewrite}),
            Event::Noted { note, text } => json!({"type": "note", "note": note, "text": text}),
            Event::Compacted { .. } => json!({"type": "compacted"}),
            Event::Warned { text } | Event::Missed { text } | Event::NotRestored { why: text } => {
                json!({"type": "warning", "text": text})
            }
            _ => return,
        };
        say_json(&line);
    }

    fn child(&mut self, task: &str, line: &str) {
        say_json(&json!({"type": "child", "child": task, "text": line}));
    }

    fn progress(&mut self, progress: Progress<'_>) {
        if let Progress::Retry { why, wait } = progress {
            say_json(&json!({"type": "retry", "why": why, "wait_ms": wait.as_millis() as u64}));
        }
    }
}
