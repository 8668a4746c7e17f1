//! Puts the conversation to a model.

use std::sync::Arc;

use capstan_core::{
    Conversation, Event, Input, LEAST_REPLY, Message, Reason, Spent, Stage, State, Terms, Usage, prompt,
};
use capstan_model::{self as model, Failure, Model};
use capstan_text::tokens;

use super::{Sight, World};
use crate::purse::Reservation;
use crate::{Error, Observer, Progress, Purse};

/// The conversation in a provider's form, kept so that each message is converted once.
pub(super) struct Wire {
    conversation: model::Conversation,
    revision: u64,
    messages: usize,
    has_tool_images: bool,
}

impl Wire {
    fn new(model: &Model, view: &Conversation) -> Self {
        let definition = |tool: &capstan_core::Tool| model::ToolDefinition {
            name: tool.name.clone(),
            description: tool.description.clone(),
            schema: tool.schema.clone(),
        };
        let tools: Vec<_> = view.tools.iter().map(definition).collect();
        Self {
            conversation: model.conversation(&view.system, &tools),
            revision: view.revision(),
            messages: 0,
            has_tool_images: false,
        }
    }

    fn extend(&mut self, view: &Conversation, with_tool_images: bool) {
        for message in &view.messages()[self.messages..] {
            converted(message).iter().for_each(|message| self.conversation.push(message));
            // Few providers take an image as a call's result, but all take one from the user.
            if let (Message::Exchange { calls, .. }, true) = (message, with_tool_images) {
                let images: Vec<_> = calls.iter().flat_map(|(_, answer)| &answer.images).map(image).collect();
                if !images.is_empty() {
                    self.conversation.push(&model::Message::User { text: prompt::IMAGES_FOLLOW.into(), images });
                    self.has_tool_images = true;
                }
            }
        }
        self.messages = view.messages().len();
    }
}

fn converted(message: &Message) -> Vec<model::Message> {
    match message {
        Message::Pinned { text, images } => {
            vec![model::Message::User { text: text.clone(), images: images.iter().map(image).collect() }]
        }
        Message::Note(text) | Message::Retrieved(text) => vec![user(text)],
        Message::Exchange { text, replay, calls } => {
            let (made, results): (Vec<_>, Vec<_>) = (calls.iter())
                .map(|(call, answer)| {
                    let (id, name) = (call.id.to_string(), call.name.clone());
                    let made = model::Call { id: id.clone(), name: name.clone(), arguments: call.arguments.clone() };
                    (made, model::Message::Result { id, name, text: answer.text.clone(), failed: answer.failed })
                })
                .unzip();
            let reply = model::Message::Assistant { text: text.clone(), calls: made, replay: replay.clone() };
            [reply].into_iter().chain(results).collect()
        }
    }
}

fn image(image: &capstan_core::Attachment) -> model::Image {
    model::Image { media_type: image.media_type.clone(), base64: image.base64.clone() }
}

pub(super) fn user(text: &str) -> model::Message {
    model::Message::User { text: text.into(), images: Vec::new() }
}

pub(crate) fn spent(model: &Model, stage: Stage, model::Usage { input, cached, output }: model::Usage) -> Spent {
    Spent { model: model.name().into(), stage, usage: Usage { input, cached, output } }
}

/// Asks within what is `left` of the budget and the purse, or tells why the purse does not allow it.
pub(crate) async fn ask_funded(
    model: &Model,
    (conversation, cost): (&model::Conversation, u64),
    max_output: usize,
    (left, purse): (u64, Option<&Arc<dyn Purse>>),
    progress: &mut (dyn FnMut(Progress<'_>) + Send),
) -> Result<Result<model::Reply, Failure>, String> {
    let mut reservation = Reservation::make(purse, cost, LEAST_REPLY, max_output.min(model.max_output()) as u64)?;
    let max_output = reservation.granted.saturating_sub(cost).min(max_output as u64) as usize;
    let allowance = left.min(reservation.granted);
    let outcome = model.ask_within(conversation, max_output, allowance, progress).await;
    let model::Usage { input, cached, output } = outcome.as_ref().map_or_else(Failure::usage, |reply| reply.usage);
    reservation.spent = Usage { input, cached, output }.cost();
    Ok(outcome)
}

pub(super) fn budget_left(state: &State) -> u64 {
    state.terms.budget.saturating_sub(state.spent())
}

pub(super) fn wasted(spent: Spent) -> Option<Input> {
    (spent.usage != Usage::default()).then_some(Input::Record(Event::Spent { spent }))
}

pub(super) fn warned(text: String) -> Input {
    Input::Record(Event::Warned { text })
}

impl World {
    pub(super) async fn ask(&mut self, sight: Sight<'_>, max_output: usize, observer: &mut dyn Observer) -> Vec<Input> {
        let Some(model) = self.around.models.main.clone() else {
            return vec![Input::Broke { account: "This task has no model.".into() }];
        };
        let (view, stage) = (sight.conversation, sight.state.stage());
        let mut inputs = Vec::new();
        let first = self.wire.is_none();
        self.wire.take_if(|wire| wire.revision != view.revision());
        let wire = self.wire.get_or_insert_with(|| Wire::new(&model, view));
        if first {
            let set_aside = wire.conversation.set_aside().iter();
            inputs.extend(set_aside.map(|(tool, why)| warned(format!("{} cannot use {tool}: {why}", model.name()))));
        }
        wire.extend(view, !self.sees_no_images);
        wire.conversation.has_one_chance = sight.state.is_on_a_short_turn();
        let request = (&wire.conversation, sight.state.request_cost());
        let funds = (budget_left(sight.state), self.around.purse.as_ref());
        match ask_funded(&model, request, max_output, funds, &mut |progress| observer.progress(progress)).await {
            Err(why) => inputs.push(Input::Held { reason: Reason::Budget, detail: why }),
            Ok(Ok(reply)) => inputs.push(Input::Replied {
                text: reply.text,
                calls: reply.calls.into_iter().map(|call| (call.name, call.arguments)).collect(),
                replay: reply.replay,
                spent: spent(&model, stage, reply.usage),
            }),
            Ok(Err(Failure::Spoiled { usage, .. })) => {
                inputs.push(Input::Spoiled { spent: spent(&model, stage, usage) })
            }
            Ok(Err(failure)) => {
                inputs.extend(wasted(spent(&model, stage, failure.usage())));
                inputs.extend(self.recover(&sight.state.terms, failure));
            }
        }
        inputs
    }

    fn recover(&mut self, terms: &Terms, failure: Failure) -> Vec<Input> {
        match failure {
            Failure::TooLong { window, .. } => return vec![Input::TooLong { window }],
            // The core sees what was spent, and pauses or asks again.
            Failure::OverBudget { .. } => return Vec::new(),
            _ => {}
        }
        if matches!(failure, Failure::Refused { .. }) && self.wire.as_ref().is_some_and(|wire| wire.has_tool_images) {
            (self.sees_no_images, self.wire) = (true, None);
            let cause = failure.to_string().lines().next().unwrap_or_default().to_owned();
            return vec![warned(format!("Asking again without the images that tools returned: {cause}"))];
        }
        let Some(fallback) = self.around.models.fallback.take() else {
            return vec![Input::Broke { account: failure.to_string() }];
        };
        let (model, window, small_model) = (fallback.name().into(), fallback.window(), fallback.is_small());
        let terms = Terms { model, window, small_model, ..terms.clone() };
        let notice = warned(format!("Going on with the fallback model {}: {failure}", fallback.name()));
        (self.around.models.main, self.wire) = (Some(fallback), None);
        vec![notice, Input::Record(Event::Configured { terms })]
    }

    pub(super) async fn compact(&mut self, sight: Sight<'_>) -> Result<Vec<Input>, Error> {
        let Sight { state, conversation, .. } = sight;
        let cut = conversation.plan_cut(state);
        let (summary, cost) = if cut.removes_history() {
            let removed = || conversation.removed(&cut, 300);
            self.ask_cheap(sight, Stage::Compact, prompt::SUMMARISE, removed, state.summary_tokens()).await
        } else {
            (None, Vec::new())
        };
        let changed = self.files.as_ref().map(|files| files.changed(&state.tree)).transpose()?.unwrap_or_default();
        let compaction = conversation.compaction(state, cut, summary.as_deref(), &changed);
        self.injected.clear();
        // The compaction comes first, so that the core weighs the budget against the smaller request.
        Ok([vec![Input::Record(Event::Compacted { compaction })], cost].concat())
    }

    /// The cheap model's answer, if there is one and the budget allows, and the inputs that record its cost.
    pub(super) async fn ask_cheap(
        &mut self,
        sight: Sight<'_>,
        stage: Stage,
        instructions: &str,
        question: impl FnOnce() -> String,
        max_output: usize,
    ) -> (Option<String>, Vec<Input>) {
        let Some(model) = self.around.models.cheap.clone() else { return (None, Vec::new()) };
        let question = question();
        let question = sight.redactor.redact(tokens::tail(&question, model.window() / 2));
        let cost = (tokens::estimate(instructions) + tokens::estimate(&question)) as u64;
        if sight.state.budget_left_after(cost + max_output as u64).is_none() {
            return (None, Vec::new());
        }
        let mut conversation = model.conversation(instructions, &[]);
        conversation.push(&user(&question));
        let funds = (budget_left(sight.state), self.around.purse.as_ref());
        let Ok(outcome) = ask_funded(&model, (&conversation, cost), max_output, funds, &mut |_| {}).await else {
            return (None, Vec::new());
        };
        match outcome {
            Ok(reply) => {
                let answer = Some(reply.text).filter(|text| !text.trim().is_empty());
                (answer, wasted(spent(&model, stage, reply.usage)).into_iter().collect())
            }
            Err(Failure::OverBudget { usage, .. }) => (None, wasted(spent(&model, stage, usage)).into_iter().collect()),
            Err(failure) => {
                self.around.models.cheap = None;
                let notice = warned(format!("Going on without the cheap model: {failure}"));
                (None, wasted(spent(&model, stage, failure.usage())).into_iter().chain([notice]).collect())
            }
        }
    }
}
