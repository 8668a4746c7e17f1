//! Tests that need other programs, or a package registry.

mod embeddings;
mod projects;
