//! Running commands and owning their processes, which holds with no sandbox too.

use std::time::Duration;

use capstan_sandbox::{Backend, End, Error};

use crate::bench::{Bench, LONG, is_running, read, run, sleeper, until};

on_every_backend!(also none = None; [
    output_and_status_come_back,
    long_output_keeps_both_ends_and_is_saved_whole,
    what_a_command_leaves_running_ends_with_it,
    timed_out_command_ends_and_keeps_its_output,
    dropping_the_future_stops_the_command,
    background_commands_live_until_stopped,
    closing_or_dropping_ends_everything,
    commands_run_side_by_side,
]);

/// Starts `child` in a session of its own, with no parent and no environment, and waits until it has detached.
fn detached(child: &str) -> String {
    let python = "import os, sys; os.fork() and os._exit(0); os.setsid(); print(flush=True); os.execvpe(sys.argv[1], sys.argv[1:], {})";
    if cfg!(target_os = "linux") { format!("read < <(python3 -c '{python}' {child})") } else { format!("({child} &)") }
}

async fn output_and_status_come_back(backend: Backend) {
    let bench = Bench::new(backend);
    let sandbox = bench.sandbox();
    let long = format!("echo {} | wc -c | tr -d ' '", "x".repeat(300_000));
    for (command, text, code) in [
        ("echo a; echo b >&2; echo c >/dev/stdout; exit 3", "a\nb\nc\n", 3),
        ("cat; cat code.txt deps/lib.txt", "original\nlibrary\n", 0),
        ("kill -9 $$", "", 137),
        (r"printf '价\xd6\xd0'", r"价\xd6\xd0", 0),
        ("yes | head -1", "y\n", 0),
        ("echo new >made.txt; echo $CI $NO_COLOR $PYTHONDONTWRITEBYTECODE", "true 1 1\n", 0),
        ("for fd in 3 4 5 6 7 8 9; do { : >&$fd; } 2>/dev/null && echo $fd; done; true", "", 0),
        (&long, "300001\n", 0),
        ("", "", 0),
    ] {
        let output = sandbox.run(command, LONG, false).await.unwrap();
        assert_eq!((&*output.text, output.end, output.saved), (text, End::Exit(code), None), "{command:.80}");
    }
    assert_eq!(read(bench.config.workspace.join("made.txt")), "new\n");
    let refusal = sandbox.run("echo \0", Duration::MAX, false).await.unwrap_err();
    assert!(!refusal.may_have_run() && refusal.to_string().contains("NUL"), "{refusal}");
    sandbox.close().await;
}

async fn long_output_keeps_both_ends_and_is_saved_whole(backend: Backend) {
    let bench = Bench::new(backend);
    let sandbox = bench.sandbox();
    let output = sandbox.run("echo first; yes 123456789 | head -c 5000000; echo last", LONG, false).await.unwrap();
    assert!(output.text.starts_with("first\n") && output.text.ends_with("last\n"));
    assert!(output.text.contains("[2902859 bytes left out]") && output.text.len() < (2 << 20) + 100);
    sandbox.close().await;
    assert_eq!(bench.once(&format!("wc -c <'{}'", output.saved.unwrap())).await.trim(), "5000011");
}

async fn what_a_command_leaves_running_ends_with_it(backend: Backend) {
    let bench = Bench::new(backend);
    let sandbox = bench.sandbox();
    let (holds_the_pipe, escapes) = (sleeper(), sleeper());
    assert_eq!(run(&sandbox, &format!("{holds_the_pipe} & {}; echo done", detached(&escapes))).await, "done\n");
    assert!(!is_running(&holds_the_pipe) && !is_running(&escapes));
    sandbox.close().await;
}

async fn timed_out_command_ends_and_keeps_its_output(backend: Backend) {
    let bench = Bench::new(backend);
    let (sandbox, child) = (bench.sandbox(), sleeper());
    let output =
        sandbox.run(&format!("trap '' TERM; echo so far; {child} & yes"), Duration::from_secs(1), false).await.unwrap();
    assert!(output.end == End::TimedOut && output.text.starts_with("so far\ny\n") && !is_running(&child));
    assert_eq!(run(&sandbox, "echo next").await, "next\n");
    sandbox.close().await;
}

async fn dropping_the_future_stops_the_command(backend: Backend) {
    let bench = Bench::new(backend);
    let (sandbox, child) = (bench.sandbox(), sleeper());
    let command = format!("{}; sleep 600", detached(&child));
    tokio::select! {
        ended = sandbox.run(&command, LONG, false) => panic!("{ended:?}"),
        () = until("it runs", || is_running(&child)) => {}
    }
    until("it has ended", || !is_running(&child)).await;
    assert_eq!(run(&sandbox, "echo next").await, "next\n");
    sandbox.close().await;
}

async fn background_commands_live_until_stopped(backend: Backend) {
    let bench = Bench::new(backend);
    let (sandbox, daemon, stray) = (bench.sandbox(), sleeper(), sleeper());
    let script = format!(
        r"{}; printf 'up \xe4'; : >up; until [ -e go ]; do sleep 0.02; done; printf '\xbb\xb7'; : >went; sleep 600",
        detached(&daemon)
    );
    let id = sandbox.start(&script, false).await.unwrap();
    until("it is up", || bench.config.workspace.join("up").exists() && is_running(&daemon)).await;
    let first = sandbox.poll(id, false).await.unwrap();
    assert_eq!((&*first.text, first.end), ("up ", End::Running));
    run(&sandbox, &format!("{}; : >go; until [ -e went ]; do sleep 0.02; done", detached(&stray))).await;
    assert!(is_running(&daemon) && !is_running(&stray));
    let last = sandbox.poll(id, true).await.unwrap();
    assert_eq!((&*last.text, last.end), ("价", End::Exit(137)));
    assert!(!is_running(&daemon));
    for unknown in [0, id, id + 1] {
        assert!(matches!(sandbox.poll(unknown, false).await, Err(Error::UnknownCommand(_))));
    }
    sandbox.close().await;
}

async fn closing_or_dropping_ends_everything(backend: Backend) {
    let bench = Bench::new(backend);
    let sandbox = bench.sandbox();
    let children = [sleeper(), sleeper()];
    let start = async || {
        for (child, network) in children.iter().zip([false, true]) {
            sandbox.start(&detached(child), network).await.unwrap();
            until("it runs", || is_running(child)).await;
        }
    };
    start().await;
    sandbox.close().await;
    assert!(!children.iter().any(|child| is_running(child)));
    start().await;
    drop(sandbox);
    // The runtime gets no turn: dropping must not depend on it.
    let have_ended = |_| {
        std::thread::sleep(Duration::from_millis(20));
        !children.iter().any(|child| is_running(child))
    };
    assert!((0..1500).any(have_ended));
}

async fn commands_run_side_by_side(backend: Backend) {
    let bench = Bench::new(backend);
    let sandbox = bench.sandbox();
    let meet = |own, other| format!(": >{own}; until [ -e {other} ]; do sleep 0.02; done; echo {own}");
    let (a, b) = (meet("a", "b"), meet("b", "a"));
    assert_eq!(tokio::join!(run(&sandbox, &a), run(&sandbox, &b)), ("a\n".into(), "b\n".into()));
    sandbox.close().await;
}
