//! Runs a check away from the task's own sandbox: on the start, or on only what a merge would deliver.

use capstan_core::{Call, CallResult, Check, CheckKind, Event, Finding, Input, State, Status, prompt};

use super::run;
use crate::Error;
use crate::world::World;

impl World {
    /// Runs a check on a copy of the start tree, so that the workspace stays as it is.
    pub(super) async fn check_start(&mut self, state: &State, call: &Call, check: &Check) -> Result<CallResult, Error> {
        let copy = self.workspace()?.workspace.fresh_folder()?.join("work");
        self.workspace()?.workspace.copy_start(&copy)?;
        self.run_in(&copy, state, call, check).await
    }

    /// A pass may rest on files that commands wrote and a merge leaves behind. Running without them settles that.
    pub(super) async fn doubt(
        &mut self,
        state: &State,
        call: &Call,
        check: &Check,
        unheld: &[String],
    ) -> Result<Option<Input>, Error> {
        if unheld.is_empty() || !matches!(check.kind, CheckKind::Given | CheckKind::Tests) {
            return Ok(None);
        }
        let result = self.check_delivered(state, call, check).await;
        let why = match result {
            Ok(result) if passed(&result) => return Ok(None),
            Ok(_) => format!("without which `{}` does not pass", check.command),
            Err(error) => format!("without which `{}` could not be tried: {error}", check.command),
        };
        Ok(Some(Input::Record(Event::Unheld { what: format!("{} ({why})", prompt::some_of(unheld)) })))
    }

    async fn check_delivered(&mut self, state: &State, call: &Call, check: &Check) -> Result<CallResult, Error> {
        let copy = self.workspace()?.workspace.fresh_folder()?.join("work");
        // In place, only the sandbox holds anything back.
        if state.setup.in_place {
            return self.run_in(&self.place.folder(), state, call, check).await;
        }
        self.workspace()?.workspace.copy_delivered(&copy)?;
        self.run_in(&copy, state, call, check).await
    }

    /// In a new sandbox, whose layers hold nothing of an earlier run.
    async fn run_in(
        &mut self,
        folder: &std::path::Path,
        state: &State,
        call: &Call,
        check: &Check,
    ) -> Result<CallResult, Error> {
        let scratch = self.place.apart().join("sandbox");
        let tools = self.around.servers.connect(folder, &scratch, false).await?;
        let result = run(&tools.client, state, call, check).await;
        (tools.stop)().await;
        // What cannot be freed now goes before the next use, or with the task.
        let _ = self.workspace()?.workspace.fresh_folder();
        Ok(result)
    }
}

pub(super) fn passed(result: &CallResult) -> bool {
    matches!(&result.finding, Some(Finding::Check(report)) if report.status == Status::Passed)
}
