//! Backups, and the command line on Postgres.

#[cfg(target_os = "linux")]
pub mod stored;

use std::fs;
use std::path::Path;

use capstan_testkit::ScriptedModel;
use rustix::process::Signal;

use crate::project::{Project, Ran, done, fix};
use crate::running::{Running, wait_for_process};
use crate::script::{assert_has, bash, write};

fn with(project: &Project, variables: &[(&str, &str)], arguments: &[&str]) -> Ran {
    project.command(arguments).envs(variables.iter().copied()).output().unwrap().into()
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[test]
fn a_backup_made_while_a_task_runs_brings_back_every_task_and_its_work() {
    let project = Project::calculator();
    let (backup, elsewhere) = (project.home.join("my 备份"), project.home.join("elsewhere"));
    let first = project.run(&ScriptedModel::start(vec![fix(), done()]), &["--auto"]).ends("verified");
    fs::write(Path::new(first.result()["workspace"].as_str().unwrap()).join("by-hand.txt"), "mine\n").unwrap();
    let model = ScriptedModel::start(vec![
        write("notes.txt", "kept\n"),
        bash("sleep 600"),
        bash("cat notes.txt; git status --short"),
        fix(),
        done(),
    ]);
    let mut running = Running::start(&mut project.task(&model, &["--auto"]));
    let second = running.task();
    wait_for_process(&project, "sleep 600");
    let head = project.capstan(&["backup", text(&backup), "--json"]).exits(0).result()["head"].clone();
    running.signal(Signal::KILL);
    fs::remove_dir_all(project.state()).unwrap();

    let home = [("CAPSTAN_HOME", text(&elsewhere))];
    with(&project, &home, &["list"]).exits(0);
    assert_eq!(with(&project, &home, &["restore", text(&backup), "--json"]).exits(0).result()["head"], head);
    assert_has(&with(&project, &home, &["diff", &first.task()]).exits(0).out, &["+    return a + b", "+mine"]);
    let resumed = with(&project, &home, &["resume", &second, "--json"]).ends("verified");
    assert!(resumed.result()["workspace"].as_str().unwrap().starts_with(text(&elsewhere)));
    assert_has(&crate::script::results(&model)[2], &["kept\n?? notes.txt"]);
    with(&project, &home, &["merge", &second]).exits(0);
    assert_eq!(project.read("notes.txt"), "kept\n");
    with(&project, &home, &["audit", "verify", "--head", head.as_str().unwrap()]).exits(0);
}

#[test]
fn a_restore_or_backup_that_would_lose_something_changes_nothing() {
    let project = Project::calculator();
    let ran = project.run(&ScriptedModel::start(vec![fix(), done()]), &["--auto"]).ends("verified");
    let (backup, fresh) = (project.home.join("backup"), project.home.join("fresh"));
    project.capstan(&["backup", text(&backup)]).exits(0);
    for (arguments, cause) in [
        (["backup", text(&backup)], "exists already"),
        (["restore", text(&backup)], "already holds tasks"),
        (["restore", text(&project.root)], "has no readable backup.json"),
        (["database", "move"], "no database is named"),
        (["list", "--database-url=mysql://ann:hunter2@localhost"], "does not start with postgres://"),
    ] {
        let refused = project.capstan(&arguments).exits(2);
        assert_has(&refused.err, &[cause, "hint:"]);
        assert!(!refused.err.contains("hunter2"));
    }
    fs::write(backup.join("audit.key"), [0; 32]).unwrap();
    let damaged = with(&project, &[("CAPSTAN_HOME", text(&fresh))], &["restore", text(&backup)]).exits(1);
    assert_has(&damaged.err, &["audit.key is damaged"]);
    assert_eq!(fs::read_dir(fresh).unwrap().count(), 0);
    assert_eq!(project.then("show", &ran, &[]).result()["outcome"], "verified");
}

#[test]
fn finished_tasks_leave_no_lock_files() {
    let project = Project::calculator();
    let ran = project.run(&ScriptedModel::start(vec![fix(), done()]), &["--auto"]).ends("verified");
    project.then("show", &ran, &[]).exits(0);
    let names = fs::read_dir(project.state().join("locks")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().starts_with("task-")).count(), 0);
}

mod counterparts {
    use std::os::unix::fs::PermissionsExt;

    use capstan_testkit::PostgresServer;

    use super::*;
    use crate::script::{heard, read};

    #[test]
    fn tasks_move_to_postgres_go_on_there_and_come_back_from_a_backup() {
        let (project, server) = (Project::calculator(), PostgresServer::start());
        let model = ScriptedModel::start(vec![bash("touch ran"), fix(), done()]);
        let paused = project.run(&model, &[]).ends("approval");
        let (url, other_url) = (server.url(&server.database()), server.url(&server.database()));
        let on = [("CAPSTAN_DATABASE_URL", url.as_str())];
        assert_has(&with(&project, &on, &["doctor"]).out, &["on Postgres", "capstan database move"]);
        let head = with(&project, &on, &["database", "move", "--json"]).exits(0).result()["head"].clone();
        assert_has(&project.capstan(&["list"]).exits(1).err, &["has moved to Postgres"]);
        project.capstan(&["approve", &paused.task(), "--json", "--database-url", &url]).ends("verified");
        with(&project, &on, &["audit", "verify", "--head", head.as_str().unwrap()]).exits(0);

        let backup = project.home.join("backup");
        with(&project, &on, &["backup", text(&backup)]).exits(0);
        fs::remove_dir_all(project.state()).unwrap();
        assert_has(&with(&project, &on, &["list"]).exits(1).err, &["is not the key of this database's journal"]);
        let on = [("CAPSTAN_DATABASE_URL", other_url.as_str())];
        with(&project, &on, &["restore", text(&backup)]).exits(0);
        with(&project, &on, &["merge", &paused.task()]).exits(0);
        assert!(project.read("calc.py").contains("a + b") && project.root.join("ran").exists());
    }

    #[test]
    fn a_task_rides_out_a_restart_and_its_database_password_reaches_nobody() {
        let (project, server) = (Project::calculator(), PostgresServer::start());
        let url = server.url(&server.database());
        project.write("notes.txt", format!("It is {}, as in {url}\n", PostgresServer::PASSWORD));
        project.write(".git/hooks/pre-commit", "#!/bin/sh\nenv >.git/seen\n");
        fs::set_permissions(project.root.join(".git/hooks/pre-commit"), fs::Permissions::from_mode(0o755)).unwrap();
        let model =
            ScriptedModel::start(vec![read("notes.txt"), bash("env | sed s,Qx9,Q-x9,; sleep 2"), fix(), done()]);
        let on = [("CAPSTAN_DATABASE_URL", url.as_str())];
        let mut running = Running::start(project.task(&model, &["--auto"]).envs(on));
        wait_for_process(&project, "sleep 2");
        server.crash();
        std::thread::sleep(std::time::Duration::from_secs(3));
        server.resume();
        let ran = running.finish().ends("verified");
        with(&project, &on, &["merge", &ran.task(), "--commit"]).exits(0);
        let (audit, help) = (with(&project, &on, &["audit", "--json"]).out, with(&project, &on, &["--help"]).out);
        server.crash();
        let unreachable = with(&project, &on, &["list"]).exits(1).err;
        assert_has(&unreachable, &["cannot reach Postgres"]);
        for seen in [heard(&model), project.read(".git/seen"), ran.out, audit, help, unreachable] {
            assert!(!seen.is_empty() && !seen.contains("7Qx9") && !seen.contains("7Q-x9"), "{seen}");
        }
    }
}
