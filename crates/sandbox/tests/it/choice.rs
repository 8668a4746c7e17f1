//! Choosing a backend, and settings that are wrong.

use capstan_sandbox::{Backend, Config, Sandbox, probe};

use crate::bench::{Bench, LONG};

#[test]
fn backend_names_are_read_in_any_case() {
    assert_eq!(" BubbleWrap".parse::<Backend>().unwrap(), Backend::Bubblewrap);
    assert!("chroot".parse::<Backend>().unwrap_err().to_string().contains("hint: use auto, bubblewrap"));
}

#[test]
fn auto_takes_the_systems_best() {
    let best = if cfg!(target_os = "macos") { Backend::Seatbelt } else { Backend::Bubblewrap };
    let found = probe(&Bench::in_place(Backend::Auto).config).unwrap();
    assert!(found.backend == best && !found.version.is_empty(), "{found:?}");
}

#[tokio::test]
async fn wrong_settings_are_named_and_nothing_runs() {
    let bench = Bench::new(Backend::Auto);
    type Spoil = fn(&mut Config);
    let cases: [(Spoil, &str); 6] = [
        (|config| config.workspace.push("missing"), "missing"),
        (|config| config.files.push("/no/such/file".into()), "/no/such/file"),
        (|config| config.limits.memory_mb = Some(0), "memory_mb"),
        (|config| drop(config.variables.insert("A=B".into(), "c".into())), "A=B"),
        (|config| config.backend = Backend::Container, "no image is set"),
        (|config| config.program = "/usr/bin/false".into(), "did not start"),
    ];
    for (spoil, cause) in cases {
        let mut config = bench.config.clone();
        spoil(&mut config);
        let error = Sandbox::new(config).run("true", LONG, false).await.unwrap_err();
        let text = error.to_string();
        assert!(!error.may_have_run() && text.contains(cause) && text.contains("\n hint: "), "{text}");
    }
}

#[cfg(target_os = "linux")]
mod without_user_namespaces {
    use capstan_sandbox::Backend;

    use crate::bench::{Bench, results};
    use crate::mounts::with_bwrap;

    const BLOCKED: &str = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1";

    #[test]
    fn auto_goes_on_to_landlock() {
        let bench = Bench::new(Backend::Auto);
        let seen = results(bench.owner(&["cat deps/lib.txt", "probe"]).env("PATH", with_bwrap(&bench, BLOCKED)));
        assert!(seen[0] == "library\n" && seen[1].starts_with("[\"landlock\""), "{seen:?}");
    }

    #[test]
    fn the_backend_that_failed_leaves_nothing_in_landlocks_way() {
        let mut bench = Bench::new(Backend::Auto);
        std::os::unix::fs::symlink(bench.checkout("code.txt"), bench.checkout("deps/link")).unwrap();
        bench.config.files.push(".env".into());
        let mut owner = bench.owner(&["echo task >code.txt; cat deps/link .env"]);
        assert_eq!(results(owner.env("PATH", with_bwrap(&bench, BLOCKED))), ["task\nSECRET\n"]);
    }

    #[test]
    fn with_no_backend_left_there_is_one_error_and_nothing_runs() {
        let bench = Bench::in_place(Backend::Auto);
        let seen = results(bench.owner(&[": >ran"]).env("PATH", with_bwrap(&bench, BLOCKED))).concat();
        for part in ["no sandbox works here", "uid map", "landlock: in place", "container: no image", "--no-sandbox"] {
            assert!(seen.contains(part), "{seen}");
        }
        assert!(!bench.checkout("ran").exists());
    }
}
