//! Drives the binary as a user would, against a scripted model.
#![allow(clippy::unwrap_used)]

mod project;
mod run;
