//! Tools that settings make of a command or an HTTP request.

mod command;
mod request;
mod template;

use capstan_settings::{CustomTool, ServerSettings, ToolSettings};
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, ToolAnnotations};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncReadExt};

use self::template::Values;
use crate::Setup;
use crate::address::{Address, Resolver};
use crate::fault::Fault;
use crate::server::Draft;

pub(crate) const PREFIX: &str = "custom";
/// Far more than a result may hold.
const MOST_BYTES: usize = 1 << 20;

pub(crate) struct Custom {
    name: String,
    settings: CustomTool,
    action: Action,
}

enum Action {
    Command(command::Command),
    Request(request::Request),
}

/// Each is a server of its own, and so has its own limits and its own breaker.
pub(crate) fn draft(name: &str, tool: &CustomTool, resolver: &Resolver<'_>) -> Draft {
    let mut settings = ServerSettings::default();
    (settings.timeout, settings.retries, settings.credential) = (tool.timeout, tool.retries, tool.credential);
    let CustomTool { tier, retryable, tags, fallback, .. } = tool.clone();
    settings.tools.insert(name.into(), ToolSettings { tier, retryable, tags, fallback });
    let action = match (tool.command.is_empty(), &tool.url) {
        (false, None) => command::Command::new(tool, resolver).map(Action::Command),
        (true, Some(url)) => request::Request::new(url, tool, resolver).map(Action::Request),
        _ => Err("it needs either a command or a url".into()),
    };
    let custom = |action| Address::Custom(Box::new(Custom { name: name.into(), settings: tool.clone(), action }));
    let written = json!([tool.command, tool.stdin, tool.url, tool.method, tool.body]);
    Draft { name: name.into(), prefix: PREFIX.into(), settings, address: action.map(custom), written, own: false }
}

impl Custom {
    pub fn tool(&self) -> rmcp::model::Tool {
        let CustomTool { description, parameters, required, read_only, .. } = &self.settings;
        let without_default = parameters.iter().filter(|(_, schema)| !schema.contains_key("default"));
        let required = required.clone().unwrap_or_else(|| without_default.map(|(name, _)| name.clone()).collect());
        let mut properties = parameters.clone();
        for schema in properties.values_mut() {
            schema.entry("type").or_insert("string".into());
        }
        let schema = JsonObject::from_iter([
            ("type".into(), json!("object")),
            ("properties".into(), json!(properties)),
            ("required".into(), json!(required)),
            ("additionalProperties".into(), json!(false)),
        ]);
        let annotations = ToolAnnotations::new().read_only(*read_only == Some(true));
        rmcp::model::Tool::new(self.name.clone(), description.clone(), schema).annotate(annotations)
    }

    pub async fn run(&self, arguments: &Map<String, Value>, setup: &Setup) -> Result<CallToolResult, Fault> {
        let values = Values { parameters: &self.settings.parameters, arguments };
        let (text, worked) = match &self.action {
            Action::Command(command) => command.run(&values, setup).await?,
            Action::Request(request) => request.run(&values).await?,
        };
        let content = (!text.is_empty()).then(|| ContentBlock::text(text)).into_iter().collect();
        Ok(if worked { CallToolResult::success(content) } else { CallToolResult::error(content) })
    }
}

/// The start of what comes. The rest is read too, so that the writer can finish.
async fn start_of(mut source: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = (&mut source).take(MOST_BYTES as u64).read_to_end(&mut bytes).await;
    let _ = tokio::io::copy(&mut source, &mut tokio::io::sink()).await;
    bytes
}

fn text(what: &str, mut bytes: &[u8]) -> String {
    // The limit may have cut a letter in two.
    if bytes.len() >= MOST_BYTES {
        bytes = &bytes[..bytes.iter().rposition(|byte| byte & 0xc0 != 0x80).unwrap_or(0)];
    }
    capstan_text::decode(what, bytes, None)
        .map_or_else(|error| format!("[{error}]"), |decoded| decoded.text.to_string())
}
