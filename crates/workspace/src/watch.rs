//! Learns from the kernel which paths may have changed. Where it cannot, the answer is "any".

#[cfg(target_os = "linux")]
pub use linux::Watcher;

#[cfg(not(target_os = "linux"))]
pub struct Watcher;

#[cfg(not(target_os = "linux"))]
impl Watcher {
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self
    }

    pub fn watch(&mut self, _root: &std::path::Path, _folder: &crate::path::Rel) {}

    pub fn drain(&mut self) -> Option<std::collections::BTreeSet<crate::path::Rel>> {
        None
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::{BTreeSet, HashMap};
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use crate::path::Rel;

    /// `CLOSE_WRITE` is the only sign of a write through a memory map.
    const EVENTS: WatchFlags = WatchFlags::MODIFY
        .union(WatchFlags::CLOSE_WRITE)
        .union(WatchFlags::ATTRIB)
        .union(WatchFlags::CREATE)
        .union(WatchFlags::DELETE)
        .union(WatchFlags::MOVE)
        .union(WatchFlags::MOVE_SELF)
        .union(WatchFlags::DONT_FOLLOW)
        .union(WatchFlags::EXCL_UNLINK)
        .union(WatchFlags::ONLYDIR);
    /// A background command may write as fast as we read.
    const MAX_EVENTS: usize = 100_000;

    /// The kernel queues an event before the call that caused it returns, so a drain is never stale.
    pub struct Watcher {
        /// Nothing once watches have run out.
        queue: Option<OwnedFd>,
        folders: HashMap<i32, Rel>,
    }

    impl Watcher {
        #[allow(clippy::new_without_default)]
        pub fn new() -> Self {
            Self { queue: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(), folders: HashMap::new() }
        }

        /// A folder that has moved keeps its number, which then stands for the new path.
        pub fn watch(&mut self, root: &Path, folder: &Rel) {
            let Some(queue) = &self.queue else { return };
            match inotify::add_watch(queue, root.join(folder), EVENTS) {
                Ok(number) => drop(self.folders.insert(number, folder.clone())),
                // It has just gone, and its parent's watch says so.
                Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => {}
                Err(_) => self.close(),
            }
        }

        /// The paths named since the last call, or nothing if some may be missing.
        pub fn drain(&mut self) -> Option<BTreeSet<Rel>> {
            let mut buffer = [MaybeUninit::uninit(); 16 << 10];
            let mut events = inotify::Reader::new(self.queue.as_ref()?, &mut buffer);
            let (mut paths, mut complete) = (BTreeSet::new(), true);
            for _ in 0..MAX_EVENTS {
                let event = match events.next() {
                    Ok(event) => event,
                    Err(Errno::AGAIN) => return complete.then_some(paths),
                    Err(_) => return None,
                };
                complete &= !event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
                match (self.folders.get(&event.wd()), event.file_name()) {
                    (Some(folder), Some(name)) => drop(paths.insert(folder.join(name.to_bytes()))),
                    // Any other folder's own events also reach its parent, with a name.
                    (Some(folder), None) => complete &= !folder.is_root(),
                    (None, _) => {}
                }
                if event.events().contains(ReadFlags::IGNORED) {
                    self.folders.remove(&event.wd());
                }
            }
            None
        }

        /// Closing waits some milliseconds for the kernel, so another thread does it.
        fn close(&mut self) {
            if let Some(queue) = self.queue.take() {
                let _ = std::thread::Builder::new().spawn(move || drop(queue));
            }
        }
    }

    impl Drop for Watcher {
        fn drop(&mut self) {
            self.close();
        }
    }
}
