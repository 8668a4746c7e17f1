//! The roles that a child task can have: three built in, and users' own from Markdown files.

use std::path::Path;

use capstan_policy::{BUILT_IN_TOOLS, may_name_a_tool};
use capstan_text::{DenyList, tokens};

use crate::fence::{Source, names_in, sources};
use crate::skill::choose_name;
use crate::{Error, front_matter};

/// Name, whether it only reads, and instructions.
const BUILT_IN: [(&str, bool, &str); 3] = [
    ("explore", true, "Find out what the request asks. Answer with the facts, and the paths and lines that show them."),
    ("implement", false, "Make the change that the request asks for, and no other. Answer with what you changed."),
    (
        "review",
        true,
        "Review the changes for bugs, missed cases and broken rules. Answer with each finding, its path and its line, \
         the gravest first, or say that you found none.",
    ),
];

/// Other agents' names for our tools, so that their files work here.
const ALIASES: [(&str, &[&str]); 7] = [
    ("read", &["read_file"]),
    ("glob", &["list_files"]),
    ("ls", &["list_files"]),
    ("grep", &["search_code"]),
    ("edit", &["edit_file"]),
    ("write", &["write_file"]),
    ("bash", &["run_command", "read_background"]),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Role {
    pub name: String,
    description: String,
    pub instructions: String,
    pub read_only: bool,
    pub model: Option<String>,
    /// Names, in which `*` stands for any text. `None` means the parent's tools.
    pub tools: Option<Vec<String>>,
    /// A repository wrote it, not the user.
    pub from_repository: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Roles {
    own: Vec<Role>,
    problems: Vec<String>,
}

impl Roles {
    pub fn find(root: &Path, user_home: Option<&Path>, config: &Path, deny: &DenyList) -> Self {
        let mut roles = Self::default();
        for source in sources("agents", root, user_home, config, deny) {
            for file in names_in(&source.locate(&source.folder)) {
                match Role::load(&source, &file, deny) {
                    Ok(Some(role)) if !roles.own.iter().any(|other| other.name == role.name) => {
                        roles.problems.extend(role.misspelt_tool());
                        roles.own.push(role);
                    }
                    Ok(_) => {}
                    Err(error) => roles.problems.push(format!("A role is left out: {error}")),
                }
            }
        }
        roles
    }

    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// The error is for a model.
    pub fn get(&self, name: &str) -> Result<Role, String> {
        let name = name.trim().to_lowercase();
        let built_in = BUILT_IN.iter().find(|role| role.0 == name);
        if let Some(own) = self.own.iter().find(|role| role.name == name) {
            // Whoever asks for `explore` relies on its changing nothing.
            return Ok(Role { read_only: own.read_only || built_in.is_some_and(|role| role.1), ..own.clone() });
        }
        let names = BUILT_IN.iter().map(|role| role.0).chain(self.own.iter().map(|role| role.name.as_str()));
        let unknown = || format!("There is no such role. The roles are: {}.", names.collect::<Vec<_>>().join(", "));
        let &(_, read_only, instructions) = built_in.ok_or_else(unknown)?;
        let (description, instructions) = (String::new(), instructions.into());
        Ok(Role { name, description, instructions, read_only, model: None, tools: None, from_repository: false })
    }

    /// The users' own, for the system prompt.
    pub fn listing(&self, max_tokens: usize) -> String {
        if self.own.is_empty() {
            return String::new();
        }
        let share = max_tokens / self.own.len();
        let lines =
            self.own.iter().map(|role| format!("\n- {}: {}", role.name, tokens::head(&role.description, share)));
        format!("More roles for delegate:{}", lines.collect::<String>())
    }
}

impl Role {
    fn load(source: &Source, file: &str, deny: &DenyList) -> Result<Option<Self>, Error> {
        let lower = file.to_lowercase();
        let Some(stem) = lower.strip_suffix(".md").filter(|stem| *stem != "readme") else { return Ok(None) };
        let path = source.folder.join(file);
        let broken = |problem: String| Error::FrontMatter { path: path.display().to_string(), problem };
        let text = source.read(&path, deny)?;
        let (yaml, body) = front_matter::split(&text);
        if text.trim().is_empty() {
            return Ok(None);
        } else if yaml.is_none() && text.trim_start().starts_with("---") {
            return Err(broken("has front matter that never ends".into()));
        }
        let fields = yaml.map(front_matter::fields).transpose();
        let fields = fields.map_err(|cause| broken(format!("is not valid YAML: {cause}")))?.unwrap_or_default();
        let field = |name| fields.get(name).map(|value| value.trim());
        let name = choose_name(field("name").unwrap_or_default(), stem);
        let name = name.ok_or_else(|| broken("needs a name of letters, digits and hyphens".into()))?;
        let read_only = match field("readonly").map(str::to_lowercase).as_deref() {
            None | Some("false" | "no") => false,
            Some("true" | "yes") => true,
            Some(other) => return Err(broken(format!("has read_only: {other}, which is neither true nor false"))),
        };
        Ok(Some(Self {
            name: name.to_lowercase(),
            description: field("description").unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" "),
            instructions: body.trim().into(),
            read_only,
            model: field("model").map(Into::into),
            tools: field("tools").map(tools),
            from_repository: source.repository.is_some(),
        }))
    }

    /// Another agent's tool, such as `WebFetch`, is no mistake, and has capitals.
    fn misspelt_tool(&self) -> Option<String> {
        let looks_ours = |tool: &str| tool.contains('_') && tool.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        let tool = self.tools.iter().flatten().find(|tool| looks_ours(tool) && !may_name_a_tool(tool))?;
        Some(format!("The role {} names a tool {tool:?} that does not exist; see `capstan tools`.", self.name))
    }
}

fn tools(list: &str) -> Vec<String> {
    let ours = |name: &str| match ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name)) {
        Some((_, names)) => names.iter().map(|&name| name.into()).collect(),
        None if BUILT_IN_TOOLS.contains(&&*name.to_lowercase()) => vec![name.to_lowercase()],
        None => vec![name.strip_prefix("mcp__").unwrap_or(name).to_owned()],
    };
    list.split(|c: char| c.is_whitespace() || ",，、".contains(c))
        .filter(|name| !name.is_empty())
        .flat_map(ours)
        .collect()
}
