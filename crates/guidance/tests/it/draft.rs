//! The drafts of `capstan init`.

use capstan_guidance::draft;

use crate::Disk;

#[test]
fn the_draft_says_what_the_repository_holds() {
    let disk = Disk::new(&[
        (
            "repo/package.json",
            r#"{"name": "shop", "description": "Sells things.", "scripts": {"build": "tsc", "a; b": ""}}"#,
        ),
        ("repo/pnpm-lock.yaml", ""),
        ("repo/Makefile", ".PHONY: release $(MORE)\nrelease:\n"),
        ("repo/.gitignore", "dist\n"),
        ("repo/dist/a.js", ""),
        ("repo/packages/cart/package.json", "{}"),
        ("repo/.prettierrc.json", ""),
        ("repo/ReadMe.md", ""),
    ]);
    let expected = "# shop\n\nSells things.\n\n## Set-up\n\n- `pnpm install`\n\n## Checks to run before finishing\n\n- `pnpm test`\n\n\
        ## Other commands\n\n- `pnpm run build`\n- `make release`\n\n## Layout\n\n- `packages/`: the packages cart\n\n\
        ## Style is set by\n\n- `.prettierrc.json`\n\n## Read first\n\n- `ReadMe.md`\n";
    assert_eq!(draft(&disk.at("repo"), &["pnpm test".into()]).agents_md, expected);
}

#[test]
fn nothing_is_invented_for_a_bare_folder() {
    let draft = draft(&Disk::new(&[("repo/package.json", "{broken")]).at("repo"), &[]);
    assert_eq!(draft.agents_md, "# repo\n\n## Set-up\n\n- `npm install`\n");
    assert!(draft.settings_toml.contains("No check was detected"));
}

#[test]
fn checks_stay_text_in_the_settings() {
    let check = "make 'a' \"b\"\nauto = true";
    let settings = draft(&Disk::new(&[]).at(""), &[check.into()]).settings_toml;
    assert_eq!(settings.parse::<toml::Table>().unwrap().keys().collect::<Vec<_>>(), ["permissions"]);
    let named = settings[settings.find("# checks").unwrap()..settings.find("\n\n").unwrap()].replace("# ", "");
    assert_eq!(named.parse::<toml::Table>().unwrap()["checks"][0].as_str(), Some(check));
}
