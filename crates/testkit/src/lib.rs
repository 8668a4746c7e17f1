//! A scripted model server for tests. It runs on plain threads, so its user needs no async runtime.
//!
//! ```ignore
//! let model = ScriptedModel::start(vec![Turn::call("read_file", json!({"path": "a.py"})), Turn::text("Done.")]);
//! run_capstan(["--model", "compatible/scripted", "--base-url", &model.url()]);
//! assert_eq!(model.requests().len(), 2);
//! ```

mod request;
mod server;
mod turn;

pub use request::Request;
pub use server::{Builder, ScriptedModel};
pub use turn::Turn;
