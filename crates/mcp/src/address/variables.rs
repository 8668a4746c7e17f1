//! Expands `${VAR}` in settings, in the spellings that editors use.

use std::path::Path;

pub(crate) struct Variables<'a> {
    pub checkout: &'a Path,
}

impl Variables<'_> {
    /// `$${` stands for `${` itself. Whatever else is not a name, such as a shell's `${1%.c}`, stays.
    pub fn expand(&self, text: &str) -> Result<String, String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            let escaped = before.strip_suffix('$');
            expanded.push_str(escaped.unwrap_or(before));
            let inside = after.split_once('}').filter(|_| escaped.is_none());
            let value = inside.map(|(inside, _)| self.look_up(inside)).transpose()?.flatten();
            rest = inside.filter(|_| value.is_some()).map_or(after, |(_, rest)| rest);
            expanded.push_str(value.as_deref().unwrap_or("${"));
        }
        Ok(expanded + rest)
    }

    /// The value of a variable or a header, which may also be just `$VAR`.
    pub fn value(&self, text: &str) -> Result<String, String> {
        let named = text.strip_prefix('$').filter(|name| is_name(name)).and_then(|name| std::env::var(name).ok());
        named.map_or_else(|| self.expand(text), Ok)
    }

    /// A word that may be a path, and so start with `~/`.
    pub fn path(&self, text: &str) -> Result<String, String> {
        match text.strip_prefix("~/") {
            Some(rest) => self.expand(&format!("${{HOME}}/{rest}")),
            None => self.expand(text),
        }
    }

    fn look_up(&self, inside: &str) -> Result<Option<String>, String> {
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let name = match name {
            "workspaceFolder" | "workspaceRoot" => return Ok(Some(self.checkout.to_string_lossy().into())),
            "workspaceFolderBasename" => {
                return Ok(self.checkout.file_name().map(|name| name.to_string_lossy().into()));
            }
            "pathSeparator" | "/" => return Ok(Some("/".into())),
            "userHome" => "HOME".into(),
            // VS Code asks for these. Here they come from the variable of that name.
            _ => match name.strip_prefix("input:") {
                Some(id) => id.to_uppercase().replace(['-', '.'], "_"),
                None => name.strip_prefix("env:").unwrap_or(name).to_owned(),
            },
        };
        if !is_name(&name) {
            return Ok(None);
        }
        let value = std::env::var(&name).ok().filter(|value| default.is_none() || !value.is_empty());
        let value = value.or(default.map(String::from));
        value.map(Some).ok_or_else(|| format!("its settings need the variable {name}, which is not set; export it"))
    }
}

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
