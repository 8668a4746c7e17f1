//! One `capstan.toml`, and how it lies over the settings below it.

use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;
use std::path::{Path, PathBuf};

use capstan_policy::Rule;
use serde::{Deserialize, Serialize};

use crate::company::{DocsSettings, ServiceSettings, services};
use crate::mcp::overlay_servers;
use crate::model::name_or_table;
use crate::values::{backend, commands, money, patterns, positive, rules, some_money, tool_calls};
use crate::{BuiltIn, CustomTool, Error, Folders, Hook, ModelSettings, Placement, ServerSettings, Settings};

/// Takes each of the optional fields that the higher layer sets.
macro_rules! overlay {
    ($lower:expr, $higher:ident: $($field:ident)*) => {
        $($lower.$field = $higher.$field.or($lower.$field.take());)*
    };
}
pub(crate) use overlay;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Layer {
    #[serde(deserialize_with = "name_or_table")]
    pub model: Option<ModelSettings>,
    pub base_url: Option<String>,
    #[serde(deserialize_with = "tool_calls")]
    pub tool_calls: Option<String>,
    #[serde(deserialize_with = "positive")]
    pub context_window: Option<usize>,
    #[serde(deserialize_with = "name_or_table")]
    pub fallback_model: Option<ModelSettings>,
    #[serde(deserialize_with = "name_or_table")]
    pub cheap_model: Option<ModelSettings>,
    #[serde(deserialize_with = "name_or_table")]
    pub embedding_model: Option<ModelSettings>,
    pub prices: BTreeMap<String, Price>,
    #[serde(deserialize_with = "positive")]
    pub budget: Option<u64>,
    pub auto: Option<bool>,
    #[serde(deserialize_with = "commands")]
    pub checks: Option<Vec<String>>,
    #[serde(deserialize_with = "positive")]
    pub check_timeout_seconds: Option<u64>,
    pub retention_days: Option<u32>,
    pub permissions: Permissions,
    pub hooks: Vec<Hook>,
    pub sandbox: SandboxSettings,
    #[serde(alias = "mcpServers")]
    pub mcp_servers: BTreeMap<String, ServerSettings>,
    pub tools: BTreeMap<String, CustomTool>,
    pub builtin: BTreeMap<BuiltIn, Placement>,
    pub docs: DocsSettings,
    #[serde(deserialize_with = "services")]
    pub services: BTreeMap<String, ServiceSettings>,
    pub broker: crate::BrokerSettings,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    #[serde(deserialize_with = "rules")]
    pub allow: Vec<Rule>,
    #[serde(deserialize_with = "rules")]
    pub ask: Vec<Rule>,
    #[serde(deserialize_with = "rules")]
    pub deny: Vec<Rule>,
    #[serde(deserialize_with = "patterns")]
    pub deny_paths: Vec<String>,
}

/// Per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "WrittenPrice")]
pub struct Price {
    pub input: f64,
    pub cached: f64,
    pub output: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenPrice {
    #[serde(deserialize_with = "money")]
    input: f64,
    #[serde(default, deserialize_with = "some_money")]
    cached: Option<f64>,
    #[serde(deserialize_with = "money")]
    output: f64,
}

impl From<WrittenPrice> for Price {
    fn from(WrittenPrice { input, cached, output }: WrittenPrice) -> Self {
        Self { input, cached: cached.unwrap_or(input), output }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// Never `none`.
    #[serde(deserialize_with = "backend")]
    pub backend: Option<String>,
    pub image: Option<String>,
    pub setup: Option<String>,
    pub variables: BTreeMap<String, String>,
    pub files: Vec<PathBuf>,
    pub ports: Vec<u16>,
    #[serde(deserialize_with = "positive")]
    pub cpus: Option<usize>,
    #[serde(deserialize_with = "positive")]
    pub memory_mb: Option<u64>,
    #[serde(deserialize_with = "positive")]
    pub processes: Option<u64>,
}

impl Settings {
    pub(crate) fn overlay(&mut self, mut layer: Layer, file: &Path, folders: &Folders) -> Result<(), Error> {
        let models = [&mut layer.model, &mut layer.fallback_model, &mut layer.cheap_model, &mut layer.embedding_model];
        for path in
            models.into_iter().filter_map(|model| model.as_mut()?.ca_file.as_mut()).chain(&mut layer.sandbox.files)
        {
            *path = folders.resolve(path, file);
        }
        let mut model = layer.model.unwrap_or_default();
        overlay!(model, layer: base_url tool_calls context_window);
        self.model.overlay(model);
        for (table, lower, higher) in [
            ("fallback_model", &mut self.fallback_model, layer.fallback_model),
            ("cheap_model", &mut self.cheap_model, layer.cheap_model),
            ("embedding_model", &mut self.embedding_model, layer.embedding_model),
        ] {
            let Some(higher) = higher else { continue };
            if lower.is_none() && higher.name.is_none() {
                return Err(Error::Unnamed { path: file.into(), table });
            }
            lower.get_or_insert_default().overlay(higher);
        }
        overlay!(self, layer: budget check_timeout_seconds retention_days);
        self.auto = layer.auto.unwrap_or(self.auto);
        self.checks = layer.checks.unwrap_or(std::mem::take(&mut self.checks));
        self.hooks.extend(layer.hooks);
        self.prices.extend(layer.prices);
        self.rules.allow.extend(layer.permissions.allow);
        self.rules.ask.extend(layer.permissions.ask);
        self.rules.deny.extend(layer.permissions.deny);
        self.deny_paths.extend(layer.permissions.deny_paths);
        self.sandbox.overlay(layer.sandbox);
        overlay_servers(&mut self.mcp_servers, layer.mcp_servers);
        self.tools.extend(layer.tools);
        self.builtin.extend(layer.builtin);
        self.broker.overlay(layer.broker, file, folders);
        self.overlay_company(layer.docs, layer.services, file, folders);
        Ok(())
    }
}

impl SandboxSettings {
    fn overlay(&mut self, higher: Self) {
        overlay!(self, higher: backend image setup cpus memory_mb processes);
        self.variables.extend(higher.variables);
        add_new(&mut self.files, higher.files);
        add_new(&mut self.ports, higher.ports);
    }
}

pub fn add_new<T: Clone + Eq + Hash>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    let mut known: HashSet<T> = list.iter().cloned().collect();
    list.extend(more.into_iter().filter(|item| known.insert(item.clone())));
}
