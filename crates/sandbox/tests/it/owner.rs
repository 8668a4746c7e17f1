//! What depends on the owning process: its environment, and its death.

use std::process::Stdio;

use capstan_sandbox::Backend;

use crate::bench::{Bench, is_running, results, sleeper, until};

on_every_backend!(also none = None; [killing_the_owner_ends_everything_and_a_resume_goes_on, environment_is_an_allow_list]);

async fn killing_the_owner_ends_everything_and_a_resume_goes_on(backend: Backend) {
    let bench = Bench::new(backend);
    let children = [sleeper(), sleeper()];
    let commands = ["echo kept >deps/new", &format!("start:{}", children[0]), &format!("net:{}", children[1])];
    let mut owner = bench.owner(&commands).stdout(Stdio::null()).spawn().unwrap();
    until("both run", || children.iter().all(|child| is_running(child))).await;
    owner.kill().unwrap();
    owner.wait().unwrap();
    assert_eq!(results(&mut bench.owner(&["cat deps/new"])), ["kept\n"]);
    assert!(!children.iter().any(|child| is_running(child)));
    let find = format!("find /sys/fs/cgroup -name 'capstan-{}-*' 2>/dev/null || true", owner.id());
    assert_eq!(crate::bench::host(&bench.root, &find), "");
}

async fn environment_is_an_allow_list(backend: Backend) {
    let bench = Bench::new(backend);
    let mut owner = bench.owner(&["env", "net:env"]);
    owner.envs([
        ("OPENAI_API_KEY", "SECRET"),
        ("ANYTHING", "SECRET"),
        ("GOFLAGS", "-v"),
        ("no_proxy", "example.invalid"),
    ]);
    let seen = results(owner.env("PIP_INDEX_URL", "https://me:SECRET@example.invalid/simple"));
    assert!(!seen.concat().contains("SECRET"), "{seen:?}");
    assert_eq!(seen[0].contains("GOFLAGS=-v"), backend != Backend::Container);
    assert!(!seen[0].contains("no_proxy") && seen[1].contains("no_proxy=example.invalid"), "{seen:?}");
    assert!(seen[1].contains("PIP_INDEX_URL=https://example.invalid/simple"));
}
