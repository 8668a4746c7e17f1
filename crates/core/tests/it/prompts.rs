//! The words that start every request, as people review them.

use capstan_core::own_tools;
use capstan_core::prompt::{self, Background};

#[test]
fn the_system_prompt_reads_as_reviewed() {
    let full = prompt::system(&Background {
        read_only: true,
        checks: &["make test".into()],
        folder: "web",
        instructions: &[prompt::instructions("AGENTS.md", "INSTRUCTIONS\n")],
        skills: "SKILLS",
        context: Some("CONTEXT"),
    });
    assert!(full.starts_with(&prompt::system(&Background::default())));
    insta::assert_snapshot!(full);
}

#[test]
fn the_own_tools_read_as_reviewed() {
    let tools = own_tools().map(|tool| format!("{}: {}\n{:#}\n", tool.name, tool.description, tool.schema));
    insta::assert_snapshot!(tools.join("\n"));
}
