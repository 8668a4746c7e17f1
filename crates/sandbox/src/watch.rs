//! Notices files that need protection after a sandbox has started, wherever it sees the checkout.
//!
//! The user may create a denied file at any time, and an editor that saves by renaming takes the mount off one.

#[cfg(target_os = "linux")]
pub(crate) use linux::Watch;

/// Seatbelt's rules name paths, so they outlast a save.
#[cfg(not(target_os = "linux"))]
pub(crate) struct Watch;

#[cfg(not(target_os = "linux"))]
impl Watch {
    pub fn new(_: &crate::Config) -> Option<Self> {
        None
    }

    pub fn add(&mut self, _: &std::path::Path) {}

    pub fn start_from(&mut self, _: &capstan_workspace::Survey) {}

    pub fn news(&mut self, _: bool) -> Option<Vec<crate::protocol::Cover>> {
        Some(Vec::new())
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::{HashMap, HashSet};
    use std::ffi::OsStr;
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use capstan_text::DenyList;
    use capstan_workspace::{Survey, survey};
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    use crate::Config;
    use crate::layout::holds_packages;
    use crate::protocol::Cover;

    pub(crate) struct Watch {
        events: Option<OwnedFd>,
        root: PathBuf,
        deny: DenyList,
        folders: HashMap<i32, PathBuf>,
        loose: HashSet<PathBuf>,
        /// Hashes of the paths that need no second look when they are saved again: the tree's, and commands' own.
        known: HashSet<u64>,
    }

    fn hash(path: &Path) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(path)
    }

    impl Watch {
        /// `None` if the user has run out of inotify instances.
        pub fn new(config: &Config) -> Option<Self> {
            Some(Self {
                events: Some(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?),
                root: config.checkout.clone(),
                deny: config.deny.clone(),
                folders: HashMap::new(),
                loose: HashSet::new(),
                known: HashSet::new(),
            })
        }

        pub fn start_from(&mut self, survey: &Survey) {
            self.loose = survey.ignored_files.iter().cloned().collect();
            self.known = survey.files.iter().map(|path| hash(path)).collect();
        }

        pub fn add(&mut self, folder: &Path) {
            let flags = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
            if let Some(Ok(id)) = self.events.as_ref().map(|fd| inotify::add_watch(fd, self.root.join(folder), flags)) {
                self.folders.insert(id, folder.into());
            }
        }

        /// What must be covered before the next command; `None` if that takes a new start. One system call when idle.
        ///
        /// New ignored files are left to commands if those may have made them.
        pub fn news(&mut self, by_commands: bool) -> Option<Vec<Cover>> {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = inotify::Reader::new(self.events.as_ref()?, &mut buffer);
            let (mut created, mut lost) = (HashSet::new(), false);
            while let Ok(event) = reader.next() {
                lost |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
                if let (Some(folder), Some(name)) = (self.folders.get(&event.wd()), event.file_name()) {
                    created.insert(folder.join(OsStr::from_bytes(name.to_bytes())));
                }
            }
            let (mut covers, mut new) = (Vec::new(), HashSet::new());
            created.into_iter().for_each(|path| self.examine(&path, &mut covers, &mut new));
            if !by_commands && !new.is_empty() {
                let now = survey(&self.root, &mut |_| {}).ok()?;
                // A folder needs an overlay, which only a start can mount.
                lost |= now.ignored_dirs.iter().any(|folder| new.contains(folder));
                for path in now.ignored_files.into_iter().filter(|path| new.contains(path)) {
                    covers.push(Cover::Freeze(self.root.join(&path)));
                    self.loose.insert(path);
                }
            }
            (!lost).then_some(covers)
        }

        fn examine(&mut self, path: &Path, covers: &mut Vec<Cover>, new: &mut HashSet<PathBuf>) {
            let absolute = self.root.join(path);
            let Ok(found) = absolute.symlink_metadata() else { return };
            if !path.ends_with("__pycache__") && self.known.insert(hash(path)) {
                new.insert(path.into());
            }
            if self.deny.denies(path, found.is_dir()) {
                covers.push(Cover::Hide(absolute));
            } else if self.loose.contains(path) {
                covers.push(Cover::Freeze(absolute));
            } else if found.is_dir() && !path.ends_with(".git") && !holds_packages(&absolute) {
                self.add(path);
                for entry in absolute.read_dir().into_iter().flatten().flatten() {
                    self.examine(&path.join(entry.file_name()), covers, new);
                }
            }
        }
    }

    impl Drop for Watch {
        fn drop(&mut self) {
            // The kernel takes some milliseconds to close an inotify instance.
            let events = self.events.take();
            let _ = std::thread::Builder::new().spawn(move || drop(events));
        }
    }
}
