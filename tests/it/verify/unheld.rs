//! A verdict holds for what a merge delivers, not for what commands left in files that git ignores.

use capstan_testkit::ScriptedModel;

use crate::project::{Project, Ran, done, fix};
use crate::record::{BACKENDS, on_backend};
use crate::script::{assert_has, bash, text};

const MAKEFILE: &str = "build:\n\tmkdir -p out && cp calc.py out/calc.py\n";

fn project() -> Project {
    let project = Project::calculator();
    project.write(".gitignore", "local.cfg\n*.log\n*.new\ndist/\nout/\n");
    project.write("Makefile", MAKEFILE);
    project.write("build.sh", "make\n");
    for path in ["local.cfg", "dist/app.js", "dist/stale.js", "node_modules/p/index.js"] {
        project.write(path, "old\n");
    }
    project
}

fn run(project: &Project, commands: &[&str], check: &str, more: &[&str]) -> Ran {
    let turns = [fix()].into_iter().chain(commands.iter().map(|command| bash(command))).chain([done()]);
    project.run(&ScriptedModel::start(turns.collect::<Vec<_>>()), &[&["--auto", "--check", check], more].concat())
}

#[test]
fn a_pass_that_needs_what_a_command_wrote_to_an_ignored_file_goes_to_review() {
    let cases = [
        ("echo new > local.cfg", "grep -q new local.cfg", "local.cfg"),
        ("echo new > made.new", "grep -q new made.new", "made.new"),
        ("python3 -c \"open('.' + 'env', 'w').write('new')\"", "grep -q new .en?", ".env"),
        ("rm local.cfg", "test ! -e local.cfg", "local.cfg"),
        ("rm dist/stale.js", "test ! -e dist/stale.js", "dist/stale.js"),
        ("make; echo new >> dist/app.js", "grep -q new dist/app.js", "dist/app.js"),
        ("cd node_modules; cd p; echo new > index.js", "grep -q new node_modules/p/index.js", "p/index.js"),
        // The check's own write must not hide the command's.
        ("echo new > local.cfg", "grep -q new local.cfg && echo used >> local.cfg", "local.cfg"),
    ];
    for backend in BACKENDS {
        for (command, check, path) in cases {
            let ran = run(&on_backend(project(), backend), &[command, "make"], check, &[]).ends("review");
            assert_has(&ran.detail(), &["no diff holds", path, "does not pass"]);
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn in_place_it_is_the_sandboxs_own_copies_that_the_checkout_does_not_get() {
    for (path, end) in [("local.cfg", "review"), ("dist/app.js", "review"), ("made.new", "verified")] {
        run(&project(), &[&format!("echo new > {path}")], &format!("grep -q new {path}"), &["--in-place"]).ends(end);
    }
}

#[test]
fn build_output_causes_no_review_and_no_notice() {
    for backend in BACKENDS {
        for build in ["make", "rm -rf out && make build 2>&1 | tail -3", "sh build.sh > build.log"] {
            let project = on_backend(project(), backend);
            let ran = run(&project, &["ls", build, "cat calc.py"], "grep -q 'a + b' out/calc.py", &[]).ends("verified");
            assert_eq!(ran.result()["answer"], "Done.", "{backend}: {build}");
        }
    }
}

#[test]
fn an_ignored_file_that_no_check_needs_is_only_named() {
    let check = "git log -1 && grep -q old dist/app.js && grep -q old local.cfg && python3 -m unittest";
    for backend in BACKENDS {
        let ran = run(&on_backend(project(), backend), &["echo tried > try.log"], check, &[]).ends("verified");
        assert_has(ran.result()["answer"].as_str().unwrap(), &["does not get these: try.log."]);
    }
}

#[test]
fn a_task_whose_only_change_is_to_an_ignored_file_says_so() {
    let model = ScriptedModel::start(vec![bash("echo new > local.cfg"), done()]);
    let ran = project().run(&model, &["--auto"]).ends("answered");
    assert_has(ran.result()["answer"].as_str().unwrap(), &["does not get these: local.cfg."]);
}

#[test]
fn every_run_on_the_start_has_the_checkouts_ignored_folders() {
    let [first, second] = ["calc.py", "./calc.py"].map(|path| format!("test -f dist/app.js && grep -q 'a - b' {path}"));
    let model = ScriptedModel::start(vec![fix(), done()]);
    project().run(&model, &["--check", &first, "--check", &second]).exits(1);
    let told = text(&model.requests()[2]);
    assert!(told.contains(&second) && !told.contains("Already failing"), "{told}");
}
