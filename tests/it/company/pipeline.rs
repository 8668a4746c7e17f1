//! `get_build_status`, and which logs `fetch_build_log` takes, against each service as its documentation describes it.

use capstan_testkit::ScriptedModel;
use serde_json::{Value, json};

use super::{Served, TOKEN, VARIABLE, call_tool, project_on};
use crate::mock::{Asked, Mock, Reply};
use crate::project::{Project, Ran, done};
use crate::script::{assert_has, heard, results, write};

const COMMIT: &str = "a1b2c3d4e5f60718293a4b5c6d7e8f9012345678";

fn run(id: u64, file: &str, status: &str, conclusion: Option<&str>) -> Value {
    json!({
        "id": id, "name": file, "path": file, "event": "push", "head_branch": "main", "head_sha": COMMIT, "status": status,
        "conclusion": conclusion, "html_url": format!("https://forge/runs/{id}"),
    })
}

/// GitHub, where only `main` has been pushed.
fn github(asked: &Asked, runs: Value, statuses: Value) -> Reply {
    let job = |id: u64, name: &str, conclusion: &str| {
        let steps = json!([{"name": "Run tests", "status": "completed", "conclusion": conclusion}]);
        json!({"id": id, "name": name, "status": "completed", "conclusion": conclusion, "steps": steps})
    };
    Reply::json(match asked.path().strip_prefix("/api/v3/repos/team/app").unwrap().replace(COMMIT, "SHA").as_str() {
        "" => json!({}),
        "/commits" if ["main", COMMIT].contains(&&*asked.query("sha").unwrap()) => json!([{"sha": COMMIT}]),
        "/pulls/3" => {
            json!({"title": "", "html_url": "", "base": {"ref": "", "sha": ""}, "head": {"ref": "", "sha": COMMIT}})
        }
        "/actions/runs" if asked.query("head_sha").unwrap() == COMMIT => json!({"workflow_runs": runs}),
        "/actions/runs/2" => run(2, "ci", "completed", Some("failure")),
        "/actions/runs/2/jobs" => json!({"jobs": [job(20, "lint", "success"), job(21, "test", "failure")]}),
        "/actions/runs/3/jobs" => json!({"jobs": []}),
        "/actions/jobs/20/logs" => return Reply::of("text/plain", "All clean\n"),
        "/actions/jobs/21/logs" => return Reply::of("text/plain", "FAILED test_add\n"),
        "/commits/SHA/status" => json!({"statuses": statuses}),
        "/commits/SHA/check-runs" => json!({"check_runs": []}),
        _ => return Reply::json(json!({"message": "Not Found"})).status(404),
    })
}

#[test]
fn github_reports_the_latest_run_of_each_workflow() {
    let runs = json!([
        run(1, "ci", "completed", Some("success")),
        run(2, "ci", "completed", Some("failure")),
        run(3, "docs", "queued", None)
    ]);
    let forge = Mock::start(move |asked| github(asked, runs.clone(), json!([{"context": "cla", "state": "success"}])));
    let project = project_on("github", &forge.url, "");
    let mut served = Served::start(&project, "pipeline");
    let expected = "Builds of main (a1b2c3d4e5) of team/app: failed, and some are still running\n\
        failed: ci; on push https://forge/runs/2\n  failed: test (job 21); in step \"Run tests\"\n  passed: lint (job 20)\n\
        running: docs; on push https://forge/runs/3\npassed: cla\n";
    assert_eq!(served.call("get_build_status", json!({})).text, expected);
    let page = |rest: &str| format!("{}/team/app/{rest}", forge.url);
    for given in [COMMIT, "#3", &page("pull/3"), &page("actions/runs/2")] {
        served.call("get_build_status", json!({"ref": given})).has(&["failed: test (job 21)"]);
        served
            .call("fetch_build_log", json!({"ref": given}))
            .has(&["test (job 21, failed", "FAILED test_add"])
            .lacks(&["clean"]);
    }
    for job in [json!(20), json!("Lint"), json!(page("actions/runs/2/job/20"))] {
        served.call("fetch_build_log", json!({"job": job})).has(&["All clean"]);
    }
    served.call("fetch_build_log", json!({"job": "deploy"})).fails(&["have no job"]);
    served.call("fetch_build_log", json!({"job": 99})).fails(&["404", "expired"]);
    served.call("get_build_status", json!({"ref": "topic"})).has(&["has not been pushed", "no pass"]);
}

#[test]
fn no_build_a_hidden_repository_and_an_unread_list_are_never_a_pass() {
    let status = |answer: fn(&Asked) -> Reply| {
        let forge = Mock::start(answer);
        Served::start(&project_on("github", &forge.url, ""), "pipeline").call("get_build_status", json!({}))
    };
    status(|asked| github(asked, json!([]), json!([]))).has(&["No build was found"]).lacks(&["passed"]);
    status(|_| Reply::empty(404)).fails(&["404"]);
    let partly = status(|asked| match asked.path().ends_with("check-runs") {
        true => Reply::empty(403),
        false => github(asked, json!([]), json!([{"context": "cla", "state": "success"}])),
    });
    assert_has(&partly.misses(&["checks could not be read"]).text, &["passed as far as could be read"]);
}

#[test]
fn polling_is_no_loop_and_can_wait_for_the_end() {
    let forge = Mock::start(|asked| {
        let state = if asked.number < 50 { "pending" } else { "success" };
        github(asked, json!([]), json!([{"context": "ci", "state": state}]))
    });
    // Other tools take the prompt's spare room, so this one waits behind `find_tools`.
    let tool = |n| format!("[tools.other{n}]\ncommand = ['true']\ndescription = 'Fixes a failing test'\n");
    let other: String = (0..40).map(tool).collect();
    let project = project_on("github", &forge.url, &other);
    let mut turns: Vec<_> = (0..7).map(|_| call_tool("get_build_status", json!({}))).collect();
    turns.extend([call_tool("get_build_status", json!({"wait_seconds": 120})), done()]);
    let model = ScriptedModel::start(turns);
    Ran::from(project.task(&model, &[]).env(VARIABLE, TOKEN).output().unwrap()).ends("answered");
    assert!(!model.requests()[0]["tools"].to_string().contains("wait_seconds"));
    assert_eq!(heard(&model).matches("team/app, without this task's changes: running").count(), 7);
    assert_has(&heard(&model), &["changes: passed"]);
}

#[test]
fn a_pushed_task_gets_the_builds_of_the_branch_that_it_went_to() {
    for (options, pushing) in [(&[][..], &[][..]), (&["--in-place"], &[]), (&[], &["--branch", "fix/login"])] {
        // Only `main` is green.
        let forge = Mock::start(|asked| match asked.query("sha") {
            Some(name) if name != "main" => Reply::json(json!([{"sha": "red"}])),
            _ if asked.path().ends_with("/red/status") => {
                Reply::json(json!({"statuses": [{"context": "ci", "state": "failure"}]}))
            }
            _ if asked.path().ends_with("/actions/runs") => Reply::json(json!({"workflow_runs": []})),
            _ if asked.path().ends_with("/check-runs") => Reply::json(json!({"check_runs": []})),
            _ => github(asked, json!([]), json!([{"context": "ci", "state": "success"}])),
        });
        let project = project_on("github", &forge.url, "");
        project.git(&["clone", "-q", "--bare", ".", "../remote 库.git"]);
        project.git(&["remote", "set-url", "--push", "origin", "../remote 库.git"]);
        let turns = vec![write("app.py", "x = 1\n"), done(), call_tool("get_build_status", json!({})), done()];
        let model = ScriptedModel::start(turns);
        let ran = project.run(&model, &[&["--check", "true"], options].concat()).ends("verified");
        let branch = project.then("push", &ran, pushing).exits(0).result()["branch"].take();
        let resumed = project.command(&["resume", &ran.task(), "is it green?"]).env(VARIABLE, TOKEN).output();
        Ran::from(resumed.unwrap()).exits(0);
        let expected = format!("Builds of {} (red) of team/app: failed", branch.as_str().unwrap());
        assert_has(&results(&model).join("\n"), &[&expected]);
    }
}

#[test]
fn a_jenkins_build_of_an_earlier_commit_is_no_verdict_on_this_one() {
    let forge = Mock::start(|asked| github(asked, json!([]), json!([])));
    for (built, expected) in [(COMMIT, "of team/app: passed"), ("0123456789abcdef", "No build was found")] {
        let jenkins = Mock::start(move |_| {
            let actions = json!([{"lastBuiltRevision": {"SHA1": built, "branch": [{"name": "origin/main"}]}}]);
            Reply::json(json!({"builds": [{"number": 4, "result": "SUCCESS", "building": false, "actions": actions}]}))
        });
        let project =
            project_on("github", &forge.url, &format!("[services.jenkins]\nurl = '{}'\njob = 'app'", jenkins.url));
        let answer = Served::start(&project, "pipeline").call("get_build_status", json!({}));
        assert_has(&answer.text, &[expected, "/job/app/4/", &built[..10]]);
    }
}

/// A Jenkins whose every job has one build, which passed.
fn passing_jenkins(actions: Value) -> Mock {
    Mock::start(move |asked| match asked.path() {
        "/job/app/api/json" => Reply::json(json!({"jobs": [{"name": "main"}, {"name": "PR-3"}]})),
        _ => {
            Reply::json(json!({"builds": [{"number": 4, "result": "SUCCESS", "building": false, "actions": actions}]}))
        }
    })
}

#[test]
fn with_jenkins_alone_the_checkout_tells_which_commit_is_current() {
    let project = Project::committed(&[]);
    let commit = || {
        project.git(&["commit", "-qm", "More", "--allow-empty"]);
        project.git(&["rev-parse", "HEAD"]).trim().to_owned()
    };
    let [older, pushed, _unpushed] = [(); 3].map(|()| commit());
    project.git(&["update-ref", "refs/remotes/origin/main", &pushed]);
    let of = |commit: &str| json!([{"lastBuiltRevision": {"SHA1": commit}}]);
    for (given, actions, expected) in [
        ("main", of(&pushed), "app: passed"),
        ("main", of(COMMIT), "app: passed"),
        ("main", of(&older), "No build was found"),
        ("main", json!([]), "app: unknown"),
        ("#3", of(&pushed), "app: unknown"),
    ] {
        let jenkins = passing_jenkins(actions);
        project.settings(&format!("[services.jenkins]\nurl = '{}'\njob = 'app'", jenkins.url));
        let answer = Served::start(&project, "pipeline").call("get_build_status", json!({"ref": given}));
        assert_has(&answer.text, &[expected, "/4/"]);
    }
}

#[test]
fn a_pull_requests_jenkins_build_counts_only_if_it_is_of_the_head() {
    let forge = Mock::start(|asked| github(asked, json!([]), json!([])));
    for (head, expected) in [(COMMIT, "of team/app: passed"), ("0123456789abcdef", "No build was found")] {
        let jenkins =
            passing_jenkins(json!([{"lastBuiltRevision": {"SHA1": "fedcba9876"}}, {"revision": {"pullHash": head}}]));
        let project =
            project_on("github", &forge.url, &format!("[services.jenkins]\nurl = '{}'\njob = 'app'", jenkins.url));
        let answer = Served::start(&project, "pipeline").call("get_build_status", json!({"ref": "#3"}));
        assert_has(&answer.text, &[expected, "/job/PR-3/4/"]);
    }
}

#[test]
fn a_merge_requests_pipeline_counts_only_if_it_is_of_the_head_or_of_a_merge_of_it() {
    let merge = "refs/merge-requests/2/merge";
    for (branch, parent, expected) in
        [(merge, COMMIT, "app: passed"), (merge, "01d", "No build was found"), ("fix/a", COMMIT, "No build was found")]
    {
        let forge = Mock::start(move |asked| {
            let pipeline = json!({"id": 6, "sha": "b01d", "ref": branch, "status": "success"});
            Reply::json(match asked.path().rsplit('/').next().unwrap() {
                "2" => json!({"sha": COMMIT, "head_pipeline": pipeline}),
                "b01d" => json!({"id": "b01d", "parent_ids": ["ba5e", parent]}),
                _ => json!([]),
            })
        });
        let project = project_on("gitlab", &forge.url, "");
        let answer = Served::start(&project, "pipeline").call("get_build_status", json!({"ref": "!2"}));
        assert_has(&answer.text, &[expected, "pipeline 6"]);
    }
}

#[test]
fn gitlab_follows_a_pipeline_to_its_children() {
    let forge = Mock::start(|asked| {
        let pipeline = |id: u64, project: u64, status: &str| json!({"id": id, "project_id": project, "sha": COMMIT, "ref": "fix/a", "status": status, "web_url": "https://forge/p"});
        let job = |id: u64, name: &str, allowed: bool| json!({"id": id, "name": name, "status": "failed", "allow_failure": allowed, "web_url": format!("https://forge/j/{id}")});
        Reply::json(match asked.path().strip_prefix("/api/v4/projects/").unwrap().replace("team%2Fapp", "").as_str() {
            "/repository/commits/fix%2Fa" => json!({"id": COMMIT}),
            "/pipelines" => json!([pipeline(6, 1, "failed"), pipeline(5, 1, "success")]),
            "/merge_requests/2" => json!({"sha": COMMIT, "head_pipeline": pipeline(6, 1, "failed")}),
            "/pipelines/6" => pipeline(6, 1, "failed"),
            "/pipelines/6/jobs" => json!([job(60, "audit", true)]),
            "/pipelines/6/bridges" => {
                json!([{"id": 61, "name": "e2e", "status": "failed", "web_url": "", "downstream_pipeline": pipeline(7, 9, "failed")}])
            }
            "9/pipelines/7/jobs" => json!([job(70, "browser", false)]),
            "9/pipelines/7/bridges" => json!([]),
            "/jobs/60" => json!({"pipeline": pipeline(6, 1, "failed")}),
            "/jobs/60/trace" => return Reply::of("text/plain", ""),
            "9/jobs/70/trace" => {
                return Reply::of("text/plain", "section_start:1:run\r\x1b[0K\x1b[31;1mERROR: Job failed\x1b[0;m\n");
            }
            _ => return Reply::empty(404),
        })
    });
    let project = project_on("gitlab", &forge.url, "");
    project.git(&["switch", "-qc", "fix/a"]);
    let mut served = Served::start(&project, "pipeline");
    for given in ["", "!2", &format!("{}/team/app/-/pipelines/6", forge.url)] {
        let jobs = ["audit (job 60); allowed to fail", "browser (job https://forge/j/70)"];
        served.call("get_build_status", json!({"ref": given})).has(&jobs).lacks(&["passed"]);
        served.call("fetch_build_log", json!({"ref": given})).has(&["[the log is empty]", ")\nERROR: Job failed\n"]);
    }
    served
        .call("fetch_build_log", json!({"job": format!("{}/team/app/-/jobs/60", forge.url)}))
        .has(&["audit"])
        .lacks(&["ERROR"]);
}

fn jenkins() -> Mock {
    Mock::start(|asked| {
        let build = |number: u64, result: &str, branch: &str| {
            let revision = json!({"SHA1": format!("{number}{COMMIT}"), "branch": [{"name": branch}]});
            json!({"number": number, "result": result, "building": false, "actions": [{}, {"lastBuiltRevision": revision}]})
        };
        Reply::json(match asked.path().strip_prefix("/ci/job/").unwrap() {
            "plain/api/json" => {
                json!({"builds": [build(9, "SUCCESS", "origin/fix/main"), build(8, "FAILURE", "refs/remotes/origin/main")]})
            }
            "team/job/my%20app/api/json" => json!({"jobs": [{"name": "fix%2Fa"}, {"name": "PR-3"}]}),
            "team/job/my%20app/job/fix%252Fa/api/json" => json!({"builds": [build(4, "UNSTABLE", "fix/a")]}),
            "team/job/my%20app/job/fix%252Fa/4/api/json" => build(4, "UNSTABLE", "fix/a"),
            "team/job/my%20app/job/PR-3/api/json" => json!({"inQueue": true, "builds": []}),
            log if log.ends_with("consoleText") => return Reply::of("text/plain", format!("ERROR in {log}\n")),
            _ => return Reply::empty(404),
        })
    })
}

#[test]
fn jenkins_finds_the_build_of_a_branch_in_plain_and_multibranch_jobs() {
    let jenkins = jenkins();
    let url = format!("{}/ci", jenkins.url);
    let project = project_on("jenkins", &url, "user = 'ann'\njob = 'plain'");
    let mut served = Served::start(&project, "pipeline");
    served.call("get_build_status", json!({})).has(&["main of plain: failed", "plain #8; commit 8a1b2c3d4e"]);
    served.call("get_build_status", json!({"ref": "9a1b2c3"})).has(&["passed: plain #9"]);
    served.call("get_build_status", json!({"ref": "other"})).has(&["No build was found"]);
    served.call("fetch_build_log", json!({})).has(&["ERROR in plain/8/"]);
    assert!(jenkins.asked()[0].header("authorization").unwrap().starts_with("Basic "));
    let project = project_on("jenkins", &url, "job = 'team/my app'");
    let mut served = Served::start(&project, "pipeline");
    served.call("get_build_status", json!({"ref": "#3"})).has(&["running", "in the queue"]);
    served.call("get_build_status", json!({"ref": "main"})).has(&["no branch of team/my app"]);
    for given in ["fix/a", &format!("{url}/view/all/job/team/job/my%20app/job/fix%252Fa/4/console")] {
        served.call("fetch_build_log", json!({"ref": given})).has(&["fix%252Fa/4/consoleText"]);
    }
}

#[test]
fn a_failed_status_leads_to_its_log_only_on_a_configured_jenkins() {
    let (jenkins, stranger) = (jenkins(), Mock::start(|_| Reply::empty(200)));
    let statuses = json!([
        {"context": "build", "state": "error", "target_url": format!("{}/ci/job/team/job/my%20app/job/fix%252Fa/4/display/redirect", jenkins.url)},
        {"context": "scan", "state": "failure", "target_url": stranger.url},
    ]);
    let forge = Mock::start(move |asked| github(asked, json!([]), statuses.clone()));
    let project = project_on("github", &forge.url, &format!("[services.jenkins]\nurl = '{}/ci'", jenkins.url));
    let answer = Served::start(&project, "pipeline").call("fetch_build_log", json!({})).misses(&["\"scan\" failed"]);
    assert_has(&answer.text, &["ERROR in team/"]);
    assert!(stranger.asked().is_empty() && jenkins.asked().iter().all(|asked| asked.header("authorization").is_none()));
}
