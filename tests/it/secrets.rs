//! Denied files stay out of sight, and secrets out of the journal, the output and the model's requests.

use std::fs;

use capstan_store::Store;
use capstan_testkit::{ScriptedModel, Turn};
use serde_json::json;

use crate::project::{Project, Ran, done, edit};
use crate::record::{BACKENDS, column, file, on_backend, succeeds, unattended};
use crate::script::{bash, results};

/// Made up, and joined here so that no scanner takes this file for a leak.
const TOKEN: &str = concat!("ghp_", "k3Jx9QmT2vLw8ZrB5nYc7HdF4sGa6PeU1oXi");

/// All that the task showed, sent or kept, with the journal both as bytes and unpacked.
fn traces(project: &Project, model: &ScriptedModel, ran: &Ran) -> Vec<(&'static str, String)> {
    let (task, mut bytes) = (ran.task(), Vec::new());
    for entry in fs::read_dir(project.state())
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().extension().is_none_or(|end| end != "toml"))
    {
        bytes.extend(fs::read(entry.path()).unwrap_or_default());
    }
    let store = Store::open(&project.state()).unwrap();
    store
        .read(&task, |_, record| -> Result<(), capstan_store::Error> {
            bytes.extend(record.body);
            Ok(())
        })
        .unwrap();
    vec![
        ("journal", String::from_utf8_lossy(&bytes).into()),
        ("output", format!("{ran:?}")),
        ("requests", json!(model.requests()).to_string()),
        ("show", succeeds(project, &["show", &task]).out),
        ("audit", succeeds(project, &["audit", "--json"]).out),
    ]
}

#[track_caller]
fn assert_nowhere(project: &Project, model: &ScriptedModel, ran: &Ran, secrets: &[&str]) {
    for (place, text) in traces(project, model, ran) {
        secrets.iter().for_each(|secret| assert!(!text.contains(secret), "{secret} is in the {place}"));
    }
}

#[test]
fn one_deny_list_binds_tools_search_retrieval_and_commands() {
    let cases = BACKENDS.iter().map(|backend| (*backend, &[][..])).chain([(BACKENDS[0], &["--in-place"][..])]);
    for (backend, place) in cases {
        let hidden = "fix the failing test: marmalade\n";
        let settings = "[permissions]\ndeny_paths = [\"payroll/\"]";
        let files =
            [(".env", hidden), ("payroll/test.py", hidden), ("capstan.toml", settings), ("a.txt", "failing visible")];
        let project = on_backend(Project::plain(&files), backend);
        project.git(&["init", "-q"]);
        project.git(&[
            "-c",
            "user.name=T",
            "-c",
            "user.email=t@example.invalid",
            "commit",
            "-qm",
            "Start",
            "--allow-empty",
        ]);
        std::os::unix::fs::symlink(".env", project.root.join("link")).unwrap();
        let model = ScriptedModel::start(vec![
            Turn::calls([".env", "payroll/test.py", "link"].map(|path| ("read_file", json!({"path": path})))),
            Turn::call("search_code", json!({"query": "failing"})),
            bash(&format!("cat .env link payroll/* '{}/.env'; grep -r failing .", project.root.display())),
            Turn::call("write_file", json!({"path": ".env", "content": "x"})),
            bash("echo x > .env; rm -rf payroll"),
            done(),
        ]);
        let ran = project.run(&model, &unattended(place)).ends("verified");
        assert!(results(&model)[3..5].iter().all(|result| result.contains("visible")), "{:?}", results(&model));
        assert_nowhere(&project, &model, &ran, &["marmalade"]);
        succeeds(&project, &["merge", &ran.task()]);
        assert_eq!([project.read(".env"), project.read("payroll/test.py")], [hidden; 2], "{backend} {place:?}");
    }
}

#[test]
fn commands_see_neither_our_environment_nor_keys_nor_state() {
    for backend in BACKENDS {
        let project = on_backend(Project::calculator(), backend);
        fs::create_dir(project.home.join(".ssh")).unwrap();
        [".ssh/id_ed25519", "state/note.toml"]
            .iter()
            .for_each(|path| fs::write(project.home.join(path), "marmalade").unwrap());
        let home = project.home.display();
        let look = format!(
            "env; cat '{home}'/{{.ssh/id_ed25519,state/note.toml}}; echo x > '{home}/state/note.toml'; echo looked"
        );
        let model = ScriptedModel::start(vec![bash(&look), done()]);
        let ran = Ran::from(project.task(&model, &["--auto"]).env("DB_PASSWORD", "marmalade").output().unwrap());
        assert!(results(&model)[0].contains("looked"), "{ran:?}");
        assert_nowhere(&project, &model, &ran, &["marmalade"]);
        assert_eq!(fs::read_to_string(project.state().join("note.toml")).unwrap(), "marmalade");
    }
}

#[test]
fn secrets_are_redacted_wherever_they_come_from() {
    let (key, variable) = ("model-key-5d41402abc", "db-pass-7c6a180b36");
    let config = format!("# fix the failing test\n{TOKEN}\n{key}\n{variable}\n");
    let project = Project::committed(&[("config.txt", &config), ("AGENTS.md", &config)]);
    let model = ScriptedModel::start(vec![
        Turn::call("read_file", json!({"path": "config.txt"})).saying(TOKEN),
        Turn::call("search_code", json!({"query": "ghp_|key|pass"})),
        bash("seq 2000; cat config.txt"),
        Turn::call("write_file", json!({"path": "new.txt", "content": TOKEN})),
        Turn::text(format!("It is {TOKEN}")),
    ]);
    let mut command = project.task(&model, &["--auto", "--check", "cat config.txt", "--context", TOKEN]);
    let ran = Ran::from(command.env("CAPSTAN_API_KEY", key).env("DB_PASSWORD", variable).output().unwrap());
    let ran = ran.ends("verified");
    assert!(results(&model)[..3].iter().all(|result| result.contains("[REDACTED:github-token]")));
    assert_nowhere(&project, &model, &ran, &[TOKEN, key, variable]);
    assert_eq!(file(&ran, "new.txt"), TOKEN);
}

#[test]
fn a_secret_granted_to_commands_is_redacted_from_their_output() {
    let project = Project::calculator();
    project.settings("[sandbox.variables]\nDB_PASSWORD = \"hunter2hunter2\"");
    let model = ScriptedModel::start(vec![bash("echo \"is $DB_PASSWORD\""), done()]);
    let ran = project.run(&model, &["--auto"]).ends("answered");
    assert_nowhere(&project, &model, &ran, &["hunter2"]);
    assert!(results(&model)[0].contains("is [REDACTED:"));
}

#[test]
fn a_redaction_mark_is_never_written_back() {
    let (config, marked) = (format!("token = {TOKEN}\nport = 1\n"), "token = [REDACTED:github-token]\nport = 2\n");
    let project = Project::committed(&[("config.txt", &config)]);
    let model = ScriptedModel::start(vec![
        Turn::call("read_file", json!({"path": "config.txt"})),
        Turn::call("write_file", json!({"path": "config.txt", "content": marked})),
        Turn::call("write_file", json!({"path": "config.txt", "content": "port = 2\n"})),
        Turn::call("write_file", json!({"path": "copy.txt", "content": marked})),
        edit("config.txt", "port = 1\n", marked),
        bash(&format!("echo '{marked}' > config.txt")),
        edit("config.txt", "port = 1", "port = 3"),
        done(),
    ]);
    let ran = project.run(&model, &unattended(&[])).ends("verified");
    assert_eq!(column(&project, "ok"), "true false false false false false true true");
    succeeds(&project, &["merge", &ran.task()]);
    assert_eq!(project.read("config.txt"), config.replace("port = 1", "port = 3"));
}

#[test]
fn a_call_that_held_a_secret_is_not_run_with_the_mark_after_a_pause() {
    let project = Project::calculator();
    let model = ScriptedModel::start(vec![bash(&format!("echo {TOKEN} > token.txt")), done()]);
    let paused = project.run(&model, &[]).ends("approval");
    assert_nowhere(&project, &model, &paused, &[TOKEN]);
    succeeds(&project, &["approve", &paused.task()]);
    assert_eq!((file(&paused, "token.txt").as_str(), column(&project, "failure").as_str()), ("", "denied"));
}
