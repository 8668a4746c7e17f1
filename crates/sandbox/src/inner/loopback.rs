//! A private loopback for Landlock, which has no network namespace and whose rules know ports but not addresses.
//!
//! Landlock refuses every TCP connection. The kernel hands each `connect` and `listen` to a thread outside the
//! restrictions, which makes the permitted ones itself, on its own copy of the address. Anything that it passes back
//! meets Landlock, so a command gains nothing by changing an argument meanwhile.

#![allow(unsafe_code)]

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::net::IpAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use libc::{seccomp_notif, seccomp_notif_resp};
use rustix::fs::{OFlags, fcntl_getfl, fstat};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};

use super::confine::{PORTS, checked, landlock_version};

const LISTENING: &str = "0A";

/// Container engines usually forbid taking another process's descriptor, and so can Yama.
pub(crate) fn is_possible() -> bool {
    let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let take_own = |us: OwnedFd| pidfd_getfd(&us, us.as_raw_fd(), PidfdGetfdFlags::empty());
    landlock_version() >= PORTS
        && yama.trim() < "2"
        && pidfd_open(getpid(), PidfdFlags::empty()).and_then(take_own).is_ok()
}

/// Starts the thread, which must happen before the caller restricts itself. Send it the filter's descriptor.
pub(super) fn start(granted: Vec<u16>) -> io::Result<Sender<OwnedFd>> {
    let (sender, receiver) = channel();
    std::thread::Builder::new().spawn(move || {
        if let Ok(calls) = receiver.recv() {
            Loopback { calls: Arc::new(calls), granted, ours: HashSet::new() }.serve();
        }
    })?;
    Ok(sender)
}

struct Loopback {
    calls: Arc<OwnedFd>,
    granted: Vec<u16>,
    /// The inodes of the sockets that commands listen on.
    ours: HashSet<u64>,
}

impl Loopback {
    fn serve(&mut self) {
        loop {
            // SAFETY: zeroes are a valid notification, and the kernel fills exactly one.
            let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: as above.
            if unsafe { libc::ioctl(self.calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } < 0 {
                continue;
            }
            if i64::from(call.data.nr) == libc::SYS_listen {
                let outcome = self.listen(&call);
                answer(&self.calls, call.id, Some(outcome));
            } else if self.connect(&call).is_none() {
                answer(&self.calls, call.id, None);
            }
        }
    }

    /// Our own descriptor for the caller's socket.
    fn socket(&self, call: &seccomp_notif) -> io::Result<OwnedFd> {
        let status = fs::read_to_string(format!("/proc/{}/status", call.pid))?;
        let process = status.lines().find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?));
        let process = pidfd_open(process.ok_or(io::ErrorKind::NotFound)?, PidfdFlags::empty())?;
        // While the call still waits, its process id has not passed to another.
        // SAFETY: the request reads one id.
        checked(unsafe { libc::ioctl(self.calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) })?;
        Ok(pidfd_getfd(process, call.data.args[0] as i32, PidfdGetfdFlags::empty())?)
    }

    fn listen(&mut self, call: &seccomp_notif) -> io::Result<()> {
        let socket = self.socket(call)?;
        if is_internet(&socket) && self.ours.insert(fstat(&socket)?.st_ino) {
            // Whatever its address, it then hears only this machine. Undoing that takes a capability.
            let (level, option) = (libc::SOL_SOCKET, libc::SO_BINDTODEVICE);
            // SAFETY: the name is three bytes long.
            let bound =
                checked(unsafe { libc::setsockopt(socket.as_raw_fd(), level, option, c"lo".as_ptr().cast(), 3) });
            if bound.is_err() {
                self.ours.remove(&fstat(&socket)?.st_ino);
            }
            bound?;
        }
        // SAFETY: no pointer is passed.
        checked(unsafe { libc::listen(socket.as_raw_fd(), call.data.args[1] as i32) }).map(drop)
    }

    /// `None` leaves the call to the kernel, and so to Landlock.
    fn connect(&self, call: &seccomp_notif) -> Option<()> {
        let mut address = vec![0; (call.data.args[2] as usize).min(size_of::<libc::sockaddr_storage>())];
        File::open(format!("/proc/{}/mem", call.pid)).ok()?.read_exact_at(&mut address, call.data.args[1]).ok()?;
        let port = loopback_port(&address)?;
        let socket = self.socket(call).ok().filter(is_internet)?;
        let (calls, id) = (self.calls.clone(), call.id);
        if !self.granted.contains(&port) && !self.is_ours(port) {
            answer(&calls, id, Some(Err(io::Error::from_raw_os_error(libc::ECONNREFUSED))));
            return Some(());
        }
        let blocks = !fcntl_getfl(&socket).ok()?.contains(OFlags::NONBLOCK);
        let connect = move || {
            // SAFETY: the length is the buffer's own.
            let result = unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as u32) };
            let outcome = checked(result).map(drop);
            drop(socket);
            answer(&calls, id, Some(outcome));
        };
        if blocks {
            std::thread::Builder::new().spawn(connect).ok()?;
        } else {
            connect();
        }
        Some(())
    }

    /// Whether commands, and nobody else, listen on `port`.
    fn is_ours(&self, port: u16) -> bool {
        let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|table| fs::read_to_string(table).unwrap_or_default());
        let ending = format!(":{port:04X}");
        let rows = tables.iter().flat_map(|table| table.lines()).map(|row| row.split_whitespace().collect::<Vec<_>>());
        let mut listeners =
            rows.filter(|row| row.len() > 9 && row[1].ends_with(&ending) && row[3] == LISTENING).peekable();
        listeners.peek().is_some() && listeners.all(|row| row[9].parse().is_ok_and(|inode| self.ours.contains(&inode)))
    }
}

fn is_internet(socket: &OwnedFd) -> bool {
    let (mut family, mut size) = (0i32, 4);
    // SAFETY: the kernel writes at most `size` bytes.
    unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_DOMAIN, (&raw mut family).cast(), &mut size)
    };
    family == libc::AF_INET || family == libc::AF_INET6
}

/// The port in a `sockaddr` that names this machine.
fn loopback_port(address: &[u8]) -> Option<u16> {
    let host: IpAddr = match i32::from(u16::from_ne_bytes(*address.first_chunk()?)) {
        libc::AF_INET => (*address.get(4..)?.first_chunk::<4>()?).into(),
        libc::AF_INET6 => (*address.get(8..)?.first_chunk::<16>()?).into(),
        _ => return None,
    };
    let host = host.to_canonical();
    (host.is_loopback() || host.is_unspecified()).then(|| u16::from_be_bytes([address[2], address[3]]))
}

/// With no outcome, the kernel goes on with the call.
fn answer(calls: &OwnedFd, id: u64, outcome: Option<io::Result<()>>) {
    let flags = if outcome.is_none() { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 };
    let error = outcome.and_then(Result::err).map_or(0, |error| -error.raw_os_error().unwrap_or(libc::EPERM));
    let response = seccomp_notif_resp { id, val: 0, error, flags };
    // SAFETY: the request reads one response. It fails only if the caller has died.
    unsafe { libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
}
