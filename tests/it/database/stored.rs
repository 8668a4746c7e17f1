//! State that earlier versions wrote must still open. `scripts/stored_state.py` made each archive in `tests/stored`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use capstan_testkit::{ScriptedModel, Turn};
use serde_json::{Value, json};

use crate::gitea::http;
use crate::project::{BUGGY, Project, Ran, done, edit, fix};
use crate::script::{assert_has, bash, heard};
use crate::team::harness::{Member, Team};

/// An unpacked archive.
pub struct Stored {
    pub project: Project,
    /// The names of its tasks, its tokens, and what its own version printed.
    record: Value,
}

/// Killed when dropped.
struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn every_format() -> Vec<Stored> {
    let archives = fs::read_dir(source("tests/stored")).unwrap();
    let all: Vec<_> = archives.map(|archive| Stored::unpack(&archive.unwrap().path())).collect();
    assert!(!all.is_empty());
    all
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

impl Stored {
    fn unpack(archive: &Path) -> Self {
        let folder = tempfile::tempdir().unwrap();
        assert!(Command::new("tar").arg("-xozf").arg(archive).arg("-C").arg(folder.path()).status().unwrap().success());
        let record = serde_json::from_slice(&fs::read(folder.path().join("record.json")).unwrap()).unwrap();
        Self { project: Project { root: folder.path().join("shop"), home: folder.path().join("home"), folder }, record }
    }

    /// Journals name their folders under a keyed hash, so the copy is mounted where the original was made.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.project.program("bwrap");
        command.args(["--die-with-parent", "--dev-bind", "/", "/", "--bind"]).arg(self.project.folder.path());
        command.args(["/srv", "--ro-bind", env!("CARGO_BIN_EXE_capstan"), "/srv/capstan", "--chdir", "/srv/shop"]);
        for (name, value) in [("HOME", "/srv/home"), ("CAPSTAN_HOME", "/srv/home/state"), ("FORGE_TOKEN", "none")] {
            command.args(["--setenv", name, value]);
        }
        command.arg("/srv/capstan").args(arguments);
        command
    }

    fn capstan(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    fn task(&self, kind: &str) -> &str {
        text(&self.record["tasks"][kind])
    }

    fn file(&self, path: &str) -> String {
        fs::read_to_string(self.project.folder.path().join(path)).unwrap()
    }

    /// Also returns what the model was last sent.
    fn drive(&self, arguments: &[&str], turns: Vec<Turn>) -> (Ran, String) {
        let model = ScriptedModel::start([turns, vec![done()]].concat());
        (self.capstan(&[arguments, &["--json", "--base-url", &model.url()]].concat()), heard(&model))
    }

    fn serve(&self, model: &ScriptedModel) -> (Team, Member) {
        let serve = ["serve", "--repo=shop=/srv/shop", "--model=compatible/scripted", "--base-url", &model.url()];
        let team = Team::spawn(&mut self.command(&serve));
        let member = Member { url: team.url.clone(), token: text(&self.record["team"]["token"]).into() };
        (team, member)
    }

    #[track_caller]
    fn assert_diffs(&self) {
        for (task, patch) in self.record["diffs"].as_object().unwrap() {
            assert_eq!(self.capstan(&["diff", task]).exits(0).out, text(patch));
        }
    }

    #[track_caller]
    fn assert_chain(&self) {
        self.capstan(&["audit", "verify", "--head", text(&self.record["head"])]).exits(0);
    }
}

#[test]
fn looking_shows_what_its_own_version_showed() {
    for stored in every_format() {
        for look in stored.record["looks"].as_array().unwrap() {
            let arguments: Vec<_> = look["arguments"].as_array().unwrap().iter().map(text).chain(["--json"]).collect();
            let (then, now) = (look["lines"].as_array().unwrap(), stored.capstan(&arguments).exits(0).lines());
            assert_eq!(now.len(), then.len(), "{arguments:?}");
            for (then, now) in then.iter().zip(now) {
                for (field, value) in then.as_object().unwrap() {
                    assert_eq!(&now[field], value, "{field} of {arguments:?}");
                }
            }
        }
        stored.assert_diffs();
        stored.assert_chain();
    }
}

#[test]
fn tasks_go_on_to_the_end_with_their_history() {
    let cases: [(&str, &[&str], _, &str); 5] = [
        ("approval", &["approve"], vec![fix()], "fix the failing test"),
        ("crashed", &["resume"], vec![fix()], "crashed.txt"),
        ("question", &["resume", "Plus."], vec![fix()], "Plus."),
        ("failed", &["resume", "Add them."], vec![edit("calc.py", "a & b", "a + b")], "AssertionError"),
        ("compacted", &["resume", "Look again."], vec![], "Keep the prices sorted."),
    ];
    for stored in every_format() {
        for (kind, words, turns, remembered) in cases.clone() {
            let (ran, heard) = stored.drive(&[&[words[0], stored.task(kind)], &words[1..]].concat(), turns);
            ran.ends("verified");
            assert_has(&heard, &[remembered]);
        }
        for (kind, file) in [("approval", "approved.txt"), ("crashed", "crashed.txt")] {
            assert_eq!(stored.file(&format!("home/state/tasks/{}/work/{file}", stored.task(kind))), "once\n");
        }
        let calls = stored.capstan(&["audit", stored.task("crashed"), "--json"]).lines();
        assert_eq!(calls[0]["failure"], "unknown_outcome");
        stored.assert_chain();
    }
}

#[test]
fn snapshots_undo_and_merge() {
    for stored in every_format() {
        stored.capstan(&["undo", stored.task("in_place")]).exits(0);
        assert_eq!(stored.file("notes/todo.txt"), "buy milk\n");

        stored.capstan(&["undo", stored.task("verified")]).exits(0);
        stored.capstan(&["merge", stored.task("verified")]).exits(0);
        assert_eq!([stored.file("shop/NOTE.md"), stored.file("shop/calc.py")], ["备注\r\n", BUGGY]);

        stored.capstan(&["merge", stored.task("parent"), "--commit"]).exits(0);
        assert_has(&stored.project.git(&["show", "HEAD:calc.py"]), &["a + b"]);
        stored.capstan(&["discard", stored.task("parent")]).exits(0);
        assert_eq!(stored.project.git(&["branch", "--list", &format!("capstan/{}", stored.task("parent"))]), "");
    }
}

#[test]
fn trust_and_always_answers_hold() {
    for stored in every_format() {
        let turns = ["mkdir trusted", "echo > always", "echo > never"].map(bash).into();
        let (ran, _) = stored.drive(&["run", "tidy up", "--model=compatible/scripted"], turns);
        assert_has(&ran.ends("approval").result()["question"].to_string(), &["echo > never"]);
    }
}

#[test]
fn a_backup_restores() {
    for stored in every_format() {
        fs::remove_dir_all(stored.project.state()).unwrap();
        stored.capstan(&["restore", "/srv/backup"]).exits(0);
        stored.assert_diffs();
        stored.drive(&["approve", stored.task("approval")], vec![fix()]).0.ends("verified");
    }
}

#[test]
fn a_team_keeps_its_tokens_tasks_and_answers() {
    for stored in every_format() {
        let model = ScriptedModel::start(vec![fix(), done(), bash("echo > theirs"), bash("echo > other")]);
        let ((_team, dev), task) = (stored.serve(&model), text(&stored.record["team"]["task"]));
        Member { token: text(&stored.record["team"]["revoked"]).into(), ..dev.clone() }.get("me").is(401);
        assert_eq!([&dev.items("tasks")[0]["task"], &dev.items("approvals")[0]["task"]], [task, task]);
        dev.act(task, "approve").json();
        assert_eq!(dev.ends(task, "verified")["changed"], json!(["calc.py", "theirs", "waiting"]));

        let next = dev.start("tidy up", json!({"repo": "shop"}));
        assert_has(&dev.ends(&next, "approval")["question"].to_string(), &["echo > other"]);
    }
}

#[test]
fn a_user_stays_signed_in_to_an_mcp_server() {
    for stored in every_format() {
        let mut desk = stored.project.program("python3");
        desk.arg(source("crates/mcp/tests/it/server.py")).arg(&stored.project.home).args(["http", "oauth"]);
        let mut desk = Daemon(desk.stdout(Stdio::piped()).spawn().unwrap());
        let port = BufReader::new(desk.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        // It counts its tokens, and had given out one.
        let (base, old) = (format!("http://127.0.0.1:{port}"), text(&stored.record["sign_in"]));
        http("POST", &format!("{base}/token"), &["Authorization: Basic x"], "grant_type=authorization_code").json();
        // Its old port may be taken, so the sign-in moves to the new one.
        let digest = |text: &str| capstan_text::digest(text.as_bytes());
        let file = |url: &str| format!("home/state/users/{}/mcp/tokens/{}.json", digest("dev"), digest(url));
        let moved = stored.file(&file(old)).replace(old.trim_end_matches("/mcp"), &base);
        fs::write(stored.project.folder.path().join(file(&format!("{base}/mcp"))), moved).unwrap();
        stored.project.settings(&format!("[mcp_servers.desk]\nurl = '{base}/mcp'\n"));

        let model = ScriptedModel::start(vec![done()]);
        let (_team, dev) = stored.serve(&model);
        let health = dev.items("repos/shop/mcp").into_iter().find(|health| health["server"] == "desk").unwrap();
        assert_eq!(health["state"], "ready", "{health}");
    }
}

#[test]
fn a_broker_keeps_its_people_requests_and_chain() {
    for stored in every_format() {
        let kept = |name: &str| text(&stored.record["broker"][name]);
        let mut broker = stored.command(&["broker", "--listen", "127.0.0.1:0"]);
        let mut broker = Daemon(broker.stderr(Stdio::piped()).spawn().unwrap());
        let line = BufReader::new(broker.0.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let url = format!("{}/v1/requests/{}", line.rsplit(' ').next().unwrap(), kept("request"));
        let request = http("GET", &url, &[&format!("Authorization: Bearer {}", kept("token"))], "").json();
        assert_eq!(request["standing"], json!({"state": "denied", "by": "developer", "why": "Not today."}));
        stored.capstan(&["broker", "audit", "--verify", "--head", kept("head")]).exits(0);
    }
}
