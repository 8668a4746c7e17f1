//! `mcp serve`: one built-in server alone. It keeps no journal, but all its path, deny-list and sandbox limits.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use capstan_sandbox::Sandbox;
use capstan_tools::Server;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::args::ServerName;
use crate::failure::{Failure, Result};
use crate::output::complain;
use crate::wiring::{Home, sandbox_config};

pub async fn serve(home: &Home, name: ServerName, root: Option<PathBuf>, listen: Option<SocketAddr>) -> Result<i32> {
    let named = root.unwrap_or_else(|| ".".into());
    let root = named.canonicalize().ok().filter(|root| root.is_dir()).ok_or_else(|| {
        Failure::usage(format!("{} is not a folder\n hint: name the project's folder with --root", named.display()))
    })?;
    let repository = home.repository(&root)?;
    match name {
        ServerName::Files => transport(capstan_tools::files(root, repository.deny), listen).await,
        ServerName::Search => {
            let grep = repository.grep(&root);
            grep.prepare();
            transport(capstan_tools::search(grep, repository.index()), listen).await
        }
        ServerName::Shell => {
            let scratch = tempfile::tempdir().map_err(|error| {
                Failure::new(format!("cannot make a temporary folder: {error}\n hint: check TMPDIR"))
            })?;
            let sandbox = Arc::new(Sandbox::new(sandbox_config(&repository, scratch.path())?));
            let status = transport(capstan_tools::shell(sandbox.clone()), listen).await;
            sandbox.close().await;
            status
        }
    }
}

async fn transport(server: Server, listen: Option<SocketAddr>) -> Result<i32> {
    let serving = async {
        let Some(address) = listen else { return capstan_tools::serve_stdio(server).await.map_err(Failure::new) };
        let listener = TcpListener::bind(address).await.map_err(|error| {
            Failure::usage(format!("cannot listen on {address}: {error}\n hint: choose another address with --listen"))
        })?;
        complain(format_args!("Serving at http://{}/mcp", listener.local_addr().unwrap_or(address)));
        let token = std::env::var("CAPSTAN_MCP_TOKEN").ok().filter(|token| !token.is_empty());
        capstan_tools::serve_http(server, listener, token).await.map_err(Failure::usage)
    };
    let stopped = async |kind| signal(kind).ok()?.recv().await;
    tokio::select! {
        served = serving => served.map(|()| 0),
        Some(()) = stopped(SignalKind::interrupt()) => Ok(130),
        Some(()) = stopped(SignalKind::terminate()) => Ok(0),
    }
}
