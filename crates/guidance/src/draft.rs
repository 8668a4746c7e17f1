//! A first `AGENTS.md` and `capstan.toml`, which say only what the repository shows.

use std::path::Path;

use capstan_text::{DenyList, walk};

use crate::fence::{Fence, names_in, spelling};
use crate::skill::is_name;

const MOST_ITEMS: usize = 20;

/// A file, and the command that installs the dependencies where it is found. The first of each group wins.
const INSTALLERS: [&[(&str, &str)]; 2] = [
    &[
        ("pnpm-lock.yaml", "pnpm install"),
        ("yarn.lock", "yarn install"),
        ("bun.lock", "bun install"),
        ("package.json", "npm install"),
    ],
    &[
        ("uv.lock", "uv sync"),
        ("poetry.lock", "poetry install"),
        ("Pipfile", "pipenv install"),
        ("requirements.txt", "pip install -r requirements.txt"),
    ],
];

const MANIFESTS: [&str; 9] = [
    "Cargo.toml",
    "package.json",
    "pyproject.toml",
    "setup.py",
    "go.mod",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "CMakeLists.txt",
];

/// How the names of such files start, without a leading dot and in small letters.
const STYLE: &str = "editorconfig rustfmt.toml clippy.toml prettierrc prettier.config eslintrc eslint.config biome.json \
    ruff.toml flake8 mypy.ini golangci clang-format pre-commit-config";
const READING: &str = "readme contributing architecture";

const SETTINGS: &str = "
# These apply at once.
[permissions]
ask = []
deny = []
# Files that the model never sees, besides .env files and keys. Write them like lines of .gitignore.
deny_paths = []
# This applies after `capstan trust`.
# allow = [\"run_command(make lint)\"]
";

#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    pub agents_md: String,
    pub settings_toml: String,
}

/// `checks` are the commands that were detected.
pub fn draft(root: &Path, checks: &[String]) -> Draft {
    let fence = DenyList::new(&[]).ok().and_then(|deny| Fence::repository(root, &deny).ok());
    let repository = Repository { root, names: names_in(root), fence };
    let mut agents_md = repository.title();
    for (heading, items) in [
        ("Set-up", repository.installers().map(code).collect()),
        ("Checks to run before finishing", checks.iter().map(|check| code(check)).collect()),
        ("Other commands", repository.scripts().into_iter().chain(repository.targets()).map(|it| code(&it)).collect()),
        ("Layout", repository.folders()),
        ("Style is set by", repository.files_like(STYLE)),
        ("Read first", repository.files_like(READING)),
    ] {
        let items: Vec<String> = items;
        if !items.is_empty() {
            agents_md += &format!("\n## {heading}\n\n");
            agents_md.extend(items.iter().take(MOST_ITEMS).map(|item| format!("- {item}\n")));
        }
    }
    Draft { agents_md, settings_toml: settings(checks) }
}

/// Named checks would run whole after every change, where detected ones follow the changed packages.
fn settings(checks: &[String]) -> String {
    let advice = match checks {
        [] => "No check was detected. Name commands that must exit 0 before a change counts as verified:",
        _ => "These checks are detected, and narrowed to what changed. Name them only to replace that:",
    };
    let line = format!("checks = {}", toml::Value::from(checks.to_vec()));
    format!("# {advice}\n# {}\n{SETTINGS}", line.replace('\n', "\n# "))
}

fn code(text: &str) -> String {
    if text.contains('`') { format!("`` {text} ``") } else { format!("`{text}`") }
}

struct Repository<'a> {
    root: &'a Path,
    names: Vec<String>,
    fence: Option<Fence>,
}

impl Repository<'_> {
    fn text(&self, name: &str) -> Option<String> {
        self.fence.as_ref()?.read(Path::new(spelling(&self.names, name)?)).ok()
    }

    fn package_json(&self) -> Option<serde_json::Value> {
        serde_json::from_str(&self.text("package.json")?).ok()
    }

    /// A field of whichever manifest has it.
    fn field(&self, key: &str) -> Option<String> {
        let from_toml = |(file, table): (&str, &str)| {
            Some(self.text(file)?.parse::<toml::Table>().ok()?.get(table)?.get(key)?.as_str()?.to_owned())
        };
        let value = [("Cargo.toml", "package"), ("pyproject.toml", "project")].into_iter().find_map(from_toml);
        value.or_else(|| Some(self.package_json()?.get(key)?.as_str()?.to_owned())).filter(|value| !value.is_empty())
    }

    fn title(&self) -> String {
        let folder = || Some(self.fence.as_ref()?.root.file_name()?.to_string_lossy().into_owned());
        let name = self.field("name").or_else(folder).unwrap_or_else(|| "This project".into());
        format!(
            "# {name}\n{}",
            self.field("description").map(|text| format!("\n{}\n", text.trim())).unwrap_or_default()
        )
    }

    fn installer(&self, group: &[(&str, &'static str)]) -> Option<&'static str> {
        group.iter().find(|(file, _)| spelling(&self.names, file).is_some()).map(|(_, command)| *command)
    }

    fn installers(&self) -> impl Iterator<Item = &'static str> {
        INSTALLERS.into_iter().filter_map(|group| self.installer(group))
    }

    fn scripts(&self) -> Vec<String> {
        let manager = self.installer(INSTALLERS[0]).and_then(|command| command.split(' ').next()).unwrap_or("npm");
        let package = self.package_json().unwrap_or_default();
        let names = package["scripts"].as_object().into_iter().flat_map(|scripts| scripts.keys());
        names.filter(|name| is_name(name)).map(|name| format!("{manager} run {name}")).collect()
    }

    /// The targets that are commands and not files.
    fn targets(&self) -> Vec<String> {
        let text = self.text("Makefile").unwrap_or_default().replace("\\\n", " ");
        let lists = text.lines().filter_map(|line| line.strip_prefix(".PHONY")?.split_once(':')?.1.split('#').next());
        lists.flat_map(str::split_whitespace).filter(|name| is_name(name)).map(|name| format!("make {name}")).collect()
    }

    /// The top folders that are not ignored, with the packages in them.
    fn folders(&self) -> Vec<String> {
        let is_folder = |entry: &ignore::DirEntry| entry.file_type().is_some_and(|kind| kind.is_dir());
        let (mut top, mut folders) = (walk::builder(self.root, &[".gitignore", ".ignore"], is_folder), Vec::new());
        walk::in_turn(top.max_depth(Some(1)).require_git(false), |entry| {
            folders.extend(entry.ok().filter(|entry| entry.depth() == 1));
            true
        });
        folders.sort_by(|a, b| a.path().cmp(b.path()));
        let describe = |folder: ignore::DirEntry| {
            let manifest = |path: &Path| MANIFESTS.into_iter().find(|name| path.join(name).is_file());
            let mut packages = names_in(folder.path());
            packages.retain(|name| manifest(&folder.path().join(name)).is_some());
            let name = code(&format!("{}/", folder.file_name().to_string_lossy()));
            match (manifest(folder.path()), packages.len()) {
                (Some(manifest), _) => format!("{name}: a package ({manifest})"),
                (None, 0) => name,
                (None, 1..=MOST_ITEMS) => format!("{name}: the packages {}", packages.join(", ")),
                (None, count) => format!("{name}: {count} packages"),
            }
        };
        folders.retain(|folder| folder.file_name() != "node_modules");
        folders.into_iter().take(MOST_ITEMS).map(describe).collect()
    }

    fn files_like(&self, starts: &str) -> Vec<String> {
        let fits = |name: &&String| {
            let name = name.trim_start_matches('.').to_lowercase();
            starts.split_whitespace().any(|start| name.starts_with(start))
        };
        self.names.iter().filter(fits).map(|name| code(name)).collect()
    }
}
