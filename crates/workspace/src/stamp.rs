//! What `stat` says about a file, to tell without reading it that it has not changed.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{Stat, Timespec};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub mode: u32,
    pub size: u64,
    inode: u64,
    pub modified: (i64, i64),
    changed: (i64, i64),
    /// The file was so new that another write could leave the same times.
    pub racy: bool,
}

impl Stamp {
    /// Must be taken before the contents are read.
    #[allow(clippy::unnecessary_cast)] // The widths differ between platforms.
    pub fn of(stat: &Stat) -> Self {
        let changed = (stat.st_ctime as i64, stat.st_ctime_nsec as i64);
        // Whole seconds betray a file system that keeps nothing finer. The others follow the kernel's tick.
        let tick = Duration::from_millis(if changed.1 == 0 { 2000 } else { 20 });
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self {
            mode: stat.st_mode as u32,
            size: stat.st_size as u64,
            inode: stat.st_ino as u64,
            modified: (stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed,
            racy: now < Duration::new(changed.0.max(0) as u64, changed.1 as u32) + tick,
        }
    }

    /// Whether the file is surely as it was when this stamp was taken.
    pub fn vouches_for(&self, now: &Self) -> bool {
        !self.racy && *self == Self { racy: false, ..*now }
    }

    /// The time of the last change of any kind, which no program can set.
    pub fn changed(&self) -> SystemTime {
        UNIX_EPOCH + Duration::new(self.changed.0.max(0) as u64, self.changed.1 as u32)
    }

    pub fn modified(&self) -> Timespec {
        Timespec { tv_sec: self.modified.0, tv_nsec: self.modified.1 as _ }
    }
}
