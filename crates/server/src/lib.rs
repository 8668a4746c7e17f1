//! The team server: users, budgets and a fair queue around tasks, with an HTTP API and a web page.
//!
//! All that it must not lose is in the store, so several servers and workers can share one database.

mod admission;
mod app;
mod budgets;
mod http;
mod live;
mod measures;
mod metrics;
mod names;
mod options;
mod outbound;
mod page;
mod problem;
mod programs;
mod purse;
pub mod render;
mod retention;
mod scheduler;
mod service;
mod start;
mod table;
mod tasks;
mod tokens;
mod traces;
mod users;
mod webhook;
mod work;

pub use self::app::serve;
pub use self::budgets::{Account, Budget, Period, Scope};
pub use self::names::{check_repo, check_team};
pub use self::options::{Policy, Serve};
pub use self::service::{Service, tenant};
pub use self::users::{Role, User};
pub use self::work::{Job, Runner};
