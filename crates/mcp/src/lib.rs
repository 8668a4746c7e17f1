//! The one MCP client: its connections and the catalogue of their tools. It does not know which tools exist.

pub mod meta;

use futures::channel::mpsc;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest, MetaObject, ProtocolVersion,
    RequestMetaObject, ServerResult,
};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, PeerRequestOptions, RequestHandle, RoleClient, RunningService,
};
use rmcp::{ServerHandler, ServiceExt};
use serde_json::{Map, Value};

use crate::meta::{Facts, Terms};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot connect to the MCP server {server}: {cause}")]
    Connect { server: String, cause: String },
    #[error("no server offers a tool named {0:?}")]
    NoSuchTool(String),
    #[error("the MCP server {server} did not answer: {cause}")]
    Call { server: String, cause: String },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub server: String,
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub read_only: bool,
    pub idempotent: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub text: String,
    pub is_error: bool,
    pub facts: Option<Facts>,
}

struct Connection {
    service: RunningService<RoleClient, ()>,
    tools: Vec<Tool>,
}

/// Dropping it ends its connections, and with them the servers that run in process.
#[derive(Default)]
pub struct Client {
    connections: Vec<Connection>,
}

impl Client {
    /// Runs `server` in this process. The messages are MCP's, but pass through channels without being serialised.
    pub async fn attach(&mut self, name: &str, server: impl ServerHandler) -> Result<(), Error> {
        let failed = |cause: &dyn ToString| Error::Connect { server: name.into(), cause: cause.to_string() };
        let ((to_server, from_client), (to_client, from_server)) = (mpsc::unbounded(), mpsc::unbounded());
        tokio::spawn(async move { server.serve((to_client, from_client)).await.ok()?.waiting().await.ok() });
        let lifecycle =
            ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::V_2026_07_28], legacy_version: None };
        let service = ().serve_with_lifecycle((to_server, from_server), lifecycle).await.map_err(|e| failed(&e))?;
        let listed = service.list_all_tools().await.map_err(|error| failed(&error))?;
        let tools = listed.into_iter().map(|tool| catalogued(name, tool)).collect();
        self.connections.push(Connection { service, tools });
        Ok(())
    }

    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.connections.iter().flat_map(|connection| &connection.tools)
    }

    /// Dropping the future cancels the call.
    pub async fn call(&self, name: &str, arguments: Map<String, Value>, terms: &Terms) -> Result<Reply, Error> {
        let (service, tool) = (self.connections.iter())
            .find_map(|known| Some((&known.service, known.tools.iter().find(|tool| tool.name == name)?)))
            .ok_or_else(|| Error::NoSuchTool(name.into()))?;
        let failed = |cause: &dyn ToString| Error::Call { server: tool.server.clone(), cause: cause.to_string() };
        let request = CallToolRequest::new(CallToolRequestParams::new(name.to_owned()).with_arguments(arguments));
        let options = PeerRequestOptions::no_options().with_meta(RequestMetaObject(MetaObject(meta::write(terms))));
        let handle = service.send_cancellable_request(ClientRequest::CallToolRequest(request), options).await;
        match CancelOnDrop(Some(handle.map_err(|error| failed(&error))?)).response().await {
            Ok(ServerResult::CallToolResult(result)) => Ok(reply(&result)),
            Ok(_) => Err(failed(&"its reply was no tool result")),
            Err(cause) => Err(failed(&cause)),
        }
    }
}

struct CancelOnDrop(Option<RequestHandle<RoleClient>>);

impl CancelOnDrop {
    async fn response(mut self) -> Result<ServerResult, String> {
        let received = (&mut self.0.as_mut().ok_or("the call is over")?.rx).await;
        self.0 = None;
        received.map_err(|_| "the connection closed")?.map_err(|error| error.to_string())
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let (Some(handle), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(handle.cancel(None));
        }
    }
}

fn catalogued(server: &str, tool: rmcp::model::Tool) -> Tool {
    let hints = tool.annotations.clone().unwrap_or_default();
    Tool {
        server: server.into(),
        schema: tool.schema_as_json_value(),
        name: tool.name.into(),
        description: tool.description.unwrap_or_default().into(),
        read_only: hints.read_only_hint == Some(true),
        idempotent: hints.idempotent_hint == Some(true),
    }
}

fn reply(result: &CallToolResult) -> Reply {
    let texts: Vec<&str> = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
    let facts = result.meta.as_ref().and_then(|meta| meta::read(&meta.0));
    Reply { text: texts.join("\n"), is_error: result.is_error == Some(true), facts }
}
