//! The MCP side of every built-in server: listing, arguments, cancellation, result limits and facts.

use std::sync::Arc;

use capstan_mcp::meta::{self, Facts, MAX_RESULT_TOKENS, Terms};
use futures::future::BoxFuture;
use rmcp::handler::server::common::reject_cursor;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, JsonObject,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, MetaObject, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource, ResourceContents, ResourceTemplate,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;

use crate::cut;
use crate::definitions::Definition;
use crate::failure::Failure;

pub type Outcome = Result<Reply, Failure>;

pub struct Reply {
    pub text: String,
    pub facts: Option<Facts>,
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        Self { text, facts: None }
    }
}

pub struct Call {
    pub tool: &'static Definition,
    pub terms: Terms,
    pub max_tokens: usize,
    arguments: JsonObject,
}

impl Call {
    /// Takes the arguments, which can be large, as the tool's own type.
    pub fn arguments<T: DeserializeOwned>(&mut self) -> Result<T, Failure> {
        let arguments = serde_json::Value::Object(std::mem::take(&mut self.arguments));
        serde_path_to_error::deserialize(arguments).map_err(|error| {
            let cause = error.to_string().replace("usize", "a whole number").replace("u32", "a whole number");
            Failure::invalid(format!("invalid arguments: {cause}"), format!("call it as {}", self.tool.signature()))
        })
    }
}

/// What one server does. Dropping a returned future cancels the work.
pub trait Tools: Send + Sync + 'static {
    fn call(self: Arc<Self>, call: Call) -> BoxFuture<'static, Outcome>;

    fn resources(&self) -> (Vec<Resource>, Vec<ResourceTemplate>) {
        (Vec::new(), Vec::new())
    }

    /// `None` if there is no such resource.
    fn read_resource(self: Arc<Self>, _uri: &str, _max_tokens: usize) -> Option<BoxFuture<'static, Outcome>> {
        None
    }
}

/// Runs work that may take long off the threads that serve requests.
pub async fn blocking(work: impl FnOnce() -> Outcome + Send + 'static) -> Outcome {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| {
        Err(Failure::new(format!("the tool stopped: {error}"), "check its effect, then try again").with(Facts::Lost))
    })
}

/// One built-in MCP server. Cheap to clone.
#[derive(Clone)]
pub struct Server {
    name: &'static str,
    definitions: &'static [Definition],
    tools: Arc<dyn Tools>,
}

impl Server {
    pub(crate) fn new(name: &'static str, definitions: &'static [Definition], tools: impl Tools) -> Self {
        Self { name, definitions, tools: Arc::new(tools) }
    }
}

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

/// A transport moves `_meta` into the context; a direct caller may leave it on the request.
fn terms(context: &Context, request: Option<&JsonObject>) -> (Terms, usize) {
    let terms: Terms = meta::read(&context.meta).or_else(|| meta::read(request?)).unwrap_or_default();
    let max_tokens = terms.max_tokens.unwrap_or(MAX_RESULT_TOKENS);
    (terms, max_tokens)
}

async fn unless_cancelled(context: &Context, work: BoxFuture<'static, Outcome>) -> Outcome {
    context.ct.run_until_cancelled(work).await.unwrap_or_else(|| {
        Err(Failure::new("the call was cancelled", "check its effect before repeating it").with(Facts::Lost))
    })
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder().enable_tools().enable_resources().build();
        capabilities.resources.take_if(|_| self.tools.resources().0.is_empty());
        let identity = Implementation::new(format!("capstan-{}", self.name), env!("CARGO_PKG_VERSION"));
        ServerConfig::new(capabilities).with_server_info(identity)
    }

    async fn list_tools(&self, page: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        reject_cursor(page.as_ref())?;
        Ok(ListToolsResult::with_all_items(self.definitions.iter().map(Definition::tool).collect()))
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let (terms, max_tokens) = terms(&context, request.meta.as_ref().map(|meta| &meta.0.0));
        let Some(tool) = self.definitions.iter().find(|tool| tool.name == request.name) else {
            let names: Vec<_> = self.definitions.iter().map(|tool| tool.name).collect();
            let unknown =
                Failure::new(format!("no tool is named {}", request.name), format!("use {}", names.join(", ")));
            return Err(ErrorData::invalid_params(cut::enforce(unknown.text, max_tokens), None));
        };
        let call = Call { tool, terms, max_tokens, arguments: request.arguments.unwrap_or_default() };
        let (text, facts, failed) = match unless_cancelled(&context, self.tools.clone().call(call)).await {
            Ok(reply) => (reply.text, reply.facts, false),
            Err(failure) => (failure.text, failure.facts.map(|facts| *facts), true),
        };
        let mut result = CallToolResult::success(vec![ContentBlock::text(cut::enforce(text, max_tokens))]);
        result.is_error = Some(failed);
        result.meta = facts.map(|facts| MetaObject(meta::write(&facts)));
        Ok(CallToolResponse::Complete(result))
    }

    async fn list_resources(&self, page: Page, _: Context) -> Result<ListResourcesResult, ErrorData> {
        reject_cursor(page.as_ref())?;
        Ok(ListResourcesResult::with_all_items(self.tools.resources().0))
    }

    async fn list_resource_templates(&self, page: Page, _: Context) -> Result<ListResourceTemplatesResult, ErrorData> {
        reject_cursor(page.as_ref())?;
        Ok(ListResourceTemplatesResult::with_all_items(self.tools.resources().1))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let (_, max_tokens) = terms(&context, request.meta.as_ref().map(|meta| &meta.0.0));
        let outcome = match self.tools.clone().read_resource(&request.uri, max_tokens) {
            Some(work) => unless_cancelled(&context, work).await,
            None => Err(Failure::new(format!("no resource is at {}", request.uri), "list the resources")),
        };
        let reply = outcome.map_err(|failure| {
            let uri = serde_json::json!({"uri": request.uri});
            ErrorData::resource_not_found(cut::enforce(failure.text, max_tokens), Some(uri))
        })?;
        let contents = ResourceContents::text(cut::enforce(reply.text, max_tokens), request.uri);
        Ok(ReadResourceResponse::Complete(ReadResourceResult::new(vec![contents.with_mime_type("text/plain")])))
    }
}
