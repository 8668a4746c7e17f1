//! The files of a checkout that the server's own commands run: MCP servers, custom tools, hooks, and the commands that
//! print keys. Whoever merges a change to one gets the server's rights, or loosens its policy.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use capstan_settings::Settings;

use crate::Service;
use crate::problem::{Problem, Result};

/// A program in one of these loads its neighbours.
const CODE: [&str; 12] = ["py", "js", "mjs", "cjs", "ts", "mts", "rb", "php", "pl", "jar", "go", "lua"];
/// These run whatever project they find in their folder.
#[rustfmt::skip]
const RUNNERS: [&str; 13] =
    ["make", "just", "cargo", "go", "npm", "pnpm", "yarn", "uv", "poetry", "pipenv", "mvn", "gradle", "dotnet"];
const INTERPRETERS: [&str; 5] = ["node", "bun", "deno", "tsx", "python"];
/// These fetch or find a package, and look in their folder for how.
const FETCHERS: [&str; 7] = ["npx", "bunx", "uvx", "node", "bun", "deno", "tsx"];
#[rustfmt::skip]
const FETCHERS_FILES: [&str; 8] =
    ["package.json", ".npmrc", "node_modules", "bunfig.toml", "deno.json", "tsconfig.json", "uv.toml", "pyproject.toml"];
const LARGEST_SCRIPT: u64 = 1 << 20;

#[derive(Default)]
struct Programs {
    /// Files and folders, in lower case.
    guarded: BTreeSet<PathBuf>,
    /// The folders in which Python looks for modules first.
    imported_from: BTreeSet<PathBuf>,
    scripts_read: BTreeSet<PathBuf>,
}

impl Service {
    /// Refuses a merge of `paths` into the checkout at `root` that could change one of them.
    pub(crate) fn spare_programs(&self, root: &Path, paths: &[String]) -> Result<()> {
        let programs = self.programs().map_err(Problem::refused)?;
        let Some(path) = paths.iter().find(|path| programs.includes(root, path)) else { return Ok(()) };
        let error = format!("this task changes {path}, which a program in the server's settings may run");
        Err(Problem::forbidden(error, "ask an admin to merge it, or to move that program out of the checkout"))
    }

    /// One repository's settings may name a program in another.
    fn programs(&self) -> capstan_host::Result<Programs> {
        let mut programs = Programs::default();
        for repo in self.repos.values() {
            let mut settings = self.base.repository(&repo.root)?.settings;
            for file in &self.policy.flags.mcp_configs {
                settings.add_servers(file)?;
                programs.guard(&std::path::absolute(file).unwrap_or(file.clone()));
            }
            programs.add(&settings, &repo.root);
        }
        Ok(programs)
    }
}

impl Programs {
    /// Whether writing `path` in the checkout at `root` can change what one of them does.
    fn includes(&self, root: &Path, path: &str) -> bool {
        let (path, root) = (folded(&root.join(path)), folded(root));
        let module = if path.ends_with("__init__.py") { path.parent() } else { Some(&*path) };
        let is_module = path.extension().is_some_and(|extension| extension == "py")
            && module.and_then(Path::parent).is_some_and(|folder| self.imported_from.contains(folder));
        let mut inside = self.guarded.iter().filter(|guarded| guarded.starts_with(&root));
        is_module || inside.any(|guarded| path.starts_with(guarded) || guarded.starts_with(&path))
    }

    fn add(&mut self, settings: &Settings, root: &Path) {
        let expand = |text: &String| capstan_mcp::expand(root, text);
        for server in settings.mcp_servers.values() {
            let Some(command) = server.command.as_ref().map(expand) else { continue };
            let folder = root.join(server.cwd.as_ref().map(expand).unwrap_or_default());
            let program = if folder.join(&command).exists() { vec![command] } else { words(&command) };
            self.command(&program.into_iter().chain(server.args.iter().map(expand)).collect::<Vec<_>>(), &folder);
            server.env_file.iter().for_each(|file| self.guard(&root.join(expand(file))));
            for (name, value) in &server.env {
                let parts = words(&expand(value).replace(':', " "));
                // A folder is code only in a list such as PYTHONPATH.
                let named = parts.iter().map(|part| folder.join(part));
                named
                    .filter(|path| path.is_file() || name.ends_with("PATH"))
                    .for_each(|path| self.named(&path, &folder));
            }
        }
        for tool in settings.tools.values().filter(|tool| !tool.command.is_empty()) {
            // It runs in a task's workspace, and takes only its program and its script from the checkout.
            let files = tool.command.iter().map(|word| root.join(expand(word))).filter(|path| path.is_file());
            files.for_each(|file| self.named(&file, root));
        }
        for hook in &settings.hooks {
            let files = words(&hook.command).into_iter().map(|word| root.join(word)).filter(|path| path.is_file());
            files.for_each(|file| self.guard(&file));
        }
        let others = [&settings.fallback_model, &settings.cheap_model, &settings.embedding_model];
        let keys = others.into_iter().flatten().chain([&settings.model]).map(|model| &model.key_command);
        let here = std::env::current_dir().unwrap_or_default();
        for line in keys.chain(settings.services.values().map(|service| &service.token_command)).flatten() {
            self.line(line, &here);
        }
    }

    fn line(&mut self, line: &str, folder: &Path) {
        let mut folder = folder.to_owned();
        let line = line.replace("$HOME", "${HOME}").replace("$PWD", ".").replace("${PWD}", ".");
        for part in line.split([';', '|', '&', '(', ')', '`', '\n']).filter(|part| !part.trim().starts_with('#')) {
            match &words(part).iter().map(|word| capstan_mcp::expand(&folder, word)).collect::<Vec<_>>()[..] {
                [cd, to] if cd == "cd" => folder = folder.join(to),
                command => self.command(command, &folder),
            }
        }
    }

    fn command(&mut self, words: &[String], folder: &Path) {
        let Some((program, arguments)) = words.split_first() else { return };
        let name = program.rsplit('/').next().unwrap_or_default();
        let name = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        let has = |wanted: &[&str]| arguments.iter().any(|word| wanted.contains(&word.as_str()));
        let after = |option: &str| arguments.iter().skip_while(|word| *word != option).nth(1);
        if program.contains('/') {
            self.guard(&folder.join(program));
        } else if let Some(path) = std::env::var_os("PATH") {
            std::env::split_paths(&path).for_each(|entry| self.guard(&folder.join(entry).join(program)));
        }
        match name {
            "sh" | "bash" | "zsh" if let Some(line) = after("-c").or(after("-lc")) => self.line(line, folder),
            "env" | "exec" | "nice" => {
                let start = arguments.iter().position(|word| !word.contains('=') && !word.starts_with('-'));
                self.command(&arguments[start.unwrap_or(arguments.len())..], folder);
            }
            _ if RUNNERS.contains(&name) && !has(&["dlx", "tool"]) => {
                self.guard(&folder.join(after("--directory").map_or("", String::as_str)));
            }
            "python" if has(&["-m", "-c"]) => {
                self.imported_from.insert(folded(folder));
                let package = after("-m").and_then(|module| module.split('.').next());
                package.into_iter().for_each(|package| self.guard(&folder.join(package)));
            }
            _ => {}
        }
        if FETCHERS.contains(&name) || RUNNERS.contains(&name) {
            FETCHERS_FILES.iter().for_each(|file| self.guard(&folder.join(file)));
        }
        // To an installed program, a folder is data.
        let runs_folders = INTERPRETERS.contains(&name) && !has(&["-m"]) || RUNNERS.contains(&name);
        let script = arguments.iter().find(|word| !word.starts_with('-')).filter(|_| runs_folders);
        for word in words {
            let path = folder.join(word.split_once('=').map_or(word.as_str(), |(_, value)| value));
            if path.is_file() || (path.is_dir() && Some(word) == script) {
                self.named(&path, folder);
            }
        }
    }

    /// A file or folder that a command in `folder` names.
    fn named(&mut self, path: &Path, folder: &Path) {
        self.guard(path);
        let Ok(real) = path.canonicalize() else { return };
        let extension = real.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
        let about = real.metadata().ok().filter(|about| about.is_file() && about.len() <= LARGEST_SCRIPT);
        let may_run = about.is_some_and(|about| extension == "sh" || about.permissions().mode() & 0o111 != 0);
        let text = may_run.then(|| std::fs::read_to_string(&real).ok()).flatten().unwrap_or_default();
        let interpreter = text.lines().next().filter(|line| line.starts_with("#!"));
        let is_shell = extension == "sh" || interpreter.is_some_and(|line| line.contains("sh"));
        let parent = real.parent().unwrap_or(&real);
        if is_shell && self.scripts_read.insert(real.clone()) {
            // It may name its neighbours from its own folder, in more ways than can be read here.
            let names = text.split(|it: char| !it.is_alphanumeric() && !"._-".contains(it));
            let neighbours = names.map(|name| parent.join(name)).filter(|path| path.is_file());
            neighbours.collect::<BTreeSet<_>>().iter().for_each(|file| self.named(file, folder));
            self.line(&text, folder);
        } else if !is_shell && (CODE.contains(&extension) || interpreter.is_some()) {
            self.guard(parent);
        }
    }

    fn guard(&mut self, path: &Path) {
        self.guarded.extend(path.canonicalize().iter().map(|real| folded(real)).chain([folded(path)]));
    }
}

/// Without `..`, and in lower case, since the file system may not tell the cases apart.
fn folded(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(part.as_os_str().to_string_lossy().to_lowercase()),
        }
    }
    plain
}

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap_or_else(|| line.replace(['"', '\''], "").split_whitespace().map(Into::into).collect())
}
