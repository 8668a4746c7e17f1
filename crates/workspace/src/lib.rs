//! Worktrees, snapshots, diffs and merges.

mod apply;
mod capture;
mod checkout;
mod commit;
mod content;
mod discard;
mod error;
mod folder;
mod fresh;
mod git;
mod live;
mod merge;
mod patch;
mod path;
mod place;
mod restore;
mod rules;
mod stamp;
mod start;
mod store;
mod survey;
mod three_way;
mod tree;
mod walk;
mod watch;
mod workspace;
mod worktree;

pub use capture::By;
pub use checkout::{Checkout, GitDirs};
pub use discard::Discarded;
pub use error::Error;
pub use merge::Merged;
pub use place::Place;
pub use survey::{Survey, survey};
pub use tree::Tree;
pub use workspace::{Change, Workspace};
