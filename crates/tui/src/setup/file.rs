//! Writes a chosen model into the user's settings, and keeps the rest of the file as it is.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use capstan_host::{Failure, Result};
use capstan_settings::{Durability, FILE_NAME, Folders, ModelSettings, replace_file, spelt};
use toml_edit::{DocumentMut, Item, Table, TableLike};

/// They describe the model that was there before. The first three may also stand outside `[model]`.
const OUTDATED: [&str; 6] = ["base_url", "tool_calls", "context_window", "max_output_tokens", "key_command", "headers"];

/// Replaces the file in one step with one that only its owner can read.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    replace_file(path, text.as_bytes(), Durability::Synced)
}

/// Returns what to tell the person.
pub fn save(folders: &Folders, model: &ModelSettings) -> Result<Vec<String>> {
    let path = Some(spelt(&folders.home.join(FILE_NAME)))
        .filter(|path| path.exists())
        .unwrap_or_else(|| spelt(&folders.config.join(FILE_NAME)));
    // It may be a link into a repository of dotfiles.
    let path = path.canonicalize().unwrap_or(path);
    let failed = |why: String| {
        Failure::new(format!(
            "cannot save the model in {}: {why}\n hint: check the file and its folder",
            path.display()
        ))
    };
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        read => read.map_err(|error| failed(error.to_string()))?,
    };
    let old = capstan_text::decode(FILE_NAME, &bytes, None).map_err(|error| failed(error.to_string()))?.text;
    let mut document: DocumentMut =
        old.parse().map_err(|error: toml_edit::TomlError| failed(error.message().into()))?;
    let replaces = set_model(&mut document, model);
    let mut notes = vec![format!("Saved in {}. /setup chooses again.", path.display())];
    if replaces {
        let copy = path.with_extension("toml.old");
        write_private(&copy, &old).map_err(|error| failed(error.to_string()))?;
        notes.push(format!("The settings that it replaces are in {}.", copy.display()));
    }
    let new = document.to_string();
    let new = if old.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new };
    write_private(&path, &new).map_err(|error| failed(error.to_string()))?;
    Ok(notes)
}

/// Whether anything was replaced.
fn set_model(document: &mut DocumentMut, model: &ModelSettings) -> bool {
    let mut replaces = document.contains_key("model");
    let mut comments = String::new();
    for key in &OUTDATED[..3] {
        replaces |= remove(document.as_table_mut(), key, &mut comments);
    }
    if !document.get("model").is_some_and(Item::is_table_like) {
        remove(document.as_table_mut(), "model", &mut comments);
        // Comments with no key below them would otherwise end up below the new table.
        comments.insert_str(0, document.trailing().as_str().unwrap_or_default());
        document.set_trailing("");
        document.insert("model", Item::Table(Table::new()));
    }
    if let Some(table) = document["model"].as_table_like_mut() {
        let wanted = [("name", &model.name), ("base_url", &model.base_url), ("key_command", &model.key_command)];
        for key in OUTDATED.iter().filter(|key| !wanted.iter().any(|(name, new)| name == *key && new.is_some())) {
            remove(table, key, &mut comments);
        }
        for (key, text) in wanted.iter().filter_map(|(key, text)| Some((key, text.as_deref()?))) {
            let (item, mut value) = (table.entry(key).or_insert(Item::None), toml_edit::Value::from(text));
            *value.decor_mut() = item.as_value().map(|old| old.decor().clone()).unwrap_or_default();
            *item = Item::Value(value);
        }
    }
    match document["model"].as_table_mut().filter(|table| !table.is_dotted()) {
        _ if comments.is_empty() => {}
        Some(table) => {
            let own = table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or("\n");
            let prefix = format!("{}\n{own}", comments.trim_end());
            table.decor_mut().set_prefix(prefix);
        }
        None => document.set_trailing(format!("{comments}{}", document.trailing().as_str().unwrap_or_default())),
    }
    replaces
}

/// Takes `key` out, and adds the comments above and beside it to `comments`.
fn remove(table: &mut dyn TableLike, key: &str, comments: &mut String) -> bool {
    let Some((name, item)) = table.get_key_value(key) else { return false };
    let beside = item.as_value().and_then(|value| value.decor().suffix());
    let texts = [name.leaf_decor().prefix(), beside].into_iter().flatten().filter_map(|text| text.as_str());
    comments.extend(texts.filter(|text| text.contains('#')).flat_map(|text| [text.trim(), "\n"]));
    table.remove(key).is_some()
}
