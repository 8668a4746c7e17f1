//! Toolchains and package caches: all that shows of the home folder and of other places outside the system's.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use capstan_workspace::Survey;
use rustix::fs::{Access, access};

use super::links::install_prefix;
use super::{Kind, Layout, Mount, Planner, Style, clone};
use crate::environment::{TOOL_FOLDERS, paths};
use crate::error::{At, Result};
use crate::site::make_way;

#[rustfmt::skip]
const TOOLS: &[&str] = &[
    ".cargo", ".rustup", ".pyenv", ".nvm", ".volta", ".bun", ".deno", ".m2", ".gradle", ".ivy2", ".sdkman", ".rbenv", ".rvm",
    ".gem", ".asdf", ".dotnet", ".nuget/packages", ".pnpm-store", ".yarn", ".virtualenvs", "go/bin", "go/pkg", ".local/bin",
    ".local/lib", ".local/pipx", ".local/share/pipx", ".local/share/uv", ".local/share/pnpm", ".local/share/mise",
    ".local/share/fnm", ".local/share/gem", ".local/share/virtualenvs", ".cache/pypoetry", ".cache/node",
    ".cache/ms-playwright", ".cache/puppeteer", ".cache/Cypress",
];

/// Only speed is lost without these, and their tools fail if they cannot write them: so an overlay, or nothing.
const DOWNLOADS: &[&str] = &[".npm", ".cache/pip", ".cache/uv", ".cache/yarn", ".cache/go-build", ".cache/pnpm"];

/// In any of the folders above.
#[rustfmt::skip]
const CREDENTIALS: &[&str] = &[
    "credentials", "credentials.toml", "settings.xml", "settings-security.xml", "gradle.properties", "auth.toml", "auth.json",
    ".credentials", "_logs",
];

impl Planner<'_> {
    pub(super) fn tools(&mut self, survey: &Survey) -> Result<()> {
        if let (Some(name), Some(real)) = (std::env::home_dir(), self.user_home.clone()) {
            self.alias(&name, &real);
        }
        let in_home = |names: &[&str]| -> Vec<_> {
            self.user_home.iter().flat_map(|home| names.iter().map(|name| home.join(name))).collect()
        };
        let mut names = in_home(TOOLS);
        if self.layout.style == Style::Overlays {
            names.extend(in_home(DOWNLOADS));
        }
        names.extend(TOOL_FOLDERS.iter().flat_map(|name| paths(name)));
        names.extend(paths("GOPATH").iter().flat_map(|root| [root.join("bin"), root.join("pkg")]));
        let (environments, interpreters) = self.environments(survey);
        names.extend(environments);
        let mut entries = paths("PATH");
        let programs = self.linked_programs(&entries);
        let mut folders: Vec<_> = programs.iter().filter_map(|program| program.parent()).collect();
        folders.sort();
        folders.dedup();
        entries.extend(folders.into_iter().filter(|folder| install_prefix(folder).is_some()).map(Path::to_owned));
        entries.extend(interpreters);
        names.extend(entries.iter().filter_map(|entry| install_prefix(entry)).filter(|prefix| !self.shows(prefix)));
        let (tools, entries) = (self.resolve(names), self.resolve(entries));
        for (real, _) in &tools {
            // One that lies in a system folder can still be the user's to install into.
            let is_wanted = match self.mount_over(real).filter(|_| self.shows(real)) {
                Some(Mount { at, kind: Kind::Read(_) }) => {
                    at != real && self.layout.style == Style::Overlays && access(real, Access::WRITE_OK).is_ok()
                }
                other => other.is_none(),
            };
            if is_wanted {
                self.tool(real)?;
            }
            self.secrets.extend(CREDENTIALS.iter().filter(|_| !real.ends_with("bin")).map(|name| real.join(name)));
        }
        for (real, _) in &entries {
            if !self.shows(real) {
                self.hide_denied_in(real);
                self.show(real);
            }
        }
        tools.iter().chain(&entries).for_each(|(real, name)| self.alias(name, real));
        programs.iter().for_each(|program| self.lone_program(program));
        self.java_folders();
        if self.layout.style != Style::Overlays {
            self.private_cargo_home()?;
        }
        Ok(())
    }

    /// Shows a program that is no part of an installation, without the folder around it.
    fn lone_program(&mut self, name: &Path) {
        if self.shows(name) {
            return;
        }
        let Some(real) = name.canonicalize().ok().filter(|real| self.may_show(real)) else { return };
        if !self.shows(&real) {
            self.show(&real);
        }
        self.alias(name, &real);
    }

    /// Java takes the home folder from the user database and always takes `/tmp`, whatever the variables say.
    fn java_folders(&mut self) {
        if self.layout.style != Style::Overlays {
            self.layout.variables.push(("GRADLE_USER_HOME", self.layout.home.join(".capstan-gradle")));
            let theirs = paths("GRADLE_USER_HOME").pop().or_else(|| Some(self.user_home.as_ref()?.join(".gradle")));
            let caches = theirs.map(|theirs| theirs.join("caches")).filter(|caches| caches.is_dir());
            self.layout.variables.extend(caches.map(|caches| ("GRADLE_RO_DEP_CACHE", caches)));
        } else if paths("GRADLE_USER_HOME").is_empty() {
            self.layout.variables.push(("GRADLE_USER_HOME", self.layout.home.join(".gradle")));
        }
        let builds = ["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
        if self.is_direct() && builds.iter().any(|name| self.config.workspace.join(name).exists()) {
            let option = format!("-Djava.io.tmpdir=\"{}\"", self.layout.temporary.display());
            self.layout.variables.push(("JAVA_TOOL_OPTIONS", option.into()));
        }
    }

    /// The folders among `names` that may be shown: each canonical and as named, outer ones first.
    fn resolve(&self, names: Vec<PathBuf>) -> Vec<(PathBuf, PathBuf)> {
        let mut found: Vec<_> = names.into_iter().filter_map(|name| Some((name.canonicalize().ok()?, name))).collect();
        found.retain(|(real, _)| real.is_dir() && self.may_show(real));
        found.sort();
        found.dedup();
        found
    }

    fn may_show(&self, folder: &Path) -> bool {
        let home = self.user_home.as_deref().unwrap_or(Path::new("/"));
        let personal = [".local/share", ".config", ".cache"].map(|name| home.join(name));
        let too_wide = [&self.config.checkout, Path::new("/tmp"), Path::new("/var/tmp"), Layout::inside("").as_path()]
            .into_iter()
            .chain(personal.iter().map(PathBuf::as_path))
            .any(|kept| kept.starts_with(folder));
        let is_ours = self.config.hidden.iter().chain([&self.config.checkout]).any(|kept| folder.starts_with(kept));
        let is_denied = folder.strip_prefix(home).is_ok_and(|rest| self.config.deny.denies(rest, folder.is_dir()));
        !too_wide && !is_ours && !is_denied
    }

    fn hide_denied_in(&mut self, folder: &Path) {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if self.config.deny.matches(entry.file_name().as_ref(), entry.file_type().is_ok_and(|kind| kind.is_dir())) {
                self.secrets.push(entry.path());
            }
        }
    }

    fn tool(&mut self, folder: &Path) -> Result<()> {
        self.hide_denied_in(folder);
        if self.layout.style == Style::Overlays {
            return self.overlay(folder, vec![folder.into()]);
        }
        self.show(folder);
        // Tools look for themselves under `$HOME`, which is elsewhere.
        let in_home = self.user_home.as_ref().and_then(|home| folder.strip_prefix(home).ok());
        if let Some(rest) = in_home.filter(|_| self.is_direct()) {
            let link = make_way(&self.layout.home, rest)?;
            // Another backend may have left its mount point.
            let _ = fs::remove_dir(&link);
            let _ = symlink(folder, link);
        }
        Ok(())
    }

    /// Without overlays, Cargo gets a home that it can add to, with links to the crates that the user has.
    fn private_cargo_home(&mut self) -> Result<()> {
        let Some(theirs) = self.cargo_home().filter(|_| self.config.workspace.join("Cargo.toml").exists()) else {
            return Ok(());
        };
        let ours = self.site.join("home/.capstan-cargo");
        if ours.symlink_metadata().is_err() {
            let draft = self.site.join("cargo-draft");
            let _ = fs::remove_dir_all(&draft);
            fs::create_dir_all(draft.join("registry")).at(&draft)?;
            if let Ok(settings) = fs::read(theirs.join("config.toml")) {
                fs::write(draft.join("config.toml"), crate::scrub::scrub(&settings)).at(&draft)?;
            }
            for (part, depth) in [("registry/cache", 2), ("registry/src", 2), ("git", 2), ("bin", 0)] {
                clone::link(&theirs.join(part), &draft.join(part), depth)?;
            }
            clone::copy(&theirs.join("registry/index"), &draft.join("registry/index"), &|_| true, None)?;
            fs::rename(&draft, &ours).at(&ours)?;
        }
        self.layout.variables.push(("CARGO_HOME", self.layout.home.join(".capstan-cargo")));
        Ok(())
    }

    pub(super) fn cargo_home(&self) -> Option<PathBuf> {
        paths("CARGO_HOME").pop().or_else(|| Some(self.user_home.as_ref()?.join(".cargo")))?.canonicalize().ok()
    }
}
