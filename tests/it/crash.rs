//! Kills, interrupts, full disks and other processes: nothing runs twice, and nothing is lost or left running.

use std::fs;
use std::sync::{Arc, Barrier};
use std::time::Duration;

use capstan_testkit::{ScriptedModel, Turn};
use rustix::process::Signal;
use serde_json::json;

use crate::project::{BUGGY, Project, Ran, done, fix};
use crate::record::{BACKENDS, column, file, on_backend, refused, results_in, succeeds, unattended, with_json};
use crate::running::{Running, assert_no_orphan, wait_for_process, wait_until};
use crate::script::{bash, results};

/// Starts a task and waits until it runs `sleep 600`.
fn stuck(project: &Project, model: &ScriptedModel, options: &[&str]) -> (Running, String) {
    let mut running = Running::start(&mut project.task(model, options));
    let task = running.task();
    wait_for_process(project, "sleep 600");
    (running, task)
}

#[test]
fn a_stopped_command_leaves_no_orphan_never_runs_again_and_the_model_is_told() {
    for backend in BACKENDS {
        for signal in [Some(Signal::KILL), Some(Signal::INT), Some(Signal::TERM), None] {
            let project = on_backend(Project::calculator(), backend);
            let server = Turn::call("run_command", json!({"command": "sleep 601", "background": true}));
            let command = bash("echo x >> log; (setsid sleep 602 &); trap '' INT TERM; sleep 600; echo y >> log");
            let model = ScriptedModel::start(vec![server, command, fix(), done()]);
            let (mut running, task) = stuck(&project, &model, &unattended(&[]));
            refused(project.capstan(&["resume", &task]), 1, &task);
            match signal {
                Some(Signal::KILL) => drop(running.signal(Signal::KILL)),
                Some(signal) => drop(running.signal(signal).ends("cancelled")),
                None => drop((succeeds(&project, &["cancel", &task]), running.finish().ends("cancelled"))),
            }
            assert_no_orphan(&project);
            let ran = with_json(&project, &["resume", &task]).ends("verified");
            assert_eq!(file(&ran, "log"), "x\n", "{backend} {signal:?}");
            assert_eq!(column(&project, "failure"), "null unknown_outcome null null");
            assert!(results(&model)[1].contains("unknown") && results(&model)[1].contains("log"));
        }
    }
}

#[test]
fn after_a_crash_in_place_undo_spares_what_the_user_did_since() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![bash("echo x > ours; sleep 600; true"), done()]);
    let (running, task) = stuck(&project, &model, &unattended(&["--in-place"]));
    running.signal(Signal::KILL);
    // Longer than a command can outlive Capstan, which is all that tells the two authors apart.
    std::thread::sleep(Duration::from_millis(2500));
    project.write("calc.py", "mine\n");
    assert_eq!(with_json(&project, &["show", &task]).result()["changed"], json!(["ours"]));
    project.write("draft", "mine\n");
    assert_eq!(with_json(&project, &["resume", &task]).ends("verified").result()["changed"], json!(["ours"]));
    succeeds(&project, &["undo", &task, "--to", "0"]);
    assert_eq!(project.git(&["status", "--short"]), " M calc.py\n?? draft\n");
}

/// Waits until the user makes `go` in the workspace.
const SLOW_CHECK: &str = "echo x >> litter; test -e go || sleep 600; true";

#[test]
fn what_an_interrupted_check_wrote_stays_out_of_the_diff() {
    for signal in [Signal::KILL, Signal::INT] {
        let project = Project::calculator();
        let (running, task) = stuck(&project, &ScriptedModel::start(vec![fix(), done()]), &["--check", SLOW_CHECK]);
        running.signal(signal);
        assert_no_orphan(&project);
        assert_eq!(with_json(&project, &["diff", &task]).result()["changed"], json!(["calc.py"]), "{signal:?}");
    }
}

#[test]
fn a_check_that_the_model_named_runs_once_for_one_approval() {
    let project = Project::calculator();
    let steps = json!([{"goal": "first", "check": SLOW_CHECK}, {"goal": "second"}]);
    let model = ScriptedModel::start(vec![Turn::call("plan", json!({"steps": steps})), fix(), done()]);
    let paused = project.run(&model, &["--in-place"]).ends("approval");
    let running = Running::start(&mut project.command(&["approve", &paused.task()]));
    wait_for_process(&project, "sleep 600");
    running.signal(Signal::KILL);
    project.write("go", "");
    with_json(&project, &["resume", &paused.task()]);
    assert_eq!(project.read("litter"), "x\n");
}

#[test]
fn an_interrupted_check_is_confirmed_before_it_runs_without_a_sandbox() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![fix(), done()]);
    let (running, task) = stuck(&project, &model, &["--in-place", "--check", SLOW_CHECK]);
    running.signal(Signal::KILL);
    project.write("go", "");
    with_json(&project, &["resume", &task, "--no-sandbox"]).ends("approval");
}

#[test]
fn a_message_reaches_a_task_that_another_process_runs() {
    let project = Project::calculator();
    let wait = bash("until test -e go; do sleep 0.02; done; rm go");
    let model = ScriptedModel::start(vec![wait, done()]);
    let mut running = Running::start(&mut project.task(&model, &["--auto", "--in-place"]));
    let task = running.task();
    wait_until(|| model.count(), |count| *count == 1);
    assert_eq!(with_json(&project, &["show", &task]).result()["outcome"], "running");
    assert_eq!(with_json(&project, &["resume", &task, "use tabs"]).result()["type"], "sent");
    project.write("go", "");
    running.finish().ends("answered");
    assert_eq!(model.requests()[1].to_string().matches("use tabs").count(), 1);
}

#[test]
fn background_commands_are_read_and_stopped_and_none_holds_up_or_outlives_the_task() {
    for backend in BACKENDS {
        let project = on_backend(Project::calculator(), backend);
        let model = ScriptedModel::with(|turn, request| match results_in(request).pop().unwrap_or_default() {
            _ if turn == 0 => bash("sleep 601 & echo left"),
            _ if turn == 1 => {
                Turn::call("run_command", json!({"command": "echo ready; sleep 600", "background": true}))
            }
            last if last.contains("exit code") => done(),
            last => Turn::call("read_background", json!({"id": 1, "stop": last.contains("ready")})),
        });
        project.run(&model, &["--auto"]).ends("answered");
        assert!(results(&model)[0].starts_with("left\n") && results(&model).concat().contains("ready\n"));
        assert_no_orphan(&project);
    }
}

#[test]
fn parallel_tasks_on_one_repository_see_only_their_own_work() {
    let (project, names) = (Project::calculator(), ["a", "b", "c", "d"]);
    let all_written = Arc::new(Barrier::new(names.len()));
    let models = names.map(|name| {
        let all_written = all_written.clone();
        ScriptedModel::with(move |turn, _| match turn {
            0 => bash(&format!("touch {name}.new \"${{TMPDIR:-/tmp}}/{name}.new\"")),
            1 => (all_written.wait(), bash("ls *.new; cd \"${TMPDIR:-/tmp}\"; ls *.new")).1,
            _ => done(),
        })
    });
    let runs = models.each_ref().map(|model| Running::start(&mut project.task(model, &unattended(&[]))));
    for ((mut running, model), name) in runs.into_iter().zip(&models).zip(names) {
        let task = running.finish().ends("verified").task();
        assert!(results(model)[1].starts_with(&format!("{name}.new\n{name}.new\n[")), "{:?}", results(model));
        succeeds(&project, &["merge", &task]);
        succeeds(&project, &["discard", &task]);
    }
    assert_eq!(project.git(&["status", "--short"]), "?? a.new\n?? b.new\n?? c.new\n?? d.new\n");
    succeeds(&project, &["audit", "verify"]);
}

#[test]
fn a_full_disk_stops_the_task_cleanly_and_it_goes_on_once_there_is_room() {
    let project = Project::committed(&[("calc.py", BUGGY), (".gitignore", "filler")]);
    let model = ScriptedModel::start(vec![bash("echo x >> log"), bash("cat /dev/zero > filler"), fix(), done()]);
    // The state is on a small file system that only this script sees.
    let script = r#"c=$1; shift
        "$c" "$@" > ../full; echo $? > ../status; task=$(ls "$CAPSTAN_HOME/tasks")
        "$c" "$@" > ../second 2>&1; echo $? >> ../status
        rm "$CAPSTAN_HOME/tasks/$task/work/filler"
        "$c" resume "$task" --json && "$c" audit verify >&2 && "$c" merge "$task" >&2"#;
    fs::create_dir(project.state()).unwrap();
    let (task, mut bwrap) = (project.task(&model, &unattended(&[])), project.program("bwrap"));
    bwrap.args(["--dev-bind", "/", "/", "--size", "4194304", "--tmpfs"]).arg(project.state());
    bwrap.args(["bash", "-c", script, "-"]).arg(task.get_program()).args(task.get_args());
    let resumed = Ran::from(bwrap.output().unwrap());
    for output in ["../full", "../second"].map(|path| project.read(path)) {
        assert!(output.contains("hint:") && (output.contains("is full") || output.contains("space")), "{output}");
    }
    assert_eq!(project.read("../status"), "1\n1\n");
    resumed.ends("verified");
    assert!(project.read("log") == "x\n" && project.read("calc.py").contains("a + b"));
}
