//! Worktrees, snapshots, diffs and merges.
