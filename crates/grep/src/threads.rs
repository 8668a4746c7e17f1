//! Spreads a list of work over threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

/// As many as ripgrep uses.
pub static THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, |cores| cores.get().min(12)));

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on up to `threads` threads, this one among them. Each draws `batch` neighbouring items at a time.
pub fn share<'a, T: Sync>(
    items: &'a [T],
    threads: usize,
    batch: usize,
    work: impl Fn(&mut dyn Iterator<Item = &'a T>) + Sync,
) {
    let next = AtomicUsize::new(0);
    let draw = || items.chunks(batch).nth(next.fetch_add(1, Ordering::Relaxed));
    let run = || work(&mut std::iter::from_fn(draw).flatten());
    std::thread::scope(|scope| {
        for _ in 1..threads.min(items.len().div_ceil(batch)) {
            let _ = std::thread::Builder::new().spawn_scoped(scope, run);
        }
        run();
    });
}
