//! For Linux without user namespaces: the inner half confines itself with Landlock and seccomp.

use super::{Driver, Stage, Words, those};
use crate::inner::confine::{SIGNALS, SOCKETS, TRUNCATION, landlock_version};
use crate::inner::loopback;
use crate::layout::Style;
use crate::protocol::{Confinement, Spec};
use crate::session::Launch;
use crate::{Backend, Config};

pub(super) struct Landlock;

impl Driver for Landlock {
    fn backend(&self) -> Backend {
        Backend::Landlock
    }

    fn style(&self) -> Style {
        Style::Direct
    }

    fn wants_cgroups(&self) -> bool {
        true
    }

    fn probe(&self, config: &Config) -> Result<(String, Vec<String>), String> {
        let version = landlock_version();
        // Before that, a command could empty any of the user's files.
        if version < TRUNCATION {
            return Err("it needs Linux 6.2 or later with Landlock switched on".into());
        }
        let is_exposed = config.in_place() && !config.read_only;
        if is_exposed && config.backend == Backend::Auto {
            return Err("in place it cannot protect .git, ignored or denied files, so it must be chosen by name".into());
        }
        let unenforced = those([
            (
                is_exposed,
                "in place: commands can read denied files and .git/config, and destroy .git and ignored files",
            ),
            (!is_exposed && !config.read_only, "git: a command can replace the worktree's .git file"),
            (true, "other tasks: their git indexes, which name files, can be read"),
            (true, "metadata: names and command lines outside can be seen, and the modes and times of files changed"),
            (!loopback::is_possible(), "loopback: test servers and granted ports need a command with the network"),
            (true, "overlays: ignored folders are copied; toolchains, /tmp and /dev/shm are not writable"),
            (
                !rustix::process::geteuid().is_root(),
                "processes: without a writable cgroup, the limit is raised by the number of threads on the machine",
            ),
            (version < SIGNALS, "signals: commands can signal the user's other processes"),
            (version < SOCKETS, "own sockets: commands cannot use Unix sockets, even their own"),
        ]);
        Ok((format!("ABI {version}"), unenforced))
    }

    fn launch(&self, stage: &Stage, network: bool, spec: &mut Spec) -> Result<Launch, String> {
        self.probe(&stage.config)?;
        let mut access = stage.layout.access(&stage.config, network);
        access.read.extend(["/proc", "/dev/random", "/dev/urandom", "/sys/fs/cgroup"].map(Into::into));
        access.write.extend(["/dev/null", "/dev/zero", "/dev/full"].map(Into::into));
        spec.confinement = Confinement::Landlock(access);
        Ok(Words::default().serve(&stage.config.program))
    }
}
