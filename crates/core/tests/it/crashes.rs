//! Each scenario reaches the same end wherever its process dies.

use capstan_core::Outcome::{self, Accepted, Answered, Failed, Verified};
use serde_json::json;

use crate::model::{Model, Turn, call, done, edit, read, run};
use crate::simulator::{Scenario, Simulator, Stop};
use crate::world::World;

/// `a.py` fails at the start, and `b.py` passes.
pub fn scenario(script: impl Into<Vec<Turn>>) -> Scenario {
    let world = World::new(&[("a.py", "bad"), ("b.py", "good"), ("long", &"some more words ".repeat(200))]);
    let model = Model { script: script.into(), ..Model::default() };
    Scenario { world, model, auto: false, window: 100_000, budget: 10_000_000 }
}

fn fix() -> Turn {
    edit("a.py", "good")
}

/// `path` is what the undisturbed journal must hold, in this order, to show that the scenario is the one intended.
#[track_caller]
fn check(scenario: &Scenario, outcome: Outcome, path: &[&str]) {
    let mut whole = Simulator::new(scenario);
    let opening = whole.length();
    whole.finish();
    let journal = json!(whole.events()).to_string();
    path.iter().fold(journal.as_str(), |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part} in {journal}")).1
    });
    assert_eq!(whole.state.end.as_ref().unwrap().outcome, outcome, "{journal}");

    let end = |simulator: &Simulator| {
        let mut effects: Vec<String> = simulator.world.effects.iter().map(|(_, effect)| effect.clone()).collect();
        effects.sort();
        (simulator.state.end.clone(), simulator.state.plan.clone(), effects)
    };
    for stop in (opening..whole.length()).flat_map(|count| [Stop::AfterActing(count), Stop::BeforeActing(count + 1)]) {
        let mut stopped = Simulator::new(scenario);
        stopped.stop = Some(stop);
        stopped.finish();
        assert_eq!(stopped.stop, None, "it never died");
        assert_eq!(end(&stopped), end(&whole), "{stop:?} in {}", json!(stopped.events()));
    }
}

#[test]
fn a_fix_with_reads_writes_and_commands_in_one_reply() {
    let rewrite = call("write_file", json!({"path": "b.py", "text": "better"}));
    let batch =
        [read("a.py"), read("b.py"), fix(), read("absent"), run("append log"), call("grep", json!({})), rewrite];
    check(
        &Scenario { auto: true, ..scenario([batch.concat(), run("append log")]) },
        Verified,
        &["better", "check_queued"],
    );
}

#[test]
fn an_answer() {
    check(&scenario([read("a.py")]), Answered, &["nothing changed"]);
}

#[test]
fn a_plan_with_step_checks() {
    let steps = json!([{"goal": "Add c", "check": "tests c.py"}, {"goal": "Add d", "check": "tests d.py"}, "Mend a"]);
    let revised = call("plan", json!({"steps": ["Look", "Mend a"]}));
    let turns = [edit("c.py", "bad"), done(), edit("d.py", "good"), done(), revised, done(), fix()];
    let mut scenario = scenario([&[call("plan", json!({"steps": steps}))], &turns[..]].concat());
    scenario.model.mends = true;
    check(&scenario, Verified, &["planned", "approved", "reflected", "step_started", "step_started", "planned"]);
}

#[test]
fn a_repair_round() {
    let script = [fix(), edit("b.py", "bad"), done(), edit("b.py", "fine")];
    check(&scenario(script), Verified, &[r#""run":"again""#, r#""run":"start""#, "retry"]);
}

#[test]
fn three_rounds_that_repair_nothing() {
    check(&scenario([edit("b.py", "bad")]), Failed, &["retry", "retry", "retry", "3 repair rounds"]);
}

#[test]
fn a_roll_back() {
    let flailing = ["bad 1", "bad 2", "bad 3"].map(|text| [edit("b.py", text), done()]).concat();
    check(&scenario([flailing.clone(), vec![fix()]].concat()), Verified, &["retry", "retry", "roll_back", "restored"]);
    check(&scenario(flailing), Failed, &["roll_back", "restored"]);
}

#[test]
fn a_flaky_failure_and_an_old_one() {
    let mut flaky = scenario([fix()]);
    flaky.world.flaky = true;
    check(&flaky, Accepted, &["Flaky", "preexisting"]);
    check(&scenario([edit("b.py", "fine")]), Accepted, &["Already failing", "preexisting"]);
}

#[test]
fn a_check_that_cannot_start() {
    let mut scenario = scenario([fix()]);
    scenario.world.runner_missing = true;
    check(&scenario, Verified, &["environment", "resumed", "check_queued"]);
}

#[test]
fn an_approval_and_a_denial() {
    let script = [[read("a.py"), run("append log"), run("append forbidden"), fix()].concat()];
    check(&scenario(script), Verified, &["asked", "approved", "asked", "declined"]);
}

#[test]
fn an_outside_write() {
    let deploy = call("call_tool", json!({"name": "site__deploy", "arguments": {}}));
    check(&scenario([fix(), deploy]), Verified, &["approved", "Deployed"]);
}

#[test]
fn a_question() {
    let script = [[call("ask_user", json!({"question": "Which colour?"})), read("a.py")].concat(), fix()];
    check(&scenario(script), Verified, &[r#""reason":"question""#, "Blue."]);
}

#[test]
fn a_loop() {
    check(&scenario([vec![read("a.py"); 6], vec![fix()]].concat()), Verified, &["repeating", r#""reason":"loop""#]);
}

#[test]
fn compactions_of_our_own_and_after_a_refusal() {
    let reads = (0..9).map(|number| call("read_file", json!({"path": "long", "number": number})));
    let mut scenario = scenario(
        [call("plan", json!({"steps": ["Read"]}))].into_iter().chain(reads).chain([fix()]).collect::<Vec<_>>(),
    );
    check(&Scenario { window: 4_500, ..scenario.clone() }, Verified, &["compacted", "compacted", "[now] Read"]);
    scenario.model.real_window = Some(4_500);
    check(&scenario, Verified, &["overflowed", "compacted"]);
}

#[test]
fn a_budget_that_runs_out() {
    let script = [read("long"), read("a.py"), read("b.py"), edit("b.py", "fine"), fix()];
    let path = [r#""note":"budget""#, r#""reason":"budget""#, "configured"];
    check(&Scenario { budget: 5_300, ..scenario(script) }, Verified, &path);
}

#[test]
fn a_review() {
    check(&scenario([edit("notes", "new")]), Accepted, &["No test covers"]);
    check(&scenario([fix(), edit("test_a.py", "skip")]), Accepted, &["check_queued", r#""reason":"review""#]);
}

fn with_rewrites(script: impl Into<Vec<Turn>>, rewrites: &[&'static str]) -> Scenario {
    let mut scenario = scenario(script);
    scenario.model.rewrites = Some(rewrites.to_vec());
    scenario
}

#[test]
fn a_small_models_harm_is_rolled_back_and_its_second_rewrite_kept() {
    let scenario = with_rewrites([edit("b.py", "bad")], &["bad again", "good"]);
    check(&scenario, Verified, &["due", "begun", "rolled back", "proposed", "taken_back", "proposed", "again", "kept"]);
}

#[test]
fn the_repair_rounds_follow_rewrites_that_fail() {
    let mut scenario = with_rewrites([read("absent"), read("absent")], &["bad again"]);
    scenario.model.mends = true;
    check(&scenario, Verified, &["idling", "proposed", "taken_back", "over", "retry"]);
}
