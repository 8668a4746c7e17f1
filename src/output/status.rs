//! The status line at the foot of a terminal. There is one terminal, so there is one line.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::printable;

fn line() -> MutexGuard<'static, Option<ProgressBar>> {
    static LINE: Mutex<Option<ProgressBar>> = Mutex::new(None);
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Shows the line, if standard error is a terminal.
pub fn show(prefix: impl FnOnce() -> String) {
    static IS_TERMINAL: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| console::Term::stderr().is_term());
    if !*IS_TERMINAL {
        return;
    }
    let start = || {
        let template = ProgressStyle::with_template("{spinner:.cyan} {elapsed} {prefix:.dim} {wide_msg}");
        let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        bar.set_style(template.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        bar.enable_steady_tick(Duration::from_millis(100));
        bar
    };
    line().get_or_insert_with(start).set_prefix(prefix());
}

/// Says what is going on, while the line shows.
pub fn say(text: &str) {
    if let Some(bar) = &*line() {
        let text = text.lines().next().unwrap_or_default();
        bar.set_message(printable(&text[..text.floor_char_boundary(400)]).into_owned());
    }
}

pub fn clear() {
    line().take();
}

/// Prints above the line.
pub fn above(print: impl FnOnce()) {
    match &*line() {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}
