//! `capstan search` and `capstan index`.

use serde_json::json;

use crate::project::{Project, Ran};

const FILES: [(&str, &str); 4] =
    [("b.py", "rate = 1\r\n"), ("src/a.py", "x\ndef rate():\n"), ("notes 笔记.txt", "rate 汇率"), (".env", "rate")];

#[test]
fn matches_are_printed_by_path_as_text_or_json_with_or_without_git() {
    for project in [Project::plain(&FILES), Project::committed(&FILES)] {
        let all = project.capstan(&["search", "rate"]);
        assert_eq!(all.out, "b.py:1:rate = 1\nnotes 笔记.txt:1:rate 汇率\nsrc/a.py:2:def rate():\n", "{all:?}");
        let lines = project.capstan(&["search", "(?i)RATE =", "--glob", "*.py", "--json"]).lines();
        assert_eq!(lines, [json!({"path": "b.py", "line": 1, "text": "rate = 1"})]);
        let none = project.capstan(&["search", "absent"]);
        assert_eq!((none.status, none.out.as_str()), (Some(0), ""));
    }
}

#[test]
fn paths_are_seen_from_the_current_folder() {
    let project = Project::committed(&FILES);
    let from_src =
        |arguments| Ran::from(project.command(arguments).current_dir(project.root.join("src")).output().unwrap());
    assert_eq!(from_src(&["search", "rate"]).out, "a.py:2:def rate():\n");
    let symbols = from_src(&["search", "rate", "--mode", "symbol"]).out;
    assert!(symbols.contains("../b.py:1:") && symbols.lines().any(|line| line.starts_with("a.py:2:")), "{symbols}");
}

#[test]
fn a_glob_may_start_at_the_current_folder_in_every_mode() {
    let project = Project::committed(&[("[id]/in/a.py", "def rate():\n"), ("[id]/b.py", "def rate():\n")]);
    for mode in ["regex", "symbol", "meaning"] {
        for (glob, found) in [("in/*.py", "in/a.py"), ("./in/**", "in/a.py"), ("!in/**", "b.py")] {
            let mut command = project.command(&["search", "rate", "--mode", mode, "--glob", glob]);
            let ran = Ran::from(command.current_dir(project.root.join("[id]")).output().unwrap());
            assert_eq!(ran.out, format!("{found}:1:def rate():\n"), "{mode} {glob}: {ran:?}");
        }
    }
}

#[test]
fn a_bad_pattern_or_glob_is_wrong_usage() {
    let project = Project::plain(&FILES);
    for arguments in [&["search", "f("][..], &["search", ""], &["search", "x", "--glob", "*.{py"]] {
        let ran = project.capstan(arguments);
        assert!(ran.status == Some(2) && ran.err.contains("hint:"), "{ran:?}");
    }
}

#[test]
fn indexing_again_adds_only_what_is_new() {
    let project = Project::committed(&FILES);
    let added = || project.capstan(&["index", "--json"]).lines()[0]["added"].clone();
    assert_eq!(added(), 3);
    project.write("c.py", "new");
    assert_eq!(added(), 1);
    assert_eq!(project.git(&["status", "--short"]), "?? c.py\n");
}

#[test]
fn a_task_removes_the_indexes_of_a_deleted_repository() {
    let (project, gone) = (Project::committed(&FILES), Project::committed(&FILES));
    (0..300).for_each(|number| gone.write(format!("{number}.py"), crate::script::listing(200 + number)));
    Ran::from(gone.command(&["index"]).env("CAPSTAN_HOME", project.state()).output().unwrap()).exits(0);
    let caches = || ["grams", "words"].map(|name| project.state().join(name).read_dir().map_or(0, Iterator::count));
    assert_eq!(caches(), [1, 1]);
    drop(gone);
    project.run(&capstan_testkit::ScriptedModel::start(vec![crate::project::done()]), &[]).ends("answered");
    assert_eq!(caches(), [0, 0]);
}
