//! `AGENTS.md` and `CLAUDE.md`.

use capstan_guidance::{Error, Instructions, instructions_in};
use capstan_text::tokens;

use crate::{Disk, deny};

fn read(files: &[(&str, &str)], folder: &str) -> Result<Option<Instructions>, Error> {
    instructions_in(&Disk::new(files).at("repo"), folder, &deny(), 100)
}

#[test]
fn agents_md_wins_in_any_letter_case_and_only_in_its_own_folder() {
    let files = [
        ("repo/agents.MD", "\u{feff}one\r\ntwo\r\n"),
        ("repo/CLAUDE.md", "other"),
        ("repo/前 端/AGENTS.md", " \n"),
        ("repo/前 端/Claude.md", "web"),
        ("repo/linked/AGENTS.md", "->repo/CLAUDE.md"),
        ("repo/src/a.rs", ""),
    ];
    for (folder, path, text) in
        [("", "agents.MD", "one\ntwo"), ("前 端", "前 端/Claude.md", "web"), ("linked", "linked/AGENTS.md", "other")]
    {
        assert_eq!(read(&files, folder).unwrap(), Some(Instructions { path: path.into(), text: text.into() }));
    }
    assert_eq!((read(&files, "src").unwrap(), read(&files, "gone").unwrap()), (None, None));
}

#[test]
fn a_link_neither_leaves_the_root_nor_reaches_a_denied_file() {
    for (target, problem) in [("repo-other/a", "outside"), ("repo/.env", "denied"), ("repo/.git/config", "denied")] {
        let error = read(&[(target, "secret"), ("repo/AGENTS.md", &format!("->{target}"))], "").unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
    }
}

#[test]
fn claude_md_imports_each_readable_file_once() {
    let files = [
        ("repo/AGENTS.md", "root"),
        ("repo/a/CLAUDE.md", "@../AGENTS.md\nSee @docs/b.md.\n`@c.md` @alice @../.env @../../out\n```\n@c.md\n```"),
        ("repo/a/docs/b.md", "b @../CLAUDE.md"),
        ("repo/a/c.md", "secret"),
        ("repo/.env", "secret"),
        ("out", "secret"),
    ];
    let text = read(&files, "a").unwrap().unwrap().text;
    assert_eq!(text, "root\nSee @docs/b.md.\nb @../CLAUDE.md\n`@c.md` @alice @../.env @../../out\n```\n@c.md\n```");
}

#[test]
fn long_instructions_are_cut_with_a_note() {
    let text = read(&[("repo/AGENTS.md", &"Keep it short.\n".repeat(500))], "").unwrap().unwrap().text;
    assert!(text.ends_with("short.\n[Cut here for length. Read AGENTS.md for the rest.]"), "{text}");
    assert!((70..=100).contains(&tokens::estimate(&text)));
}
