//! Which checks a change selects, and which files they leave uncovered.

use capstan_checks::{Kind, Project};

use crate::{change, none_wrong, project};

const CASE: &str = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n";

/// Each row is a changed path, a piece of each command that it selects, and whether a test covers it.
#[track_caller]
fn check(project: &Project, rows: &[(&str, &[&str], bool)]) {
    none_wrong(rows.iter().filter_map(|(path, wanted, is_covered)| {
        let changed = [change(path, "a", "b")];
        let commands: Vec<_> = project.checks_for(&changed).into_iter().map(|check| check.command + "$").collect();
        let covered = !project.concerns(&changed).contains(&format!("no test covers {path}"));
        let is_right =
            commands.len() == wanted.len() && commands.iter().zip(*wanted).all(|(found, piece)| found.contains(piece));
        (!is_right || covered != *is_covered).then(|| format!("{path}: {commands:?}, covered: {covered}"))
    }));
}

#[test]
fn cargo_runs_changed_packages_and_their_dependants() {
    let test = "#[test] fn t() {}";
    let project = project(
        &[
            (
                "Cargo.toml",
                "\u{feff}[workspace]\r\nmembers = ['crates/*']\r\nexclude = ['tool']\r\n[workspace.dependencies]\r\na = { path = 'crates/a' }\r\n",
            ),
            ("crates/a/Cargo.toml", "[package]\nname = 'a'"),
            ("crates/a/src/lib.rs", ""),
            ("crates/b/Cargo.toml", "[package]\nname = 'b'\n[dependencies]\na.workspace = true"),
            ("crates/b/src/lib.rs", test),
            (
                "crates/c/Cargo.toml",
                "[package]\nname = 'c'\n[target.'cfg(unix)'.dev-dependencies]\nb = { path = '../b' }",
            ),
            ("crates/c/tests/t.rs", test),
            ("crates/c/tests/fixtures/x/Cargo.toml", "[package]\nname = 'x'"),
            ("crates/d/Cargo.toml", "[package]\nname = 'd'"),
            ("tool/Cargo.toml", "[package]\nname = 'tool'"),
            ("tool/src/main.rs", test),
        ],
        &[],
    );
    check(
        &project,
        &[
            ("crates/a/src/lib.rs", &["cargo test --offline --no-fail-fast -p a -p b -p c$"], true),
            ("crates/c/tests/fixtures/x/src/lib.rs", &["fast -p c$"], true),
            ("crates/d/src/lib.rs", &["fast -p d$"], false),
            ("tool/src/main.rs", &["cd tool && cargo test --offline --no-fail-fast$"], true),
            ("Cargo.lock", &["--workspace$", "cd tool"], true),
            ("crates/b/README.md", &["fast -p b$"], true),
            ("crates/b/page.js", &[], false),
        ],
    );
    assert_eq!(project.concerns(&[change("crates/d/src/lib.rs", "", test)]), [""; 0]);
    assert_eq!(project.checks_for(&[]).len(), 2);
    assert!(serde_json::to_string(&project).unwrap().len() < 1000);
}

#[test]
fn python_layouts() {
    check(
        &project(&[("test_calc.py", CASE)], &[]),
        &[
            ("calc.py", &["-m unittest discover$"], true),
            ("README.md", &["unittest"], true),
            ("data/a.csv", &["unittest"], true),
            ("web/app.js", &[], false),
        ],
    );
    check(
        &project(&[("tests/test_a.py", CASE), ("tests/unit/b_test.py", CASE)], &[]),
        &[("a.py", &["discover -s tests$", "-s tests/unit -p '*_test*.py'$"], true)],
    );
    check(
        &project(&[("test_a.py", "def test_a(): pass"), (".venv/bin/python", ""), ("src/a.py", "")], &[]),
        &[("src/a.py", &["PYTHONPATH=\"$PWD\"/src${PYTHONPATH:+:$PYTHONPATH} .venv/bin/python -B -m pytest"], true)],
    );
    let monorepo = project(
        &[
            ("a/pyproject.toml", "[project]\nname = 'my-a'"),
            ("a/tests/test_a.py", CASE),
            ("b/pyproject.toml", "[project]\nname = 'b'\ndependencies = ['My_A>=1']"),
            ("b/tests/test_b.py", CASE),
            ("c/setup.py", "setup(name='c')"),
        ],
        &[],
    );
    check(
        &monorepo,
        &[
            ("a/a.py", &["cd a && ", "cd b && PYTHONPATH=\"$OLDPWD\"/a$"], true),
            ("b/b.py", &["cd b"], true),
            ("c/c.py", &[], false),
            ("shared.json", &["cd a", "cd b"], true),
        ],
    );
}

#[test]
fn node_workspaces_and_managers() {
    let members = [
        ("packages/a/package.json", r#"{"name":"a","scripts":{"test":"jest"}}"#),
        (
            "packages/b/package.json",
            "\u{feff}{\"name\":\"b\",\"scripts\":{\"test\":\"jest\"},\"dependencies\":{\"a\":\"*\"}}",
        ),
        ("packages/c/package.json", r#"{"name":"c","scripts":{"test":"echo \"Error: no test specified\" && exit 1"}}"#),
        ("node_modules/x/package.json", r#"{"name":"x","scripts":{"test":"jest"}}"#),
    ];
    let npm = [("package.json", r#"{"workspaces":["packages/*"],"scripts":{"test":"npm test --workspaces"}}"#)];
    let pnpm = [("package.json", "{}"), ("pnpm-workspace.yaml", "packages:\n  - 'packages/**'\n")];
    for (root, command) in
        [(&npm[..], "cd packages/b && CI=true npm test$"), (&pnpm[..], "cd packages/b && CI=true pnpm test$")]
    {
        check(
            &project(&[root, &members].concat(), &[]),
            &[
                ("packages/a/a.ts", &["packages/a", command], true),
                ("packages/b/b.js", &[command], true),
                ("packages/c/c.js", &[], false),
                ("tsconfig.json", &["packages/a", command], true),
            ],
        );
    }
    let root_runner = [
        ("package.json", r#"{"workspaces":["p/*"],"scripts":{"test":"vitest"}}"#),
        ("bun.lock", ""),
        ("p/a/package.json", "{}"),
        ("p/a/a.test.ts", ""),
        ("p/b/package.json", "{}"),
    ];
    check(&project(&root_runner, &[]), &[("p/a/a.ts", &["bun run test$"], true), ("p/b/b.ts", &[], false)]);
    let watching = [("package.json", r#"{"scripts":{"test":"jest --watchAll --ci"}}"#)];
    check(&project(&watching, &[]), &[("a.js", &["sh -c 'jest --ci'$"], true)]);
}

#[test]
fn go_modules_and_folders_that_no_test_imports() {
    let project = project(
        &[
            ("go.work", "use (\n\t./a\n\t./b // app\n)\n"),
            ("a/go.mod", "module x.org/a\r\n"),
            ("a/a.go", "package a"),
            ("b/go.mod", "module x.org/b\n"),
            ("b/b_test.go", "package b\nimport \"x.org/a\"\n"),
            ("b/cmd/main.go", "package main"),
            ("c/go.mod", "module c\n"),
            ("c/c_test.go", ""),
        ],
        &[],
    );
    check(
        &project,
        &[
            ("a/a.go", &["cd b && GOPROXY=off go test -count=1 -v ./...$"], true),
            ("b/cmd/main.go", &["cd b"], false),
            ("c/c.go", &["GOWORK=off"], true),
        ],
    );
}

#[test]
fn maven_and_gradle_modules() {
    let maven = project(
        &[
            (
                "pom.xml",
                "\u{feff}<project xmlns='x'><artifactId>p</artifactId><modules><module>a</module><module>b</module><module>c</module></modules></project>",
            ),
            ("mvnw", ""),
            ("a/pom.xml", "<project><artifactId>a</artifactId></project>"),
            (
                "b/pom.xml",
                "<project><artifactId>b</artifactId><dependency><artifactId>a</artifactId></dependency></project>",
            ),
            ("b/src/test/java/BTest.java", ""),
            ("c/pom.xml", "<project><artifactId>c</artifactId></project>"),
        ],
        &[],
    );
    check(
        &maven,
        &[
            (
                "a/src/main/java/A.java",
                &["bash mvnw --offline --batch-mode --fail-at-end test --also-make -pl :a -pl :b$"],
                true,
            ),
            ("c/src/main/java/C.java", &["-pl :c$"], false),
            ("pom.xml", &["--also-make$"], true),
        ],
    );
    let gradle = project(
        &[
            ("settings.gradle.kts", "include(\":core:data-model\", \"app\", \"other\")"),
            ("core/data-model/src/main/A.kt", ""),
            ("app/build.gradle.kts", "dependencies { implementation(projects.core.dataModel) }"),
            ("app/src/test/AppTest.kt", ""),
            ("other/src/test/OtherTest.kt", ""),
        ],
        &[],
    );
    check(
        &gradle,
        &[
            ("core/data-model/src/main/A.kt", &[" :app:test :core:data-model:test$"], true),
            ("gradle/libs.versions.toml", &["\" test$"], true),
        ],
    );
}

#[test]
fn make_covers_what_nothing_better_does() {
    check(&project(&[("Makefile", "check: a\r\n\t./a\r\n")], &[]), &[("a.c", &["make check$"], true)]);
    let beside = |recipe| project(&[("Makefile", recipe), ("test_a.py", CASE)], &[]);
    check(&beside("test:\n\tpython3 -m unittest\n"), &[("a.py", &["discover"], true), ("a.js", &[], false)]);
    check(&beside("test:\n\t./c_tests\n"), &[("a.py", &["discover"], true), ("a.c", &["make test"], true)]);
    let scripts = project(&[("Makefile", "test:\n\tpython3 test_a.py\n"), ("test_a.py", "assert 1")], &[]);
    check(&scripts, &[("a.py", &["make test"], true)]);
}

#[test]
fn lint_stands_in_only_where_there_are_no_tests() {
    let linted = project(&[("pyproject.toml", "[tool.ruff]\n")], &[]);
    check(&linted, &[("a.py", &["ruff check"], false)]);
    assert_eq!(linted.checks_for(&[change("a.py", "a", "b")])[0].kind, Kind::Lint);
    check(&project(&[("ruff.toml", ""), ("test_a.py", CASE)], &[]), &[("a.py", &["unittest"], true)]);
    check(&project(&[], &[]), &[("a.py", &[], false), ("a.md", &[], true)]);
}

#[test]
fn given_checks_replace_detection() {
    check(&project(&[("test_a.py", CASE)], &["./a", "./b"]), &[("a.js", &["./a$", "./b$"], true)]);
}

#[test]
fn a_large_tree_is_walked_whole_without_what_it_ignores() {
    let names: Vec<_> = (0..1200).map(|n| format!("d{}/f{n}.txt", n % 20)).collect();
    let mut files: Vec<_> = names.iter().map(|name| (name.as_str(), "")).collect();
    files.extend([("d7/test_a.py", CASE), ("out/test_b.py", CASE), (".gitignore", "out/")]);
    check(&project(&files, &[]), &[("d7/a.py", &["-s d7$"], true)]);
}

#[test]
fn comments_and_trailing_commas_hide_no_script() {
    let manifest = "// Ours.\n{\"scripts\": {\"test\": \"node --test\",},}";
    let project = project(&[("package.json", manifest)], &[]);
    check(&project, &[("a.js", &["npm test"], true)]);
    let weakened = manifest.replace("node --test", "node --test || true");
    let concerns = project.concerns(&[change("package.json", manifest, &weakened)]);
    assert_eq!(concerns, ["the test settings in package.json were changed"]);
}

#[test]
fn manifests_that_would_multiply_are_read_as_written() {
    let numbered = |each: &dyn Fn(usize) -> String| (0..20_000).map(each).collect::<String>();
    let aliases = numbered(&|n| format!("a{}: &a{0} [*a{n}, *a{n}]\n", n + 1));
    let pnpm = format!("a0: &a0 x\n{aliases}packages: [examples/*]\ndeep:\n{}", "- ".repeat(100_000));
    let chain = numbered(&|n| format!(", \"s{n}\": \"npm run s{}\"", n + 1));
    let manifest = format!("{{\"scripts\": {{\"test\": \"npm run s0\"{chain}}}}}");
    let files = [("package.json", "{}"), ("pnpm-workspace.yaml", &pnpm), ("examples/a/package.json", &manifest)];
    check(&project(&files, &[]), &[("examples/a/a.js", &["cd examples/a && CI=true pnpm test"], true)]);
    let words = numbered(&|n| format!("test{n} "));
    let makefile = format!("test {words}: {words}\n\t./run\n");
    check(&project(&[("Makefile", &makefile)], &[]), &[("a.c", &["make test"], true)]);
}
