//! The folder where one sandbox keeps its files, and the lock that keeps a second sandbox out of it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::error::{At, Result};
use crate::{Config, Error};

/// Unmounting an overlay flushes its whole disk, so the previous sandbox can take a while to go.
const LOCK_WAIT: Duration = Duration::from_secs(60);

pub(crate) struct Site {
    root: PathBuf,
    /// Locked, and the standard error of every launcher: the lock lasts until the last of them has ended.
    log: File,
}

/// A short file name that stands for `path`.
pub(crate) fn key(path: &Path) -> String {
    capstan_text::digest(path.as_os_str().as_encoded_bytes())[..12].into()
}

impl Site {
    /// Waits for the previous sandbox to end. Also returns `config` with its paths made canonical.
    pub fn claim(mut config: Config) -> Result<(Self, Config)> {
        for path in [&mut config.program, &mut config.workspace, &mut config.checkout] {
            *path = path.canonicalize().at(path)?;
        }
        let root = config.scratch.join(format!("sandbox-{}", key(&config.workspace)));
        for folder in ["tmp", "home", "ports", "made"].map(|name| root.join(name)) {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder).at(&folder)?;
        }
        let root = root.canonicalize().at(&root)?;
        config.scratch = root.parent().unwrap_or(&root).into();
        config.hidden = config.hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
        config.hidden.push(root.clone());
        let log = File::options().create(true).append(true).open(root.join("log")).at(&root)?;
        let began = Instant::now();
        while let Err(refusal) = log.try_lock() {
            match refusal {
                TryLockError::Error(error) => return Err(error).at(&root),
                TryLockError::WouldBlock if began.elapsed() > LOCK_WAIT => return Err(Error::Busy(root)),
                TryLockError::WouldBlock => std::thread::sleep(Duration::from_millis(2)),
            }
        }
        log.set_len(0).at(&root)?;
        Ok((Self { root, log }, config))
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(name)
    }

    pub fn ports(&self) -> PathBuf {
        self.join("ports")
    }

    pub fn report(&self, network: bool) -> PathBuf {
        self.join(if network { "online.json" } else { "offline.json" })
    }

    pub fn log(&self) -> io::Result<File> {
        self.log.try_clone()
    }

    /// What the launchers have printed.
    pub fn complaint(&self) -> String {
        let log = fs::read(self.join("log")).unwrap_or_default();
        let text = String::from_utf8_lossy(&log[log.len().saturating_sub(2000)..]);
        if text.trim().is_empty() { "it ended without a message".into() } else { text.trim().into() }
    }

    /// Writes a file where commands cannot, and returns its path.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.join("made").join(name);
        // Rewriting in place makes ext4 flush the file.
        let _ = fs::remove_file(&path);
        fs::write(&path, bytes).at(&path)?;
        Ok(path)
    }
}

/// Whether `base/path` is reached without passing a link, which a command could have put there to lead us astray.
pub(crate) fn is_direct(base: &Path, path: &Path) -> bool {
    path.ancestors().all(|part| part.as_os_str().is_empty() || !base.join(part).is_symlink())
}

/// Makes the folders above `base/path`, first removing whatever else is in their place. For private folders only.
pub(crate) fn make_way(base: &Path, path: &Path) -> Result<PathBuf> {
    let mut here = base.to_owned();
    for part in path.parent().unwrap_or(Path::new("")) {
        here.push(part);
        if here.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            fs::remove_file(&here).at(&here)?;
        }
        match fs::create_dir(&here) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error).at(&here),
            _ => {}
        }
    }
    let end = base.join(path);
    if end.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
        fs::remove_file(&end).at(&end)?;
    }
    Ok(end)
}
