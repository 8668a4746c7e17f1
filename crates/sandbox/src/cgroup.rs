//! Limits for a whole sandbox, through cgroups of either version where we may create them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::fs::{Access, access};

use crate::Limits;
use crate::protocol::ProcessLimits;

const ROOT: &str = "/sys/fs/cgroup";
const CPU_PERIOD: u64 = 100_000;

/// For each controller, the file that a process writes to in order to join.
#[derive(Default)]
pub(crate) struct Cgroups {
    memory: Option<PathBuf>,
    pids: Option<PathBuf>,
    cpu: Option<PathBuf>,
}

impl Cgroups {
    pub fn create(limits: Limits) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("capstan-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let own = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        // The first setting is the limit. The others refine it, and not every kernel has them.
        let make = |controller, old: &[(&str, &str)], new: &[(&str, &str)]| {
            let (parent, is_new) = parent(&own, controller)?;
            remove_stale(&parent);
            let folder = parent.join(&name);
            fs::create_dir_all(&folder).ok()?;
            let settings = if is_new { new } else { old };
            let written: Vec<_> = settings.iter().map(|(file, value)| fs::write(folder.join(file), value)).collect();
            if written[0].is_err() {
                let _ = fs::remove_dir(&folder);
                return None;
            }
            // Moving one thread spares version 1 a system-wide lock that takes many milliseconds.
            Some(folder.join(if is_new { "cgroup.procs" } else { "tasks" }))
        };
        let (bytes, count) = (limits.memory_bytes().to_string(), limits.process_count().to_string());
        let memory = make(
            "memory",
            &[("memory.limit_in_bytes", &bytes), ("memory.memsw.limit_in_bytes", &bytes)],
            &[("memory.max", &bytes), ("memory.swap.max", "0")],
        );
        let pids = make("pids", &[("pids.max", &count)], &[("pids.max", &count)]);
        let cpu = limits.cpus.and_then(|cpus| {
            let quota = (cpus as u64).saturating_mul(CPU_PERIOD).to_string();
            make("cpu", &[("cpu.cfs_quota_us", &quota)], &[("cpu.max", &format!("{quota} {CPU_PERIOD}"))])
        });
        Self { memory, pids, cpu }
    }

    /// Always three; an empty one stands for none.
    pub fn entrances(&self) -> [&Path; 3] {
        [&self.memory, &self.pids, &self.cpu].map(|file| file.as_deref().unwrap_or(Path::new("")))
    }

    /// What is left for the inner half to enforce. It always narrows the CPUs, so that tools start fewer jobs.
    pub fn unenforced(&self, limits: Limits) -> ProcessLimits {
        ProcessLimits {
            cpus: limits.cpus,
            memory_bytes: self.memory.is_none().then(|| limits.memory_bytes()),
            processes: self.pids.is_none().then(|| limits.process_count()),
        }
    }

    pub fn shortfalls(&self, limits: Limits) -> Vec<String> {
        let is_root = rustix::process::geteuid().is_root();
        let all = [
            (self.memory.is_none(), "memory: limited for each process, not in total (no writable cgroup)"),
            (self.pids.is_none() && is_root, "processes: not limited for root (no writable cgroup)"),
            (self.cpu.is_none() && limits.cpus.is_some(), "CPU: a command can widen its own set (no writable cgroup)"),
        ];
        all.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()).collect()
    }
}

/// The launcher removes cgroups that were used. This is for those that never were.
impl Drop for Cgroups {
    fn drop(&mut self) {
        for folder in self.entrances().into_iter().filter_map(Path::parent) {
            let _ = fs::remove_dir(folder);
        }
    }
}

/// Where a cgroup with `controller` can be made, and whether that is version 2.
fn parent(own: &str, controller: &str) -> Option<(PathBuf, bool)> {
    let lines = || own.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
    let writable = |path: &Path| access(path, Access::WRITE_OK).is_ok();
    if let Some((_, path)) = lines().find(|(names, _)| names.split(',').any(|name| name == controller)) {
        let folder = Path::new(ROOT).join(controller).join(path);
        return writable(&folder).then_some((folder, false));
    }
    // A cgroup with processes in it hands no controller down, so ours is usually made beside the one that we are in.
    let folder = Path::new(ROOT).join(lines().find(|(names, _)| names.is_empty())?.1);
    let hands_down = |folder: &Path| {
        let names = fs::read_to_string(folder.join("cgroup.subtree_control")).unwrap_or_default();
        names.split_whitespace().any(|name| name == controller) && writable(&folder.join("cgroup.procs"))
    };
    folder.ancestors().take(2).find(|folder| hands_down(folder)).map(|folder| (folder.into(), true))
}

/// Left by an owner that was killed before its launcher started, or together with it.
fn remove_stale(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let owner = name.to_str().and_then(|name| name.strip_prefix("capstan-")?.split_once('-'));
        if owner.is_some_and(|(pid, _)| pid.parse::<u32>().is_ok() && !Path::new("/proc").join(pid).exists()) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}
