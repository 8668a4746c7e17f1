//! Hides what the mounts would otherwise show: keys, credentials in settings, the host's sockets and our own state.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::{Kind, Planner};
use crate::Backend;
use crate::error::{At, Result};
use crate::scrub::{holds_credentials, scrub};
use crate::site::make_way;

/// Tools need the mirrors and the identity in these.
#[rustfmt::skip]
const USER_SETTINGS: &[&str] = &[
    ".gitconfig", ".config/git/config", ".config/git/ignore", ".npmrc", ".config/pip/pip.conf", ".pip/pip.conf",
    ".config/uv/uv.toml", ".config/go/env", ".tool-versions",
];
const SYSTEM_SETTINGS: &[&str] = &["/etc/gitconfig", "/etc/npmrc", "/etc/pip.conf", "/etc/environment"];

/// How many entries of ignored folders are searched for denied files, nearest first.
const MOST_SEARCHED: usize = 20_000;

/// Packages and build output are large, and hold certificates that must stay readable.
pub(crate) fn holds_packages(folder: &Path) -> bool {
    ["node_modules", "site-packages", "vendor", "__pycache__", ".gradle"].iter().any(|name| folder.ends_with(name))
        || ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"].iter().any(|marker| folder.join(marker).exists())
}

impl Planner<'_> {
    pub(super) fn settings(&mut self) -> Result<()> {
        let home = self.user_home.clone().unwrap_or_else(|| "/".into());
        for name in USER_SETTINGS {
            let Ok(text) = fs::read(home.join(name)) else { continue };
            let copy = make_way(&self.site.join("home"), name.as_ref())?;
            // A command may have put a folder there, which is its own loss.
            let _ = fs::write(copy, scrub(&text));
        }
        let cargo = self.cargo_home().into_iter().flat_map(|cargo| [cargo.join("config.toml"), cargo.join("config")]);
        let in_home = USER_SETTINGS.iter().map(|name| home.join(name));
        let all: Vec<_> = SYSTEM_SETTINGS.iter().map(PathBuf::from).chain(cargo).chain(in_home).collect();
        for path in all {
            // Without mounts a link cannot be covered, only what it leads to.
            let path = if self.is_direct() { path.canonicalize().unwrap_or(path) } else { path };
            if self.shows(&path) && self.scrub_at(&path, &path)? && self.is_direct() && path.ends_with("etc/gitconfig")
            {
                let copy = self.clean_folder("system")?.join("gitconfig");
                fs::write(&copy, scrub(&fs::read(&path).at(&path)?)).at(&copy)?;
                self.layout.variables.push(("GIT_CONFIG_SYSTEM", copy));
            }
        }
        Ok(())
    }

    /// If the host's `source` holds credentials, puts a copy without them at `at`, and says so.
    pub(super) fn scrub_at(&mut self, source: &Path, at: &Path) -> Result<bool> {
        let Some(found) = source.symlink_metadata().ok().filter(|found| found.is_file()) else { return Ok(false) };
        if self.config.backend == Backend::None || self.layout.granted.iter().any(|granted| granted == at) {
            return Ok(false);
        }
        let Ok(text) = fs::read(source) else { return Ok(false) };
        let clean = scrub(&text);
        // With no mounts the file can only be made unreadable, which is too much for a user's name.
        if if self.is_direct() { !holds_credentials(&text) } else { clean == text } {
            self.layout.clean.push((source.into(), found.modified().ok()));
            return Ok(false);
        }
        self.add(at, Kind::Substitute(self.site.write(&crate::site::key(at), &clean)?));
        self.layout.scrubbed.push((source.into(), found.ino()));
        Ok(true)
    }

    /// An empty folder that commands can only read, for what stands in for unreadable settings.
    pub(super) fn clean_folder(&mut self, name: &str) -> Result<PathBuf> {
        let folder = self.site.join("clean").join(name);
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).at(&folder)?;
        self.show(&folder);
        Ok(folder)
    }

    /// Adds the denied files in these ignored folders of the checkout to the secrets.
    pub(super) fn search_ignored(&mut self, folders: &[&PathBuf]) -> Result<()> {
        let mut queue: VecDeque<PathBuf> = folders.iter().map(|&folder| folder.clone()).collect();
        let mut budget = MOST_SEARCHED;
        while let Some(folder) = queue.pop_front().filter(|_| budget > 0) {
            let absolute = self.config.checkout.join(&folder);
            if holds_packages(&absolute) || self.config.hidden.contains(&absolute) {
                continue;
            }
            if let Some(watch) = &mut self.layout.watch {
                watch.add(&folder);
            }
            for entry in absolute.read_dir().into_iter().flatten().flatten().take(budget) {
                budget -= 1;
                let (path, is_dir) = (folder.join(entry.file_name()), entry.file_type().at(&absolute)?.is_dir());
                if self.config.deny.matches(&path, is_dir) {
                    self.secrets.push(entry.path());
                } else if is_dir {
                    queue.push_back(path);
                }
            }
        }
        Ok(())
    }

    pub(super) fn hide_secrets(&mut self) {
        let mut secrets = std::mem::take(&mut self.secrets);
        if !self.is_direct() {
            secrets.extend(
                host_sockets().filter(|socket| !self.layout.granted.iter().any(|path| socket.starts_with(path))),
            );
        }
        // Outer ones first, so that nothing is mounted inside what is hidden already.
        secrets.sort();
        secrets.dedup();
        for secret in secrets {
            let Some(found) = secret.symlink_metadata().ok().filter(|found| !found.is_symlink()) else { continue };
            for at in self.places_of(&secret) {
                self.hide(at, found.is_dir());
            }
        }
    }

    /// Where commands would see the host's `path`.
    fn places_of(&self, path: &Path) -> Vec<PathBuf> {
        let places = self.layout.mounts.iter().filter_map(|mount| {
            let rest = path.strip_prefix(mount.kind.source()?).ok().filter(|rest| !rest.as_os_str().is_empty())?;
            let at = mount.at.join(rest);
            self.mount_over(&at).is_some_and(|over| std::ptr::eq(over, mount)).then_some(at)
        });
        places.collect()
    }
}

/// The sockets that the host listens on now. Newer kernels let the inner half refuse later ones too.
fn host_sockets() -> impl Iterator<Item = PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let mut names: Vec<_> =
        table.lines().filter_map(|line| Some(PathBuf::from(&line[line.find(" /")? + 1..]))).collect();
    names.sort();
    names.dedup();
    let real = names.into_iter().filter_map(|name| name.canonicalize().ok());
    real.filter(|path| path.metadata().is_ok_and(|found| found.file_type().is_socket()))
}
