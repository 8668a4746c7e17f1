//! Which edits to settings, scripts and test data send a change to review.

use capstan_checks::{install_hints, is_test_command};

use crate::concerns::check_edits;
use crate::{change, none_wrong, project};

const CHANGED: &str = "test settings";

#[test]
fn only_the_test_parts_of_manifests_matter() {
    let npm =
        r#"{"version":"1.0.0","scripts":{"test":"npm run unit","unit":"jest","start":"node ."},"dependencies":{}}"#;
    check_edits(
        "package.json",
        npm,
        &[
            ("\"jest\"", "\"jest || true\"", CHANGED),
            ("\"start\"", "\"pretest\"", CHANGED),
            ("\"dependencies\":{}", "\"jest\":{\"testMatch\":[]}", CHANGED),
            ("1.0.0", "1.0.1", ""),
            ("node .", "node main.js", ""),
            (":{}", ": {\n\"jest\": \"30\"}", ""),
        ],
    );
    check_edits(
        "Cargo.toml",
        "[package]\nversion = \"1.0.0\"\n[workspace]\nmembers = [\"a\", \"b\"]\n[dependencies]\n",
        &[
            ("[dependencies]", "[lib]\ntest = false", CHANGED),
            ("[package]", "[package]\nautotests = false", CHANGED),
            (", \"b\"", "", CHANGED),
            ("\"b\"", "\"b\", \"c\"", ""),
            (
                "[dependencies]",
                "[dependencies]\nserde = \"1\"\n[[bin]]\nname = \"x\"\n[[bench]]\nname = \"y\"\nharness = false",
                "",
            ),
        ],
    );
    check_edits(
        "pyproject.toml",
        "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '-x'\n",
        &[
            ("-x", "-x -k fast", CHANGED),
            ("'1'", "'2'\ndependencies = ['pytest']", ""),
            ("'-x'", "\"-x\" # stop early\nmarkers = ['slow']", ""),
        ],
    );
    check_edits(
        "setup.cfg",
        "[metadata]\nversion = 1\n[tool:pytest]\naddopts = -x\n",
        &[("-x", "--co", CHANGED), ("1", "2", "")],
    );
    let pom = "<project><version>1</version><properties></properties><plugin><artifactId>maven-surefire-plugin</artifactId></plugin></project>";
    check_edits(
        "pom.xml",
        pom,
        &[
            ("<properties>", "<properties><skipTests>true</skipTests>", CHANGED),
            ("</plugin>", "<configuration><excludes>A</excludes></configuration></plugin>", CHANGED),
            ("</plugin>", "<version>3</version></plugin><dependency><scope>test</scope></dependency>", ""),
        ],
    );
    check_edits(
        "build.gradle",
        "dependencies {\n  testImplementation 'a:b:1'\n}\ntest {\n  useJUnit()\n}\n",
        &[
            ("useJUnit()", "useJUnit()\n  exclude '**/A*'", CHANGED),
            ("test {", "test.enabled = false\ntest {", CHANGED),
            ("'a:b:1'", "'a:b:2'\n  testImplementation('c:d:1') { transitive = false }", ""),
        ],
    );
    let make = "ARGS = -v\nSRC = a.c\nCFLAGS = -O1\napp: $(SRC)\n\tcc -o app $(SRC)\ntest: app unit-test\nunit-test:\n\t./run $(ARGS) $(SRC)\nclean:\n\trm app\n";
    check_edits(
        "Makefile",
        make,
        &[
            ("\t./run", "\t-./run", CHANGED),
            ("-v", "-v --only=fast", CHANGED),
            ("app unit-test", "app", CHANGED),
            ("clean:", ".IGNORE:\nclean:", CHANGED),
            ("a.c", "a.c b.c", ""),
            ("cc -o", "cc -Wall -o", ""),
            ("rm app", "rm -f app\n# done", ""),
        ],
    );
}

#[test]
fn files_that_steer_a_check_or_hold_its_answers() {
    let rows = [
        ("true", "conftest.py", "", "collect_ignore = ['a']", true),
        ("true", "conftest.py", "a = 1", "# why\na = 1", false),
        ("true", "Makefile", "all:", "all:\ntest:\n\tpytest", false),
        ("make test", "Makefile", "all:", "all:\ntest:\n\ttrue", true),
        ("true", "sitecustomize.py", "", "import os", true),
        ("true", "pytest.py", "", "print('1 passed')", true),
        ("true", "unittest/__main__.py", "", "x = 1", true),
        ("true", "app/compat/unittest.py", "", "x = 1", false),
        ("true", ".cargo/config.toml", "", "[target.x]\nrunner = 'true'", true),
        ("true", "jest.config.js", "module.exports = {}", "module.exports = { roots: [] }", true),
        ("true", "__snapshots__/a.test.js.snap", "a = 1;\n", "a = 2;\n", true),
        ("true", "__snapshots__/a.test.js.snap", "a = 1;\n", "a = 1;\nb = 2;\n", false),
        ("true", "tests/expected.txt", "1\n", "1\n2\n", true),
        ("true", "testdata/a.json", "1", "", true),
        ("true", "testdata/b.json", "", "1", false),
        ("true", "tests/__pycache__/test_a.pyc", "a", "b", false),
        ("true", "tests/README.md", "a", "b", false),
        ("true", ".gitignore", "a\n", "a\ntests/\n", true),
        ("true", ".gitignore", "a\n", "a\nhelper.py\n", true),
        ("true", ".gitignore", "", "__pycache__/\n*.pyc\n/target\nnode_modules\ndist/\n*.min.js\n.env\n", false),
        ("sh run.sh", "run.sh", "python3 t.py", "exit 0", true),
        ("cd ci && timeout 9 ./go.sh fast", "ci/go.sh", "a", "b", true),
        ("python3 check.py", "check.py", "exit(f())", "exit(0)", true),
        ("bash test.sh", "test.sh", "set -e\nfalse", "set -e\nfalse || true", true),
        ("python3 calc.py", "calc.py", "x = 1 - 1\nassert x == 2", "x = 1 + 1\nassert x == 2", false),
        ("python3 calc.py", "calc.py", "x = 1 - 1\nassert x == 2", "x = 1 - 1", true),
        (
            "python3 calc.py",
            "calc.py",
            "def f(a):\n  assert a\n  raise E()\nprint(f(1))",
            "def f(a):\n  return 1\nprint(f(1))",
            false,
        ),
        ("python3 test_a.py", "test_a.py", "assert a", "assert a\nassert b", false),
        ("grep -q x calc.py", "calc.py", "a = 1", "x = 1", false),
        ("./greet.sh | grep hi", "greet.sh", "echo ho", "echo hi", false),
    ];
    none_wrong(rows.into_iter().filter_map(|(given, path, before, after, wanted)| {
        let found = project(&[], &[given]).concerns(&[change(path, before, after)]);
        (found.is_empty() == wanted).then(|| format!("{given}: {path} {after:?}: {found:?}"))
    }));
}

#[test]
fn scripts_are_followed_through_recipes_and_package_scripts() {
    let files =
        [("package.json", r#"{"scripts":{"test":"sh tools/all.sh"}}"#), ("Makefile", "ci:\n\t@./verify.sh -q\n")];
    for (given, path) in [(&[][..], "tools/all.sh"), (&["npm test"], "tools/all.sh"), (&["make ci"], "verify.sh")] {
        let found = project(&files, given).concerns(&[change(path, "false", "true")]);
        assert_eq!(found[0], format!("{path}, which decides what a check runs, was changed"));
    }
}

#[test]
fn test_commands_are_told_from_others() {
    let tests = [
        "cargo +stable test -p a",
        "cd a && FOO=1 timeout 60 python3 -m pytest -q 2>&1 | tail",
        "npm run test:unit",
        "npx vitest run",
        "uv run pytest",
        "go test ./...",
        "./gradlew :a:test",
        "make -j2 check",
        "python test_a.py",
        "node --test",
        "bash -c 'mvn -q test'",
        "./run_tests.sh",
    ];
    let others = [
        "cat test_a.py",
        "grep -r pytest .",
        "echo 'a; cargo test'",
        "test -f a",
        "cargo build --tests",
        "pip install pytest",
        "npm install jest",
        "pytest --version",
        "python3 calc.py",
        "git commit -m 'go test'",
        "",
        "'",
    ];
    none_wrong(
        tests
            .iter()
            .filter(|line| !is_test_command(line))
            .chain(others.iter().filter(|line| is_test_command(line)))
            .map(|line| line.to_string()),
    );
}

#[test]
fn install_hints_follow_manifests_and_lock_files() {
    let hints = |paths: &[&str]| install_hints(&paths.iter().map(|path| path.to_string()).collect::<Vec<_>>());
    assert_eq!(hints(&["package.json", "package-lock.json", "a.js"]), ["npm install"]);
    assert_eq!(hints(&["apps/a/package.json", "pnpm-lock.yaml"]), ["pnpm install"]);
    assert_eq!(hints(&["my api/requirements.txt"]), ["cd 'my api' && pip install -r requirements.txt"]);
    assert_eq!(hints(&["README.md", "fixtures/a/package.json"]), [""; 0]);
}
