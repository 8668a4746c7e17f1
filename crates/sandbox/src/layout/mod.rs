//! Decides what commands see, as a list of mounts. A backend that cannot mount reads it as a list of rights.

mod clone;
mod git;
mod home;
mod links;
mod repoint;
mod secrets;
mod stand_in_git;
mod system;
mod workspace;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use capstan_workspace::StandIn;

use crate::Config;
use crate::error::{At, Result};
use crate::protocol::{Access, Cover};
use crate::scrub::holds_credentials;
use crate::site::{Site, key, make_way};
use crate::watch::Watch;

pub(crate) use secrets::holds_packages;

/// How a backend puts the checkout's ignored folders in the workspace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Overlays,
    /// Mounts private copies.
    Copies,
    /// Mounts private copies, on an image that brings the system and the tools.
    Image,
    /// Mounts nothing: the copies go into the workspace, and every path is the host's.
    Direct,
}

pub(crate) struct Mount {
    pub at: PathBuf,
    pub kind: Kind,
}

pub(crate) enum Kind {
    Read(PathBuf),
    Write(PathBuf),
    /// The last of `lower` is the topmost.
    Overlay {
        lower: Vec<PathBuf>,
        upper: PathBuf,
        work: PathBuf,
    },
    Link(PathBuf),
    /// Read-only, in place of a file that commands must not read.
    Substitute(PathBuf),
    /// An empty, read-only folder.
    Blank,
}

impl Kind {
    /// The folder or file of the host that shows through.
    fn source(&self) -> Option<&Path> {
        match self {
            Self::Read(source) | Self::Write(source) => Some(source),
            Self::Overlay { lower, .. } => lower.first().map(PathBuf::as_path),
            Self::Link(_) | Self::Substitute(_) | Self::Blank => None,
        }
    }
}

pub(crate) struct Layout {
    pub style: Style,
    /// Outer ones first.
    pub mounts: Vec<Mount>,
    /// Too many for a command line: to be mounted once the sandbox runs.
    pub covers: Vec<Cover>,
    /// The workspace, the home folder and the temporary folder, as commands see them.
    pub folder: PathBuf,
    pub home: PathBuf,
    pub temporary: PathBuf,
    pub variables: Vec<(&'static str, PathBuf)>,
    pub git_settings: Vec<(String, String)>,
    /// Granted by the user, so a socket among them may be connected to.
    pub granted: Vec<PathBuf>,
    pub watch: Option<Watch>,
    /// Settings shown without their credentials, with their inodes. Replacing one takes its mount off.
    scrubbed: Vec<(PathBuf, u64)>,
    /// Settings shown as they are, with their times. One may gain credentials.
    clean: Vec<(PathBuf, Option<SystemTime>)>,
    /// A folder to go first on the `PATH`.
    pub programs: Option<PathBuf>,
}

struct Planner<'a> {
    config: &'a Config,
    site: &'a Site,
    /// Canonical.
    user_home: Option<PathBuf>,
    empty: PathBuf,
    /// Paths of the host to hide under whichever mount would show them.
    secrets: Vec<PathBuf>,
    layout: Layout,
}

impl Layout {
    /// Where our own files are in a sandbox that has mounts.
    pub fn inside(name: &str) -> PathBuf {
        Path::new("/run/capstan").join(name)
    }

    pub fn plan(config: &Config, site: &Site, style: Style) -> Result<Self> {
        let user_home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let user_home = user_home.filter(|home| home.parent().is_some() && home != Path::new("/tmp"));
        let (folder, home, temporary) = match style {
            Style::Direct => (config.workspace.clone(), site.join("home"), site.join("tmp")),
            Style::Image => (config.checkout.clone(), Self::inside("home"), "/tmp".into()),
            _ => (config.checkout.clone(), user_home.clone().unwrap_or(Self::inside("home")), "/tmp".into()),
        };
        let layout = Self {
            style,
            mounts: Vec::new(),
            covers: Vec::new(),
            variables: vec![("HOME", home.clone())],
            folder,
            home,
            temporary,
            git_settings: Vec::new(),
            granted: Vec::new(),
            watch: None,
            scrubbed: Vec::new(),
            clean: Vec::new(),
            programs: None,
        };
        let (empty, secrets) = (site.write("empty", b"")?, config.hidden.clone());
        Planner { config, site, user_home, empty, secrets, layout }.plan()
    }

    pub fn is_stale(&self) -> bool {
        self.scrubbed.iter().any(|(path, inode)| path.metadata().is_ok_and(|found| found.ino() != *inode))
            || self.clean.iter().any(|(path, time)| {
                path.metadata().is_ok_and(|found| found.modified().ok() != *time)
                    && fs::read(path).is_ok_and(|text| holds_credentials(&text))
            })
    }

    /// The mounts as rights, for [`Style::Direct`].
    pub fn access(&self, config: &Config, network: bool) -> Access {
        let mut access =
            Access { network, ports: config.ports.clone(), sockets: self.granted.clone(), ..Access::default() };
        for Mount { at, kind } in &self.mounts {
            match kind {
                Kind::Read(_) => access.read.push(at.clone()),
                Kind::Write(_) => access.write.push(at.clone()),
                Kind::Substitute(_) | Kind::Blank => access.secret.push(at.clone()),
                Kind::Overlay { .. } | Kind::Link(_) => {}
            }
        }
        access
    }
}

impl Planner<'_> {
    fn plan(mut self) -> Result<Layout> {
        self.own_folders();
        let survey = self.survey()?;
        if self.layout.style != Style::Image {
            self.system();
            self.tools(&survey)?;
        }
        self.workspace(&survey)?;
        self.git()?;
        self.grants()?;
        self.settings()?;
        self.hide_secrets();
        self.layout.mounts.sort_by_cached_key(|mount| mount.at.components().count());
        self.clear_the_way()?;
        capstan_workspace::note_stand_ins(&self.config.scratch, &self.stand_ins())?;
        Ok(self.layout)
    }

    /// Where writes to the user's files and toolchains go instead.
    fn stand_ins(&self) -> Vec<StandIn> {
        let stand_in = |Mount { at, kind }: &Mount| match kind {
            Kind::Overlay { upper, .. } => Some((at.clone(), upper.clone())),
            Kind::Write(copy) if at.starts_with(&self.config.checkout) && copy.starts_with(self.site.join("")) => {
                Some((at.clone(), copy.clone())).filter(|_| copy != at)
            }
            _ => None,
        };
        self.layout.mounts.iter().filter_map(stand_in).collect()
    }

    fn is_direct(&self) -> bool {
        self.layout.style == Style::Direct
    }

    fn add(&mut self, at: impl Into<PathBuf>, kind: Kind) {
        let at = at.into();
        self.layout.mounts.push(Mount { at, kind });
    }

    /// Shows a path of the host read-only, where it is.
    fn show(&mut self, path: &Path) {
        self.add(path, Kind::Read(path.into()));
    }

    fn hide(&mut self, at: PathBuf, is_dir: bool) {
        self.add(at, if is_dir { Kind::Blank } else { Kind::Substitute(self.empty.clone()) });
    }

    /// The mount that decides what is at `at`. Of two at one path, the later wins.
    fn mount_over(&self, at: &Path) -> Option<&Mount> {
        let above = self.layout.mounts.iter().filter(|mount| at.starts_with(&mount.at));
        above.max_by_key(|mount| mount.at.as_os_str().len())
    }

    /// Whether the host's `path` is already seen at that path.
    fn shows(&self, path: &Path) -> bool {
        let is_the_hosts =
            |mount: &Mount| matches!(mount.kind, Kind::Link(_)) || mount.kind.source() == Some(&mount.at);
        self.mount_over(path).is_some_and(is_the_hosts)
    }

    fn own_folders(&mut self) {
        self.add(self.layout.temporary.clone(), Kind::Write(self.site.join("tmp")));
        self.add(self.layout.home.clone(), Kind::Write(self.site.join("home")));
        if self.is_direct() {
            return self.show(&self.config.program.clone());
        }
        self.add(Layout::inside("program"), Kind::Read(self.config.program.clone()));
        if self.config.in_place() {
            self.add(Layout::inside("empty"), Kind::Substitute(self.empty.clone()));
        }
        if !self.config.ports.is_empty() {
            self.add(Layout::inside("ports"), Kind::Read(self.site.ports()));
            self.layout.granted.push(Layout::inside("ports"));
        }
    }

    fn grants(&mut self) -> Result<()> {
        let config = self.config;
        for path in config.files.iter().map(|path| config.checkout.join(path)) {
            let source = path.canonicalize().at(&path)?;
            if let Some(rest) = source.strip_prefix(&config.checkout).ok().filter(|_| !config.in_place()) {
                self.place_in_workspace(rest)?;
            }
            self.secrets.retain(|secret| *secret != source);
            self.layout.covers.retain(|cover| *cover != Cover::Hide(source.clone()));
            self.layout.mounts.retain(|mount| mount.at != source);
            self.show(&source);
            self.alias(&path, &source);
            self.layout.granted.push(source);
        }
        Ok(())
    }

    /// Lets `name`, which reaches `real` through a link on the host, reach it inside too.
    fn alias(&mut self, name: &Path, real: &Path) {
        let is_plain = name.components().all(|part| part != std::path::Component::ParentDir);
        let is_taken = self.layout.mounts.iter().any(|mount| mount.at.starts_with(name));
        if name != real && is_plain && !is_taken && !self.shows(name) && !name.starts_with(&self.config.checkout) {
            self.add(name, Kind::Link(real.into()));
        }
    }

    /// `lower` at `at`, with every write going to our own folder.
    fn overlay(&mut self, at: &Path, lower: Vec<PathBuf>) -> Result<()> {
        // The kernel refuses an upper folder inside a lower one.
        if let Some(outer) = lower.iter().find(|lower| self.config.scratch.starts_with(lower)) {
            self.add(at, Kind::Read(outer.clone()));
            return Ok(());
        }
        let layer = self.site.join("layers").join(key(at));
        let (upper, work) = (layer.join("upper"), layer.join("work"));
        [&upper, &work].into_iter().try_for_each(|folder| fs::create_dir_all(folder).at(folder))?;
        self.add(at, Kind::Overlay { lower, upper, work });
        Ok(())
    }

    /// Mount points are made by following paths, so an earlier command's links must not be on them.
    fn clear_the_way(&self) -> Result<()> {
        let private = self.site.join("");
        for (index, mount) in self.layout.mounts.iter().enumerate().filter(|_| !self.is_direct()) {
            let outer = self.layout.mounts[..index].iter().rev().find(|outer| mount.at.starts_with(&outer.at));
            let Some(Mount { at, kind }) = outer.filter(|outer| outer.at != mount.at) else { continue };
            let rest = mount.at.strip_prefix(at).unwrap_or(&mount.at);
            match kind {
                Kind::Write(source) if source.starts_with(&private) => drop(make_way(source, rest)?),
                Kind::Overlay { upper, .. } => {
                    let parts = rest.ancestors().map(|part| upper.join(part)).collect::<Vec<_>>();
                    if let Some(link) = parts.into_iter().rev().find(|part| part.is_symlink()) {
                        fs::remove_file(&link).at(&link)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}
