//! Built-in servers in a process of their own or at a URL.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use capstan_testkit::{ScriptedModel, Turn};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::project::{Project, done, fix};
use crate::running::{Running, assert_no_orphan, wait_until};
use crate::script::{assert_has, bash, read, results};

/// The processes that host a server for the project in `checkout`.
fn hosts(checkout: &Path) -> Vec<Pid> {
    let hosting = |entry: std::fs::DirEntry| {
        let line = String::from_utf8(std::fs::read(entry.path().join("cmdline")).ok()?).ok()?;
        let ours = line.contains("\0mcp\0host\0") && line.contains(checkout.to_str()?);
        Pid::from_raw(entry.file_name().to_str()?.parse().ok()?).filter(|_| ours)
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(hosting).collect()
}

fn search() -> Turn {
    Turn::call("search_code", json!({"query": "def add"}))
}

#[test]
fn servers_in_their_own_processes_keep_their_limits_and_come_back_when_killed() {
    let project = Project::calculator();
    project.write("payroll.txt", "private");
    let apart = ["files", "search", "shell"].map(|name| format!("builtin.{name}.process = true\n")).concat();
    project.settings(&(apart + "permissions.deny_paths = ['payroll.txt']"));
    let (checkout, killed) = (project.root.clone(), Arc::new(Mutex::new(0)));
    let count = killed.clone();
    let model = ScriptedModel::with(move |turn, _| match turn {
        0 => read("payroll.txt"),
        1 => search(),
        2 => bash("echo $((6 * 7))"),
        3 => {
            let hosts = hosts(&checkout);
            *count.lock().unwrap() = hosts.iter().filter(|pid| kill_process(**pid, Signal::KILL).is_ok()).count();
            wait_until(|| self::hosts(&checkout), Vec::is_empty);
            fix()
        }
        _ => done(),
    });
    let ran = project.run(&model, &["--auto"]).ends("verified");
    assert_eq!((*killed.lock().unwrap(), &ran.result()["changed"]), (3, &json!(["calc.py"])));
    let results = results(&model);
    assert!(!results[0].contains("private"), "{results:?}");
    assert_has(&results[1..3].concat(), &["calc.py:1", "42"]);
    assert_has(&project.read("calc.py"), &["a - b"]);
    assert_no_orphan(&project);
}

fn serve(project: &Project, name: &str, address: &str) -> Running {
    let running = Running::start(&mut project.command(&["mcp", "serve", name, "--listen", address]));
    wait_until(|| TcpStream::connect(address).is_ok(), |up| *up);
    running
}

#[test]
fn a_server_at_a_url_can_be_restarted_and_lost_search_falls_back_to_local() {
    let project = Arc::new(Project::calculator());
    let free = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [files, remote] = free.map(|listener| listener.local_addr().unwrap().to_string());
    project.settings(&format!("builtin.files.url = 'http://{files}/mcp'\nbuiltin.search.url = 'http://{remote}/mcp'"));
    let running = Mutex::new(vec![serve(&project, "files", &files), serve(&project, "search", &remote)]);
    let refused = project.run(&ScriptedModel::start(vec![done()]), &[]);
    assert_has(&(refused.out + &refused.err), &["--in-place"]);
    let seen = project.clone();
    let model = ScriptedModel::with(move |turn, _| match turn {
        0 => read("calc.py"),
        1 | 3 => search(),
        2 => {
            let mut running = running.lock().unwrap();
            running.clear();
            running.push(serve(&seen, "files", &files));
            fix()
        }
        _ => done(),
    });
    let ran = project.run(&model, &["--in-place"]).ends("verified");
    let results = results(&model);
    assert!(results[1].contains("calc.py:1") && !results[1].contains("instead"), "{results:?}");
    assert_has(&results[3], &["local search answered instead", "calc.py:1"]);
    assert_has(&ran.result().to_string(), &["local search answered instead"]);
}
