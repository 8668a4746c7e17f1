//! The pure core: events, state, the stage graph and the views of a journal. It does no IO and reads no clock.
//!
//! [`handle`] turns an input into events, [`State::apply`] records one, and [`pending`] says what the driver should
//! do next. Every event is a whole transition, so a journal that stops after any event goes on to the same end.

mod advance;
pub mod audit;
mod call;
mod children;
mod claim;
mod compact;
mod event;
mod gate;
mod handle;
pub mod history;
mod own_tools;
mod pending;
pub mod prompt;
mod reflect;
mod rewrite;
mod room;
mod state;
mod task;
pub mod transcript;
mod verify;
mod view;

pub use call::{
    Access, Call, CallId, CallResult, Decision, Effect, Failure, FileChange, Finding, Preview, Question, Span, Tool,
};
pub use capstan_policy::Tier;
pub use children::{ChildJob, DELEGATE, Delegation, Ward, child_id};
pub use compact::{Compaction, Cut};
pub use event::{Choice, Event, Note};
pub use handle::{Capture, Command, Input, Refusal, handle};
pub use own_tools::{FIND_TOOLS, PLAN, own_tools};
pub use pending::{Intent, Job, pending};
pub use rewrite::{Evidence, Rewrite, Rewriting, Suspect};
pub use room::LEAST_REPLY;
pub use state::State;
pub use task::{Attachment, End, Options, Outcome, Parent, Reason, Setup, Spent, Stage, Step, Terms, Tree, Usage};
pub use verify::{Check, CheckKind, Inspection, Ran, Report, Run, Status};
pub use view::{Answer, Conversation, Message};
