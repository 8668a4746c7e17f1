//! `mcp install`: adds Capstan's servers to another program's settings.

mod file;
mod json;
mod launch;
mod programs;
mod toml;

use std::path::PathBuf;

use capstan_host::{Failure, Home, Result};
use clap::{Args, ValueEnum};
use serde::Serialize;

use self::file::SettingsFile;
use self::launch::Launch;
pub use self::programs::Program;

#[derive(Args)]
pub struct Install {
    /// The program whose settings get the entries
    #[arg(value_name = "EDITOR", ignore_case = true)]
    pub program: Program,
    /// Whose settings to change: yours, or this repository's
    #[arg(long, value_enum, default_value = "user")]
    pub scope: Scope,
    /// Print the entries, and write nothing
    #[arg(long)]
    pub print: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Scope {
    User,
    Project,
}

/// What became of one file.
#[derive(Serialize)]
pub struct Installed {
    pub file: PathBuf,
    pub changed: bool,
    /// Our entries alone, in the file's format. The rest of the file may hold secrets.
    pub entries: String,
}

/// One value that an entry needs.
struct Setting {
    /// The table of servers, the entry's name, and any table inside it.
    within: Vec<&'static str>,
    key: String,
    value: Wanted,
}

enum Wanted {
    /// It describes this machine, so installing again brings it up to date.
    Current(String),
    /// These three give way to what the user has made of them.
    Text(String),
    Number(i64),
    Words(Vec<String>),
    /// Added to the list that is there.
    Listed(String),
}

/// A file and what it should hold.
struct Target {
    path: PathBuf,
    settings: Vec<Setting>,
}

impl Target {
    fn edit(&self, text: &str) -> Result<String> {
        let is_toml = self.path.extension().is_some_and(|extension| extension == "toml");
        let edited = if is_toml { toml::edit(text, &self.settings) } else { json::edit(text, &self.settings) };
        edited.map_err(|cause| {
            let path = self.path.display();
            Failure::usage(format!(
                "{path} is left as it is: {cause}\n hint: correct it and try again, or get the entries with --print"
            ))
        })
    }
}

/// Returns the files, and what the user still has to know or do.
pub fn install(home: &Home, &Install { program, scope, print }: &Install) -> Result<(Vec<Installed>, Vec<String>)> {
    let launch = Launch::find()?;
    let targets = program.targets(home, scope, &launch)?;
    // Every file is read first, so that a damaged one leaves all as they were.
    let mut edits = Vec::new();
    for target in targets.iter().filter(|_| !print) {
        let file = SettingsFile::read(&target.path)?;
        let text = target.edit(&file.text())?;
        edits.push((file, text));
    }
    let (mut edits, mut installed) = (edits.into_iter(), Vec::new());
    for target in targets {
        let changed = edits.next().map(|(file, text)| file.replace(&text, scope == Scope::User)).transpose()?;
        installed.push(Installed { entries: target.edit("")?, changed: changed == Some(true), file: target.path });
    }
    Ok((installed, program.notes(scope, &launch)))
}

/// Why an entry of our name is not ours to complete.
fn names_a_url(within: &[&str]) -> String {
    format!("`{}` names a url, and cannot have a command too", within.join("."))
}
