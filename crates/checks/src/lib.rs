//! Finds a project's checks and reads their results.
