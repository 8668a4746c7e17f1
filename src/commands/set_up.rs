//! `init`, `trust`, `completions` and `manual`.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use capstan_checks::Project;
use clap::CommandFactory;
use serde_json::json;

use crate::args::Arguments;
use crate::output::{complain, printable, say, say_json};
use capstan_host::{Failure, Result};
use capstan_host::{Home, current_checkout};

pub fn init(json: bool) -> Result<i32> {
    let root = current_checkout()?.root;
    let checks: Vec<String> =
        Project::detect(&root, &[]).checks_for(&[]).into_iter().map(|check| check.command).collect();
    let draft = capstan_guidance::draft(&root, &checks);
    let present: Vec<String> = fs::read_dir(&root)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into())
        .collect();
    // A new AGENTS.md would hide a CLAUDE.md.
    for (names, text) in [(&["AGENTS.md", "CLAUDE.md"][..], draft.agents_md), (&["capstan.toml"], draft.settings_toml)]
    {
        let existing = present.iter().find(|name| names.iter().any(|wanted| name.eq_ignore_ascii_case(wanted)));
        let name = existing.map_or(names[0], String::as_str);
        if existing.is_none() {
            File::create_new(root.join(name)).and_then(|mut file| file.write_all(text.as_bytes())).map_err(
                |error| {
                    Failure::new(format!(
                        "cannot write {name}: {error}\n hint: check the permissions of {}",
                        root.display()
                    ))
                },
            )?;
        }
        match existing {
            _ if json => say_json(&json!({"path": name, "written": existing.is_none()})),
            Some(_) => say(format_args!("Kept your {name}.")),
            None => say(format_args!("Drafted {name}. Read it and make it yours.")),
        }
    }
    Ok(0)
}

pub fn trust(home: &Home, revoke: bool, json: bool) -> Result<i32> {
    let root = current_checkout()?.root;
    let trusted = if revoke {
        capstan_settings::untrust(&home.folders, &root).map(|_| Vec::new())?
    } else {
        let problems = home.repository(&root)?.settings.problems;
        problems.iter().for_each(|problem| complain(printable(&format!("MCP servers are left out: {problem}"))));
        capstan_settings::trust(&home.folders, &root)?
    };
    match trusted.as_slice() {
        _ if json => say_json(&json!({"repository": root, "trusted": trusted})),
        [] if revoke => say("This repository's settings are no longer trusted."),
        [] => say("Nothing in this repository's capstan.toml needs trust."),
        lines => say(format_args!("Trusted, until they change:\n  {}", printable(&lines.join("\n  ")))),
    }
    Ok(0)
}

pub fn completions(shell: clap_complete::Shell) -> i32 {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "capstan", &mut script);
    say(String::from_utf8_lossy(&script).trim_end());
    0
}

pub fn manual(folder: &Path, json: bool) -> Result<i32> {
    fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Arguments::command(), folder)).map_err(
        |error| {
            Failure::new(format!("cannot write to {}: {error}\n hint: name a folder of your own", folder.display()))
        },
    )?;
    if json {
        say_json(&json!({"folder": folder.to_string_lossy()}));
    } else {
        say(format_args!("Wrote the manual pages to {}.", folder.display()));
    }
    Ok(0)
}
