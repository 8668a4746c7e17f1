//! The stage graph: the next event that follows from the state alone.

use crate::state::{Obstacle, Phase};
use crate::{Event, Note, Outcome, Reason, Rewrite, State, children, gate, prompt, rewrite, verify};

const REPEATS_TO_REFLECT: usize = 3;
const REPEATS_TO_PAUSE: usize = 5;
const IDLE_EDITS_TO_CHECK: usize = 2;
const CALLS_BETWEEN_STOCK_TAKING: usize = 100;
const MOST_OVERFLOWS: usize = 4;

/// `None` when the task has ended or waits for the driver.
pub(crate) fn next(state: &State) -> Option<Event> {
    if state.restoring.is_some() {
        return None;
    }
    if let Some(end) = &state.end {
        let void = end.outcome.is_success() && end.tree != state.tree;
        return void.then(|| state.paused(Reason::Review, "The files have changed since the last verdict."));
    }
    if let Some(obstacle) = state.obstacle.as_ref().filter(|_| !state.cancelling && !state.setup.relay) {
        return Some(match obstacle {
            Obstacle::UnknownWrite(call) => state.paused(
                Reason::Question,
                format!("`{call}` was interrupted, and may or may not have had its effect. Check that, then go on."),
            ),
            Obstacle::NoSandbox(cause) => state.paused(Reason::Environment, format!("No command can run: {cause}")),
        });
    }
    if !state.calls.is_empty() {
        return gate::next(state);
    }
    match state.phase {
        _ if state.cancelling && state.is_trying_a_rewrite() => Some(Rewrite::TakenBack.into()),
        _ if state.skipping && !state.on_last_step() => {
            let index = state.step + 1;
            Some(Event::StepStarted { index, text: prompt::next_step(&state.plan, index, false) })
        }
        _ if state.skipping => Some(state.paused(Reason::Review, "The checks were skipped.")),
        _ if state.cancelling => Some(cancelled(state)),
        _ if state.setup.relay => None,
        Phase::Think => before_asking(state),
        Phase::Verify => verify::next(state),
        Phase::Retrieve { .. } => children::attempts(state),
        Phase::Rewrite => rewrite::next(state),
        Phase::Concluded | Phase::Locate(_) => None,
    }
}

pub(crate) fn cancelled(state: &State) -> Event {
    state.ended(Outcome::Cancelled, "Interrupted. The work so far is kept.")
}

/// Ends the model's turn for it.
pub(crate) fn idling() -> Event {
    Event::Noted { note: Note::Idling, text: prompt::IDLING.into() }
}

fn before_asking(state: &State) -> Option<Event> {
    let (attempt, room, budget) = (&state.attempt, &state.room, state.terms.budget);
    let noted = |note, text: &str| Some(Event::Noted { note, text: text.into() });
    // A small model that has made its fix often restates it instead of ending its turn. The checks can tell.
    if (attempt.idle_edits >= IDLE_EDITS_TO_CHECK && state.tree != attempt.from) || rewrite::is_floundering(state) {
        return Some(idling());
    }
    if attempt.repeats >= REPEATS_TO_PAUSE && attempt.told_of_repeats {
        return Some(state.paused(Reason::Loop, "The model keeps making the same call while nothing changes."));
    }
    if attempt.repeats >= REPEATS_TO_REFLECT {
        return noted(Note::Repeating, prompt::REPEATING);
    }
    if state.awaits_plan() && !attempt.told_to_plan {
        return noted(Note::Plan, prompt::PLAN_FIRST);
    }
    if attempt.calls >= attempt.calls_at_stock + CALLS_BETWEEN_STOCK_TAKING {
        return noted(Note::TakeStock, &prompt::take_stock(attempt.calls));
    }
    if state.spent() >= budget - budget / 5 && room.warned_at_budget != Some(budget) {
        return noted(Note::Budget, &prompt::budget_warning(state.spent(), budget));
    }
    if room.overflows >= MOST_OVERFLOWS || (room.just_compacted && !room.must_compact && room.context > state.window())
    {
        let detail = format!(
            "The instructions and the request (about {} tokens) do not fit the model's window of {}, even with the \
             history compacted. Resume with a larger --context-window or another --model.",
            room.context,
            state.window()
        );
        return Some(state.ended(Outcome::Failed, detail));
    }
    (!state.needs_compaction() && state.reply_tokens().is_none()).then(|| {
        let spent = state.spent();
        state.paused(
            Reason::Budget,
            format!("The next request would pass the budget: {spent} of {budget} tokens are spent."),
        )
    })
}
