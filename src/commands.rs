//! Runs the command that the arguments name, and returns its exit status.

mod audit;
mod backup;
mod broker;
pub mod database;
mod doctor;
mod drive;
mod index;
mod install;
mod look;
mod mcp;
mod mcp_client;
mod push;
mod report;
mod retrieve;
mod review;
mod run;
mod search;
mod set_up;
mod team;
mod tools;
mod verdict;

use capstan_core::Command as Say;

use crate::args::{Arguments, Command, DatabaseCommand, Mcp};
use capstan_host::Result;
use capstan_host::{Home, message};

pub async fn dispatch(Arguments { command, chat, json, .. }: Arguments) -> Result<i32> {
    let home = &Home::find()?;
    let Some(command) = command else { return capstan_tui::chat(home, chat, json).await };
    match command {
        Command::Run(arguments) => run::run(home, arguments, json).await,
        Command::Resume { task, message, images, flags } => {
            let say = message.map(|text| message::read(&text, &images)).transpose()?;
            let command = say.map_or(Say::Resume, |(text, images)| Say::Say { text, images });
            run::resume(home, &task, command, &flags, json).await
        }
        Command::Approve { task, always, flags } => {
            run::resume(home, &task, Say::Approve { call: None, always }, &flags, json).await
        }
        Command::Deny { task, why, flags } => {
            run::resume(home, &task, Say::Deny { call: None, why }, &flags, json).await
        }
        Command::List { all } => look::list(home, all, json),
        Command::Show { task } => look::show(home, &task, json),
        Command::Diff { task } => look::diff(home, &task, json),
        Command::Merge { task, commit, message } => verdict::merge(home, &task, commit, message, json),
        Command::Push(arguments) => push::push(home, arguments, json).await,
        Command::Review(arguments) => review::review(home, *arguments, json).await,
        Command::Changelog(arguments) => review::changelog(home, arguments, json).await,
        Command::PostReview(arguments) => push::post_review(home, arguments, json).await,
        Command::Broker(arguments) => broker::dispatch(home, arguments, json).await,
        Command::Undo { task, to } => verdict::undo(home, &task, to, json),
        Command::Cancel { task } => verdict::cancel(home, &task, json),
        Command::Discard { task } => verdict::discard(home, &task, json),
        Command::Audit(arguments) => audit::audit(home, arguments, json),
        Command::Tools(flags) => tools::tools(home, flags, json).await,
        Command::Mcp(Mcp::Client(command)) => mcp_client::dispatch(home, command, json).await,
        Command::Mcp(Mcp::Install(arguments)) => install::install(home, &arguments, json),
        Command::Mcp(Mcp::Serve(arguments)) => mcp::serve(home, &arguments).await,
        Command::Search { pattern, mode, glob } => search::search(home, pattern, mode, glob, json),
        Command::Retrieve { request } => retrieve::retrieve(home, &request, json),
        Command::Index { modes } => index::index(home, &modes, json),
        Command::Acp(options) => capstan_editors::acp::serve(home, &options).await,
        Command::Init => set_up::init(json),
        Command::Doctor { model } => doctor::doctor(home, &model, json).await,
        Command::Serve { options, dispatch } => team::serve(home, &options, &dispatch, json).await,
        Command::Worker(options) => team::worker(home, *options, json).await,
        Command::Backup(backup) => backup::back_up(home, &backup.folder, json),
        Command::Restore(backup) => backup::restore(home, &backup.folder, json),
        Command::Database(DatabaseCommand::Move) => database::move_to_postgres(home, json),
        Command::User(command) => team::user(home, command, json),
        Command::Trust { revoke } => set_up::trust(home, revoke, json),
        Command::Manual { folder } => set_up::manual(&folder, json),
        Command::Completions { shell } => Ok(set_up::completions(shell)),
    }
}
