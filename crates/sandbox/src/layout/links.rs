//! Follows the links that lead to tools: from a folder on the `PATH`, and from the checkout's environments.

use std::iter::successors;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use capstan_workspace::Survey;

use super::Planner;

const MOST_HOPS: usize = 8;

impl Planner<'_> {
    /// What the checkout's environments need from outside it: linked environments, and interpreters' `bin` folders.
    ///
    /// In place a command can make such links, so nothing but packages and installations of Python is taken.
    pub(super) fn environments(&self, survey: &Survey) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let is_venv = |folder: &Path| folder.join("pyvenv.cfg").is_file();
        let links = survey.ignored_files.iter().chain(&survey.files);
        let links = links.filter(|path| [".venv", "venv", "node_modules"].iter().any(|name| path.ends_with(name)));
        let linked: Vec<_> = links
            .filter_map(|path| hops(&self.config.checkout.join(path)).last())
            .filter(|folder| is_venv(folder) || folder.canonicalize().is_ok_and(|real| real.ends_with("node_modules")))
            .filter(|folder| !folder.join(".git").exists())
            .collect();
        let own = survey.ignored_dirs.iter().map(|folder| self.config.checkout.join(folder));
        let venvs = own.chain(linked.clone()).chain(crate::environment::paths("VIRTUAL_ENV"));
        let pythons = venvs.filter(|folder| is_venv(folder)).flat_map(|venv| hops(&venv.join("bin/python")));
        let is_python = |path: &PathBuf| {
            path.is_file() && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"py"))
        };
        let folders = pythons.filter(is_python).filter_map(|python| Some(python.parent()?.to_owned()));
        (linked, folders.filter(|folder| install_prefix(folder).is_some()).collect())
    }

    /// The programs that the links in these folders lead to, by every name on the way.
    pub(super) fn linked_programs(&self, entries: &[PathBuf]) -> Vec<PathBuf> {
        let own = entries.iter().filter(|entry| !self.shows(entry) && !entry.starts_with(&self.config.checkout));
        let found = own.flat_map(|entry| entry.read_dir().into_iter().flatten().flatten());
        let links = found.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        let is_program = |path: &PathBuf| {
            path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
        };
        // Most links stay within their installation, which is shown anyway.
        let leaves = |link: &PathBuf| link.read_link().is_ok_and(|target| target.components().count() > 1);
        links.map(|link| link.path()).filter(leaves).filter(is_program).flat_map(|link| hops(&link)).collect()
    }
}

/// Where `link` leads, one step at a time.
fn hops(link: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let next = |link: &PathBuf| {
        let target = link.parent()?.join(link.read_link().ok()?);
        let is_plain = target.components().all(|part| part != std::path::Component::ParentDir);
        if is_plain { Some(target) } else { Some(target.parent()?.canonicalize().ok()?.join(target.file_name()?)) }
    };
    successors(next(&link.to_owned()), next).take(MOST_HOPS)
}

/// The folder above a `bin`, if it looks like an installation and not like somebody's project.
pub(super) fn install_prefix(entry: &Path) -> Option<PathBuf> {
    let is_bin = ["bin", "sbin", "shims", "condabin"].iter().any(|name| entry.ends_with(name));
    let prefix = entry.parent().filter(|_| is_bin)?.canonicalize().ok()?;
    let has = |name: &str| prefix.join(name).exists();
    (["lib", "lib64", "libexec", "pyvenv.cfg"].into_iter().any(has) && !has(".git")).then_some(prefix)
}
