//! Runs the user's hooks, in the task's sandbox.

use capstan_core::{Call, CallId, CallResult, Failure, Input, State, prompt};
use capstan_mcp::Reply;
use capstan_mcp::meta::{Facts, Terms};
use capstan_settings::{Hook, Moment};
use capstan_workspace::By;
use serde_json::{Value, json};

use super::World;
use super::calling::send;
use crate::Error;

const DEFAULT_SECONDS: u64 = 60;
const MOST_SECONDS: u64 = 3_600;
const REASON_TOKENS: usize = 1_000;

impl World {
    /// The call's result, if a hook blocks it.
    pub(super) async fn before_call(&self, call: &Call) -> Option<CallResult> {
        let why = self.call_hooks(Moment::BeforeCall, call, None).await?;
        Some(CallResult::failed(Failure::Denied, prompt::blocked(&why)))
    }

    /// Adds a hook's objection to the reply of a call that has worked.
    pub(super) async fn after_call(&self, call: &Call, reply: &mut Reply) {
        if !reply.is_error
            && let Some(why) = self.call_hooks(Moment::AfterCall, call, Some(&reply.text)).await
        {
            reply.text = format!("{}\n{}", reply.text.trim_end(), prompt::objected(&why));
        }
    }

    /// What the hooks changed, and their objection if there is one. The checks come afterwards, and so see a
    /// formatter's work.
    pub(super) async fn at_task_end(&mut self, state: &State) -> Result<Vec<Input>, Error> {
        // In these modes nothing may change, not by a formatter either.
        let only_looks = (state.awaits_plan() || state.terms.policy.read_only) && state.tree.is_start();
        if only_looks
            || state.is_trying_a_rewrite()
            || state.setup.parent.is_some()
            || !self.around.hooks.iter().any(|hook| hook.when == Moment::TaskEnd)
        {
            return Ok(Vec::new());
        }
        let before = self.capture_meanwhile()?;
        let changed = self.workspace()?.changed(&state.tree)?;
        let facts = json!({"changed": changed, "answer": state.answer});
        let objection = self.run_hooks(|hook| hook.when == Moment::TaskEnd, || facts.clone()).await;
        let after = Input::Captured { tree: self.workspace()?.capture(By::Task)?, call: Some(CallId::HOOK) };
        Ok([before, after].into_iter().chain(objection.map(|why| Input::Blocked { why })).collect())
    }

    async fn call_hooks(&self, moment: Moment, call: &Call, result: Option<&str>) -> Option<String> {
        let facts = || json!({"tool": call.name, "arguments": call.parsed().unwrap_or_default(), "result": result});
        self.run_hooks(|hook| hook.when == moment && hook.covers(&call.name), facts).await
    }

    /// The first objection. A hook that cannot run objects, or breaking it would be a way round it.
    async fn run_hooks(&self, due: impl Fn(&Hook) -> bool, facts: impl Fn() -> Value) -> Option<String> {
        for hook in self.around.hooks.iter().filter(|hook| due(hook)) {
            let mut facts = facts();
            (facts["when"], facts["task"]) = (json!(hook.when), json!(self.place.task));
            let Ok(command) = script(hook, &facts) else { return Some("the call's path holds a NUL".into()) };
            let seconds = hook.timeout_seconds.unwrap_or(DEFAULT_SECONDS).min(MOST_SECONDS);
            let arguments = json!({"command": command, "timeout_seconds": seconds, "network": hook.network});
            let call = Call { id: CallId::HOOK, name: "run_command".into(), arguments: arguments.to_string() };
            let reply =
                send(&self.tools.client, &call, &Terms { max_tokens: Some(REASON_TOKENS), ..Terms::default() }).await;
            match reply.facts {
                Some(Facts::Exit { code: Some(0) }) => {}
                Some(Facts::Exit { code: None }) => return Some(format!("the hook did not end within {seconds} s")),
                _ => return Some(reply.text),
            }
        }
        None
    }
}

/// Nothing that a model wrote is read as shell: it stands in quotes, or on one line of a quoted here-document.
fn script(hook: &Hook, facts: &Value) -> Result<String, shlex::QuoteError> {
    // With `./`, no formatter takes the path for an option.
    let path = match facts["arguments"]["path"].as_str().unwrap_or_default() {
        path if path.starts_with('-') => format!("./{path}"),
        path => path.to_owned(),
    };
    let [task, tool] = ["task", "tool"].map(|key| facts[key].as_str().unwrap_or_default());
    let [task, tool, path, command] = [task, tool, &path, &hook.command].map(shlex::try_quote);
    Ok(format!(
        "export CAPSTAN_TASK={} CAPSTAN_TOOL={} CAPSTAN_PATH={}\neval {} <<'CAPSTAN_FACTS'\n{facts}\nCAPSTAN_FACTS",
        task?, tool?, path?, command?
    ))
}
