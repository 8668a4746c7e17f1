//! What the inner half gives up on Linux before it runs a command. Commands inherit all of it at no cost.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    RulesetStatus, Scope, path_beneath_rules,
};
use rustix::process::{DumpableBehavior, Resource, Rlimit, getpid, getrlimit, set_dumpable_behavior, setrlimit};
use rustix::thread::{self, CapabilitySet, CapabilitySets, CpuSet};

use super::{filter, loopback};
use crate::protocol::{Access, Confinement, ProcessLimits, Spec};

/// The first version of Landlock that governs each of these.
pub(crate) const TRUNCATION: i32 = 3;
pub(crate) const PORTS: i32 = 4;
pub(crate) const SIGNALS: i32 = 6;
pub(crate) const SOCKETS: i32 = 9;

/// The result of a C call that reports failure as a negative number.
pub(super) fn checked(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// The kernel's version of Landlock; 0 without it.
#[allow(unsafe_code)]
pub(crate) fn landlock_version() -> i32 {
    // SAFETY: with flag 1 and no attributes, the call only returns a number.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1usize) }.max(0) as i32
}

pub(super) fn apply(spec: &Spec) -> io::Result<()> {
    limit(spec.limits)?;
    match &spec.confinement {
        Confinement::Outside => {}
        Confinement::Namespaces { sockets } => {
            drop_privileges()?;
            restrict_sockets(sockets).map_err(io::Error::other)?;
            filter::install_basic()?;
        }
        Confinement::Landlock(access) => {
            drop_privileges()?;
            let has_loopback = !access.network && loopback::is_possible();
            let loopback = has_loopback.then(|| loopback::start(access.ports.clone())).transpose()?;
            if restrict_all(access).map_err(io::Error::other)? == RulesetStatus::NotEnforced {
                return Err(io::Error::other("the kernel does not enforce Landlock"));
            }
            // Handing over fails inside another program that does the same. There is then no loopback.
            let is_handed_over =
                loopback.is_some_and(|thread| filter::hand_over().is_ok_and(|calls| thread.send(calls).is_ok()));
            filter::install_without_namespaces(access.network, is_handed_over)?;
        }
    }
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

fn limit(limits: ProcessLimits) -> io::Result<()> {
    let lower = |resource, to: u64| {
        let most = Some(getrlimit(resource).maximum.map_or(to, |maximum| maximum.min(to)));
        setrlimit(resource, Rlimit { current: most, maximum: most })
    };
    lower(Resource::Core, 0)?;
    if let Some(bytes) = limits.memory_bytes {
        // Not the address space: Node, Java and Go reserve far more of that than they use.
        lower(Resource::Data, bytes)?;
    }
    if let Some(count) = limits.processes {
        // Outside a namespace of our own, the user's other processes count too.
        lower(Resource::Nproc, count + if getpid().is_init() { 0 } else { threads_on_the_machine() })?;
    }
    if let Some(count) = limits.cpus {
        let (allowed, mut chosen) = (thread::sched_getaffinity(None)?, CpuSet::new());
        // Counting from the one that we are on spreads sandboxes over the machine.
        let all = (0..CpuSet::MAX_CPU).map(|step| (thread::sched_getcpu() + step) % CpuSet::MAX_CPU);
        all.filter(|&cpu| allowed.is_set(cpu)).take(count).for_each(|cpu| chosen.set(cpu));
        thread::sched_setaffinity(None, &chosen)?;
    }
    Ok(())
}

fn threads_on_the_machine() -> u64 {
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    load.split(['/', ' ']).nth(4).and_then(|count| count.parse().ok()).unwrap_or(0)
}

fn drop_privileges() -> io::Result<()> {
    thread::set_no_new_privs(true)?;
    // Refused when we have no capabilities, and then there is nothing to drop.
    let _ = (0..64)
        .try_for_each(|bit| thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit)));
    let none = CapabilitySet::empty();
    Ok(thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

/// A read-only mount does not stop a connection to a socket on it, and the host's network has abstract sockets.
fn restrict_sockets(allowed: &[PathBuf]) -> Result<(), RulesetError> {
    let version = landlock_version();
    if version >= SOCKETS {
        Ruleset::default()
            .handle_access(AccessFs::ResolveUnix | AccessFs::Refer)?
            .scope(Scope::AbstractUnixSocket)?
            .create()?
            .add_rules(path_beneath_rules(["/"], AccessFs::Refer))?
            .add_rules(path_beneath_rules(allowed, AccessFs::ResolveUnix))?
            .restrict_self()?;
    } else if version >= SIGNALS {
        Ruleset::default().scope(Scope::AbstractUnixSocket)?.create()?.restrict_self()?;
    }
    Ok(())
}

fn restrict_all(access: &Access) -> Result<RulesetStatus, RulesetError> {
    let (all, read) = (AccessFs::from_all(ABI::V9), AccessFs::from_read(ABI::V9));
    let mut rules = Ruleset::default().handle_access(all)?.scope(Scope::from_all(ABI::V9))?;
    if !access.network {
        rules = rules.handle_access(AccessNet::ConnectTcp)?;
    }
    let mut grants = Vec::new();
    for path in &access.read {
        grant_around(path, &access.secret, read, &mut grants);
    }
    grants.extend(access.write.iter().map(|path| (path.clone(), all & !(AccessFs::MakeChar | AccessFs::MakeBlock))));
    grants.extend(access.sockets.iter().map(|path| (path.clone(), AccessFs::ResolveUnix.into())));
    let rules =
        rules.create()?.add_rules(grants.iter().flat_map(|(path, rights)| path_beneath_rules([path], *rights)))?;
    Ok(rules.restrict_self()?.ruleset)
}

/// Landlock can only allow, so a folder with a secret in it is granted entry by entry.
fn grant_around(
    path: &Path,
    secrets: &[PathBuf],
    rights: BitFlags<AccessFs>,
    grants: &mut Vec<(PathBuf, BitFlags<AccessFs>)>,
) {
    let below: Vec<_> = secrets.iter().filter(|secret| secret.starts_with(path)).cloned().collect();
    if below.is_empty() {
        grants.push((path.into(), rights));
    } else if below.iter().all(|secret| secret != path) {
        grants.push((path.into(), AccessFs::ReadDir.into()));
        // A rule on a link would be a rule on its target.
        for entry in path.read_dir().into_iter().flatten().flatten().filter(|entry| !entry.path().is_symlink()) {
            grant_around(&entry.path(), &below, rights, grants);
        }
    }
}
