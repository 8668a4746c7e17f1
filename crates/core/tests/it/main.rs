//! Drives the core through a simulated world, and stops it wherever a process could die.
#![allow(clippy::unwrap_used)]

mod crashes;
mod model;
mod prompts;
mod random;
mod simulator;
mod world;
