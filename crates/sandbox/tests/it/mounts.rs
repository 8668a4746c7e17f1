//! What is particular to Linux: mounts, toolchains in the home folder, limits, and being an ordinary user.

use std::os::unix::process::CommandExt;

use capstan_sandbox::{Backend, Error};

use crate::bench::{Bench, LONG, greet, greeter, host, quoted, read, results, run, system_path, write};
use crate::promises::{GREEDY, PROLIFIC, connect, serve_socket};

/// A `PATH` on which `bwrap` is this script.
pub fn with_bwrap(bench: &Bench, script: &str) -> String {
    write(bench.root.join("stand-in/script"), &format!("#!/bin/bash\n{script}\n"));
    host(&bench.root, "install stand-in/script stand-in/bwrap");
    format!("{}/stand-in:{}", bench.root.display(), system_path())
}

#[tokio::test]
async fn workspace_is_at_the_checkouts_path_and_the_system_is_read_only() {
    let bench = Bench::new(Backend::Bubblewrap);
    let sandbox = bench.sandbox();
    for network in [false, true] {
        let script = "pwd; for f in / /usr /etc /dev /proc/sys/kernel/hostname .git; do [ ! -w $f ] || echo $f; done";
        assert_eq!(
            sandbox.run(script, LONG, network).await.unwrap().text,
            format!("{}\n", bench.config.checkout.display())
        );
    }
}

#[tokio::test]
async fn plain_copy_of_the_start_gets_the_ignored_folders_but_no_bytecode() {
    for backend in [Backend::Bubblewrap, Backend::Landlock] {
        let (mut bench, workspace) = Bench::in_place(backend).with_worktree();
        write(bench.checkout("__pycache__/stale.pyc"), "");
        bench.config.workspace = bench.config.scratch.join("start");
        workspace.copy_start(&bench.config.workspace).unwrap();
        assert_eq!(
            bench.once("cat deps/lib.txt; LC_ALL=C ls -A").await,
            "library\n.gitignore\ncode.txt\ndeps\nnotes.log\n"
        );
    }
}

#[tokio::test]
async fn state_inside_an_ignored_folder_is_hidden_and_the_rest_shown() {
    let mut bench = Bench::in_place(Backend::Bubblewrap);
    write(bench.checkout("deps/state/journal"), "SECRET");
    bench.config.hidden.push(bench.checkout("deps/state"));
    bench.config.scratch = bench.checkout("deps/state/one");
    assert_eq!(bench.once("cat deps/lib.txt; ls -A deps/state 2>/dev/null; true").await, "library\n");
}

#[tokio::test]
async fn in_place_a_log_can_be_written_and_the_users_is_kept() {
    let bench = Bench::in_place(Backend::Bubblewrap);
    assert_eq!(bench.once("echo more >>notes.log; cat notes.log").await, "precious\nmore\n");
    assert_eq!(read(bench.checkout("notes.log")), "precious\n");
}

#[tokio::test]
async fn checkout_that_is_a_linked_worktree_has_git() {
    let mut bench = Bench::in_place(Backend::Bubblewrap);
    host(&bench.config.checkout, "git worktree add -q ../linked");
    bench.config.checkout = bench.home.join("linked");
    bench.config.workspace = bench.home.join("linked");
    assert_eq!(bench.once("git status -sb").await, "## linked\n");
    assert_eq!(bench.with_worktree().0.once("git status -sb").await, "## capstan/one\n");
}

#[tokio::test]
async fn submodules_and_sparse_checkouts_leave_git_status_clean() {
    for backend in [Backend::Bubblewrap, Backend::Landlock] {
        let bench = Bench::in_place(backend);
        host(&bench.root, "git init -q sub; cd sub; echo inner >file; git add .; git commit -qm sub");
        let add = format!("git -c protocol.file.allow=always submodule -q add {} sub", quoted(bench.root.join("sub")));
        host(
            &bench.config.checkout,
            &format!(
                "{add}; mkdir far; : >far/away; git add .; git commit -qm more; git sparse-checkout set --skip-checks sub"
            ),
        );
        assert_eq!(bench.once("git status -s; git -C sub log --format=%s").await, "sub\n");
        assert_eq!(bench.with_worktree().0.once("git status -s; git diff; cat sub/file").await, "inner\n");
    }
}

#[tokio::test]
async fn socket_made_after_the_start_is_out_of_reach() {
    let bench = Bench::named(Backend::Bubblewrap, "c").with_worktree().0;
    let sandbox = bench.sandbox();
    run(&sandbox, "true").await;
    serve_socket(&bench.checkout(".git/s"));
    let text = run(&sandbox, &connect("\"$(git rev-parse --git-common-dir)/s\"")).await;
    assert!(text.contains("PermissionError") || bench.disclaims("late sockets"), "{text}");
}

#[test]
fn toolchains_show_wherever_they_are_and_installs_stay_private() {
    let bench = Bench::new(Backend::Bubblewrap);
    for prefix in [bench.home.join("sdk/tool"), bench.root.join("elsewhere")] {
        write(prefix.join("lib/data"), "tool\n");
        write(prefix.join("bin/script"), "#!/bin/sh\ncat \"${0%/*}/../lib/data\"");
        host(&prefix, "install bin/script bin/$(basename $PWD)");
    }
    write(bench.home.join(".cargo/config.toml"), "[registry]\r\ntoken = \"SECRET\"\r\ndefault = \"mirror\"\r\n");
    host(&bench.root, "ln -s elsewhere current");
    let path = format!("{}/sdk/tool/bin:{}/current/bin:{}", bench.home.display(), bench.root.display(), system_path());
    let commands = ["tool; elsewhere; cat ~/.cargo/config.toml", "net:echo crate >~/.cargo/new", "cat ~/.cargo/new"];
    let seen = results(bench.owner(&commands).env("PATH", path));
    assert_eq!(seen[0], "tool\ntool\n[registry]\r\ndefault = \"mirror\"\r\n");
    if bench.disclaims("overlays") {
        assert!(seen[1].contains("Read-only file system"), "{seen:?}");
    } else {
        assert_eq!(seen[1..], ["", "crate\n"]);
    }
    assert!(!bench.home.join(".cargo/new").exists());
}

#[test]
fn links_that_a_command_leaves_do_not_lead_the_next_start_outside() {
    let bench = Bench::new(Backend::Bubblewrap);
    let outside = bench.root.join("outside");
    write(outside.join("file"), "kept");
    let script =
        format!("ln -s {0} ~/.cache; ln -s {0}/file ~/.gitconfig; rm -rf built; ln -s {0} built", quoted(&outside));
    results(&mut bench.owner(&[&script]));
    for path in [bench.home.join(".cache/pip/wheel"), bench.home.join(".gitconfig"), bench.checkout("built/deps/lib")] {
        write(path, "");
    }
    let cached = if bench.disclaims("overlays") { "" } else { "wheel\n" };
    assert_eq!(results(&mut bench.owner(&["ls ~/.cache/pip 2>/dev/null; true"])), [cached]);
    assert_eq!(host(&outside, "ls -A; cat file"), "file\nkept");
}

#[test]
fn bubblewrap_without_overlays_gets_copies() {
    let bench = Bench::in_place(Backend::Bubblewrap);
    let real = host(&bench.root, "command -v bwrap");
    let old = format!(
        "[[ $* != *--overlay* ]] || {{ echo 'bwrap: Unknown option --overlay-src' >&2; exit 1; }}\nexec {} \"$@\"",
        real.trim()
    );
    let commands = ["net:echo new >>deps/lib.txt", "cat deps/lib.txt; ls deps/deep"];
    assert_eq!(results(bench.owner(&commands).env("PATH", with_bwrap(&bench, &old))), ["", "library\nnew\n"]);
    assert_eq!(read(bench.checkout("deps/lib.txt")), "library\n");
}

#[tokio::test]
async fn cpus_are_limited() {
    for backend in [Backend::Bubblewrap, Backend::Landlock, Backend::None] {
        let mut bench = Bench::new(backend);
        bench.config.limits.cpus = Some(1);
        let all = host(&bench.root, "nproc");
        assert_eq!(bench.once("nproc").await, if backend == Backend::None { &all } else { "1\n" });
    }
}

#[tokio::test]
async fn sandbox_that_died_starts_again() {
    let bench = Bench::new(Backend::None);
    let sandbox = bench.sandbox();
    let id = sandbox.start("true", false).await.unwrap();
    assert!(sandbox.run("kill -9 $PPID", LONG, false).await.unwrap_err().may_have_run());
    assert_eq!(run(&sandbox, "echo again").await, "again\n");
    assert!(matches!(sandbox.poll(id, false).await, Err(Error::UnknownCommand(_))));
}

#[test]
fn ordinary_user_gets_the_same_sandbox() {
    const NOBODY: u32 = 65534;
    for (backend, in_place) in [(Backend::Bubblewrap, true), (Backend::Bubblewrap, false), (Backend::Landlock, false)] {
        let mut bench = if in_place { Bench::in_place(backend) } else { Bench::new(backend) };
        bench.config.limits = capstan_sandbox::Limits { cpus: None, memory_mb: Some(200), processes: Some(40) };
        host(&bench.config.checkout, "for n in {1..40}; do echo $n >$n.log; done");
        // The build folder may be closed to other users.
        host(&bench.root, &format!("ln {0} driver || cp {0} driver", quoted(&bench.config.program)));
        bench.config.program = bench.root.join("driver");
        let (install, hello) = (format!("net:{} >deps/new; id -u", greet(greeter())), greet(greeter()));
        let reads = "cat deps/new .env 2>/dev/null; git status -s; rm -f 40.log 9.log 2>/dev/null";
        let mut owner = bench.owner(&[&install, reads, &hello, GREEDY, PROLIFIC]);
        let mut user = rustix::process::geteuid().as_raw();
        if user == 0 {
            host(&bench.root, &format!("chown {NOBODY}:{NOBODY} .; chown -R {NOBODY}:{NOBODY} home state"));
            owner.uid(NOBODY).gid(NOBODY);
            user = NOBODY;
        }
        let seen = results(&mut owner);
        assert_eq!(seen[..2], [format!("{user}\n"), "hello\n".into()], "{backend}");
        assert!(!seen[2].contains("hello") && bench.checkout("9.log").exists(), "{seen:?}");
        assert!(seen[3].starts_with("small\n") && !seen[3].ends_with("large\n"), "{seen:?}");
        assert!(
            seen[4].starts_with("one\n") && (!seen[4].ends_with("many!") || backend == Backend::Landlock),
            "{seen:?}"
        );
    }
}

#[tokio::test]
async fn a_build_can_remove_its_output_folder_and_it_stays_removed() {
    let bench = Bench::new(Backend::Bubblewrap);
    assert_eq!(
        bench.once("cat deps/lib.txt deps/deep/* 2>/dev/null; rm -r deps && echo gone").await,
        "library\ngone\n"
    );
    assert_eq!(bench.once("test -e deps || echo gone").await, "gone\n");
    assert_eq!(read(bench.checkout("deps/lib.txt")), "library\n");
}

#[tokio::test]
async fn a_folder_of_packages_is_not_copied() {
    let bench = Bench::new(Backend::Bubblewrap);
    write(bench.checkout("deps/CACHEDIR.TAG"), "");
    assert_eq!(bench.once("echo more >>deps/lib.txt; cat deps/lib.txt").await, "library\nmore\n");
    assert!(!bench.config.workspace.join("deps/lib.txt").exists());
    assert_eq!(read(bench.checkout("deps/lib.txt")), "library\n");
}

#[tokio::test]
async fn in_place_ignored_links_and_what_the_user_makes_later_are_kept() {
    let bench = Bench::in_place(Backend::Bubblewrap);
    host(&bench.config.checkout, "ln -s code.txt link.log; mkdir sub; ln -s ../code.txt sub/.env");
    let sandbox = bench.sandbox();
    run(&sandbox, "echo mine >own.log").await;
    write(bench.checkout("late.log"), "precious");
    assert_eq!(run(&sandbox, "rm own.log; rm -f *.log sub/.env 2>/dev/null; cat link.log").await, "original\n");
    write(bench.checkout("sub/deps/data"), "precious");
    run(&sandbox, "rm -rf sub/deps").await;
    assert_eq!(["late.log", "sub/deps/data"].map(|path| read(bench.checkout(path))), ["precious"; 2]);
    assert!(bench.checkout("sub/.env").is_symlink());
}

#[test]
fn links_on_the_path_and_in_environments_lead_to_their_tools_and_no_further() {
    let bench = Bench::in_place(Backend::Bubblewrap);
    let script = r#"mkdir -p bin kit/{bin,lib} py/{bin,lib} env/bin notes; echo SECRET >notes/diary
        program() { printf '#!/bin/sh\n%s\n' "$2" >$1; chmod +x $1; }
        echo kit >kit/lib/data; program kit/bin/kit "cat $PWD/kit/lib/data"; program notes/lone 'echo lone'
        program py/bin/python3 'echo python'; ln -s $PWD/py/bin/python3 env/bin/python; : >env/pyvenv.cfg
        ln -s ../kit/bin/kit $PWD/notes/lone $PWD/notes/diary bin"#;
    host(&bench.home, script);
    let home = quoted(&bench.home);
    host(&bench.config.checkout, &format!("ln -s {home}/env .venv; ln -s {home}/notes node_modules"));
    let path = format!("{}/bin:{}", bench.home.display(), system_path());
    let seen = results(bench.owner(&["kit; lone; .venv/bin/python; ls ~/notes"]).env("PATH", path));
    assert_eq!(seen, ["kit\nlone\npython\nlone\n"]);
}
