//! Keeps git working where a config with credentials cannot be mounted over, only made unreadable.
//!
//! A `git` early on the `PATH` gives the real one a folder of links to the repository's, with a clean config. It does so
//! only for the workspace's repository, so tests that make their own are not disturbed.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use capstan_workspace::GitDirs;

use super::Planner;
use crate::environment::find_program;
use crate::error::{At, Result};
use crate::scrub::scrub;

/// Git makes and replaces these as it works.
const REPLACED: [&str; 2] = ["packed-refs", "shallow"];
const REPLACED_IN_PLACE: [&str; 2] = ["HEAD", "index"];

/// Follows the settings of `git`, `workspace` and `common`. Git finds its repository as the loop does.
const SCRIPT: &str = r#"
is_ours() (
    [ -z "$GIT_DIR" ] || exit 1
    while :; do
        case $1 in
            -C) cd -P -- "${2:-.}" 2>/dev/null && shift 2 || exit 1 ;;
            -c) [ $# -ge 2 ] && shift 2 || exit 1 ;;
            init | clone | --bare | --git-dir*) exit 1 ;;
            -*) shift ;;
            *) break ;;
        esac
    done
    at=$(pwd -P)
    until [ -z "$at" ] || [ -e "$at/.git" ] || { [ -f "$at/HEAD" ] && [ -d "$at/objects" ]; }; do at=${at%/*}; done
    [ "$at" = "$workspace" ]
)
if is_ours "$@"; then export GIT_COMMON_DIR="$common"; fi
exec "$git" "$@"
"#;

impl Planner<'_> {
    pub(super) fn stand_in_for_git(&mut self, GitDirs { git_dir, common_dir }: &GitDirs) -> Result<()> {
        let Some(git) = find_program("git") else { return Ok(()) };
        let (common, programs) = (self.clean_folder("common")?, self.clean_folder("bin")?);
        let names = common_dir.read_dir().at(common_dir)?.flatten().map(|entry| entry.file_name());
        for name in names.chain(REPLACED.map(Into::into)).filter(|name| name != "config") {
            // The second list may repeat the first.
            let _ = symlink(common_dir.join(&name), common.join(&name));
        }
        let config = common_dir.join("config");
        fs::write(common.join("config"), scrub(&fs::read(&config).at(&config)?)).at(&common)?;

        let settings = [("git", &git), ("workspace", &self.config.workspace), ("common", &common)];
        let settings = settings.map(|(name, path)| [name.as_bytes(), b"=", &quoted(path), b"\n"].concat()).concat();
        let script = programs.join("git");
        fs::write(&script, [b"#!/bin/sh\n", &settings[..], SCRIPT.as_bytes()].concat()).at(&script)?;
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).at(&script)?;
        self.layout.programs = Some(programs);

        // Landlock grants the config's neighbours one by one, and a file that replaces one has no grant.
        if cfg!(target_os = "linux") {
            let own = REPLACED_IN_PLACE.iter().filter(|_| git_dir == common_dir);
            let files = REPLACED.iter().chain(own).map(|name| common_dir.join(name));
            let with_inode = files.map(|file| (file.metadata().map_or(0, |about| about.ino()), file));
            self.layout.scrubbed.extend(with_inode.map(|(inode, file)| (file, inode)));
        }
        Ok(())
    }
}

fn quoted(path: &Path) -> Vec<u8> {
    let parts: Vec<_> = path.as_os_str().as_bytes().split(|&byte| byte == b'\'').collect();
    [b"'", &parts.join(&b"'\\''"[..])[..], b"'"].concat()
}
