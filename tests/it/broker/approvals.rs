//! Only a person's fresh approval of those very arguments moves the broker, and only once.

use serde_json::{Value, json};

use super::harness::{Broker, WRITE_TOKEN, launch, serving};
use super::stand_in::StandIn;
use crate::gitea::Answer;
use crate::project::Project;
use crate::script::assert_has;

pub const TARGETS: &str = "branches = ['*']\n\
    targets.ci = { stage = 'build', workflow = 'ci.yml' }\n\
    targets.preview = { stage = 'staging', workflow = 'deploy.yml', inputs = { to = '{ref}' } }\n\
    targets.live = { stage = 'production', workflow = 'deploy.yml', inputs = { to = 'production' } }\n";

pub struct Scene {
    pub project: Project,
    pub forge: StandIn,
    pub broker: Broker,
}

impl Scene {
    /// `top` opens the broker's settings.
    pub fn new(top: &str) -> Self {
        let project = Project::calculator();
        let forge = StandIn::start(&project);
        let broker = Broker::start(&(top.to_owned() + &serving("github", &forge.url, TARGETS)));
        Self { project, forge, broker }
    }

    pub fn run(&self, stage: &str, target: &str, reference: &str) -> Value {
        let commit = self.forge.git(&self.project, &["rev-parse", "main"]);
        let act = json!({"kind": "run", "stage": stage, "target": target, "ref": reference, "commit": commit});
        json!({"repository": "acme/calc", "act": act})
    }

    pub fn file(&self, user: &str, action: &Value) -> String {
        self.broker.api(user, "requests", &json!({"action": action})).json()["id"].as_str().unwrap().into()
    }

    /// What the agent sends to have an approved build started.
    fn approved(&self) -> Value {
        let action = self.run("build", "ci", "main");
        let id = self.file("agent", &action);
        let request = self.broker.person("dev", &["approve", &id, "--yes"]).exits(0).result();
        json!({"action": action, "approval": request["standing"]["approval"]})
    }

    fn perform(&self, redemption: &Value) -> Answer {
        self.broker.api("agent", "perform", redemption)
    }
}

#[track_caller]
pub fn refused(answer: Answer, why: &str) {
    assert!((400..500).contains(&answer.status) && answer.body.contains(why), "expected {why:?}: {answer:?}");
}

#[test]
fn an_approval_works_once_among_many_tries_and_after_a_restart() {
    let mut scene = Scene::new("");
    let redemption = scene.approved();
    let statuses: Vec<u16> = std::thread::scope(|scope| {
        let tries: Vec<_> = (0..16).map(|_| scope.spawn(|| scene.perform(&redemption).status)).collect();
        tries.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(statuses.iter().filter(|status| **status == 200).count(), 1, "{statuses:?}");
    let unused = scene.approved();
    scene.broker.restart();
    refused(scene.perform(&redemption), "has been used");
    refused(scene.perform(&unused), "not signed by this broker since it started");
    let sent = scene.forge.sent();
    assert_eq!(sent.len(), 1);
    assert_eq!(sent[0].authorization, format!("Bearer {WRITE_TOKEN}"));
}

#[test]
fn an_altered_or_self_made_approval_is_refused() {
    let scene = Scene::new("");
    let good = scene.approved();
    let waiting = scene.file("agent", &scene.run("staging", "preview", "main"));
    for (pointer, value, why) in [
        ("/action/act/ref", json!("other"), "for other arguments"),
        ("/action/act/commit", json!("0".repeat(40)), "for other arguments"),
        ("/action", scene.run("staging", "preview", "main"), "for other arguments"),
        ("/action", scene.run("production", "live", "main"), "out of an agent's reach"),
        ("/approval/expires", json!(u32::MAX), "not signed"),
        ("/approval/approver", json!("lead"), "not signed"),
        ("/approval/request", json!(waiting), "not signed"),
        ("/approval/digest", json!("0".repeat(64)), "not signed"),
        ("/approval/signature", json!("0".repeat(64)), "not signed"),
        ("/approval/signature", json!(""), "not signed"),
    ] {
        let mut altered = good.clone();
        *altered.pointer_mut(pointer).unwrap() = value;
        refused(scene.perform(&altered), why);
    }
    refused(scene.broker.api("agent", &format!("requests/{waiting}/approve"), &json!({})), "can only ask");
    refused(scene.broker.api("lead", "perform", &good), "another requester");
    assert!(scene.forge.sent().is_empty());
    assert_eq!(scene.perform(&good).status, 200);
}

#[test]
fn an_approval_lapses_with_time_a_denial_its_approver_or_its_branch() {
    let brief = Scene::new("approval_seconds = 2\n");
    let action = brief.run("build", "ci", "main");
    let approve = format!("requests/{}/approve", brief.file("agent", &action));
    let approval = brief.broker.api("dev", &approve, &json!({})).json()["standing"]["approval"].take();
    std::thread::sleep(std::time::Duration::from_millis(2_100));
    refused(brief.perform(&json!({"action": action, "approval": approval})), "has expired");

    let scene = Scene::new("");
    let denied = scene.approved();
    scene.broker.person("lead", &["deny", denied["approval"]["request"].as_str().unwrap()]).exits(0);
    refused(scene.perform(&denied), "withdrawn");
    let overtaken = scene.approved();
    scene.project.git(&["commit", "-qm", "More", "--allow-empty"]);
    scene.project.git(&["push", "-q", "origin", "main"]);
    refused(scene.perform(&overtaken), "main is no longer at");
    let orphaned = scene.approved();
    scene.broker.operator(&["user", "remove", "dev"]).exits(0);
    refused(scene.perform(&orphaned), "has been removed");
    assert!(brief.forge.sent().is_empty() && scene.forge.sent().is_empty());
}

#[test]
fn production_needs_a_person_to_ask_and_another_approver() {
    let scene = Scene::new("");
    let Scene { broker, forge, project } = &scene;
    forge.git(project, &["branch", "production", "main"]);
    for (action, why) in [
        (scene.run("production", "live", "main"), "out of an agent's reach"),
        (scene.run("staging", "live", "main"), "no staging target"),
        (scene.run("staging", "preview", "production"), "out of an agent's reach"),
    ] {
        refused(broker.api("agent", "requests", &json!({"action": action})), why);
    }
    let offer = broker.api("agent", "offer?repository=acme/calc", &Value::Null).json();
    assert_eq!(offer["targets"], json!({"ci": "build", "preview": "staging"}));
    let elsewhere = broker.person("lead", &["deploy", "acme/calc", "live", "--ref", "production"]).exits(1);
    assert_has(&elsewhere.err, &["live does not take production"]);

    let request = broker.person("lead", &["deploy", "acme/calc", "live"]).exits(0).result();
    let approve = |user| broker.person(user, &["approve", request["id"].as_str().unwrap(), "--yes"]);
    assert_has(&approve("lead").exits(1).err, &["their own request"]);
    assert_has(&approve("dev").exits(1).err, &["needs the approver role"]);
    assert!(forge.sent().is_empty());
    let approved = approve("ops").exits(0);
    assert_has(&approved.err, &["Deploy to PRODUCTION: main", "Input: to = production"]);
    assert_eq!(approved.result()["standing"]["state"], "done");
    assert_has(&approve("ops").exits(1).err, &["waits for no answer"]);
    let bodies: Vec<Value> = forge.sent().into_iter().map(|sent| sent.body).collect();
    assert_eq!(bodies, [json!({"ref": "main", "inputs": {"to": "production"}})]);
}

#[test]
fn only_listed_repositories_branches_and_users_are_served() {
    let project = Project::calculator();
    let forge = StandIn::start(&project);
    let broker =
        Broker::start(&serving("gitea", &forge.url, "branches = ['capstan/*', 'm*']\nusers = ['agent', 'Dev']"));
    let commit = forge.git(&project, &["rev-parse", "main"]);
    for (user, repository, branch, why) in [
        ("agent", "acme/other", "capstan/x", "does not serve"),
        ("lead", "acme/calc", "capstan/x", "does not serve"),
        ("agent", "acme/calc", "release", "does not push to release"),
        ("dev", "acme/calc", "main", "never pushes to the default branch"),
        ("agent", "acme/calc", "capstan/../main", "not a plain branch"),
        ("agent", "acme/calc", "capstan/$(id)", "not a plain branch"),
        ("agent", "acme/calc", "capstan/x", "did not arrive whole"),
    ] {
        let action = json!({"repository": repository, "act": {"kind": "push", "branch": branch, "commit": commit}});
        refused(broker.api(user, "requests", &json!({"action": action})), why);
    }
}

#[test]
fn unsafe_settings_stop_the_broker_from_starting() {
    let same = "targets.a = { stage = 'staging', workflow = 'd.yml' }\ntargets.b = { stage = 'production', workflow = 'd.yml' }";
    let blind = "targets.a = { stage = 'build', service = 'jenkins', job = 'calc' }\n\
                 [services.jenkins]\nurl = 'http://127.0.0.1:1'\nuser = 'bot'\ntoken_env = 'WRITE_TOKEN'";
    let with = |more| serving("gitea", "http://127.0.0.1:1", more);
    for (settings, token, why) in [
        (String::new(), WRITE_TOKEN, "lists no repository"),
        (with(""), "", "WRITE_TOKEN is empty"),
        (with("branch = ['x']"), WRITE_TOKEN, "unknown key `branch`"),
        (with(same), WRITE_TOKEN, "just what a production target starts"),
        (with(blind), WRITE_TOKEN, "neither {ref} nor {commit}"),
        (format!("approval_seconds = 86400\n{}", with("")), WRITE_TOKEN, "approval_seconds"),
    ] {
        let (mut child, said) = launch(&Project::plain(&[("broker.toml", &settings)]), "127.0.0.1:0", token);
        let _ = child.kill();
        child.wait().unwrap();
        assert_has(&said.unwrap_err(), &[why]);
    }
}

#[test]
fn the_audit_tells_who_did_what_and_shows_an_edit() {
    let scene = Scene::new("");
    let redemption = scene.approved();
    assert_eq!([scene.perform(&redemption).status, scene.perform(&redemption).status], [200, 403]);
    let broker = &scene.broker;
    assert_eq!(broker.events(), ["agent requested", "dev approved", "agent acting", "agent done", "agent refused"]);
    assert_eq!(broker.operator(&["audit", "--verify", "--json"]).exits(0).result()["intact"], true);
    for secret in [WRITE_TOKEN, broker.token("dev"), broker.token("agent")] {
        assert_eq!(super::counterparts::files_with(&broker.machine, secret), "");
    }
    let edit = "import sqlite3\nwith sqlite3.connect('journal.db') as db:\n    \
                db.execute('''UPDATE events SET body = replace(body, '\"dev\"', '\"ops\"')''')";
    assert!(broker.machine.program("python3").args(["-c", edit]).status().unwrap().success());
    assert_has(&broker.operator(&["audit", "--verify"]).exits(1).err, &["was edited"]);
}
