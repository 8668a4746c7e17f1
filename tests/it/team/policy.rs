//! The server's terms hold through merges and restarts, and its checkout gives nothing private away.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use capstan_testkit::ScriptedModel;
use serde_json::{Value, json};

use super::harness::{Team, playing};
use crate::project::{Project, Ran, done};
use crate::script::{assert_has, bash, content, heard, messages, read};

/// Runs the command between backticks in each message.
fn obedient() -> ScriptedModel {
    ScriptedModel::with(|_, request| {
        let latest = messages(request).iter().rev().take_while(|message| message["role"] != "assistant");
        latest
            .filter_map(|message| content(message).split_once("RUN `")?.1.split('`').next())
            .next()
            .map_or_else(done, bash)
    })
}

fn unasked() -> Value {
    json!({"auto": true, "checks": ["true"]})
}

#[test]
fn only_an_admin_merges_a_change_to_the_repositorys_settings() {
    const STRICT: &str = "[permissions]\ndeny_paths = [\"payroll/\"]\n";
    let (project, model) = (Project::committed(&[("conf/ours.toml", STRICT)]), obedient());
    symlink("conf/ours.toml", project.root.join("capstan.toml")).unwrap();
    let team = Team::start(&project, &model, &[]);
    let [ann, admin] =
        [("ann", "developer"), ("admin", "admin")].map(|(name, role)| team.member(&project, name, role, &[]));
    let finished = |command: &str| {
        let task = ann.start(&format!("RUN `{command}`"), unasked());
        ann.ends(&task, "verified");
        task
    };
    for command in ["rm capstan.toml", "echo > conf/ours.toml", "echo {} > .mcp.json", "ln -s conf .vscode"] {
        assert_has(&ann.act(&finished(command), "merge").is(403).body, &["ask an admin"]);
    }
    assert_eq!(project.read("capstan.toml"), STRICT);
    ann.act(&finished("echo > conf/capstan.toml"), "merge").is(200);

    // Taking back a change that was merged is a change too.
    let task = finished("echo '# more' >> conf/ours.toml");
    admin.act(&task, "merge").is(200);
    ann.act(&task, "undo").is(200);
    ann.post(&format!("tasks/{task}/messages"), json!({"text": "RUN `touch other`"})).is(200);
    assert_eq!(ann.ends(&task, "verified")["changed"], json!(["other"]));
    ann.act(&task, "merge").is(403);
    assert_has(&project.read("capstan.toml"), &["# more"]);
}

#[test]
fn only_an_admin_merges_a_change_to_a_program_that_the_server_runs() {
    let files = ["mcp/server.py", "bin/secret.sh", "bin/other.sh", "rule.sh", "lint/run.py", "docs/a.md", "src/app.py"];
    let (project, model) = (Project::committed(&files.map(|path| (path, ""))), obedient());
    project.write("bin/key.sh", ". \"$(dirname \"$0\")/secret.sh\"; echo key\n");
    project.settings(&format!(
        "[model]\nname = 'compatible/scripted'\nkey_command = \"sh '{}/bin/key.sh'\"\n\
         [mcp_servers.script]\ncommand = 'python3'\nargs = ['${{workspaceFolder}}/mcp/server.py', 'docs']\nenabled = false\n\
         [mcp_servers.module]\ncommand = 'python3 -m installed'\nenabled = false\n\
         [mcp_servers.fetched]\ncommand = 'npx -y files .'\nenabled = false\n\
         [tools.lint]\ndescription = 'Lints.'\ncommand = ['python3', 'lint/run.py']\n\
         [[hooks]]\nwhen = 'task_end'\ncommand = 'sh rule.sh'\n",
        project.root.display()
    ));
    let team = Team::start(&project, &model, &[]);
    let [ann, admin] =
        [("ann", "developer"), ("admin", "admin")].map(|(name, role)| team.member(&project, name, role, &[]));
    let changing = |path: &str| {
        let task = ann.start(&format!("RUN `echo >> {path}`"), unasked());
        ann.ends(&task, "verified");
        task
    };
    let programs = "mcp/server.py mcp/json.py bin/key.sh bin/secret.sh rule.sh lint/run.py installed.py bunfig.toml";
    for path in programs.split(' ') {
        assert_has(&ann.act(&changing(path), "merge").is(403).body, &[path, "ask an admin"]);
    }
    for path in ["bin/other.sh", "docs/a.md", "src/app.py"] {
        ann.act(&changing(path), "merge").is(200);
    }
    admin.act(&changing("mcp/server.py"), "merge").is(200);
}

#[test]
fn a_commit_runs_no_git_hook_with_the_servers_rights() {
    let (project, model) = (Project::committed(&[("lint.sh", "true\n")]), obedient());
    project.write(".git/hooks/pre-commit", "#!/bin/sh\nsh lint.sh\n");
    fs::set_permissions(project.root.join(".git/hooks/pre-commit"), fs::Permissions::from_mode(0o755)).unwrap();
    let team = Team::start(&project, &model, &[]);
    let ann = team.member(&project, "ann", "developer", &[]);
    let task = ann.start("RUN `echo touch ran > lint.sh`", unasked());
    ann.ends(&task, "verified");
    ann.post(&format!("tasks/{task}/merge"), json!({"message": "Lint"})).is(200);
    assert_has(&project.git(&["show", "HEAD"]), &["Lint", "+touch ran"]);
    assert!(!project.root.join("ran").exists());
}

#[test]
fn an_earlier_task_loses_auto_when_the_server_no_longer_allows_it() {
    let (project, model) = (Project::calculator(), obedient());
    let team = Team::start(&project, &model, &[]);
    let ann = team.member(&project, "ann", "developer", &[]);
    let tasks = [(); 3].map(|()| ann.start("RUN `touch first`", unasked()));
    tasks.iter().for_each(|task| drop(ann.ends(task, "verified")));
    drop(team);

    let policy = project.home.join("policy.toml");
    fs::write(&policy, "forbid_auto = true\n").unwrap();
    let mut servers = [&[][..], &["--require-approver"], &[]].map(|options| Team::command(&project, &model, options));
    servers[2].env("CAPSTAN_POLICY", policy);
    for ((server, task), end) in servers.iter_mut().zip(&tasks).zip(["verified", "approval", "approval"]) {
        let team = Team::spawn(server);
        ann.at(&team).post(&format!("tasks/{task}/messages"), json!({"text": "RUN `touch second`"})).is(200);
        ann.at(&team).ends(task, end);
    }
}

#[test]
fn a_task_that_shares_the_checkout_cannot_read_its_git_credentials() {
    let (project, model) = (Project::calculator(), playing(vec![read(".git/config")]));
    project.git(&["config", "remote.origin.url", "https://PRIVATE@git.example.com/shop"]);
    let team = Team::start(&project, &model, &[]);
    let ann = team.member(&project, "ann", "developer", &[]);
    ann.ends(&ann.start("look", json!({})), "answered");
    assert_has(&heard(&model), &["deny list"]);
    assert!(!heard(&model).contains("git.example.com"));
}

#[test]
fn a_server_does_not_start_with_something_private_in_a_checkout() {
    let (project, model) = (Project::committed(&[("payroll/a.txt", "")]), playing(Vec::new()));
    let part = format!("payroll={}/payroll", project.root.display());
    let mut restricted = Team::command(&project, &model, &["--repo", &part, "--restrict", "payroll"]);
    let mut inside = Team::command(&project, &model, &[]);
    inside.env("CAPSTAN_HOME", project.root.join("state"));
    for (command, cause) in [(&mut restricted, "payroll is restricted"), (&mut inside, "each other's work")] {
        assert_has(&Ran::from(command.output().unwrap()).exits(2).err, &[cause, "hint"]);
    }
}
