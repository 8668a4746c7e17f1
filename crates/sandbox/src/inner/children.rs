//! Owns every process that a command starts, however it detaches itself.
//!
//! Orphans come to us, as process 1 or as a subreaper. Each carries its command's id in a resource limit that Linux
//! no longer uses: unlike a process group or a variable, that survives `setsid`, `env -i` and a rewritten title.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};

/// A process stuck in the kernel cannot be waited for without end.
const LONGEST_SWEEP: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Children {
    table: Mutex<Table>,
    reaped: Notify,
}

#[derive(Default)]
struct Table {
    /// The commands whose processes may live.
    live: HashSet<u32>,
    /// The first process of each command, until it exits.
    leaders: HashMap<Pid, (u32, watch::Sender<Option<i32>>)>,
}

impl Children {
    pub fn adopt() -> io::Result<Arc<Self>> {
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let children = Arc::new(Self::default());
        let (mut exits, reaper) = (signal(SignalKind::child())?, children.clone());
        tokio::spawn(async move {
            while exits.recv().await.is_some() {
                reaper.reap();
                reaper.reaped.notify_waiters();
            }
        });
        Ok(children)
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The result comes to hold the exit status.
    pub fn spawn(&self, id: u32, command: &mut Command) -> io::Result<watch::Receiver<Option<i32>>> {
        system::mark_next(id)?;
        let pid = Pid::from_child(&command.process_group(0).spawn()?);
        let (sender, receiver) = watch::channel(None);
        let mut table = self.table();
        table.live.insert(id);
        table.leaders.insert(pid, (id, sender));
        system::spawned(id, pid);
        Ok(receiver)
    }

    /// Collects the dead, and says whether any child is left.
    fn reap(&self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) => {
                    if let Some((_, exit)) = self.table().leaders.remove(&pid) {
                        exit.send_replace(
                            status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)),
                        );
                    }
                }
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Ends the command and all that it started. Costs one system call if nothing runs.
    pub async fn end(&self, id: u32) {
        self.table().live.remove(&id);
        self.sweep().await;
    }

    pub async fn end_all(&self) {
        self.table().live.clear();
        self.sweep().await;
    }

    /// Kills a generation at a time: the id of a child that we have not reaped cannot pass to another process.
    async fn sweep(&self) {
        system::end_groups(&self.table().live);
        let began = Instant::now();
        while self.reap() && self.kill_strays() && began.elapsed() < LONGEST_SWEEP {
            let _ = timeout(Duration::from_millis(20), self.reaped.notified()).await;
        }
    }

    fn kill_strays(&self) -> bool {
        let table = self.table();
        let mut strays = system::orphans(&table.live);
        strays.retain(|pid| !table.leaders.contains_key(pid));
        strays.extend(table.leaders.iter().filter(|(_, (id, _))| !table.live.contains(id)).map(|(pid, _)| pid));
        for &stray in &strays {
            // Its whole group at once, so that forking cannot outrun us. Group 1 would mean every process.
            let group = rustix::process::getpgid(Some(stray)).ok();
            let is_live = |group: &Pid| table.leaders.get(group).is_some_and(|(id, _)| table.live.contains(id));
            let is_ours = |group: &Pid| group.is_init() || *group == rustix::process::getpid();
            if let Some(group) = group.filter(|group| !is_live(group) && !is_ours(group)) {
                let _ = kill_process_group(group, Signal::KILL);
            }
            let _ = kill_process(stray, Signal::KILL);
        }
        !strays.is_empty()
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::collections::HashSet;
    use std::{io, ptr};

    use rustix::process::{Pid, Resource, Rlimit, WaitId, WaitIdOptions, getrlimit, setrlimit, waitid};

    pub fn mark_next(id: u32) -> io::Result<()> {
        Ok(setrlimit(Resource::Locks, Rlimit { current: Some(id.into()), ..getrlimit(Resource::Locks) })?)
    }

    pub fn spawned(_: u32, _: Pid) {}

    pub fn end_groups(_: &HashSet<u32>) {}

    /// Our children that belong to none of the `live` commands.
    pub fn orphans(live: &HashSet<u32>) -> Vec<Pid> {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let listing = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        listing
            .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
            .filter(|&pid| waitid(WaitId::Pid(pid), peek).is_ok() && mark(pid).is_none_or(|id| !live.contains(&id)))
            .collect()
    }

    #[allow(unsafe_code)]
    fn mark(pid: Pid) -> Option<u32> {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: with no new limit, the call only fills `limit`.
        let failed = unsafe { libc::prlimit(pid.as_raw_pid(), libc::RLIMIT_LOCKS, ptr::null(), &mut limit) };
        limit.rlim_cur.try_into().ok().filter(|_| failed == 0)
    }
}

/// Other systems hand orphans to their own first process, so there a command is its process group.
#[cfg(not(target_os = "linux"))]
mod system {
    use std::collections::HashSet;
    use std::io;
    use std::sync::{Mutex, PoisonError};

    use rustix::process::{Pid, Signal, kill_process_group};

    static GROUPS: Mutex<Vec<(u32, Pid)>> = Mutex::new(Vec::new());

    pub fn mark_next(_: u32) -> io::Result<()> {
        Ok(())
    }

    pub fn spawned(id: u32, group: Pid) {
        GROUPS.lock().unwrap_or_else(PoisonError::into_inner).push((id, group));
    }

    pub fn end_groups(live: &HashSet<u32>) {
        let mut groups = GROUPS.lock().unwrap_or_else(PoisonError::into_inner);
        for (_, group) in groups.extract_if(.., |(id, _)| !live.contains(id)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }

    pub fn orphans(_: &HashSet<u32>) -> Vec<Pid> {
        Vec::new()
    }
}
