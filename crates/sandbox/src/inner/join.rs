//! Enters the mounts of a running bubblewrap sandbox from outside.
//!
//! An overlay's upper folder must not be mounted twice, so the sibling with the network shares the first sandbox's
//! mounts instead of making its own. The first sandbox never holds anything that leads to the network.

use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use libc::{MS_BIND, MS_NODEV, MS_NOEXEC, MS_NOSUID, MS_RDONLY, MS_REC, MS_REMOUNT, MS_SLAVE, c_ulong};
use rustix::fs::{Mode, OFlags, StatVfsMountFlags};
use rustix::process::{Pid, Signal, WaitOptions, set_parent_process_death_signal, waitpid};
use rustix::thread::move_into_link_name_space;

use super::confine::checked;
use crate::layout::Layout;
use crate::protocol::Cover;

/// Moves into a user namespace, unless we are in it already.
fn become_user(namespace: &File, current: &mut u64) -> io::Result<()> {
    if std::mem::replace(current, namespace.metadata()?.ino()) != *current {
        move_into_link_name_space(namespace.as_fd(), None)?;
    }
    Ok(())
}

/// Enters the mounts of process `pid` with the right to change them. Returns the user namespace that we are now in.
#[allow(unsafe_code)]
fn enter(pid: &OsStr) -> io::Result<u64> {
    let mut current = fs::metadata("/proc/self/ns/user")?.ino();
    let mounts = File::open(Path::new("/proc").join(pid).join("ns/mnt"))?;
    // SAFETY: this request takes no argument and returns a new descriptor, which nothing else owns.
    let owner = unsafe { File::from_raw_fd(checked(libc::ioctl(mounts.as_raw_fd(), libc::NS_GET_USERNS))?) };
    become_user(&owner, &mut current)?;
    move_into_link_name_space(mounts.as_fd(), None)?;
    Ok(current)
}

#[allow(unsafe_code)]
fn mount(source: &Path, target: &Path, kind: &str, flags: c_ulong) -> io::Result<()> {
    let [source, target] = [source, target].map(|path| CString::new(path.as_os_str().as_bytes()));
    let (source, target, kind) = (source?, target?, CString::new(kind)?);
    // SAFETY: the strings outlive the call, and no file system here needs options.
    checked(unsafe { libc::mount(source.as_ptr(), target.as_ptr(), kind.as_ptr(), flags, std::ptr::null()) }).map(drop)
}

/// Runs `serve` as process 1 of new namespaces that have the mounts of `pid` and our own network.
#[allow(unsafe_code)]
pub(super) fn sibling(pid: &OsStr, serve: fn() -> io::Result<()>) -> io::Result<()> {
    // For an ordinary user, bubblewrap mounts in one user namespace and runs its command in a second.
    let user = File::open(Path::new("/proc").join(pid).join("ns/user"))?;
    let mut current = enter(pid)?;
    // SAFETY: the process has a single thread, so the child may do anything; unshare changes no descriptor.
    let child = unsafe {
        checked(libc::unshare(libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC | libc::CLONE_NEWUTS))?;
        checked(libc::fork())?
    };
    if let Some(child) = Pid::from_raw(child) {
        // Descriptor 3 is the launcher's report, in the form that bubblewrap uses.
        // SAFETY: the launcher opened it for us, and nothing else in this process owns it.
        write!(unsafe { File::from_raw_fd(3) }, r#"{{"child-pid": {}}}"#, child.as_raw_pid())?;
        return Ok(waitpid(Some(child), WaitOptions::empty()).map(drop)?);
    }
    mount(Path::new(""), Path::new("/"), "", MS_REC | MS_SLAVE)?;
    // Read-only, because root needs no capability to write the kernel's settings.
    mount(Path::new("proc"), Path::new("/proc"), "proc", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC)?;
    become_user(&user, &mut current)?;
    drop(user);
    set_parent_process_death_signal(Some(Signal::KILL))?;
    serve()
}

/// Mounts the covers listed in the file `list` in the sandbox of process `pid`.
pub(super) fn cover(pid: &OsStr, list: &Path) -> io::Result<()> {
    let covers: Vec<Cover> = serde_json::from_slice(&fs::read(list)?)?;
    enter(pid)?;
    for cover in &covers {
        let (Cover::Hide(path) | Cover::Freeze(path)) = cover;
        let Ok(found) = path.symlink_metadata() else { continue };
        let outcome = match cover {
            // A link has nothing to hide. Older kernels cannot pin one, which is no reason to run nothing.
            _ if found.is_symlink() => pin_link(path).or(Ok(())),
            Cover::Hide(_) if found.is_dir() => {
                mount(Path::new("tmpfs"), path, "tmpfs", MS_RDONLY | MS_NOSUID | MS_NODEV)
            }
            Cover::Hide(_) => mount(&Layout::inside("empty"), path, "", MS_BIND),
            Cover::Freeze(_) => freeze(path),
        };
        outcome.map_err(|error| io::Error::other(format!("cannot protect {}: {error}", path.display())))?;
    }
    Ok(())
}

/// Mounts a link on itself, so that it cannot be removed or replaced. `mount` would land on its target.
#[allow(unsafe_code)]
fn pin_link(path: &Path) -> io::Result<()> {
    const OPEN_TREE_CLONE: libc::c_int = 1;
    const MOVE_MOUNT_F_EMPTY_PATH: libc::c_int = 4;
    let (path, here) = (CString::new(path.as_os_str().as_bytes())?, libc::AT_FDCWD);
    let flags = OPEN_TREE_CLONE | libc::AT_SYMLINK_NOFOLLOW | libc::O_CLOEXEC;
    // SAFETY: the strings outlive the calls, and the first returns a new descriptor, which nothing else owns.
    unsafe {
        let tree = File::from_raw_fd(checked(libc::syscall(libc::SYS_open_tree, here, path.as_ptr(), flags) as i32)?);
        let (from, to) = (tree.as_raw_fd(), path.as_ptr());
        checked(libc::syscall(libc::SYS_move_mount, from, c"".as_ptr(), here, to, MOVE_MOUNT_F_EMPTY_PATH) as i32)?;
    }
    Ok(())
}

fn freeze(path: &Path) -> io::Result<()> {
    mount(path, path, "", MS_BIND)?;
    // A user namespace may not clear a flag that it inherited.
    let opened = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let no_exec = rustix::fs::fstatvfs(opened)?.f_flag.contains(StatVfsMountFlags::NOEXEC);
    mount(path, path, "", MS_BIND | MS_REMOUNT | MS_RDONLY | MS_NOSUID | MS_NODEV | if no_exec { MS_NOEXEC } else { 0 })
}
