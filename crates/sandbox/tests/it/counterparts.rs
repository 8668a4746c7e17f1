//! Real toolchains inside. These need Node, Java, Git LFS, Python's `venv` and setuptools, and on Linux Podman.

use std::path::Path;
use std::sync::LazyLock;

use capstan_sandbox::{Backend, End};

use crate::bench::{Bench, LONG, host, write};

const WITH_HOST_TOOLS: &[Backend] = if cfg!(target_os = "macos") {
    &[Backend::Seatbelt, Backend::None]
} else {
    &[Backend::Bubblewrap, Backend::Landlock, Backend::None]
};

/// An image made from this machine's own programs, since no registry need be reachable.
pub fn image() -> String {
    const NAME: &str = "localhost/capstan-sandbox-test:1";
    const BUILD: &str = r#"exec 9>"${TMPDIR:-/tmp}/capstan-sandbox-image.lock"; flock 9
        podman image exists $name 9>&- && exit
        programs=$(PATH=/usr/bin:/bin; type -P bash sh cat env git head ls mkdir python3 rm sleep tail tr wc yes)
        python=$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')
        libraries=$(ldd $programs | grep -o '/[^ :]*\.so[^ :]*' | sort -u)
        tar -ch --hard-dereference --exclude 'config-3*' $programs $libraries $python |
            podman import --change ENV=PATH=/usr/bin - $name 9>&-"#;
    static BUILT: LazyLock<String> = LazyLock::new(|| host(Path::new("/"), &format!("name={NAME}; {BUILD}")));
    LazyLock::force(&BUILT);
    NAME.into()
}

struct Project<'a> {
    files: &'a [(&'a str, &'a str)],
    /// What the user runs in the checkout, before the task and during it.
    build: &'a str,
    check: &'a str,
    /// Holds `41`, which the check wants.
    code: &'a str,
}

/// The check passes as the code is, and fails once the task's copy alone is broken, whatever the user does meanwhile.
async fn check_sees_the_tasks_code(project: Project<'_>) {
    for &backend in WITH_HOST_TOOLS {
        // A colon would split `PATH`.
        let bench = Bench::named(backend, "my 项目");
        project.files.iter().for_each(|(path, text)| write(bench.checkout(path), text));
        host(&bench.config.checkout, &format!("{}; git add .; git commit -qm project", project.build));
        let (bench, mut workspace) = bench.with_worktree();
        let sandbox = bench.sandbox();
        let passed = sandbox.run(project.check, LONG, false).await.unwrap();
        assert_eq!(passed.end, End::Exit(0), "{backend}: {}", passed.text);

        let code = bench.config.workspace.join(project.code);
        write(&code, &crate::bench::read(&code).replacen("41", "40", 1));
        host(&bench.config.checkout, &format!("echo >>{}; {}", project.code, project.check));
        workspace.freshen().unwrap();
        let failed = sandbox.run(project.check, LONG, false).await.unwrap();
        assert!(failed.end != End::Exit(0) && failed.text.contains("got 40"), "{backend}: {}", failed.text);
        sandbox.close().await;
        host(&bench.config.checkout, project.check);
    }
}

#[tokio::test]
async fn editable_python_install_runs_the_tasks_code() {
    check_sees_the_tasks_code(Project {
        files: &[
            (".gitignore", ".venv/\n*.egg-info/\n__pycache__/\ndeps/\n.env\n"),
            ("setup.cfg", "[metadata]\nname = answer\n[options]\npackage_dir =\n  =src\npy_modules = answer\n[options.entry_points]\nconsole_scripts =\n  answer = answer:check\n"),
            ("setup.py", "import setuptools; setuptools.setup()\n"),
            ("src/answer.py", "VALUE = 41\ndef check():\n    assert VALUE + 1 == 42, f'got {VALUE}'\n"),
        ],
        // Before setuptools 70, pip's way needs the `wheel` package too.
        build: "python3 -m venv --system-site-packages .venv
            .venv/bin/pip install -q --no-index --no-build-isolation -e . || .venv/bin/python setup.py -q develop",
        check: ".venv/bin/python .venv/bin/answer",
        code: "src/answer.py",
    })
    .await;
}

#[tokio::test]
async fn node_modules_lead_to_the_tasks_code() {
    check_sees_the_tasks_code(Project {
        files: &[
            (".gitignore", "node_modules/\ndeps/\n.env\n"),
            ("package.json", r#"{"name": "app", "workspaces": ["answer"], "scripts": {"test": "node test.js"}}"#),
            ("answer/package.json", r#"{"name": "answer", "version": "1.0.0"}"#),
            ("answer/index.js", "module.exports = 41;\n"),
            ("test.js", "const value = require('answer'); require('assert')(value + 1 === 42, `got ${value}`);\n"),
        ],
        build: "npm install --offline --no-audit --no-fund --no-update-notifier",
        check: "npm test --no-update-notifier",
        code: "answer/index.js",
    })
    .await;
}

#[tokio::test]
async fn cargo_builds_the_tasks_code_with_the_users_crates() {
    check_sees_the_tasks_code(Project {
        files: &[
            (".gitignore", "target/\ndeps/\n.env\n"),
            ("Cargo.toml", "[package]\nname = \"answer\"\nedition = \"2021\"\n[dependencies]\nitoa = \"1\"\n[workspace]\n"),
            ("src/main.rs", "fn main() { let value = 41; assert!(value + 1 == 42, \"got {}\", itoa::Buffer::new().format(value)); }\n"),
        ],
        build: "cargo build --offline",
        check: "cargo run --offline",
        code: "src/main.rs",
    })
    .await;
}

#[tokio::test]
async fn git_lfs_leaves_git_status_working() {
    for &backend in WITH_HOST_TOOLS {
        let bench = Bench::in_place(backend);
        host(
            &bench.config.checkout,
            "git lfs install --local; git lfs track '*.bin'; echo big >a.bin; git add .; git commit -qm big",
        );
        let text = bench
            .with_worktree()
            .0
            .once("touch a.bin; git status -s; cat a.bin; echo bigger >a.bin; git status -s")
            .await;
        assert_eq!(text, "big\n M a.bin\n", "{backend}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn node_and_java_start_under_a_limit_for_each_process() {
    use std::os::unix::process::CommandExt;
    let mut bench = Bench::new(Backend::Bubblewrap);
    bench.config.limits.memory_mb = Some(2048);
    write(
        bench.config.workspace.join("A.java"),
        "class A { public static void main(String[] a) { System.out.println(2); } }",
    );
    host(&bench.root, &format!("cp '{}' driver", bench.config.program.display()));
    bench.config.program = bench.root.join("driver");
    let mut owner = bench.owner(&["node -p 1; java A.java"]);
    // Root would get a cgroup instead.
    if rustix::process::geteuid().is_root() {
        host(&bench.root, "chown -R 65534:65534 .");
        owner.uid(65534).gid(65534);
    }
    assert_eq!(crate::bench::results(&mut owner), ["1\n2\n"]);
}
