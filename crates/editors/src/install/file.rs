//! Reads another program's settings file, and replaces it in one step as it was saved: encoding, endings, mode, link.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use capstan_host::{Failure, Result};
use similar::{Algorithm, DiffTag};

const MOST_BYTES: u64 = 64 << 20;

pub struct SettingsFile {
    /// Behind any link.
    path: PathBuf,
    bytes: Option<Vec<u8>>,
    saved: String,
}

impl SettingsFile {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let unread = |error| {
            Failure::usage(format!("cannot read {name}: {error}\n hint: check it, or get the entries with --print"))
        };
        let path = if path.is_symlink() { path.canonicalize().map_err(unread)? } else { path.to_owned() };
        let bytes = contents(&path).map_err(unread)?;
        let decoded = capstan_text::decode(&name, bytes.as_deref().unwrap_or_default(), None);
        let saved = decoded.map_err(|error| Failure::usage(format!("{error}\n hint: save it as UTF-8")))?.text.into();
        Ok(Self { path, bytes, saved })
    }

    /// With `\n` line endings.
    pub fn text(&self) -> String {
        self.saved.replace("\r\n", "\n")
    }

    /// Returns whether that changed it. `private` is for a new file.
    pub fn replace(&self, text: &str, private: bool) -> Result<bool> {
        if text == self.text() {
            return Ok(false);
        }
        self.write(&self.encode(&self.with_endings(text)), private).map(|()| true).map_err(|error| {
            let path = self.path.display();
            Failure::new(format!("cannot write {path}: {error}\n hint: try again, or get the entries with --print"))
        })
    }

    /// An old line keeps its ending, and a new one takes the most common.
    fn with_endings(&self, text: &str) -> String {
        let plain = self.text();
        let [saved, old, new] = [&self.saved, &plain, text].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let ending = if 2 * self.saved.matches("\r\n").count() > plain.matches('\n').count() { "\r\n" } else { "\n" };
        let piece = |change: &similar::DiffOp| match change.tag() {
            DiffTag::Equal => saved[change.old_range()].concat(),
            _ => new[change.new_range()].concat().replace('\n', ending),
        };
        similar::capture_diff_slices(Algorithm::Myers, &old, &new).iter().map(piece).collect()
    }

    fn encode(&self, text: &str) -> Vec<u8> {
        let marked = format!("\u{feff}{text}");
        match self.bytes.as_deref() {
            Some([0xff, 0xfe, ..]) => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some([0xfe, 0xff, ..]) => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Some([0xef, 0xbb, 0xbf, ..]) => marked.into(),
            _ => text.into(),
        }
    }

    fn write(&self, bytes: &[u8], private: bool) -> io::Result<()> {
        let (folder, old) = (self.path.parent().unwrap_or(&self.path), self.path.metadata().ok());
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        fs::create_dir_all(folder)?;
        let mode = Permissions::from_mode(if private || old.is_some() { 0o600 } else { 0o666 });
        let mut staged = tempfile::Builder::new().prefix(".capstan-").permissions(mode).tempfile_in(folder)?;
        staged.write_all(bytes)?;
        if let Some(old) = old {
            // Only root may give a file away.
            let _ = fchown(staged.as_file(), Some(old.uid()), Some(old.gid()));
            staged.as_file().set_permissions(old.permissions())?;
        }
        staged.as_file().sync_all()?;
        // Claude Code rewrites its file all the time.
        if contents(&self.path)? != self.bytes {
            return Err(io::Error::other("another program changed it meanwhile"));
        }
        staged.persist(&self.path)?;
        File::open(folder)?.sync_all()
    }
}

fn contents(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match capstan_text::read_file(path, MOST_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}
