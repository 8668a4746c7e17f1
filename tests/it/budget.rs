//! A task's budget, and the account of what it spent.

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::json;

use crate::project::{Project, done, fix};
use crate::script::{assert_has, heard, messages, text, tokens};

/// Ten different reads and a fix, each reported as 10,000 input tokens.
fn spender(cached: u64) -> ScriptedModel {
    let reads = (1..=10).map(|end| Turn::call("read_file", json!({"path": "calc.py", "end_line": end})));
    ScriptedModel::start(reads.chain([fix(), done()]).map(|turn| turn.usage(10_000, cached, 0)).collect())
}

#[test]
fn a_budget_warns_at_80_percent_pauses_before_it_is_passed_and_can_be_raised() {
    let (project, model) = (Project::calculator(), spender(0));
    let paused = project.run(&model, &["--budget", "99000"]).ends("budget");
    assert_eq!(paused.result()["usage"]["input"], 90_000);
    assert_eq!(paused.of_type("note").len(), 1);
    assert_eq!(model.requests().iter().position(|request| text(request).contains("80%")), Some(8));

    project.then("resume", &paused, &[]).ends("budget");
    assert_has(&project.then("approve", &paused, &[]).exits(2).err, &["--budget"]);
    assert_eq!(model.count(), 9);
    let resumed = project.then("resume", &paused, &["--budget", "200000"]).ends("verified");
    assert_eq!(resumed.result()["usage"]["input"], 120_000);
}

#[test]
fn cached_input_counts_a_tenth() {
    let project = Project::calculator();
    let ran = project.run(&spender(10_000), &["--budget", "20000"]).ends("verified");
    assert_has(&project.capstan(&["show", &ran.task()]).out, &["12000 of a budget of 20000"]);
}

#[test]
fn a_budget_too_small_for_the_first_request_sends_none() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![fix(), done()]));
    let paused = project.run(&model, &["--budget", "100"]).ends("budget");
    assert_eq!(model.count(), 0);
    project.then("resume", &paused, &["--budget", "6000"]).ends("verified");
    assert!(model.requests()[0]["max_tokens"].as_u64().unwrap() < 6_000, "the reply is capped by what is left");
}

#[test]
fn usage_is_counted_where_a_server_reports_none() {
    let model = ScriptedModel::start(vec![done().without_usage()]);
    let usage = Project::calculator().run(&model, &[]).ends("answered").result()["usage"].clone();
    let request = &model.requests()[0];
    let real = tokens(&heard(&model)) + tokens(&request["tools"].to_string()) + 4 * messages(request).len();
    let counted = usage["input"].as_u64().unwrap() as usize;
    assert!((real * 9 / 10..real * 2).contains(&counted) && usage["output"] != 0, "{usage} for {real} tokens");
}

#[test]
fn show_gives_tokens_by_stage_and_model_the_hit_rate_and_money() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![fix().usage(1_000, 0, 100), done().usage(3_000, 1_000, 200)]);
    let ran = project.run(&model, &[]).ends("verified");
    assert!(!project.capstan(&["show", &ran.task()]).out.contains("money"));

    project.settings("[prices.\"compatible/scripted\"]\ninput = 100.0\ncached = 10.0\noutput = 1000.0\n");
    let shown = project.capstan(&["show", &ran.task()]).exits(0).out;
    assert_has(
        &shown.split_whitespace().collect::<Vec<_>>().join(" "),
        &[
            "compatible/scripted plan 1000 0 100 0.2000",
            "compatible/scripted execute 3000 1000 200 0.4100",
            "3400 of a budget of 500000; cache hit rate 25%; money 0.6100",
        ],
    );
}
