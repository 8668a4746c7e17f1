//! `/name arguments`.

use capstan_guidance::{Error, expand_command};

use crate::{Disk, deny};

fn expand(request: &str) -> Result<Option<String>, Error> {
    let disk = Disk::new(&[
        ("repo/.claude/commands/Fix.md", "---\r\nargument-hint: [a] [b]\r\n---\r\nFix $ARGUMENTS for $100.\r\n"),
        ("repo/.capstan/commands/git/move.md", "Move $1 to $2."),
        ("repo/.capstan/commands/leak.md", "->repo/.env"),
        ("repo/.env", "secret"),
        ("config/commands/fix.md", "Hidden."),
        ("config/commands/review.md", "->dotfiles/review.md"),
        ("dotfiles/review.md", "Review."),
        ("repo/.agents/skills/pdf/SKILL.md", "---\ndescription: Forms.\n---\nawk '{print $1}'"),
    ]);
    expand_command(&disk.at("repo"), Some(&disk.at("home")), &disk.at("config"), request, &deny())
}

#[test]
fn a_template_takes_the_arguments_and_loses_none() {
    for (request, expected) in [
        ("/fix #12, don't use $1", "Fix #12, don't use $1 for $100."),
        ("/git:move \"a b\" $1", "Move a b to $1."),
        ("/git:move a b gently", "Move a to b.\n\na b gently"),
        (" /review", "Review."),
        ("/review\nthe parser", "Review.\n\nthe parser"),
        ("/pdf a.pdf", "Skill pdf, in the folder .agents/skills/pdf\n\nawk '{print $1}'\n\na.pdf"),
    ] {
        assert_eq!(expand(request).unwrap().as_deref(), Some(expected));
    }
}

#[test]
fn a_request_that_names_no_template_is_left_alone() {
    for request in ["/usr/bin/x fails", "/health returns 500", "fix /fix", "/", "/git:..:git:move", ""] {
        assert_eq!(expand(request).unwrap(), None, "{request}");
    }
}

#[test]
fn a_template_cannot_be_a_denied_file() {
    assert!(matches!(expand("/leak"), Err(Error::Denied { .. })));
}
