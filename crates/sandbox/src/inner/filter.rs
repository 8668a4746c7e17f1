//! The system calls that commands may not make.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::c_long;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::confine::{SOCKETS, checked, landlock_version};

/// Ways to the host's keys, to much kernel code, or around the rules below.
const REFUSED: &[c_long] = &[
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_open_by_handle_at,
    libc::SYS_setns,
    libc::SYS_syslog,
];

/// A filter cannot see the arguments of these. Programs fall back to older calls when they are missing.
const MISSING: &[c_long] = &[libc::SYS_clone3, libc::SYS_io_uring_setup];

/// With no namespace of its own, a command would share these with the host.
const SYSTEM_V: &[c_long] = &[
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
];

const F_SETSIG: i32 = 10;
const SOCKET_KIND: u64 = 0xf;

/// An argument's place, a comparison and a value.
type Test = (u8, SeccompCmpOp, i32);

fn is(argument: u8, value: i32) -> Test {
    (argument, SeccompCmpOp::Eq, value)
}

fn is_not(argument: u8, value: i32) -> Test {
    (argument, SeccompCmpOp::Ne, value)
}

fn has(argument: u8, flag: i32) -> Test {
    (argument, SeccompCmpOp::MaskedEq(flag as u64), flag)
}

fn kind_is(kind: i32) -> Test {
    (1, SeccompCmpOp::MaskedEq(SOCKET_KIND), kind)
}

/// Each entry refuses a call when all its tests hold.
type Refusals = Vec<(c_long, Vec<Test>)>;

fn always(calls: &[c_long]) -> Refusals {
    calls.iter().map(|&call| (call, Vec::new())).collect()
}

pub(super) fn install_basic() -> io::Result<()> {
    install(Vec::new(), Vec::new())
}

/// Also refuses what namespaces would have kept apart.
pub(super) fn install_without_namespaces(network: bool, loopback: bool) -> io::Result<()> {
    let refused = always(SYSTEM_V).into_iter().chain(signals_to_us()).chain(sockets(network, loopback));
    install(refused.collect(), always(&[libc::SYS_pidfd_send_signal]))
}

fn install(mut refused: Refusals, mut missing: Refusals) -> io::Result<()> {
    refused.extend(always(REFUSED));
    refused.extend([libc::SYS_unshare, libc::SYS_clone].map(|call| (call, vec![has(0, libc::CLONE_NEWUSER)])));
    // It leads to a virtual machine's host from every network namespace.
    refused.push((libc::SYS_socket, vec![is(0, libc::AF_VSOCK)]));
    missing.extend(always(MISSING));
    for (refusals, code) in [(refused, libc::EPERM), (missing, libc::ENOSYS)] {
        let program = compile(refusals, SeccompAction::Errno(code as u32)).map_err(io::Error::other)?;
        seccompiler::apply_filter(&program).map_err(io::Error::other)?;
    }
    Ok(())
}

/// Has `connect` and `listen` wait for an answer through the returned descriptor.
#[allow(unsafe_code)]
pub(super) fn hand_over() -> io::Result<OwnedFd> {
    // The library has no action for this, so another stands in while it compiles.
    let calls = always(&[libc::SYS_connect, libc::SYS_listen]);
    let mut steps = compile(calls, SeccompAction::Log).map_err(io::Error::other)?;
    for step in steps.iter_mut().filter(|step| step.k == libc::SECCOMP_RET_LOG) {
        step.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr().cast() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: `program` describes `steps`, whose layout is the kernel's, and the result is a new descriptor.
    unsafe {
        let listener = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program);
        Ok(OwnedFd::from_raw_fd(checked(listener as i32)?))
    }
}

/// Commands share our Landlock domain, and we are not process 1, so nothing else keeps their signals from us.
fn signals_to_us() -> Refusals {
    let us = rustix::process::getpid().as_raw_pid();
    let direct =
        [libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo];
    let mut refusals: Refusals = direct.into_iter().map(|call| (call, vec![is(0, us)])).collect();
    refusals.extend([
        (libc::SYS_kill, vec![is(0, -us)]),
        (libc::SYS_kill, vec![is(0, -1)]),
        (libc::SYS_setpgid, vec![is(1, us)]),
        (libc::SYS_fcntl, vec![is(1, F_SETSIG)]),
        (libc::SYS_fcntl, vec![is(1, libc::F_SETOWN), is(2, us)]),
        // Reading the limits of another process is how we learn whose it is; setting them is refused.
        (libc::SYS_prlimit64, vec![is_not(0, 0), is_not(2, 0)]),
    ]);
    refusals
}

fn sockets(network: bool, loopback: bool) -> Refusals {
    use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SYS_socket};

    let mut refusals =
        vec![(SYS_socket, [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK].map(|family| is_not(0, family)).into())];
    if landlock_version() < SOCKETS {
        refusals.push((SYS_socket, vec![is(0, AF_UNIX)]));
        refusals.extend([libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| (libc::SYS_socketpair, vec![kind_is(kind)])));
    }
    if network {
        return refusals;
    }
    for family in [AF_INET, AF_INET6] {
        if !loopback {
            refusals.push((SYS_socket, vec![is(0, family)]));
        }
        // Landlock's port rules govern plain TCP only.
        let kinds = (0..=SOCKET_KIND as i32).filter(|&kind| kind != libc::SOCK_STREAM);
        refusals.extend(kinds.map(|kind| (SYS_socket, vec![is(0, family), kind_is(kind)])));
        refusals.push((SYS_socket, vec![is(0, family), is_not(2, 0), is_not(2, libc::IPPROTO_TCP)]));
    }
    // These connect without a call of connect.
    let sends = [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)];
    refusals.extend(sends.map(|(call, flags)| (call, vec![has(flags, libc::MSG_FASTOPEN)])));
    refusals
}

fn compile(refusals: Refusals, action: SeccompAction) -> Result<BpfProgram, BackendError> {
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
    for (call, tests) in refusals {
        let entry = rules.entry(call).or_default();
        if !tests.is_empty() {
            let condition = |(place, comparison, value): Test| {
                SeccompCondition::new(place, SeccompCmpArgLen::Dword, comparison, u64::from(value as u32))
            };
            entry.push(SeccompRule::new(tests.into_iter().map(condition).collect::<Result<_, _>>()?)?);
        }
    }
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, action, architecture)?;
    Ok(x32_guard().into_iter().chain(BpfProgram::try_from(filter)?).collect())
}

/// The x32 interface has the same architecture as x86-64, and other numbers for the same calls.
fn x32_guard() -> BpfProgram {
    let step = |code: u32, jf, k| seccompiler::sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, 0x4000_0000),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}
