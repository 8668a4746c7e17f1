//! Which of a repository's settings apply at once, and which wait until the user trusts them.

use std::collections::HashSet;
use std::path::Path;

use toml::{Table, Value};

use crate::layer::{Layer, Permissions};
use crate::state::State;
use crate::values::undenies;
use crate::{DEFAULT_BUDGET, Error, FILE_NAME, Folders, Settings};

/// A table's name is repeated for each of its values, so the rest of a longer key gives way to a digest.
const LONGEST_KEY: usize = 300;

/// The dotted keys and the values that need trust, sorted by key.
pub struct Waiting(Vec<(String, Value)>);

/// Trusts the repository's settings as they are now, and returns the `key = value` lines that needed it.
pub fn trust(folders: &Folders, repository: &Path) -> Result<Vec<String>, Error> {
    let mut settings = Settings::of_user(folders)?;
    let (layer, _) = settings.read_repository(repository)?;
    let (_, waiting) = split(&layer.unwrap_or_default(), settings.budget);
    State::new(folders, repository).set_trusted(Some(waiting.digest()))?;
    Ok(waiting.lines())
}

pub fn untrust(folders: &Folders, repository: &Path) -> Result<(), Error> {
    State::new(folders, repository).set_trusted(None)
}

/// What names checks or tightens, and all the rest. A new key therefore needs trust unless it is added here.
pub fn split(layer: &Layer, users_budget: Option<u64>) -> (Layer, Waiting) {
    let mut rest = layer.clone();
    let free = Layer {
        checks: rest.checks.take(),
        check_timeout_seconds: rest.check_timeout_seconds.take(),
        auto: rest.auto.take_if(|auto| !*auto),
        budget: rest.budget.take_if(|budget| *budget <= users_budget.unwrap_or(DEFAULT_BUDGET)),
        permissions: Permissions {
            allow: Vec::new(),
            ask: std::mem::take(&mut rest.permissions.ask),
            deny: std::mem::take(&mut rest.permissions.deny),
            deny_paths: rest.permissions.deny_paths.extract_if(.., |pattern| !undenies(pattern)).collect(),
        },
        docs: rest.docs.take_inner(),
        ..Layer::default()
    };
    let mut values = match Table::try_from(&rest) {
        Ok(table) => stated(table),
        // TOML has no null, and no number past 2^63. Trust must still show the values, and be bound to them.
        Err(_) => vec![(FILE_NAME.into(), serde_json::to_string(&rest).unwrap_or_default().into())],
    };
    values.sort_by(|a, b| a.0.cmp(&b.0));
    (free, Waiting(values))
}

/// An empty table or list is a default if the layer would have it unwritten. Any other says something: an empty
/// `[builtin.shell]` takes the place of the user's.
fn stated(table: Table) -> Vec<(String, Value)> {
    let unwritten = without_empties(table.clone()).try_into::<Layer>().ok().and_then(|it| Table::try_from(it).ok());
    let defaults: HashSet<_> = flatten("", unwritten.unwrap_or_default()).into_iter().map(|(key, _)| key).collect();
    let mut values = flatten("", table);
    values.retain(|(key, value)| !is_empty(key, value) || !defaults.contains(key));
    values
}

fn is_empty(key: &str, value: &Value) -> bool {
    // Here an empty list means that no tool is offered.
    let is_list = value.as_array().is_some_and(Vec::is_empty) && key.rsplit('.').next() != Some("enabled_tools");
    is_list || value.as_table().is_some_and(Table::is_empty)
}

fn without_empties(table: Table) -> Table {
    let entries = table.into_iter().map(|(key, value)| match value {
        Value::Table(inner) => (key, Value::Table(without_empties(inner))),
        value => (key, value),
    });
    entries.filter(|(key, value)| !is_empty(key, value)).collect()
}

fn flatten(prefix: &str, table: Table) -> Vec<(String, Value)> {
    let mut values = Vec::new();
    for (key, value) in table {
        let bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let mut key = if bare { format!("{prefix}{key}") } else { format!("{prefix}{key:?}") };
        if key.len() > LONGEST_KEY {
            key = format!("{}…{}", &key[..key.floor_char_boundary(LONGEST_KEY)], capstan_text::digest(key.as_bytes()));
        }
        match value {
            Value::Table(inner) if !inner.is_empty() => values.extend(flatten(&format!("{key}."), inner)),
            value => values.push((key, value)),
        }
    }
    values
}

/// One line, with line breaks and invisible characters spelt out: the user decides by what this shows.
fn show(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text:?}"),
        Value::Array(items) => format!("[{}]", items.iter().map(show).collect::<Vec<_>>().join(", ")),
        other => other.to_string(),
    }
}

impl Waiting {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn keys(&self) -> Vec<String> {
        self.0.iter().map(|(key, _)| key.clone()).collect()
    }

    fn lines(&self) -> Vec<String> {
        self.0.iter().map(|(key, value)| format!("{key} = {}", show(value))).collect()
    }

    pub fn digest(&self) -> String {
        capstan_text::digest(self.lines().join("\n").as_bytes())
    }
}
