//! Worktrees, snapshots, diffs and merges.

mod checkout;
mod error;
mod folder;
mod git;
mod path;
mod place;
mod rules;
mod stamp;
mod survey;
mod walk;

pub use checkout::{Checkout, GitDirs};
pub use error::Error;
pub use place::Place;
pub use survey::{Survey, survey};
