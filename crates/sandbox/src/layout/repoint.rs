//! Points Python's editable installs at the workspace, where no mount puts it at the checkout's path.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Config;
use crate::environment::{find_program, paths};
use crate::error::{At, Result};

/// Scripts and path files are small. Anything larger is a program.
const LARGEST: u64 = 256 << 10;

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    all.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())).map(|entry| entry.path())
}

/// The files of the environment at `prefix` that tell Python where an editable install's code is.
fn path_files(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(&prefix.join("lib")).flat_map(|python| entries(&python.join("site-packages"))).filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".pth") || name.ends_with(".egg-link") || name.contains("editable") && name.ends_with(".py")
    })
}

/// Rewrites the environments in the copied folder `copy`: itself, or those just below it as in `.tox`.
pub(super) fn environments(copy: &Path, checkout: &Path, workspace: &Path) -> Result<()> {
    let prefixes: Vec<_> = entries(copy).filter(|path| path.is_dir()).chain([copy.into()]).collect();
    let scripts = prefixes
        .iter()
        .filter(|prefix| !prefix.join("bin").is_symlink())
        .flat_map(|prefix| entries(&prefix.join("bin")));
    for file in prefixes
        .iter()
        .filter(|prefix| !prefix.join("lib").is_symlink())
        .flat_map(|prefix| path_files(prefix))
        .chain(scripts)
    {
        if file.metadata().is_ok_and(|about| about.is_file() && about.len() <= LARGEST) {
            let old = fs::read(&file).at(&file)?;
            let new = replace(&old, checkout.as_os_str().as_bytes(), workspace.as_os_str().as_bytes());
            if new != old && !old.contains(&0) {
                // With its old time it does not pass for a command's work.
                let modified = file.metadata().and_then(|about| about.modified()).at(&file)?;
                fs::write(&file, with_working_shebang(new, workspace)).at(&file)?;
                fs::File::open(&file).and_then(|opened| opened.set_modified(modified)).at(&file)?;
            }
        }
    }
    Ok(())
}

/// Replaces the path `old`, but not a longer name that starts with it.
fn replace(mut text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(text.len());
    while let Some((&first, rest)) = text.split_first() {
        let after = text.strip_prefix(old).filter(|after| after.first().is_none_or(|next| b"/\"'\r\n".contains(next)));
        replaced.extend(if after.is_some() { new } else { std::slice::from_ref(&first) });
        text = after.unwrap_or(rest);
    }
    replaced
}

/// The kernel cuts a `#!` line at a space or at 255 bytes. This form is both a shell command and a Python string.
fn with_working_shebang(script: Vec<u8>, workspace: &Path) -> Vec<u8> {
    let end = script.iter().position(|&byte| byte == b'\n').unwrap_or(script.len());
    let (first, rest) = script.split_at(end);
    let workspace = workspace.as_os_str().as_bytes();
    match first.strip_prefix(b"#!").filter(|python| python.starts_with(workspace)) {
        Some(python) if workspace.contains(&b' ') || python.len() > 250 => {
            let quoted = python.split(|&byte| byte == b'\'').collect::<Vec<_>>().join(&b"'\"'\"'"[..]);
            [b"#!/bin/sh\n'''exec' '", &quoted[..], b"' \"$0\" \"$@\"\n' '''", rest].concat()
        }
        _ => script,
    }
}

/// An environment outside the checkout is not ours to rewrite, so `PYTHONPATH` gets ahead of its editable installs.
pub(super) fn python_path(config: &Config) -> Option<(&'static str, PathBuf)> {
    let mut prefixes = [paths("VIRTUAL_ENV"), paths("CONDA_PREFIX")].concat();
    prefixes.extend(std::env::home_dir().map(|home| home.join(".local")));
    if let Some(prefix) = find_program("python3").as_deref().and_then(|python| python.parent()?.parent()) {
        prefixes.extend(entries(&prefix.join("versions")).chain([prefix.into()]));
    }
    let mut folders = Vec::new();
    for file in
        prefixes.iter().filter(|prefix| !prefix.starts_with(&config.checkout)).flat_map(|prefix| path_files(prefix))
    {
        // A path file lists folders to import from; a generated finder quotes the packages themselves.
        let is_finder = file.extension().is_some_and(|extension| extension == "py");
        for named in fs::read_to_string(&file).unwrap_or_default().split(['\n', '\r', '\'', '"']).map(Path::new) {
            let folder = if is_finder { named.parent().unwrap_or(named) } else { named };
            folders.extend(folder.strip_prefix(&config.checkout).map(|rest| config.workspace.join(rest)));
        }
    }
    folders.dedup();
    let inherited = paths("PYTHONPATH").into_iter().filter(|folder| !folder.starts_with(&config.checkout));
    let list = std::env::join_paths(folders.iter().cloned().chain(inherited)).ok()?;
    (!folders.is_empty()).then(|| ("PYTHONPATH", list.into()))
}
