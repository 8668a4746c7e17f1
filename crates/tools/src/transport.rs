//! Serves one server to other processes, by stdio or streamable HTTP.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

use crate::{Server, clients};

const LARGEST_REQUEST: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the MCP client's opening was not understood: {0}\n hint: start this server from an MCP client")]
    Handshake(Box<ServerInitializeError>),
    #[error("{0} can be reached from other machines, and no token is set\n hint: set a token, or listen on 127.0.0.1")]
    NoToken(std::net::SocketAddr),
    #[error("the MCP server stopped: {0}\n hint: start it again")]
    Stopped(#[from] std::io::Error),
}

/// Returns when the client closes standard input.
pub async fn serve_stdio(server: Server) -> Result<(), Error> {
    match server.serve(rmcp::transport::io::stdio_pipes()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| Error::Stopped(error.into())),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Error::Handshake(Box::new(error))),
    }
}

/// Serves `/mcp` until the future is dropped. A `token` is demanded of every request, and must be set beyond loopback.
pub async fn serve_http(server: Server, listener: TcpListener, token: Option<String>) -> Result<(), Error> {
    let address = listener.local_addr()?;
    let token = token.as_deref().map(str::trim).filter(|token| !token.is_empty());
    let own_origins = ["localhost", "127.0.0.1", "[::1]"].map(|host| format!("http://{host}:{}", address.port()));
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(server.for_another_client().is_some())
        .with_max_request_body_bytes(LARGEST_REQUEST)
        .with_allowed_origins(own_origins)
        .enforce_origin_validation();
    let config = match token {
        // The host check stops DNS rebinding. So does a token, and the server's public name is not known here.
        Some(_) => config.disable_allowed_hosts(),
        None if address.ip().to_canonical().is_loopback() => {
            config.with_allowed_hosts(["localhost".into(), address.ip().to_string()])
        }
        None => return Err(Error::NoToken(address)),
    };
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.keep_alive = Some(clients::IDLE);
    let for_a_client = move || Ok(server.for_another_client().unwrap_or_else(|| server.clone()));
    let service = StreamableHttpService::new(for_a_client, Arc::new(sessions), config);
    let mut router = axum::Router::new().route_service("/mcp", service);
    if let Some(token) = token {
        router = router.layer(middleware::from_fn_with_state(blake3::hash(token.as_bytes()), authorize));
    }
    // An event stream is many small writes, and each would wait for the last to be acknowledged.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, router).await?)
}

async fn authorize(State(expected): State<blake3::Hash>, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    // Hashes compare in constant time.
    if given.is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer") && blake3::hash(token.trim().as_bytes()) == expected
    }) {
        return next.run(request).await;
    }
    let text = "the token is missing or wrong\n hint: send the header Authorization: Bearer TOKEN\n";
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], text).into_response()
}
