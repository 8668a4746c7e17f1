//! What a request holds, and how a long task stays inside its window.

use std::collections::HashMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex, OnceLock, mpsc};

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};

use crate::project::{Project, Ran, done, fix};
use crate::script::{assert_has, bash, content, heard, listing, messages, read, results, text, tokens, write};

/// Different for each step, so that it is no loop.
fn read_part(step: usize, lines: usize) -> Turn {
    Turn::call("read_file", json!({"path": "big.txt", "start_line": step + 1, "end_line": step + lines}))
}

fn with_big_file() -> Project {
    let project = Project::calculator();
    project.write("big.txt", listing(2_500));
    project
}

/// Holds each request to the rules as it arrives, since keeping them all would take too much memory.
#[derive(Default)]
struct Watch {
    last: Value,
    sizes: HashMap<String, usize>,
    rewrites: usize,
    largest: usize,
    faults: Vec<String>,
}

impl Watch {
    fn see(&mut self, step: usize, request: &Value) {
        let now = messages(request);
        if step > 0 && !(now.starts_with(messages(&self.last)) && request["tools"] == self.last["tools"]) {
            self.rewrites += 1;
        }
        let mut size = |text: &str| match self.sizes.get(text) {
            Some(size) => *size,
            None => *self.sizes.entry(text.into()).or_insert(tokens(text)),
        };
        let (mut total, mut awaited) = (size(&request["tools"].to_string()), Vec::new());
        let mut paired = true;
        for message in now {
            total += 4 + size(content(message));
            paired &= match message.get("tool_call_id") {
                Some(id) => awaited.pop() == Some(id),
                None => awaited.is_empty(),
            };
            for call in message["tool_calls"].as_array().into_iter().flatten().rev() {
                total += 12 + size(call["function"]["arguments"].as_str().unwrap());
                awaited.push(&call["id"]);
            }
        }
        let has = |part: &str| now.iter().any(|message| content(message).contains(part));
        for (rule, holds) in [
            ("each call has its result", paired && awaited.is_empty()),
            ("the first instruction is present", has("fix the failing test")),
            ("the background is present", has("Tabs, never spaces") && has("We ship on Fridays")),
            ("the step's goal is present", step == 0 || has("Read the long file")),
        ] {
            self.faults.extend((!holds).then(|| format!("request {step} breaks: {rule}")));
        }
        (self.largest, self.last) = (self.largest.max(total), request.clone());
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn two_thousand_steps_fit_a_window_of_16000_tokens() {
    let (project, watch) = (with_big_file(), Arc::new(Mutex::new(Watch::default())));
    project.write("AGENTS.md", "Tabs, never spaces");
    let (watcher, process) = (watch.clone(), Arc::new(OnceLock::new()));
    let (measured, (memory, readings)) = (process.clone(), mpsc::channel());
    let model = ScriptedModel::builder().forget_bodies().with(move |step, request| {
        watcher.lock().unwrap().see(step, request);
        if step == 500 || step == 2_000 {
            memory.send(resident_kilobytes(*measured.wait())).unwrap();
        }
        match step {
            0 => Turn::call("plan", json!({"steps": ["Read the long file"]})),
            2_000 => fix(),
            2_001.. => done(),
            _ if step % 100 == 0 => read_part(step, 400),
            _ if step % 10 == 0 => Turn::calls(
                [1, 2].map(|end| ("read_file", json!({"path": "big.txt", "end_line": step / 10 + end * 9}))),
            ),
            _ => read_part(step, 12),
        }
    });
    let options = ["--context-window", "16000", "--budget", "100000000", "--context", "We ship on Fridays"];
    let child = project.task(&model, &options).stdout(Stdio::piped()).spawn().unwrap();
    process.set(child.id()).unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert_eq!((&ran.result()["outcome"], model.count()), (&json!("verified"), 2_002), "{}", ran.result());
    let watch = watch.lock().unwrap();
    assert_eq!(watch.faults.first(), None);
    assert!((8_000..16_000).contains(&watch.largest), "the largest request has {} tokens", watch.largest);
    assert_eq!(watch.rewrites, ran.of_type("compacted").len(), "only a compaction rewrites the history");
    assert!((10..400).contains(&watch.rewrites), "{} compactions", watch.rewrites);
    let [early, late] = [(); 2].map(|()| readings.try_recv().unwrap());
    assert!(late < early + 5_000, "memory grew from {early} kB to {late} kB");
}

fn resident_kilobytes(process: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

fn bytes_in(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| bytes_in(&entry.unwrap().path())).sum(),
        Err(_) => path.symlink_metadata().unwrap().len(),
    }
}

#[test]
fn two_hundred_reads_add_at_most_a_megabyte_and_take_stock_twice() {
    let [(idle, _), (busy, ran)] = [0, 200].map(|reads| {
        let script = move |step, _: &Value| if step < reads { read_part(step, 60) } else { done() };
        let (project, model) = (with_big_file(), ScriptedModel::builder().forget_bodies().with(script));
        let ran = project.run(&model, &["--budget", "100000000"]).ends("answered");
        (bytes_in(&project.state()), ran)
    });
    assert!(busy - idle <= 1_000_000, "{idle} bytes grew to {busy}");
    let notes = ran.of_type("note");
    assert_eq!(notes.len(), 2, "{notes:?}");
    for (note, calls) in notes.iter().zip(["100 calls", "200 calls"]) {
        assert_has(note["text"].as_str().unwrap(), &[calls, "Take stock"]);
    }
}

#[test]
fn the_fixed_prompt_with_its_tools_is_at_most_1800_tokens() {
    let model = ScriptedModel::start(vec![done()]);
    Project::calculator().run(&model, &[]).ends("answered");
    let request = &model.requests()[0];
    let size = tokens(content(&messages(request)[0])) + tokens(&request["tools"].to_string());
    assert!((500..=1_800).contains(&size), "{size} tokens");
}

#[test]
fn too_long_compacts_and_goes_on_with_the_users_words_and_the_plan_exact() {
    let plan = Turn::call("plan", json!({"steps": ["Ask", "Read", "Mend"]}));
    let opening = [plan, Turn::call("ask_user", json!({"question": "Any wishes?"})), done()];
    let reads = (0..8).map(|step| read_part(step, 200));
    let turns = opening.into_iter().chain(reads).chain([Turn::too_long(8_000), done(), fix(), done()]);
    let (project, model) = (with_big_file(), ScriptedModel::start(turns.collect()));
    let paused = project.run(&model, &["--context-window", "200000"]).ends("question");
    project.then("resume", &paused, &["Keep  the 名字,\nexactly."]).ends("verified");
    let [refused, after] = [11, 12].map(|number| text(&model.requests()[number]));
    assert!(tokens(&refused) > 16_000 && tokens(&after) < 6_000, "{after}");
    assert_has(&after, &["fix the failing test", "Keep  the 名字,\nexactly."]);
    assert_has(&after, &["1. [done] Ask\n2. [now] Read\n3. [later] Mend", "value_207 "]);
}

#[test]
fn a_server_that_finds_everything_too_long_gets_a_plain_account() {
    let model = ScriptedModel::start(vec![Turn::too_long(5_000)]);
    assert_has(&Project::calculator().run(&model, &[]).ends("failed").detail(), &["--context-window"]);
    assert!(model.count() <= 5);
}

#[test]
fn a_loop_is_caught_across_compactions() {
    let model = ScriptedModel::start([vec![read("big.txt"); 20], vec![done()]].concat());
    let result = with_big_file().run(&model, &["--context-window", "8000"]).result();
    assert_eq!(result["reason"], "loop", "{result}");
}

#[test]
fn a_file_read_just_before_a_compaction_can_be_rewritten() {
    let project = with_big_file();
    project.write("data.txt", "qqq\n");
    let turns = vec![read("data.txt"), Turn::too_long(16_000), write("data.txt", "new\n"), done()];
    let model = ScriptedModel::start(turns);
    let ran = project.run(&model, &["--check", "true"]).ends("verified");
    assert_has(&results(&model)[0], &["qqq"]);
    assert_eq!(ran.result()["changed"], json!(["data.txt"]), "{:?}", results(&model));
}

#[test]
fn a_resumed_task_extends_its_last_request() {
    let ask = Turn::call("ask_user", json!({"question": "Go on?"}));
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![read("calc.py"), ask, fix(), done()]));
    let paused = project.run(&model, &[]).ends("question");
    project.then("approve", &paused, &[]).ends("verified");
    for pair in model.requests().windows(2) {
        let [before, after] =
            [&pair[0], &pair[1]].map(|request| format!("{}{}", request["tools"], request["messages"]));
        assert!(after.starts_with(before.trim_end_matches(']')), "{before}\n{after}");
    }
}

#[test]
fn instructions_come_from_agents_md_else_claude_md_and_nested_ones_when_reached() {
    let project = Project::committed(&[
        ("AGENTS.md", "root rule"),
        ("CLAUDE.md", "outranked"),
        ("web/CLAUDE.md", "browser rule"),
        ("web/a/page.txt", "page"),
        ("cli/AGENTS.md", "unreached"),
    ]);
    let model = ScriptedModel::start(vec![read("web/a/page.txt"), write("web/b.txt", "b"), done()]);
    project.request(&model, &["zzz", "--check", "true"]).exits(0);
    let counts = |request: &Value| {
        ["root rule", "browser rule", "outranked", "unreached"].map(|rule| text(request).matches(rule).count())
    };
    assert_eq!(model.requests().iter().map(counts).collect::<Vec<_>>(), [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 0, 0]]);
}

#[test]
fn a_skill_is_named_up_front_read_on_demand_and_its_script_passes_the_gate() {
    let project = Project::calculator();
    let folder = project.home.join(".agents/skills/release");
    project.write(folder.join("SKILL.md"), "---\nname: release\ndescription: Cuts a version.\n---\nFirst bump it.\n");
    project.write(folder.join("bump.sh"), "echo bumped to $((1 + 1))\n");
    let model = ScriptedModel::start(vec![
        Turn::call("read_skill", json!({"name": "release"})),
        Turn::call("read_skill", json!({"name": "release", "file": "bump.sh"})),
        bash(&format!("bash {}/bump.sh", folder.display())),
        done(),
    ]);
    let paused = project.run(&model, &[]).ends("approval");
    project.then("approve", &paused, &[]).ends("answered");
    let first = text(&model.requests()[0]);
    assert!(first.contains("Cuts a version.") && !first.contains("First bump it."), "{first}");
    for (result, holds) in results(&model).iter().zip(["First bump it.", "echo bumped", "bumped to 2"]) {
        assert_has(result, &[holds]);
    }
}

#[test]
fn a_template_serves_as_a_command() {
    let project = Project::committed(&[(".capstan/commands/move.md", "Move $1 to $2.")]);
    for (request, sent) in [("/move a.py \"b c.py\"", "Move a.py to b c.py."), ("/usr/bin/x fails", "/usr/bin/x fails")]
    {
        let model = ScriptedModel::start(vec![done()]);
        project.request(&model, &[request]).exits(0);
        assert_has(&heard(&model), &[sent]);
    }
}

#[test]
fn init_drafts_files_that_a_task_takes_and_keeps_those_that_exist() {
    let project = Project::calculator();
    project.capstan(&["init"]).exits(0);
    let drafted = project.read("AGENTS.md");
    assert_has(&drafted, &["unittest"]);
    let model = ScriptedModel::start(vec![fix(), done()]);
    assert!(project.run(&model, &[]).ends("verified").of_type("warning").is_empty());
    assert_has(&heard(&model), &[drafted.trim_end()]);

    project.write("AGENTS.md", "mine");
    assert!(project.capstan(&["init", "--json"]).exits(0).lines().iter().all(|line| line["written"] == false));
    assert_eq!(project.read("AGENTS.md"), "mine");
}

#[test]
fn an_image_goes_with_the_request_and_outlives_its_file() {
    let project = Project::calculator();
    project.write("shot.dat", b"GIF89a\x01\0\x01\0\0\0\0;\0");
    let model = ScriptedModel::start(vec![done()]);
    let ran = project.run(&model, &["--image", "shot.dat"]).ends("answered");
    std::fs::remove_file(project.root.join("shot.dat")).unwrap();
    project.then("resume", &ran, &["look again"]).ends("answered");
    assert_has(&model.requests()[1].to_string(), &["data:image/gif;base64,R0lGODlhAQABAAAAADsA"]);
}

#[test]
fn a_compaction_keeps_the_failure_that_is_being_repaired() {
    let project = Project::calculator();
    (0..6).for_each(|n| project.write(format!("big{n}.txt"), "some more words here\n".repeat(600)));
    let reads = (0..6).map(|n| Turn::call("read_file", json!({"path": format!("big{n}.txt")})));
    let wrong = [crate::project::edit("calc.py", "a - b", "a * b"), done()];
    let model = ScriptedModel::start(wrong.into_iter().chain(reads).chain([done()]).collect());
    project.run(&model, &["--context-window", "10000"]).ends("preexisting");
    let last = model.requests().pop().unwrap().to_string();
    assert!(last.contains("history was shortened") && last.contains("FAIL: test_add"), "{last}");
}

#[test]
fn instructions_are_cut_again_for_a_window_that_the_provider_names() {
    let project = Project::calculator();
    project.write("AGENTS.md", "Keep every function short and plain.\n".repeat(1_400));
    let model = ScriptedModel::start(vec![Turn::too_long(8_192), done()]);
    project.run(&model, &[]).ends("answered");
    let sizes: Vec<_> = model.requests().iter().map(|request| request.to_string().len()).collect();
    assert!(sizes[1] < sizes[0] * 2 / 3, "{sizes:?}");
}
