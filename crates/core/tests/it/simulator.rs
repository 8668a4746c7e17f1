//! A driver over the simulated world, with a journal of JSON lines. It holds the core to its invariants as it goes.

use std::collections::{BTreeMap, BTreeSet};

use capstan_core::{
    Command, Conversation, Effect, Event, Input, Intent, Message, Options, Outcome, Question, Reason, Refusal, Rewrite,
    Rewriting, Spent, State, Suspect, Terms, Tree, Usage, handle, pending,
};
use capstan_policy::{Policy, Rules};
use serde_json::json;

use crate::model::{self, DID_NOT_HAPPEN, Model};
use crate::world::{self, World};

pub const REQUEST: &str = "Fix the failing test.";
const MOST_STEPS: usize = 5_000;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub world: World,
    pub model: Model,
    pub auto: bool,
    pub window: usize,
    pub budget: u64,
}

/// Where the process dies, by the number of events in the journal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// As soon as the last of them is written.
    BeforeActing(usize),
    /// Just before the next would be, when the world has done what the last one asked.
    AfterActing(usize),
}

struct Died;

pub struct Simulator {
    pub world: World,
    model: Model,
    journal: Vec<String>,
    pub state: State,
    conversation: Conversation,
    pub stop: Option<Stop>,
    /// The last request, unless a compaction has come since.
    sent: Vec<Message>,
}

fn opening(scenario: &Scenario) -> [Event; 3] {
    let setup = json!({"checkout": "/c", "workspace": "/w", "in_place": false, "folder": "", "checks": []});
    let policy = Policy { rules: Rules::default(), auto: scenario.auto, read_only: false, sandboxed: true };
    let Scenario { window, budget, .. } = *scenario;
    let terms = Terms {
        options: Options::default(),
        model: "fake".into(),
        window,
        budget,
        policy,
        deny_paths: Vec::new(),
        small_model: scenario.model.rewrites.is_some(),
    };
    [
        Event::Started { user: "user".into(), setup: serde_json::from_value(setup).unwrap(), terms },
        Event::Said { user: "user".into(), text: REQUEST.into(), images: Vec::new() },
        Event::Framed { system: "Work.".into(), tools: world::tools() },
    ]
}

pub fn say(text: &str) -> Command {
    Command::Say { text: text.into(), images: Vec::new() }
}

fn rebuild(events: &[Event]) -> (State, Conversation) {
    let (mut state, mut conversation) = (State::begin(&events[0]).unwrap(), Conversation::default());
    for event in &events[1..] {
        state.apply(event);
        conversation.apply(event);
    }
    (state, conversation)
}

impl Simulator {
    /// The opening events are written at once, so no stop falls between them.
    pub fn new(scenario: &Scenario) -> Self {
        let events = opening(scenario);
        let (state, conversation) = rebuild(&events);
        let journal = events.iter().map(|event| serde_json::to_string(event).unwrap()).collect();
        let (world, model) = (scenario.world.clone(), scenario.model.clone());
        Self { world, model, journal, state, conversation, stop: None, sent: Vec::new() }
    }

    pub fn length(&self) -> usize {
        self.journal.len()
    }

    pub fn events(&self) -> Vec<Event> {
        self.journal.iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Runs until the task ends in a way that needs no person.
    pub fn finish(&mut self) {
        assert!((0..MOST_STEPS).any(|_| !self.step()), "it never ends:\n{}", self.journal.last().unwrap());
        let events = self.events();
        let (state, conversation) = rebuild(&events);
        assert_eq!((&state, &conversation), (&self.state, &self.conversation), "a replay differs from the live task");
        assert_eq!(self.state.tree, self.world.tree(), "the journal has lost track of the files");
        if self.state.end.as_ref().unwrap().outcome == Outcome::Verified {
            assert_eq!(world::broken(&self.world.files, ""), [""; 0], "verified, but broken");
        }
        self.check_calls(&events);
    }

    /// One move of the driver or of the person. False when there is none left.
    pub fn step(&mut self) -> bool {
        let state = self.state.clone();
        let inputs = match (pending(&state), &state.end) {
            (Some(intent), _) => self.carry_out(intent, &state),
            (None, None) => panic!("stuck with nothing to do and no end:\n{}", self.journal.join("\n")),
            (None, Some(end)) if end.outcome == Outcome::Cancelled => vec![command(Command::Resume, false)],
            (None, Some(end)) => match end.reason {
                Some(reason) => self.answer(reason),
                None => return false,
            },
        };
        self.deliver(inputs);
        true
    }

    /// Feeds the inputs, and starts a new process if this one dies over them.
    pub fn deliver(&mut self, inputs: Vec<Input>) {
        if inputs.into_iter().try_for_each(|input| self.feed(input)).is_ok() {
            return;
        }
        self.stop = None;
        (self.state, self.conversation) = rebuild(&self.events());
        if matches!(pending(&self.state), Some(Intent::Restore(_))) {
            self.step();
        }
        let call = self.state.open_calls().next().map(|call| call.id);
        self.deliver(vec![Input::Captured { tree: self.world.tree(), call }]);
        if self.state.end.is_none() {
            self.deliver(vec![command(Command::Resume, false)]);
        }
    }

    fn feed(&mut self, input: Input) -> Result<(), Died> {
        let before = self.state.clone();
        let events = handle(&mut self.state, input).unwrap_or_else(|refusal| {
            assert!(self.state == before && !matches!(refusal, Refusal::NoSuchCall(_)), "{refusal}");
            Vec::new()
        });
        for event in events {
            if self.stop == Some(Stop::AfterActing(self.length())) {
                return Err(Died);
            }
            self.journal.push(serde_json::to_string(&event).unwrap());
            self.conversation.apply(&event);
            if matches!(event, Event::Compacted { .. }) {
                self.sent.clear();
            }
            if self.stop == Some(Stop::BeforeActing(self.length())) {
                return Err(Died);
            }
        }
        Ok(())
    }

    fn carry_out(&mut self, intent: Intent<'_>, state: &State) -> Vec<Input> {
        let world = &mut self.world;
        let captured = |world: &World, call| Input::Captured { tree: world.tree(), call };
        match intent {
            Intent::Open => vec![Input::Record(Event::Opened { project: "{}".into() })],
            Intent::Retrieve { .. } => {
                vec![Input::Record(Event::Retrieved { text: "Code.".into(), spans: Vec::new() })]
            }
            Intent::Compact => {
                let (cut, changed) = (self.conversation.plan_cut(state), world.capture(&Tree::start()).changed);
                let compaction = self.conversation.compaction(state, cut, None, &changed);
                vec![Input::Record(Event::Compacted { compaction })]
            }
            Intent::Ask { .. } => vec![self.ask()],
            Intent::Prepare(call) => {
                vec![captured(world, None), Input::Prepared { call: call.id, preview: world.preview(call) }]
            }
            Intent::Perform(jobs) => {
                assert!(jobs.len() == 1 || jobs.iter().all(|job| *job.effect == Effect::Read), "{jobs:?}");
                let finished = jobs.iter().flat_map(|job| {
                    let (call, result) = (job.call.id, world.perform(job.call, job.effect));
                    [captured(world, Some(call)), Input::Finished { call, result }]
                });
                finished.collect()
            }
            Intent::Check { call, check, on_start } => {
                let result = world.check(call.id, check, on_start);
                vec![captured(world, Some(call.id)), Input::Finished { call: call.id, result }]
            }
            Intent::Examine { call, effect, tree } => {
                let file = if let Effect::Change(change) = effect { world.digest(&change.path) } else { None };
                vec![Input::Examined { call: call.id, file, capture: world.capture(tree) }]
            }
            Intent::Inspect { last_step, always } => vec![Input::Inspected(world.inspect(last_step, always))],
            Intent::Locate(_) => {
                vec![Input::Located(vec![Suspect { path: "a.py".into(), name: "a".into(), place: 0, is_new: false }])]
            }
            Intent::Rewrite(Rewriting { suspects, samples, .. }) => {
                let rewrote = |text: &&str| Input::Rewrote {
                    suspect: suspects[0].clone(),
                    old_text: world.files["a.py"].clone(),
                    new_text: text.to_string(),
                };
                vec![self.model.rewrites.iter().flatten().nth(*samples).map_or(Rewrite::Over.into(), rewrote)]
            }
            Intent::Delegate(_) => unreachable!("the simulated model starts no child"),
            Intent::Restore(to) => {
                world.files = world.files_of(to);
                vec![Input::Restored(Ok(world.capture(&state.tree)))]
            }
        }
    }

    fn ask(&mut self) -> Input {
        let messages = self.conversation.messages();
        assert!(messages.starts_with(&self.sent), "a request does not extend the last");
        assert!(matches!(&messages[0], Message::Pinned { text, .. } if text == REQUEST));
        assert_eq!(self.state.open_calls().next(), None, "the model is asked while a call is open");
        for message in &messages[self.sent.len()..] {
            let Message::Exchange { calls, .. } = message else { continue };
            assert!(calls.iter().all(|(_, answer)| !answer.text.is_empty()), "a call is parted from its result");
        }
        self.sent = messages.to_vec();
        let size = model::size(&self.conversation);
        assert!(size <= self.state.terms.window, "a request of {size} tokens passes the window");
        if self.model.real_window.is_some_and(|window| size > window) {
            return Input::TooLong { window: self.model.real_window };
        }
        let (text, calls) = self.model.reply(&self.conversation);
        let usage = Usage { input: size as u64, cached: 0, output: 20 };
        Input::Replied {
            text,
            calls,
            replay: None,
            spent: Spent { model: "fake".into(), stage: self.state.stage(), usage },
        }
    }

    /// The person, who denies only what is called forbidden.
    fn answer(&mut self, reason: Reason) -> Vec<Input> {
        let answer = match (reason, self.state.question()) {
            (Reason::Approval, Some((call, Question::Approval { subject, .. }))) if subject.contains("forbidden") => {
                Command::Deny { call: Some(call), why: None }
            }
            (Reason::Question, Some(_)) => say("Blue."),
            (Reason::Question, None) => {
                let deployed = self.world.effects.iter().any(|(_, effect)| effect.contains("deploy"));
                say(if deployed { "It happened." } else { DID_NOT_HAPPEN })
            }
            (Reason::Loop, _) => say("Try another way."),
            (Reason::Budget, _) => {
                let terms = Terms { budget: self.state.terms.budget * 2, ..self.state.terms.clone() };
                return vec![Input::Record(Event::Configured { terms }), command(Command::Resume, false)];
            }
            (Reason::Environment, _) => {
                self.world.runner_missing = false;
                Command::Resume
            }
            (_, question) => Command::Approve { call: question.map(|(call, _)| call), always: false },
        };
        vec![command(answer, false)]
    }

    /// Each call has one result and at most one effect, and none has an effect that the gate did not let through.
    fn check_calls(&self, events: &[Event]) {
        let mut results = BTreeMap::new();
        let [mut started, mut declined, mut acted] = [const { BTreeSet::new() }; 3];
        for event in events {
            let made = match event {
                Event::CheckQueued { call, .. } => std::slice::from_ref(call),
                _ => event.calls(),
            };
            made.iter().for_each(|call| assert_eq!(results.insert(call.id, 0), None, "{} is used twice", call.id));
            match event {
                Event::CallStarted { call, .. } => drop(started.insert(*call)),
                Event::Declined { call, .. } => drop(declined.insert(*call)),
                Event::CallFinished { call, .. } => *results.get_mut(call).unwrap() += 1,
                _ => {}
            }
        }
        assert!(results.values().all(|count| *count == 1), "results by call: {results:?}");
        for (call, effect) in &self.world.effects {
            assert!(acted.insert(*call), "{call} acted twice: {effect}");
            assert!(started.contains(call) && !declined.contains(call), "{call} did not pass the gate: {effect}");
        }
    }
}

pub fn command(command: Command, running: bool) -> Input {
    Input::Command { user: "user".into(), command, running }
}
