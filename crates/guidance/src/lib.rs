//! Standing instructions, skills, roles and command templates: the Markdown that tells a model how to work here.

mod commands;
mod draft;
mod fence;
mod front_matter;
mod instructions;
mod roles;
mod skeletons;
mod skill;
mod skills;
mod stored;

pub use commands::expand_command;
pub use draft::{Draft, draft};
pub use instructions::{Instructions, instructions_in};
pub use roles::{Role, Roles};
pub use skills::Skills;
pub use stored::Stored;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {path}: {cause}\n hint: check that it is a readable file of at most 4 MiB")]
    Read { path: String, cause: std::io::Error },
    #[error("{0}\n hint: only text saved as UTF-8 can be read")]
    Encoding(#[from] capstan_text::DecodeError),
    #[error("{path} leads outside {within}\n hint: use a file inside it, or a copy instead of a link")]
    Outside { path: String, within: &'static str },
    #[error("{path} is, or leads to, a denied file\n hint: keep what the model should read in another file")]
    Denied { path: String },
    #[error(
        "{path} {problem}\n hint: start it with `name:` and `description:` between two `---` lines, each field at the start of its line"
    )]
    FrontMatter { path: String, problem: String },
    #[error("there is no skill named {name:?}\n hint: the skills are: {known}")]
    NoSkill { name: String, known: String },
}
