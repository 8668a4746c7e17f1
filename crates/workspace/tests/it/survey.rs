use std::path::PathBuf;

use capstan_workspace::{Checkout, survey};

use crate::fixture::{Fixture, INIT};

fn names(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.to_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn survey_agrees_with_git_on_what_is_ignored() {
    let fixture = Fixture::new(
        r"printf '\xef\xbb\xbf*.log\r\n# \xb1\xa8\r\n!keep.log\r\n/build/\r\n报告/\r\ndocs/**/*.tmp\r\n' > .gitignore
        mkdir -p build/cache src/build docs/a 报告; echo '!sub.log' > src/.gitignore; echo mine >> .git/info/exclude
        touch a.log keep.log build/{kept,junk,cache/x} src/{sub.log,b.log,build/x} docs/a/x.tmp docs/y 报告/x mine forced.log
        git add -f build/kept forced.log",
    );
    fixture.sh("touch untracked named; echo named > ../excludes; git config core.excludesFile ../excludes");
    let found = survey(&fixture.root, &mut |_| {}).unwrap();
    let by_git = fixture.sh("git ls-files -co --exclude-standard | sort | xargs");
    assert_eq!(names(&found.files), by_git.trim());
    assert_eq!(names(&found.ignored_dirs), "build/cache 报告");
    assert_eq!(names(&found.ignored_files), "a.log build/junk docs/a/x.tmp mine named src/b.log");
}

#[test]
fn caches_and_ignore_files_count_without_git() {
    let fixture = Fixture::plain(
        "mkdir -p p/__pycache__ node_modules/x env out; touch p/a.py p/__pycache__/a.pyc env/pyvenv.cfg out/CACHEDIR.TAG a.o
        echo '*.o' > .gitignore; mkfifo pipe",
    );
    let found = survey(&fixture.root, &mut |_| {}).unwrap();
    assert_eq!(names(&found.files), ".gitignore p/a.py");
    assert_eq!(names(&found.ignored_dirs), "env node_modules out p/__pycache__");
}

#[test]
fn nested_repositories_have_their_own_rules() {
    let fixture = Fixture::new("echo '*.log' > .gitignore");
    fixture.sh(&format!("mkdir inner; cd inner; {INIT}; echo '*.o' > .gitignore; touch a.log a.o b.o; git add -f b.o"));
    let found = survey(&fixture.root, &mut |_| {}).unwrap();
    assert_eq!(names(&found.files), ".gitignore inner/.gitignore inner/a.log inner/b.o");
    assert_eq!(names(&found.nested_git), "inner/.git");
}

#[test]
fn checkout_is_found_from_below_and_from_a_linked_worktree() {
    let fixture = Fixture::new("mkdir -p a/b; touch a/b/c");
    fixture.sh("git worktree add -q ../linked");
    let main = Checkout::find(&fixture.root.join("a/b")).unwrap();
    assert_eq!(main.root, fixture.root);
    main.require_commit().unwrap();
    let linked = Checkout::find(&fixture.top.join("linked/a")).unwrap().git.unwrap();
    assert_eq!(linked.git_dir, fixture.root.join(".git/worktrees/linked"));
    assert_eq!(linked.common_dir, fixture.root.join(".git"));
}

#[test]
fn without_a_commit_the_hint_names_in_place() {
    for script in ["", INIT] {
        let fixture = Fixture::plain(script);
        let error = Checkout::find(&fixture.root).unwrap().require_commit().unwrap_err().to_string();
        assert!(error.contains("--in-place"), "{error}");
    }
}

#[test]
fn endless_nesting_is_refused() {
    let fixture = Fixture::plain(&format!("mkdir -p {}", "d/".repeat(201)));
    assert!(survey(&fixture.root, &mut |_| {}).unwrap_err().to_string().contains("200 levels"));
}
