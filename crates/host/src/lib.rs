//! What the front ends share: it turns folders, settings and flags into tasks that can be driven and looked at.

pub mod audit;
mod embedder;
mod failure;
mod flags;
mod found;
pub mod health;
mod home;
mod kin;
pub mod message;
pub mod models;
pub mod push;
mod ready;
pub mod report;
mod repository;
mod result;
pub mod retention;
pub mod review;
pub mod servers;
mod start;
mod task;
pub mod verdict;

pub use capstan_runtime::{Merge, Purse};

pub use self::failure::{Failure, Result};
pub use self::flags::{Flags, ModelFlags};
pub use self::found::{Found, find};
pub use self::home::{Home, Tailor, Tenant, current_checkout, current_folder};
pub use self::ready::{Ready, finish, patch, remember_rules};
pub use self::repository::Repository;
pub use self::result::{Spending, TaskResult, outcome, outcome_name};
pub use self::servers::sandbox_config;
pub use self::start::{prepare_for_inbox, start, take_up};
pub use self::task::{NewTask, Task, Update};
