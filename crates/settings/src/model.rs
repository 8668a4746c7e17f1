//! How to reach one model, and what carries over when a higher layer names another.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::layer::overlay;
use crate::values::{positive, tool_calls};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// `PROVIDER/NAME`.
    pub name: Option<String>,
    pub base_url: Option<String>,
    #[serde(deserialize_with = "tool_calls")]
    pub tool_calls: Option<String>,
    #[serde(deserialize_with = "positive")]
    pub context_window: Option<usize>,
    #[serde(deserialize_with = "positive")]
    pub max_output_tokens: Option<usize>,
    pub headers: BTreeMap<String, String>,
    pub key_command: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub proxy: Option<String>,
    #[serde(deserialize_with = "positive")]
    pub concurrency: Option<usize>,
    #[serde(deserialize_with = "positive")]
    pub requests_per_minute: Option<u32>,
    #[serde(deserialize_with = "positive")]
    pub tokens_per_minute: Option<u32>,
    #[serde(deserialize_with = "positive")]
    pub first_byte_seconds: Option<u64>,
    #[serde(deserialize_with = "positive")]
    pub silence_seconds: Option<u64>,
    pub patience_seconds: Option<u64>,
}

impl ModelSettings {
    /// Names the model. With another provider, only what describes the user's network stays: no key may follow.
    pub fn choose(&mut self, name: &str) {
        let provider = |name: &str| name.split('/').next().map(str::to_lowercase);
        if self.name.as_deref().is_some_and(|old| provider(old) != provider(name)) {
            let Self { ca_file, proxy, first_byte_seconds, silence_seconds, patience_seconds, .. } =
                std::mem::take(self);
            *self = Self { ca_file, proxy, first_byte_seconds, silence_seconds, patience_seconds, ..Self::default() };
        }
        self.name = Some(name.into());
    }

    pub(crate) fn overlay(&mut self, higher: Self) {
        if let Some(name) = &higher.name {
            self.choose(name);
        }
        // Credentials for one server do not go to another.
        if self.base_url.is_some() && higher.base_url.is_some() && self.base_url != higher.base_url {
            (self.headers, self.key_command) = Default::default();
        }
        self.headers.extend(higher.headers);
        overlay!(self, higher: base_url tool_calls context_window max_output_tokens key_command ca_file proxy);
        overlay!(self, higher: concurrency requests_per_minute tokens_per_minute);
        overlay!(self, higher: first_byte_seconds silence_seconds patience_seconds);
    }
}

/// Headers, URLs and commands may hold secrets.
impl fmt::Debug for ModelSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelSettings").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Reads `model = "PROVIDER/NAME"` or a `[model]` table.
pub fn name_or_table<'de, D: Deserializer<'de>>(from: D) -> Result<Option<ModelSettings>, D::Error> {
    struct Either;

    impl<'de> Visitor<'de> for Either {
        type Value = ModelSettings;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("\"PROVIDER/NAME\" or a table")
        }

        fn visit_str<E>(self, name: &str) -> Result<ModelSettings, E> {
            Ok(ModelSettings { name: Some(name.into()), ..ModelSettings::default() })
        }

        fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<ModelSettings, A::Error> {
            ModelSettings::deserialize(MapAccessDeserializer::new(table))
        }
    }

    from.deserialize_any(Either).map(Some)
}
