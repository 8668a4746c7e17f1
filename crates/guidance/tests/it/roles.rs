//! Role files, as people write them.

use capstan_guidance::Roles;

use crate::{Disk, deny};

fn roles(path: &str, text: &str) -> Roles {
    let disk = Disk::new(&[(&format!("repo/{path}"), text)]);
    Roles::find(&disk.at("repo"), None, &disk.at("config"), &deny())
}

#[test]
fn untidy_front_matter_gives_the_same_role() {
    let clean = "---\ndescription: 'Use when: asked'\ntools: [read_file, search_code]\nread_only: true\n---\nLook.\n";
    let wanted = roles(".capstan/agents/code-reader.md", clean).get("code-reader").unwrap();
    assert!(wanted.read_only && wanted.tools == Some(vec!["read_file".into(), "search_code".into()]));
    for (old, new) in [
        ("'Use when: asked'", "Use when: asked"),
        ("'Use when: asked'", "Use\n  when: asked\nargument-hint: [a] [b]"),
        ("'Use when: asked'\ntools: [read_file, search_code]", "Use when: asked\ntools:\n  - Read\n  - Grep"),
        ("[read_file, search_code]", "Read_File，SEARCH_CODE"),
        ("read_only: true", "readOnly: True"),
        ("read_only: true", "Read-Only:yes"),
        ("read_only: true", "read_only：true"),
        ("read_only: true", "read_only:\u{a0}true"),
        ("\n", "\r\n"),
        ("\n", "\r"),
    ] {
        let found = roles(".claude/Agents/Code Reader.MD", &clean.replace(old, new));
        assert_eq!((found.get("code-reader"), found.problems()), (Ok(wanted.clone()), &[][..]), "{new:?}");
    }
}

#[test]
fn a_role_whose_restriction_is_unclear_is_reported_and_left_out() {
    for (text, problem) in [
        ("---\nread_only: true\nLook.", "never ends"),
        ("---\ndescription: Looks\n  read_only: true\n---\n", "line 3"),
        ("---\nread_only: maybe\n---\n", "neither true nor false"),
    ] {
        let found = roles(".capstan/agents/a.md", text);
        assert!(found.get("a").is_err() && matches!(found.problems(), [only] if only.contains(problem)), "{found:?}");
    }
}

#[test]
fn a_misspelt_tool_is_reported_and_another_agents_is_not() {
    let found = roles(".capstan/agents/a.md", "---\ntools: WebFetch, mcp__wiki__save, git_*, raed_file\n---\nLook.");
    assert!(found.get("a").is_ok() && matches!(found.problems(), [only] if only.contains("raed_file")), "{found:?}");
}
