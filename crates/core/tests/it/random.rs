//! Seeded random tasks, with crashes and a person who interferes, held to the simulator's invariants.

use std::collections::BTreeSet;

use capstan_core::history::History;
use capstan_core::{Command, Event, Input, Intent, pending};
use fastrand::Rng;
use serde_json::json;

use crate::crashes::scenario;
use crate::model::{Turn, call, done, edit, read, run};
use crate::simulator::{Simulator, Stop, command, say};

const SEEDS: u64 = 200;
const SEEDS_WITH_REWRITES: u64 = 100;

fn random_call(random: &mut Rng) -> Turn {
    let path = random.choice(["a.py", "a.py", "b.py", "c.py", "notes", "test_a.py"]).unwrap();
    let text = random.choice(["good", "good", "fine", "bad", "bad again"]).unwrap();
    match random.u8(..16) {
        0..3 => read(path),
        3..5 => read("long"),
        5..9 => edit(path, text),
        9 => call("write_file", json!({"path": path, "text": text})),
        10 | 11 => run(random.choice(["append log", "append forbidden", "tests"]).unwrap()),
        12 => call("plan", json!({"steps": [{"goal": "One", "check": format!("tests {path}")}, "Two"]})),
        13 => call("ask_user", json!({"question": "Which?"})),
        14 => call(random.choice(["site__deploy", "plan", "call_tool", "absent"]).unwrap(), json!({})),
        _ => vec![("edit_file".into(), "{\"path\":".into())],
    }
}

fn random_turns(random: &mut Rng) -> Vec<Turn> {
    match random.u8(..24) {
        0 => vec![random_call(random); 6],
        1..7 => vec![done()],
        _ => vec![(0..random.u8(1..4)).flat_map(|_| random_call(random)).collect()],
    }
}

fn interfere(simulator: &mut Simulator, random: &mut Rng) {
    let idle = simulator.state.end.is_some() && pending(&simulator.state).is_none();
    let input = match random.u8(..8) {
        0 => command(Command::Cancel, true),
        1 => command(say("One more thing."), true),
        2 => command(Command::Approve { call: None, always: true }, true),
        3 => command(Command::Deny { call: None, why: None }, true),
        4 => command(Command::Resume, true),
        5 if idle => {
            let mut history = History::default();
            simulator.events().iter().for_each(|event| history.apply(event));
            let number = random.usize(..history.snapshots.len());
            Input::Record(Event::Undoing { user: "user".into(), number, tree: history.snapshots[number].tree.clone() })
        }
        6 if idle || matches!(pending(&simulator.state), Some(Intent::Check { .. })) => {
            simulator.world.files.insert("b.py".into(), random.choice(["bad", "by hand"]).unwrap().into());
            Input::Captured { tree: simulator.world.tree(), call: None }
        }
        _ => return,
    };
    simulator.deliver(vec![input]);
}

#[test]
fn random_tasks_end_and_keep_every_invariant() {
    let mut ends = BTreeSet::new();
    for seed in 0..SEEDS + SEEDS_WITH_REWRITES {
        println!("seed {seed}");
        let random = &mut Rng::with_seed(seed);
        let mut scenario = scenario((0..random.u8(..16)).flat_map(|_| random_turns(random)).collect::<Vec<_>>());
        (scenario.auto, scenario.model.mends) = (random.bool(), random.bool());
        (scenario.world.flaky, scenario.world.runner_missing) = (random.u8(..5) == 0, random.u8(..8) == 0);
        scenario.window = random.choice([4_000, 100_000]).unwrap();
        scenario.budget = random.choice([3_000, 1_000_000]).unwrap();
        scenario.model.rewrites = (seed >= SEEDS).then(|| ["bad one", "bad two", "good"][..random.usize(..4)].to_vec());
        let mut simulator = Simulator::new(&scenario);
        for _ in 0..80 {
            let at = simulator.length() + random.usize(1..20);
            simulator.stop.get_or_insert(random.choice([Stop::BeforeActing(at), Stop::AfterActing(at)]).unwrap());
            if !simulator.step() || random.u8(..8) == 0 {
                interfere(&mut simulator, random);
            }
        }
        simulator.finish();
        ends.extend(simulator.events().into_iter().filter_map(|event| match event {
            Event::Ended { end } => Some(end.reason.map_or(end.outcome.to_string(), |reason| reason.to_string())),
            _ => None,
        }));
    }
    let all =
        "accepted answered approval budget cancelled environment failed loop preexisting question review verified";
    assert_eq!(Vec::from_iter(ends).join(" "), all, "the seeds no longer reach every end");
}
