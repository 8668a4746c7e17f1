//! Tests that need other programs, or a package registry.

mod projects;
