//! Finding, listing and reading skills.

use capstan_text::tokens;

use crate::Disk;

const PDF: &str =
    "---\nname: pdf\nmetadata:\n  name: other\ndescription: >\n  Fills\n  forms.\n---\n\nRun scripts/fill.py.\n";

#[test]
fn skills_come_from_the_usual_folders_and_the_repository_wins() {
    let disk = Disk::new(&[
        ("repo/.agents/skills/pdf/SKILL.md", PDF),
        ("home/.claude/skills/pdf/SKILL.md", "---\ndescription: Hidden.\n---\n"),
        ("config/skills/报表/skill.md", "\u{feff}--- \r\nDescription: Use: 报表\r\n---\r\nBody"),
        ("dotfiles/deploy/SKILL.md", "---\nname: deploy\ndescription: Ships.\ndisable-model-invocation: true\n---\n"),
        ("home/.agents/skills/deploy", "->dotfiles/deploy"),
        ("home/.agents/skills/README.md", ""),
    ]);
    let skills = disk.skills();
    assert!(
        skills.listing(500).ends_with(":\n- pdf: Fills forms.\n- 报表: Use: 报表\n- test-skeletons\n"),
        "{}",
        skills.listing(500)
    );
    assert_eq!(skills.outside_folders(), [disk.at("dotfiles/deploy"), disk.at("config/skills/报表")]);
    assert!(skills.problems().is_empty());
    assert!(Disk::new(&[]).skills().is_empty());
}

#[test]
fn a_broken_skill_is_reported_and_left_out() {
    for (text, problem) in [
        ("# Just a title", "has no front matter"),
        ("---\nname: a\n---\n", "has no description"),
        ("---\nname: a\ndescription: x\n  disable-model-invocation: true\n---\n", "line 4"),
        ("->outside/SKILL.md", "leads outside the repository"),
    ] {
        let files = [
            ("repo/.claude/skills/a/SKILL.md", text),
            ("repo/.capstan/skills/pdf/SKILL.md", PDF),
            ("outside/SKILL.md", PDF),
        ];
        let skills = Disk::new(&files).skills();
        assert!(
            matches!(skills.problems(), [only] if only.contains(problem) && only.contains("a/SKILL.md")),
            "{skills:?}"
        );
        assert!(skills.read("a", None).unwrap_err().to_string().ends_with("the skills are: pdf, test-skeletons"));
    }
}

#[test]
fn reading_gives_the_body_with_its_files_and_stays_inside_the_skill() {
    let disk = Disk::new(&[
        ("repo/.agents/skills/pdf/SKILL.md", PDF),
        ("repo/.agents/skills/pdf/scripts/fill.py", "print(1)"),
        ("repo/.agents/skills/pdf/.env", "secret"),
        ("repo/.agents/skills/pdf/private.md", "secret"),
        ("repo/.agents/skills/pdf/link", "->repo/a"),
        ("repo/a", "secret"),
    ]);
    let skills = disk.skills();
    let text = skills.read("PDF", None).unwrap();
    assert!(text.starts_with("Skill pdf, in the folder .agents/skills/pdf\n"), "{text}");
    assert!(text.ends_with(":\nscripts/fill.py\n\nRun scripts/fill.py."), "{text}");
    for (file, text) in [
        ("scripts/fill.py", "print(1)"),
        (".agents/skills/pdf/scripts/fill.py", "print(1)"),
        ("scripts", "scripts/fill.py\n"),
    ] {
        assert_eq!(skills.read("pdf", Some(file)).unwrap(), text);
    }
    for file in [".env", "private.md", "link", "../../../a", disk.at("repo/a").to_str().unwrap(), "gone"] {
        assert!(skills.read("pdf", Some(file)).is_err(), "{file}");
    }
}

#[test]
fn a_tight_listing_shortens_descriptions_before_it_drops_names() {
    let text = format!("---\ndescription: {}\n---\n", "Does many things. ".repeat(90));
    let paths: Vec<_> = (10..40).map(|n| format!("config/skills/s{n}/SKILL.md")).collect();
    let skills = Disk::new(&paths.iter().map(|path| (path.as_str(), text.as_str())).collect::<Vec<_>>()).skills();
    for (limit, expected) in [(2000, "- s39: Does"), (220, "- s39\n"), (80, "[and more")] {
        let listing = skills.listing(limit);
        assert!(listing.contains(expected) && tokens::estimate(&listing) <= limit, "{listing}");
    }
}
