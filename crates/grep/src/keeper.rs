//! Keeps a root's tree and index ready between searches, from a background thread.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use capstan_text::DenyList;

use crate::build::Build;
use crate::need::Need;
use crate::scan::Job;
use crate::store::{Index, Store};
use crate::sweep::LARGE;
use crate::threads::{THREADS, lock};
use crate::tree::Tree;
use crate::{Error, Scope, content};

/// The index is brought up to date when the files that it lacks cost this much at each search.
const MOST_LAG: u64 = 1 << 20;
const LONGEST_REST: Duration = Duration::from_secs(2);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(60);

pub struct Keeper {
    pub root: PathBuf,
    pub deny: DenyList,
    pub store: Store,
    tree: Mutex<Option<Tree>>,
    busy: AtomicBool,
    cannot_watch: AtomicBool,
}

impl Keeper {
    pub fn new(root: PathBuf, deny: DenyList, store: Store) -> Self {
        let (tree, busy, cannot_watch) = Default::default();
        Self { root, deny, store, tree, busy, cannot_watch }
    }

    pub fn whole(&self) -> Result<Scope, Error> {
        Scope::new(&self.root, &self.deny, "", None)
    }

    /// Looks at the tree as it is now, if there is one and it holds all of `scope`.
    fn with_tree<T>(&self, scope: &Scope, look: impl FnOnce(&mut Tree) -> T) -> Option<T> {
        let mut tree = lock(&self.tree);
        tree.take_if(|tree| tree.catch_up().is_none());
        tree.as_mut().filter(|tree| !scope.has_hidden() && tree.has_folder(&scope.folder())).map(look)
    }

    /// Stays the same only while no file of `scope` changes.
    pub fn version(&self, scope: &Scope) -> Option<u64> {
        self.with_tree(scope, |tree| tree.version)
    }

    /// The files to read, and their version. Nothing if it takes a walk to know them.
    pub fn jobs(self: &Arc<Self>, scope: &Scope, need: Option<&Need>) -> Option<(Vec<Job>, u64)> {
        self.with_tree(scope, |tree| {
            let candidates = need.map(|need| tree.index().candidates(need)).transpose();
            let candidates = candidates.inspect_err(|_| tree.set_index(Index::default())).unwrap_or_default();
            if tree.lags_by(MOST_LAG) {
                self.wake();
            }
            (tree.jobs(scope, candidates), tree.version)
        })
    }

    /// Learns from a search that walked: what it cost, and how much of that a fresh index would have spared.
    pub fn walked(self: &Arc<Self>, cost: u64, lag: u64) {
        let wants_tree = !self.cannot_watch.load(Ordering::Relaxed) && lock(&self.tree).is_none();
        if cost >= LARGE && (wants_tree || (lag >= MOST_LAG && self.cannot_watch.load(Ordering::Relaxed))) {
            self.wake();
        }
    }

    pub fn wake(self: &Arc<Self>) {
        if self.busy.swap(true, Ordering::AcqRel) {
            return;
        }
        let keeper = self.clone();
        let work = move || {
            // On Linux this lowers one thread and those that it starts; elsewhere it would lower the process.
            #[cfg(target_os = "linux")]
            let _ = rustix::process::nice(10);
            let start = Instant::now();
            let failed = matches!(keeper.refresh(), Err(Error::Cache { .. }));
            // Files that never stop changing must not keep a core busy.
            std::thread::sleep(if failed { REST_AFTER_FAILURE } else { start.elapsed().min(LONGEST_REST) });
            keeper.busy.store(false, Ordering::Release);
        };
        if std::thread::Builder::new().name("index".into()).spawn(work).is_err() {
            self.busy.store(false, Ordering::Release);
        }
    }

    fn refresh(&self) -> Result<(), Error> {
        let scope = self.whole()?;
        if lock(&self.tree).is_none() {
            if !is_large(&scope) {
                return Ok(());
            }
            let mut tree = Tree::new(scope.clone());
            self.cannot_watch.store(tree.is_none(), Ordering::Relaxed);
            tree.iter_mut().for_each(|tree| tree.set_index(self.store.load(&scope.root)));
            *lock(&self.tree) = tree;
        }
        if lock(&self.tree).as_ref().is_none_or(|tree| tree.lags_by(MOST_LAG)) {
            let threads = (*THREADS / 2).clamp(1, 2);
            let (index, _) = Build { store: &self.store, scope: &scope, threads, progress: &|_, _| {} }.run()?;
            if let Some(tree) = lock(&self.tree).as_mut() {
                tree.set_index(index);
            }
        }
        Ok(())
    }
}

fn is_large(scope: &Scope) -> bool {
    let mut cost = 0;
    capstan_text::walk::in_turn(&scope.walker(), |entry| {
        let file = entry.and_then(|entry| entry.metadata()).ok().filter(|found| found.is_file());
        cost += file.map_or(0, |file| content::cost(file.len()));
        cost < LARGE
    });
    cost >= LARGE
}
