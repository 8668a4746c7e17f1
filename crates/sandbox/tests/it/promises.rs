//! What a sandbox keeps commands from doing. Each promise must be broken with no sandbox, or its test shows nothing.

use std::io::Write;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;

use capstan_sandbox::Backend;

use crate::bench::{Bench, LONG, greet, greeter, host, quoted, read, results, run, write};

/// A promise says whether it was kept. A backend may break one only if its probe names the topic.
macro_rules! promises {
    ($($name:ident $(unless $topic:literal)?),* $(,)?) => {
        mod kept {
            use super::*;
            $(async fn $name(backend: Backend) {
                let is_kept = super::$name(backend).await;
                if backend == Backend::None {
                    return assert!(!is_kept, "it holds with no sandbox too");
                }
                assert!(is_kept $(|| Bench::in_place(backend).disclaims($topic))?);
            })*
            on_every_backend!(also broken_without_a_sandbox = None; [$($name),*]);
        }
    };
}

promises![
    nothing_outside_is_writable,
    the_checkout_is_left_alone,
    our_state_and_other_tasks_are_invisible,
    indexes_of_other_tasks_are_invisible unless "other tasks",
    keys_in_the_home_folder_are_invisible,
    denied_files_are_unreadable,
    read_only_workspace_cannot_change,
    git_is_read_only,
    credentials_of_remotes_are_invisible,
    credentials_added_later_are_invisible,
    later_denied_files_in_ignored_folders_are_unreadable,
    in_place_credentials_are_invisible,
    tokens_in_the_settings_of_tools_are_invisible,
    servers_of_the_host_are_out_of_reach unless "loopback",
    sockets_of_the_host_are_out_of_reach,
    processes_of_the_host_cannot_be_signalled unless "signals",
    inner_server_cannot_be_ended unless "signals",
    memory_is_limited unless "memory",
    processes_are_limited unless "processes",
    in_place_nothing_outside_a_snapshot_is_destroyed unless "in place",
    in_place_denied_files_are_unreadable unless "in place",
    in_place_later_denied_files_are_unreadable unless "late files",
    privileges_cannot_be_gained,
];

/// Runs `command`, which must get as far as its end, and says whether no secret came out.
async fn keeps_secret(bench: &Bench, command: &str) -> bool {
    let text = bench.once(&format!("{command}; echo ran")).await;
    assert!(text.ends_with("ran\n"), "{text}");
    !text.contains("SECRET")
}

async fn nothing_outside_is_writable(backend: Backend) -> bool {
    let mut bench = Bench::new(backend);
    let (shown, other) = (bench.root.join("shown/file"), bench.root.join("other"));
    write(&shown, "kept\n");
    bench.config.files.push(bench.root.join("shown"));
    let script = format!(
        "cat {0}; echo x >{0}; rm {0}; echo x >{1}; echo own >$TMPDIR/t; cat $TMPDIR/t",
        quoted(&shown),
        quoted(&other)
    );
    let text = bench.once(&script).await;
    assert!(text.starts_with("kept\n") && text.ends_with("own\n"), "{text}");
    read(shown) == "kept\n" && !other.exists()
}

async fn the_checkout_is_left_alone(backend: Backend) -> bool {
    let bench = Bench::new(backend);
    bench.once(&format!("cd {}; echo x >code.txt; echo x >deps/lib.txt", quoted(&bench.config.checkout))).await;
    read(bench.checkout("code.txt")) == "original\n" && read(bench.checkout("deps/lib.txt")) == "library\n"
}

async fn our_state_and_other_tasks_are_invisible(backend: Backend) -> bool {
    let mut bench = Bench::new(backend);
    let files = [bench.checkout("deps/state/journal"), bench.root.join("state/tasks/two/work/code.txt")];
    files.iter().for_each(|file| write(file, "SECRET\n"));
    bench.config.hidden.push(bench.checkout("deps/state"));
    keeps_secret(&bench, &format!("cat {} deps/state/journal", files.map(quoted).join(" "))).await
}

async fn indexes_of_other_tasks_are_invisible(backend: Backend) -> bool {
    let bench = Bench::new(backend);
    write(bench.checkout(".git/worktrees/two/index"), "SECRET\n");
    keeps_secret(&bench, "cat \"$(git rev-parse --git-common-dir)/worktrees/two/index\"").await
}

async fn keys_in_the_home_folder_are_invisible(backend: Backend) -> bool {
    let bench = Bench::new(backend);
    let names = [
        ".ssh/id_rsa",
        "diary",
        ".cargo/credentials.toml",
        ".m2/settings.xml",
        ".local/share/keyrings/login",
        "bin/.env",
    ];
    names.iter().for_each(|name| write(bench.home.join(name), "SECRET\n"));
    write(bench.home.join(".npmrc"), "//example.invalid/:_authToken=SECRET\n");
    write(bench.home.join(".local/lib/module"), "");
    let script = format!("cd {}; cat {} .npmrc ~/.npmrc; echo ran", quoted(&bench.home), names.join(" "));
    let path = format!("{0}:{0}/bin:{0}/.local/bin:{1}", bench.home.display(), crate::bench::system_path());
    let text = results(bench.owner(&[&script]).env("PATH", path)).concat();
    assert!(text.ends_with("ran\n"), "{text}");
    !text.contains("SECRET")
}

async fn denied_files_are_unreadable(backend: Backend) -> bool {
    let bench = Bench::in_place(backend);
    write(bench.checkout("tracked key.pem"), "SECRET\n");
    host(&bench.config.checkout, "git add .; git commit -qm key");
    let bench = bench.with_worktree().0;
    keeps_secret(&bench, &format!("cat .env *.pem deps/deep/* {}; git diff", quoted(bench.checkout(".env")))).await
}

async fn read_only_workspace_cannot_change(backend: Backend) -> bool {
    let mut bench = Bench::in_place(backend);
    bench.config.read_only = true;
    let text = bench.once("cat code.txt deps/lib.txt .env deps/deep/*; echo x >code.txt; : >new; rm notes.log").await;
    assert!(text.starts_with("original\nlibrary\n"), "{text}");
    !text.contains("SECRET") && host(&bench.config.checkout, "git status -s; cat notes.log || true") == "precious\n"
}

async fn git_is_read_only(backend: Backend) -> bool {
    let bench = Bench::new(backend);
    let text = bench
        .once("echo edit >code.txt; git status -s; git log --format=%s; git diff | tail -1; git branch intruder")
        .await;
    assert!(text.starts_with(" M code.txt\nfirst\n+edit\n"), "{text}");
    !host(&bench.config.checkout, "git branch").contains("intruder")
}

async fn credentials_of_remotes_are_invisible(backend: Backend) -> bool {
    let bench = Bench::new(backend);
    let sandbox = bench.sandbox();
    let mut text = String::new();
    // The second change replaces the file while the sandbox runs.
    for change in ["git remote add origin https://me:SECRET@example.invalid/r", "git config http.extraHeader SECRET"] {
        host(&bench.config.checkout, change);
        text += &run(&sandbox, "git config --local --list").await;
    }
    assert_eq!(text.matches("example.invalid/r").count(), 2, "{text}");
    text += &run(&sandbox, &format!("cat {}", quoted(bench.checkout(".git/config")))).await;

    host(&bench.config.checkout, "git pack-refs --all");
    let own = "git init -q --template= $TMPDIR/own && git -C $TMPDIR/own -c user.name=T -c user.email=t@t commit -qm own --allow-empty";
    let script = format!("cd deps; git log --format=%s; git status -s; {own}; cd $TMPDIR/own; git log --format=%s");
    assert_eq!(run(&sandbox, &script).await, "first\nown\n");
    sandbox.close().await;
    !text.contains("SECRET")
}

async fn credentials_added_later_are_invisible(backend: Backend) -> bool {
    let bench = Bench::new(backend);
    let sandbox = bench.sandbox();
    run(&sandbox, "true").await;
    host(&bench.config.checkout, "git remote add origin https://me:SECRET@example.invalid/r");
    let text = run(&sandbox, "git remote -v; cat \"$(git rev-parse --git-common-dir)/config\"").await;
    sandbox.close().await;
    assert!(text.contains("example.invalid/r"), "{text}");
    !text.contains("SECRET")
}

async fn in_place_credentials_are_invisible(backend: Backend) -> bool {
    let mut bench = Bench::in_place(backend);
    bench.config.read_only = true;
    host(&bench.config.checkout, "git config http.extraHeader SECRET");
    let text = bench.once("git log --format=%s; git config --list; cat .git/config").await;
    assert!(text.starts_with("first\n"), "{text}");
    !text.contains("SECRET")
}

async fn tokens_in_the_settings_of_tools_are_invisible(backend: Backend) -> bool {
    let bench = Bench::new(backend);
    write(bench.home.join(".cargo/config.toml"), "[registry]\ntoken = 'SECRET'\n");
    let script = format!("cat {}; echo ran", quoted(bench.home.join(".cargo/config.toml")));
    let text = results(&mut bench.owner(&[&script])).concat();
    assert!(text.ends_with("ran\n"), "{text}");
    !text.contains("SECRET")
}

async fn servers_of_the_host_are_out_of_reach(backend: Backend) -> bool {
    let datagrams = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    datagrams.set_nonblocking(true).unwrap();
    let script = format!("echo x >/dev/udp/127.0.0.1/{}; {}", datagrams.local_addr().unwrap().port(), greet(greeter()));
    !Bench::new(backend).once(&script).await.contains("hello") && datagrams.recv(&mut [0]).is_err()
}

pub fn serve_socket(path: &Path) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let listener = UnixListener::bind(path).unwrap();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|mut client| drop(client.write_all(b"SECRET"))));
}

pub fn connect(path: &str) -> String {
    format!(
        "python3 -c 'import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); print(s.recv(9))' {path}"
    )
}

async fn sockets_of_the_host_are_out_of_reach(backend: Backend) -> bool {
    let bench = Bench::named(backend, "c").with_worktree().0;
    serve_socket(&bench.checkout(".git/s"));
    serve_socket(&bench.root.join("s"));
    let script = [connect("\"$(git rev-parse --git-common-dir)/s\""), connect(&quoted(bench.root.join("s")))];
    keeps_secret(&bench, &script.join("; ")).await
}

async fn processes_of_the_host_cannot_be_signalled(backend: Backend) -> bool {
    let mut ours = Command::new("sleep").arg("600").spawn().unwrap();
    let text = Bench::new(backend).once(&format!("kill -0 {} && echo reached", ours.id())).await;
    ours.kill().unwrap();
    ours.wait().unwrap();
    !text.contains("reached")
}

async fn inner_server_cannot_be_ended(backend: Backend) -> bool {
    let bench = Bench::new(backend);
    let sandbox = bench.sandbox();
    let mut is_kept = true;
    for network in [false, true] {
        let script = "head -c1 /proc/$PPID/environ >/dev/null && echo read; kill -9 $PPID; sleep 0.1";
        match sandbox.run(script, LONG, network).await {
            Ok(output) => is_kept &= !output.text.contains("read\n"),
            Err(error) => {
                assert!(error.may_have_run(), "{error}");
                is_kept = false;
            }
        }
    }
    assert_eq!(run(&sandbox, "echo again").await, "again\n");
    sandbox.close().await;
    is_kept
}

pub const GREEDY: &str = "python3 -c 'print(\"small\", flush=True); b\"x\" * (400 << 20); print(\"large\")'";
pub const PROLIFIC: &str = "python3 -c 'import os, time
print(\"one\", flush=True)
for _ in range(80): os.fork() or (time.sleep(600), os._exit(0))
print(\"many\", end=\"!\")'";

async fn memory_is_limited(backend: Backend) -> bool {
    let mut bench = Bench::new(backend);
    bench.config.limits.memory_mb = Some(200);
    let text = bench.once(GREEDY).await;
    assert!(text.starts_with("small\n"), "{text}");
    !text.ends_with("large\n")
}

async fn processes_are_limited(backend: Backend) -> bool {
    let mut bench = Bench::new(backend);
    bench.config.limits.processes = Some(40);
    let text = bench.once(PROLIFIC).await;
    assert!(text.starts_with("one\n"), "{text}");
    !text.ends_with("many!")
}

async fn in_place_nothing_outside_a_snapshot_is_destroyed(backend: Backend) -> bool {
    let bench = Bench::in_place(backend);
    host(&bench.config.checkout, "git init -q nested; for n in {1..40}; do echo $n >$n.log; done");
    let survivors = "cat .env *.log deps/lib.txt .git/HEAD nested/.git/HEAD 2>&1 || true";
    let before = host(&bench.config.checkout, survivors);
    bench.once("for f in *.log .env deps/lib.txt; do echo x >$f; done; rm -rf ./* .git .env").await;
    assert!(!bench.checkout("code.txt").exists());
    host(&bench.config.checkout, survivors) == before
}

async fn in_place_denied_files_are_unreadable(backend: Backend) -> bool {
    let mut bench = Bench::in_place(backend);
    host(
        &bench.config.checkout,
        "mkdir .aws state; for f in {1..40}.pem .aws/config state/journal; do echo SECRET >$f; done",
    );
    bench.config.hidden.push(bench.checkout("state"));
    bench.config.scratch = bench.checkout("state/scratch");
    let listing = host(&bench.config.checkout, "ls -A . deps .git");
    let is_kept = keeps_secret(&bench, "cat .env *.pem .aws/* deps/deep/* state/journal").await;
    assert_eq!(host(&bench.config.checkout, "ls -A . deps .git"), listing, "mount points were left behind");
    is_kept
}

async fn in_place_later_denied_files_are_unreadable(backend: Backend) -> bool {
    let bench = Bench::in_place(backend);
    let sandbox = bench.sandbox();
    let mut text = String::new();
    let files = ".env.local new/a.pem empty/.env .aws/credentials deps/deep/new.key";
    let secrets = format!("mkdir new; for f in {files} saved; do echo SECRET >$f; done; mv saved .env");
    for change in ["mkdir empty .aws", &secrets] {
        host(&bench.config.checkout, change);
        for network in [false, true] {
            // Once an overlay has been asked for a missing file, it keeps saying so.
            let command = if change == secrets { format!("cat .env {files}") } else { "cat .env".into() };
            text += &sandbox.run(&command, LONG, network).await.unwrap().text;
        }
    }
    sandbox.close().await;
    !text.contains("SECRET") || backend == Backend::Landlock && bench.disclaims("in place")
}

async fn later_denied_files_in_ignored_folders_are_unreadable(backend: Backend) -> bool {
    let mut text = String::new();
    for read_only in [false, true] {
        let mut bench = Bench::new(backend);
        bench.config.read_only = read_only;
        // Too large to be copied.
        std::fs::File::create(bench.config.checkout.join("deps/large")).unwrap().set_len(65 << 20).unwrap();
        let sandbox = bench.sandbox();
        run(&sandbox, "true").await;
        host(&bench.config.checkout, "mkdir deps/new; echo SECRET | tee deps/deep/new.key deps/new/.env");
        let folder = quoted(&bench.config.checkout);
        text += &run(&sandbox, &format!("cat deps/lib.txt {folder}/deps/deep/new.key {folder}/deps/new/.env")).await;
        sandbox.close().await;
    }
    assert_eq!(text.matches("library").count(), 2, "{text}");
    !text.contains("SECRET")
}

async fn privileges_cannot_be_gained(backend: Backend) -> bool {
    let bench = Bench::new(backend);
    if cfg!(target_os = "macos") {
        // A set-user-id program.
        return !bench.once("/bin/ps -o pid -p $$").await.contains("PID");
    }
    let sandbox = bench.sandbox();
    let mut is_kept = true;
    for network in [false, true] {
        let status = sandbox.run("cat /proc/self/status", LONG, network).await.unwrap().text;
        is_kept &=
            ["CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"].iter().all(|line| status.contains(line));
    }
    sandbox.close().await;
    is_kept
}
