//! The broker: what it takes for an approval, its page, and the tools that ask it.

mod approvals;
mod counterparts;
pub mod harness;
mod limits;
mod page;
mod pushes;
pub mod stand_in;
mod tools;
