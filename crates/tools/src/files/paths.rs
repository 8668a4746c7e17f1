//! Turns a model's path into a place inside the workspace, or refuses it.
//!
//! Symlinks are resolved here, one name at a time, so that the deny list sees every name on the way. All access then
//! goes through the root's handle, so a link swapped in afterwards still cannot lead outside.

use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cap_std::fs::{Dir, Metadata, OpenOptions, OpenOptionsExt};
use capstan_mcp::meta::Facts;
use rustix::fs::OFlags;

use super::Files;
use crate::failure::Failure;

pub const LARGEST_FILE: u64 = 256 << 20;
const LONGEST_PATH: usize = 4096;
const MOST_LINKS: usize = 40;
const SUGGESTION_TIME: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    /// Like a write, but a symlink at the end is itself the target.
    Delete,
}

pub struct Place {
    pub root: Dir,
    /// Relative to the root, with no symlink or `..` on the way. Empty for the root itself.
    pub path: String,
    /// `None` if nothing is there.
    pub metadata: Option<Metadata>,
}

impl Files {
    pub fn resolve(&self, given: &str, access: Access) -> Result<Place, Failure> {
        if given.contains('\0') || given.len() > LONGEST_PATH {
            let cause = format!("the path holds a NUL or is over {LONGEST_PATH} bytes");
            return Err(Failure::invalid(cause, "give a path such as src/app.py"));
        }
        let root = Dir::open_ambient_dir(&self.root, cap_std::ambient_authority())
            .map_err(|error| Failure::io("open the workspace", self.root.display(), error).with(Facts::Unavailable))?;
        let failed = |error| Failure::io("reach", given, error);
        let (mut path, mut pending, mut metadata, mut links) = (PathBuf::new(), Vec::new(), None, 0);
        self.follow(given, Path::new(given), &mut path, &mut pending)?;
        while let Some(name) = pending.pop() {
            if name == ".." {
                metadata = None;
                path.pop().then_some(()).ok_or_else(|| outside(given))?;
                continue;
            }
            path.push(&name);
            let found = root.symlink_metadata(&path);
            let is_dir = !pending.is_empty() || found.as_ref().is_ok_and(Metadata::is_dir);
            self.permit(given, &path, is_dir, access)?;
            metadata =
                found.map(Some).or_else(|e| if e.kind() == ErrorKind::NotFound { Ok(None) } else { Err(failed(e)) })?;
            if metadata.take_if(|it| it.is_symlink() && (access != Access::Delete || !pending.is_empty())).is_some() {
                links += 1;
                if links > MOST_LINKS {
                    return Err(Failure::new(format!("{given} is a loop of symlinks"), "name the real file"));
                }
                let target = root.read_link_contents(&path).map_err(failed)?;
                path.pop();
                self.follow(given, &target, &mut path, &mut pending)?;
            }
        }
        // A path that ends in `..` or names the root has not been looked at yet.
        let metadata = metadata.or_else(|| root.symlink_metadata(Path::new(".").join(&path)).ok());
        if metadata.as_ref().is_some_and(|it| !(it.is_file() || it.is_dir() || it.is_symlink())) {
            return Err(Failure::denied(format!("{given} is a pipe, socket or device"), "name a regular file"));
        }
        let unnamed = |_| Failure::new(format!("{given} leads to a name that is not UTF-8"), "use run_command on it");
        Ok(Place { root, path: path.into_os_string().into_string().map_err(unnamed)?, metadata })
    }

    /// Puts the names of `next` on the stack of those still to visit. An absolute path starts again from the root.
    fn follow(&self, given: &str, next: &Path, path: &mut PathBuf, pending: &mut Vec<OsString>) -> Result<(), Failure> {
        if next.is_absolute() {
            path.clear();
        }
        let next = self.relative(next).ok_or_else(|| outside(given))?;
        pending.extend(next.iter().rev().filter(|&name| name != ".").map(OsStr::to_owned));
        Ok(())
    }

    /// `None` for an absolute path that does not start at the root.
    pub fn relative<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        if path.is_relative() {
            return Some(path);
        }
        let inside = path.strip_prefix(&self.root).or_else(|_| path.strip_prefix(&self.mount)).ok();
        inside.or_else(|| path.strip_prefix(self.root.canonicalize().ok()?).ok())
    }

    fn permit(&self, given: &str, path: &Path, is_dir: bool, access: Access) -> Result<(), Failure> {
        if self.deny.matches(path, is_dir) {
            return Err(denied(given));
        }
        if access != Access::Read && path.file_name().is_some_and(is_git) {
            return Err(Failure::denied(format!("{given} belongs to git"), "nothing under .git may be changed"));
        }
        // A remote's address or a header in it can hold a credential, which the sandbox hides too.
        let is_config = path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("config"));
        if is_config && !is_dir && path.iter().any(is_git) {
            return Err(denied(given));
        }
        Ok(())
    }

    /// The refusal for a missing file, with the paths that it was likeliest meant to be.
    pub fn missing(&self, path: &str) -> Failure {
        let deadline = Instant::now() + SUGGESTION_TIME;
        let name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_lowercase();
        let wanted = name(path);
        let files = capstan_grep::list(&self.root, &self.deny, "", None, SUGGESTION_TIME).map(|it| it.files);
        let files = files.unwrap_or_default();
        let in_time = files.iter().take_while(|_| Instant::now() < deadline + SUGGESTION_TIME);
        let mut near: Vec<_> = in_time
            .map(|file| (strsim::osa_distance(&wanted, &name(file)), file))
            .filter(|(distance, _)| *distance <= wanted.chars().count() / 3)
            .map(|(distance, file)| (distance, strsim::levenshtein(path, file), file.as_str()))
            .collect();
        near.sort_unstable();
        let near: Vec<&str> = near.iter().take(3).map(|(.., file)| *file).collect();
        let hint = match near[..] {
            [] => "list_files shows what exists, and write_file creates a file".into(),
            _ => format!("did you mean {}?", near.join(" or ")),
        };
        Failure::new(format!("{path} does not exist"), hint)
    }
}

pub fn denied(given: &str) -> Failure {
    Failure::denied(format!("{given} is on the deny list"), "it may hold secrets; work without it, or ask the user")
}

pub fn outside(given: &str) -> Failure {
    Failure::denied(format!("{given} is outside the workspace"), "give a path relative to the workspace's root")
}

/// Some file systems ignore letter case, invisible characters, or dots and spaces at the end.
fn is_git(name: &OsStr) -> bool {
    let invisible = |letter| matches!(letter, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    name.to_string_lossy().replace(invisible, "").trim_end_matches(['.', ' ']).eq_ignore_ascii_case(".git")
}

impl Place {
    /// The file's bytes, or those of a symlink's target path. `None` if nothing is there.
    pub fn bytes(&self) -> Result<Option<Vec<u8>>, Failure> {
        let Some(metadata) = &self.metadata else { return Ok(None) };
        let path = if self.path.is_empty() { "." } else { &self.path };
        let failed = |error| Failure::io("read", path, error);
        if metadata.is_dir() {
            return Err(Failure::new(format!("{path} is a folder"), "name a file; list_files shows those in it"));
        }
        if metadata.is_symlink() {
            return Ok(Some(self.root.read_link_contents(path).map_err(failed)?.into_os_string().into_encoded_bytes()));
        }
        let too_large = || Failure::new(format!("{path} is over {} MiB", LARGEST_FILE >> 20), "use run_command on it");
        if metadata.len() > LARGEST_FILE {
            return Err(too_large());
        }
        // Not blocking, in case a pipe has taken the file's place.
        let flags = OFlags::NONBLOCK.bits().cast_signed();
        let file = self.root.open_with(path, OpenOptions::new().read(true).custom_flags(flags)).map_err(failed)?;
        let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
        file.take(LARGEST_FILE + 1).read_to_end(&mut bytes).map_err(failed)?;
        if bytes.len() as u64 > LARGEST_FILE { Err(too_large()) } else { Ok(Some(bytes)) }
    }
}
