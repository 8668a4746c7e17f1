//! What can be wrong with settings.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no home folder to keep state in\n hint: set CAPSTAN_HOME to a folder")]
    NoHome,
    #[error("cannot read {}: {cause}\n hint: make it a readable file of at most 1 MiB, or remove it", path.display())]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("cannot write {}: {cause}\n hint: check the free space and the permissions of CAPSTAN_HOME", path.display())]
    Write { path: PathBuf, cause: std::io::Error },
    #[error("{0}\n hint: save the file as UTF-8")]
    Encoding(#[from] capstan_text::DecodeError),
    #[error("{}:{line}: {problem}\n hint: {hint}", path.display())]
    Invalid { path: PathBuf, line: usize, problem: String, hint: String },
    #[error("{}: [{table}] names no model\n hint: add name = \"PROVIDER/NAME\" to that table", path.display())]
    Unnamed { path: PathBuf, table: &'static str },
    #[error("{}: {problem}\n hint: write {{\"mcpServers\": {{\"NAME\": {{\"command\": \"PROGRAM\", \"args\": []}}}}}}", path.display())]
    Servers { path: PathBuf, problem: String },
    #[error("--mcp-config names {}, which does not exist\n hint: correct the path", .0.display())]
    NoServers(PathBuf),
    #[error("CAPSTAN_POLICY names {}, which does not exist\n hint: correct the path or unset the variable", .0.display())]
    NoPolicy(PathBuf),
    #[error("the system policy {} forbids {what}\n hint: {hint}", path.display())]
    Forbidden { path: PathBuf, what: String, hint: String },
}
