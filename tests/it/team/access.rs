//! Who may see and do what.

use std::fs;

use serde_json::{Value, json};

use super::harness::{Member, Team, playing};
use crate::gitea::http;
use crate::project::{Project, fix};
use crate::script::{assert_has, bash};

/// Each described operation as a method and a path, with `task` for every parameter.
fn operations(member: &Member, task: &str) -> Vec<(String, String)> {
    let (description, mut all) = (member.get("openapi.json").json(), Vec::new());
    for (path, methods) in description["paths"].as_object().unwrap() {
        let path = path.replace("{position}", "1");
        let path: Vec<_> = path.split('/').map(|part| if part.starts_with('{') { task } else { part }).collect();
        all.extend(methods.as_object().unwrap().keys().map(|method| (method.to_uppercase(), path.join("/"))));
    }
    all
}

#[test]
fn only_health_and_sign_in_answer_without_a_login_and_anothers_task_does_not_exist() {
    let (project, model) = (Project::calculator(), playing(vec![bash("touch /tmp/x")]));
    let team = Team::start(&project, &model, &[]);
    let [ann, bo] = ["ann", "bo"].map(|name| team.member(&project, name, "developer", &[]));
    let task = ann.start("work", json!({}));
    ann.ends(&task, "approval");
    let operations = operations(&ann, &task);
    assert!(operations.len() > 30);
    for (method, path) in operations.iter().filter(|(_, path)| path != "/healthz" && !path.ends_with("/sign-in")) {
        http(method, &format!("{}{path}", team.url), &[], "").is(401);
        Member { token: format!("{}0", ann.token), ..ann.clone() }.send(method, path, &[], &Value::Null).is(401);
        if path.contains("/tasks/") {
            let absent = bo.send(method, &path.replace(&task, "zzzzz"), &[], &Value::Null).is(404);
            assert_eq!(bo.send(method, path, &[], &Value::Null).is(404).body, absent.body);
        }
    }
    for list in ["tasks", "tasks?user=ann", "approvals", "audit"] {
        assert!(bo.items(list).is_empty());
    }
    bo.get(&format!("audit/export?task={task}")).is(404);
    http("GET", &format!("{}/healthz", team.url), &[], "").is(200);
    ann.ends(&task, "approval");
}

#[test]
fn roles_and_repositories_decide_what_a_user_may_do() {
    let (project, secret, model) = (Project::calculator(), Project::calculator(), playing(vec![fix()]));
    let second = format!("secret={}", secret.root.display());
    let team = Team::start(&project, &model, &["--repo", &second, "--restrict", "secret"]);
    let owner = team.member(&project, "owner", "developer", &[]);
    let task = owner.start("fix", json!({}));
    owner.ends(&task, "verified");
    // The statuses of: look, steer, merge, start in demo, start in secret, list users.
    for (name, role, more, statuses) in [
        ("a", "viewer", &[][..], [404, 404, 404, 403, 403, 403]),
        ("b", "viewer", &["--repo", "demo"], [200, 403, 403, 403, 403, 403]),
        ("c", "developer", &[], [404, 404, 404, 201, 404, 403]),
        ("d", "developer", &["--repo", "secret"], [404, 404, 404, 404, 201, 403]),
        ("e", "approver", &["--repo", "secret"], [404, 404, 404, 404, 201, 403]),
        ("f", "approver", &[], [200, 403, 200, 201, 404, 403]),
        ("管理", "admin", &[], [200, 200, 200, 201, 201, 200]),
    ] {
        let member = team.member(&project, name, role, more);
        let start = |repo| member.try_start("look", json!({"repo": repo, "read_only": true}));
        let [resume, merge] = ["resume", "merge"].map(|verb| member.act(&task, verb));
        let answers =
            [member.get(&format!("tasks/{task}")), resume, merge, start("demo"), start("secret"), member.get("users")];
        assert_eq!(answers.map(|answer| answer.status), statuses, "{name}");
    }
    assert_eq!(owner.items("repos").len(), 1);
    owner.post("users/a/tokens", Value::Null).is(403);
    owner.send("PUT", "users/owner", &[], &json!({"role": "admin"})).is(403);
    owner.send("PUT", "budgets/user/owner/day", &[], &json!({"tokens": 1})).is(403);
}

#[test]
fn a_request_cannot_loosen_the_servers_policy() {
    let (project, model) = (Project::calculator(), playing(vec![bash("rm calc.py")]));
    project.settings(
        "checks = [\"echo ours\"]\n[permissions]\ndeny = [\"run_command(curl *)\"]\nask = [\"run_command(rm *)\"]\n",
    );
    let team = Team::start(&project, &model, &[]);
    let ann = team.member(&project, "ann", "developer", &[]);
    for more in [json!({"checks": ["true && curl x"]}), json!({"auto": true, "checks": ["rm x"]})] {
        assert_has(&ann.try_start("work", more).is(403).body, &["may not run unasked"]);
    }
    for more in [json!({"no_sandbox": true}), json!({"in_place": true}), json!({"budget": 9}), json!({"base_url": "x"})]
    {
        ann.try_start("work", more).is(400);
    }
    let task = ann.start("work", json!({"auto": true, "checks": ["echo theirs"]}));
    ann.ends(&task, "approval");
    ann.post(&format!("tasks/{task}/resume"), json!({"budget": 9_000_000})).is(403);
    ann.act(&task, "deny").is(200);
    ann.ends(&task, "verified");
    assert_has(&ann.get(&format!("tasks/{task}/diff")).body, &["echo ours", "echo theirs"]);

    fs::write(project.home.join("policy.toml"), "forbid_auto = true\n").unwrap();
    let strict =
        Team::spawn(Team::command(&project, &model, &[]).env("CAPSTAN_POLICY", project.home.join("policy.toml")));
    let four_eyes = Team::start(&project, &model, &["--require-approver"]);
    for server in [&strict, &four_eyes] {
        ann.at(server).try_start("work", json!({"auto": true})).is(403);
        ann.at(server).try_start("work", json!({"checks": ["python3 x.py"]})).is(403);
    }
    let [bo, cy] = ["bo", "cy"].map(|name| four_eyes.member(&project, name, "approver", &[]));
    let task = bo.start("work", json!({}));
    bo.ends(&task, "approval");
    bo.act(&task, "approve").is(403);
    bo.act(&task, "merge").is(403);
    cy.act(&task, "approve").is(200);
}

#[test]
fn tokens_are_stored_hashed_and_their_end_also_ends_sessions_and_streams() {
    let (project, model) = (Project::calculator(), playing(Vec::new()));
    let token = project.capstan(&["user", "add", "Ann", "--role", "developer"]).exits(0).out;
    assert_has(&project.capstan(&["user", "add", "ann", "--role", "admin"]).exits(2).err, &["already", "hint"]);
    let team = Team::start(&project, &model, &[]);
    let ann = Member { url: team.url.clone(), token: token.strip_suffix('\n').unwrap().into() };
    let issued = ann.post("users/ann/tokens", json!({"label": "laptop"})).is(201).json();
    let laptop = Member { token: issued["token"].as_str().unwrap().into(), ..ann.clone() };
    let signed_in = laptop.post("sign-in", json!({"token": laptop.token})).is(200);
    let cookie = format!("Cookie: {}", signed_in.headers("set-cookie")[0].split(';').next().unwrap());
    let me = || http("GET", &format!("{}/api/v1/me", team.url), &[&cookie], "");
    assert_eq!(me().json()["name"], "Ann");
    for file in fs::read_dir(project.state()).unwrap().flatten().filter(|file| file.path().is_file()) {
        let bytes = String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned();
        assert!(
            [&ann.token, &laptop.token, &cookie].iter().all(|secret| !bytes.contains(&secret[secret.len() - 20..]))
        );
    }

    let stream = laptop.events(&format!("tasks/{}/events?follow=true", ann.start("look", json!({}))), None);
    project.capstan(&["user", "revoke", "ann", issued["id"].as_str().unwrap()]).exits(0);
    stream.for_each(drop);
    assert_eq!([laptop.get("me").status, me().status, ann.get("me").status], [401, 401, 200]);
    let expired = ann.post("users/ann/tokens", json!({"days": 0})).json()["token"].take();
    ann.post("sign-in", json!({"token": expired})).is(401);
    for (verb, status) in [("disable", 401), ("enable", 200), ("revoke", 401)] {
        project.capstan(&["user", verb, "ann"]).exits(0);
        ann.get("me").is(status);
    }
}

#[test]
fn a_cookie_works_only_from_the_servers_own_page() {
    let (project, model) = (Project::calculator(), playing(Vec::new()));
    let team = Team::start(&project, &model, &["--public-url", "https://capstan.example"]);
    let ann = team.member(&project, "ann", "developer", &[]);
    let signed_in = ann.post("sign-in", json!({"token": ann.token}));
    let set = signed_in.headers("set-cookie")[0];
    assert_has(set, &["HttpOnly", "SameSite=Strict", "Secure"]);
    let cookie = format!("Cookie: {}", set.split(';').next().unwrap());
    let body = json!({"repo": "demo", "request": "look"}).to_string();
    let post = |path: &str, from: &str| http("POST", &format!("{}/api/v1/{path}", team.url), &[&cookie, from], &body);
    for (from, status) in [
        ("Sec-Fetch-Site: cross-site", 403),
        ("Sec-Fetch-Site: same-site", 403),
        ("Origin: https://other.example", 403),
        ("Origin: null", 403),
        ("Origin: https://capstan.example", 201),
        (&format!("Origin: {}", team.url), 201),
        ("Sec-Fetch-Site: same-origin", 201),
    ] {
        assert_eq!(post("tasks", from).status, status, "{from}");
    }
    post("sign-in", "Sec-Fetch-Site: cross-site").is(403);
    post("sign-out", "Sec-Fetch-Site: same-origin").is(204);
    post("tasks", "Sec-Fetch-Site: same-origin").is(401);
}

#[test]
fn a_mistyped_team_or_repository_is_refused() {
    let (project, model) = (Project::calculator(), playing(Vec::new()));
    let user = |words: &str| project.capstan(&["user"].into_iter().chain(words.split(' ')).collect::<Vec<_>>());
    let first = user("add ann --role developer --team payments --repo demo").exits(0);
    assert_has(&first.err, &["payments is a new team", "demo is not checked"]);
    drop(Team::start(&project, &model, &[]));
    for (words, meant) in [
        ("add bo --role developer --team paymnets", "payments"),
        ("set ann --team payment", "payments"),
        ("budget pyments --team --per day --tokens 5", "payments"),
        ("add bo --role developer --repo Demo", "demo"),
        ("set ann --repo demo --repo shop", "demo"),
    ] {
        assert_has(&user(words).exits(2).err, &["hint", meant, "--new"]);
    }
    assert_eq!(user("list --json").lines().len(), 1);
    assert_eq!(user("add bo --role developer --team Payments --repo demo").exits(0).err, "");
    for words in ["set bo --team payments2", "set bo --team payment --repo shop --new", "set bo --email b@example.com"]
    {
        user(words).exits(0);
    }
    user("budget payments --team --per day --tokens 5").exits(0);
    assert_has(&user("budget payments --team --per day --remove").exits(0).out, &["Lifted the daily budget of team"]);
    assert_has(&user("revoke bo").exits(0).out, &["Revoked every token"]);
}
