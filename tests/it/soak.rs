//! Kills tasks at seeded random moments, and resumes them to the end.

use std::collections::BTreeMap;
use std::time::Duration;

use capstan_core::{Effect, Event};
use capstan_store::Store;
use capstan_testkit::{ScriptedModel, Turn};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::project::{Project, Ran, done, edit};
use crate::record::{BACKENDS, PLACES, audit, file, on_backend, results_in, succeeds, with_json};
use crate::running::{Running, assert_no_orphan};
use crate::script::bash;

const STEPS: usize = 12;
const MOST_KILLS_OF_ONE_TASK: usize = 8;

/// Each effect leaves a line that a repeat would double. The turn follows from the request, as with a real model.
fn turn(request: &Value) -> Turn {
    match results_in(request).len() {
        1 => Turn::call("run_command", json!({"command": "sleep 600", "background": true})),
        3 => Turn::call("delete_file", json!({"path": "old/gone"})),
        5 => Turn::call("read_file", json!({"path": "edits"})),
        STEPS.. => done(),
        step if step % 2 == 0 => bash(&format!("sleep 0.005; echo {step} >> commands; sleep 0.005")),
        step => edit("edits", "end", &format!("{step} end")),
    }
}

/// Returns where the kills fell: the type of the last line that the process had printed.
fn torment(seed: u64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (place, backend) = (PLACES[seed as usize % 2], BACKENDS[usize::from(seed % 4 == 2)]);
    let project = on_backend(Project::committed(&[("edits", "end"), ("commands", ""), ("old/gone", "x")]), backend);
    let model = ScriptedModel::with(|_, request| turn(request));
    let options = [&["--auto", "--check", "sleep 0.03; grep -q 11 edits"], place].concat();
    let (mut printed, mut kills) = (Vec::<Value>::new(), Vec::new());
    let ran = loop {
        let known = printed.first().cloned().or_else(|| with_json(&project, &["list"]).lines().pop());
        let task = known.as_ref().map(|line| line["task"].as_str().unwrap());
        let resume = |task| project.command(&["resume", task, "--json"]);
        let mut running = Running::start(&mut task.map_or_else(|| project.task(&model, &options), resume));
        let ran = if kills.len() < MOST_KILLS_OF_ONE_TASK {
            // Counting lines spreads the kills over the whole task, however fast the machine is.
            let lines = random.usize(..12).saturating_sub(2);
            (0..lines).for_each(|_| drop(running.line()));
            let longest = if lines == 0 { 60_000 } else { [2_000, 30_000][random.usize(..2)] };
            std::thread::sleep(Duration::from_micros(random.u64(..longest)));
            running.signal(Signal::KILL)
        } else {
            running.finish()
        };
        let lines: Vec<Value> = ran.out.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let last = lines.last().map_or("nothing", |line| line["type"].as_str().unwrap()).to_owned();
        printed.extend(lines);
        if ran.status.is_some() {
            break ran.ends("verified");
        }
        kills.push(format!("{} after {last}", if task.is_some() { "resume" } else { "run" }));
        // Otherwise the next process starts while the last one's sandbox is still dying.
        if random.bool() {
            assert_no_orphan(&project);
        }
    };
    assert_no_orphan(&project);
    let calls = audit(&project, &[]);
    assert_no_repeat(&ran, &calls);
    assert_nothing_lost(&project, &ran, &calls, &printed);
    succeeds(&project, &["undo", &ran.task(), "--to", "0"]);
    assert_eq!(["edits", "commands", "old/gone"].map(|path| file(&ran, path)), ["end", "", "x"]);
    succeeds(&project, &["discard", &ran.task()]);
    assert_eq!(project.git(&["status", "--short", "--ignored"]) + &project.git(&["branch"]), "* main\n");
    kills
}

fn assert_no_repeat(ran: &Ran, calls: &[Value]) {
    assert_eq!([file(ran, "edits"), file(ran, "old/gone")], ["7 9 11 end", ""], "{calls:#?}");
    let (commands, changed) = (file(ran, "commands"), ran.result()["changed"].to_string());
    for (step, call) in calls.iter().enumerate().take(STEPS).step_by(2) {
        let runs = commands.lines().filter(|line| *line == step.to_string()).count();
        let unknown = call["failure"] == "unknown_outcome";
        assert!((runs == 1 && call["ok"] == true) || (runs <= 1 && unknown), "{runs} runs of {call}");
    }
    assert_eq!(changed.replace(r#""commands","#, ""), r#"["edits","old/gone"]"#);
}

fn assert_nothing_lost(project: &Project, ran: &Ran, calls: &[Value], printed: &[Value]) {
    succeeds(project, &["audit", "verify"]);
    let recorded = |id: &Value| calls.iter().find(|call| call["call"] == *id).unwrap_or_else(|| panic!("{id} is lost"));
    for line in printed {
        line["calls"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|call| assert_eq!(recorded(&call["id"])["tool"], call["name"]));
        if line["type"] == "call_result" {
            assert_eq!(recorded(&line["id"])["result"], line["text"]);
        }
    }
    let (mut started, mut finished) = (Vec::new(), Vec::new());
    capstan_runtime::replay(&Store::open(&project.state()).unwrap(), &ran.task(), |_, _, event| match event {
        Event::CallStarted { call, effect: Effect::Command { .. }, .. } => started.push(call.0),
        Event::CallFinished { call, .. } => finished.push(call.0),
        _ => {}
    })
    .unwrap();
    assert!(started.is_sorted_by(|earlier, later| earlier < later), "a command started twice: {started:?}");
    assert_eq!(json!(finished), json!(calls.iter().map(|call| &call["call"]).collect::<Vec<_>>()));
    assert!(calls.len() > STEPS && calls.iter().all(|call| call["result"].is_string()), "{calls:#?}");
}

fn survive(kills: usize) {
    let mut tally = BTreeMap::<String, usize>::new();
    for seed in 0.. {
        println!("seed {seed}");
        torment(seed).into_iter().for_each(|moment| *tally.entry(moment).or_default() += 1);
        if seed >= 2 && tally.values().sum::<usize>() >= kills {
            return println!("{tally:#?}");
        }
    }
}

#[test]
fn a_few_kills_leave_no_repeated_effect_lost_event_or_orphan() {
    survive(12);
}

#[test]
#[ignore = "takes minutes"]
fn soak_of_500_kills() {
    survive(500);
}
