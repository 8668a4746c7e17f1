//! The default on Linux: namespaces, set up by the system's `bwrap`.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use rustix::thread::{CapabilitySet, capabilities};

use super::{Driver, Stage, Words, those};
use crate::environment::find_program;
use crate::inner::confine::{SIGNALS, SOCKETS, landlock_version};
use crate::layout::{Kind, Layout, Mount, Style};
use crate::protocol::{Confinement, INSIDE, Spec};
use crate::session::Launch;
use crate::{Backend, Config};

pub(super) struct Bubblewrap;

fn bwrap() -> Result<Words, String> {
    let mut words = Words::default();
    words.add([&find_program("bwrap").ok_or("bwrap is not installed")?]);
    Ok(words)
}

fn isolated() -> Result<Words, String> {
    let mut words = bwrap()?;
    // In a user namespace, an overlay cannot copy up another owner's file. Root does without one if it can.
    let needed = CapabilitySet::SYS_ADMIN | CapabilitySet::NET_ADMIN;
    if !capabilities(None).is_ok_and(|sets| sets.effective.contains(needed)) {
        words.split("--unshare-user");
    }
    // Its parent is the launcher, which has one thread and waits for it.
    words.split("--unshare-ipc --unshare-pid --unshare-net --unshare-uts --cap-drop ALL --as-pid-1 --die-with-parent");
    Ok(words)
}

fn examine() -> Result<(String, Vec<String>), String> {
    let version = bwrap()?.split("--version").ask()?;
    isolated()?.split("--ro-bind / / --proc /proc --dev /dev /bin/sh -c :").ask()?;
    let unenforced = those([
        (
            !bwrap()?.split("--help").ask()?.contains("--overlay"),
            "overlays: before bubblewrap 0.11, ignored folders are copied and toolchains are read-only",
        ),
        (landlock_version() < SOCKETS, "late sockets: one that the host makes in a visible folder can be reached"),
        (landlock_version() < SIGNALS, "abstract sockets: a command with the network can reach the host's"),
    ]);
    Ok((version.trim_start_matches("bubblewrap ").into(), unenforced))
}

/// The inner half's process id on the host.
fn inner_pid(stage: &Stage, network: bool) -> Option<String> {
    let report: serde_json::Value = serde_json::from_slice(&fs::read(stage.site.report(network)).ok()?).ok()?;
    Some(report["child-pid"].as_u64()?.to_string())
}

impl Driver for Bubblewrap {
    fn backend(&self) -> Backend {
        Backend::Bubblewrap
    }

    fn style(&self) -> Style {
        Style::Overlays
    }

    fn wants_cgroups(&self) -> bool {
        true
    }

    fn probe(&self, _: &Config) -> Result<(String, Vec<String>), String> {
        static FOUND: LazyLock<Result<(String, Vec<String>), String>> = LazyLock::new(examine);
        FOUND.clone()
    }

    fn launch(&self, stage: &Stage, network: bool, spec: &mut Spec) -> Result<Launch, String> {
        let Stage { config, layout, .. } = stage;
        let writable = layout.mounts.iter().filter(|mount| matches!(mount.kind, Kind::Write(_) | Kind::Overlay { .. }));
        let sockets = writable.map(|mount| mount.at.clone()).chain(layout.granted.clone()).chain(["/dev/shm".into()]);
        spec.confinement = Confinement::Namespaces { sockets: sockets.collect() };
        if network {
            let first = inner_pid(stage, false).ok_or("bwrap did not report its process")?;
            return Ok(Words::default().add([&config.program, &INSIDE, &"sibling", &first]).launch());
        }
        let mut words = isolated()?;
        words.split("--info-fd 3 --proc /proc --dev /dev");
        // Root needs no capability to write the kernel's settings, and not every bubblewrap covers them.
        if rustix::process::geteuid().is_root() {
            words.split("--remount-ro /proc");
        }
        for Mount { at, kind } in &layout.mounts {
            match kind {
                Kind::Read(source) | Kind::Substitute(source) => words.add([&"--ro-bind", source, at]),
                Kind::Write(source) => words.add([&"--bind", source, at]),
                Kind::Link(target) => words.add([&"--symlink", target, at]),
                Kind::Blank => words.add([&"--tmpfs", at]),
                Kind::Overlay { lower, upper, work } => lower
                    .iter()
                    .fold(&mut words, |words, source| words.add([&"--overlay-src", source]))
                    .add([&"--overlay", upper, work, at]),
            };
        }
        for blank in layout.mounts.iter().filter(|mount| matches!(mount.kind, Kind::Blank)) {
            words.add([&"--remount-ro", &blank.at]);
        }
        Ok(words.split("--remount-ro /dev --tmpfs /dev/shm --remount-ro / --").serve(&Layout::inside("program")))
    }

    fn cover(&self, stage: &Stage, network: bool) -> Option<Command> {
        let mut command = Command::new(&stage.config.program);
        command.env_clear().args([INSIDE, "cover", &inner_pid(stage, network)?]);
        Some(command)
    }
}
