//! Drives the workspace API against real folders and the real `git`.
#![allow(clippy::unwrap_used)]

mod capture;
mod commit;
mod counterparts;
mod fixture;
mod fresh;
mod layouts;
mod lifecycle;
mod merge;
mod random;
mod survey;
mod undo;
