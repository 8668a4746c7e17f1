//! One skill: a folder with a `SKILL.md`.

use std::path::{Path, PathBuf};

use capstan_text::DenyList;

use crate::fence::{Fence, Source, names_in, spelling};
use crate::{Error, front_matter};

const MAX_NAME: usize = 64;
const MAX_DESCRIPTION: usize = 1024;
const MAX_FILES_LISTED: usize = 60;
const MAX_FILES_SEEN: usize = 5000;

#[derive(Clone, Debug)]
pub struct Skill {
    pub name: String,
    /// On one line.
    pub description: String,
    /// Its author wants it used only when a person asks for it.
    pub unlisted: bool,
    /// As commands see it: relative to the workspace, or absolute for the user's own.
    pub folder: PathBuf,
    body: String,
    fence: Fence,
    repository: Option<Fence>,
}

impl Skill {
    /// `None` if `entry` of the source is no skill at all.
    pub fn load(source: &Source, entry: &str, deny: &DenyList) -> Result<Option<Self>, Error> {
        let folder = source.folder.join(entry);
        let Some(file) = spelling(&names_in(&source.locate(&folder)), "SKILL.md").map(|name| folder.join(name)) else {
            return Ok(None);
        };
        let broken = |problem: String| Error::FrontMatter { path: file.display().to_string(), problem };
        let text = source.read(&file, deny)?;
        let (yaml, body) = front_matter::split(&text);
        let yaml = yaml.ok_or_else(|| broken("has no front matter".into()))?;
        let fields = front_matter::fields(yaml).map_err(|cause| broken(format!("is not valid YAML: {cause}")))?;
        let field = |name| fields.get(name).map_or("", |value| value.trim());
        let name = choose_name(field("name"), entry);
        let name =
            name.ok_or_else(|| broken(format!("needs a name of up to {MAX_NAME} letters, digits and hyphens")))?;
        let description = field("description").split_whitespace().collect::<Vec<_>>().join(" ");
        if description.is_empty() {
            return Err(broken("has no description".into()));
        }
        let fence = Fence::new(&source.locate(&folder), "the skill's folder", deny)?;
        Ok(Some(Self {
            name,
            description: description.chars().take(MAX_DESCRIPTION).collect(),
            unlisted: ["true", "yes"].contains(&&*field("disablemodelinvocation").to_lowercase()),
            folder: source
                .repository
                .as_ref()
                .map_or_else(|| Ok(fence.root.clone()), |outer| outer.resolve(&folder))?,
            body: body.trim_end().into(),
            fence,
            repository: source.repository.clone(),
        }))
    }

    /// The instructions, after what a model needs to follow their relative paths.
    pub fn describe(&self) -> String {
        let files = self.files_under(Path::new(""));
        let files = if files.is_empty() {
            files
        } else {
            format!("Its files (read_skill with `file`; run scripts with run_command):\n{files}")
        };
        format!("Skill {}, in the folder {}\n{files}\n{}", self.name, self.folder.display(), self.body)
    }

    /// A file's text, or the files in a folder.
    pub fn read(&self, file: &str) -> Result<String, Error> {
        let file = Path::new(file);
        let file = self.resolve(file.strip_prefix(&self.folder).unwrap_or(file))?;
        if self.fence.root.join(&file).is_dir() { Ok(self.files_under(&file)) } else { self.fence.read(&file) }
    }

    /// The deny list's patterns start at the repository's root, so that fence has its say too.
    fn resolve(&self, file: &Path) -> Result<PathBuf, Error> {
        let file = self.fence.resolve(file)?;
        self.repository.as_ref().map(|outer| outer.resolve(&self.folder.join(&file))).transpose()?;
        Ok(file)
    }

    /// One on each line, the shallowest first.
    fn files_under(&self, folder: &Path) -> String {
        let mut walk = ignore::WalkBuilder::new(self.fence.root.join(folder));
        walk.standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp);
        walk.filter_entry(|entry| !["node_modules", "__pycache__"].iter().any(|name| entry.file_name() == *name));
        let entries = walk.build().flatten().take(MAX_FILES_SEEN).filter(|entry| entry.path().is_file());
        let mut files: Vec<PathBuf> =
            entries.filter_map(|entry| Some(entry.path().strip_prefix(&self.fence.root).ok()?.into())).collect();
        files.retain(|file| !file.as_os_str().eq_ignore_ascii_case("SKILL.md") && self.resolve(file).is_ok());
        files.sort_by_key(|file| file.components().count());
        let mut lines: String =
            files.iter().take(MAX_FILES_LISTED).map(|file| format!("{}\n", file.display())).collect();
        if files.len() > MAX_FILES_LISTED {
            lines += &format!("[{} more; give a folder as `file` to list it]\n", files.len() - MAX_FILES_LISTED);
        }
        lines
    }
}

/// The name in the front matter, or else that of the file or folder, with hyphens for its blanks.
pub fn choose_name(written: &str, of_file: &str) -> Option<String> {
    [written.to_owned(), of_file.replace(' ', "-")].into_iter().find(|name| is_name(name))
}

/// Wider than the specification: a capital or an underscore is no reason to lose a skill.
pub fn is_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.chars().count() <= MAX_NAME
        && name.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c))
}
