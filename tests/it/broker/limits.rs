//! The limits that docs/broker.md states, at each one and just past it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::approvals::{Scene, refused};
use crate::gitea::{Answer, http};

fn review(number: usize, body: &str, comments: usize, comment: &str) -> Value {
    let comments = vec![json!({"path": "calc.py", "line": 1, "body": comment}); comments];
    let act =
        json!({"kind": "review", "pull_request": number, "commit": "0".repeat(40), "body": body, "comments": comments});
    json!({"action": {"repository": "acme/calc", "act": act}})
}

/// Commits the file in the project, and returns the filing that pushes it.
fn push(Scene { project, .. }: &Scene, name: &str, contents: &str) -> Value {
    project.write(name, contents);
    project.git(&["add", "."]);
    project.git(&["commit", "-qm", "More"]);
    let packing = "git rev-list --objects HEAD^..HEAD | git pack-objects --quiet --stdout";
    let pack = project.program("sh").args(["-c", packing]).output().unwrap().stdout;
    let act = json!({"kind": "push", "branch": "more", "commit": project.git(&["rev-parse", "HEAD"]).trim()});
    json!({"action": {"repository": "acme/calc", "act": act}, "pack": BASE64_STANDARD.encode(pack)})
}

fn ask(scene: &Scene, user: &str, filing: &Value) -> Answer {
    scene.broker.api(user, "requests", filing)
}

#[track_caller]
fn id(answer: Answer) -> String {
    answer.json()["id"].as_str().unwrap().into()
}

#[test]
fn a_user_has_at_most_100_open_requests_and_a_denial_makes_room() {
    let scene = Scene::new("");
    let file = |user, number| ask(&scene, user, &review(number, "Fine.", 0, ""));
    let ids: Vec<String> = (1..=100).map(|number| id(file("agent", number))).collect();
    refused(file("agent", 101), "agent has 100 open requests");
    assert_eq!(id(file("agent", 1)), ids[0]);
    assert_eq!(file("dev", 101).status, 200);

    let answer = |verb: &str| scene.broker.api("dev", &format!("requests/{}/{verb}", ids[0]), &json!({})).status;
    // An approved request is open until it is carried out.
    assert_eq!([answer("approve"), file("agent", 101).status], [200, 403]);
    assert_eq!([answer("deny"), file("agent", 101).status, file("agent", 102).status], [200, 200, 403]);
}

#[test]
fn a_push_past_the_open_requests_is_refused_before_its_pack_is_read() {
    let scene = Scene::new("");
    (1..=100).for_each(|number| drop(id(ask(&scene, "agent", &review(number, "Fine.", 0, "")))));
    let mut filing = push(&scene, "more.txt", "More\n");
    filing["pack"] = "not base64".into();
    refused(ask(&scene, "agent", &filing), "100 open requests");
}

#[test]
fn a_branch_of_250_bytes_is_pushed_and_a_longer_name_is_refused() {
    let scene = Scene::new("");
    let mut filing = push(&scene, "more.txt", "More\n");
    for longest in ["a".repeat(250), "é".repeat(125)] {
        filing["action"]["act"]["branch"] = json!(longest);
        let approve = format!("requests/{}/approve", id(ask(&scene, "dev", &filing)));
        assert_eq!(scene.broker.api("dev", &approve, &json!({})).json()["standing"]["state"], "done");
        assert_eq!(filing["action"]["act"]["commit"], scene.forge.git(&scene.project, &["rev-parse", &longest]));

        let longer = longest + "a";
        filing["action"]["act"]["branch"] = json!(longer);
        refused(ask(&scene, "dev", &filing), "branch or tag name");
        refused(ask(&scene, "dev", &json!({"action": scene.run("build", "ci", &longer)})), "branch or tag name");
    }
}

#[test]
fn a_text_has_at_most_65_000_characters_wherever_it_goes() {
    let scene = Scene::new("");
    let pushing = push(&scene, "more.txt", "More\n");
    let filings = |characters: usize| {
        let (text, mut pull) = ("价".repeat(characters), pushing.clone());
        pull["action"]["act"]["pull_request"] = json!({"base": "main", "title": "More", "body": text, "draft": false});
        [review(1, &text, 0, ""), review(1, "Fine.", 1, &text), pull]
    };
    filings(65_000).iter().for_each(|filing| assert_eq!(ask(&scene, "agent", filing).status, 200));
    filings(65_001).iter().for_each(|filing| refused(ask(&scene, "agent", filing), "longer than 65,000 characters"));
}

#[test]
fn a_review_has_at_most_1_000_comments() {
    let scene = Scene::new("");
    let file = |comments| ask(&scene, "agent", &review(1, "Fine.", comments, "Why?"));
    assert_eq!(file(1_000).json()["plan"].as_str().unwrap().matches("On calc.py:1").count(), 1_000);
    refused(file(1_001), "more than 1,000 comments");
}

#[test]
fn a_review_too_large_to_be_shown_is_refused() {
    let scene = Scene::new("");
    let file = |comments| ask(&scene, "agent", &review(1, "Fine.", comments, &"x".repeat(65_000)));
    assert_eq!(file(32).status, 200);
    refused(file(33), "larger than 2 MiB");
}

#[test]
fn a_diff_past_4_mib_is_cut_with_a_mark() {
    for (lines, is_cut) in [(4_000, false), (4_200, true)] {
        let scene = Scene::new("");
        let half = format!("{}\n", "x".repeat(1_022)).repeat(lines / 2);
        // Git shows no lines of a file over 4 MiB, so it takes two.
        scene.project.write("one.txt", &half);
        let both = push(&scene, "two.txt", &half);
        let path = format!("requests/{}", id(ask(&scene, "agent", &both)));
        let request = scene.broker.api("dev", &path, &Value::Null).json();
        let changes = request["changes"].as_str().unwrap();
        assert_eq!(changes.contains("[CUT at 4 MiB"), is_cut);
        assert!((4_000_000..(4 << 20) + 1_000).contains(&changes.len()), "{}", changes.len());
    }
}

#[test]
fn the_broker_itself_refuses_a_pack_over_100_mib() {
    let scene = Scene::new("");
    let action = push(&scene, "more.txt", "More\n")["action"].take();
    // Not through `json!`, which is slow at this size in a debug build.
    let body = format!(r#"{{"action":{action},"pack":"{}"}}"#, "AAAA".repeat((100 << 20) / 3 + 2));
    let login = format!("Authorization: Bearer {}", scene.broker.token("agent"));
    let url = format!("{}/v1/requests", scene.broker.url);
    refused(http("POST", &url, &[&login, "Content-Type: application/json"], &body), "larger than 100 MiB");
}
